/* SPDX-License-Identifier: MIT */
#include "vmm/soft/simulation.h"

static bool target_misses(struct predictor *predictor, uint64_t after, uint64_t to)
{
	uint64_t *target = &predictor->targets[(after ^ after / TARGET_ENTRIES) % TARGET_ENTRIES];
	const bool missed = *target != to;

	*target = to;
	return missed;
}

bool predictor_misses_target(struct predictor *predictor, enum vpmu_branch_kind kind,
			     uint64_t after, uint64_t to)
{
	if (kind == VPMU_BRANCH_CALL || kind == VPMU_BRANCH_IND_CALL)
		predictor->returns[++predictor->return_top % RETURN_STACK_DEPTH] = after;
	switch (kind) {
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
