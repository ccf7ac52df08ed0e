/* SPDX-License-Identifier: MIT */
/*
 * The caches, the TLBs and the prefetcher. A miss takes a buffer and a share of the bus, so misses
 * that do not depend on each other overlap. The TLBs are asked only when the first level misses.
 */
#include <string.h>

#include "vmm/soft/timing/timing.h"

#define PAGE_SHIFT	 12
#define LARGE_PAGE_SHIFT 21
#define MAX_STREAM_STEP	 UINT64_C(4)
#define LINES_PER_PAGE	 (1 << (PAGE_SHIFT - LINE_SHIFT))

/* Where the load's event is followed by the store's. */
G_STATIC_ASSERT(VPMU_EVENT_L1D_STORE_MISSES == VPMU_EVENT_L1D_LOAD_MISSES + 1 &&
		VPMU_EVENT_L2_STORE_MISSES == VPMU_EVENT_L2_LOAD_MISSES + 1 &&
		VPMU_EVENT_LLC_STORE_MISSES == VPMU_EVENT_LLC_LOAD_MISSES + 1 &&
		VPMU_EVENT_DTLB_STORE_MISSES == VPMU_EVENT_DTLB_LOAD_MISSES + 1);

static const struct {
	uint32_t latency, interval;
} levels[] = {
	[VPMU_DATA_L2] = { L2_LATENCY, L2_INTERVAL },
	[VPMU_DATA_L3] = { L3_LATENCY, L3_INTERVAL },
	[VPMU_DATA_DRAM] = { DRAM_LATENCY, DRAM_INTERVAL },
};

#define TAG_BITS     16
#define WAYS_IN_WORD 4
#define IN_EACH_WAY  UINT64_C(0x0001000100010001)

/*
 * Makes the tag the set's most recently used, and says whether it was there. It takes a word of
 * ways at once, since a host cannot predict which one has it.
 */
static inline bool touch(uint16_t *set, uint32_t ways, uint16_t tag)
{
	uint64_t displaced = tag;

	G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);
#pragma GCC unroll 4
	for (uint32_t way = 0; way < ways; way += WAYS_IN_WORD) {
		uint64_t held;

		memcpy(&held, set + way, sizeof(held));

		const uint64_t differences = held ^ tag * IN_EACH_WAY;
		/* The lowest of these is the top bit of the first way that has the tag. */
		const uint64_t matches =
			(differences - IN_EACH_WAY) & ~differences & IN_EACH_WAY << (TAG_BITS - 1);
		const uint64_t moving = matches ^ (matches - 1);
		const uint64_t moved = ((held << TAG_BITS | displaced) & moving) | (held & ~moving);

		memcpy(set + way, &moved, sizeof(moved));
		if (matches)
			return true;
		displaced = held >> (64 - TAG_BITS);
	}
	return false;
}

/* Short tags keep the tables in the host's caches. One miss in some thousands passes for a hit. */
static uint16_t tag_of(uint64_t page)
{
	return (uint16_t)(page * UINT64_C(0xd6e8feb86659fd93) >> 48) ?: 1;
}

/* Each page gets the sets that some physical page might have. */
static uint64_t colour_of(uint64_t line)
{
	return line / LINES_PER_PAGE * UINT64_C(0x9e3779b97f4a7c15) >> 40;
}

static uint16_t *outer_set(uint16_t *cache, uint32_t sets, uint32_t ways, uint64_t line)
{
	return cache + (colour_of(line) * LINES_PER_PAGE + line % LINES_PER_PAGE) % sets * ways;
}

static enum vpmu_data_source find_outside(struct timing_core *core, uint64_t line)
{
	const uint16_t tag = tag_of(line / LINES_PER_PAGE);

	if (touch(outer_set(core->l2, L2_SETS, L2_WAYS, line), L2_WAYS, tag))
		return VPMU_DATA_L2;
	timing_count(core, VPMU_EVENT_CACHE_REFERENCES);
	if (touch(outer_set(core->l3, L3_SETS, L3_WAYS, line), L3_WAYS, tag))
		return VPMU_DATA_L3;
	timing_count(core, VPMU_EVENT_CACHE_MISSES);
	return VPMU_DATA_DRAM;
}

/* Gives the cycles that it takes. A kernel's half of the addresses has large pages. */
static uint32_t translate(struct timing_core *core, uint16_t *tlb, uint64_t address)
{
	const uint64_t page = address >> (address >> 63 ? LARGE_PAGE_SHIFT : PAGE_SHIFT);

	if (touch(tlb + page % TLB_SETS * TLB_WAYS, TLB_WAYS, tag_of(page)))
		return 0;
	return touch(core->stlb + page % STLB_SETS * STLB_WAYS, STLB_WAYS, tag_of(page)) ?
		       STLB_LATENCY :
		       WALK_LATENCY;
}

