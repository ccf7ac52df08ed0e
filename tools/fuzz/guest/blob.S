/* SPDX-License-Identifier: MIT */
/* The linked guests. The arm64 one is empty if there was no cross compiler. */
	.section .rodata
	.globl fuzz_x86_guest, fuzz_x86_guest_end, fuzz_arm64_guest, fuzz_arm64_guest_end
fuzz_x86_guest:
	.incbin "tools/fuzz/guest/x86-guest.multiboot"
fuzz_x86_guest_end:
fuzz_arm64_guest:
#ifdef HAVE_ARM64_GUEST
	.incbin "tools/fuzz/guest/arm64-guest.elf"
#endif
fuzz_arm64_guest_end:

	.section .note.GNU-stack, "", %progbits
