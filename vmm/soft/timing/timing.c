/* SPDX-License-Identifier: MIT */
/* Makes, forgets, saves and loads the model's state. */
#include "vmm/soft/timing/timing.h"

#include <string.h>
#include <sys/mman.h>

#define LARGE_PAGE	    ((size_t)2 << 20)
#define CPUS_IN_LARGE_PAGES 2
#define L3_SIZE		    (sizeof(uint16_t) * L3_SETS * L3_WAYS)

/* So that a time is never below 0, however much is taken off it. */
#define START_TIME SLOTS(L1_LATENCY)

#define LIES_AT(member, place) G_STATIC_ASSERT(offsetof(struct timing_core, member) == (place))
LIES_AT(dispatched, CORE_DISPATCHED);
LIES_AT(retired, CORE_RETIRED);
LIES_AT(history, CORE_HISTORY);
LIES_AT(fetched_at, CORE_FETCHED_AT);
LIES_AT(return_top, CORE_RETURN_TOP);
LIES_AT(missed, CORE_MISSED);
LIES_AT(outcome_head, CORE_OUTCOME_HEAD);
LIES_AT(window, CORE_WINDOW);
LIES_AT(returns, CORE_RETURNS);
LIES_AT(stored_at, CORE_STORED_AT);
LIES_AT(bias, CORE_BIAS);
LIES_AT(data.lines[0].used_at, CORE_DATA_LINES + LINE_USED_AT);
LIES_AT(data.lines[0].ready_at, CORE_DATA_LINES + LINE_READY_AT);
LIES_AT(data.lines[0].writes, CORE_DATA_LINES + LINE_WRITES);
LIES_AT(data_hints, CORE_DATA_HINTS);
LIES_AT(code_hints, CORE_CODE_HINTS);
LIES_AT(outcomes, CORE_OUTCOMES);
LIES_AT(directions, CORE_DIRECTIONS);

/* The model reads its tables at random, which costs a host much less in one large page. */
static void *new_tables(size_t size, bool in_large_page)
{
	if (!in_large_page)
		return g_aligned_alloc0(1, size, sizeof(uint64_t));

	void *tables = g_aligned_alloc(1, MAX(size, LARGE_PAGE), LARGE_PAGE);

	madvise(tables, MAX(size, LARGE_PAGE), MADV_HUGEPAGE);
	return memset(tables, 0, size);
}

struct timing_core *timing_core_of(struct timing *timing, uint32_t cpu, enum vpmu_mode mode)
{
	if (!timing->cores)
		timing->cores = g_malloc0_n((gsize)timing->cpus * TIMING_MODES, sizeof(void *));

	struct timing_core **place = &timing->cores[cpu * TIMING_MODES + mode];

	if (*place)
		return *place;
	if (!timing->l3[mode])
		timing->l3[mode] = new_tables(L3_SIZE, true);
	if (!timing->directory && timing->cpus > 1)
		timing->directory = g_new0(struct directory_entry, DIRECTORY_ENTRIES);

	struct timing_core *core = *place = new_tables(sizeof(*core), cpu < CPUS_IN_LARGE_PAGES);

	core->timing = timing;
	core->l3 = timing->l3[mode];
	core->cpu = cpu;
	core->code_hints[0] = NO_LINE; /* in any other place, a 0 matches no line */
	core->dispatched = core->retired = START_TIME;
	for (enum vpmu_event event = 0; event < VPMU_EVENT_COUNT; event++)
		core->collected[event] = timing_total(core, event);
	timing_clear_limits(core);
	return core;
}

void timing_reset(struct timing *timing)
{
	for (uint32_t i = 0; timing->cores && i < timing->cpus * TIMING_MODES; i++)
		g_aligned_free(timing->cores[i]);
	for (enum vpmu_mode mode = 0; mode < TIMING_MODES; mode++)
		g_clear_pointer(&timing->l3[mode], g_aligned_free);
	g_free((void *)timing->cores);
	timing->cores = NULL;
	g_clear_pointer(&timing->directory, g_free);
}

