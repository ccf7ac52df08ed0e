/* SPDX-License-Identifier: MIT */
/* A host with a PMU and a clock, which objects to whatever a source should never ask of it. */
#ifndef TOOLS_PMUVM_FUZZ_SIMULATED_HOST_H
#define TOOLS_PMUVM_FUZZ_SIMULATED_HOST_H

#include "tools/pmuvm/fuzz/oracles.h"
#include "vpmu/source/host.h"
#include "vpmu/source/source.h"

#define SIMULATED_HOST_DESCRIPTORS 32 /* docs/sources.md promises no more */
#define SIMULATED_HOST_EVENTS	   vpmu_low_bits(VPMU_EVENT_CACHE_MISSES + 1) /* perf's generic ones */

struct simulated_event {
	bool open, enabled, lost, is_clock;
	enum vpmu_event event;
	uint32_t exclude; /* VPMU_EXCLUDE_ bits */
	uint64_t count, period, to_signal;
	struct perf_event_mmap_page *page;
};

struct simulated_host {
	struct vpmu_host ops;
	struct simulated_host *self; /* the operations get a pointer to const */
	const struct fuzz_shape *shape;
	unsigned int counters;
	bool maps_rings;
	struct vpmu_meter_sample sample; /* the address and origin that an overflow is found at */

	struct simulated_event events[SIMULATED_HOST_DESCRIPTORS];
	struct simulated_event no_event;
	uint64_t wall_ns;
	bool signalled;
	bool was_called; /* about an open event */
	enum fuzz_oracle objection;
};

/* It has the vendor and the raw events of the shape's model. */
void simulated_host_start(struct simulated_host *host, const struct fuzz_shape *shape,
			  unsigned int counters);

/* The thread causes n events. The clock takes each event, of any kind, for a nanosecond. */
void simulated_host_run(struct simulated_host *host, struct vpmu_origin origin,
			enum vpmu_event event, uint64_t n);

/* Its objection, once the source is closed. */
enum fuzz_oracle simulated_host_finish(const struct simulated_host *host);

/* vpmu_excludes(), written anew. */
static inline bool fuzz_is_excluded(uint32_t exclude, struct vpmu_origin origin)
{
	return bit(exclude, origin.mode == VPMU_MODE_KERNEL) || bit(exclude, 3 - origin.in_guest);
}

#endif
