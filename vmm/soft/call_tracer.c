/* SPDX-License-Identifier: MIT */
/*
 * Charges each user-mode instruction to its function. The core logs at least the branches that may
 * leave a function, and steps an instruction that runs on into the next one.
 *
 * A run lasts from one flush of the counts to the next. The kernel has no part in it, so the
 * mappings at its end are those that its code ran with.
 */
#include <string.h>

#include "vmm/soft/call_stacks.h"
#include "vmm/soft/engine.h"
#include "vmm/soft/soft.h"

#define MAPPING_ENTRIES 256
#define PAGE_ENTRIES	16384
#define SPAN_BITS	14

#define JUMPS (1U << VPMU_BRANCH_JCC | 1U << VPMU_BRANCH_JMP | 1U << VPMU_BRANCH_IND_JMP)

/* A function's addresses in the running process. */
struct extent {
	uint64_t start, size;
	uint32_t function;
};

struct call_tracer {
	struct code_locator locator;
	struct call_stacks stacks;

	/* Of this run, and counted from its start. */
	uint64_t run;
	uint32_t first_outcome;
	uint64_t charged[COSTS];
	uint64_t pc;	      /* where it last left a function for */
	struct extent extent; /* empty until an instruction at `pc` is known to have run */

	struct mapping {
		uint64_t run, address, position;
	} mappings[MAPPING_ENTRIES];
	struct known_page {
		uint64_t version, position;
	} pages[PAGE_ENTRIES];
	struct known_span {
		uint64_t position;
		struct code_span span;
	} spans[1 << SPAN_BITS];
};

__attribute__((noinline)) static uint64_t position_of_page(struct soft *soft, uint64_t address)
{
	struct call_tracer *tracer = soft->call_tracer;
	const uint64_t physical = soft->isa->physical_address(soft, address);

	if (!physical)
		return ANONYMOUS_POSITION;

	const uint64_t version = soft->isa->core->code_version(soft, physical);
	struct known_page *page = &tracer->pages[(physical >> GUEST_PAGE_SHIFT) % PAGE_ENTRIES];

	if (!version || page->version != version)
		*page = (struct known_page){ version, tracer->locator.find_page(
							      tracer->locator.opaque,
							      &soft->machine->memory, physical) };
	return page->position;
}

/* Returning an extent through memory would stall the host at every call and return. */
__attribute__((always_inline)) static inline struct extent locate(struct soft *soft,
								  uint64_t address)
{
	struct call_tracer *tracer = soft->call_tracer;
	const uint64_t page = align_down(address, GUEST_PAGE_SIZE);
	struct mapping *mapping = &tracer->mappings[(page >> GUEST_PAGE_SHIFT) % MAPPING_ENTRIES];

	if (G_UNLIKELY(mapping->run != tracer->run || mapping->address != page))
		*mapping = (struct mapping){ tracer->run, page, position_of_page(soft, page) };

	const uint64_t position = mapping->position + (address - page);
	struct known_span *known =
		&tracer->spans[position * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SPAN_BITS)];

	if (G_UNLIKELY(known->position != position || !known->span.end))
		*known = (struct known_span){ position, tracer->locator.find_function(
								tracer->locator.opaque, position) };
	return (struct extent){ address - (position - known->span.start),
				known->span.end - known->span.start, known->span.function };
}

static bool holds(struct extent extent, uint64_t address)
{
	return address - extent.start < extent.size;
}

static inline void enter_function(struct soft *soft)
{
	struct call_tracer *tracer = soft->call_tracer;
	struct call_stack *stack = tracer->stacks.running;

	if (tracer->extent.size)
		return;
	tracer->extent = locate(soft, tracer->pc);
	if (stack->arrival == ARRIVAL_UNWIND && tracer->pc == tracer->extent.start)
		stack->arrival = ARRIVAL_JUMP;
	call_stacks_arrive(&tracer->stacks, stack->arrival, tracer->extent.function);
	stack->arrival = ARRIVAL_JUMP;
}

/* Gives the running function all that has been spent up to these totals. */
static inline void charge(struct call_tracer *tracer, const uint64_t *totals)
{
	struct call_stack *stack = tracer->stacks.running;
	uint64_t *own = tracer->stacks.tree->nodes[stack->frames[stack->depth - 1].context].own;

	for (enum cost cost = 0; cost < COSTS; cost++) {
		const uint64_t spent = totals[cost] - tracer->charged[cost];

		own[cost] += spent;
		stack->spent[cost] += spent;
		tracer->charged[cost] = totals[cost];
	}
}

