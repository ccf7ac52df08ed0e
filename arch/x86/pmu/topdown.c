/* SPDX-License-Identifier: MIT */
/*
 * IA32_PERF_METRICS (SDM volume 3B): a byte for each kind of issue slot, which is its share of the
 * fourth fixed counter. A hidden counter stands behind each byte of top-down level 1.
 */
#include "arch/x86/pmu/topdown.h"

#include "arch/x86/pmu/intel.h"
#include "vpmu/source/source.h"

#define FIRST_KIND 48 /* in the bank */
#define WHOLE	   0xff

enum metric {
	RETIRING,
	BAD_SPECULATION,
	FRONTEND_BOUND,
	BACKEND_BOUND,
	KINDS,
	BRANCH_MISPREDICTS = 5,
};

#define KIND_COUNTERS (vpmu_low_bits(KINDS) << FIRST_KIND)

static const enum vpmu_event kind_events[KINDS] = {
	[RETIRING] = VPMU_EVENT_SLOTS_RETIRING,
	[BAD_SPECULATION] = VPMU_EVENT_SLOTS_BAD_SPECULATION,
	[FRONTEND_BOUND] = VPMU_EVENT_SLOTS_FRONTEND,
	[BACKEND_BOUND] = VPMU_EVENT_SLOTS_BACKEND,
};

void vpmu_topdown_init(struct vpmu *pmu)
{
	vpmu_bank_add_counters(&pmu->bank, bits_of_real_cpu(pmu, KIND_COUNTERS), X86_COUNTER_WIDTH);
}

void vpmu_topdown_select(struct vpmu *pmu)
{
	for (enum metric kind = 0; pmu->shape.cpu && kind < KINDS; kind++) {
		const struct vpmu_selector selector = {
			.event = offers(pmu, kind_events[kind]) ? kind_events[kind] :
								  VPMU_EVENT_NONE,
			.modes = fixed_modes(pmu, FIXED_SLOTS),
			.code = FIXED_CODE(FIXED_SLOTS),
		};

		vpmu_bank_select(&pmu->bank, FIRST_KIND + kind, &selector);
	}
}

uint64_t vpmu_topdown_counters(struct vpmu *pmu, uint64_t enabled)
{
	if (!(enabled & VPMU_BIT(FIRST_FIXED + FIXED_SLOTS)) ||
	    !(x86_state(pmu)->global_ctrl & GLOBAL_METRICS))
		return 0;
	/* Golden Cove has level 2 in the upper half, and there is no telling which half is used. */
	if (!is_sunny_cove(pmu))
		vpmu_source_raise(
			pmu->bank.source, VPMU_NOTICE_TOPDOWN,
			"only level 1 of top-down is modelled; in level 2, heavy operations, fetch latency and memory bound read 0");
	return KIND_COUNTERS;
}

/* Each running total is rounded, and not each share, so that the shares make a whole. */
uint64_t vpmu_topdown_read(struct vpmu *pmu, unsigned int index)
{
	uint64_t slots[KINDS], all = 0, so_far = 0, shared = 0, metrics = 0;

	for (enum metric kind = 0; kind < KINDS; kind++)
		all += slots[kind] = vpmu_bank_read(&pmu->bank, FIRST_KIND + kind);
	for (enum metric kind = 0; all && kind < KINDS; kind++) {
		so_far += slots[kind];

		const uint64_t share = (so_far * WHOLE + all / 2) / all - shared;

		metrics |= share << 8 * kind;
		shared += share;
	}
	if (is_sunny_cove(pmu))
		return metrics;
	/* A source has no bad speculation but that of branches. */
	return metrics | (metrics >> 8 * BAD_SPECULATION & WHOLE) << 8 * BRANCH_MISPREDICTS;
}

/* Software restores the fixed counter first. */
bool vpmu_topdown_write(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	const uint64_t all = vpmu_bank_read(&pmu->bank, FIRST_FIXED + FIXED_SLOTS);

	for (enum metric kind = 0; kind < KINDS; kind++)
		vpmu_bank_write(&pmu->bank, FIRST_KIND + kind,
				all * (value >> 8 * kind & WHOLE) / WHOLE);
	return true;
}
