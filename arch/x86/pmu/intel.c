/* SPDX-License-Identifier: MIT */
/* Intel's architectural performance monitoring, versions 2 to 5 (SDM volume 3B). */
#include "arch/x86/pmu/intel.h"

#include <errno.h>

#include "arch/x86/pmu/lbr.h"
#include "arch/x86/pmu/legacy_lbr.h"
#include "arch/x86/pmu/pebs.h"
#include "arch/x86/pmu/topdown.h"
#include "vpmu/fail.h"

#define IA32_PMC0		      0xc1
#define IA32_PERFEVTSEL0	      0x186
#define MSR_OFFCORE_RSP_0	      0x1a6
#define IA32_DEBUGCTL		      0x1d9
#define IA32_FIXED_CTR0		      0x309
#define IA32_PERF_CAPABILITIES	      0x345
#define IA32_FIXED_CTR_CTRL	      0x38d
#define IA32_PERF_GLOBAL_STATUS	      0x38e
#define IA32_PERF_GLOBAL_CTRL	      0x38f
#define IA32_PERF_GLOBAL_STATUS_RESET 0x390
#define IA32_PERF_GLOBAL_STATUS_SET   0x391
#define IA32_PERF_GLOBAL_INUSE	      0x392
#define IA32_A_PMC0		      0x4c1

#define GENERIC_ARCHITECTURAL_EVENTS 7
#define CPU_RANGES		     8

/* In the order of CPUID.0AH:EBX. */
static const enum vpmu_event architectural_events[] = {
	VPMU_EVENT_CYCLES,	     VPMU_EVENT_INSTRUCTIONS, VPMU_EVENT_REF_CYCLES,
	VPMU_EVENT_CACHE_REFERENCES, VPMU_EVENT_CACHE_MISSES, VPMU_EVENT_BRANCHES,
	VPMU_EVENT_BRANCH_MISSES,    VPMU_EVENT_SLOTS,
};

/* From the registers to the bank */

static void run_enabled(struct vpmu *pmu)
{
	const uint64_t enabled = enabled_counters(pmu);

	vpmu_bank_run(&pmu->bank, enabled | vpmu_topdown_counters(pmu, enabled));
	vpmu_pebs_program(pmu);
}

static void select_fixed(struct vpmu *pmu)
{
	for (unsigned int i = 0; i < MAX_FIXED; i++) {
		struct vpmu_selector selector = {
			.event = offers(pmu, fixed_events[i]) ? fixed_events[i] : VPMU_EVENT_NONE,
			.modes = fixed_modes(pmu, i),
			.code = bits_of_real_cpu(pmu, FIXED_CODE(i)),
		};

		vpmu_bank_select(&pmu->bank, FIRST_FIXED + i, &selector);
	}
	vpmu_topdown_select(pmu);
}

static void select_general(struct vpmu *pmu)
{
	for (unsigned int i = 0; i < pmu->shape.counters; i++)
		vpmu_x86_select(pmu, &vpmu_intel_events, i);
}

static void intel_program(struct vpmu *pmu)
{
	select_general(pmu);
	select_fixed(pmu);
	vpmu_lbr_program(pmu);
	run_enabled(pmu);
}

static void freeze_on_pmi(struct vpmu *pmu)
{
	struct x86_state *state = x86_state(pmu);

	vpmu_lbr_on_pmi(pmu);
	if (state->debugctl & DEBUGCTL_FREEZE_PERFMON_ON_PMI) {
		if (has_streamlined_freeze(pmu))
			state->global_status |= STATUS_CTR_FRZ;
		else
			state->global_ctrl = 0;
		run_enabled(pmu);
	}
}

static void intel_overflow(struct vpmu *pmu, uint64_t counters)
{
	counters &= all_counters(pmu);
	x86_state(pmu)->pebs_due |= counters & x86_state(pmu)->pebs_enable;
	x86_state(pmu)->global_status |= counters;
	if (counters & interrupting_counters(pmu)) {
		x86_state(pmu)->pmi = 1;
		freeze_on_pmi(pmu);
	}
}