static inline void leave_function(struct call_tracer *tracer, uint64_t next, const uint64_t *totals)
{
	charge(tracer, totals);
	tracer->pc = next;
	tracer->extent.size = 0;
}

static uint64_t cycles_at(const struct soft *soft, const struct logged_branch *entry)
{
	const struct timing_core *core = soft->model;
	const uint32_t index = soft->call_tracer->first_outcome + entry->branches - 1;

	return core ? core->outcomes[index % OUTCOMES] / 2 / ISSUE_WIDTH -
			       core->collected[VPMU_EVENT_CYCLES] :
		      0;
}

static inline void take_branch(struct soft *soft, const struct logged_branch *entry)
{
	struct call_tracer *tracer = soft->call_tracer;

	enter_function(soft);
	if (JUMPS >> entry->kind & 1 && holds(tracer->extent, entry->to))
		return;
	leave_function(
		tracer, entry->to,
		(const uint64_t[]){ entry->retired, entry->branches, cycles_at(soft, entry) });
	if (entry->kind == VPMU_BRANCH_CALL || entry->kind == VPMU_BRANCH_IND_CALL)
		tracer->stacks.running->arrival = ARRIVAL_CALL;
	else if (entry->kind == VPMU_BRANCH_RET)
		tracer->stacks.running->arrival = ARRIVAL_RETURN;
	else if (entry->kind == VPMU_BRANCH_IND_JMP)
		tracer->stacks.running->arrival = ARRIVAL_UNWIND;
	else if (entry->kind == VPMU_BRANCH_OTHER)
		call_stacks_note_trap(&tracer->stacks);
}

void soft_trace_branches(struct soft *soft)
{
	for (uint32_t i = 0; i < soft->logged_branches; i++)
		take_branch(soft, &soft->branch_log[i]);
}

bool soft_in_one_function(struct soft *soft, uint64_t from, uint64_t to)
{
	return holds(locate(soft, from), to);
}

/* The model tells the time only of branches, so the cycles since the last go to the next function.
 */
void soft_trace_step(struct soft *soft, uint64_t from, uint64_t to)
{
	struct call_tracer *tracer = soft->call_tracer;

	if (soft_in_one_function(soft, from, to))
		return;
	soft_read_branch_log(soft);
	enter_function(soft);
	leave_function(tracer, to,
		       (const uint64_t[]){ soft_retired(soft, soft->left),
					   soft->pending[VPMU_EVENT_BRANCHES],
					   tracer->charged[COST_CYCLES] });
}

void soft_end_traced_run(struct soft *soft, uint64_t instructions, uint64_t cycles)
{
	struct call_tracer *tracer = soft->call_tracer;
	struct call_stack *stack = tracer->stacks.running;

	/* A string instruction can spend cycles and not retire. */
	if (instructions > tracer->charged[COST_INSTRUCTIONS] || (cycles && !stack->depth))
		enter_function(soft);
	if (stack->depth)
		charge(tracer, (const uint64_t[]){ instructions, soft->pending[VPMU_EVENT_BRANCHES],
						   cycles });
	if (soft->isa->mode(soft) == VPMU_MODE_USER)
		stack->place = soft->isa->place(soft);
}

void soft_begin_traced_run(struct soft *soft)
{
	struct call_tracer *tracer = soft->call_tracer;
	const struct soft_place place = soft->isa->place(soft);

	call_stacks_resume(&tracer->stacks, place);
	tracer->run++;
	tracer->pc = place.pc;
	tracer->first_outcome = soft->model ? soft->model->outcome_head : 0;
	tracer->extent.size = 0;
	memset(tracer->charged, 0, sizeof(tracer->charged));
}

void soft_engine_start_tracing(struct machine *machine, struct call_tree *tree,
			       struct code_locator locator)
{
	struct soft *soft = machine->engine_data;

	soft->call_tracer = g_new0(struct call_tracer, 1);
	soft->call_tracer->locator = locator;
	call_stacks_init(&soft->call_tracer->stacks, tree);
}

void soft_engine_stop_tracing(struct machine *machine)
{
	struct soft *soft = machine->engine_data;

	if (!soft->call_tracer)
		return;
	call_stacks_clear(&soft->call_tracer->stacks);
	g_clear_pointer(&soft->call_tracer, g_free);
	soft->traces_calls = false;
}
