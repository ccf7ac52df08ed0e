/* SPDX-License-Identifier: MIT */
/*
 * Works out what became of the guest's branches, while that matters. A core only logs
 * them. The log is read before counts are flushed, or when it is full.
 */
#include "vmm/soft/soft.h"

static bool was_taken(const struct logged_branch *entry)
{
	return ((entry->kind != VPMU_BRANCH_JCC) | (entry->to != entry->after));
}

static uint64_t predict(struct predictor *predictor, struct logged_branch *entry,
			const struct logged_branch *end)
{
	uint32_t history = predictor->history;
	uint64_t misses = 0;

	for (; entry < end; entry++) {
		const bool missed =
			G_LIKELY(entry->kind == VPMU_BRANCH_JCC) ?
				predictor_misses_direction(predictor, &history, entry->after,
							   entry->to != entry->after) :
				predictor_misses_target(predictor, entry->kind, entry->after,
							entry->to);

		entry->missed = missed;
		misses += missed;
	}
	predictor->history = history;
	return misses;
}

/* The model has seen these branches, in this order. Each entry's `left` comes to tell its time. */
static void take_outcomes(struct soft *soft, struct logged_branch *entry,
			  const struct logged_branch *end)
{
	struct timing_core *core = soft->model;

	for (; entry < end && core->outcome_tail != core->outcome_head; entry++) {
		const uint64_t outcome = core->outcomes[core->outcome_tail++ % OUTCOMES];

		entry->missed = outcome & 1;
		entry->left = soft->granted - (int32_t)(outcome / 2 / ISSUE_WIDTH -
							core->collected[VPMU_EVENT_CYCLES]);
	}
}

/* A branch that can change the privilege is always flushed at once, so it is the latest. */
static void record(struct soft *soft, struct vpmu_branch *branch, uint64_t time)
{
	branch->cycles = time - soft->cpu->last_branch_at;
	branch->to_mode = branch->kind == VPMU_BRANCH_OTHER ? soft->isa->mode(soft) : soft->mode;
	soft->cpu->last_branch_at = time;
	vpmu_source_branch(soft->cpu->vcpu->source, branch);
}

size_t soft_branch_window(const struct soft *soft)
{
	if (soft->traces_calls || (soft->model && soft->records_branches))
		return SIZE_MAX;
	return soft->records_branches ? vpmu_source_branch_window(soft->cpu->vcpu->source) : 0;
}

size_t soft_branch_step(const struct soft *soft)
{
	return vpmu_source_branch_step(soft->cpu->vcpu->source);
}

size_t soft_taken_branches(const struct soft *soft)
{
	size_t taken = 0;

	for (uint32_t i = 0; i < soft->logged_branches; i++)
		taken += was_taken(&soft->branch_log[i]);
	return taken;
}

void soft_skip_branch_log(struct soft *soft)
{
	const struct logged_branch *end = soft->branch_log + soft->logged_branches;

	if (soft->traces_calls)
		soft_trace_branches(soft);
	if (soft->model && soft->records_branches)
		take_outcomes(soft, soft->branch_log, end);
	else if (soft_predicts_branches(soft))
		soft->pending[VPMU_EVENT_BRANCH_MISSES] +=
			predict(&soft->cpu->predictor, soft->branch_log, end);
	if (soft->selected & VPMU_EVENT_BIT(VPMU_EVENT_TAKEN_BRANCHES))
		soft->pending[VPMU_EVENT_TAKEN_BRANCHES] += soft_taken_branches(soft);
	soft->logged_branches = 0;
}

/* The window, and as many more as cannot be left out. */
static size_t branches_to_record(const struct soft *soft)
{
	const size_t window = vpmu_source_branch_window(soft->cpu->vcpu->source);
	const size_t step = soft_branch_step(soft);
	const size_t taken = step > 1 ? soft_taken_branches(soft) : 0;

	return taken > window ? window + (taken - window) % step : window;
}

void soft_read_branch_log(struct soft *soft)
{
	const struct logged_branch *end = soft->branch_log + soft->logged_branches;
	const struct logged_branch *entry = end;
	size_t wanted = soft->records_branches ? branches_to_record(soft) : 0;

	soft_skip_branch_log(soft);
	while (wanted && entry > soft->branch_log)
		wanted -= was_taken(--entry);
	for (; entry < end; entry++)
		if (was_taken(entry))
			record(soft,
			       &(struct vpmu_branch){ .from = entry->after - entry->size,
						      .to = entry->to,
						      .kind = entry->kind,
						      .mispredicted = entry->missed },
			       soft->cpu->own_time + (uint64_t)(soft->granted - entry->left));
}

void soft_count_exception(struct soft *soft, uint64_t from, uint64_t to)
{
	soft->pending[VPMU_EVENT_EXCEPTIONS]++;
	if (soft->records_branches)
		record(soft,
		       &(struct vpmu_branch){ .from = from,
					      .to = to,
					      .kind = VPMU_BRANCH_OTHER,
					      .interrupt = true },
		       soft->cpu->own_time + (uint64_t)(soft->granted - soft->left));
}