static void intel_finish_precise(struct vpmu *pmu, const struct vpmu_precise_result *result)
{
	vpmu_pebs_reload(pmu, result);
	if (result->outcome == VPMU_PRECISE_THRESHOLD) {
		x86_state(pmu)->global_status |= STATUS_OVF_BUFFER;
		x86_state(pmu)->pmi = 1;
		freeze_on_pmi(pmu);
	}
}

/* Registers */

/* The legacy alias takes the low 32 bits and extends their sign. */
static bool write_pmc(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	vpmu_bank_write(&pmu->bank, index, (uint64_t)(int64_t)(int32_t)value);
	return true;
}

static bool write_full_width(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	if (!fits_counter(value))
		return false;
	vpmu_bank_write(&pmu->bank, index, value);
	return true;
}

static uint64_t read_fixed(struct vpmu *pmu, unsigned int index)
{
	return vpmu_bank_read(&pmu->bank, FIRST_FIXED + index);
}

static bool write_fixed(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	return write_full_width(pmu, FIRST_FIXED + index, value);
}

static bool write_evtsel(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	if (value & ~evtsel_bits(pmu))
		return false;
	vpmu_x86_set_evtsel(pmu, &vpmu_intel_events, index, value);
	run_enabled(pmu);
	return true;
}

static uint64_t read_fixed_ctrl(struct vpmu *pmu, unsigned int index)
{
	return x86_state(pmu)->fixed_ctrl;
}

static bool write_fixed_ctrl(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	uint64_t changed = x86_state(pmu)->fixed_ctrl ^ value;

	if (value & ~fixed_ctrl_bits(pmu))
		return false;
	vpmu_bank_sync(&pmu->bank, fixed_counters_with(changed, vpmu_low_bits(FIXED_FIELD_WIDTH)));
	x86_state(pmu)->fixed_ctrl = value;
	select_fixed(pmu);
	run_enabled(pmu);
	return true;
}

static bool write_global_ctrl(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	if (value & ~global_ctrl_bits(pmu))
		return false;
	vpmu_bank_sync(&pmu->bank, ~value);
	x86_state(pmu)->global_ctrl = value;
	run_enabled(pmu);
	return true;
}

static bool write_status_reset(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	if (value & ~status_reset_bits(pmu))
		return false;
	/* An overflow that the host has yet to signal is cleared too. */
	vpmu_bank_sync(&pmu->bank, value);
	x86_state(pmu)->global_status &= ~value;
	if (value & all_counters(pmu))
		vpmu_lbr_forget_pmi(pmu);
	vpmu_lbr_program(pmu);
	run_enabled(pmu);
	return true;
}

static bool write_status_set(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	if (value & ~status_bits(pmu))
		return false;
	x86_state(pmu)->global_status |= value;
	vpmu_lbr_program(pmu);
	run_enabled(pmu);
	return true;
}

static uint64_t read_inuse(struct vpmu *pmu, unsigned int index)
{
	return vpmu_x86_counters_with(pmu, EVTSEL_EVENT) |
	       fixed_counters_with(x86_state(pmu)->fixed_ctrl, FIXED_OS | FIXED_USR) |
	       (interrupting_counters(pmu) ? INUSE_PMI : 0);
}

static uint64_t read_debugctl(struct vpmu *pmu, unsigned int index)
{
	return x86_state(pmu)->debugctl;
}

static bool write_debugctl(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	if (value & ~(DEBUGCTL_BITS | debugctl_bits(pmu)))
		return false;
	x86_state(pmu)->debugctl = value & debugctl_bits(pmu);
	vpmu_lbr_program(pmu);
	return true;
}

static uint64_t read_capabilities(struct vpmu *pmu, unsigned int index)
{
	return PERF_CAPABILITIES_FW_WRITE | (has_lbr(pmu) ? PERF_CAPABILITIES_ARCH_LBR : 0) |
	       (has_legacy_lbr(pmu, 0) ? PERF_CAPABILITIES_LBR_INFO : 0) |
	       bits_of_real_cpu(pmu, PERF_CAPABILITIES_PEBS | PERF_CAPABILITIES_SMM_FREEZE |
					     PERF_CAPABILITIES_METRICS);
}

