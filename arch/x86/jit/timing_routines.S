/* SPDX-License-Identifier: MIT */
/*
 * The timing model's common cases, for the code of timing_code.c. Each does what the function of
 * vmm/soft/timing does that it falls back on.
 *
 * RBX is the core plus CORE_POINTER_SHIFT, RBP the log, R12 the time of dispatch, R13 that of
 * retirement, R14 the uops, R15 the first line of the block's page, R9 that page's part
 * of the bias, R11 the history, and R8 the way to C.
 * A routine takes an address in RSI and a time in RAX, and may change RCX, RDX, RSI, RDI and R10.
 * So does a fragment, which is for cases so short that a call would take as long.
 */
#include "arch/x86/jit/timing_routines.h"
#include "vmm/soft/timing/layout.h"

#define CORE(place) ((place) - CORE_POINTER_SHIFT)

.macro later into, from
	cmp \from, \into
	cmovb \from, \into
.endm

/* A host forwards a store much sooner to a plain load than to any other instruction. */
.macro later_than_stored into, from:vararg
	mov \from, %rdx
	later \into, %rdx
.endm

.macro slowly function
	mov $(\function - functions), %ecx
	jmp *%r8
.endm

/* Leaves the line's offset in RCX, and ZF set if it is the right one. */
.macro find_data
	mov %rsi, %rdx
	shr $LINE_SHIFT, %rdx
	movzwl %dx, %ecx
	movzwl CORE(CORE_DATA_HINTS)(%rbx, %rcx, 2), %ecx
	cmp CORE(CORE_DATA_LINES + LINE_TAG)(%rbx, %rcx), %rdx
.endm

.macro find_store_slot
	imul $STORE_SLOT_MULTIPLIER, %esi, %esi
	shr $(32 - STORE_SLOT_BITS), %esi
.endm

.macro fragment name
	.globl timing_\name
	.hidden timing_\name
timing_\name:
	.byte 9f - . - 1
.endm

.macro end_fragment
9:
.endm

.macro routine number
	.org timing_routines + \number * ROUTINE_SIZE, 0xcc
.endm

/* With a table's part of the history in RDX. If its entry is the branch's, R10 gets that place. */
.macro look_up table
	add %rdi, %rdx
	imul hash_multiplier(%rip), %rdx
	mov %rdx, %rcx
	shr $INDEX_SHIFT, %rcx
	shr $TAG_SHIFT, %rdx
	add $(\table * DIRECTION_ENTRIES), %ecx
	xor CORE(CORE_DIRECTIONS)(%rbx, %rcx, 2), %dx
	test $TAG_MASK, %edx
	cmovz %ecx, %r10d
.endm

/*
 * A right guess of a branch without a strong bias. `step` is 1 if it was taken, and else -1. R10
 * stays 0 if no table knows it, and then that entry is made to say what the bias does.
 */
.macro predict step, function
	imul $ADDRESS_MULTIPLIER, %rsi, %rdi
	xor %r10d, %r10d
	mov %r11d, %edx
	and $((1 << SHORT_HISTORY_BITS) - 1), %edx
	look_up 1
	mov %r11d, %edx
	and $((1 << MIDDLE_HISTORY_BITS) - 1), %edx
	look_up 2
	mov %r11, %rdx
	look_up 3

	movzwl %si, %edi
	cmpb $(-(\step) * STRONG_BIAS), CORE(CORE_BIAS)(%rbx, %rdi)
	je 1f
	xor %ecx, %ecx
	cmpb %cl, CORE(CORE_BIAS)(%rbx, %rdi)
	setg %cl
	shl $2, %ecx
	movzwl CORE(CORE_DIRECTIONS)(%rbx, %r10, 2), %edx
	test %r10d, %r10d
	cmovz %ecx, %edx
	test $WEAKLY_TAKEN, %dl
.if (\step) > 0
	jz 1f
.else
	jnz 1f
.endif
	/* It is useful if the bias was wrong. The counter moves away from the middle. */
	xor %edx, %ecx
	and $WEAKLY_TAKEN, %ecx
	lea (%rcx, %rcx), %ecx
	or %ecx, %edx
	lea ((\step) + 1) / 2(%rdx), %ecx
	test $COUNTER_MASK, %cl
	lea \step(%rdx), %ecx
	cmovnz %ecx, %edx
	mov %dx, CORE(CORE_DIRECTIONS)(%rbx, %r10, 2)

	/* As next_bias(). */
	movsbl CORE(CORE_BIAS)(%rbx, %rdi), %edx
.if (\step) < 0
	neg %edx
.endif
	xor %ecx, %ecx
	test %edx, %edx
	cmovns %edx, %ecx
	inc %ecx
	cmp $-1, %edx
	mov $-1, %edx
	cmovl %edx, %ecx
.if (\step) < 0
	neg %ecx
.endif
	mov %cl, CORE(CORE_BIAS)(%rbx, %rdi)
	ret
1:	slowly \function
.endm

	.section .data.rel.ro, "aw"
	.balign 8
functions:
load:		.quad timing_load
store:		.quad timing_store
fetch:		.quad timing_fetch
taken:		.quad timing_predict_taken
not_taken:	.quad timing_predict_not_taken
target:		.quad timing_predict_target
mispredict:	.quad timing_mispredict

	.section .rodata
fragment find_load
	find_data
end_fragment

