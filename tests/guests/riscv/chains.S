/* SPDX-License-Identifier: MIT */
/*
 * Entry code that saves Linux's pt_regs. With MARK_REGISTERS it points s0 one past their start.
 * Without, it leaves s0 alone, as mainline Linux does.
 */
#include "tests/guests/riscv/runtime/asm.h"

#define PT_EPC	  0
#define PT_SP	  (2 * 8)
#define PT_STATUS (32 * 8)
#define PT_SIZE	  (36 * 8)

.macro each_register operation
	.irp n, 1, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, \
		25, 26, 27, 28, 29, 30, 31
	\operation x\n, \n * 8(sp)
	.endr
.endm

.macro save_registers
	addi sp, sp, -PT_SIZE
	each_register sd
	addi t1, sp, PT_SIZE
	sd t1, PT_SP(sp)
.endm

.macro restore_registers
	each_register ld
	addi sp, sp, PT_SIZE
.endm

	.text
	.balign 4
function trap_entry
	save_registers
	csrr a0, sepc
	sd a0, PT_EPC(sp)
	csrr t0, sstatus
	sd t0, PT_STATUS(sp)
	csrr t0, scause
	bgez t0, 1f
#ifdef MARK_REGISTERS
	addi s0, sp, 1
#endif
	call handle_trap
	ld t0, PT_STATUS(sp)
	csrw sstatus, t0
	ld t0, PT_EPC(sp)
	csrw sepc, t0
	restore_registers
	sret
	/* The one exception is the ECALL that ends run_in_user(). */
1:	restore_registers
	j user_exit

#ifdef MARK_REGISTERS
/* As with ftrace, the call comes before the prologue and links through t0. */
function traced
	jal t0, trace_trampoline
	addi sp, sp, -16
	sd s0, 8(sp)
	addi s0, sp, 16
	ld s0, 8(sp)
	addi sp, sp, 16
	ret

function trace_trampoline
	save_registers
	sd t0, PT_EPC(sp)
	li t0, SSTATUS_SPP
	sd t0, PT_STATUS(sp)
	addi s0, sp, 1
	call trace_handler
	restore_registers
	jr t0
#endif
