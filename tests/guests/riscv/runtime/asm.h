/* SPDX-License-Identifier: MIT */
/* What assembly and C share. */
#ifndef GUEST_RISCV_ASM_H
#define GUEST_RISCV_ASM_H

#define SSTATUS_SIE  0x2
#define SSTATUS_SPIE 0x20
#define SSTATUS_SPP  0x100
#define SSTATUS_FS   0x6000
#define SSTATUS_SUM  0x40000
#define SSTATUS_MXR  0x80000

#define CAUSE_ILLEGAL	       2
#define CAUSE_BREAKPOINT       3
#define CAUSE_USER_ECALL       8
#define CAUSE_FETCH_ACCESS     1
#define CAUSE_FETCH_PAGE_FAULT 12
#define CAUSE_LOAD_PAGE_FAULT  13
#define CAUSE_STORE_PAGE_FAULT 15

#define SBI_PMU		  0x504d55
#define PMU_COUNTER_START 3
#define PMU_SET_VALUE	  1

#ifdef __ASSEMBLER__
/* clang-format off */
.macro function name
	.globl \name
	.type \name, @function
\name:
.endm
/* clang-format on */
#endif

#endif
