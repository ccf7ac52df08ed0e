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

/* Learns a branch that ends at `after`, and says whether it was mispredicted. */
bool predictor_misses(struct predictor *predictor, enum vpmu_branch_kind kind, uint64_t after,
		      uint64_t to);

/* Brings in the line at a physical address, and says whether it was absent. */
bool data_cache_misses(struct data_cache *cache, uint64_t address);

#endif