static uint64_t read_offcore(struct vpmu *pmu, unsigned int index)
{
	return x86_state(pmu)->offcore_rsp[index];
}

static bool write_offcore(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	if (value & ~OFFCORE_RSP_BITS)
		return false;
	x86_state(pmu)->offcore_rsp[index] = value;
	select_general(pmu);
	return true;
}

/* clang-format off */
static const struct vpmu_register intel_registers[] = {
	{ "IA32_PERF_GLOBAL_CTRL", IA32_PERF_GLOBAL_CTRL,
	  .read = vpmu_x86_read_global_ctrl, .write = write_global_ctrl },
	{ "IA32_PERF_GLOBAL_STATUS", IA32_PERF_GLOBAL_STATUS,
	  .read = vpmu_x86_read_global_status },
	{ "IA32_PERF_GLOBAL_STATUS_RESET", IA32_PERF_GLOBAL_STATUS_RESET,
	  .read = vpmu_x86_read_zero, .write = write_status_reset },
	{ "IA32_PERF_GLOBAL_OVF_CTRL", IA32_PERF_GLOBAL_STATUS_RESET, /* its name before version 4 */
	  .read = vpmu_x86_read_zero, .write = write_status_reset },
	{ "IA32_PERF_GLOBAL_STATUS_SET", IA32_PERF_GLOBAL_STATUS_SET, .present = has_version_4,
	  .read = vpmu_x86_read_zero, .write = write_status_set },
	{ "IA32_PERF_GLOBAL_INUSE", IA32_PERF_GLOBAL_INUSE, .present = has_version_4,
	  .read = read_inuse },
	{ "IA32_PERFEVTSEL#", IA32_PERFEVTSEL0, X86_MAX_GENERAL, .present = vpmu_x86_has_general,
	  .read = vpmu_x86_read_evtsel, .write = write_evtsel },
	{ "IA32_PMC#", IA32_PMC0, X86_MAX_GENERAL, .present = vpmu_x86_has_general,
	  .read = vpmu_x86_read_general, .write = write_pmc },
	{ "IA32_A_PMC#", IA32_A_PMC0, X86_MAX_GENERAL, .present = vpmu_x86_has_general,
	  .read = vpmu_x86_read_general, .write = write_full_width },
	{ "IA32_FIXED_CTR#", IA32_FIXED_CTR0, MAX_FIXED, .present = has_fixed,
	  .read = read_fixed, .write = write_fixed },
	{ "IA32_FIXED_CTR_CTRL", IA32_FIXED_CTR_CTRL,
	  .read = read_fixed_ctrl, .write = write_fixed_ctrl },
	{ "IA32_DEBUGCTL", IA32_DEBUGCTL,
	  .read = read_debugctl, .write = write_debugctl },
	{ "IA32_PERF_CAPABILITIES", IA32_PERF_CAPABILITIES,
	  .read = read_capabilities },
	{ "IA32_LBR_CTL", IA32_LBR_CTL, .present = vpmu_lbr_exists,
	  .read = vpmu_lbr_read_ctl, .write = vpmu_lbr_write_ctl },
	{ "IA32_LBR_DEPTH", IA32_LBR_DEPTH, .present = vpmu_lbr_exists,
	  .read = vpmu_lbr_read_depth, .write = vpmu_lbr_write_depth },
	{ "IA32_LBR_#_FROM_IP", IA32_LBR_0_FROM_IP, VPMU_RING_SLOTS, .present = vpmu_lbr_has_record,
	  .read = vpmu_lbr_read_from, .write = vpmu_lbr_write_from },
	{ "IA32_LBR_#_TO_IP", IA32_LBR_0_TO_IP, VPMU_RING_SLOTS, .present = vpmu_lbr_has_record,
	  .read = vpmu_lbr_read_to, .write = vpmu_lbr_write_to },
	{ "IA32_LBR_#_INFO", IA32_LBR_0_INFO, VPMU_RING_SLOTS, .present = vpmu_lbr_has_record,
	  .read = vpmu_lbr_read_info, .write = vpmu_lbr_write_info },
	{ "IA32_LER_FROM_IP", IA32_LER_FROM_IP, .present = vpmu_lbr_exists,
	  .read = vpmu_ler_read_from, .write = vpmu_ler_write_from },
	{ "IA32_LER_TO_IP", IA32_LER_TO_IP, .present = vpmu_lbr_exists,
	  .read = vpmu_ler_read_to, .write = vpmu_ler_write_to },
	{ "IA32_LER_INFO", IA32_LER_INFO, .present = vpmu_lbr_exists,
	  .read = vpmu_ler_read_info, .write = vpmu_ler_write_info },
	{ "MSR_OFFCORE_RSP_#", MSR_OFFCORE_RSP_0, 2, .present = is_real_cpu,
	  .read = read_offcore, .write = write_offcore },
	{ "IA32_PERF_METRICS", IA32_PERF_METRICS, .present = is_real_cpu,
	  .read = vpmu_topdown_read, .write = vpmu_topdown_write },
	{ "IA32_PEBS_ENABLE", IA32_PEBS_ENABLE, .present = is_real_cpu,
	  .read = vpmu_pebs_read_enable, .write = vpmu_pebs_write_enable },
	{ "MSR_PEBS_DATA_CFG", MSR_PEBS_DATA_CFG, .present = is_real_cpu,
	  .read = vpmu_pebs_read_data_cfg, .write = vpmu_pebs_write_data_cfg },
	{ "MSR_PEBS_LD_LAT", MSR_PEBS_LD_LAT, .present = is_real_cpu,
	  .read = vpmu_pebs_read_latency, .write = vpmu_pebs_write_latency },
	{ "MSR_PEBS_FRONTEND", MSR_PEBS_FRONTEND, .present = is_real_cpu,
	  .read = vpmu_pebs_read_frontend, .write = vpmu_pebs_write_frontend },
	{ "IA32_DS_AREA", IA32_DS_AREA, .present = is_real_cpu,
	  .read = vpmu_pebs_read_ds_area, .write = vpmu_pebs_write_ds_area },
	{ "MSR_LBR_SELECT", MSR_LBR_SELECT, .present = has_legacy_lbr,
	  .read = vpmu_legacy_lbr_read_select, .write = vpmu_legacy_lbr_write_select },
	{ "MSR_LASTBRANCH_TOS", MSR_LASTBRANCH_TOS, .present = has_legacy_lbr,
	  .read = vpmu_legacy_lbr_read_tos, .write = vpmu_legacy_lbr_write_tos },
	{ "MSR_LASTBRANCH_#_FROM_IP", MSR_LASTBRANCH_0_FROM_IP, VPMU_RING_SLOTS, .present = has_legacy_lbr,
	  .read = vpmu_legacy_lbr_read_from, .write = vpmu_legacy_lbr_write_from },
	{ "MSR_LASTBRANCH_#_TO_IP", MSR_LASTBRANCH_0_TO_IP, VPMU_RING_SLOTS, .present = has_legacy_lbr,
	  .read = vpmu_legacy_lbr_read_to, .write = vpmu_legacy_lbr_write_to },
	{ "MSR_LBR_INFO_#", MSR_LBR_INFO_0, VPMU_RING_SLOTS, .present = has_legacy_lbr,
	  .read = vpmu_legacy_lbr_read_info, .write = vpmu_legacy_lbr_write_info },
};
/* clang-format on */

