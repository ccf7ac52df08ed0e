/* SPDX-License-Identifier: MIT */
/* Everything that Arm relies on inside Unicorn. arm_unicorn_attach() checks it at start-up. */
#ifndef ARCH_ARM_SOFT_UNICORN_H
#define ARCH_ARM_SOFT_UNICORN_H

#include "vmm/soft/unicorn/core.h"

/* The start of QEMU's CPUARMState. The condition flags and the masks are not in the PSRs. */
struct arm_registers {
	uint32_t r[16];
	uint64_t x[32]; /* the last is the stack pointer in use */
	uint64_t pc;
	uint32_t pstate, aarch64, hflags, cpsr, spsr32;
	uint64_t banked_spsr[8];
	uint32_t banked_registers[26], flags[6];
	uint32_t thumb, it_state, btype;
	uint64_t daif;
	uint64_t elr[4], sp[4]; /* by exception level */
};

#define SPSR_EL1_BANK 1

/* Later in the same structure. */
struct arm_exception_state {
	uint32_t syndrome, fsr;
	uint64_t address;
};

/* The numbers that Unicorn's exception hook gets. */
#define EXCP_PREFETCH_ABORT 3
#define EXCP_DATA_ABORT	    4
#define EXCP_BKPT	    7

struct arm_unicorn {
	uc_engine *uc;
	struct arm_registers *regs;
	const struct arm_exception_state *exception; /* AArch64 only */
};

/* Leaves soft->reset_context in the state that a guest starts from. */
bool arm_unicorn_attach(struct arm_unicorn *unicorn, struct soft *soft, bool is_64bit,
			GError **error);

/* Registers have libvpmu's numbers. */
#define SYSREG	VPMU_ARM_SYSREG
#define CP15	VPMU_ARM_CP15
#define CP15_64 VPMU_ARM_CP15_64

#define SCTLR_EL1 SYSREG(3, 0, 1, 0, 0)
#define ELR_EL1	  SYSREG(3, 0, 4, 0, 1)

/* A write also has Unicorn work out its mode anew. */
uint64_t arm64_get_sysreg(const struct arm_unicorn *unicorn, uint32_t number);
void arm64_set_sysreg(const struct arm_unicorn *unicorn, uint32_t number, uint64_t value);

#define SCTLR CP15(0, 1, 0, 0)

uint64_t arm32_get_cp15(const struct arm_unicorn *unicorn, uint32_t number);
void arm32_set_cp15(const struct arm_unicorn *unicorn, uint32_t number, uint64_t value);

/* The whole PSTATE or CPSR. */
uint32_t arm_get_psr(const struct arm_unicorn *unicorn);
void arm_set_psr(const struct arm_unicorn *unicorn, uint32_t psr);

#endif