void timing_switch_from(struct timing *timing, uint32_t cpu)
{
	for (enum vpmu_mode mode = 0; timing->cores && mode < TIMING_MODES; mode++)
		if (timing->cores[cpu * TIMING_MODES + mode])
			timing_end_turn(timing->cores[cpu * TIMING_MODES + mode]);
	timing->turn++;
}

static void transfer_l1(struct l1_cache *cache, struct state_stream *stream)
{
	for (struct l1_line *line = cache->lines; line < cache->lines + G_N_ELEMENTS(cache->lines);
	     line++) {
		state_field(stream, line->tag);
		state_field(stream, line->used_at);
		state_field(stream, line->ready_at);
		state_field(stream, line->writes);
		state_field(stream, line->transfers);
		state_field(stream, line->physical);
	}
}

static void transfer_predictors(struct timing_core *core, struct state_stream *stream)
{
	state_field(stream, core->history);
	state_field(stream, core->return_top);
	state_field(stream, core->returns);
	state_bytes(stream, core->bias, sizeof(core->bias));
	state_field(stream, core->directions);
	state_field(stream, core->indirect.last);
	for (uint32_t table = 0; table < G_N_ELEMENTS(core->indirect.tags); table++) {
		state_field(stream, core->indirect.targets[table]);
		state_field(stream, core->indirect.tags[table]);
	}
}

/* Everything has been collected, so of the totals only those matter that others follow from. */
static void transfer_core(void *opaque, struct state_stream *stream)
{
	struct timing_core *core = opaque;

	state_field(stream, core->ready);
	state_field(stream, core->dispatched);
	state_field(stream, core->retired);
	state_field(stream, core->fetched_at);
	state_field(stream, core->fetches);
	state_field(stream, core->totals[VPMU_EVENT_SLOTS_RETIRING]);
	state_field(stream, core->totals[VPMU_EVENT_SLOTS_BAD_SPECULATION]);
	state_field(stream, core->totals[VPMU_EVENT_SLOTS_FRONTEND]);
	state_field(stream, core->window);
	state_field(stream, core->stored_at);
	state_field(stream, core->miss_buffers);
	state_field(stream, core->streams);
	state_field(stream, core->next_buffer);
	state_field(stream, core->bus_free_at);
	state_field(stream, core->walker_free_at);
	transfer_l1(&core->data, stream);
	transfer_l1(&core->code, stream);
	state_field(stream, core->l2);
	state_field(stream, core->dtlb);
	state_field(stream, core->itlb);
	state_field(stream, core->stlb);
	transfer_predictors(core, stream);
	for (enum vpmu_event event = 0; stream->loading && event < VPMU_EVENT_COUNT; event++)
		core->collected[event] = timing_total(core, event);
}

static void transfer_shared(void *opaque, struct state_stream *stream)
{
	struct timing *timing = opaque;

	for (enum vpmu_mode mode = 0; mode < TIMING_MODES; mode++)
		if (timing->l3[mode])
			state_bytes(stream, timing->l3[mode], L3_SIZE);
	for (uint32_t i = 0; timing->directory && i < DIRECTORY_ENTRIES; i++) {
		state_field(stream, timing->directory[i].physical);
		state_field(stream, timing->directory[i].turn);
		state_field(stream, timing->directory[i].told);
		state_field(stream, timing->directory[i].writes);
	}
}

void timing_transfer(void *opaque, struct state_stream *stream)
{
	struct timing *timing = opaque;

	if (stream->loading)
		timing_reset(timing);
	state_field(stream, timing->turn);
	for (uint32_t i = 0; i < timing->cpus * TIMING_MODES; i++)
		if (stream->loading ? state_has_numbered_section(stream, "core", i) :
				      timing->cores && timing->cores[i])
			state_numbered_section(
				stream, "core", i, TIMING_MODEL_VERSION, transfer_core,
				timing_core_of(timing, i / TIMING_MODES, i % TIMING_MODES));
	state_section(stream, "shared", TIMING_MODEL_VERSION, transfer_shared, timing);
}