/* The generic CPU traps the fourth fixed counter, PEBS and the debug store so that they fault. */
static const struct vpmu_register_range intel_ranges[] = {
	{ IA32_PMC0, X86_MAX_GENERAL },
	{ IA32_PERFEVTSEL0, X86_MAX_GENERAL },
	{ IA32_DEBUGCTL, 1 },
	{ IA32_LER_FROM_IP, 2 },
	{ IA32_LER_INFO, 1 },
	{ IA32_FIXED_CTR0, MAX_FIXED },
	{ IA32_PERF_CAPABILITIES, 1 },
	{ IA32_FIXED_CTR_CTRL, IA32_PERF_GLOBAL_INUSE - IA32_FIXED_CTR_CTRL + 1 },
	{ IA32_PEBS_ENABLE, 1 },
	{ IA32_A_PMC0, X86_MAX_GENERAL },
	{ IA32_DS_AREA, 1 },
	{ IA32_LBR_0_INFO, VPMU_RING_SLOTS },
	{ IA32_LBR_CTL, 2 },
	{ IA32_LBR_0_FROM_IP, VPMU_RING_SLOTS },
	{ IA32_LBR_0_TO_IP, VPMU_RING_SLOTS },
	/* The CPU_RANGES that only a real CPU has. */
	{ MSR_OFFCORE_RSP_0, 2 },
	{ IA32_PERF_METRICS, 1 },
	{ MSR_PEBS_DATA_CFG, 1 },
	{ MSR_PEBS_LD_LAT, 2 },
	{ MSR_LBR_SELECT, 2 },
	{ MSR_LASTBRANCH_0_FROM_IP, VPMU_RING_SLOTS },
	{ MSR_LASTBRANCH_0_TO_IP, VPMU_RING_SLOTS },
	{ MSR_LBR_INFO_0, VPMU_RING_SLOTS },
};

