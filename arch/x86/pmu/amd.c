/* SPDX-License-Identifier: MIT */
/* AMD's core performance counters: legacy, the core extension and PerfMonV2 (APM volume 2). */
#include <errno.h>

#include "arch/x86/pmu/x86.h"
#include "vpmu/fail.h"

#define PERF_LEGACY_CTL0	    0xc0010000
#define PERF_LEGACY_CTR0	    0xc0010004
#define PERF_CTL0		    0xc0010200
#define PERF_CTR0		    0xc0010201
#define PERF_CNTR_GLOBAL_STATUS	    0xc0000300
#define PERF_CNTR_GLOBAL_CTL	    0xc0000301
#define PERF_CNTR_GLOBAL_STATUS_CLR 0xc0000302
#define PERF_CNTR_GLOBAL_STATUS_SET 0xc0000303

#define EVTSEL_GUEST_ONLY VPMU_BIT(40)
#define EVTSEL_HOST_ONLY  VPMU_BIT(41)
#define EVTSEL_BITS	  (EVTSEL_COMMON_BITS | EVTSEL_EVENT_HIGH | EVTSEL_GUEST_ONLY | EVTSEL_HOST_ONLY)

#define LEGACY_COUNTERS		      4
#define CORE_COUNTERS		      6
#define CPUID_80000022_EAX_PERFMON_V2 1U

/* Rules */

static bool has_perfmon_v2(const struct vpmu *pmu, unsigned int index)
{
	return pmu->shape.version >= 2;
}

static bool has_core_extension(const struct vpmu *pmu)
{
	return has_perfmon_v2(pmu, 0) || pmu->shape.counters == CORE_COUNTERS;
}

/*
 * To software that does not know PerfMonV2, PerfCtrExtCore promises six counters, and its absence
 * four. With fewer than four, only software that does know can work, and Linux then needs the bit.
 */
static bool announces_core_extension(const struct vpmu *pmu)
{
	return pmu->shape.counters == CORE_COUNTERS || pmu->shape.counters < LEGACY_COUNTERS;
}

static bool has_core_counter(const struct vpmu *pmu, unsigned int index)
{
	return has_core_extension(pmu) && vpmu_x86_has_general(pmu, index);
}

/* HostOnly and GuestOnly count nothing while EFER.SVME is 0. Both together count both sides. */
static uint64_t counters_for_elsewhere(struct vpmu *pmu)
{
	const uint64_t guest = vpmu_x86_counters_with(pmu, EVTSEL_GUEST_ONLY);
	const uint64_t host = vpmu_x86_counters_with(pmu, EVTSEL_HOST_ONLY);

	if (pmu->svm == VPMU_SVM_OFF)
		return guest | host;
	return pmu->svm == VPMU_SVM_HOST ? guest & ~host : host & ~guest;
}

static uint64_t enabled_counters(struct vpmu *pmu)
{
	return x86_state(pmu)->global_ctrl & vpmu_x86_counters_with(pmu, EVTSEL_EN) &
	       ~counters_for_elsewhere(pmu);
}

/* From the registers to the bank */

static void run_enabled(struct vpmu *pmu)
{
	vpmu_bank_run(&pmu->bank, enabled_counters(pmu));
}

static void amd_program(struct vpmu *pmu)
{
	for (unsigned int i = 0; i < pmu->shape.counters; i++)
		vpmu_x86_select(pmu, &vpmu_amd_events, i);
	run_enabled(pmu);
}

static void amd_overflow(struct vpmu *pmu, uint64_t counters)
{
	if (has_perfmon_v2(pmu, 0))
		x86_state(pmu)->global_status |= counters;
	if (counters & vpmu_x86_counters_with(pmu, EVTSEL_INT))
		x86_state(pmu)->pmi = 1;
}

/* Registers */

static bool write_ctl(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	if (value & ~EVTSEL_BITS)
		return false;
	vpmu_x86_set_evtsel(pmu, &vpmu_amd_events, index, value);
	run_enabled(pmu);
	return true;
}

/* Software writes negative 64-bit values here; the bits past the counter's width are ignored. */
static bool write_ctr(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	vpmu_bank_write(&pmu->bank, index, value);
	return true;
}

static bool write_global_ctl(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	if (value & ~x86_general_counters(pmu))
		return false;
	x86_state(pmu)->global_ctrl = value;
	run_enabled(pmu);
	return true;
}

/* Linux acknowledges with reserved bits set, so the two status registers ignore those. */
static bool write_status_clr(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	vpmu_bank_sync(&pmu->bank, value);
	x86_state(pmu)->global_status &= ~value;
	return true;
}

static bool write_status_set(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	x86_state(pmu)->global_status |= value & x86_general_counters(pmu);
	return true;
}

