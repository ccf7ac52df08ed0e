/* SPDX-License-Identifier: MIT */
/* The intel model's rules: which counters and bits exist, and which counters run. */
#ifndef ARCH_X86_PMU_INTEL_H
#define ARCH_X86_PMU_INTEL_H

#include "arch/x86/pmu/x86.h"

#define DEBUGCTL_LBR		       VPMU_BIT(0)
#define DEBUGCTL_BTF		       VPMU_BIT(1)
#define DEBUGCTL_FREEZE_LBRS_ON_PMI    VPMU_BIT(11)
#define DEBUGCTL_FREEZE_PERFMON_ON_PMI VPMU_BIT(12)
#define DEBUGCTL_BITS \
	(DEBUGCTL_LBR | DEBUGCTL_BTF | DEBUGCTL_FREEZE_LBRS_ON_PMI | DEBUGCTL_FREEZE_PERFMON_ON_PMI)

#define PERF_CAPABILITIES_ARCH_LBR UINT64_C(0x3f) /* as the LBR format */
#define PERF_CAPABILITIES_FW_WRITE VPMU_BIT(13)

#define STATUS_LBR_FRZ	    VPMU_BIT(58)
#define STATUS_CTR_FRZ	    VPMU_BIT(59)
#define STATUS_OVF_UNCORE   VPMU_BIT(61)
#define STATUS_OVF_BUFFER   VPMU_BIT(62)
#define STATUS_COND_CHANGED VPMU_BIT(63)
#define INUSE_PMI	    VPMU_BIT(63)

/* A fixed counter's field in IA32_FIXED_CTR_CTRL. */
#define FIXED_OS	  UINT64_C(1)
#define FIXED_USR	  UINT64_C(2)
#define FIXED_ANY	  UINT64_C(4)
#define FIXED_PMI	  UINT64_C(8)
#define FIXED_FIELD_WIDTH 4

#define MAX_FIXED			 3
#define FIRST_FIXED			 32 /* in the global registers, and so in the bank */
#define RDPMC_FIXED			 (1U << 30)
#define CPUID_A_EDX_ANYTHREAD_DEPRECATED (1U << 15)

static const enum vpmu_event fixed_events[MAX_FIXED] = {
	VPMU_EVENT_INSTRUCTIONS,
	VPMU_EVENT_CYCLES,
	VPMU_EVENT_REF_CYCLES,
};

static inline bool has_lbr(const struct vpmu *pmu)
{
	return pmu->shape.branch_depth;
}

static inline bool offers(const struct vpmu *pmu, enum vpmu_event event)
{
	return pmu->shape.events & VPMU_EVENT_BIT(event);
}

static inline bool has_any_thread(const struct vpmu *pmu)
{
	return pmu->shape.version == 3 || pmu->shape.version == 4;
}

static inline bool has_streamlined_freeze(const struct vpmu *pmu)
{
	return pmu->shape.version >= 4;
}

static inline bool has_fixed_bitmap(const struct vpmu *pmu)
{
	return pmu->shape.version >= 5;
}

static inline bool has_version_4(const struct vpmu *pmu, unsigned int index)
{
	return pmu->shape.version >= 4;
}

static inline unsigned int contiguous_fixed_count(const struct vpmu *pmu)
{
	unsigned int count = 0;

	while (count < MAX_FIXED && offers(pmu, fixed_events[count]))
		count++;
	return count;
}

/* A fixed counter exists only if its event does, and CPUID can tell of it. */
static inline bool has_fixed(const struct vpmu *pmu, unsigned int index)
{
	if (has_fixed_bitmap(pmu))
		return index < MAX_FIXED && offers(pmu, fixed_events[index]);
	return index < contiguous_fixed_count(pmu);
}

static inline uint64_t fixed_counters(const struct vpmu *pmu)
{
	uint64_t counters = 0;

	for (unsigned int i = 0; i < MAX_FIXED; i++)
		if (has_fixed(pmu, i))
			counters |= VPMU_BIT(FIRST_FIXED + i);
	return counters;
}

static inline uint64_t all_counters(const struct vpmu *pmu)
{
	return x86_general_counters(pmu) | fixed_counters(pmu);
}

static inline bool fits_counter(uint64_t value)
{
	return !(value >> X86_COUNTER_WIDTH);
}

/* An architectural LBR has its own enable bit, and DEBUGCTL's then reads as zero. */
static inline uint64_t debugctl_bits(const struct vpmu *pmu)
{
	return has_lbr(pmu) ? DEBUGCTL_BITS & ~DEBUGCTL_LBR : DEBUGCTL_BITS;
}

static inline uint64_t evtsel_bits(const struct vpmu *pmu)
{
	return EVTSEL_COMMON_BITS | (has_any_thread(pmu) ? EVTSEL_ANY : 0);
}

static inline uint64_t fixed_ctrl_bits(const struct vpmu *pmu)
{
	uint64_t field = FIXED_OS | FIXED_USR | FIXED_PMI | (has_any_thread(pmu) ? FIXED_ANY : 0);
	uint64_t bits = 0;

	for (unsigned int i = 0; i < MAX_FIXED; i++)
		if (has_fixed(pmu, i))
			bits |= field << (i * FIXED_FIELD_WIDTH);
	return bits;
}

/* The status bits that can become set. */
static inline uint64_t status_bits(const struct vpmu *pmu)
{
	if (!has_streamlined_freeze(pmu))
		return all_counters(pmu);
	return all_counters(pmu) | STATUS_LBR_FRZ | STATUS_CTR_FRZ | STATUS_OVF_UNCORE |
	       STATUS_OVF_BUFFER;
}

static inline uint64_t status_reset_bits(const struct vpmu *pmu)
{
	return status_bits(pmu) | STATUS_OVF_BUFFER | STATUS_COND_CHANGED |
	       (pmu->shape.version >= 3 ? STATUS_OVF_UNCORE : 0);
}

/* The fixed counters whose control field has any of these bits set. */
static inline uint64_t fixed_counters_with(uint64_t fixed_ctrl, uint64_t field_bits)
{
	uint64_t counters = 0;

	for (unsigned int i = 0; i < MAX_FIXED; i++)
		if (fixed_ctrl >> (i * FIXED_FIELD_WIDTH) & field_bits)
			counters |= VPMU_BIT(FIRST_FIXED + i);
	return counters;
}

static inline uint64_t interrupting_counters(struct vpmu *pmu)
{
	return vpmu_x86_counters_with(pmu, EVTSEL_INT) |
	       fixed_counters_with(x86_state(pmu)->fixed_ctrl, FIXED_PMI);
}

static inline uint64_t enabled_counters(struct vpmu *pmu)
{
	const struct x86_state *state = x86_state(pmu);

	if (state->global_status & STATUS_CTR_FRZ)
		return 0;
	return state->global_ctrl & (vpmu_x86_counters_with(pmu, EVTSEL_EN) |
				     fixed_counters_with(state->fixed_ctrl, FIXED_OS | FIXED_USR));
}

#endif
