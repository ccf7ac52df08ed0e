/* SPDX-License-Identifier: MIT */
/*
 * Compiles timing_execute() for the instructions of a block. It leaves out each comparison and
 * store that cannot change a time, so the result is the same to the slot.
 */
#include "arch/x86/jit/jit.h"
#include "arch/x86/jit/timing_routines.h"

/* As timing_routines.S has them. */
#define REG_CORE       RBX
#define REG_LOG	       RBP
#define REG_BIAS       9
#define REG_HISTORY    11
#define REG_DISPATCHED 12
#define REG_RETIRED    13
#define REG_UOPS       14
#define REG_PAGE       15

#define BIT_OF(reg) (UINT64_C(1) << (reg))

/* A jump to code that is yet to be written, and what was pending there. */
struct detour {
	const struct timed_op *op;
	uint8_t *jump;
	uint32_t slots, uops;
	bool taken;
};

/* The same to a call of a routine, for what a fragment does not do. */
struct slow_path {
	uint8_t *jump;
	const uint8_t *resume;
	uint32_t routine;
};

struct compiler {
	struct emitter *out;
	const uint8_t *routines;
	const struct code_page *page;
	const struct timed_op *end;
	uint32_t slots, uops; /* that their registers have yet to get */
	uint64_t in_rax;      /* the registers whose time RAX has */
	/* No earlier than this many slots after REG_DISPATCHED; 0 if unknown. */
	uint32_t earliest[TIMING_REGISTERS];
	struct detour detours[2 * MAX_BLOCK_OPS];
	/* For an instruction's load, store and return, and the line on each of its two ways. */
	struct slow_path slow_paths[5 * MAX_BLOCK_OPS];
	uint32_t detour_count, slow_path_count;
};

static struct host_operand in_core(size_t offset)
{
	return host_memory(REG_CORE, (int32_t)offset - CORE_POINTER_SHIFT);
}

static struct host_operand ready(uint8_t reg)
{
	return in_core(reg * sizeof(uint64_t));
}

static uint64_t bits_of(const uint8_t *registers, size_t count)
{
	uint64_t bits = 0;

	for (size_t i = 0; i < count; i++)
		bits |= BIT_OF(registers[i]);
	return bits & ~BIT_OF(TIMING_NOTHING);
}

#define BITS_OF(registers) bits_of(registers, G_N_ELEMENTS(registers))

static void emit_later(struct emitter *out, int reg, int other)
{
	emit_op(out, HOST_CMP, 8, reg, host_register(other));
	emit_op(out, HOST_CMOVB, 8, reg, host_register(other));
}

/* A host forwards a store much sooner to a plain load than to any other instruction. */
static void emit_wait(struct emitter *out, int reg, uint8_t awaited)
{
	emit_op(out, HOST_LOAD, 8, RDX, ready(awaited));
	emit_later(out, reg, RDX);
}

static void emit_add(struct emitter *out, int reg, int32_t amount)
{
	if (amount)
		emit_op(out, HOST_LEA, 8, reg, host_memory(reg, amount));
}

static void call(struct compiler *compiler, uint32_t routine)
{
	emit_call(compiler->out, compiler->routines + (size_t)routine * ROUTINE_SIZE);
	compiler->in_rax = 0;
}

static void emit_fragment(const struct compiler *compiler, const struct timing_fragment *fragment)
{
	compiler->out->at = mempcpy(compiler->out->at, fragment->code, fragment->size);
}

/* If `test` leaves ZF set, `rest` follows, which may be NULL. Otherwise the routine does. */
static void emit_common_case(struct compiler *compiler, const struct timing_fragment *test,
			     const struct timing_fragment *rest, uint32_t routine)
{
	struct emitter *out = compiler->out;

	emit_fragment(compiler, test);

	uint8_t *jump = emit_jump(out, IF_NOT_ZERO, out->at);

	if (rest)
		emit_fragment(compiler, rest);
	compiler->slow_paths[compiler->slow_path_count++] =
		(struct slow_path){ jump, out->at, routine };
	compiler->in_rax = 0;
}

static void emit_slow_path(struct compiler *compiler, const struct slow_path *path)
{
	patch_jump(path->jump, compiler->out->at);
	call(compiler, path->routine);
	emit_jump(compiler->out, ALWAYS, path->resume);
}

