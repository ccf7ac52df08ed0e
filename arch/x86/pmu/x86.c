/* SPDX-License-Identifier: MIT */
#include "arch/x86/pmu/x86.h"

#include <string.h>

#define CPUID_1_ECX_DS_CPL	       (1U << 4)
#define CPUID_7_0_ECX_BUS_LOCK_DETECT  (1U << 24) /* needs a bit of DEBUGCTL */
#define CPUID_7_1_EAX_ARCH_PERFMON_EXT (1U << 8)
#define CPUID_80000001_ECX_IBS	       (1U << 10)
#define CPUID_80000001_ECX_PERFCTR_NB  (1U << 24)
#define CPUID_80000001_ECX_PERF_TSC    (1U << 27)
#define CPUID_80000001_ECX_PERFCTR_LLC (1U << 28)
#define CPUID_80000008_EBX_IRPERF      (1U << 1)
#define CPUID_80000008_EBX_BRS	       (1U << 31)
#define CPUID_LEAF_ARCH_PERFMON_EXT    0x23
#define CPUID_LEAF_AMD_IBS	       0x8000001b

_Static_assert(sizeof(struct x86_state) <= VPMU_MAX_STATE_WORDS * sizeof(uint64_t),
	       "the registers must fit in struct vpmu");

uint64_t vpmu_x86_event_set(const struct x86_events *events)
{
	uint64_t set = 0;

	for (size_t i = 0; i < events->count; i++)
		set |= VPMU_EVENT_BIT(events->rows[i].event);
	return set & VPMU_ALL_EVENTS;
}

uint64_t vpmu_x86_cpu_events(const struct vpmu_cpu *cpu)
{
	uint64_t set = 0;

	for (const struct x86_core *core = cpu->core; core; core = core->base)
		for (size_t i = 0; i < core->count; i++)
			set |= core->rows[i].added | core->rows[i].subtracted;
	return set;
}

static void select_sum(const struct vpmu *pmu, const struct x86_core_event *row,
		       struct vpmu_selector *selector)
{
	*selector = (struct vpmu_selector){ .event = VPMU_EVENT_NONE,
					    .modes = selector->modes,
					    .code = selector->code };
	if ((row->added | row->subtracted) & ~pmu->shape.events)
		return;
	if (!row->added) {
		selector->input = VPMU_INPUT_NOTHING;
	} else if (!row->subtracted && !(row->added & (row->added - 1))) {
		selector->event = __builtin_ctzll(row->added);
	} else {
		selector->added = row->added;
		selector->subtracted = row->subtracted;
	}
}

static const struct x86_core_event *find_event(const struct x86_core *core, uint64_t code)
{
	for (; core; core = core->base)
		for (size_t i = 0; i < core->count; i++)
			if (core->rows[i].code == code)
				return &core->rows[i];
	return NULL;
}

/* These events may come several to a cycle, so only the thresholds in the table are known. */
static void select_on_cpu(struct vpmu *pmu, uint64_t evtsel, struct vpmu_selector *selector)
{
	const struct x86_core *core = pmu->shape.cpu->core;
	const struct x86_core_event *row = find_event(
		core, core->code_of ? core->code_of(pmu, evtsel, selector->code) : selector->code);

	if (row)
		select_sum(pmu, row, selector);
	else if (find_event(core, selector->code & ~(EVTSEL_CMASK | EVTSEL_INV | EVTSEL_EDGE)))
		selector->event = VPMU_EVENT_NONE;
}

void vpmu_x86_select(struct vpmu *pmu, const struct x86_events *events, unsigned int index)
{
	uint64_t evtsel = x86_state(pmu)->evtsel[index];
	uint64_t code = evtsel &
			(EVTSEL_CODE | (events->vendor == VPMU_VENDOR_AMD ? EVTSEL_EVENT_HIGH : 0));
	struct vpmu_selector selector = {
		.event = VPMU_EVENT_NONE,
		.modes = (evtsel & EVTSEL_USR ? VPMU_MODE_BIT(VPMU_MODE_USER) : 0) |
			 (evtsel & EVTSEL_OS ? VPMU_MODE_BIT(VPMU_MODE_KERNEL) : 0),
		.threshold = (uint8_t)(evtsel >> EVTSEL_CMASK_SHIFT),
		.invert = evtsel & EVTSEL_INV,
		.edge = evtsel & EVTSEL_EDGE,
		/* Never AnyThread, which would count the work of the host's other hardware thread.
		 */
		.code = code | (evtsel & (EVTSEL_CMASK | EVTSEL_INV | EVTSEL_EDGE)),
	};

	for (size_t i = 0; i < events->count; i++) {
		const struct x86_event *row = &events->rows[i];

		if (row->code != code)
			continue;
		if (pmu->shape.events & VPMU_EVENT_BIT(row->event))
			selector.event = row->event;
		if (selector.event != VPMU_EVENT_NONE || pmu->raw_events)
			selector.vendor = events->vendor;
		break;
	}
	if (pmu->shape.cpu)
		select_on_cpu(pmu, evtsel, &selector);
	vpmu_bank_select(&pmu->bank, index, &selector);
}

