/* SPDX-License-Identifier: MIT */
/* Arm on the soft engine: what the files of this folder share. */
#ifndef ARCH_ARM_SOFT_SOFT_H
#define ARCH_ARM_SOFT_SOFT_H

#include "arch/arm/paging.h"
#include "arch/arm/soft/unicorn.h"

#define PSR_F (1U << 6)
#define PSR_I (1U << 7)
#define PSR_A (1U << 8)
#define PSR_D (1U << 9)

enum arm_timer {
	TIMER_PHYSICAL,
	TIMER_VIRTUAL,
	ARM_TIMERS
};
enum arm_power {
	POWER_ON,
	POWER_OFF,
	POWER_STARTING
}; /* as PSCI's AFFINITY_INFO numbers them */

struct arm_soft_cpu {
	struct arm_paging paging;
	struct {
		uint64_t compare, control;
	} timers[ARM_TIMERS];
	uint64_t timer_access; /* CNTKCTL */
	uint64_t power;
	uint64_t start_pc, start_argument;
};

struct arm_soft {
	struct arm_unicorn unicorn;
	bool is_64bit;
};

static inline struct arm_soft *arm_soft(const struct soft *soft)
{
	return soft->arch;
}

static inline struct arm_registers *arm_regs(const struct soft *soft)
{
	return arm_soft(soft)->unicorn.regs;
}

static inline struct arm_soft_cpu *arm_cpu(const struct soft_cpu *cpu)
{
	return cpu->arch;
}

static inline bool arm_in_el0(const struct soft *soft)
{
	return !(arm_soft(soft)->is_64bit ? arm_regs(soft)->pstate & 0xc :
					    arm_regs(soft)->cpsr & 0xf);
}

extern const struct view_ops arm_view_ops;

/* cpu.c: the part of a soft_isa that both execution states share. */
bool arm_create(struct soft *soft, GError **error);
void arm_reset(struct soft *soft);
void arm_transfer_cpu(struct soft *soft, struct state_stream *stream); /* state.c */
enum vpmu_mode arm_mode(const struct soft *soft);
enum soft_interrupt arm_interrupt(const struct soft *soft);
void arm_take_interrupt(struct soft *soft);
bool arm_wakes(const struct soft_cpu *cpu);
void arm_set_pmu_interrupt(struct soft_cpu *cpu, bool level);
void arm_set_irq(struct soft *soft, uint32_t number, bool level);
#define ARM_SHARED_OPS                                                                  \
	.events = VPMU_BASIC_EVENTS, .create = arm_create, .reset = arm_reset,          \
	.transfer_cpu = arm_transfer_cpu, .mode = arm_mode, .interrupt = arm_interrupt, \
	.take_interrupt = arm_take_interrupt, .wakes = arm_wakes,                       \
	.set_pmu_interrupt = arm_set_pmu_interrupt, .set_irq = arm_set_irq,             \
	.run_timers = arm_run_timers, .view_ops = &arm_view_ops

/* On failure, `status` is the fault's status code. */
bool arm_check_access(struct soft *soft, uint64_t address, enum soft_access access, bool as_el0,
		      struct soft_mapping *mapping, uint8_t *status);

/* a64.c and a32.c */
void arm64_start(struct soft *soft, uint64_t start, uint64_t argument);
void arm32_start(struct soft *soft, uint64_t start, uint64_t argument);
void arm64_take_irq(struct soft *soft);
void arm32_take_irq(struct soft *soft);

/* a64_decode.c and a32_decode.c. An instruction's `operation` is its encoding. */
void arm64_decode(const struct soft *soft, const uint8_t *bytes, size_t size, bool details,
		  struct soft_instruction *instruction);
void arm32_decode(const struct soft *soft, const uint8_t *bytes, size_t size, bool details,
		  struct soft_instruction *instruction);

/* sysregs.c. A register has its AArch64 number, or a CP15 one. */
bool arm_traps_register(uint32_t number);
/* Gives Unicorn the running vCPU's paging registers, after they were loaded. */
void arm_reload_paging(struct soft *soft);
enum vpmu_access arm_access_register(struct soft *soft, uint32_t number, bool is_write,
				     uint64_t *value);

/* timer.c */
enum arm_timer_register {
	CNTFRQ,
	CNTCT,
	CNTKCTL,
	CNT_TVAL,
	CNT_CTL,
	CNT_CVAL
};
enum vpmu_access arm_access_timer(struct soft *soft, enum arm_timer_register reg,
				  enum arm_timer timer, bool is_write, uint64_t *value);
uint64_t arm_run_timers(struct soft_cpu *cpu, uint64_t now);

/* psci.c: takes the function and its arguments, and returns its result. */
int64_t arm_call_psci(struct soft *soft, const uint64_t arguments[4]);

/* trng.c. Only a guest that is not repeatable has these calls; false for any other call. */
#define SMCCC_VERSION 0x80000000
bool arm_has_trng(const struct soft *soft);
bool arm_call_trng(struct soft *soft, uint64_t x[4]);

#endif
