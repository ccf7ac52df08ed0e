/* SPDX-License-Identifier: MIT */
/*
 * Branch prediction, after Seznec's TAGE: of the tagged tables that know a branch in its present
 * history, the one with the longest history decides. The history is that of taken branches.
 */
#include "vmm/soft/timing/core.h"

#define MAX_LOOP_BRANCHES 16

static const uint8_t history_bits_of[DIRECTION_TABLES] = { SHORT_HISTORY_BITS, MIDDLE_HISTORY_BITS,
							   64 };

struct place {
	uint32_t index;
	uint16_t tag;
};

static struct place place_of(uint64_t address, uint64_t history, uint32_t history_bits)
{
	const uint64_t recent = history & UINT64_MAX >> (64 - history_bits);
	const uint64_t hash = (recent + address * ADDRESS_MULTIPLIER) * HASH_MULTIPLIER;

	G_STATIC_ASSERT(DIRECTION_ENTRIES == 1 << 12 && INDIRECT_ENTRIES == 1 << 12);
	return (struct place){ (uint32_t)(hash >> INDEX_SHIFT),
			       (uint16_t)(hash >> TAG_SHIFT) & TAG_MASK };
}

/* Until the branch is resolved, the wrong path fills the window; after that the core only waits. */
void timing_mispredict(struct timing_core *core, uint64_t address, uint64_t time)
{
	core->totals[VPMU_EVENT_SLOTS_BAD_SPECULATION] +=
		MIN(time - core->dispatched, WINDOW_UOPS) + SLOTS(MISPREDICT_PENALTY);
	core->dispatched = time + SLOTS(MISPREDICT_PENALTY);
	core->missed = core->logs_outcomes;
	timing_count(core, VPMU_EVENT_BRANCH_MISSES);
}

/* Its sign is the usual direction, and its size the length of the run. One exception is borne. */
static inline int8_t next_bias(int8_t bias, bool taken)
{
	const int along = taken ? bias : -bias;
	const int next = along < -1 ? -1 : MAX(along, 0) + 1;

	return (int8_t)(taken ? next : -next);
}

/* Takes an entry with a longer history than the one that was wrong, or makes room for next time. */
static void allocate(struct timing_core *core, uint64_t address, uint32_t first, bool taken)
{
	for (uint32_t table = first; table < DIRECTION_TABLES; table++) {
		const struct place place = place_of(address, core->history, history_bits_of[table]);
		uint16_t *entry = &core->directions[(table + 1) * DIRECTION_ENTRIES + place.index];

		if (!(*entry & USEFUL)) {
			*entry = place.tag | (uint16_t)(WEAKLY_TAKEN - !taken);
			return;
		}
		*entry ^= USEFUL;
	}
}

static __attribute__((noinline)) void learn_from_miss(struct timing_core *core, uint64_t address,
						      uint64_t time, uint32_t index, bool taken)
{
	core->directions[index] &= (uint16_t)~USEFUL;
	allocate(core, address, index / DIRECTION_ENTRIES, taken);
	timing_mispredict(core, address, time);
}

/* A history that repeats every few branches is, as a number, nearly a multiple of itself. */
static bool is_in_loop(uint64_t history)
{
	for (uint32_t shift = 2; shift <= 2 * MAX_LOOP_BRANCHES; shift += 2)
		if (!((history - (history << shift)) >> (shift + FOOTPRINT_BITS)))
			return true;
	return false;
}

/*
 * The tables have not seen the run that this branch ends. So it counts as foreseen only if the
 * longest history has ended one before, and is not the same all through the run.
 */
static __attribute__((noinline)) void end_run(struct timing_core *core, uint64_t address,
					      uint64_t time, bool taken)
{
	const struct place place =
		place_of(address, core->history, history_bits_of[DIRECTION_TABLES - 1]);
	uint16_t *entry = &core->directions[DIRECTION_TABLES * DIRECTION_ENTRIES + place.index];
	const bool is_known =
		(*entry & TAG_MASK) == place.tag && (*entry / WEAKLY_TAKEN & 1) == taken;

	core->bias[address % BIAS_ENTRIES] = taken ? -1 : 1;
	if (is_in_loop(core->history))
		return timing_mispredict(core, address, time);
	if (is_known)
		return;
	allocate(core, address, DIRECTION_TABLES - 1, taken);
	timing_mispredict(core, address, time);
}

/* What it finds is as hard to predict as the guest's branches, so it branches only on a miss. */
static inline __attribute__((always_inline)) void
predict_direction(struct timing_core *core, uint64_t address, uint64_t time, bool taken)
{
	int8_t *bias = &core->bias[address % BIAS_ENTRIES];
	const uint32_t by_bias = *bias > 0;
	/* An entry, below its place in all tables together. Table 0 stands for the bias. */
	uint32_t best = by_bias * WEAKLY_TAKEN;

	if (*bias == (taken ? STRONG_BIAS : -STRONG_BIAS))
		return;
	if (G_UNLIKELY(*bias == (taken ? -STRONG_BIAS : STRONG_BIAS)))
		return end_run(core, address, time, taken);
#pragma GCC unroll 3
	for (uint32_t table = 0; table < DIRECTION_TABLES; table++) {
		const struct place place = place_of(address, core->history, history_bits_of[table]);
		const uint32_t index = (table + 1) * DIRECTION_ENTRIES + place.index;
		const uint32_t found = core->directions[index];
		const uint32_t known =
			(index << 16 | found) & -(uint32_t)((found ^ place.tag) < 16);

		best = MAX(best, known);
	}

	uint16_t *entry = &core->directions[best >> 16];
	const uint32_t old = (uint16_t)best;
	const uint32_t guess = old / WEAKLY_TAKEN & 1;

	const uint32_t counter = old & COUNTER_MASK;

	*entry = (uint16_t)((taken ? old + (counter < COUNTER_MASK) : old - (counter > 0)) |
			    (guess ^ by_bias) * USEFUL);
	*bias = next_bias(*bias, taken);
	if (G_UNLIKELY(guess != taken))
		learn_from_miss(core, address, time, best >> 16, taken);
}

void timing_predict_taken(struct timing_core *core, uint64_t address, uint64_t time)
{
	predict_direction(core, address, time, true);
}

void timing_predict_not_taken(struct timing_core *core, uint64_t address, uint64_t time)
{
	predict_direction(core, address, time, false);
}

void timing_predict_target(struct timing_core *core, uint64_t address, uint64_t time,
			   uint64_t target)
{
	struct indirect_tables *tables = &core->indirect;
	const struct place places[] = { place_of(address, core->history, 16),
					place_of(address, core->history, 56) };
	uint32_t *last = &tables->last[place_of(address, 0, 1).index];
	uint32_t *guess = last;
	uint32_t next = 0;

	for (uint32_t table = 0; table < G_N_ELEMENTS(places); table++)
		if (tables->tags[table][places[table].index] == places[table].tag) {
			guess = &tables->targets[table][places[table].index];
			next = table + 1;
		}

	const bool missed = *guess != (uint32_t)target;

	*guess = *last = (uint32_t)target;
	core->history = core->history * 4 + timing_footprint(address, target);
	if (!missed)
		return;
	if (next < G_N_ELEMENTS(places)) {
		tables->tags[next][places[next].index] = places[next].tag;
		tables->targets[next][places[next].index] = (uint32_t)target;
	}
	timing_mispredict(core, address, time);
}
