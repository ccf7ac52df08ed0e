/* SPDX-License-Identifier: MIT */
/* Functions whose counts follow from their text. LEAF is the name of one. */
.macro function name
	.type \name, @function
\name:
.endm

.macro end name
	.size \name, . - \name
.endm

	.text
	.globl _start
/* 1 + 5 * 1000 + 3 instructions. */
function _start
	mov $1000, %ebx
1:	call first
	call fill
	call jumper
	dec %ebx
	jnz 1b
	mov $60, %eax
	xor %edi, %edi
	syscall
end _start

/* 3 each time. It runs on into the next, with no branch, and its last one straddles two pages. */
	.org 4096 - 7
function first
	nop
	mov %ebx, %eax
	movabs $0x123456789, %rax
end first

/* 7 each time. Its loop ends into 2 that belong to no function. */
function second
	mov $3, %ecx
1:	dec %ecx
	jnz 1b
end second
	nop
	ret

/* 4 each time, however many bytes it stores. */
function fill
	lea buffer(%rip), %rdi
	mov $6000, %ecx
	rep stosb
	ret
end fill

function jumper
	jmp LEAF
end jumper

/* 1 + 2 * 50 + 1 each time. */
function LEAF
	mov $50, %ecx
1:	dec %ecx
	jnz 1b
	ret
end LEAF

	.lcomm buffer, 6000
	.section .note.GNU-stack, "", @progbits
