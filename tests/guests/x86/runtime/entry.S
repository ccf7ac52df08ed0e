/* SPDX-License-Identifier: MIT */
/* Into and out of trap handlers and ring 3. */
#include "tests/guests/x86/runtime/layout.h"

#define VECTORS_WITH_ERROR_CODE	0x60227d00
#define IRET_FRAME_SIZE		40

	.text
	.balign TRAP_STUB_SIZE
	.globl trap_stubs
trap_stubs:
	vector = 0
	.rept VECTORS
	.if !((VECTORS_WITH_ERROR_CODE >> vector) & 1)
	push $0
	.endif
	push $vector
	jmp trap_common
	.balign TRAP_STUB_SIZE
	vector = vector + 1
	.endr

/* A second entry for #GP, for guests that move the gate. */
	.globl spare_gp_stub
spare_gp_stub:
	push $VECTOR_GP
	jmp trap_common

/* Completes a struct trap_frame. */
trap_common:
	.irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	push %\register
	.endr
	mov %rsp, %rdi
	call trap_dispatch
	.irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
	pop %\register
	.endr
	add $16, %rsp
	iretq

/*
 * enter_user(function, argument, user_stack_top, tss). The way back is INT3, because neither
 * SYSCALL nor INT n works on every KVM. Its frame lands just below the saved flags.
 */
	.globl enter_user
enter_user:
	pushfq
	mov %rsp, TSS_RSP0_AT(%rcx)
	push $USER_DS
	push %rdx
	pushfq
	push $USER_CS
	push $1f
	iretq
1:	xchg %rdi, %rsi
	call *%rsi
	int3

	.globl leave_user
leave_user:
	mov $KERNEL_DS, %eax
	mov %eax, %ss
	add $IRET_FRAME_SIZE, %rsp
	popfq
	ret

	.section .note.GNU-stack, "", @progbits