/* Which way has it is a matter of chance, so this does not branch. */
static struct l1_line *search_l1(struct l1_cache *cache, uint64_t line)
{
	struct l1_line *set = &cache->lines[line % L1_SETS * L1_WAYS];
	uint32_t found = 0;

#pragma GCC unroll 8
	for (uint32_t way = 0; way < L1_WAYS; way++)
		found |= (uint32_t)(set[way].tag << 1 == line << 1) << way;
	return found ? &set[__builtin_ctz(found)] : NULL;
}

static void give_hint(struct timing_core *core, const struct l1_line *held, uint64_t line)
{
	core->data_hints[line % DATA_HINTS] =
		(uint16_t)((size_t)(held - core->data.lines) * sizeof(*held));
}

static struct l1_line *find_data(struct timing_core *core, uint64_t line)
{
	struct l1_line *held =
		(void *)((char *)core->data.lines + core->data_hints[line % DATA_HINTS]);

	if (G_LIKELY(held->tag == line))
		return held;
	/* It is most likely a miss, which then waits less for the host's own. */
	__builtin_prefetch(outer_set(core->l2, L2_SETS, L2_WAYS, line));
	__builtin_prefetch(outer_set(core->l3, L3_SETS, L3_WAYS, line));
	held = search_l1(&core->data, line);
	if (held)
		give_hint(core, held, line);
	return held;
}

static struct l1_line *oldest_in_set(struct l1_cache *cache, uint64_t line)
{
	struct l1_line *set = &cache->lines[line % L1_SETS * L1_WAYS];
	uint64_t least = UINT64_MAX;

#pragma GCC unroll 8
	for (uint32_t way = 0; way < L1_WAYS; way++)
		least = MIN(least, set[way].used_at * L1_WAYS + way);
	return &set[least % L1_WAYS];
}

static struct l1_line *replace_data(struct timing_core *core, uint64_t line)
{
	struct l1_line *oldest = oldest_in_set(&core->data, line);

	if (core->timing->directory)
		timing_publish_writes(core, oldest);
	*oldest = (struct l1_line){ .tag = line };
	give_hint(core, oldest, line);
	return oldest;
}

static void replace_code(struct timing_core *core, uint64_t line)
{
	struct l1_line *oldest = oldest_in_set(&core->code, line);

	core->code_hints[oldest->tag % CODE_HINTS] = NO_LINE;
	core->code_hints[line % CODE_HINTS] = line;
	*oldest = (struct l1_line){ .tag = line, .used_at = core->fetched_at };
}

/* The prefetcher follows runs of lines, up or down, from their third miss to their page's end. */
static bool continues_stream(struct timing_core *core, uint64_t line)
{
	uint64_t *stream = &core->streams[colour_of(line) % STREAMS];
	const bool follows = line - *stream / 2 + MAX_STREAM_STEP <= 2 * MAX_STREAM_STEP;
	const bool continues = follows & *stream;

	*stream = 2 * line + follows;
	return continues;
}

/* As a unit of the pipeline, it goes by the order of dispatch. */
static uint64_t take_turn(const struct timing_core *core, uint64_t *free_at, uint32_t cycles,
			  uint64_t time)
{
	const uint64_t start = MAX(*free_at, core->fetched_at);

	*free_at = start + SLOTS(cycles);
	return MAX(time, start);
}

/* Gives the time at which a load has its line, or at which a store can be left to itself. */
static uint64_t fill(struct timing_core *core, uint64_t address, uint64_t time, bool stores)
{
	const uint64_t line = address >> LINE_SHIFT;
	const uint32_t tlb_cycles = translate(core, core->dtlb, address);
	const enum vpmu_data_source source = find_outside(core, line);

	core->last_access.source = source;
	core->last_access.missed_tlb = tlb_cycles == WALK_LATENCY;
	timing_count(core, VPMU_EVENT_L1D_LOAD_MISSES + stores);
	if (core->last_access.missed_tlb) {
		timing_count(core, VPMU_EVENT_DTLB_LOAD_MISSES + stores);
		time = take_turn(core, &core->walker_free_at, WALK_INTERVAL, time);
	}
	time = take_turn(core, &core->bus_free_at, levels[source].interval, time);
	if (continues_stream(core, line)) {
		timing_count(core, VPMU_EVENT_PREFETCHES);
		core->last_access.source = VPMU_DATA_FILL_BUFFER;
		return time;
	}
	if (source >= VPMU_DATA_L3)
		timing_count(core, VPMU_EVENT_L2_LOAD_MISSES + stores);
	if (source == VPMU_DATA_DRAM)
		timing_count(core, VPMU_EVENT_LLC_LOAD_MISSES + stores);

	uint64_t *buffer = &core->miss_buffers[core->next_buffer++ % MISS_BUFFERS];

	time = MAX(time + SLOTS(tlb_cycles), *buffer);
	*buffer = time + SLOTS(levels[source].latency - L1_LATENCY);
	return stores ? time : *buffer;
}

