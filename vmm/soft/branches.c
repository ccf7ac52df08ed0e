/* SPDX-License-Identifier: MIT */
/*
 * Works out what became of the guest's branches, while that matters. The block hook only logs how
 * each block ended. The log is read before events are settled, or when it is full.
 */
#include "vmm/soft/soft.h"

static bool was_taken(const struct block_exit *exit)
{
	return exit->last->is_branch &
	       ((exit->last->branch != VPMU_BRANCH_JCC) | (exit->to != exit->after));
}

static uint64_t predict(struct predictor *predictor, struct block_exit *exit,
			const struct block_exit *end)
{
	uint32_t history = predictor->history;
	uint64_t misses = 0;

	for (; exit < end; exit++) {
		const struct soft_instruction *last = exit->last;

		if (G_UNLIKELY(!last->is_branch))
			continue;

		const bool missed =
			G_LIKELY(last->branch == VPMU_BRANCH_JCC) ?
				predictor_misses_direction(predictor, &history, exit->after,
							   exit->to != exit->after) :
				predictor_misses_target(predictor, last->branch, exit->after,
							exit->to);

		exit->missed = missed;
		misses += missed;
	}
	predictor->history = history;
	return misses;
}

/* A branch that can change the privilege is always settled at once, so it is the latest. */
static void record(struct soft *soft, struct vpmu_branch *branch, uint64_t time)
{
	branch->cycles = time - soft->last_branch_at;
	branch->to_mode = branch->kind == VPMU_BRANCH_OTHER ? soft->ops->mode(soft) : soft->mode;
	soft->last_branch_at = time;
	vpmu_source_branch(soft->cpu->vcpu->source, branch);
}

void soft_read_exit_log(struct soft *soft)
{
	const struct block_exit *end = soft->exit_log + soft->logged_exits;
	const struct block_exit *exit = end;

	if (soft->records_branches || soft->watched & VPMU_EVENT_BIT(VPMU_EVENT_BRANCH_MISSES))
		soft->pending[VPMU_EVENT_BRANCH_MISSES] +=
			predict(&soft->cpu->predictor, soft->exit_log, end);
	if (soft->watched & VPMU_EVENT_BIT(VPMU_EVENT_TAKEN_BRANCHES))
		for (uint32_t i = 0; i < soft->logged_exits; i++)
			soft->pending[VPMU_EVENT_TAKEN_BRANCHES] += was_taken(&soft->exit_log[i]);
	soft->logged_exits = 0;
	if (!soft->records_branches)
		return;
	for (size_t wanted = vpmu_source_branch_window(soft->cpu->vcpu->source);
	     wanted && exit > soft->exit_log;)
		wanted -= was_taken(--exit);
	for (; exit < end; exit++)
		if (was_taken(exit))
			record(soft,
			       &(struct vpmu_branch){ .from = exit->after - exit->last->size,
						      .to = exit->to,
						      .kind = exit->last->branch,
						      .mispredicted = exit->missed },
			       soft->clock + (uint64_t)(soft->granted - exit->left));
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
		       soft_now(soft));
}
