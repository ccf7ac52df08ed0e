/* SPDX-License-Identifier: MIT */
/*
 * The out-of-order core. This is the model's definition: arch/x86/jit/timing_code.c compiles the
 * same steps for blocks that run often, and must give the same times.
 */
#include "vmm/soft/timing/core.h"

#define UOPS_PER_LINE 2

static uint64_t latest(const struct timing_core *core, const uint8_t *registers, size_t count,
		       uint64_t time)
{
	for (size_t i = 0; i < count; i++)
		time = MAX(time, core->ready[registers[i]]);
	return time;
}

/* Nothing is dispatched until what came WINDOW_UOPS before it has retired. */
static void begin_line(struct timing_core *core, uint64_t address)
{
	const uint64_t group =
		(core->totals[VPMU_EVENT_SLOTS_RETIRING] >> WINDOW_GROUP_SHIFT) % WINDOW_GROUPS;

	core->totals[VPMU_EVENT_SLOTS_FRONTEND] += FETCH_GAP_SLOTS;
	core->dispatched =
		MAX(core->dispatched + FETCH_GAP_SLOTS, core->window[group ^ WINDOW_GROUPS / 2]);
	for (uint64_t i = 0; i < WINDOW_AHEAD; i++)
		core->window[group + i] = core->retired;
	core->fetched_at = core->dispatched;
	core->fetches++;
	timing_fetch(core, address >> LINE_SHIFT);
}

/* Units go by the order of dispatch, so that an operation which waits blocks no other. */
static uint64_t take_unit(struct timing_core *core, const struct timing_op *op)
{
	const uint64_t start = MAX(core->ready[op->unit], core->dispatched);

	core->ready[op->unit] = start + op->occupancy;
	return start;
}

static void predict(struct timing_core *core, const struct timing_op *op,
		    const struct timing_run *run, uint64_t time)
{
	const uint64_t after = run->address + op->size;

	if (op->branch == VPMU_BRANCH_JCC)
		(run->next_address == after ? timing_predict_not_taken :
					      timing_predict_taken)(core, run->address, time);
	if (op->branch == VPMU_BRANCH_IND_JMP || op->branch == VPMU_BRANCH_IND_CALL)
		timing_predict_target(core, run->address, time, run->next_address);
	if (op->branch == VPMU_BRANCH_CALL || op->branch == VPMU_BRANCH_IND_CALL)
		core->returns[++core->return_top % RETURN_ENTRIES] = (uint32_t)after;
	if (op->branch == VPMU_BRANCH_RET &&
	    core->returns[core->return_top-- % RETURN_ENTRIES] != (uint32_t)run->next_address)
		timing_mispredict(core, run->address, time);
	if (core->logs_outcomes) {
		core->outcomes[core->outcome_head++ % OUTCOMES] = 2 * core->retired + core->missed;
		core->missed = 0;
	}
}

static void go_on(struct timing_core *core, const struct timing_op *op,
		  const struct timing_run *run)
{
	const uint64_t after = run->address + op->size;

	/* A far branch leaves this core's code. */
	if (op->is_branch && op->branch == VPMU_BRANCH_OTHER)
		return;
	if (!op->is_branch || (op->branch == VPMU_BRANCH_JCC && run->next_address == after)) {
		if ((after ^ run->address) >> LINE_SHIFT)
			begin_line(core, after);
		return;
	}
	if (op->branch == VPMU_BRANCH_JCC || op->branch == VPMU_BRANCH_JMP ||
	    op->branch == VPMU_BRANCH_CALL)
		core->history =
			core->history * 4 + timing_footprint(run->address, run->next_address);
	begin_line(core, run->next_address);
}

void timing_execute(struct timing_core *core, const struct timing_op *op,
		    const struct timing_run *run)
{
	core->dispatched += op->uops;
	core->totals[VPMU_EVENT_SLOTS_RETIRING] += op->uops;
	core->last_access = (struct access_details){ L1_LATENCY, VPMU_DATA_L1, false };

	uint64_t time = latest(core, op->address_sources, G_N_ELEMENTS(op->address_sources),
			       core->dispatched);

	if (op->access & TIMING_LOADS)
		time = timing_load(core, run->data_address, time) + SLOTS(L1_LATENCY);
	if (op->access & TIMING_PREFETCHES) {
		timing_load(core, run->data_address, time);
		time = core->dispatched;
	}
	time = latest(core, op->sources, G_N_ELEMENTS(op->sources), time);
	if (op->unit != TIMING_NOTHING) {
		const uint64_t start = take_unit(core, op);

		time = MAX(time, start);
	}
	time += SLOTS(op->latency);
	for (size_t i = 0; i < G_N_ELEMENTS(op->targets); i++)
		core->ready[op->targets[i]] = time;
	core->ready[TIMING_NOTHING] = 0;
	core->retired = MAX(core->retired, time);
	if (op->access & TIMING_STORES)
		timing_store(core, run->data_address, time);
	if (op->serializes)
		core->dispatched = MAX(core->dispatched, core->retired);
	if (op->is_branch)
		predict(core, op, run, time);
	go_on(core, op, run);
}

void timing_copy_line(struct timing_core *core, uint32_t cycles, uint64_t from, uint64_t to)
{
	core->totals[VPMU_EVENT_SLOTS_RETIRING] += UOPS_PER_LINE;
	core->dispatched = MAX(core->dispatched + SLOTS(cycles),
			       core->retired - MIN(core->retired, SLOTS(DRAM_LATENCY)));
	core->fetched_at = core->dispatched;

	const uint64_t time = from ? timing_load(core, from, core->dispatched) : core->dispatched;

	core->retired = MAX(core->retired, time);
	if (to)
		timing_store(core, to, time);
}
