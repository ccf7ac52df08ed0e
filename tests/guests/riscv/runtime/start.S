/* SPDX-License-Identifier: MIT */
/* The start of each hart, the trap vector and the way into U-mode. */
#include "tests/guests/riscv/runtime/asm.h"

	.section .text.start, "ax"
function _start
#ifdef IMAGE_TEXT_OFFSET
	c.j 1f
	.half 0, 0, 0
	.quad IMAGE_TEXT_OFFSET, image_size, 0
	.long 2, 0, 0, 0
	.ascii "RISCV\0\0\0RSC\5"
	.long 0
#endif
1:	lla t0, bss_start
	lla t1, bss_end
2:	sd zero, (t0)
	addi t0, t0, 8
	bltu t0, t1, 2b
	sd a0, boot_hart, t0
	sd a1, device_tree, t0
	lla sp, kernel_stack
	lla t0, trap_stack
	csrw sscratch, t0
	lla t0, trap_vector
	csrw stvec, t0
	li s0, 0
	li ra, 0
	tail guest_run

/* It takes no traps. */
function second_entry
	lla sp, second_stack
	tail start_second

/* User code goes on with the caller's stack, and begins a chain of frames of its own. */
function run_in_user
	addi sp, sp, -16
	sd ra, 8(sp)
	sd s0, 0(sp)
	li s0, 0
	ld t0, user_alias
	add a0, a0, t0
	csrw sepc, a0
	lla ra, 1f
	add ra, ra, t0
	li t0, SSTATUS_SPP | SSTATUS_SPIE
	csrc sstatus, t0
	mv a0, a1
	sret
1:	ecall
function user_exit
	ld ra, 8(sp)
	ld s0, 0(sp)
	addi sp, sp, 16
	ret

.macro each_temporary operation
	.set offset, 0
	.irp register, ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7
	\operation \register, offset(sp)
	.set offset, offset + 8
	.endr
.endm

	.balign 4
function trap_vector
	csrrw sp, sscratch, sp
	addi sp, sp, -128
	each_temporary sd
	csrr a0, sepc
	mv a1, ra
	call on_trap
	csrw sepc, a0
	each_temporary ld
	addi sp, sp, 128
	csrrw sp, sscratch, sp
	sret

	.bss
	.balign 16
	.irp stack, kernel_stack, trap_stack, second_stack
	.skip 8192
\stack:
	.endr
