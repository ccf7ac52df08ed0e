/* SPDX-License-Identifier: MIT */
/* From a multiboot loader, or from a start-up IPI, to cpu_start() in long mode. */
#include "tests/guests/x86/runtime/layout.h"

#define MULTIBOOT_MAGIC	0x1badb002
#define CR0_PE		0x1
#define CR0_PG_WP_NE_ET	0x80010030
#define CR4_PAE		0x20
#define MSR_EFER	0xc0000080
#define EFER_LME	0x100
#define PAGE_USER_RW	0x07
#define PAGE_UNCACHED	0x18
#define PAGE_LARGE	0x80
#define APIC_PAGE	0xfee00000

	.section .multiboot, "a"
	.balign 4
	.long MULTIBOOT_MAGIC, 0, -MULTIBOOT_MAGIC

	.text
	.code16
	.globl trampoline, trampoline_end
trampoline:
	lgdtl %cs:gdt_pointer - trampoline
	mov $CR0_PE, %eax
	mov %eax, %cr0
	ljmpl $BOOT_CS, $1f
gdt_pointer:
	.word GDT_SIZE - 1
	.long gdt
trampoline_end:

	.code32
	.globl boot_entry
boot_entry:
	lgdt gdt_pointer
1:	mov $KERNEL_DS, %eax
	mov %eax, %ds
	mov %eax, %es
	mov %eax, %ss
	mov $CR4_PAE, %eax
	mov %eax, %cr4
	mov $pml4, %eax
	mov %eax, %cr3
	mov $MSR_EFER, %ecx
	mov $EFER_LME, %eax
	xor %edx, %edx
	wrmsr
	mov $CR0_PG_WP_NE_ET | CR0_PE, %eax
	mov %eax, %cr0
	ljmp $KERNEL_CS, $2f

	.code64
2:	mov $1, %edi
	lock xadd %edi, cpus_started(%rip)
	imul $CPU_AREA_SIZE, %edi, %esp
	add $cpus + CPU_AREA_SIZE, %esp
	call cpu_start

	.data
	/* The first 2 MiB and the APIC map to themselves, for both rings. */
	.balign 4096
pml4:	.quad pdpt + PAGE_USER_RW
	.balign 4096
pdpt:	.quad low_pd + PAGE_USER_RW, 0, 0, apic_pd + PAGE_USER_RW
	.balign 4096
low_pd:	.quad PAGE_LARGE | PAGE_USER_RW
	.balign 4096
apic_pd:
	.fill (APIC_PAGE >> 21) & 511, 8, 0
	.quad APIC_PAGE | PAGE_LARGE | PAGE_UNCACHED | PAGE_USER_RW
	.balign 4096

	.globl gdt
gdt:	.quad 0
	.quad 0x00af9b000000ffff	/* KERNEL_CS */
	.quad 0x00cf93000000ffff	/* KERNEL_DS */
	.quad 0x00cff3000000ffff	/* USER_DS */
	.quad 0x00affb000000ffff	/* USER_CS */
	.quad 0x00cf9b000000ffff	/* BOOT_CS */
	.fill 2 * MAX_CPUS, 8, 0	/* a TSS for each CPU */
cpus_started:
	.long 0

	.section .note.GNU-stack, "", @progbits