static void emit_place(const struct compiler *compiler, int32_t offset)
{
	emit_op(compiler->out, HOST_LOAD, 8, RSI, host_absolute(&compiler->page->address));
	emit_add(compiler->out, RSI, offset);
}

static void emit_data_address(const struct compiler *compiler, const struct timed_op *op)
{
	emit_op(compiler->out, HOST_LOAD, 8, RSI, host_memory(REG_LOG, op->address_slot));
	emit_add(compiler->out, RSI, op->displacement);
}

/* Before anything that reads or moves the time of dispatch. */
static void flush_slots(struct compiler *compiler)
{
	emit_add(compiler->out, REG_DISPATCHED, (int32_t)compiler->slots);
	compiler->slots = 0;
	memset(compiler->earliest, 0, sizeof(compiler->earliest));
}

static void flush_counts(struct compiler *compiler)
{
	flush_slots(compiler);
	emit_add(compiler->out, REG_UOPS, (int32_t)compiler->uops);
	compiler->uops = 0;
}

static uint32_t earliest_of(const struct compiler *compiler, uint64_t registers)
{
	uint32_t earliest = 0;

	for (; registers; registers &= registers - 1)
		earliest = MAX(earliest, compiler->earliest[__builtin_ctzll(registers)]);
	return earliest;
}

static void emit_waits(const struct compiler *compiler, uint64_t registers)
{
	for (; registers; registers &= registers - 1)
		emit_wait(compiler->out, RAX, (uint8_t)__builtin_ctzll(registers));
}

/* RAX gets the latest of the registers and dispatch. */
static void emit_start(struct compiler *compiler, uint64_t registers)
{
	const bool is_after_dispatch = earliest_of(compiler, registers) >= compiler->slots;
	const struct host_operand dispatch = host_memory(REG_DISPATCHED, (int32_t)compiler->slots);

	if (registers & compiler->in_rax) {
		registers &= ~compiler->in_rax;
		if (!is_after_dispatch) {
			emit_op(compiler->out, HOST_LEA, 8, RCX, dispatch);
			emit_later(compiler->out, RAX, RCX);
		}
	} else if (is_after_dispatch) {
		emit_op(compiler->out, HOST_LOAD, 8, RAX,
			ready((uint8_t)__builtin_ctzll(registers)));
		registers &= registers - 1;
	} else {
		emit_op(compiler->out, HOST_LEA, 8, RAX, dispatch);
	}
	emit_waits(compiler, registers);
}

static void emit_unit(const struct compiler *compiler, const struct timing_op *op)
{
	struct emitter *out = compiler->out;

	emit_op(out, HOST_LEA, 8, RCX, host_memory(REG_DISPATCHED, (int32_t)compiler->slots));
	emit_wait(out, RCX, op->unit);
	emit_later(out, RAX, RCX);
	emit_add(out, RCX, op->occupancy);
	emit_op(out, HOST_STORE, 8, RCX, ready(op->unit));
}

static bool ends_line(const struct timed_op *op)
{
	return ((op->offset + op->op.size) ^ op->offset) >> LINE_SHIFT;
}

static uint64_t all_sources(const struct timing_op *op)
{
	return BITS_OF(op->sources) | BITS_OF(op->address_sources);
}

/* Whether a later instruction is sure to finish no sooner, before anything asks what has retired.
 */
static bool is_outlasted(const struct compiler *compiler, const struct timed_op *op)
{
	const bool is_instant = !all_sources(&op->op) && !op->op.latency && !op->op.access &&
				op->op.unit == TIMING_NOTHING;
	uint64_t results = BITS_OF(op->op.targets);

	for (; op + 1 < compiler->end && !op->op.is_branch && !op->op.serializes && !ends_line(op);
	     op++) {
		const struct timing_op *next = &op[1].op;

		if (is_instant ||
		    (all_sources(next) & results && !(next->access & TIMING_PREFETCHES)))
			return true;
		results &= ~BITS_OF(next->targets);
	}
	return false;
}

static bool is_overwritten(const struct compiler *compiler, const struct timed_op *op, uint8_t reg)
{
	while (!op->op.is_branch && ++op < compiler->end && !(all_sources(&op->op) & BIT_OF(reg)))
		if (BITS_OF(op->op.targets) & BIT_OF(reg))
			return true;
	return false;
}

