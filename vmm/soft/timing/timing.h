/* SPDX-License-Identifier: MIT */
/* The timing model of a whole machine: the vCPUs' cores, and what they share. */
#ifndef VMM_SOFT_TIMING_TIMING_H
#define VMM_SOFT_TIMING_TIMING_H

#include "devices/state.h"
#include "vmm/soft/timing/core.h"

#define TIMING_MODES	  2
#define DIRECTORY_ENTRIES 65536

/* The last turn in which a line was written. */
struct directory_entry {
	uint64_t physical, turn;
	uint64_t told; /* a bit for each vCPU, modulo 64, that has fetched the line since */
	uint32_t writes;
};

struct timing {
	uint32_t cpus;
	struct timing_core **cores; /* TIMING_MODES for each vCPU, each NULL until it is used */
	uint16_t *l3[TIMING_MODES];
	struct directory_entry *directory; /* NULL with one vCPU */
	uint64_t turn;

	/* For the running vCPU. 0 if there is no such address. */
	uint64_t (*physical_address)(void *opaque, uint64_t address);
	void *opaque;
};

/* The core starts cold. */
struct timing_core *timing_core_of(struct timing *timing, uint32_t cpu, enum vpmu_mode mode);
/* Forgets everything, and frees its memory. */
void timing_reset(struct timing *timing);
/* Another vCPU runs now. */
void timing_switch_from(struct timing *timing, uint32_t cpu);
void timing_transfer(void *opaque, struct state_stream *stream);

#endif
