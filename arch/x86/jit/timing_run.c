/* SPDX-License-Identifier: MIT */
/* Has the timing model read the log, and undoes the log if it has run past a limit. */
#include "arch/x86/jit/jit.h"
#include "arch/x86/jit/timing_routines.h"

/* A record has only 32 bits of the budget. */
G_STATIC_ASSERT(MAX_TIMED_BUDGET < 1 << (32 - BUDGET_SHIFT) &&
		MAX_LOGGED_BUDGET <= MAX_TIMED_BUDGET);

#define RUNS_BEFORE_COMPILING 8

static struct timed_block *block_of(const uint8_t *record)
{
	return (struct timed_block *)(uintptr_t)align_down(
		((const struct record_header *)record)->code, sizeof(struct timed_block));
}

static uint32_t budget_before(const uint8_t *record)
{
	return ((const struct record_header *)record)->budget >> BUDGET_SHIFT;
}

static uint8_t *after(uint8_t *record)
{
	return record + block_of(record)->record_size;
}

static uint32_t instructions_in(uint8_t *record)
{
	return budget_before(record) - budget_before(after(record));
}

static uint64_t slot_value(const uint8_t *end, int32_t slot)
{
	uint64_t value;

	memcpy(&value, end + slot, sizeof(value));
	return value;
}

uint32_t jit_timing_cut(const struct jit *jit, const struct site *site)
{
	uint8_t *record = (uint8_t *)(uintptr_t)jit->low->frame.timing_cursor -
			  site->record_words * sizeof(uint64_t);

	return ((struct record_header *)record)->code =
		       (uint32_t)(uintptr_t)&block_of(record)->leave;
}

void jit_timing_checkpoint(struct x86_cpu *cpu, bool with_fpu)
{
	struct jit *jit = jit_of(cpu->soft);
	struct checkpoint *checkpoint = jit->timing.checkpoint;
	const struct jit_frame *frame = &jit->low->frame;

	if (with_fpu)
		memcpy(checkpoint->fpu, &cpu->fpu,
		       x86_xsave_size(x86_level_components(jit->level)));
	memcpy(checkpoint->gprs, cpu->gprs, sizeof(cpu->gprs));
	checkpoint->rip = cpu->rip;
	checkpoint->rflags = frame->system_flags | (cpu->rflags & X86_ARITHMETIC_FLAGS);
	checkpoint->budget = frame->budget;
}

static void undo_stores(const struct jit *jit, const uint8_t *end)
{
	g_autoptr(GPtrArray) records = g_ptr_array_sized_new(MAX_TIMED_BUDGET);

	for (uint8_t *record = jit->timing.log; record < end; record = after(record))
		g_ptr_array_add(records, record);
	for (guint i = records->len; i--;) {
		uint8_t *record = records->pdata[i];
		const struct timed_op *ops = block_of(record)->ops;

		for (const struct timed_op *op = ops + instructions_in(record); op-- > ops;)
			if (op->undone_size)
				memcpy((uint8_t *)(uintptr_t)slot_value(after(record),
									op->undo_slot) +
					       op->undo_displacement,
				       after(record) + op->undo_slot + sizeof(uint64_t),
				       op->undone_size);
	}
}

static void return_to_checkpoint(struct x86_cpu *cpu, bool with_fpu)
{
	struct jit *jit = jit_of(cpu->soft);
	const struct checkpoint *checkpoint = jit->timing.checkpoint;
	struct jit_frame *frame = &jit->low->frame;

	undo_stores(jit, (const uint8_t *)(uintptr_t)frame->timing_cursor);
	if (with_fpu)
		memcpy(&cpu->fpu, checkpoint->fpu,
		       x86_xsave_size(x86_level_components(jit->level)));
	memcpy(cpu->gprs, checkpoint->gprs, sizeof(cpu->gprs));
	cpu->rip = checkpoint->rip;
	cpu->rflags = checkpoint->rflags;
	frame->system_flags = checkpoint->rflags & ~X86_ARITHMETIC_FLAGS;
	frame->budget = checkpoint->budget;
	frame->timing_cursor = (uintptr_t)jit->timing.log;
}

static uint64_t next_address(const struct timed_op *op, uint64_t page, const uint8_t *end)
{
	if (op->op.branch == VPMU_BRANCH_JCC)
		return page +
		       (uint64_t)(end[op->branch_slot] ? op->target : op->offset + op->op.size);
	return op->branch_slot ? slot_value(end, op->branch_slot) : page + (uint64_t)op->target;
}

/* Gives how many of its instructions it took to reach a limit, or 0. */
static uint32_t interpret(const struct jit *jit, struct timing_core *core, uint8_t *record)
{
	const struct timed_block *block = block_of(record);
	const uint64_t page = jit->low->pages[block->page].address;
	const uint32_t count = instructions_in(record);
	const uint8_t *end = after(record);

	for (uint32_t i = 0; i < count; i++) {
		const struct timed_op *op = &block->ops[i];

		timing_execute(core, &op->op,
			       &(struct timing_run){ page + op->offset,
						     slot_value(end, op->address_slot) +
							     (uint64_t)op->displacement,
						     next_address(op, page, end) });
		if (timing_has_reached_limit(core))
			return i + 1;
	}
	return 0;
}

static uint8_t *run_compiled(struct timing_core *core, const uint8_t *record)
{
	const uint64_t before =
		core->totals[VPMU_EVENT_SLOTS_RETIRING] % ((uint64_t)2 * WINDOW_UOPS);
	uint64_t counts = before;
	uint8_t *next = timing_run_records(core, record, &counts);

	core->totals[VPMU_EVENT_SLOTS_RETIRING] += counts % (1 << LINES_SHIFT) - before;
	core->totals[VPMU_EVENT_SLOTS_FRONTEND] += (counts >> LINES_SHIFT) * FETCH_GAP_SLOTS;
	core->fetches += counts >> LINES_SHIFT;
	return next;
}

static void count_run(struct jit *jit, struct timed_block *block)
{
	if (block->code == block->leave && ++block->runs >= RUNS_BEFORE_COMPILING &&
	    jit->timing.compiles && jit_cache_has_room(jit))
		jit_timing_compile(jit, block);
}

uint32_t jit_timing_read_log(struct x86_cpu *cpu, bool with_fpu)
{
	struct jit *jit = jit_of(cpu->soft);
	const struct jit_frame *frame = &jit->low->frame;
	struct timing_core *core = cpu->soft->model;
	uint8_t *end = (uint8_t *)(uintptr_t)frame->timing_cursor;

	*(struct record_header *)end =
		(struct record_header){ (uint32_t)(uintptr_t)&jit->low->timed_blocks[0].code,
					(uint32_t)frame->budget };
	timing_renew_safe_time(core);
	for (uint8_t *record = jit->timing.log; (record = run_compiled(core, record)) < end;
	     record = after(record)) {
		const uint32_t to_limit = interpret(jit, core, record);

		if (to_limit) {
			return_to_checkpoint(cpu, with_fpu);
			return (uint32_t)(frame->budget >> BUDGET_SHIFT) - budget_before(record) +
			       to_limit;
		}
		count_run(jit, block_of(record));
	}
	return 0;
}