/* Leaves in RAX the time at which the instruction finishes, and gives the earliest it can be. */
static uint32_t emit_finish(struct compiler *compiler, const struct timed_op *timed)
{
	const struct timing_op *op = &timed->op;
	const uint64_t sources = BITS_OF(op->sources);
	uint32_t earliest = MAX(compiler->slots, earliest_of(compiler, sources));
	uint32_t latency = (uint32_t)SLOTS(op->latency);

	if (op->access & (TIMING_LOADS | TIMING_PREFETCHES)) {
		emit_start(compiler, BITS_OF(op->address_sources));
		emit_data_address(compiler, timed);
		emit_common_case(compiler, &timing_find_load, &timing_hit_load, ROUTINE_LOAD);
	}
	if (!(op->access & TIMING_LOADS)) {
		emit_start(compiler, op->access & TIMING_PREFETCHES ? sources : all_sources(op));
	} else {
		earliest = MAX(earliest, compiler->slots + (uint32_t)SLOTS(L1_LATENCY));
		if (sources || op->unit != TIMING_NOTHING)
			emit_add(compiler->out, RAX, SLOTS(L1_LATENCY));
		else
			latency += SLOTS(L1_LATENCY);
		emit_waits(compiler, sources);
	}
	if (op->unit != TIMING_NOTHING)
		emit_unit(compiler, op);
	emit_add(compiler->out, RAX, (int32_t)latency);
	return earliest + (uint32_t)SLOTS(op->latency);
}

static bool is_predicted(const struct timing_op *op)
{
	return op->is_branch && op->branch != VPMU_BRANCH_JMP && op->branch != VPMU_BRANCH_CALL;
}

static void emit_execution(struct compiler *compiler, const struct timed_op *timed)
{
	const struct timing_op *op = &timed->op;
	const uint64_t targets = BITS_OF(op->targets);
	const bool retires_later =
		op->access & TIMING_STORES || is_predicted(op) || is_outlasted(compiler, timed);

	compiler->slots += op->uops;
	compiler->uops += op->uops;
	if (retires_later && !targets && !op->access && !op->is_branch &&
	    op->unit == TIMING_NOTHING)
		return;

	const uint32_t earliest = emit_finish(compiler, timed);

	compiler->in_rax = targets;
	for (uint64_t left = targets; left; left &= left - 1) {
		const uint8_t reg = (uint8_t)__builtin_ctzll(left);

		compiler->earliest[reg] = earliest;
		if (!is_overwritten(compiler, timed, reg))
			emit_op(compiler->out, HOST_STORE, 8, RAX, ready(reg));
	}
	if (!retires_later)
		emit_later(compiler->out, REG_RETIRED, RAX);
	if (op->access & TIMING_STORES) {
		emit_data_address(compiler, timed);
		emit_common_case(compiler, &timing_find_store, &timing_hit_store, ROUTINE_STORE);
	}
	if (op->serializes) {
		flush_slots(compiler);
		emit_later(compiler->out, REG_DISPATCHED, REG_RETIRED);
	}
}

static void emit_next_record(struct compiler *compiler)
{
	flush_counts(compiler);
	emit_op(compiler->out, HOST_LOAD, 4, RAX, host_memory(REG_LOG, 0));
	emit_op(compiler->out, HOST_GROUP_JMP, 4, GROUP_JMP, host_memory(RAX, 0));
}

static void emit_outcome(struct compiler *compiler)
{
	if (compiler->page->mode & MODE_HAS_BRANCH_LOG)
		call(compiler, ROUTINE_OUTCOME);
}

/* With the line's number in RSI. */
static void emit_begin_line(struct compiler *compiler)
{
	compiler->slots += FETCH_GAP_SLOTS;
	compiler->uops += 1 << LINES_SHIFT;
	flush_counts(compiler);
	emit_common_case(compiler, &timing_begin_line, NULL, ROUTINE_FETCH);
}

static void emit_begin_line_at(struct compiler *compiler, int32_t offset)
{
	emit_op(compiler->out, HOST_LEA, 8, RSI, host_memory(REG_PAGE, offset >> LINE_SHIFT));
	emit_begin_line(compiler);
}

static void emit_straight_on(struct compiler *compiler, const struct timed_op *op)
{
	if (ends_line(op))
		emit_begin_line_at(compiler, op->offset + op->op.size);
}

