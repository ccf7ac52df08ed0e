/* SPDX-License-Identifier: MIT */
/* Turns the timing model on while an event needs it, and passes its counts and limits on. */
#include "vmm/soft/threads.h"

/*
 * Once programs have run this many instructions that the model did not see, what it knew is
 * forgotten. So each measurement starts cold, and gives the same counts as the last.
 */
#define UNSEEN_INSTRUCTIONS 100000

bool soft_is_any_modelled(const struct soft *soft)
{
	for (uint32_t i = 0; i < soft->machine->config.cpus; i++)
		if (soft->cpus[i].is_modelled)
			return true;
	return false;
}

uint64_t soft_collect_modelled(struct soft *soft, uint64_t *counts)
{
	struct timing_core *core = soft->model;

	for (uint64_t events = SOFT_MODELLED_EVENTS; events; events &= events - 1) {
		const enum vpmu_event event = __builtin_ctzll(events);
		const uint64_t total = timing_total(core, event);

		counts[event] = total - core->collected[event];
		core->collected[event] = total;
	}
	core->outcome_tail = core->outcome_head;
	if (soft->retired.loaded || soft->retired.stored) {
		soft->retired.latency = core->last_access.latency;
		soft->retired.data_source = core->last_access.source;
		soft->retired.tlb_miss = core->last_access.missed_tlb;
	}
	return counts[VPMU_EVENT_CYCLES];
}

void soft_note_unmodelled(struct soft *soft, uint64_t instructions)
{
	if (!soft->timing.cores || soft->measuring || soft->mode != VPMU_MODE_USER ||
	    soft_is_any_modelled(soft))
		return;
	soft->unseen_instructions += instructions;
	if (soft->unseen_instructions >= UNSEEN_INSTRUCTIONS)
		timing_reset(&soft->timing);
}

void soft_choose_model(struct soft *soft)
{
	const struct vcpu *vcpu = soft->cpu->vcpu;

	soft->cpu->is_modelled =
		soft->machine->config.models_timing && soft->selected & SOFT_MODELLED_EVENTS;
	if (soft->is_parallel) {
		if (soft->cpu->is_modelled) {
			soft_gather_cpus(soft);
			soft_request_leave(soft);
		}
		return;
	}
	soft->model = soft->cpu->is_modelled ?
			      timing_core_of(&soft->timing, vcpu->index, soft->mode) :
			      NULL;
	/* The events of a profile from outside must not change what the guest does. */
	soft->clock_is_modelled = soft->model && !vcpu->profile && !soft->measuring;
	if (!soft->model)
		return;
	soft->unseen_instructions = 0;
	if (soft->threads)
		soft->threads->modelled_at = soft->clock;
	soft->model->logs_outcomes = soft->records_branches || soft->traces_calls;
	soft->model->slow_load_cycles = vpmu_source_latency_threshold(vcpu->source);
}

void soft_limit_model(const struct soft *soft, uint64_t cycles)
{
	timing_clear_limits(soft->model);
	timing_limit(soft->model, VPMU_EVENT_CYCLES, cycles);
	for (uint64_t events = soft->selected & SOFT_MODELLED_EVENTS; events; events &= events - 1)
		timing_limit(soft->model, __builtin_ctzll(events),
			     soft_budget_of(soft, __builtin_ctzll(events)));
}
