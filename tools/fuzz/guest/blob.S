/* SPDX-License-Identifier: MIT */
/* The linked x86-guest.c. */
	.section .rodata
	.balign 8
	.globl fuzz_guest_image, fuzz_guest_image_end
fuzz_guest_image:
	.incbin "tools/fuzz/guest/x86-guest.multiboot"
fuzz_guest_image_end:

	.section .note.GNU-stack, "", %progbits
