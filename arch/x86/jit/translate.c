/* SPDX-License-Identifier: MIT */
/*
 * Translates a block: instructions of one page, up to a jump, and on through conditional ones that
 * go forward. The guest's flags are true wherever a block ends.
 */
#include "arch/x86/jit/builder.h"

#define MAX_SIDE_EXITS 4
/* Leaves room to add an offset in the page. */
#define MAX_DISPLACEMENT (INT32_MAX - 2 * (int64_t)GUEST_PAGE_SIZE)

static bool is_branch(const struct x86_op *op)
{
	return op->kind >= KIND_JCC && op->kind <= KIND_RET;
}

static bool is_loop(const struct x86_op *op)
{
	return op->mnemonic == ZYDIS_MNEMONIC_LOOP || op->mnemonic == ZYDIS_MNEMONIC_JRCXZ;
}

static bool has_translatable_address(const struct builder *builder, const struct x86_op *op)
{
	if (op->address_size == 2 || op->address.displacement > MAX_DISPLACEMENT ||
	    op->address.displacement < INT32_MIN)
		return false;
	return builder->word == 8 || (op->address.segment != CS && op->address.segment < FS);
}

static bool is_translatable(const struct builder *builder, const struct x86_op *op)
{
	const bool in_kernel = (builder->mode & MODE_PRIVILEGE) != X86_AS_USER;

	if (op->kind == KIND_NOP && !(op->is_prefetch && builder->mode & MODE_TIMED))
		return true;
	if (op->has_memory && !has_translatable_address(builder, op))
		return false;
	switch (op->kind) {
	case KIND_INVALID:
		return false;
	case KIND_NOP:
		return true;
	case KIND_COPY:
		return op->unit <= unit_of_mode(builder->mode) &&
		       op->memory_size <= MAX_UNDONE_SIZE &&
		       !(x86_is_bit_string(op) && op->operand_size == 2);
	case KIND_LEA:
		return op->operand_size > 2;
	case KIND_EMULATED:
		if (is_loop(op))
			return op->address_size == 8 && op->operand_size == 8 &&
			       !(builder->mode & MODE_HAS_BRANCH_LOG);
		return in_kernel &&
		       (op->mnemonic == ZYDIS_MNEMONIC_CLI || op->mnemonic == ZYDIS_MNEMONIC_STI ||
			op->mnemonic == ZYDIS_MNEMONIC_PUSHFQ ||
			op->mnemonic == ZYDIS_MNEMONIC_CLD);
	default:
		return op->operand_size == builder->word &&
		       !(op->kind == KIND_POP && op->has_memory) &&
		       (!op->is_relative || ABS(op->immediates[0]) <= MAX_DISPLACEMENT);
	}
}

/* False if the bytes end too soon. Only a block's first instruction may go on in the next page. */
static bool decode_op(struct builder *builder, uint32_t offset, struct block_op *entry)
{
	const enum x86_code_width width = builder->word == 8 ? X86_CODE_64 : X86_CODE_32;
	/* A copy, since a device on another thread may be writing there. */
	uint8_t bytes[DECODED_BYTES] = { 0 };
	const size_t in_page = MIN(X86_MAX_INSTRUCTION_SIZE, GUEST_PAGE_SIZE - offset);
	struct jit *jit = builder->jit;

	memcpy(bytes, builder->page->ram->host + offset, in_page);
	if (jit_decode(&jit->heads, bytes, in_page, width, jit->level, &entry->op))
		return true;
	builder->next_page = entry == builder->ops ? jit_map_next_code(jit, builder->page) : NULL;
	if (!builder->next_page)
		return false;
	memcpy(bytes + in_page, builder->next_page->ram->host, X86_MAX_INSTRUCTION_SIZE - in_page);
	return x86_decode_op(bytes, X86_MAX_INSTRUCTION_SIZE, width, jit->level, &entry->op);
}

