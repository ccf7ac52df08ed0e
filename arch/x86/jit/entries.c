/* SPDX-License-Identifier: MIT */
/*
 * The ways into a block: from its own page, by a link from another, and through the jump tables.
 * The last two compare addresses, so they carry the guest's flags in the frame.
 */
#include "arch/x86/jit/jit.h"

#define FLAGS_PLACE_BITS 2
#define JUMP_HASH_FACTOR 0x9e3779b1U
/* From the address of a far link's other page, over CMP and JNE, to its jump's displacement. */
#define FAR_LINK_PAGE_TO_JUMP (4 + 7 + 6 + 1)

/* Of a page's records. */
enum entry_kind {
	ENTRY_OF_BLOCK,
	ENTRY_MOVING_FLAGS, /* from the place where the block does not expect them */
	ENTRY_FROM_TABLE,
	ENTRY_UNSHARED,
	ENTRY_KINDS
};

/* The low bits alone would crowd functions, which are aligned, into few slots. They are the second
 * try. */
static uint16_t jump_slot(uint64_t address, uint32_t probe)
{
	return (uint16_t)(probe ? address : (uint32_t)address * JUMP_HASH_FACTOR >> 16);
}

void jit_emit_table_jump(const struct jit *jit, struct emitter *out, uint32_t mode, uint32_t probe)
{
	struct host_operand slot =
		host_absolute((const void *)jit->low->jumps[jit->modes[mode].table][probe]);

	if (probe) {
		emit_op(out, HOST_MOVZX16, 4, REG_SCRATCH, host_register(REG_ADDRESS));
	} else {
		emit_op_imm32(out, HOST_IMUL_IMM32, 4, REG_SCRATCH, host_register(REG_ADDRESS),
			      JUMP_HASH_FACTOR);
		emit_shift(out, GROUP_SHR, 4, REG_SCRATCH, 16);
	}
	slot.index = REG_SCRATCH;
	slot.scale_shift = 3;
	emit_op(out, HOST_GROUP_JMP, 4, GROUP_JMP, slot);
}

/* After the first miss this marks the site and tries the second slot; after that one it leaves. */
const struct mode_code *jit_mode_code(struct jit *jit, uint32_t mode)
{
	const struct host_operand mark = host_absolute((const uint8_t *)&jit->low->frame.site + 3);
	struct mode_code *code = &jit->modes[mode];
	struct emitter *out = &jit->cold;

	if (code->dispatch)
		return code;
	code->table = jit->table_count++;
	code->dispatch = out->at;
	jit_emit_table_jump(jit, out, mode, 0);
	code->mismatch = out->at;
	emit_op(out, HOST_GROUP_IMM8, 4, GROUP_CMP, mark);
	emit_byte(out, 0);
	emit_jump(out, IF_NOT_ZERO, jit->exit);
	emit_op(out, HOST_STORE_IMM8, 4, 0, mark);
	emit_byte(out, SITE_MARK >> 24);
	jit_emit_table_jump(jit, out, mode, 1);
	for (uint32_t probe = 0; probe < JUMP_PROBES; probe++)
		for (uint32_t slot = 0; slot < JUMP_ENTRIES; slot++)
			jit->low->jumps[code->table][probe][slot] =
				executable_of(jit, code->mismatch);
	return code;
}

static gpointer key_of(const struct jit *jit, const struct code_page *page, uint32_t offset,
		       enum entry_kind kind)
{
	const uint32_t number = (uint32_t)(page - jit->low->pages);

	G_STATIC_ASSERT(MAX_CODE_PAGES * GUEST_PAGE_SIZE * ENTRY_KINDS - 1 <= UINT32_MAX);
	return GUINT_TO_POINTER((number * GUEST_PAGE_SIZE + offset) * ENTRY_KINDS + kind);
}

static struct block_entry find(const struct jit *jit, const struct code_page *page, uint32_t offset,
			       enum entry_kind kind)
{
	const uint32_t record = GPOINTER_TO_UINT(
		g_hash_table_lookup(jit->entries, key_of(jit, page, offset, kind)));

	return (struct block_entry){ record ? jit->buffer + (record >> FLAGS_PLACE_BITS) : NULL,
				     record % (1 << FLAGS_PLACE_BITS) };
}

static void remember(struct jit *jit, struct code_page *page, uint32_t offset, enum entry_kind kind,
		     struct block_entry entry)
{
	const uint32_t record =
		(uint32_t)(entry.code - jit->buffer) << FLAGS_PLACE_BITS | entry.flags;

	g_hash_table_insert(jit->entries, key_of(jit, page, offset, kind),
			    GUINT_TO_POINTER(record));
}

uint8_t *jit_known_block(const struct jit *jit, const struct code_page *page, uint32_t offset,
			 enum flags_place flags)
{
	const struct block_entry block = find(jit, page, offset, ENTRY_OF_BLOCK);

	if (!block.code || block.flags & flags)
		return block.code;
	return find(jit, page, offset, ENTRY_MOVING_FLAGS).code;
}

