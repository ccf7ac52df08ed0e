/* SPDX-License-Identifier: MIT */
/*
 * The timing model of one vCPU in one privilege. User and kernel mode have a core each, with caches
 * that go by linear address, so that a program's counts depend on nothing but its own instructions.
 *
 * The model follows instructions that have run, in order, and works out when each would have had
 * its operands, finished and retired. Times are in issue slots, of which a cycle has ISSUE_WIDTH.
 */
#ifndef VMM_SOFT_TIMING_CORE_H
#define VMM_SOFT_TIMING_CORE_H

#include <glib.h>

#include "vmm/soft/timing/layout.h"
#include "vmm/soft/timing/op.h"
#include "vpmu/vpmu.h"

#define SLOTS(cycles) ((uint64_t)(cycles)*ISSUE_WIDTH)

/* No access, and no fetch, puts the time of retirement off by more than this. */
#define MAX_ACCESS_SLOTS SLOTS(2 * (DRAM_LATENCY + WALK_LATENCY))
#define MAX_FETCH_SLOTS	 SLOTS(DRAM_LATENCY / JUMP_FETCH_SHARE + WALK_LATENCY)

/* In a tag: other vCPUs may have written the line, so the next access must ask. */
#define LINE_MAY_BE_STALE (UINT64_C(1) << 63)

#define NO_LINE UINT64_MAX

struct l1_line {
	uint64_t tag, used_at, ready_at;
	/* With several vCPUs. */
	uint32_t writes;    /* that the others have yet to be told of */
	uint32_t transfers; /* how many more times another vCPU will take it away */
	uint64_t physical;
};

struct l1_cache {
	struct l1_line lines[L1_SETS * L1_WAYS];
};

struct indirect_tables {
	uint32_t last[INDIRECT_ENTRIES];
	uint32_t targets[2][INDIRECT_ENTRIES];
	uint16_t tags[2][INDIRECT_ENTRIES];
};

struct access_details {
	uint32_t latency; /* in cycles */
	enum vpmu_data_source source;
	bool missed_tlb;
};

struct timing_core {
	/* layout.h has the places of these. */
	uint64_t ready[TIMING_REGISTERS];
	uint64_t dispatched, retired;
	uint64_t history; /* two bits further up for each taken branch */
	uint64_t fetched_at, fetches;
	uint32_t return_top;
	uint32_t missed; /* a branch was mispredicted, and no outcome says so yet */
	uint32_t outcome_head, outcome_tail;
	uint64_t window[WINDOW_GROUPS + WINDOW_AHEAD];
	uint32_t returns[RETURN_ENTRIES];
	uint64_t stored_at[1 << STORE_SLOT_BITS];
	int8_t bias[BIAS_ENTRIES];
	struct l1_cache data;
	/* Not state. The offset in `data` at which a line was last found, and lines of `code`. */
	uint16_t data_hints[DATA_HINTS];
	uint64_t code_hints[CODE_HINTS];
	uint64_t outcomes[OUTCOMES]; /* for branch records: twice the time, plus 1 for a miss */

	uint16_t directions[(1 + DIRECTION_TABLES) * DIRECTION_ENTRIES];
	struct indirect_tables indirect;
	struct l1_cache code;
	uint64_t miss_buffers[MISS_BUFFERS];
	uint64_t streams[STREAMS]; /* twice the last line that missed, plus 1 if it followed another
				    */
	uint64_t next_buffer, bus_free_at, walker_free_at;
	uint16_t l2[L2_SETS * L2_WAYS]; /* in each set, the most recently used first; 0 is empty */
	uint16_t dtlb[TLB_SETS * TLB_WAYS], itlb[TLB_SETS * TLB_WAYS];
	uint16_t stlb[STLB_SETS * STLB_WAYS];

	/* Totals since the model was reset. Those that follow from times are not kept here. */
	uint64_t totals[VPMU_EVENT_COUNT];

	/* counts.c, and not state. */
	uint64_t collected[VPMU_EVENT_COUNT], limits[VPMU_EVENT_COUNT];
	uint64_t retire_limit;
	uint64_t safe_until; /* before this time of retirement, no limit is reached */
	uint64_t limited_slots;
	bool has_limits, has_reached_limit;
	bool logs_outcomes;
	uint32_t slow_load_cycles;
	struct access_details last_access;

	struct timing *timing;
	uint16_t *l3;
	uint32_t cpu;
};

/* pipeline.c */
void timing_execute(struct timing_core *core, const struct timing_op *op,
		    const struct timing_run *run);
/* Part of a string instruction: some uops, and an access to each address that is not 0. */
void timing_copy_line(struct timing_core *core, uint32_t cycles, uint64_t from, uint64_t to);

/* caches.c. A load gives the time from which L1_LATENCY counts; a store puts retirement off. */
uint64_t timing_load(struct timing_core *core, uint64_t address, uint64_t time);
void timing_store(struct timing_core *core, uint64_t address, uint64_t time);
void timing_fetch(struct timing_core *core, uint64_t line);
void timing_flush_line(struct timing_core *core, uint64_t address);

/* predictor.c. Each learns a branch that was resolved at this time, and pays for a wrong guess. */
void timing_predict_taken(struct timing_core *core, uint64_t address, uint64_t time);
void timing_predict_not_taken(struct timing_core *core, uint64_t address, uint64_t time);
void timing_predict_target(struct timing_core *core, uint64_t address, uint64_t time,
			   uint64_t target);
void timing_mispredict(struct timing_core *core, uint64_t address, uint64_t time);

#define FOOTPRINT_BITS 12

/* What a taken branch adds to the history. It is the same wherever the code is loaded. */
static inline uint32_t timing_footprint(uint64_t address, uint64_t target)
{
	return (uint32_t)((address & 0xfff) << 12 | (target & 0xfff)) * 0x9e3779b1U >>
	       (32 - FOOTPRINT_BITS);
}

/* sharing.c */
/* Whether the line must first come from another vCPU, which has modified it. */
bool timing_was_taken_away(struct timing_core *core, struct l1_line *line, uint64_t address,
			   uint64_t time);
void timing_publish_writes(struct timing_core *core, struct l1_line *line);
void timing_end_turn(struct timing_core *core);

/* counts.c */
/* No more than this many of one event come from a run of instructions that is not checked. */
#define MAX_UNCHECKED_EVENTS 130

static inline void timing_count(struct timing_core *core, enum vpmu_event event)
{
	if (G_LIKELY(++core->totals[event] + MAX_UNCHECKED_EVENTS < core->limits[event]))
		return;
	core->safe_until = 0;
	core->has_reached_limit |= core->totals[event] >= core->limits[event];
}

uint64_t timing_total(const struct timing_core *core, enum vpmu_event event);
void timing_clear_limits(struct timing_core *core);
/* The limit is reached by this many more, unless an earlier one is. */
void timing_limit(struct timing_core *core, enum vpmu_event event, uint64_t more);
bool timing_slots_reached(const struct timing_core *core);
/* A limit on one kind of slot is further off than it seemed, since other kinds have come. */
void timing_renew_safe_time(struct timing_core *core);

static inline bool timing_has_reached_limit(const struct timing_core *core)
{
	return core->has_reached_limit || core->retired >= core->retire_limit ||
	       (core->limited_slots && timing_slots_reached(core));
}

#endif
