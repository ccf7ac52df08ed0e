/* SPDX-License-Identifier: MIT */
/* Arm's PMUv3 for a PE with no EL2 or EL3: its state and its rules (Arm ARM, part D). */
#ifndef ARCH_ARM_PMU_ARMV8_H
#define ARCH_ARM_PMU_ARMV8_H

#include "vpmu/model.h"

#define ARM_MAX_COUNTERS  31
#define ARM_CYCLE_COUNTER 31 /* its bit in the set and clear registers, and so in the bank */

/* A shape's version is the value of ID_AA64DFR0_EL1.PMUVer. */
enum arm_version {
	ARM_PMUV3 = 1,
	ARM_PMUV3P1 = 4,
	ARM_PMUV3P4 = 5,
	ARM_PMUV3P5 = 6,
};

#define PMCR_E	     VPMU_BIT(0)
#define PMCR_P	     VPMU_BIT(1)
#define PMCR_C	     VPMU_BIT(2)
#define PMCR_D	     VPMU_BIT(3)
#define PMCR_DP	     VPMU_BIT(5)
#define PMCR_LC	     VPMU_BIT(6)
#define PMCR_LP	     VPMU_BIT(7)
#define PMCR_N_SHIFT 11

#define PMEVTYPER_U	   VPMU_BIT(30) /* do not count at EL0 */
#define PMEVTYPER_P	   VPMU_BIT(31) /* nor at EL1 */
#define PMEVTYPER_EVTCOUNT UINT64_C(0xffff)

#define PMSELR_SEL UINT64_C(0x1f)

#define PMUSERENR_EN   (1U << 0)
#define PMUSERENR_SW   (1U << 1)
#define PMUSERENR_CR   (1U << 2)
#define PMUSERENR_ER   (1U << 3)
#define PMUSERENR_BITS (PMUSERENR_EN | PMUSERENR_SW | PMUSERENR_CR | PMUSERENR_ER)
#define ARM_EL0_ALWAYS (1U << 31) /* in a register's row: whatever PMUSERENR says */

/* The order is that of saved state. */
struct arm_state {
	uint64_t pmcr; /* the bits that hold what was written */
	uint64_t pmcnten;
	uint64_t pminten;
	uint64_t pmovs;
	uint64_t pmselr;
	uint64_t pmuserenr;
	uint64_t pmevtyper[ARM_MAX_COUNTERS + 1]; /* the last is PMCCFILTR */
};

extern const struct vpmu_model vpmu_armv8_model;

/* registers.c. The counts are here because the model's initializer needs constants. */
#define ARM_REGISTER_ROWS   39
#define ARM_REGISTER_RANGES 6
extern const struct vpmu_register vpmu_arm_registers[];
extern const struct vpmu_register_range vpmu_arm_ranges[];

/* armv8.c: from the registers to the bank. */
void vpmu_arm_select(struct vpmu *pmu, unsigned int index);
void vpmu_arm_select_all(struct vpmu *pmu);
void vpmu_arm_run_enabled(struct vpmu *pmu);

/* A bit for each event from 0 to 63 that is implemented. */
uint64_t vpmu_arm_common_events(const struct vpmu *pmu);

static inline struct arm_state *arm_state(struct vpmu *pmu)
{
	return (struct arm_state *)pmu->state;
}

static inline bool arm_has_long_counters(const struct vpmu *pmu)
{
	return pmu->shape.version >= ARM_PMUV3P5;
}

static inline uint64_t arm_event_counters(const struct vpmu *pmu)
{
	return vpmu_low_bits(pmu->shape.counters);
}

static inline uint64_t arm_all_counters(const struct vpmu *pmu)
{
	return arm_event_counters(pmu) | VPMU_BIT(ARM_CYCLE_COUNTER);
}

/* DP is only stored: with no EL2 or EL3, nothing prohibits counting. */
static inline uint64_t arm_pmcr_bits(const struct vpmu *pmu)
{
	return PMCR_E | PMCR_D | PMCR_DP | PMCR_LC | (arm_has_long_counters(pmu) ? PMCR_LP : 0);
}

static inline uint64_t arm_pmevtyper_bits(const struct vpmu *pmu, unsigned int index)
{
	uint64_t filter = PMEVTYPER_P | PMEVTYPER_U;

	if (index == ARM_CYCLE_COUNTER)
		return filter;
	if (index >= pmu->shape.counters)
		return 0;
	return filter |
	       (pmu->shape.version >= ARM_PMUV3P1 ? PMEVTYPER_EVTCOUNT : vpmu_low_bits(10));
}

#endif