/* Returns whether the stepper must run what comes after them. */
static bool decode_ops(struct builder *builder, uint32_t offset)
{
	struct block_op *entry = builder->ops;
	uint32_t side_exits = 0;
	bool must_step = false;

	while (entry < builder->ops + MAX_BLOCK_OPS && offset < GUEST_PAGE_SIZE) {
		const struct x86_op *op = &entry->op;
		const bool is_whole = decode_op(builder, offset, entry);

		if (!is_whole && entry > builder->ops)
			break;
		must_step =
			!is_whole || !is_translatable(builder, op) ||
			(!is_branch(op) && leaves_traced_function(builder, (int32_t)offset,
								  (int32_t)(offset + op->size)));
		if (must_step)
			break;
		entry->offset = (uint16_t)offset;
		entry->checked_by = NULL;
		entry->stores_address = false;
		entry->displacement = 0;
		entry++;
		offset += op->size;
		if (is_loop(op))
			break;
		if (is_branch(op) && (op->kind != KIND_JCC || op->immediates[0] < 0 ||
				      ++side_exits == MAX_SIDE_EXITS))
			break;
	}
	/* Only the stepper keeps STI's shadow, so the block must not end in it. */
	while (entry > builder->ops && entry[-1].op.mnemonic == ZYDIS_MNEMONIC_STI) {
		offset = (--entry)->offset;
		must_step = true;
	}
	entry->offset = (uint16_t)offset;
	builder->end = entry;
	return must_step;
}

static void find_live_flags(struct builder *builder)
{
	uint16_t live = X86_ARITHMETIC_FLAGS;

	builder->end->live_flags = live;
	for (struct block_op *entry = builder->end; entry-- > builder->ops;) {
		const struct x86_op *op = &entry->op;

		if (is_branch(op) || builder->mode & MODE_KEEPS_FLAGS ||
		    op->mnemonic == ZYDIS_MNEMONIC_PUSHFQ || op->mnemonic == ZYDIS_MNEMONIC_STI)
			live = X86_ARITHMETIC_FLAGS;
		else if (op->kind == KIND_COPY)
			live = (live & ~op->flags_written) | op->flags_read;
		entry->live_flags = live;
	}
}

/* Whether the block would save the flags before it has any use for them. */
static bool saves_flags_first(const struct builder *builder)
{
	for (const struct block_op *entry = builder->ops; entry < builder->end; entry++) {
		const struct x86_op *op = &entry->op;

		if (op->kind == KIND_COPY ? op->has_memory :
					    op->kind != KIND_NOP && op->kind != KIND_LEA)
			return op->kind != KIND_JCC && !is_loop(op);
		if (op->touches_flags)
			break;
	}
	return false;
}

/* It tests the budget's bits from 24 up by JRCXZ, which has a short reach. Returns its start. */
static uint8_t *emit_budget_check_keeping_flags(struct builder *builder)
{
	G_STATIC_ASSERT(BLOCK_MARGIN << BUDGET_SHIFT == 1 << 24);
	const uint8_t *budget = (const uint8_t *)&builder->frame->borrowed;
	const struct site *site = add_site(builder, SITE_STOP);
	struct emitter *out = builder->out;
	const uint8_t *near_exit = out->at;

	emit_op(out, HOST_LOAD, 8, RCX, host_register(REG_SCRATCH));
	emit_jump(out, ALWAYS, emit_exit_stub(builder, site));

	uint8_t *start = out->at;

	emit_op(out, HOST_STORE, 8, REG_BUDGET, host_absolute(budget));
	emit_op(out, HOST_LOAD, 8, REG_SCRATCH, host_register(RCX));
	emit_op(out, HOST_MOVZX16, 4, RCX, host_absolute(budget + 3));
	emit_jump_if_rcx_zero(out, near_exit);
	emit_op(out, HOST_LOAD, 8, RCX, host_register(REG_SCRATCH));
	return start;
}