fragment hit_load
	find_store_slot
	later_than_stored %rax, CORE(CORE_STORED_AT)(%rbx, %rsi, 8)
	mov %rax, CORE(CORE_DATA_LINES + LINE_USED_AT)(%rbx, %rcx)
	later_than_stored %rax, CORE(CORE_DATA_LINES + LINE_READY_AT)(%rbx, %rcx)
end_fragment

fragment find_store
	later %r13, %rax
	find_data
end_fragment

fragment hit_store
	find_store_slot
	mov %rax, CORE(CORE_DATA_LINES + LINE_USED_AT)(%rbx, %rcx)
	incl CORE(CORE_DATA_LINES + LINE_WRITES)(%rbx, %rcx)
	add $((FORWARDING_LATENCY - L1_LATENCY) * ISSUE_WIDTH), %rax
	mov %rax, CORE(CORE_STORED_AT)(%rbx, %rsi, 8)
end_fragment

/* RSI is the number of the line. Leaves ZF set if the first level is known to have it. */
fragment begin_line
	mov %r14d, %ecx
	shr $WINDOW_GROUP_SHIFT, %ecx
	and $(WINDOW_GROUPS - 1), %ecx
	.irp ahead, 0, 1
	mov %r13, CORE(CORE_WINDOW + 8 * \ahead)(%rbx, %rcx, 8)
	.endr
	xor $(WINDOW_GROUPS / 2), %ecx
	later_than_stored %r12, CORE(CORE_WINDOW)(%rbx, %rcx, 8)
	mov %r12, CORE(CORE_FETCHED_AT)(%rbx)
	mov %esi, %ecx
	and $(CODE_HINTS - 1), %ecx
	cmp CORE(CORE_CODE_HINTS)(%rbx, %rcx, 8), %rsi
end_fragment

/* RSI is where it will return to. */
fragment push_return
	mov CORE(CORE_RETURN_TOP)(%rbx), %ecx
	inc %ecx
	mov %ecx, CORE(CORE_RETURN_TOP)(%rbx)
	and $(RETURN_ENTRIES - 1), %ecx
	mov %esi, CORE(CORE_RETURNS)(%rbx, %rcx, 4)
end_fragment

/* The target is in RDI. Leaves ZF set if it was predicted. */
fragment pop_return
	later %r13, %rax
	mov CORE(CORE_RETURN_TOP)(%rbx), %ecx
	lea -1(%rcx), %edx
	mov %edx, CORE(CORE_RETURN_TOP)(%rbx)
	and $(RETURN_ENTRIES - 1), %ecx
	cmp CORE(CORE_RETURNS)(%rbx, %rcx, 4), %edi
end_fragment

	/* These are copied to the code buffer, from which a call could not reach them here. */
	.balign ROUTINE_ALIGNMENT
	.globl timing_routines
	.hidden timing_routines
timing_routines:

routine ROUTINE_LOAD
	slowly load

routine ROUTINE_STORE
	slowly store

routine ROUTINE_FETCH
	slowly fetch

routine ROUTINE_TAKEN
	predict 1, taken

routine ROUTINE_NOT_TAKEN
	predict -1, not_taken

/* The target is in RDI. */
routine ROUTINE_INDIRECT
	later %r13, %rax
	slowly target

routine ROUTINE_MISPREDICT
	slowly mispredict

routine ROUTINE_OUTCOME
	mov CORE(CORE_OUTCOME_HEAD)(%rbx), %ecx
	incl CORE(CORE_OUTCOME_HEAD)(%rbx)
	and $(OUTCOMES - 1), %ecx
	mov CORE(CORE_MISSED)(%rbx), %edx
	movl $0, CORE(CORE_MISSED)(%rbx)
	lea (%rdx, %r13, 2), %rdx
	mov %rdx, CORE(CORE_OUTCOMES)(%rbx, %rcx, 8)
	ret

routine ROUTINE_LEAVE
	ret
	.balign 8
hash_multiplier:
	.quad HASH_MULTIPLIER

routine ROUTINES

.macro store_times
	mov %r12, CORE(CORE_DISPATCHED)(%rbx)
	mov %r13, CORE(CORE_RETIRED)(%rbx)
	mov %r11, CORE(CORE_HISTORY)(%rbx)
.endm

.macro load_times
	mov CORE(CORE_DISPATCHED)(%rbx), %r12
	mov CORE(CORE_RETIRED)(%rbx), %r13
	mov CORE(CORE_HISTORY)(%rbx), %r11
	lea call_function(%rip), %r8
.endm

	.text
/* Two calls deep, so the stack is as timing_run_records() left it. */
call_function:
	store_times
	lea functions(%rip), %r8
	mov (%r8, %rcx), %r8
	mov %rax, %rdx
	mov %rdi, %rcx
	lea CORE(0)(%rbx), %rdi
	push %r9
	push %r9
	call *%r8
	pop %r9
	pop %r9
	load_times
	ret

	.globl timing_run_records
	.hidden timing_run_records
	.type timing_run_records, @function
timing_run_records:
	.irp reg, rbx, rbp, r12, r13, r14, r15, rdx
	push %\reg
	.endr
	lea CORE_POINTER_SHIFT(%rdi), %rbx
	mov %rsi, %rbp
	mov (%rdx), %r14
	load_times
	mov (%rbp), %eax
	call *(%rax)
	store_times
	pop %rdx
	mov %r14, (%rdx)
	mov %rbp, %rax
	.irp reg, r15, r14, r13, r12, rbp, rbx
	pop %\reg
	.endr
	ret
	.size timing_run_records, . - timing_run_records

	.section .note.GNU-stack, "", @progbits
