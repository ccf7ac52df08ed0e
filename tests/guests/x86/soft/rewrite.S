/* SPDX-License-Identifier: MIT */
/* Code that is rewritten. Every version leaves its own number in `result`. */
#include "tests/guests/x86/soft/paging.h"
#include "tests/guests/x86/soft/window.h"

	.text
	.globl call_data
call_data:
	open_window
	call *%r9
	mov %eax, result
	close_window

/* Eight bytes. A version has other numbers, and may have one long NOP for the two short ones. */
.macro version
	nop
	nop
	mov $0, %eax
	nop
.endm

	.globl first_version
first_version:
	version

/* Each stores the version that `data` points to over its own, through `alias_offset`. */
.macro rewrite_self name, between:vararg
	.globl \name
\name:	mov alias_offset, %r8
	mov (%rdx), %r11
	open_window
	mov %r11, 2f(%r8)
	\between
2:	version
	mov %eax, result
	close_window
.endm

	.balign PAGE_SIZE
	.globl rewriting_page
rewriting_page:
	rewrite_self rewrite_next_block, jmp 2f

	rewrite_self rewrite_own_block, nop

	.section .note.GNU-stack, "", @progbits
