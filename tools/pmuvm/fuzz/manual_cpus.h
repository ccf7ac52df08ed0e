/* SPDX-License-Identifier: MIT */
/* What docs/x86-cpus.md and perf's event lists say of the real x86 CPUs. */
#ifndef TOOLS_PMUVM_FUZZ_MANUAL_CPUS_H
#define TOOLS_PMUVM_FUZZ_MANUAL_CPUS_H

#include "vpmu/vpmu.h"

/* Each is a bit, since an event belongs to a set of them. */
enum fuzz_core {
	FUZZ_SUNNY_COVE = 1,
	FUZZ_GOLDEN_COVE = 2,
	FUZZ_ZEN_3 = 4,
};

struct fuzz_cpu {
	const char *name; /* as after "cpu=" */
	uint32_t signature;
	enum fuzz_core core;
};

/* It counts the sum of some of the source's events, less others. An empty sum never happens. */
struct fuzz_cpu_event {
	uint32_t cores;
	uint64_t selector; /* all of its bits that say what is counted */
	uint64_t added, subtracted;
	uint64_t response; /* what MSR_OFFCORE_RSP_0 must hold; 0 for other events */
};

#define FUZZ_ADAPTIVE (UINT64_C(1) << 34) /* in an Intel selector */

extern const struct fuzz_cpu fuzz_cpus[];
extern const size_t fuzz_cpu_count;
extern const struct fuzz_cpu_event fuzz_cpu_events[];
extern const size_t fuzz_cpu_event_count;

/* The events of the source that some code of this CPU needs. */
uint64_t fuzz_events_of_cpu(const struct fuzz_cpu *cpu);

/* The event and unit mask that choose MSR_OFFCORE_RSP_0 or 1. */
uint64_t fuzz_offcore_code(const struct fuzz_cpu *cpu, unsigned int index);

#endif
