/* SPDX-License-Identifier: MIT */
/* The same numbers in every run, from xorshift64. */
#ifndef BENCH_TIMING_RANDOM_H
#define BENCH_TIMING_RANDOM_H

#include <stdint.h>

static inline uint64_t next_random(void)
{
	static uint64_t state = UINT64_C(88172645463325252);

	state ^= state << 13;
	state ^= state >> 7;
	return state ^= state << 17;
}

#endif
