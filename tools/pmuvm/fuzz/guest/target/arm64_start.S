/* SPDX-License-Identifier: MIT */
/* Each CPU's start, the vectors and the way into EL0. No interrupt is ever unmasked. */
#define EL1H_MASKED	0x3c5
#define EL0_MASKED	0x3c0
#define CURRENT_EL2	8
#define HCR_RW		0x80000000
#define SCTLR_RES1	0x30d00800
#define EC_SVC		0x15

	.section .text.start, "ax"
	.globl _start, second_entry, call_in_el0, run_loop
_start:	mrs x1, mpidr_el1
	tst x1, #0xffffff
	b.ne .
	ldr x1, =bss_start
	ldr x2, =bss_end
1:	stp xzr, xzr, [x1], #16
	cmp x1, x2
	b.lo 1b
	ldr x1, =first_stack
	adr x2, start_first
	b 2f
second_entry:
	ldr x1, =second_stack
	adr x2, start_second
2:	mrs x0, CurrentEL
	cmp x0, #CURRENT_EL2
	b.ne 3f
	/* Give EL1 every counter, and trap nothing. */
	mov x3, #HCR_RW
	msr hcr_el2, x3
	mrs x3, mdcr_el2
	and x3, x3, #0x1f
	msr mdcr_el2, x3
	mrs x3, mpidr_el1
	msr vmpidr_el2, x3
	ldr x3, =SCTLR_RES1
	msr sctlr_el1, x3
	mov x3, #EL1H_MASKED
	msr spsr_el2, x3
	adr x3, 3f
	msr elr_el2, x3
	eret
3:	mov sp, x1
	adr x1, vectors
	msr vbar_el1, x1
	isb
	br x2

/* call_in_el0(argument, code): the code uses no stack, and leaves x9 alone. */
call_in_el0:
	mov x9, x30
	msr elr_el1, x1
	mov x1, #EL0_MASKED
	msr spsr_el1, x1
	adr x30, 1f
	eret
1:	svc #0

run_loop:
	subs x0, x0, #2
	b.hi run_loop
	ret

/* An exception notes its syndrome and skips the instruction. It may change x10 and x11. */
	.balign 2048
vectors:
	.rept 16
	.balign 128
	b exception
	.endr
exception:
	mrs x10, esr_el1
	lsr x11, x10, #26
	cmp x11, #EC_SVC
	b.ne 1f
	ret x9
1:	ldr x11, =syndrome
	str x10, [x11]
	mrs x10, elr_el1
	add x10, x10, #4
	msr elr_el1, x10
	eret

	.bss
	.balign 16
	.irp stack, first_stack, second_stack
	.skip 8192
\stack:
	.endr
