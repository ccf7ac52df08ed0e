/* SPDX-License-Identifier: MIT */
/* The linked guests. One is empty if there was no cross compiler for it. */

.macro guest name, is_built, file
	.globl \name, \name\()_end
\name:
	.if \is_built
	.incbin "\file"
	.endif
\name\()_end:
.endm

	.section .rodata
	guest fuzz_x86_guest, 1, "tools/pmuvm/fuzz/guest/x86_guest.multiboot"
	guest fuzz_arm64_guest, HAVE_ARM64_GUEST, "tools/pmuvm/fuzz/guest/arm64_guest.elf"
	guest fuzz_riscv64_guest, HAVE_RISCV64_GUEST, "tools/pmuvm/fuzz/guest/riscv64_guest.elf"
	guest target_x86_guest, 1, "tools/pmuvm/fuzz/guest/target/x86_guest.multiboot"
	guest target_arm64_guest, HAVE_ARM64_GUEST, "tools/pmuvm/fuzz/guest/target/arm64_guest.elf"
	guest target_riscv64_guest, HAVE_RISCV64_GUEST, "tools/pmuvm/fuzz/guest/target/riscv64_guest.elf"

	.section .note.GNU-stack, "", %progbits
