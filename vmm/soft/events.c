/* SPDX-License-Identifier: MIT */
/* Counts what the guest does, and works out how far it may run before a counter overflows. */
#include <string.h>

#include "vmm/profile/profile.h"
#include "vmm/soft/measuring.h"

/* These are flushed as they happen. */
#define EXCEPTION_EVENTS (SOFT_EVENT(EXCEPTIONS) | SOFT_EVENT(EXCEPTION_RETURNS))

static void take_samples(struct soft *soft)
{
	if (soft->mid_block)
		soft_request_leave(soft);
	else
		profile_take_samples(
			soft->cpu->vcpu,
			&(struct profile_moment){ .time_ns = soft_now(soft), .in_guest = true });
}

void soft_flush_counts(struct soft *soft)
{
	struct vcpu *vcpu = soft->cpu->vcpu;
	uint64_t *counts = soft->pending;

	if (soft->isa->core->collect)
		soft->isa->core->collect(soft);

	const uint64_t steps = (uint64_t)(soft->granted - soft->left);

	if (soft->logged_branches)
		soft_read_branch_log(soft);

	const uint64_t cycles = soft->model ? soft_collect_modelled(soft, counts) : steps;
	const uint64_t elapsed = soft->clock_is_modelled ? cycles : steps;

	if (!soft->model)
		soft_note_unmodelled(soft, steps);
	soft_advance_clock(soft, elapsed);
	soft->cpu->last_branch_at += elapsed - cycles;
	soft->granted = soft->left = 0;
	counts[VPMU_EVENT_CYCLES] = counts[VPMU_EVENT_REF_CYCLES] = cycles;
	counts[VPMU_EVENT_INSTRUCTIONS] += steps;
	counts[VPMU_EVENT_MEM_ACCESS] = counts[VPMU_EVENT_LOADS] + counts[VPMU_EVENT_STORES];
	if (soft->traces_calls)
		soft_end_traced_run(soft, counts[VPMU_EVENT_INSTRUCTIONS],
				    soft->model ? cycles : 0);
	if (soft->measuring)
		measuring_add(soft, counts);
	soft->mode = soft->isa->mode(soft);
	if (vcpu->source) {
		vpmu_source_count_batch(vcpu->source, counts, VPMU_EVENT_COUNT);
		vpmu_source_set_mode(vcpu->source, soft->mode);
		if (vcpu->pmu && vpmu_precise_due(vcpu->pmu))
			soft->isa->store_precise(soft);
		if (vcpu->pmu)
			soft_pass_pmi(soft, vcpu_pmu_interrupt(vcpu));
		if (vcpu->profile && profile_is_due(vcpu))
			take_samples(soft);
		soft->selected = vpmu_source_selected(vcpu->source);
		if (soft->measuring)
			measuring_choose(soft);
		if (!soft->records_branches)
			soft->cpu->last_branch_at = soft->cpu->own_time;
		soft->records_branches = vpmu_source_records_branches(vcpu->source);
		soft_choose_model(soft);
		if (soft->traces_calls)
			soft_begin_traced_run(soft);
	}
	memset(counts, 0, sizeof(soft->pending));
}

uint64_t soft_budget_of(const struct soft *soft, enum vpmu_event event)
{
	return soft->selected & VPMU_EVENT_BIT(event) ?
		       vpmu_source_budget(soft->cpu->vcpu->source, event) :
		       UINT64_MAX;
}

uint64_t soft_cycles_to_overflow(const struct soft *soft, uint32_t operands, uint32_t references)
{
	uint64_t least = UINT64_MAX;

	for (uint64_t events = soft_unmodelled_events(soft) & ~EXCEPTION_EVENTS; events;
	     events &= events - 1) {
		const enum vpmu_event event = __builtin_ctzll(events);
		const uint32_t in_a_cycle = VPMU_EVENT_BIT(event) & SOFT_CACHE_EVENTS ? references :
					    VPMU_EVENT_BIT(event) & SOFT_ACCESS_EVENTS ? operands :
											 1;
		const uint64_t cycles = soft_budget_of(soft, event) / in_a_cycle;

		least = MIN(least, cycles);
	}
	return least;
}

uint64_t soft_instruction_limit(const struct soft *soft)
{
	const uint64_t cycles = MIN(soft_budget_of(soft, VPMU_EVENT_CYCLES),
				    soft_budget_of(soft, VPMU_EVENT_REF_CYCLES));
	const uint64_t instructions = MIN(soft_budget_of(soft, VPMU_EVENT_INSTRUCTIONS), cycles);

	return MIN(instructions, soft_cycles_to_pmi(soft));
}

void soft_count_access(struct soft *soft, uint64_t physical, enum soft_access access)
{
	soft->pending[VPMU_EVENT_CACHE_REFERENCES]++;
	if (data_cache_misses(&soft->cpu->cache, physical) && access == SOFT_READ)
		soft->pending[VPMU_EVENT_CACHE_MISSES]++;
}
