/* SPDX-License-Identifier: MIT */
/* The code that the guests count, in A64, A32 or T32. Each piece takes one argument. */
#ifdef __aarch64__
#define R0 x0
#define R1 x1
#define R2 x2
#define LINK x30
#define RETURN ret
#define WIDE(operation) operation
#else
	.syntax unified
#define R0 r0
#define R1 r1
#define R2 r2
#define LINK lr
#define RETURN bx lr
#ifdef __thumb__
	.thumb
#define WIDE(operation) operation.w
#else
#define WIDE(operation) operation
#endif
#endif

.macro function name
	.balign 4
	.globl \name
	.type \name, %function
\name:
.endm

	.text
function count_down
	subs R0, R0, #1
	bne count_down
	RETURN

function call_twice
	mov R2, LINK
	bl 1f
	bl 1f
	mov LINK, R2
1:	RETURN

function move_pairs
#ifdef __aarch64__
	stp x0, x1, [sp, #-16]!
	ldp x0, x1, [sp], #16
	stp x0, x1, [sp, #-16]!
	ldp x0, x1, [sp], #16
#else
	push {r0, r1}
	pop {r0, r1}
	strd r0, r1, [sp, #-8]!
	ldrd r0, r1, [sp], #8
#endif
	RETURN

function call_kernel
	svc #1
	subs R0, R0, #1
	bne call_kernel
	RETURN

function touch_8_pages
	mov R2, #8
1:	ldr R1, [R0]
	str R1, [R0]
	add R0, R0, #4096
	subs R2, R2, #1
	bne 1b
	RETURN

function store
	WIDE(str) R0, [R0]
	RETURN

/* Every instruction is 4 bytes long. */
function add_16_times
	.rept 16
	add R0, R0, #256
	.endr
	RETURN

/* These two are copied elsewhere. */
function add_one
	add R0, R0, #1
	RETURN

function add_two
	add R0, R0, #1
	add R0, R0, #1
	RETURN

#ifndef __aarch64__
/* Adds 5, in 5 instructions and the IT. A skipped SVC is emulated, but takes no exception. */
function add_conditionally
	cmp r0, r0
	itete eq
	addeq r0, #1
	addne r0, #2
	addeq r0, #4
	svcne #1
	RETURN

/* The store aborts inside the IT block, and the return that follows it is not taken. */
function store_conditionally
	cmp r0, r0
	itte eq
	moveq r1, #0
	streq r0, [r0]
	bxne lr
	RETURN
#endif