void vpmu_x86_set_evtsel(struct vpmu *pmu, const struct x86_events *events, unsigned int index,
			 uint64_t value)
{
	if (value == x86_state(pmu)->evtsel[index])
		return;
	/* An overflow that is found on stopping belongs to the old selector. */
	vpmu_bank_run(&pmu->bank, pmu->bank.running & ~VPMU_BIT(index));
	x86_state(pmu)->evtsel[index] = value;
	vpmu_x86_select(pmu, events, index);
}

uint64_t vpmu_x86_counters_with(struct vpmu *pmu, uint64_t evtsel_bit)
{
	uint64_t counters = 0;

	for (unsigned int i = 0; i < pmu->shape.counters; i++)
		if (x86_state(pmu)->evtsel[i] & evtsel_bit)
			counters |= VPMU_BIT(i);
	return counters;
}

bool vpmu_x86_state_is_valid(const struct vpmu *pmu, const struct x86_state *state,
			     uint64_t evtsel_bits)
{
	for (unsigned int i = 0; i < X86_MAX_GENERAL; i++)
		if (state->evtsel[i] & ~(vpmu_x86_has_general(pmu, i) ? evtsel_bits : 0))
			return false;
	return state->pmi <= 1;
}

void vpmu_x86_clear_cpuid(uint32_t leaf, uint32_t subleaf, uint32_t regs[4])
{
	switch (leaf) {
	case 1:
		regs[CPUID_ECX] &= ~(CPUID_1_ECX_DTES64 | CPUID_1_ECX_DS_CPL | CPUID_1_ECX_PDCM);
		regs[CPUID_EDX] &= ~CPUID_1_EDX_DS;
		break;
	case 7:
		if (subleaf == 0) {
			regs[CPUID_ECX] &= ~CPUID_7_0_ECX_BUS_LOCK_DETECT;
			regs[CPUID_EDX] &= ~CPUID_7_0_EDX_ARCH_LBR;
		} else if (subleaf == 1) {
			regs[CPUID_EAX] &= ~CPUID_7_1_EAX_ARCH_PERFMON_EXT;
		}
		break;
	case CPUID_LEAF_AMD_FEATURES:
		regs[CPUID_ECX] &= ~(CPUID_80000001_ECX_IBS | CPUID_80000001_ECX_PERFCTR_CORE |
				     CPUID_80000001_ECX_PERFCTR_NB | CPUID_80000001_ECX_PERF_TSC |
				     CPUID_80000001_ECX_PERFCTR_LLC);
		break;
	case 0x80000008:
		regs[CPUID_EBX] &= ~(CPUID_80000008_EBX_IRPERF | CPUID_80000008_EBX_BRS);
		break;
	case CPUID_LEAF_ARCH_PERFMON:
	case CPUID_LEAF_ARCH_LBR:
	case CPUID_LEAF_ARCH_PERFMON_EXT:
	case CPUID_LEAF_AMD_IBS:
	case CPUID_LEAF_AMD_PERFMON:
		memset(regs, 0, 4 * sizeof(regs[0]));
		break;
	default:
		break;
	}
}

void vpmu_x86_present_cpu(const struct vpmu *pmu, uint32_t leaf, uint32_t regs[4])
{
	if (leaf == 1 && pmu->shape.cpu)
		regs[CPUID_EAX] = pmu->shape.cpu->signature;
}

/* General counters are globally enabled at reset, for software that knows no global control. */
void vpmu_x86_reset(struct vpmu *pmu)
{
	x86_state(pmu)->global_ctrl = x86_general_counters(pmu);
}

bool vpmu_x86_interrupt(struct vpmu *pmu)
{
	bool raised = x86_state(pmu)->pmi;

	x86_state(pmu)->pmi = 0;
	return raised;
}

bool vpmu_x86_has_general(const struct vpmu *pmu, unsigned int index)
{
	return index < pmu->shape.counters;
}

uint64_t vpmu_x86_read_general(struct vpmu *pmu, unsigned int index)
{
	return vpmu_bank_read(&pmu->bank, index);
}

uint64_t vpmu_x86_read_evtsel(struct vpmu *pmu, unsigned int index)
{
	return x86_state(pmu)->evtsel[index];
}

uint64_t vpmu_x86_read_global_ctrl(struct vpmu *pmu, unsigned int index)
{
	return x86_state(pmu)->global_ctrl;
}

uint64_t vpmu_x86_read_global_status(struct vpmu *pmu, unsigned int index)
{
	vpmu_bank_sync(&pmu->bank, pmu->bank.running);
	return x86_state(pmu)->global_status;
}

uint64_t vpmu_x86_read_zero(struct vpmu *pmu, unsigned int index)
{
	return 0;
}
