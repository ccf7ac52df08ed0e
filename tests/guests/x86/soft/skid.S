/* SPDX-License-Identifier: MIT */
/* A path through several blocks, and a table of what each of its instructions causes. */
#include "tests/guests/x86/runtime/layout.h"
#include "tests/guests/x86/soft/paging.h"
#include "tests/guests/x86/soft/window.h"

/* Adds a struct step, in the order of execution. */
.macro step instruction, branch=0, load=0, store=0, miss=0, next=0
	\instruction
.Lafter\@:
	.pushsection .rodata.steps, "a"
	.ifc \next, 0
	.quad .Lafter\@
	.else
	.quad \next
	.endif
	.byte \branch, \load, \store, \miss
	.balign 8
	.popsection
.endm

	.section .rodata.steps, "a"
	.balign 8
	.globl steps, steps_end
steps:
	.text

/* A window, but for the fourth argument: the TSS. The runtime's INT3 handler returns from it. */
	.globl path_in_user
path_in_user:
	pushfq
	mov %rsp, TSS_RSP0_AT(%rcx)
	mov $1f, %r8d
	mov %rdx, %r9
	mov %edi, %ecx
	mov %esi, %eax
	xor %edx, %edx
	wrmsr
	push $USER_DS
	push $user_stack_top
	pushfq
	push $USER_CS
	push $path
	iretq
1:	int3

1:	close_window

	/* The path's first block ends at a page boundary. */
	.balign PAGE_SIZE
	.skip PAGE_SIZE - 48
	.globl path_in_kernel, path
path_in_kernel:
	mov $1b, %r8d
	open_window
path:
	step "nop"
	step "mov (%r9), %eax", load=1, miss=1
	step "mov 8(%r9), %eax", load=1
	step "mov %eax, 64(%r9)", store=1
	step "mov %eax, 72(%r9)", store=1
	step "mov 80(%r9), %eax", load=1
	step "lea 128(%r9), %rdi"
	step "addl $1, (%rdi)", load=1, store=1, miss=1
	step "mov 192(%r9), %ecx", load=1, miss=1
	step "mov 256(%r9), %edx", load=1, miss=1
	step "xor %eax, %eax"
	step "jnz 9f", branch=1
	step "jz 2f", branch=1, next=2f
9:	ud2
2:	step "mov %eax, 320(%r9)", store=1
	step "jmp 3f", branch=1, next=3f
	ud2
3:	step "jmp 4f", branch=1, next=4f
	ud2
4:	step "rdtsc"
	step "lock incl 384(%r9)", load=1, store=1, miss=1
	step "pause"
	step "cmp 448(%r9), %eax", load=1, miss=1

	/* The stack may or may not be cached, so no miss is listed from here on. */
	step "push %rax", store=1
	step "pop %rax", load=1
	step "call 6f", branch=1, store=1, next=6f
after_call:
	.subsection 1
6:	step "nop"
	step "ret", branch=1, load=1, next=after_call
	.subsection 0

	/* Nor is any store, since a REP string makes many. */
	step "mov $5, %ecx"
	step "rep stosb"
	step "nop"
	jmp *%r8

	.section .rodata.steps, "a"
steps_end:

	.bss
	.balign 16
	.skip 64
user_stack_top:

	.section .note.GNU-stack, "", @progbits
