/* SPDX-License-Identifier: MIT */
/*
 * Translates near branches. A direct one is linked to its target's block, and an indirect one goes
 * through the jump table. A jump to another page checks that it has found the right one.
 */
#include "arch/x86/jit/builder.h"

static struct site *add_branch_site(struct builder *builder, enum vpmu_branch_kind kind,
				    int32_t operand)
{
	struct site *site = add_site(builder, SITE_BRANCH);

	site->size = builder->now->op.size & 0xfU;
	site->branch = kind & 0xf;
	site->operand = operand;
	return site;
}

/* Most conditional ones are never taken, so they get their code only then. */
static void emit_far_link(struct builder *builder, enum host_condition condition, int32_t offset)
{
	struct site *site = add_site(builder, SITE_FAR_JCC);

	site->operand = offset;
	if (condition == ALWAYS)
		jit_emit_far_link(builder->jit, site, emit_exit_stub(builder, site));
	else
		emit_exit(builder, condition, site);
}

static const uint8_t *start_for(const struct builder *builder, enum flags_place flags)
{
	if (builder->entry.flags & flags)
		return builder->entry.code;
	return flags == FLAGS_IN_HOST ? builder->saving_entry : NULL;
}

void emit_goto(struct builder *builder, enum host_condition condition, int32_t offset)
{
	if ((uint32_t)offset >= GUEST_PAGE_SIZE)
		return emit_far_link(builder, condition, offset);

	const enum flags_place flags =
		flags_place_of(builder->has_saved_flags, builder->has_changed_flags);
	const uint8_t *known =
		offset == builder->ops[0].offset && builder->shares_checks ?
			start_for(builder, flags) :
			jit_known_block(builder->jit, builder->page, (uint32_t)offset, flags);

	if (known) {
		emit_jump(builder->out, condition, known);
		return;
	}

	struct site *site = add_site(builder, SITE_LINK);

	site->offset = (uint16_t)offset;
	emit_exit(builder, condition, site);
}

/* It changes no flag. An indirect branch's target is in REG_ADDRESS. */
static void emit_log(struct builder *builder, const struct site *site)
{
	const struct x86_op *op = &builder->now->op;
	const struct host_operand cursor = host_absolute(&builder->frame->branch_cursor);
	struct emitter *out = builder->out;

	emit_op(out, HOST_LOAD, 8, REG_SCRATCH, cursor);
	emit_op_imm32(out, HOST_STORE_IMM32, 4, 0, host_memory(REG_SCRATCH, 0),
		      site_number(builder, site) |
			      (op->kind == KIND_JCC ? 0 : SITE_MARK | SITE_UNCONDITIONAL));
	/* One that leads to the next instruction counts as not taken. */
	if (op->kind == KIND_JCC && op->immediates[0])
		emit_op(out, HOST_SETCC | (op->opcode & 0xf), 4, 0, host_memory(REG_SCRATCH, 3));
	emit_op(out, HOST_STORE, 4, REG_BUDGET,
		host_memory(REG_SCRATCH, offsetof(struct branch_entry, budget)));
	if (op->kind == KIND_JCC && !(builder->mode & (MODE_TRACES_CALLS | MODE_TIMED))) {
		emit_op(out, HOST_STORE_IMM32, 2, 0,
			host_memory(REG_SCRATCH, offsetof(struct branch_entry, end_in_page)));
		emit_value(out, (uint64_t)offset_after(builder->now), 2);
	}
	if (!op->is_relative)
		emit_op(out, HOST_STORE, 8, REG_ADDRESS,
			host_memory(REG_SCRATCH, offsetof(struct branch_log, targets)));
	emit_op(out, HOST_LEA, 8, REG_SCRATCH,
		host_memory(REG_SCRATCH, sizeof(struct branch_entry)));
	emit_op(out, HOST_STORE, 8, REG_SCRATCH, cursor);
}

/* The host fuses a comparison with the jump that follows it, so no count may come between them. */
void count_before_comparison(struct builder *builder)
{
	emit_count(builder->out, builder->uncounted + 2U, 1);
	builder->has_counted_branch = true;
}

static void retire(struct builder *builder)
{
	if (builder->now->op.kind == KIND_JCC)
		regain_flags(builder);
	if (!builder->has_counted_branch)
		emit_count(builder->out, builder->uncounted + 1U, 1);
	builder->has_counted_branch = false;
	builder->uncounted = 0;
}

