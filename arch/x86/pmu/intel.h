/* SPDX-License-Identifier: MIT */
/* The intel model's rules: which counters and bits exist, and which counters run. */
#ifndef ARCH_X86_PMU_INTEL_H
#define ARCH_X86_PMU_INTEL_H

#include "arch/x86/pmu/x86.h"

#define DEBUGCTL_LBR		       VPMU_BIT(0)
#define DEBUGCTL_BTF		       VPMU_BIT(1)
#define DEBUGCTL_FREEZE_LBRS_ON_PMI    VPMU_BIT(11)
#define DEBUGCTL_FREEZE_PERFMON_ON_PMI VPMU_BIT(12)
#define DEBUGCTL_FREEZE_WHILE_SMM      VPMU_BIT(14)
#define DEBUGCTL_BITS \
	(DEBUGCTL_LBR | DEBUGCTL_BTF | DEBUGCTL_FREEZE_LBRS_ON_PMI | DEBUGCTL_FREEZE_PERFMON_ON_PMI)

#define PERF_CAPABILITIES_ARCH_LBR   UINT64_C(0x3f) /* as the LBR format */
#define PERF_CAPABILITIES_LBR_INFO   UINT64_C(5)    /* likewise */
#define PERF_CAPABILITIES_FW_WRITE   VPMU_BIT(13)
#define PERF_CAPABILITIES_SMM_FREEZE VPMU_BIT(12)
#define PERF_CAPABILITIES_METRICS    VPMU_BIT(15)
/* Trap-like, with the architectural registers, of format 4, and adaptive on every counter. */
#define PERF_CAPABILITIES_PEBS (VPMU_BIT(6) | VPMU_BIT(7) | UINT64_C(4) << 8 | VPMU_BIT(14))

#define CODE_LOAD_LATENCY 0x01cd
#define CODE_STORE_SAMPLE 0x02cd

#define OFFCORE_RSP_BITS UINT64_C(0x3fffffffff)

#define GLOBAL_METRICS	    VPMU_BIT(48) /* in the control and in the status */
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
#define FIXED_ADAPTIVE	  VPMU_BIT(32)
#define FIXED_FIELD_WIDTH 4

#define MAX_FIXED			 4
#define FIXED_SLOTS			 3
#define FIXED_CODE(index)		 (((index) + 1) << 8) /* as perf names a fixed counter's event */
#define FIRST_FIXED			 32 /* in the global registers, and so in the bank */
#define RDPMC_METRICS			 (1U << 29)
#define RDPMC_FIXED			 (1U << 30)
#define CPUID_A_EDX_ANYTHREAD_DEPRECATED (1U << 15)

static const enum vpmu_event fixed_events[MAX_FIXED] = {
	VPMU_EVENT_INSTRUCTIONS,
	VPMU_EVENT_CYCLES,
	VPMU_EVENT_REF_CYCLES,
	VPMU_EVENT_SLOTS,
};

static inline bool is_sunny_cove(const struct vpmu *pmu)
{
	return pmu->shape.cpu && pmu->shape.cpu->core == &vpmu_sunny_cove;
}

/* The architectural one. */
static inline bool has_lbr(const struct vpmu *pmu)
{
	return pmu->shape.branch_depth && !is_sunny_cove(pmu);
}

static inline bool has_legacy_lbr(const struct vpmu *pmu, unsigned int index)
{
	return pmu->shape.branch_depth && is_sunny_cove(pmu);
}

static inline bool is_real_cpu(const struct vpmu *pmu, unsigned int index)
{
	return pmu->shape.cpu;
}

static inline uint64_t bits_of_real_cpu(const struct vpmu *pmu, uint64_t bits)
{
	return pmu->shape.cpu ? bits : 0;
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

/* A driver takes a real CPU's fixed counters for granted, whatever CPUID says. */
static inline bool wants_fixed(const struct vpmu *pmu, unsigned int index)
{
	return index < MAX_FIXED && (pmu->shape.cpu || offers(pmu, fixed_events[index]));
}

static inline unsigned int contiguous_fixed_count(const struct vpmu *pmu)
{
	unsigned int count = 0;

	while (wants_fixed(pmu, count))
		count++;
	return count;
}

/* A fixed counter exists only if CPUID can tell of it. */
static inline bool has_fixed(const struct vpmu *pmu, unsigned int index)
{
	if (has_fixed_bitmap(pmu))
		return wants_fixed(pmu, index);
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
	return (has_lbr(pmu) ? DEBUGCTL_BITS & ~DEBUGCTL_LBR : DEBUGCTL_BITS) |
	       bits_of_real_cpu(pmu, DEBUGCTL_FREEZE_WHILE_SMM);
}

static inline uint64_t evtsel_bits(const struct vpmu *pmu)
{
	return EVTSEL_COMMON_BITS | (has_any_thread(pmu) ? EVTSEL_ANY : 0) |
	       bits_of_real_cpu(pmu, EVTSEL_ADAPTIVE);
}

static inline uint64_t fixed_ctrl_bits(const struct vpmu *pmu)
{
	uint64_t field = FIXED_OS | FIXED_USR | FIXED_PMI | (has_any_thread(pmu) ? FIXED_ANY : 0) |
			 bits_of_real_cpu(pmu, FIXED_ADAPTIVE);
	uint64_t bits = 0;

	for (unsigned int i = 0; i < MAX_FIXED; i++)
		if (has_fixed(pmu, i))
			bits |= field << (i * FIXED_FIELD_WIDTH);
	return bits;
}

static inline uint64_t global_ctrl_bits(const struct vpmu *pmu)
{
	return all_counters(pmu) | bits_of_real_cpu(pmu, GLOBAL_METRICS);
}

/* The status bits that can become set. */
static inline uint64_t status_bits(const struct vpmu *pmu)
{
	if (!has_streamlined_freeze(pmu))
		return all_counters(pmu);
	return global_ctrl_bits(pmu) | STATUS_LBR_FRZ | STATUS_CTR_FRZ | STATUS_OVF_UNCORE |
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

static inline uint32_t fixed_modes(struct vpmu *pmu, unsigned int index)
{
	const uint64_t field = x86_state(pmu)->fixed_ctrl >> (index * FIXED_FIELD_WIDTH);

	return (field & FIXED_USR ? VPMU_MODE_BIT(VPMU_MODE_USER) : 0) |
	       (field & FIXED_OS ? VPMU_MODE_BIT(VPMU_MODE_KERNEL) : 0);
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
