/* SPDX-License-Identifier: MIT */
/* Runs of one instruction, to be entered anywhere. compile.c knows what each one counts. */
#include "tools/fuzz/guest/program.h"

.macro sled instruction:vararg
	.rept SLED_LENGTH
0:	\instruction
1:	.org 0b + SLED_STRIDE
	.endr
	ret
.endm

	.text
	.globl sleds
sleds:	sled nopl (%rax)
	sled jz,pt 1f
	sled rex jmp 1f
	sled mov (%rsp), %eax
	sled mov %eax, 4(%rdi)

	.section .note.GNU-stack, "", @progbits
