/* SPDX-License-Identifier: MIT */
/* Code whose events are known. No comment counts the final return. */
#include "tests/guests/riscv/runtime/asm.h"

	.option norelax
	.text
function measure
	mv t6, ra
	csrr t5, hpmcounter3
	jalr a1
	csrr a0, hpmcounter3
	sub a0, a0, t5
	jr t6

/* A round is 2 instructions, of which 1 is a branch. */
function count_down
	addi a0, a0, -1
	bnez a0, count_down
	ret

/* A round is 6 instructions of 16 and 32 bits, one of which lies across a page boundary. */
	.balign 4096
	.skip 4096 - 8
function mixed_sizes
	c.li a1, 1
	xori a1, a1, 0x123
	xori a1, a1, 0x321
	c.add a1, a1
	c.addi a0, -1
	c.bnez a0, mixed_sizes
	ret

/* 12 instructions: 4 conditional branches, 2 of them taken; 2 jumps, a call and a return. */
function each_branch
	mv t1, ra
	beq zero, zero, 1f
	c.nop
1:	bltu zero, zero, 1b
	c.li a0, 0
	c.beqz a0, 2f
	c.nop
2:	c.bnez a0, 2b
	c.j 3f
	c.nop
3:	jal 4f
	auipc t2, 0
	jr 10(t2)
	c.nop
	mv ra, t1
4:	ret

/* 7 instructions on the doubleword at A0: 2 loads, 2 stores, an AMO, and LR with SC. */
function each_access
	c.ld a1, (a0)
	lbu a1, (a0)
	c.sw a1, (a0)
	sh a1, (a0)
	amoadd.d a1, a1, (a0)
	lr.d a1, (a0)
	sc.d a1, a1, (a0)
	ret

/* 3 instructions, the last of which asks for the SBI's version. */
function call_sbi
	li a7, 0x10
	li a6, 0
	ecall
	ret

.macro single name, instruction:vararg
function \name
	\instruction
	ret
.endm

	single load, lwu a0, (a0)
	single store, sw a0, (a0)
	single breakpoint, ebreak
	single all_zeros, .half 0
	single read_mstatus, csrr a0, mstatus
	single read_sstatus, csrr a0, sstatus
	single read_cycle, csrr a0, cycle
	single read_instret, csrr a0, instret
	single read_counter3, csrr a0, hpmcounter3
	single write_counter3, csrw hpmcounter3, a0

function square_root
	fcvt.d.lu ft0, a0
	fsqrt.d ft0, ft0
	fcvt.lu.d a0, ft0, rtz
	ret

/* Starts counter 3 from A0, and runs 1000 rounds of the path. Returns what it read just before. */
function start_and_run_path
	mv a3, a0
	li a0, 3
	li a1, 1
	li a2, PMU_SET_VALUE
	li a6, PMU_COUNTER_START
	li a7, SBI_PMU
	ecall
	li a0, 1000
	csrr a3, hpmcounter3
/* A round is the 7 steps of path_steps. */
function path
10:	c.addi a0, -1
11:	xori a1, a0, 0x123
12:	c.j 13f
	c.nop
13:	bltu a0, zero, 10b
14:	c.mv a2, a1
15:	mul a2, a2, a1
16:	c.bnez a0, 10b
	mv a0, a3
	ret

	.section .rodata
	.balign 8
	.globl path_steps, code_template
path_steps:
	.quad 10b, 11b, 12b, 13b, 14b, 15b, 16b

	.option norvc
code_template:
	li a0, 0
	nop
	ret
