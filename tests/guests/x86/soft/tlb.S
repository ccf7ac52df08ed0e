/* SPDX-License-Identifier: MIT */
#include "tests/guests/x86/soft/paging.h"

	.text
/* Returns what the function does, or 0 if a fault handler goes on at abandon_function. */
	.globl call_and_catch, abandon_function
call_and_catch:
	call *%rdi
	ret
abandon_function:
	pop %rax
	xor %eax, %eax
	ret

.macro page_returning name, number
	.balign PAGE_SIZE
	.globl \name
\name:	mov $\number, %eax
	ret
.endm

	page_returning returns_one, 1
	.globl needs_privilege
needs_privilege:
	cli
	mov $1, %eax
	ret

	page_returning returns_two, 2

	.balign PAGE_SIZE
	.globl only_nops
only_nops:
	.fill PAGE_SIZE, 1, 0x90

	.section .note.GNU-stack, "", @progbits