/* The model */

static bool intel_rdpmc(struct vpmu *pmu, uint32_t ecx, uint64_t *value)
{
	uint32_t index = ecx & ~RDPMC_FIXED;

	if (ecx == RDPMC_METRICS && pmu->shape.cpu)
		*value = vpmu_topdown_read(pmu, 0);
	else if (ecx & RDPMC_FIXED ? has_fixed(pmu, index) : vpmu_x86_has_general(pmu, index))
		*value =
			vpmu_bank_read(&pmu->bank, ecx & RDPMC_FIXED ? FIRST_FIXED + index : index);
	else
		return false;
	return true;
}

static void intel_cpuid(const struct vpmu *pmu, uint32_t leaf, uint32_t subleaf, uint32_t regs[4])
{
	uint32_t event_count = pmu->shape.cpu ? VPMU_ARRAY_SIZE(architectural_events) :
						GENERIC_ARCHITECTURAL_EVENTS;

	vpmu_x86_clear_cpuid(leaf, subleaf, regs);
	vpmu_x86_present_cpu(pmu, leaf, regs);
	vpmu_lbr_cpuid(pmu, leaf, subleaf, regs);
	vpmu_pebs_cpuid(pmu, leaf, regs);
	if (leaf == 1)
		regs[CPUID_ECX] |= CPUID_1_ECX_PDCM;
	if (leaf != CPUID_LEAF_ARCH_PERFMON)
		return;

	regs[CPUID_EAX] = pmu->shape.version | pmu->shape.counters << 8 | X86_COUNTER_WIDTH << 16 |
			  event_count << 24;
	for (unsigned int i = 0; i < event_count; i++)
		if (!offers(pmu, architectural_events[i]))
			regs[CPUID_EBX] |= 1U << i;
	regs[CPUID_EDX] = contiguous_fixed_count(pmu) | X86_COUNTER_WIDTH << 5;
	if (has_fixed_bitmap(pmu)) {
		regs[CPUID_ECX] = (uint32_t)(fixed_counters(pmu) >> FIRST_FIXED);
		regs[CPUID_EDX] |= CPUID_A_EDX_ANYTHREAD_DEPRECATED;
	}
}

static uint64_t intel_events(void)
{
	return vpmu_x86_event_set(&vpmu_intel_events);
}

