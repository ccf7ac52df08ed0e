/* SPDX-License-Identifier: MIT */
/* A multiboot guest, kept as data, that finds out what this host's KVM does. */
#include "arch/x86/cpu.h"
#include "arch/x86/kvm/self_test.h"
#include "arch/x86/layout.h"
#include "arch/x86/multiboot.h"

#define LOAD_ADDRESS HIGH_RAM_START
#define AT(label)    (label - x86_self_test_guest + LOAD_ADDRESS)
#define PML4	     (LOAD_ADDRESS + 0x1000)
#define PDPT	     (LOAD_ADDRESS + 0x2000)
#define DIRECTORY    (LOAD_ADDRESS + 0x3000)

#define MSR_IA32_PMC0	  0xc1
#define COUNTER_VALUE	  0x12345678
#define LOOP_TURNS	  200
#define SLOW_TICKS_A_TURN 200 /* an emulator takes thousands; hardware, one */

	.section .rodata
	.balign 8
	.globl x86_self_test_guest, x86_self_test_guest_end
x86_self_test_guest:
	.long MULTIBOOT_HEADER_MAGIC, MULTIBOOT_ADDRESS_FIELDS
	.long -(MULTIBOOT_HEADER_MAGIC + MULTIBOOT_ADDRESS_FIELDS)
	.long LOAD_ADDRESS, LOAD_ADDRESS, 0, DIRECTORY + 0x1000, AT(start)

	.code32
start:
	movl $PDPT | PTE_PRESENT | PTE_WRITABLE, PML4
	movl $DIRECTORY | PTE_PRESENT | PTE_WRITABLE, PDPT
	movl $PTE_PRESENT | PTE_WRITABLE | PTE_LARGE, DIRECTORY
	mov $PML4, %eax
	mov %eax, %cr3
	mov $X86_CR4_PAE, %eax
	mov %eax, %cr4
	mov $MSR_EFER, %ecx
	mov $EFER_LME, %eax
	xor %edx, %edx
	wrmsr
	mov $X86_CR0_PG | X86_CR0_ET | X86_CR0_PE, %eax
	mov %eax, %cr0
	lgdt AT(gdt_pointer)
	ljmp $BOOT_CS, $AT(long_mode)

	.code64
long_mode:
	lidt idt_pointer(%rip)
	mov $SELF_TEST_DONE, %ebp

	/* The best of a few tries, since the host may be busy. */
	mov $3, %esi
1:	rdtsc
	mov %eax, %ebx
	mov $LOOP_TURNS, %ecx
2:	dec %ecx
	jnz 2b
	rdtsc
	sub %ebx, %eax
	cmp $LOOP_TURNS * SLOW_TICKS_A_TURN, %eax
	ja 3f
	or $SELF_TEST_FAST_KERNEL, %ebp
3:	dec %esi
	jnz 1b

	/* RDPMC must give the counter's value, and a real fault must still reach its handler. */
	mov $MSR_IA32_PMC0, %ecx
	mov $COUNTER_VALUE, %eax
	xor %edx, %edx
	wrmsr
	xor %edi, %edi
	xor %eax, %eax
	xor %ecx, %ecx
	rdpmc
	cmp $COUNTER_VALUE, %eax
	jne done
	test %edi, %edi
	jnz done
	mov $0x1000, %ecx
	rdpmc
	cmp $1, %edi
	jne done
	or $SELF_TEST_RDPMC_WORKS, %ebp
done:
	mov %ebp, %eax
	out %al, $PORT_DEBUG_EXIT
1:	hlt
	jmp 1b

general_protection:
	inc %edi
	add $8, %rsp
	addq $2, (%rsp)
	iretq

	.balign 16
gdt:
	.quad 0, 0, DESCRIPTOR_CODE64, DESCRIPTOR_DATA
idt:
	.zero VECTOR_GP * 16
	.word general_protection - x86_self_test_guest, BOOT_CS, 0x8e00, LOAD_ADDRESS >> 16
	.quad 0
gdt_pointer:
	.word idt - gdt - 1
	.long AT(gdt)
idt_pointer:
	.word gdt_pointer - idt - 1
	.quad AT(idt)
x86_self_test_guest_end:

	.section .note.GNU-stack, "", %progbits
