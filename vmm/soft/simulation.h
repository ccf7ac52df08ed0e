/* SPDX-License-Identifier: MIT */
/* A small branch predictor and data cache. docs/soft-engine.md describes them for users. */
#ifndef VMM_SOFT_SIMULATION_H
#define VMM_SOFT_SIMULATION_H

#include <stdbool.h>
#include <stdint.h>

#include "vpmu/vpmu.h"

#define PREDICTOR_ENTRIES  4096
#define TARGET_ENTRIES	   1024
#define RETURN_STACK_DEPTH 16

#define CACHE_LINE_SHIFT 6
#define CACHE_WAYS	 8
#define CACHE_SETS	 2048 /* 1 MiB in all */

struct predictor {
	uint32_t history;
	uint32_t return_top;
	uint8_t counters[PREDICTOR_ENTRIES];
	uint64_t targets[TARGET_ENTRIES];
	uint64_t returns[RETURN_STACK_DEPTH];
};

struct data_cache {
	uint32_t tags[CACHE_SETS][CACHE_WAYS]; /* the most recently used first; 0 is empty */
};

/*
 * Each learns a branch that ends at `after`, and says whether it was mispredicted. The first is
 * gshare, for conditional ones; its caller keeps the history at hand over many branches.
 */
static inline bool predictor_misses_direction(struct predictor *predictor, uint32_t *history,
					      uint64_t after, uint32_t taken)
{
	/* What a two-bit counter goes to from each value: 0, 0, 1, 2; if taken, 1, 2, 3, 3. */
	const uint32_t next = 0xf990;
	uint8_t *counter = &predictor->counters[(after ^ *history) % PREDICTOR_ENTRIES];
	const uint32_t old = *counter;

	*counter = next >> (taken * 8 + old * 2) % 32 & 3;
	*history = *history * 2 + taken;
	return (old >> 1 & 1) != taken;
}

static inline bool predictor_misses_indirect(struct predictor *predictor, uint64_t after,
					     uint64_t to)
{
	uint64_t *target = &predictor->targets[(after ^ after / TARGET_ENTRIES) % TARGET_ENTRIES];
	const bool missed = *target != to;

	*target = to;
	return missed;
}

static inline bool predictor_misses_target(struct predictor *predictor, enum vpmu_branch_kind kind,
					   uint64_t after, uint64_t to)
{
	if (kind == VPMU_BRANCH_CALL || kind == VPMU_BRANCH_IND_CALL)
		predictor->returns[++predictor->return_top % RETURN_STACK_DEPTH] = after;
	switch (kind) {
	case VPMU_BRANCH_IND_JMP:
	case VPMU_BRANCH_IND_CALL:
		return predictor_misses_indirect(predictor, after, to);
	case VPMU_BRANCH_RET:
		return predictor->returns[predictor->return_top-- % RETURN_STACK_DEPTH] != to;
	default:
		return false;
	}
}

/* Brings in the line at a physical address, and says whether it was absent. */
bool data_cache_misses(struct data_cache *cache, uint64_t address);

#endif