static void emit_entry(struct builder *builder, enum flags_place flags)
{
	const bool is_empty = builder->end == builder->ops;
	const bool needs_flags = builder->now->live_flags;
	struct emitter *out = builder->out;

	if (needs_flags && flags & FLAGS_IN_HOST && !saves_flags_first(builder)) {
		builder->entry = (struct block_entry){
			is_empty ? out->at : emit_budget_check_keeping_flags(builder), FLAGS_IN_HOST
		};
		return;
	}
	builder->has_saved_flags = needs_flags && flags & FLAGS_IN_FRAME;
	builder->saving_entry = flags == FLAGS_IN_HOST ? out->at : NULL;
	release_flags(builder);
	builder->entry =
		(struct block_entry){ out->at, needs_flags ? FLAGS_IN_FRAME : FLAGS_ANYWHERE };
	if (is_empty)
		return;

	struct site *site = add_site(builder, SITE_STOP);

	emit_op_imm32(out, HOST_GROUP_IMM32, 8, GROUP_CMP, host_register(REG_BUDGET),
		      BLOCK_MARGIN << BUDGET_SHIFT);
	emit_exit(builder, IF_BELOW, site);
}

static void emit_next_page_check(struct builder *builder)
{
	struct emitter *out = builder->out;

	jit_note_translated(builder->next_page, 0,
			    builder->end->offset - (uint32_t)GUEST_PAGE_SIZE);
	release_flags(builder);
	emit_op(out, HOST_LOAD, 8, REG_ADDRESS, host_absolute(&builder->next_page->address));
	emit_op(out, HOST_SUB, 8, REG_ADDRESS, host_absolute(&builder->page->address));
	emit_op_imm32(out, HOST_GROUP_IMM32, 8, GROUP_CMP, host_register(REG_ADDRESS),
		      GUEST_PAGE_SIZE);

	struct site *site = add_site(builder, SITE_STRADDLE);

	site->operand = (int32_t)(builder->next_page - builder->jit->low->pages);
	emit_exit(builder, IF_NOT_ZERO, site);
}

static bool may_trap_on_host(const struct x86_op *op)
{
	return op->unit != UNIT_NONE || op->mnemonic == ZYDIS_MNEMONIC_DIV ||
	       op->mnemonic == ZYDIS_MNEMONIC_IDIV || op->mnemonic == ZYDIS_MNEMONIC_CMPXCHG16B;
}

/* A whole register that moves to or from the frame needs no stand-in. */
static bool translate_spilled_move(struct builder *builder, const struct x86_op *op)
{
	if (op->mnemonic != ZYDIS_MNEMONIC_MOV || op->has_memory || op->immediate_size ||
	    op->operand_size < 4)
		return false;

	const int target = op->fields[op->opcode == HOST_LOAD ? FIELD_REG : FIELD_RM];
	const int source = op->fields[op->opcode == HOST_LOAD ? FIELD_RM : FIELD_REG];

	if (!jit_is_spilled(target))
		emit_op(builder->out, HOST_LOAD, op->operand_size, target, gpr_of(builder, source));
	else if (!jit_is_spilled(source) && op->operand_size == 8)
		emit_op(builder->out, HOST_STORE, 8, source, gpr_of(builder, target));
	else
		return false;
	return true;
}

static void translate_copy(struct builder *builder, const struct x86_op *op)
{
	const struct host_operand memory =
		op->has_memory ? emit_access(builder, operand_access(op)) : host_memory(0, 0);

	if (translate_spilled_move(builder, op))
		return;
	/* The host may have bits that the guest's CPU lacks. */
	if (x86_loads_mxcsr(op)) {
		release_flags(builder);
		emit_op_imm32(builder->out, HOST_TEST_IMM32, 4, 0, memory, ~MXCSR_DEFINED);
		emit_exit(builder, IF_NOT_ZERO, add_site(builder, SITE_STEP));
	}
	/* A lock across two cache lines would stall the host. */
	if (x86_is_atomic(op) && op->memory_size > 1) {
		release_flags(builder);
		emit_op(builder->out, HOST_LEA, 4, REG_SCRATCH, memory);
		emit_op_imm32(builder->out, HOST_TEST_IMM32, 4, 0, host_register(REG_SCRATCH),
			      op->memory_size - 1U);
		emit_exit(builder, IF_NOT_ZERO, add_site(builder, SITE_STEP));
	}
	if (op->touches_flags)
		regain_flags(builder);
	if (may_trap_on_host(op))
		add_site(builder, SITE_STEP);
	else if (builder->now + 1 < builder->end && builder->now[1].op.kind == KIND_JCC)
		count_before_comparison(builder);
	jit_emit_copy(builder->out, builder->frame, op, memory.displacement);
	builder->has_saved_flags &= !op->touches_flags;
}

