/* SPDX-License-Identifier: MIT */
/* The compiled dsdt.asl. */
	.section .rodata
	.globl x86_dsdt, x86_dsdt_end
x86_dsdt:
	.incbin "arch/x86/dsdt.aml"
x86_dsdt_end:

	.section .note.GNU-stack, "", %progbits
