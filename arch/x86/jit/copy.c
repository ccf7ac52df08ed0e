/* SPDX-License-Identifier: MIT */
/*
 * Encodes a guest's instruction for the host, from its decoded fields. None of its own prefixes or
 * addressing bytes is copied, so the host runs what the decoder saw, on the memory that was
 * checked.
 */
#include "arch/x86/jit/jit.h"

#define PREFIX_LOCK 0xf0

struct borrowing {
	uint8_t fields[X86_FIELDS];
	int8_t stand_in[SPILLED_GPRS + 1]; /* the host's register for each slot, or 0 */
	uint8_t loaded, stored;		   /* a bit for each slot */
	uint8_t count;
};

bool jit_is_spilled(int reg)
{
	return reg >= FIRST_SPILLED && reg < FIRST_SPILLED + SPILLED_GPRS;
}

struct host_operand jit_gpr(const struct jit_frame *frame, int reg)
{
	return jit_is_spilled(reg) ? host_absolute(&frame->spilled[reg - FIRST_SPILLED]) :
				     host_register(reg);
}

/* An instruction names at most three general registers, or two beside memory. */
static inline __attribute__((always_inline)) struct borrowing
borrow_registers(const struct x86_op *op)
{
	const int8_t spare[] = { REG_SCRATCH, op->has_memory ? REG_BUDGET : REG_ADDRESS,
				 REG_BUDGET };
	struct borrowing borrowing = { 0 };

	for (enum x86_field field = 0; field < X86_FIELDS; field++) {
		const bool is_offset = field == FIELD_REG && x86_is_bit_string(op);
		const int slot = is_offset ? BIT_OFFSET_SLOT : op->fields[field] - FIRST_SPILLED;

		borrowing.fields[field] = op->fields[field];
		if (!is_offset &&
		    !(op->gpr_fields >> field & 1 && jit_is_spilled(op->fields[field])))
			continue;
		if (!borrowing.stand_in[slot])
			borrowing.stand_in[slot] = spare[borrowing.count++];
		borrowing.fields[field] = (uint8_t)borrowing.stand_in[slot];
		borrowing.loaded |= (uint8_t)((is_offset || op->read_fields >> field & 1) << slot);
		borrowing.stored |=
			(uint8_t)((!is_offset && op->written_fields >> field & 1) << slot);
	}
	return borrowing;
}

bool jit_copy_keeps_address(const struct x86_op *op)
{
	return op->has_memory || borrow_registers(op).count < 2;
}

static void emit_legacy_prefixes(struct emitter *out, const struct x86_op *op, uint32_t rxb)
{
	static const uint16_t escapes[] = { 0, 0x0f, 0x380f, 0x3a0f };

	if (op->is_locked)
		emit_byte(out, PREFIX_LOCK);
	if (op->size_prefix)
		emit_byte(out, op->size_prefix);
	if (op->other_prefix)
		emit_byte(out, op->other_prefix);
	if (op->has_rex || rxb)
		emit_byte(out, 0x40 | op->is_wide << 3 | rxb);
	emit_value(out, escapes[op->map], MIN(op->map, 2));
}

static void emit_encoding(struct emitter *out, const struct x86_op *op, const uint8_t *fields,
			  struct host_operand memory)
{
	const struct host_operand rm = op->has_memory ? memory : host_register(fields[FIELD_RM]);
	const bool names_rm = op->has_modrm || op->gpr_fields >> FIELD_RM & 1;
	const uint32_t rxb = (fields[FIELD_REG] >> 3 & 1) << 2 | (names_rm ? rm.base >> 3 & 3 : 0);
	const uint32_t middle =
		op->is_wide << 7 | (~fields[FIELD_VVVV] & 0xf) << 3 | op->vex_low_bits;
	const bool is_evex = op->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;

	if (op->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY) {
		emit_legacy_prefixes(out, op, rxb);
	} else {
		emit_byte(out, is_evex ? 0x62 : 0xc4);
		emit_byte(out,
			  (~rxb & 7) << 5 | (is_evex && fields[FIELD_REG] < 16) << 4 | op->map);
		emit_byte(out, middle | is_evex << 2);
		emit_value(out, op->evex_last_byte, is_evex);
	}
	emit_byte(out, !op->has_modrm && names_rm ? (op->opcode & ~7) | (rm.base & 7) : op->opcode);
	if (op->has_modrm)
		emit_modrm(out, fields[FIELD_REG], rm, !is_evex);
	emit_value(out, op->immediates[0], op->immediate_size);
}

static void move_slots(struct emitter *out, const struct jit_frame *frame,
		       const struct borrowing *borrowing, enum host_opcode move, uint32_t slots)
{
	for (uint32_t slot = 0; slots >> slot; slot++)
		if (slots >> slot & 1)
			emit_op(out, move, 8, borrowing->stand_in[slot],
				host_absolute(&frame->spilled[slot]));
}

void jit_emit_copy(struct emitter *out, const struct jit_frame *frame, const struct x86_op *op,
		   int32_t displacement)
{
	const struct borrowing borrowing = borrow_registers(op);
	const bool borrows_budget = borrowing.count > (op->has_memory ? 1 : 2);
	/* AH and its kin cannot go with a REX prefix, which R10 needs. */
	const bool borrows_rsi = op->has_memory && op->names_high_byte;

	if (borrows_budget)
		emit_op(out, HOST_STORE, 8, REG_BUDGET, host_absolute(&frame->borrowed));
	move_slots(out, frame, &borrowing, HOST_LOAD, borrowing.loaded);
	if (borrows_rsi)
		emit_op(out, HOST_XCHG, 8, REG_ADDRESS, host_register(RSI));
	emit_encoding(out, op, borrowing.fields,
		      host_memory(borrows_rsi ? RSI : REG_ADDRESS, displacement));
	if (borrows_rsi)
		emit_op(out, HOST_XCHG, 8, REG_ADDRESS, host_register(RSI));
	move_slots(out, frame, &borrowing, HOST_STORE, borrowing.stored);
	if (borrows_budget)
		emit_op(out, HOST_LOAD, 8, REG_BUDGET, host_absolute(&frame->borrowed));
}
