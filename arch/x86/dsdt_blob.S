/* SPDX-License-Identifier: MIT */
/* The compiled dsdt.asl, for a direct boot and for firmware. */
	.section .rodata
	.globl x86_dsdt, x86_dsdt_end
x86_dsdt:
	.incbin "arch/x86/dsdt.aml"
x86_dsdt_end:

	.globl x86_firmware_dsdt, x86_firmware_dsdt_end
x86_firmware_dsdt:
	.incbin "arch/x86/firmware_dsdt.aml"
x86_firmware_dsdt_end:

	.section .note.GNU-stack, "", %progbits
