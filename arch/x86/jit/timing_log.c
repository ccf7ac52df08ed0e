/* SPDX-License-Identifier: MIT */
/* Makes a block log what the timing model needs, and describes its record. */
#include "arch/x86/jit/builder.h"
#include "arch/x86/soft/uops.h"

static struct timed_op *timed_op_of(const struct builder *builder, const struct block_op *op)
{
	return &builder->jit->timing.ops[builder->jit->timing.op_count + (op - builder->ops)];
}

static int16_t add_slot(struct builder *builder, uint32_t size)
{
	builder->timed->record_size += (uint16_t)size;
	return (int16_t)-builder->timed->record_size;
}

static void emit_cursor(const struct builder *builder)
{
	emit_op(builder->out, HOST_LOAD, 8, REG_SCRATCH,
		host_absolute(&builder->frame->timing_cursor));
}

void emit_record_start(struct builder *builder)
{
	struct jit *jit = builder->jit;
	struct emitter *out = builder->out;
	const uint8_t *leave = jit->low->timed_blocks[0].code;

	builder->first_recorded_site = jit->site_count;
	builder->timed = &jit->low->timed_blocks[jit->timing.block_count++];
	*builder->timed =
		(struct timed_block){ leave, leave, timed_op_of(builder, builder->ops),
				      (uint32_t)(builder->page - jit->low->pages),
				      .op_count = (uint8_t)(builder->end - builder->ops) };
	for (const struct block_op *op = builder->ops; op < builder->end; op++)
		*timed_op_of(builder, op) =
			(struct timed_op){ x86_timing_op(&op->op), .offset = op->offset };
	emit_cursor(builder);
	emit_op_imm32(out, HOST_STORE_IMM32, 4, 0, host_memory(REG_SCRATCH, 0),
		      (uint32_t)(uintptr_t)&builder->timed->code);
	emit_op(out, HOST_STORE, 4, REG_BUDGET,
		host_memory(REG_SCRATCH, offsetof(struct record_header, budget)));
	emit_op(out, HOST_LEA, 8, REG_SCRATCH, host_memory(REG_SCRATCH, INT32_MAX));
	builder->record_size_at = out->at - sizeof(int32_t);
	emit_op(out, HOST_STORE, 8, REG_SCRATCH, host_absolute(&builder->frame->timing_cursor));
}

/* One address serves all the instructions whose accesses this one checks. */
void emit_record_address(struct builder *builder)
{
	int16_t slot = 0;

	for (const struct block_op *op = builder->now; op < builder->end; op++) {
		struct timed_op *timed = timed_op_of(builder, op);

		if ((op != builder->now && op->checked_by != builder->now) || !timed->op.access ||
		    timed->address_slot)
			continue;
		slot = slot ?: add_slot(builder, sizeof(uint64_t));
		timed->address_slot = slot;
		timed->displacement = (int16_t)op->displacement;
	}
	if (!slot)
		return;
	emit_cursor(builder);
	emit_op(builder->out, HOST_STORE, 8, REG_ADDRESS, host_memory(REG_SCRATCH, slot));
}

/* It copies in pieces that may overlap, and reads no byte outside the operand. */
void emit_record_store(struct builder *builder, int32_t displacement, uint32_t size)
{
	if (!(builder->mode & MODE_UNDOABLE))
		return;

	struct timed_op *timed = timed_op_of(builder, builder->now);
	const uint32_t piece = MIN(1U << (g_bit_storage(size) - 1), (uint32_t)sizeof(uint64_t));
	const int32_t slot = add_slot(builder, (uint32_t)(sizeof(uint64_t) + align_up(size, 8)));
	const struct host_operand address = host_memory(REG_SCRATCH, slot);
	struct emitter *out = builder->out;

	timed->undo_slot = (int16_t)slot;
	timed->undone_size = (uint8_t)size;
	timed->undo_displacement = (uint8_t)displacement;
	emit_cursor(builder);
	emit_op(out, HOST_STORE, 8, REG_ADDRESS, address);
	for (uint32_t done = 0; done < size; done += piece) {
		const int32_t start = (int32_t)MIN(done, size - piece);

		emit_op(out, piece == 1 ? HOST_MOVZX8 : HOST_LOAD, piece == 1 ? 4 : piece,
			REG_ADDRESS, host_memory(REG_ADDRESS, displacement + start));
		emit_op(out, HOST_STORE, piece == 1 ? 4 : piece, REG_ADDRESS,
			host_memory(REG_SCRATCH, slot + (int32_t)sizeof(uint64_t) + start));
		emit_op(out, HOST_LOAD, 8, REG_ADDRESS, address);
	}
}

static struct timed_op *describe_branch(const struct builder *builder)
{
	const struct x86_op *op = &builder->now->op;
	struct timed_op *timed = timed_op_of(builder, builder->now);

	timed->op.is_branch = true;
	timed->op.branch = x86_branch_kind(op) & 7U;
	timed->target = offset_after(builder->now) + (int32_t)op->immediates[0];
	return timed;
}

void emit_record_loop(struct builder *builder, bool taken)
{
	struct timed_op *timed = describe_branch(builder);

	if (!taken) {
		timed->branch_slot = add_slot(builder, 1);
		emit_cursor(builder);
	}
	emit_op(builder->out, HOST_STORE_IMM8, 4, 0, host_memory(REG_SCRATCH, timed->branch_slot));
	emit_byte(builder->out, taken);
}

void emit_record_branch(struct builder *builder)
{
	const struct x86_op *op = &builder->now->op;
	struct timed_op *timed = describe_branch(builder);

	if (op->is_relative && op->kind != KIND_JCC)
		return;
	timed->branch_slot = add_slot(builder, op->is_relative ? 1 : sizeof(uint64_t));
	emit_cursor(builder);
	if (op->is_relative)
		emit_op(builder->out, HOST_SETCC | (op->opcode & 0xf), 4, 0,
			host_memory(REG_SCRATCH, timed->branch_slot));
	else
		emit_op(builder->out, HOST_STORE, 8, REG_ADDRESS,
			host_memory(REG_SCRATCH, timed->branch_slot));
}

void finish_record(struct builder *builder)
{
	const uint32_t size = (uint32_t)align_up(
		builder->timed->record_size + sizeof(struct record_header), sizeof(uint64_t));

	builder->timed->record_size = (uint16_t)size;
	memcpy(builder->record_size_at, &size, sizeof(size));
	for (uint32_t i = builder->first_recorded_site; i < builder->jit->site_count; i++)
		builder->jit->sites[i].record_words = size / sizeof(uint64_t) & 0x1ffU;
	builder->jit->timing.op_count += builder->timed->op_count;
}

void emit_record_cut(struct jit *jit, const struct site *site)
{
	emit_op(&jit->cold, HOST_LOAD, 8, REG_SCRATCH,
		host_absolute(&jit->low->frame.timing_cursor));
	emit_op_imm32(&jit->cold, HOST_STORE_IMM32, 4, 0,
		      host_memory(REG_SCRATCH, -site->record_words * (int32_t)sizeof(uint64_t)),
		      jit_timing_cut(jit, site));
}
