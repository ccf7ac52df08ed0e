/* SPDX-License-Identifier: MIT */
/* Pieces of code, each with the events that it must cause. */
#include "tests/guests/x86/runtime/layout.h"
#include "tests/guests/x86/soft/paging.h"
#include "tests/guests/x86/soft/window.h"

#define ANY		-1
#define VECTOR_CALL	0x30
#define MSR_EFER	0xc0000080
#define NO_SUCH_MSR	0x7777

/* Starts a window and adds its struct piece. Cycles are given beyond one an instruction. */
.macro piece name, instructions, more_cycles=0, branches=0, cond=0, taken=0, calls=0, returns=0, \
	     loads=0, stores=0, user_instructions=0, user_branches=0
	.pushsection .rodata.names, "a"
.Lname\@:
	.asciz "\name"
	.section .rodata.pieces, "a"
	.quad .Lname\@, .Lcode\@, \instructions + WINDOW_INSTRUCTIONS
	.if \more_cycles == ANY
	.quad ANY
	.else
	.quad \instructions + WINDOW_INSTRUCTIONS + \more_cycles
	.endif
	.quad \branches, \cond, \taken, \calls, \returns, \loads, \stores
	.quad \user_instructions, \user_branches
	.popsection
.Lcode\@:
	open_window
.endm

/* 7 instructions. R8 keeps the stack pointer, which ring 3 leaves alone. */
.macro iret_to_user target
	mov %rsp, %r8
	push $USER_DS
	push %r8
	pushfq
	push $USER_CS
	push $\target
	iretq
.endm

	.section .rodata.pieces, "a"
	.balign 8
	.globl pieces, pieces_end
pieces:
	.text

piece "nothing", 0
	close_window

piece "a block longer than a page", 5000
	.fill 5000, 1, 0x90
	close_window

piece "a loop", 201, branches=100, cond=100, taken=99
	mov $100, %ecx
1:	dec %ecx
	jnz 1b
	close_window

piece "LOOP and JRCXZ", 13, branches=12, cond=12, taken=10
	mov $10, %ecx
	jrcxz 2f
1:	loop 1b
	jrcxz 2f
	ud2
2:	close_window

piece "jumps", 5, branches=3, taken=3, loads=1, stores=1
	jmp 1f
	ud2
1:	mov $2f, %eax
	movq $3f, (%r9)
	jmp *%rax
	ud2
2:	jmp *(%r9)
	ud2
3:	close_window

return:	ret
piece "calls", 8, branches=6, taken=6, calls=3, returns=3, loads=4, stores=4
	call return
	mov $return, %eax
	call *%rax
	mov %rax, (%r9)
	call *(%r9)
	close_window

piece "explicit operands", 8, loads=5, stores=4
	mov (%r9), %rax
	cmp %rax, 8(%r9)
	mov %rax, 16(%r9)
	addq $1, (%r9)
	xchg %rax, (%r9)
	lock xadd %rax, (%r9)
	lea 8(%r9), %rax
	nopl (%r9)
	close_window

piece "implicit operands", 11, loads=7, stores=5
	push %rax
	pop %rax
	push (%r9)
	pop 8(%r9)
	pushfq
	popfq
	mov %r9, %rsi
	lea 64(%r9), %rdi
	movsq
	lodsb
	scasb
	close_window

piece "instructions that the engine emulates", 8
	xor %eax, %eax
	mov %rbx, %r8
	cpuid
	mov %r8, %rbx
	rdtsc
	xor %ecx, %ecx
	rdpmc
	in $0x80, %al
	close_window

piece "a load from a device", 3, loads=1
	mov $0xfee00030, %eax
	mov (%rax), %eax
	nop
	close_window

piece "REP STOSB", 3, more_cycles=101, stores=100
	mov %r9, %rdi
	mov $100, %ecx
	rep stosb
	close_window

piece "REP MOVSQ, twice", 6, more_cycles=12, loads=10, stores=10
	mov %r9, %rsi
	lea 256(%r9), %rdi
	mov $9, %ecx
	rep movsq
	inc %ecx
	rep movsq
	close_window