/* Most branches go the way of a strong bias. For the others, emit_detour() calls the predictor. */
static void emit_direction(struct compiler *compiler, const struct timed_op *op, bool taken)
{
	struct emitter *out = compiler->out;

	emit_op(out, HOST_GROUP_IMM8, 4, GROUP_CMP,
		host_memory(REG_BIAS, CORE_BIAS - CORE_POINTER_SHIFT + op->offset));
	emit_byte(out, (uint8_t)(taken ? STRONG_BIAS : -STRONG_BIAS));
	compiler->detours[compiler->detour_count++] =
		(struct detour){ op, emit_jump(out, IF_NOT_ZERO, out->at), compiler->slots,
				 .taken = taken };
	compiler->in_rax = 0;
	memset(compiler->earliest, 0, sizeof(compiler->earliest));
}

static void emit_detour(struct compiler *compiler, const struct detour *detour)
{
	patch_jump(detour->jump, compiler->out->at);
	emit_add(compiler->out, REG_DISPATCHED, (int32_t)detour->slots);
	emit_place(compiler, detour->op->offset);
	call(compiler, detour->taken ? ROUTINE_TAKEN : ROUTINE_NOT_TAKEN);
	emit_add(compiler->out, REG_DISPATCHED, -(int32_t)detour->slots);
	emit_jump(compiler->out, ALWAYS, detour->jump + sizeof(int32_t));
}

static void emit_not_taken(struct compiler *compiler, const struct timed_op *op)
{
	emit_direction(compiler, op, false);
	emit_outcome(compiler);
	emit_straight_on(compiler, op);
}

static bool is_direct(const struct timing_op *op)
{
	return op->branch == VPMU_BRANCH_JCC || op->branch == VPMU_BRANCH_JMP ||
	       op->branch == VPMU_BRANCH_CALL;
}

static void emit_jump_away(struct compiler *compiler, const struct timed_op *op)
{
	struct emitter *out = compiler->out;

	emit_outcome(compiler);
	if (is_direct(&op->op)) {
		emit_op(out, HOST_LEA, 8, REG_HISTORY,
			(struct host_operand){
				.base = -1,
				REG_HISTORY,
				2,
				(int32_t)timing_footprint(op->offset, (uint64_t)op->target) });
		emit_begin_line_at(compiler, op->target);
	} else {
		emit_op(out, HOST_LOAD, 8, RSI, host_memory(REG_LOG, op->branch_slot));
		emit_shift(out, GROUP_SHR, 8, RSI, LINE_SHIFT);
		emit_begin_line(compiler);
	}
	emit_next_record(compiler);
}

static void emit_unconditional(struct compiler *compiler, const struct timed_op *op)
{
	if (is_predicted(&op->op)) {
		flush_slots(compiler);
		emit_op(compiler->out, HOST_LOAD, 8, RDI, host_memory(REG_LOG, op->branch_slot));
		if (op->op.branch == VPMU_BRANCH_RET) {
			emit_common_case(compiler, &timing_pop_return, NULL, ROUTINE_MISPREDICT);
		} else {
			emit_place(compiler, op->offset);
			call(compiler, ROUTINE_INDIRECT);
		}
	}
	if (op->op.branch == VPMU_BRANCH_CALL || op->op.branch == VPMU_BRANCH_IND_CALL) {
		emit_place(compiler, op->offset + op->op.size);
		emit_fragment(compiler, &timing_push_return);
	}
	emit_jump_away(compiler, op);
}

static struct detour emit_conditional(struct compiler *compiler, const struct timed_op *op)
{
	struct emitter *out = compiler->out;

	emit_later(out, REG_RETIRED, RAX);
	emit_op(out, HOST_GROUP_IMM8, 4, GROUP_CMP, host_memory(REG_LOG, op->branch_slot));
	emit_byte(out, 0);

	const struct detour exit = { op, emit_jump(out, IF_NOT_ZERO, out->at), compiler->slots,
				     compiler->uops, true };

	emit_not_taken(compiler, op);
	return exit;
}

static void emit_side_exit(struct compiler *compiler, const struct detour *exit)
{
	patch_jump(exit->jump, compiler->out->at);
	compiler->slots = exit->slots;
	compiler->uops = exit->uops;
	if (exit->op->target == exit->op->offset + exit->op->op.size) {
		emit_not_taken(compiler, exit->op);
		emit_next_record(compiler);
	} else {
		emit_direction(compiler, exit->op, true);
		emit_jump_away(compiler, exit->op);
	}
}

