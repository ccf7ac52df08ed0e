/* SPDX-License-Identifier: MIT */
#include "vmm/soft/simulation.h"

#define COUNTER_WEAKLY_TAKEN 2
#define COUNTER_MAX	     3

/* gshare, with two-bit counters. */
static bool direction_misses(struct predictor *predictor, uint64_t after, bool taken)
{
	uint8_t *counter = &predictor->counters[(after ^ predictor->history) % PREDICTOR_ENTRIES];
	const bool predicted = *counter >= COUNTER_WEAKLY_TAKEN;

	if (taken && *counter < COUNTER_MAX)
		++*counter;
	else if (!taken && *counter > 0)
		--*counter;
	predictor->history = predictor->history << 1 | taken;
	return predicted != taken;
}

static bool target_misses(struct predictor *predictor, uint64_t after, uint64_t to)
{
	uint64_t *target = &predictor->targets[(after ^ after / TARGET_ENTRIES) % TARGET_ENTRIES];
	const bool missed = *target != to;

	*target = to;
	return missed;
}

bool predictor_misses(struct predictor *predictor, enum vpmu_branch_kind kind, uint64_t after,
		      uint64_t to)
{
	if (kind == VPMU_BRANCH_CALL || kind == VPMU_BRANCH_IND_CALL)
		predictor->returns[++predictor->return_top % RETURN_STACK_DEPTH] = after;
	switch (kind) {
	case VPMU_BRANCH_JCC:
		return direction_misses(predictor, after, to != after);
	case VPMU_BRANCH_IND_JMP:
	case VPMU_BRANCH_IND_CALL:
		return target_misses(predictor, after, to);
	case VPMU_BRANCH_RET:
		return predictor->returns[predictor->return_top-- % RETURN_STACK_DEPTH] != to;
	default:
		return false;
	}
}

bool data_cache_misses(struct data_cache *cache, uint64_t address)
{
	const uint64_t line = address >> CACHE_LINE_SHIFT;
	const uint32_t tag = (uint32_t)(line / CACHE_SETS) + 1;
	uint32_t *ways = cache->tags[line % CACHE_SETS];
	uint32_t displaced = tag;

	for (uint32_t way = 0; way < CACHE_WAYS; way++) {
		const uint32_t held = ways[way];

		ways[way] = displaced;
		if (held == tag)
			return false;
		displaced = held;
	}
	return true;
}
