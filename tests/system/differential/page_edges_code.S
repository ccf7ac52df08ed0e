/* SPDX-License-Identifier: MIT */
/* Each takes an address in RDI, and returns a sum of what it has read. */

.macro indexed name, base, index
	.globl \name
\name:	lea -40(%rdi), \base
	mov $3, \index
	mov (\base, \index, 8), %rax
	add 8(\base, \index, 8), %rax
	add $2, \index
	xor %rax, (\base, \index, 8)
	add (\base, \index, 4), %rax
	sub $24, \base
	add -8(\base, \index, 8), %rax
	sub $1, \index
	mov %ax, 50(\base, \index, 8)
	inc \index
	add (\base, \index, 8), %rax
	ret
.endm

	.text
	indexed through_index, %rsi, %rcx
	indexed through_spilled_index, %r10, %r11

	.globl through_doubled_register
through_doubled_register:
	shr %rdi
	mov (%rdi, %rdi), %rax
	add $8, %rdi
	add %rax, (%rdi, %rdi)
	add -40(%rdi, %rdi), %rax
	ret

	.globl pushes
pushes:	mov %rsp, %rsi
	mov %rdi, %rsp
	mov $5, %eax
	mov $6, %r9d
	push %rax
	push %r9
	push $7
	push %rsp
	sub %rdi, (%rsp)
	push %rax
	call 1f
	movq $0, -8(%rsp)
	add 8(%rsp), %rax
	sub %rdi, %rsp
	add %rsp, %rax
	mov %rsi, %rsp
	ret
1:	push %rax
	pop %rax
	ret

	.globl pops
pops:	mov %rsp, %rsi
	mov %rdi, %rsp
	pop %rax
	pop %r10
	pop %rcx
	push %rax
	pop %rdx
	add (%rsp), %rax
	pop %r11
	sub %rdi, %rsp
	.irp register, rsp, r10, rcx, rdx, r11
	rol $7, %rax
	add %\register, %rax
	.endr
	mov %rsi, %rsp
	ret

	.globl from_rip
from_rip:
	mov edge_pages + 4096 - 64(%rip), %rax
	addl $9, edge_pages + 4096 - 48(%rip)
	add edge_pages + 4096 - 50(%rip), %rax
	add edge_pages + 4096 - 16(%rip), %rax
	jmp 1f
1:	add edge_pages + 4096 - 8(%rip), %rax
	add edge_pages + 4096 - 4(%rip), %rax
	mov %rax, edge_pages + 4096 + 8(%rip)
	ret

/* The target is not canonical, and lies where the return address goes. */
	.globl call_over_target
call_over_target:
	mov %rdi, -8(%rsp)
	notb -1(%rsp)
	call *-8(%rsp)
	ret

/* The lanes that the mask leaves out may or may not fault, by the instruction. */
.macro masked name, mask, instruction:vararg
	.globl \name
\name:	mov $\mask, %eax
	kmovw %eax, %k1
	vpternlogd $0xff, %zmm0, %zmm0, %zmm0
	\instruction
	vmovq %xmm0, %rax
	ret
.endm

	masked masked_tuple, 0x0202, vbroadcasti32x4 (%rdi), %zmm0{%k1}
	masked masked_widening, 0x0c, vcvtdq2pd (%rdi){1to2}, %xmm0{%k1}
	masked masked_differences, 0x01, vdbpsadbw $0, (%rdi), %xmm0, %xmm0{%k1}
	masked masked_extract, 0x09, vextracti32x4 $1, %zmm0, (%rdi){%k1}

	.bss
	.balign 4096
	.globl edge_pages
edge_pages:
	.skip 2 * 4096

	.section .note.GNU-stack, "", @progbits