static bool intel_init(struct vpmu *pmu, bool counters_chosen, struct vpmu_error *error)
{
	if (pmu->shape.cpu && !has_fixed_bitmap(pmu))
		return vpmu_fail(error, EINVAL,
				 "cpu=%s has version 5; leave out version=", pmu->shape.cpu->name);
	if (has_legacy_lbr(pmu, 0) && (pmu->shape.branch_depth != VPMU_RING_SLOTS ||
				       pmu->shape.branch_features != VPMU_BRANCHES_ALL))
		return vpmu_fail(
			error, EINVAL,
			"cpu=%s has an LBR of 32 records with every feature, or none; use lbr=off, or cpu=sapphirerapids",
			pmu->shape.cpu->name);
	vpmu_bank_add_counters(&pmu->bank, all_counters(pmu), X86_COUNTER_WIDTH);
	vpmu_lbr_init(pmu);
	vpmu_topdown_init(pmu);
	if (pmu->shape.cpu)
		pmu->state_words = sizeof(struct x86_state) / sizeof(uint64_t);
	else if (has_lbr(pmu))
		pmu->state_words = X86_WORDS_BEFORE(offcore_rsp);
	return true;
}

static bool intel_state_is_valid(const struct vpmu *pmu, const uint64_t *words)
{
	const struct x86_state *state = (const struct x86_state *)words;

	return vpmu_x86_state_is_valid(pmu, state, evtsel_bits(pmu)) &&
	       !(state->global_ctrl & ~global_ctrl_bits(pmu)) &&
	       !(state->global_status & ~status_bits(pmu)) &&
	       !(state->fixed_ctrl & ~fixed_ctrl_bits(pmu)) &&
	       !(state->debugctl & ~debugctl_bits(pmu)) && vpmu_lbr_state_is_valid(pmu, state) &&
	       !((state->offcore_rsp[0] | state->offcore_rsp[1]) & ~OFFCORE_RSP_BITS) &&
	       vpmu_pebs_state_is_valid(pmu, state) && vpmu_legacy_lbr_state_is_valid(pmu, state);
}

static const struct vpmu_version intel_versions[] = {
	{ "2", 2 },
	{ "3", 3 },
	{ "4", 4 },
	{ "5", 5 },
};

/* Ice Lake is the server, and Alder Lake the one that has no efficiency cores. */
static const struct vpmu_cpu intel_cpus[] = {
	{ "icelake", 0x000606a6, &vpmu_sunny_cove, vpmu_x86_cpu_events },
	{ "alderlake", 0x00090675, &vpmu_golden_cove, vpmu_x86_cpu_events },
	{ "sapphirerapids", 0x000806f8, &vpmu_golden_cove, vpmu_x86_cpu_events },
};

const struct vpmu_model vpmu_intel_model = {
	.name = "intel",
	.versions = intel_versions,
	.version_count = VPMU_ARRAY_SIZE(intel_versions),
	.cpus = intel_cpus,
	.cpu_count = VPMU_ARRAY_SIZE(intel_cpus),
	.min_counters = 2, /* Linux takes fewer for no PMU at all */
	.max_counters = X86_MAX_GENERAL,
	.has_fixed_counters = true,
	.registers = intel_registers,
	.register_count = VPMU_ARRAY_SIZE(intel_registers),
	.ranges = intel_ranges,
	.range_count = VPMU_ARRAY_SIZE(intel_ranges),
	.cpu_range_count = CPU_RANGES,
	.state_words = X86_WORDS_BEFORE(lbr_ctl),
	.events = intel_events,
	.init = intel_init,
	.reset = vpmu_x86_reset,
	.program = intel_program,
	.state_is_valid = intel_state_is_valid,
	.overflow = intel_overflow,
	.interrupt = vpmu_x86_interrupt,
	.interrupt_is_edge = true,
	.branches_wanted = vpmu_lbr_pmi_wants_records,
	.branches_refilled = vpmu_lbr_forget_pmi,
	.precise_due = vpmu_pebs_due,
	.store_precise = vpmu_pebs_store,
	.finish_precise = intel_finish_precise,
	.rdpmc = intel_rdpmc,
	.cpuid = intel_cpuid,
};
