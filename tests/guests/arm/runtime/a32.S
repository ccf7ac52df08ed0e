/* SPDX-License-Identifier: MIT */
/* AArch32's start, vectors and way into user mode. Exceptions are handled in supervisor mode. */
#define MODE_USER  0x10
#define MODE_SVC   0x13
#define PSR_T	   0x20
#define PSR_MASKED 0x1c0

.macro function name
	.globl \name
	.type \name, %function
\name:
.endm

	.syntax unified
	.arm
	.section .text.start, "ax"
function _start
	ldr r0, [r2]
	ldr r1, =bss_start
	ldr r2, =bss_end
	mov r3, #0
1:	str r3, [r1], #4
	cmp r1, r2
	blo 1b
	ldr sp, =kernel_stack
	adr r1, vectors
	mcr p15, 0, r1, c12, c0, 0
	blx start_guest

function second_entry
	ldr sp, =second_stack
	blx start_second

function psci
	hvc #0
	bx lr

function run_in_user
	push {r4, lr}
	ldr r2, =user_stack
	msr sp_usr, r2
	adr r2, 1f
	msr lr_usr, r2
	mov r2, #MODE_USER
	tst r0, #1
	orrne r2, #PSR_T
	msr spsr_fsxc, r2
	bic lr, r0, #1
	mov r0, r1
	movs pc, lr
1:	svc #0
function user_exit
	pop {r4, pc}

.macro entry vector, a32_offset, t32_offset
entry_\vector:
	srsdb sp!, #MODE_SVC
	cps #MODE_SVC
	push {r0-r5, r12, lr}
	mov r0, #\vector
	ldrd r2, r3, [sp, #32]
	tst r3, #PSR_T
	subeq r1, r2, #\a32_offset
	subne r1, r2, #\t32_offset
	b exception
.endm

	.balign 32
vectors:
	b .
	b entry_1
	b entry_2
	b entry_3
	b entry_4
	b .
	b entry_6

	entry 1, 4, 2
	entry 2, 0, 0
	entry 3, 4, 4
	entry 4, 8, 8
	entry 6, 4, 4

exception:
	blx on_exception
	cmp r0, #0
	movweq r0, #MODE_SVC | PSR_MASKED
	streq r0, [sp, #36]
	adreq r0, user_exit
	str r0, [sp, #32]
	pop {r0-r5, r12, lr}
	rfeia sp!

/* libgcc's division names these. */
function __aeabi_ldiv0
function __aeabi_idiv0
function __aeabi_unwind_cpp_pr0
	udf #0

	.bss
	.balign 16
	.irp stack, kernel_stack, user_stack, second_stack
	.skip 8192
\stack:
	.endr
