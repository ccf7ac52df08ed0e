/* SPDX-License-Identifier: MIT */
/*
 * Exact counts of one command in a Linux guest, taken from outside. The guest's init says when the
 * command starts and ends (calls.h). Between the two, every task counts but init and the kernel's
 * own threads. The guest's clock stays flat, so the choice of events cannot change what it does.
 */
#ifndef VMM_SOFT_MEASUREMENT_H
#define VMM_SOFT_MEASUREMENT_H

#include "vmm/machine.h"

#define MEASURED_MODES	     2 /* user and kernel, by enum vpmu_mode */
#define MAX_REGIONS	     256
#define MAX_REGION_NAME_SIZE 128

struct measured_counts {
	uint64_t of[MEASURED_MODES][VPMU_EVENT_COUNT];
};

struct measured_region {
	char name[MAX_REGION_NAME_SIZE + 1]; /* UTF-8 */
	uint64_t entries;
	uint64_t depth; /* begins that have had no end yet */
	struct measured_counts counts;
};

/* The caller fills in the first part and zeroes the rest. */
struct measurement {
	uint64_t events;    /* VPMU_EVENT_BIT()s */
	const char *region; /* the totals are of this region alone; or NULL */
	int messages;	    /* what init sends to and receives from */
	int input;	    /* the command's stdin */
	bool stops_at_checkpoint;

	/* Once the machine has stopped. */
	bool reached_checkpoint, is_complete;
	int input_errno;
	struct measured_counts totals;
	GArray *regions; /* of struct measured_region, in the order of their first entries */
	char *misuse;	 /* the first mistake in the command's marks, or NULL */

	/* For any thread: the command's instructions so far, whatever the region. */
	_Atomic uint64_t progress;
};

/* Whether the soft engine can measure this board's guests. */
bool measurement_is_possible(const struct board *board);
/* The events that it can count. It never takes a step for a cycle. */
uint64_t measurement_events(const struct machine_config *config);
/* Those that come from the timing model. */
uint64_t measurement_modelled_events(void);

/* For a soft machine that has been loaded and has not run. The measurement must outlive it. */
void measurement_attach(struct machine *machine, struct measurement *measurement);
void measurement_clear(struct measurement *measurement);

#endif
