/* SPDX-License-Identifier: MIT */
/* Keeps track of the counts and flags within a block, so that it can be left before any
 * instruction. */
#include "arch/x86/jit/builder.h"

struct site *add_site(struct builder *builder, enum site_kind kind)
{
	struct jit *jit = builder->jit;
	struct site *site = &jit->sites[jit->site_count++];

	*site = (struct site){
		.code = offset_in_buffer(builder, builder->out->at),
		.page = (uint32_t)(builder->page - jit->low->pages) % MAX_CODE_PAGES,
		.offset = builder->now->offset,
		.dead_flags = X86_ARITHMETIC_FLAGS & ~builder->now->live_flags,
		.kind = (uint8_t)kind,
		.uncounted = builder->uncounted,
		.logged_accesses = builder->logged_accesses & 3U,
		.has_saved_flags = builder->has_saved_flags,
		.has_changed_flags = builder->has_changed_flags,
	};
	return site;
}

uint32_t site_number(const struct builder *builder, const struct site *site)
{
	return (uint32_t)(site - builder->jit->sites);
}

static void emit_leave(struct builder *builder, struct emitter *out, const struct site *site)
{
	emit_op_imm32(out, HOST_STORE_IMM32, 4, 0, host_absolute(&builder->frame->site),
		      site_number(builder, site));
	emit_jump(out, ALWAYS, builder->jit->exit);
}

uint8_t *emit_exit_stub(struct builder *builder, const struct site *site)
{
	uint8_t *stub = builder->jit->cold.at;

	emit_leave(builder, &builder->jit->cold, site);
	return stub;
}

void emit_exit(struct builder *builder, enum host_condition condition, struct site *site)
{
	if (condition == ALWAYS && site->kind != SITE_LINK)
		emit_leave(builder, builder->out, site);
	else
		site->jump = offset_in_buffer(
			builder, emit_jump(builder->out, condition, emit_exit_stub(builder, site)));
}

void emit_save_flags(struct emitter *out, const struct jit_frame *frame)
{
	emit_op(out, HOST_LOAD, 8, REG_SCRATCH, host_register(RAX));
	emit_byte(out, 0x9f); /* LAHF */
	emit_op(out, HOST_SETCC, 4, 0, host_register(RAX));
	emit_op(out, HOST_STORE, 4, RAX, host_absolute(&frame->saved_flags));
	emit_op(out, HOST_LOAD, 8, RAX, host_register(REG_SCRATCH));
}

void emit_restore_flags(struct emitter *out, const struct jit_frame *frame)
{
	emit_op(out, HOST_LOAD, 8, REG_SCRATCH, host_register(RAX));
	emit_op(out, HOST_LOAD, 4, RAX, host_absolute(&frame->saved_flags));
	emit_value(out, 0x9e7f04, 3); /* ADD AL, 127, which overflows if OF was set; SAHF */
	emit_op(out, HOST_LOAD, 8, RAX, host_register(REG_SCRATCH));
}

void release_flags(struct builder *builder)
{
	if (builder->now->live_flags && !builder->has_saved_flags) {
		emit_save_flags(builder->out, builder->frame);
		builder->has_saved_flags = true;
	}
	builder->has_changed_flags = true;
}

void regain_flags(struct builder *builder)
{
	if (builder->has_changed_flags && builder->now->live_flags)
		emit_restore_flags(builder->out, builder->frame);
	builder->has_changed_flags = false;
}

void emit_count(struct emitter *out, uint32_t instructions, uint32_t branches)
{
	if (instructions)
		emit_op(out, HOST_LEA, 8, REG_BUDGET,
			host_memory(REG_BUDGET,
				    (int32_t)branches - (int32_t)(instructions << BUDGET_SHIFT)));
}
