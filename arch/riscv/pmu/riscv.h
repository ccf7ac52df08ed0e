/* SPDX-License-Identifier: MIT */
/* A hart's counters as S-mode sees them: through the SBI PMU extension, Zihpm and Sscofpmf. */
#ifndef ARCH_RISCV_PMU_RISCV_H
#define ARCH_RISCV_PMU_RISCV_H

#include "vpmu/model.h"

/* A counter has one index: in the SBI, in the bank, and from CSR_CYCLE if it is hardware. */
#define RISCV_CYCLE		0
#define RISCV_INSTRET		2
#define RISCV_FIRST_HPM		3
#define RISCV_MAX_HPM		29
#define RISCV_FIRMWARE_COUNTERS 16
#define RISCV_MAX_COUNTERS	(RISCV_FIRST_HPM + RISCV_MAX_HPM + RISCV_FIRMWARE_COUNTERS)
#define RISCV_COUNTER_BITS	64

#define CSR_CYCLE 0xc00

/* What counter_config_matching left in a counter; 0 while it is free. */
#define CONFIG_CLAIMED	  VPMU_BIT(0)
#define CONFIG_UINH	  VPMU_BIT(5) /* these two are where the call's flags have them */
#define CONFIG_SINH	  VPMU_BIT(6)
#define CONFIG_INHIBITS	  (CONFIG_UINH | CONFIG_SINH)
#define CONFIG_CODE_SHIFT 8 /* an enum vpmu_event, or a firmware event's code */

/* The order is that of saved state. */
struct riscv_state {
	uint64_t scounteren;
	uint64_t sip;
	uint64_t scountovf;
	uint64_t started;
	uint64_t config[RISCV_MAX_COUNTERS];
};

extern const struct vpmu_model vpmu_riscv_model;

/* riscv.c */
uint64_t vpmu_riscv_counters_for_event(const struct vpmu *pmu, uint64_t event, uint64_t inhibits);
uint64_t vpmu_riscv_counters_for_firmware(const struct vpmu *pmu, uint64_t code);
void vpmu_riscv_select(struct vpmu *pmu, unsigned int index);

/* sbi.c */
struct vpmu_sbi_result vpmu_riscv_sbi(struct vpmu *pmu, uint64_t function,
				      const uint64_t arguments[VPMU_SBI_ARGUMENTS]);
void vpmu_riscv_sbi_event(struct vpmu *pmu, uint32_t code);

static inline struct riscv_state *riscv_state(struct vpmu *pmu)
{
	return (struct riscv_state *)pmu->state;
}

/* cycle and instret, each only if its event is on offer. */
static inline uint64_t riscv_fixed_counters(const struct vpmu *pmu)
{
	const uint64_t events = pmu->shape.events;

	return (events & VPMU_EVENT_BIT(VPMU_EVENT_CYCLES) ? VPMU_BIT(RISCV_CYCLE) : 0) |
	       (events & VPMU_EVENT_BIT(VPMU_EVENT_INSTRUCTIONS) ? VPMU_BIT(RISCV_INSTRET) : 0);
}

static inline uint64_t riscv_hpm_counters(const struct vpmu *pmu)
{
	return vpmu_low_bits(pmu->shape.counters) << RISCV_FIRST_HPM;
}

static inline uint64_t riscv_hardware_counters(const struct vpmu *pmu)
{
	return riscv_fixed_counters(pmu) | riscv_hpm_counters(pmu);
}

static inline uint64_t riscv_firmware_counters(const struct vpmu *pmu)
{
	return vpmu_low_bits(RISCV_FIRMWARE_COUNTERS) << (RISCV_FIRST_HPM + pmu->shape.counters);
}

static inline uint64_t riscv_all_counters(const struct vpmu *pmu)
{
	return riscv_hardware_counters(pmu) | riscv_firmware_counters(pmu);
}

static inline uint64_t riscv_claimed_counters(const struct riscv_state *state)
{
	uint64_t claimed = 0;

	for (unsigned int i = 0; i < RISCV_MAX_COUNTERS; i++)
		if (state->config[i])
			claimed |= VPMU_BIT(i);
	return claimed;
}

#endif