piece "REP with a count of 0", 2, more_cycles=1
	xor %ecx, %ecx
	rep stosb
	close_window

piece "REPNE SCASB that ends early", 5, more_cycles=ANY, loads=3, stores=1
	movl $0x00070101, (%r9)
	mov %r9, %rdi
	mov $7, %eax
	mov $50, %ecx
	repne scasb
	close_window

piece "a REP string in a loop", 26, more_cycles=15, branches=5, cond=5, taken=4, stores=10
	mov $5, %edx
1:	mov %r9, %rdi
	mov $2, %ecx
	rep stosb
	dec %edx
	jnz 1b
	close_window

/* Each handler cures its fault and returns to the instruction. */

/* 7 instructions */
	.globl on_page_fault
on_page_fault:
	push %rax
	mov %cr2, %rax
	shr $12, %eax
	orb $PTE_PRESENT, scratch_entries - (SCRATCH >> 12) * 8(, %rax, 8)
	pop %rax
	add $8, %rsp
	iretq

	.globl on_divide_error
on_divide_error:
	inc %ecx
	iretq

	.globl on_general_protection
on_general_protection:
	mov $MSR_EFER, %ecx
	add $8, %rsp
	iretq

piece "a load that faults", 4+7, branches=1, taken=1, loads=ANY, stores=ANY
	nop
	mov SCRATCH, %eax
	nop
	nop
	close_window

piece "a store that faults in both of its pages", 3+2*7, branches=2, taken=2, loads=ANY, stores=ANY
	nop
	mov %eax, SCRATCH + PAGE_SIZE - 2
	nop
	close_window

piece "a call through memory that faults", 3+7, branches=3, taken=3, calls=1, returns=1, loads=ANY, stores=ANY
	movq $return, (%r9)
	call *SCRATCH
	close_window

piece "a fetch that faults", 3+7, branches=3, taken=3, calls=1, returns=1, loads=ANY, stores=ANY
	movb $0xc3, (%r9)
	call SCRATCH
	close_window

piece "a REP string that faults twice", 3+2*7, more_cycles=ANY, branches=2, taken=2, loads=ANY, stores=ANY
	mov $SCRATCH + PAGE_SIZE - 20, %edi
	mov $50, %ecx
	rep stosb
	close_window

piece "a division by zero", 4+2, branches=1, taken=1, loads=ANY, stores=ANY
	xor %ecx, %ecx
	xor %edx, %edx
	div %ecx
	nop
	close_window

piece "RDMSR that faults", 3+3, branches=1, taken=1, loads=ANY, stores=ANY
	mov $NO_SUCH_MSR, %ecx
	rdmsr
	nop
	close_window

/* Changes of privilege. INT and SYSCALL both go on at RDX, in ring 0. */
	.globl on_call
on_call:
	jmp *%rdx

piece "INT and IRET in ring 0", 5, branches=4, taken=4, loads=ANY, stores=ANY
	mov $1f, %edx
	int $VECTOR_CALL
	jmp 2f
1:	iretq
2:	close_window

piece "IRET to ring 3, and INT back", 7+23+2, branches=13, cond=10, taken=12, loads=ANY, stores=ANY, user_instructions=23, user_branches=11
	iret_to_user 1f
1:	mov $10, %ecx
2:	dec %ecx
	jnz 2b
	mov $3f, %edx
	int $VECTOR_CALL
3:	mov %r8, %rsp
	close_window

piece "SYSRET to ring 3, and SYSCALL back", 4+3+1, branches=3, taken=3, loads=1, stores=1, user_instructions=3, user_branches=1
	pushfq
	pop %r11
	mov $1f, %ecx
	sysretq
1:	nop
	mov $2f, %edx
	syscall
2:	close_window

piece "a fault in ring 3", 7+4+7+2, branches=4, taken=4, loads=ANY, stores=ANY, user_instructions=4, user_branches=1
	iret_to_user 1f
1:	nop
	incl SCRATCH
	mov $2f, %edx
	int $VECTOR_CALL
2:	mov %r8, %rsp
	close_window

	.section .rodata.pieces, "a"
pieces_end:

	.section .note.GNU-stack, "", @progbits
