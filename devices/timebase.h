/* SPDX-License-Identifier: MIT */
/* The guest's time, for devices that count it. */
#ifndef DEVICES_TIMEBASE_H
#define DEVICES_TIMEBASE_H

#include <stdint.h>

#define NS_PER_SECOND UINT64_C(1000000000)
#define TIMER_NEVER   UINT64_MAX

struct timebase {
	uint64_t (*now)(void *machine); /* in nanoseconds */
	/* The guest has read a counter, as it does again and again while it waits. */
	void (*polled)(void *machine);
	void *machine;
};

static inline uint64_t ticks_in(uint64_t nanoseconds, uint32_t hz)
{
	return nanoseconds / NS_PER_SECOND * hz + nanoseconds % NS_PER_SECOND * hz / NS_PER_SECOND;
}

/* The first moment at which ticks_in() gives that many. */
static inline uint64_t time_of_tick(uint64_t ticks, uint32_t hz)
{
	return ticks / hz * NS_PER_SECOND + (ticks % hz * NS_PER_SECOND + hz - 1) / hz;
}

#endif
