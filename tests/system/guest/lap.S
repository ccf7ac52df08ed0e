/* SPDX-License-Identifier: MIT */
/*
 * Runs the same lap of branches again and again, with no frame pointers. `lap_branches` lists the
 * ones that a lap takes, in order.
 */

/* One entry of the list. It may stand anywhere, so a branch that repeats can have several. */
.macro takes from, to, is_call=0
	.pushsection .data
	.quad \from, \to, \is_call
	.popsection
.endm

.macro function name
	.type \name, @function
\name:
.endm

	.data
	.globl lap_branches, lap_branches_end
lap_branches:
	takes .Lcall_outer, outer, 1
	takes .Lcall_middle, middle, 1
	takes .Lcall_inner, inner, 1
	takes .Lrepeat, .Lturn
	takes .Lrepeat, .Lturn
	takes .Linner_return, .Lafter_inner
	takes .Lskip, .Lmiddle_return
	takes .Lmiddle_return, .Lafter_middle
	takes .Lcall_beside, beside, 1
	takes .Ljump_indirect, .Lbeside_return
	takes .Lbeside_return, .Louter_return
	takes .Louter_return, .Lafter_outer
	takes .Lnext_lap, .Lcall_outer
lap_branches_end:

	.text
	.globl run_laps
function run_laps
.Lcall_outer:
	call outer
.Lafter_outer:
	dec %rdi
.Lnext_lap:
	jnz .Lcall_outer
	ret
	.size run_laps, . - run_laps

function outer
.Lcall_middle:
	call middle
.Lafter_middle:
	lea beside(%rip), %rax
.Lcall_beside:
	call *%rax
.Louter_return:
	ret
	.size outer, . - outer

function middle
.Lcall_inner:
	call inner
.Lafter_inner:
	test %ecx, %ecx
	jnz .Lnever
.Lskip:
	jmp .Lmiddle_return
.Lnever:
	ud2
.Lmiddle_return:
	ret
	.size middle, . - middle

/* It dies if it ever sees the trap flag. */
function inner
	mov $3, %ecx
.Lturn:
	pushf
	testb $1, 1(%rsp)
	jnz .Lnever
	popf
	dec %ecx
.Lrepeat:
	jnz .Lturn
.Linner_return:
	ret
	.size inner, . - inner

function beside
	lea .Lbeside_return(%rip), %rax
	mov %rax, -8(%rsp)
.Ljump_indirect:
	jmp *-8(%rsp)
	ud2
.Lbeside_return:
	ret
	.size beside, . - beside

	.section .note.GNU-stack, "", %progbits
