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
					      uint64_t after, bool taken)
{
	/* A two-bit counter goes down or up, and its upper bit is the prediction. */
	static const uint8_t next[2][4] = { { 0, 0, 1, 2 }, { 1, 2, 3, 3 } };
	uint8_t *counter = &predictor->counters[(after ^ *history) % PREDICTOR_ENTRIES];
	const uint8_t old = *counter & 3;

	*counter = next[taken][old];
	*history = *history << 1 | taken;
	return old >> 1 != taken;
}

bool predictor_misses_target(struct predictor *predictor, enum vpmu_branch_kind kind,
			     uint64_t after, uint64_t to);

/* Brings in the line at a physical address, and says whether it was absent. */
bool data_cache_misses(struct data_cache *cache, uint64_t address);

#endif
