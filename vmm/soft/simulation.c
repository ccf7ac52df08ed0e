/* SPDX-License-Identifier: MIT */
#include "vmm/soft/simulation.h"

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