/* clang-format off */
static const struct vpmu_register amd_registers[] = {
	{ "PerfCntrGlobalCtl", PERF_CNTR_GLOBAL_CTL, .present = has_perfmon_v2,
	  .read = vpmu_x86_read_global_ctrl, .write = write_global_ctl },
	{ "PerfCntrGlobalStatus", PERF_CNTR_GLOBAL_STATUS, .present = has_perfmon_v2,
	  .read = vpmu_x86_read_global_status },
	{ "PerfCntrGlobalStatusClr", PERF_CNTR_GLOBAL_STATUS_CLR, .present = has_perfmon_v2,
	  .read = vpmu_x86_read_zero, .write = write_status_clr },
	{ "PerfCntrGlobalStatusSet", PERF_CNTR_GLOBAL_STATUS_SET, .present = has_perfmon_v2,
	  .read = vpmu_x86_read_zero, .write = write_status_set },
	{ "PERF_CTL#", PERF_CTL0, CORE_COUNTERS, .stride = 2, .present = has_core_counter,
	  .read = vpmu_x86_read_evtsel, .write = write_ctl },
	{ "PERF_CTR#", PERF_CTR0, CORE_COUNTERS, .stride = 2, .present = has_core_counter,
	  .read = vpmu_x86_read_general, .write = write_ctr },
	{ "PERF_LEGACY_CTL#", PERF_LEGACY_CTL0, LEGACY_COUNTERS, .present = vpmu_x86_has_general,
	  .read = vpmu_x86_read_evtsel, .write = write_ctl },
	{ "PERF_LEGACY_CTR#", PERF_LEGACY_CTR0, LEGACY_COUNTERS, .present = vpmu_x86_has_general,
	  .read = vpmu_x86_read_general, .write = write_ctr },
};
/* clang-format on */

static const struct vpmu_register_range amd_ranges[] = {
	{ PERF_CNTR_GLOBAL_STATUS, PERF_CNTR_GLOBAL_STATUS_SET - PERF_CNTR_GLOBAL_STATUS + 1 },
	{ PERF_LEGACY_CTL0, 2 * LEGACY_COUNTERS },
	{ PERF_CTL0, 2 * CORE_COUNTERS },
};

/* The model */

static bool amd_rdpmc(struct vpmu *pmu, uint32_t ecx, uint64_t *value)
{
	if (!vpmu_x86_has_general(pmu, ecx))
		return false;
	*value = vpmu_bank_read(&pmu->bank, ecx);
	return true;
}

static void amd_cpuid(const struct vpmu *pmu, uint32_t leaf, uint32_t subleaf, uint32_t regs[4])
{
	vpmu_x86_clear_cpuid(leaf, subleaf, regs);
	vpmu_x86_present_cpu(pmu, leaf, regs);
	if (leaf == CPUID_LEAF_AMD_FEATURES && announces_core_extension(pmu))
		regs[CPUID_ECX] |= CPUID_80000001_ECX_PERFCTR_CORE;
	if (leaf == CPUID_LEAF_AMD_PERFMON && has_perfmon_v2(pmu, 0)) {
		regs[CPUID_EAX] = CPUID_80000022_EAX_PERFMON_V2;
		regs[CPUID_EBX] = pmu->shape.counters;
	}
}

static uint64_t amd_events(void)
{
	return vpmu_x86_event_set(&vpmu_amd_events);
}

/* Before PerfMonV2, CPUID can tell only of the four legacy counters or the six core ones. */
static bool amd_init(struct vpmu *pmu, bool counters_chosen, struct vpmu_error *error)
{
	if (!has_core_extension(pmu) && pmu->shape.counters != LEGACY_COUNTERS) {
		if (counters_chosen)
			return vpmu_fail(error, EINVAL,
					 "amd version 1 cannot have %u counters; use 4 or 6",
					 pmu->shape.counters);
		pmu->shape.counters = LEGACY_COUNTERS;
	}
	vpmu_bank_add_counters(&pmu->bank, x86_general_counters(pmu), X86_COUNTER_WIDTH);
	return true;
}

static bool amd_state_is_valid(const struct vpmu *pmu, const uint64_t *words)
{
	const struct x86_state *state = (const struct x86_state *)words;
	uint64_t counters = x86_general_counters(pmu);

	if (!vpmu_x86_state_is_valid(pmu, state, EVTSEL_BITS))
		return false;
	if (!has_perfmon_v2(pmu, 0))
		return state->global_ctrl == counters && !state->global_status;
	return !((state->global_ctrl | state->global_status) & ~counters);
}

static const struct vpmu_version amd_versions[] = { { "1", 1 }, { "2", 2 } };

static const struct vpmu_cpu amd_cpus[] = { { "milan", 0x00a00f11, &vpmu_zen_3,
					      vpmu_x86_cpu_events } };

const struct vpmu_model vpmu_amd_model = {
	.name = "amd",
	.versions = amd_versions,
	.version_count = VPMU_ARRAY_SIZE(amd_versions),
	.cpus = amd_cpus,
	.cpu_count = VPMU_ARRAY_SIZE(amd_cpus),
	.min_counters = 1,
	.max_counters = CORE_COUNTERS,
	.registers = amd_registers,
	.register_count = VPMU_ARRAY_SIZE(amd_registers),
	.ranges = amd_ranges,
	.range_count = VPMU_ARRAY_SIZE(amd_ranges),
	.state_words = X86_WORDS_BEFORE(fixed_ctrl),
	.events = amd_events,
	.init = amd_init,
	.reset = vpmu_x86_reset,
	.program = amd_program,
	.state_is_valid = amd_state_is_valid,
	.overflow = amd_overflow,
	.interrupt = vpmu_x86_interrupt,
	.interrupt_is_edge = true,
	.rdpmc = amd_rdpmc,
	.cpuid = amd_cpuid,
	.svm_changed = run_enabled,
};
