/* SPDX-License-Identifier: MIT */
/* Names from the RISC-V manuals. */
#ifndef ARCH_RISCV_CPU_H
#define ARCH_RISCV_CPU_H

#include <stdint.h>

enum riscv_gpr {
	ZERO,
	RA,
	SP,
	T0 = 5,
	T1,
	S0 = 8,
	A0 = 10,
	A1,
	A6 = 16,
	A7,
};

#define PRIV_U 0
#define PRIV_S 1
#define PRIV_M 3

#define CSR_FFLAGS     0x001
#define CSR_FCSR       0x003
#define CSR_SSTATUS    0x100
#define CSR_SIE	       0x104
#define CSR_STVEC      0x105
#define CSR_SCOUNTEREN 0x106
#define CSR_SSCRATCH   0x140
#define CSR_STVAL      0x143
#define CSR_SIP	       0x144
#define CSR_SATP       0x180
#define CSR_TIME       0xc01

#define SSTATUS_SIE  (UINT64_C(1) << 1)
#define SSTATUS_SPIE (UINT64_C(1) << 5)
#define SSTATUS_SPP  (UINT64_C(1) << 8)
#define SSTATUS_FS   (UINT64_C(3) << 13)
#define SSTATUS_SUM  (UINT64_C(1) << 18)
#define SSTATUS_MXR  (UINT64_C(1) << 19)
#define SSTATUS_SD   (UINT64_C(1) << 63)

#define STVEC_MODE     UINT64_C(3)
#define STVEC_VECTORED 1

#define SCOUNTEREN_TM (1U << 1)

/* Each is also a bit of sip and sie. */
enum riscv_interrupt {
	IRQ_S_SOFTWARE = 1,
	IRQ_S_TIMER = 5,
	IRQ_S_EXTERNAL = 9,
	IRQ_COUNTER_OVERFLOW = 13,
};

#define CAUSE_INTERRUPT (UINT64_C(1) << 63)

enum riscv_cause {
	CAUSE_FETCH_ACCESS = 1,
	CAUSE_ILLEGAL_INSTRUCTION = 2,
	CAUSE_BREAKPOINT = 3,
	CAUSE_USER_ECALL = 8,
	CAUSE_FETCH_PAGE_FAULT = 12,
	CAUSE_LOAD_PAGE_FAULT = 13,
	CAUSE_STORE_PAGE_FAULT = 15,
};

#endif