uint8_t *jit_block_at(struct jit *jit, struct code_page *page, uint32_t offset,
		      enum flags_place flags)
{
	struct block_entry block = find(jit, page, offset, ENTRY_OF_BLOCK);

	if (!block.code) {
		jit_cache_grow(jit);

		uint8_t *start = jit->hot.at;

		block = jit_translate(jit, page, offset, flags, true);
		remember(jit, page, offset, ENTRY_OF_BLOCK, block);
		if (!(block.flags & flags))
			remember(jit, page, offset, ENTRY_MOVING_FLAGS,
				 (struct block_entry){ start, flags });
	}
	if (block.flags & flags)
		return block.code;

	struct block_entry entry = find(jit, page, offset, ENTRY_MOVING_FLAGS);

	if (entry.code)
		return entry.code;
	entry = (struct block_entry){ jit->hot.at, flags };
	if (flags == FLAGS_IN_HOST)
		emit_save_flags(&jit->hot, &jit->low->frame);
	else
		emit_restore_flags(&jit->hot, &jit->low->frame);
	emit_jump(&jit->hot, ALWAYS, block.code);
	remember(jit, page, offset, ENTRY_MOVING_FLAGS, entry);
	return entry.code;
}

uint8_t *jit_unshared_block_at(struct jit *jit, struct code_page *page, uint32_t offset)
{
	struct block_entry block = find(jit, page, offset, ENTRY_UNSHARED);

	if (!block.code) {
		jit_cache_grow(jit);
		block = jit_translate(jit, page, offset, FLAGS_IN_FRAME, false);
		remember(jit, page, offset, ENTRY_UNSHARED, block);
	}
	return block.code;
}

/* A block that is new follows at once, and needs no jump. */
static void emit_jump_to_block(struct jit *jit, struct code_page *page, uint32_t offset)
{
	const struct block_entry block = find(jit, page, offset, ENTRY_OF_BLOCK);

	if (!block.code) {
		jit_block_at(jit, page, offset, FLAGS_IN_FRAME);
		return;
	}
	if (block.flags == FLAGS_IN_HOST)
		emit_restore_flags(&jit->hot, &jit->low->frame);
	emit_jump(&jit->hot, ALWAYS, block.code);
}

void jit_publish_block(struct jit *jit, struct code_page *page, uint32_t offset)
{
	struct block_entry entry = find(jit, page, offset, ENTRY_FROM_TABLE);
	const struct mode_code *code = &jit->modes[page->mode];
	struct emitter *out = &jit->hot;

	if (!entry.code) {
		entry = (struct block_entry){ out->at, FLAGS_IN_FRAME };
		emit_op(out, HOST_LEA, 8, REG_SCRATCH, host_memory(REG_ADDRESS, -(int32_t)offset));
		emit_op(out, HOST_CMP, 8, REG_SCRATCH, host_absolute(&page->address));
		emit_jump(out, IF_NOT_ZERO, code->mismatch);
		emit_jump_to_block(jit, page, offset);
		remember(jit, page, offset, ENTRY_FROM_TABLE, entry);
	}
	for (uint32_t probe = 0; probe < JUMP_PROBES; probe++)
		jit->low->jumps[code->table][probe][jump_slot(page->address + offset, probe)] =
			executable_of(jit, entry.code);
}

/* It is first made to name its own page as the other one, which always fails. */
void jit_emit_far_link(struct jit *jit, struct site *site, const uint8_t *exit)
{
	const struct host_operand page = host_absolute(&jit->low->pages[site->page].address);
	const int32_t distance = site->operand & -(int32_t)GUEST_PAGE_SIZE;
	struct emitter *out = &jit->hot;

	if (!site->has_saved_flags)
		emit_save_flags(out, &jit->low->frame);
	site->has_saved_flags = true;
	site->kind = SITE_FAR_LINK;
	emit_op(out, HOST_LOAD, 8, REG_SCRATCH, page);
	emit_op(out, HOST_SUB, 8, REG_SCRATCH, page);
	emit_op_imm32(out, HOST_GROUP_IMM32, 8, GROUP_CMP, host_register(REG_SCRATCH),
		      0U - (uint32_t)distance);
	emit_jump(out, IF_NOT_ZERO, exit);
	site->jump = (uint32_t)(emit_jump(out, ALWAYS, exit) - jit->buffer);
}

uint8_t *jit_link_far(struct jit *jit, struct site *site, struct code_page *page)
{
	if (site->kind == SITE_FAR_JCC) {
		uint8_t *jump = jit->buffer + site->jump;
		const uint8_t *exit = jump_target(jump);

		patch_jump(jump, jit->hot.at);
		jit_emit_far_link(jit, site, exit);
	}

	uint8_t *block = jit_block_at(jit, page, (uint32_t)site->operand & GUEST_PAGE_OFFSET,
				      FLAGS_IN_FRAME);
	const int32_t other_page = host_absolute(&page->address).displacement;

	patch_code(jit->buffer + site->jump - FAR_LINK_PAGE_TO_JUMP, &other_page,
		   sizeof(other_page));
	link_jump(jit->buffer + site->jump, block);
	return block;
}
