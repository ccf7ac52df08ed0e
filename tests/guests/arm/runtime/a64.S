/* SPDX-License-Identifier: MIT */
/* AArch64's start, vectors and way into EL0. */
#define EL1H_MASKED 0x3c5

	.section .text.start, "ax"
	.globl _start
_start:	b 1f
#ifdef IMAGE_TEXT_OFFSET
	.long 0
	.quad IMAGE_TEXT_OFFSET, image_size, 0, 0, 0, 0
	.ascii "ARM\x64"
	.long 0
#endif
1:	ldr w0, [x0]
	ldr x1, =bss_start
	ldr x2, =bss_end
2:	stp xzr, xzr, [x1], #16
	cmp x1, x2
	b.lo 2b
	ldr x1, =kernel_stack
	mov sp, x1
	adr x1, vectors
	msr vbar_el1, x1
	b start_guest

	.globl second_entry, psci, run_in_user, user_exit
second_entry:
	ldr x1, =second_stack
	mov sp, x1
	b start_second

psci:	hvc #0
	ret

run_in_user:
	str x30, [sp, #-16]!
	msr elr_el1, x0
	msr spsr_el1, xzr
	mov x0, x1
	ldr x1, =user_stack
	msr sp_el0, x1
	adr x30, 1f
	eret
1:	svc #0
user_exit:
	ldr x30, [sp], #16
	ret

.macro each_saved_pair operation
	.irp pair, "x2, x3, [sp, 16]", "x4, x5, [sp, 32]", "x6, x7, [sp, 48]", "x8, x9, [sp, 64]", \
		"x10, x11, [sp, 80]", "x12, x13, [sp, 96]", "x14, x15, [sp, 112]", \
		"x16, x17, [sp, 128]", "x18, x30, [sp, 144]"
	\operation \pair
	.endr
.endm

	.balign 2048
vectors:
	.irp vector, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9
	.balign 128
	stp x0, x1, [sp, #-160]!
	mov x0, #\vector
	b exception
	.endr

exception:
	each_saved_pair stp
	mrs x1, elr_el1
	bl on_exception
	cbnz x0, 1f
	mov x0, #EL1H_MASKED
	msr spsr_el1, x0
	adr x0, user_exit
1:	msr elr_el1, x0
	each_saved_pair ldp
	ldp x0, x1, [sp], #160
	eret

	.bss
	.balign 16
	.irp stack, kernel_stack, user_stack, second_stack
	.skip 8192
\stack:
	.endr