static void push_return_address(struct builder *builder)
{
	const struct host_operand top = emit_access(builder, stack_access(builder, true));

	emit_page_address(builder, builder->out, REG_SCRATCH, offset_after(builder->now));
	emit_op(builder->out, HOST_STORE, builder->word, REG_SCRATCH, top);
	emit_stack_move(builder, RSP, -(int32_t)builder->word);
}

bool leaves_traced_function(const struct builder *builder, int32_t from, int32_t to)
{
	const uint64_t page = builder->page->address;

	return builder->mode & MODE_TRACES_CALLS &&
	       !soft_in_one_function(&builder->jit->soft, page + (uint64_t)from,
				     page + (uint64_t)(int64_t)to);
}

static bool must_log_direct(const struct builder *builder, int32_t target)
{
	const struct block_op *now = builder->now;

	if (builder->mode & (now->op.kind == KIND_CALL ? MODE_HAS_BRANCH_LOG : MODE_LOGS_BRANCHES))
		return true;
	return leaves_traced_function(builder, now->offset, target) ||
	       (now->op.kind == KIND_JCC &&
		leaves_traced_function(builder, now->offset, offset_after(now)));
}

static void translate_direct(struct builder *builder)
{
	const struct x86_op *op = &builder->now->op;
	const int32_t target = offset_after(builder->now) + (int32_t)op->immediates[0];

	if (op->kind == KIND_CALL)
		push_return_address(builder);
	retire(builder);
	if (builder->timed)
		emit_record_branch(builder);
	if (must_log_direct(builder, target))
		emit_log(builder, add_branch_site(builder, x86_branch_kind(op), target));
	emit_goto(builder, op->kind == KIND_JCC ? op->opcode & 0xf : ALWAYS, target);
}

void translate_loop(struct builder *builder)
{
	const struct x86_op *op = &builder->now->op;
	const bool counts = op->mnemonic == ZYDIS_MNEMONIC_LOOP;
	struct emitter *out = builder->out;

	retire(builder);
	if (counts)
		emit_op(out, HOST_LEA, 8, RCX, host_memory(RCX, -1));
	if (builder->timed)
		emit_record_loop(builder, false);

	uint8_t *if_not_zero = emit_jump_unless_rcx_zero(out, out->at);
	uint8_t *if_zero = emit_jump(out, ALWAYS, out->at);

	patch_jump(counts ? if_not_zero : if_zero, out->at);
	if (builder->timed)
		emit_record_loop(builder, true);
	emit_goto(builder, ALWAYS, offset_after(builder->now) + (int32_t)op->immediates[0]);
	patch_jump(counts ? if_zero : if_not_zero, out->at);
}

/* Leaves the target in REG_ADDRESS, and returns what it has added to RSP. */
static int32_t find_target(struct builder *builder)
{
	const struct x86_op *op = &builder->now->op;
	const struct host_operand kept = host_absolute(&builder->frame->temporary);
	const int32_t word = (int32_t)builder->word;
	struct host_operand source = gpr_of(builder, op->fields[FIELD_RM]);

	if (op->kind == KIND_RET) {
		const int32_t released = word + (uint16_t)op->immediates[0];

		emit_op(builder->out, HOST_LOAD, builder->word, REG_ADDRESS,
			emit_access(builder, stack_access(builder, false)));
		emit_stack_move(builder, RSP, released);
		return released;
	}
	if (op->has_memory)
		source = emit_access(builder, operand_access(op));
	if (op->kind == KIND_CALL) {
		if (op->has_memory || op->fields[FIELD_RM] == RSP) {
			emit_op(builder->out, HOST_LOAD, builder->word, REG_SCRATCH, source);
			emit_op(builder->out, HOST_STORE, 8, REG_SCRATCH, kept);
			source = kept;
		}
		push_return_address(builder);
	}
	emit_op(builder->out, HOST_LOAD, builder->word, REG_ADDRESS, source);
	return op->kind == KIND_CALL ? -word : 0;
}

void translate_branch(struct builder *builder)
{
	if (builder->now->op.is_relative)
		return translate_direct(builder);

	const int32_t stack_move = find_target(builder);

	release_flags(builder);
	retire(builder);
	if (builder->timed)
		emit_record_branch(builder);

	const struct site *site =
		add_branch_site(builder, x86_branch_kind(&builder->now->op), stack_move);

	if (builder->mode & MODE_HAS_BRANCH_LOG)
		emit_log(builder, site);
	emit_op_imm32(builder->out, HOST_STORE_IMM32, 4, 0, host_absolute(&builder->frame->site),
		      site_number(builder, site));
	jit_emit_table_jump(builder->jit, builder->out, builder->mode, 0);
}