static void load_gpr(struct builder *builder, int reg, struct host_operand source)
{
	emit_op(builder->out, HOST_LOAD, builder->word, jit_is_spilled(reg) ? REG_SCRATCH : reg,
		source);
	if (jit_is_spilled(reg))
		emit_op(builder->out, HOST_STORE, 8, REG_SCRATCH, gpr_of(builder, reg));
}

static void translate_lea(struct builder *builder, const struct x86_op *op)
{
	const int target = op->fields[FIELD_REG];

	emit_address(builder, jit_is_spilled(target) ? REG_SCRATCH : target, op->operand_size,
		     &op->address, op->address_size);
	if (jit_is_spilled(target))
		emit_op(builder->out, HOST_STORE, 8, REG_SCRATCH, gpr_of(builder, target));
}

static void translate_push(struct builder *builder, const struct x86_op *op)
{
	struct host_operand source = gpr_of(builder, op->fields[FIELD_RM]);
	struct emitter *out = builder->out;

	if (op->has_memory) {
		source = host_absolute(&builder->frame->temporary);
		emit_op(out, HOST_LOAD, builder->word, REG_SCRATCH,
			emit_access(builder, operand_access(op)));
		emit_op(out, HOST_STORE, 8, REG_SCRATCH, source);
	}

	const struct host_operand top = emit_access(builder, stack_access(builder, true));

	if (op->immediate_size) {
		emit_op_imm32(out, HOST_STORE_IMM32, builder->word, 0, top,
			      (uint32_t)op->immediates[0]);
	} else {
		if (!source.is_register)
			emit_op(out, HOST_LOAD, 8, REG_SCRATCH, source);
		emit_op(out, HOST_STORE, builder->word,
			source.is_register ? source.base : REG_SCRATCH, top);
	}
	emit_stack_move(builder, RSP, -(int32_t)builder->word);
}

/* LEAVE pops RBP from where that points. */
static void translate_pop(struct builder *builder, int base, int target)
{
	struct block_access access = stack_access(builder, false);

	access.address.base = (int8_t)base;

	const struct host_operand top = emit_access(builder, access);

	emit_stack_move(builder, base, (int32_t)builder->word);
	load_gpr(builder, target, top);
}

static void translate_pushf(struct builder *builder)
{
	const uint8_t *saved = (const uint8_t *)&builder->frame->saved_flags;
	const struct host_operand top = emit_access(builder, stack_access(builder, true));
	struct emitter *out = builder->out;

	emit_op(out, HOST_MOVZX8, 4, REG_SCRATCH, host_absolute(saved));
	emit_shift(out, GROUP_SHL, 4, REG_SCRATCH, X86_EFLAGS_OF_BIT);
	emit_op(out, HOST_LOAD8, 4, REG_SCRATCH, host_absolute(saved + 1));
	emit_op(out, HOST_OR, 8, REG_SCRATCH, host_absolute(&builder->frame->system_flags));
	emit_op(out, HOST_STORE, 8, REG_SCRATCH, top);
	emit_stack_move(builder, RSP, -(int32_t)builder->word);
}

