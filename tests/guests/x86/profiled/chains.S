/* SPDX-License-Identifier: MIT */

	.text
/* Saves Linux's pt_regs, and points the frame pointer one past their start, as Linux does. */
	.globl timer_entry
timer_entry:
	push $0
	.irp register, rdi, rsi, rdx, rcx, rax, r8, r9, r10, r11, rbx, rbp, r12, r13, r14, r15
	push %\register
	.endr
	lea 1(%rsp), %rbp
	call timer_handler
	.irp register, r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi
	pop %\register
	.endr
	add $8, %rsp
	iretq

/* 2,000,006 instructions; the runtime adds 3 on the way in and out. */
	.globl user_loop
user_loop:
	push %rbp
	mov %rsp, %rbp
	mov $0x1234abcd, %edx
	mov $1000000, %ecx
1:	dec %ecx
	jnz 1b
	pop %rbp
	ret

	.section .note.GNU-stack, "", @progbits
