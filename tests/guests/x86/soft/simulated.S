/* SPDX-License-Identifier: MIT */
#include "tests/guests/x86/soft/paging.h"
#include "tests/guests/x86/soft/window.h"

#define ROUNDS 4000

/* Touches each of 64 lines twice, and makes as many passes. */
.macro sweep name, passes, access:vararg
	.globl \name
\name:	open_window
	mov $\passes, %edx
1:	mov %r9, %rsi
	mov $2 * 64, %ecx
2:	\access
	add $LINE_SIZE / 2, %rsi
	loop 2b
	dec %edx
	jnz 1b
	close_window
.endm

	.text
	sweep load_lines, 1, mov (%rsi), %eax
	sweep store_lines, 1, mov %eax, (%rsi)
	sweep load_lines_thrice, 3, mov (%rsi), %eax

/* Branches on each of ROUNDS bytes. */
	.globl branch_on_bytes
branch_on_bytes:
	open_window
	mov $ROUNDS, %ecx
1:	cmpb $0, -1(%r9, %rcx)
	je 2f
	nop
2:	dec %ecx
	jnz 1b
	close_window

/* The same, and each byte also chooses a function to call. */
	.globl branch_and_call
branch_and_call:
	open_window
	mov $ROUNDS, %ecx
1:	lea 3f(%rip), %rax
	cmpb $0, -1(%r9, %rcx)
	je 2f
	inc %rax
2:	call *%rax
	dec %ecx
	jnz 1b
	close_window
3:	nop
	ret

	.section .note.GNU-stack, "", @progbits