/* A kernel's most frequent system instructions. STI leaves the block if an interrupt is waiting. */
static void translate_flag_operation(struct builder *builder, const struct x86_op *op)
{
	const struct host_operand flags = host_absolute(&builder->frame->system_flags);
	struct emitter *out = builder->out;

	if (op->mnemonic == ZYDIS_MNEMONIC_PUSHFQ)
		return translate_pushf(builder);
	release_flags(builder);
	if (op->mnemonic == ZYDIS_MNEMONIC_STI) {
		emit_op_imm32(out, HOST_GROUP_IMM32, 4, GROUP_CMP,
			      host_absolute(&builder->frame->sti_exits), 0);
		emit_exit(builder, IF_NOT_ZERO, add_site(builder, SITE_STEP));
		emit_op_imm32(out, HOST_GROUP_IMM32, 8, GROUP_OR, flags, X86_EFLAGS_IF);
	} else {
		emit_op_imm32(out, HOST_GROUP_IMM32, 8, GROUP_AND, flags,
			      ~(uint32_t)(op->mnemonic == ZYDIS_MNEMONIC_CLI ? X86_EFLAGS_IF :
									       X86_EFLAGS_DF));
	}
}

static void translate_op(struct builder *builder, const struct x86_op *op)
{
	builder->logged_accesses = 0;
	if (is_branch(op))
		return translate_branch(builder);
	if (is_loop(op))
		return translate_loop(builder);
	if (op->kind == KIND_COPY)
		translate_copy(builder, op);
	else if (op->is_prefetch && has_translatable_address(builder, op))
		translate_prefetch(builder);
	else if (op->kind == KIND_LEA)
		translate_lea(builder, op);
	else if (op->kind == KIND_PUSH)
		translate_push(builder, op);
	else if (op->kind == KIND_POP)
		translate_pop(builder, RSP, op->fields[FIELD_RM]);
	else if (op->kind == KIND_LEAVE)
		translate_pop(builder, RBP, RBP);
	else if (op->kind == KIND_EMULATED)
		translate_flag_operation(builder, op);
	builder->uncounted++;
}

struct block_entry jit_translate(struct jit *jit, struct code_page *page, uint32_t offset,
				 enum flags_place flags, bool shares_checks)
{
	struct block_op ops[MAX_BLOCK_OPS + 1];
	struct builder builder = {
		.jit = jit,
		.frame = &jit->low->frame,
		.out = &jit->hot,
		.page = page,
		.mode = page->mode,
		.word = page->mode & MODE_32_BIT ? 4 : 8,
		.shares_checks = shares_checks && !(page->mode & MODE_LOGS_ACCESSES),
		.ops = ops,
		.now = ops,
	};
	const bool must_step = decode_ops(&builder, offset);

	find_live_flags(&builder);
	jit_note_translated(page, offset, MIN(builder.end->offset, GUEST_PAGE_SIZE));
	emit_entry(&builder, flags);
	if (page->mode & MODE_TIMED && builder.end > ops)
		emit_record_start(&builder);
	if (builder.end->offset > GUEST_PAGE_SIZE)
		emit_next_page_check(&builder);
	for (; builder.now < builder.end; builder.now++)
		translate_op(&builder, &builder.now->op);
	if (builder.timed)
		finish_record(&builder);
	if (builder.end > ops && is_branch(&builder.end[-1].op) &&
	    builder.end[-1].op.kind != KIND_JCC)
		return builder.entry;
	builder.logged_accesses = 0;
	if (must_step) {
		emit_exit(&builder, ALWAYS, add_site(&builder, SITE_STEP));
	} else {
		emit_count(builder.out, builder.uncounted, 0);
		builder.uncounted = 0;
		emit_goto(&builder, ALWAYS, builder.end->offset);
	}
	return builder.entry;
}

uint8_t *jit_unshare(struct jit *jit, const struct site *site)
{
	const uint8_t *block =
		jit_unshared_block_at(jit, &jit->low->pages[site->page], site->offset);
	uint8_t *bridge = jit->cold.at;

	if (site->record_words)
		emit_record_cut(jit, site);
	emit_count(&jit->cold, site->uncounted, 0);
	emit_jump(&jit->cold, ALWAYS, block);
	patch_jump(jit->buffer + site->jump, bridge);
	return bridge;
}