static void emit_page(const struct compiler *compiler, const struct timed_block *block)
{
	struct emitter *out = compiler->out;
	bool has_conditional = false;

	for (const struct timed_op *op = block->ops; op < compiler->end; op++)
		has_conditional |= op->op.is_branch && op->op.branch == VPMU_BRANCH_JCC;
	emit_op(out, HOST_LOAD, 8, REG_PAGE, host_absolute(&compiler->page->address));
	if (has_conditional) {
		G_STATIC_ASSERT(BIAS_ENTRIES == 1 << 16);
		emit_op(out, HOST_MOVZX16, 4, REG_BIAS, host_register(REG_PAGE));
		emit_op(out, HOST_ADD, 8, REG_BIAS, host_register(REG_CORE));
	}
	emit_shift(out, GROUP_SHR, 8, REG_PAGE, LINE_SHIFT);
}

/* The most by which a record can put retirement or dispatch off. */
static int32_t longest_time(const struct timed_block *block)
{
	uint64_t slots = MAX_FETCH_SLOTS + SLOTS(MISPREDICT_PENALTY);

	for (const struct timed_op *op = block->ops; op < block->ops + block->op_count; op++)
		slots += op->op.uops + op->op.occupancy + SLOTS(op->op.latency) +
			 (op->op.access ? MAX_ACCESS_SLOTS : 0) +
			 (op->op.is_branch ? SLOTS(MISPREDICT_PENALTY + 1) : 0) +
			 (ends_line(op) ? MAX_FETCH_SLOTS : 0);
	return (int32_t)(slots + MAX_FETCH_SLOTS);
}

/* Near a limit, the record is left to the interpreter. */
static void emit_limit_check(const struct compiler *compiler, const struct timed_block *block)
{
	struct emitter *out = compiler->out;

	emit_op(out, HOST_LEA, 8, RAX, host_memory(REG_RETIRED, longest_time(block)));
	emit_op(out, HOST_CMP, 8, RAX, in_core(offsetof(struct timing_core, safe_until)));
	emit_jump(out, IF_ABOVE, compiler->routines + (size_t)ROUTINE_LEAVE * ROUTINE_SIZE);
}

void jit_timing_compile(struct jit *jit, struct timed_block *block)
{
	const struct code_page *page = &jit->low->pages[block->page];
	struct emitter *out = &jit->cold;
	struct compiler compiler = { out, jit->timing.routines, page,
				     .end = block->ops + block->op_count };
	const struct timing_op *last = &compiler.end[-1].op;
	struct detour exits[MAX_BLOCK_OPS];
	uint32_t exit_count = 0;

	block->code = executable_of(jit, out->at);
	if (page->mode & MODE_UNDOABLE)
		emit_limit_check(&compiler, block);
	emit_page(&compiler, block);
	emit_add(out, REG_LOG, block->record_size);
	for (const struct timed_op *op = block->ops; op < compiler.end; op++) {
		emit_execution(&compiler, op);
		if (!op->op.is_branch)
			emit_straight_on(&compiler, op);
		else if (op->op.branch == VPMU_BRANCH_JCC)
			exits[exit_count++] = emit_conditional(&compiler, op);
		else
			emit_unconditional(&compiler, op);
	}
	if (!last->is_branch || last->branch == VPMU_BRANCH_JCC)
		emit_next_record(&compiler);
	while (exit_count)
		emit_side_exit(&compiler, &exits[--exit_count]);
	for (uint32_t i = 0; i < compiler.detour_count; i++)
		emit_detour(&compiler, &compiler.detours[i]);
	for (uint32_t i = 0; i < compiler.slow_path_count; i++)
		emit_slow_path(&compiler, &compiler.slow_paths[i]);
}

/* Block 0 stands for the end of the log. */
void jit_timing_flush(struct jit *jit)
{
	struct jit_timing *timing = &jit->timing;

	jit->cold.at = (uint8_t *)align_up((uintptr_t)jit->cold.at, ROUTINE_ALIGNMENT);
	timing->routines = jit->cold.at;
	jit->cold.at = mempcpy(jit->cold.at, timing_routines, sizeof(timing_routines));
	timing->block_count = 1;
	timing->op_count = 0;
	jit->low->timed_blocks[0].code =
		executable_of(jit, timing->routines + (size_t)ROUTINE_LEAVE * ROUTINE_SIZE);
}
