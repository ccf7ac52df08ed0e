/* SPDX-License-Identifier: MIT */
/* A whole program of exactly 2,000,004 instructions. USE_AVX puts an AVX one before them. */
	.globl _start
_start:
#ifdef USE_AVX
	vaddps %ymm0, %ymm1, %ymm2
#endif
	mov $1000000, %ecx
1:	dec %ecx
	jnz 1b
	mov $60, %eax /* exit */
	xor %edi, %edi
	syscall

	.section .note.GNU-stack, "", %progbits