static uint64_t transfer(struct timing_core *core, struct l1_line *held, uint64_t time, bool stores)
{
	core->last_access.source = VPMU_DATA_HITM;
	timing_count(core, VPMU_EVENT_CACHE_REFERENCES);
	timing_count(core, VPMU_EVENT_L1D_LOAD_MISSES + stores);
	timing_count(core, VPMU_EVENT_L2_LOAD_MISSES + stores);
	if (!stores)
		timing_count(core, VPMU_EVENT_HITM_LOADS);
	return held->ready_at = time + SLOTS(TRANSFER_LATENCY - L1_LATENCY);
}

/* For a line that the first level lacks, or holds in doubt. Moves the time on to the access's end.
 */
static struct l1_line *obtain(struct timing_core *core, struct l1_line *held, uint64_t address,
			      uint64_t *time, bool stores)
{
	const uint64_t start = *time;
	const bool misses = !held;
	/* A store waits in its buffer, so a load soon after it is the first to find the line gone.
	 */
	const uint64_t seen_at = stores ? start - MIN(start, SLOTS(2 * L1_LATENCY)) : start;

	if (misses)
		held = replace_data(core, address >> LINE_SHIFT);
	if (core->timing->directory && timing_was_taken_away(core, held, address, seen_at))
		*time = transfer(core, held, start, stores);
	else if (misses)
		*time = fill(core, address, start, stores);
	else
		return held;
	if (stores)
		return held;
	held->ready_at = *time;
	if ((*time - start) / ISSUE_WIDTH + L1_LATENCY > core->slow_load_cycles)
		timing_count(core, VPMU_EVENT_SLOW_LOADS);
	return held;
}

static uint64_t *store_slot(struct timing_core *core, uint64_t address)
{
	return &core->stored_at[(uint32_t)address * STORE_SLOT_MULTIPLIER >>
				(32 - STORE_SLOT_BITS)];
}

uint64_t timing_load(struct timing_core *core, uint64_t address, uint64_t time)
{
	const uint64_t start = MAX(time, *store_slot(core, address));
	struct l1_line *held = find_data(core, address >> LINE_SHIFT);

	time = start;
	if (!held || held->tag & LINE_MAY_BE_STALE)
		held = obtain(core, held, address, &time, false);
	held->used_at = start;
	if (held->ready_at > time) {
		time = held->ready_at;
		core->last_access.source = VPMU_DATA_FILL_BUFFER;
	}
	core->last_access.latency = (uint32_t)((time - start) / ISSUE_WIDTH) + L1_LATENCY;
	return time;
}

void timing_store(struct timing_core *core, uint64_t address, uint64_t time)
{
	struct l1_line *held = find_data(core, address >> LINE_SHIFT);
	const uint64_t start = time;

	if (!held || held->tag & LINE_MAY_BE_STALE)
		held = obtain(core, held, address, &time, true);
	held->used_at = start;
	held->writes++;
	*store_slot(core, address) = start + SLOTS(FORWARDING_LATENCY) - SLOTS(L1_LATENCY);
	core->retired = MAX(core->retired, time);
}

/* Lines of code leave the first level in the order in which they came. */
void timing_fetch(struct timing_core *core, uint64_t line)
{
	if (core->code_hints[line % CODE_HINTS] == line || search_l1(&core->code, line)) {
		core->code_hints[line % CODE_HINTS] = line;
		return;
	}

	const uint32_t tlb_cycles = translate(core, core->itlb, line << LINE_SHIFT);
	const uint32_t share =
		search_l1(&core->code, line - 1) ? SEQUENTIAL_FETCH_SHARE : JUMP_FETCH_SHARE;
	const uint64_t lost =
		SLOTS(tlb_cycles) + SLOTS(levels[find_outside(core, line)].latency) / share;

	timing_count(core, VPMU_EVENT_L1I_MISSES);
	if (tlb_cycles)
		timing_count(core, tlb_cycles == WALK_LATENCY ? VPMU_EVENT_ITLB_MISSES :
								VPMU_EVENT_ITLB_RELOADS);
	core->dispatched += lost;
	core->totals[VPMU_EVENT_SLOTS_FRONTEND] += lost;
	replace_code(core, line);
}

static void forget(uint16_t *set, uint32_t ways, uint16_t tag)
{
	for (uint32_t way = 0; way < ways; way++)
		if (set[way] == tag)
			set[way] = 0;
}

void timing_flush_line(struct timing_core *core, uint64_t address)
{
	const uint64_t line = address >> LINE_SHIFT;
	struct l1_line *held = search_l1(&core->data, line);

	if (held)
		*held = (struct l1_line){ 0 };
	forget(outer_set(core->l2, L2_SETS, L2_WAYS, line), L2_WAYS, tag_of(line / LINES_PER_PAGE));
	forget(outer_set(core->l3, L3_SETS, L3_WAYS, line), L3_WAYS, tag_of(line / LINES_PER_PAGE));
}
