/* SPDX-License-Identifier: MIT */
/* The engine's own side of a measurement. All of it is only for an engine that has one. */
#ifndef VMM_SOFT_MEASURING_H
#define VMM_SOFT_MEASURING_H

#include "vmm/soft/calls.h"
#include "vmm/soft/measurement.h"
#include "vmm/soft/soft.h"

/* Tasks are known by their kernel stacks, modulo this. */
#define TASK_SLOTS 65536

struct measured_cpu {
	uint32_t task;
	bool runs_kernel_thread;
};

struct measuring {
	struct measurement *measurement;
	/* Address spaces, or 0. The launcher's still holds init's code. */
	uint64_t init, launcher;
	bool has_started;

	/*
	 * Of what the running vCPU has done since counts were last flushed: whether it is the
	 * command's, and whether it also goes into the totals. Only a flush changes them.
	 */
	bool runs_command, is_counting;

	bool regions_have_changed, is_in_chosen_region;
	GHashTable *region_places; /* from a name to its index in measurement->regions, plus 1 */
	uint32_t open_regions[MAX_REGIONS], open_count;
	bool has_run_in_user_mode[TASK_SLOTS];
	struct measured_cpu cpus[];
};

/* measurement.c. The first two are for soft_flush_counts(), before and after it sets the mode. */
void measuring_add(struct soft *soft, const uint64_t *counts);
void measuring_choose(struct soft *soft);
/* The kernel has gone over to the task with this stack. A kernel thread has no thread pointer. */
void measuring_switch_task(struct soft *soft, uint64_t stack, bool has_thread_pointer);
void measuring_free(struct measuring *measuring);

/* calls.c. Counts must be flushed. True if the call gives the guest `*size` bytes of `data`. */
bool measuring_call(struct soft *soft, uint32_t call, void *data, uint32_t *size);

/* regions.c. A name may be of any size, but is read only if it is within the limit. */
void measuring_begin_region(struct measuring *measuring, const char *name, uint32_t size);
void measuring_end_region(struct measuring *measuring, const char *name, uint32_t size);
/* At the flush after a mark. So a region includes its end mark, and not its begin mark. */
void measuring_list_open_regions(struct measuring *measuring);

#endif
