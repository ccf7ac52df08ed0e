/* SPDX-License-Identifier: MIT */
/*
 * The branch ring: the last few branches that the guest took, newest first. It owns the order, the
 * filters and call-stack mode; a model only says what to record, and how a record is encoded.
 */
#ifndef VPMU_RING_H
#define VPMU_RING_H

#include "vpmu/event.h"

#define VPMU_RING_SLOTS	     32 /* the greatest depth, and a power of two */
#define VPMU_RING_DEPTH_STEP 8
#define VPMU_BRANCH_KINDS    (VPMU_BRANCH_OTHER + 1)

/* The source address of a branch that came from a privilege which is not recorded. */
#define VPMU_RING_HIDDEN UINT64_MAX

struct vpmu_record {
	uint64_t from;
	uint64_t to;
	uint64_t info;
};

/* A record's `info` is its kind's bits, the mispredict bits if so, and the cycles in the lowest. */
struct vpmu_ring_format {
	uint64_t kind_bits[VPMU_BRANCH_KINDS];
	uint64_t mispredict_bits;
	uint64_t max_cycles;  /* all ones, or 0 if records are not timed */
	uint64_t call_length; /* of a direct call instruction */
	bool shows_top;	      /* the guest sees `top`, so that is state too */
};

struct vpmu_ring_filter {
	uint32_t modes;	 /* VPMU_MODE_BITs */
	uint32_t kinds;	 /* a bit for each enum vpmu_branch_kind */
	bool call_stack; /* a return removes the newest record */
};

struct vpmu_ring {
	struct vpmu_ring *next; /* among those of the source that record now */
	struct vpmu_ring_filter filter;
	unsigned int top; /* the newest record's slot */
	unsigned int depth;
	uint64_t cycles; /* since the newest record */
	struct vpmu_ring_format format;
	struct vpmu_record slots[VPMU_RING_SLOTS];
	struct vpmu_record before_interrupt; /* what was newest at the last interrupt */

	struct vpmu_source *source;
	bool running;	/* as the model asks */
	bool refilling; /* the VMM's, which overrides it */
};

/* Record 0 is the newest. Those from the depth on are stale. */
static inline struct vpmu_record *vpmu_ring_record(struct vpmu_ring *ring, unsigned int age)
{
	return &ring->slots[(ring->top + age) % VPMU_RING_SLOTS];
}

/* Could a ring of at most `limit` records have this depth? */
static inline bool vpmu_ring_depth_is_valid(uint64_t depth, uint64_t limit)
{
	return depth && depth <= limit && depth % VPMU_RING_DEPTH_STEP == 0;
}

/* Stops the ring and zeroes everything but its source and format. */
void vpmu_ring_reset(struct vpmu_ring *ring, unsigned int depth);

/* Empties the ring, and gives it this depth. */
void vpmu_ring_clear(struct vpmu_ring *ring, unsigned int depth);

void vpmu_ring_run(struct vpmu_ring *ring, bool running);

#endif
