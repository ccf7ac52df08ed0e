/* SPDX-License-Identifier: MIT */
#include "arch/x86/jit/emit.h"

#define RM_SIB	     4
#define RM_NO_BASE   5
#define OPCODE_JRCXZ 0xe3
#define OPCODE_CALL  0xe8
#define OPCODE_JMP   0xe9
#define JUMP_SIZE    5
#define JRCXZ_SIZE   2

void emit_modrm(struct emitter *out, int reg, struct host_operand operand, bool may_be_short)
{
	const uint32_t reg_bits = (reg & 7) << 3;
	const uint32_t index_bits =
		operand.scale_shift << 6 | (operand.index < 0 ? RM_SIB : operand.index & 7) << 3;
	const int32_t displacement = operand.displacement;
	const uint32_t base = operand.base & 7;

	if (operand.is_register) {
		emit_byte(out, 0xc0 | reg_bits | base);
		return;
	}
	if (operand.base < 0) {
		emit_byte(out, reg_bits | RM_SIB);
		emit_byte(out, index_bits | RM_NO_BASE);
		emit_value(out, displacement, 4);
		return;
	}

	const bool has_sib = operand.index >= 0 || base == RM_SIB;
	const uint32_t mod = !displacement && base != RM_NO_BASE		  ? 0 :
			     may_be_short && displacement == (int8_t)displacement ? 1 :
										    2;

	emit_byte(out, mod << 6 | reg_bits | (has_sib ? RM_SIB : base));
	if (has_sib)
		emit_byte(out, index_bits | base);
	emit_value(out, displacement, mod == 2 ? 4 : mod);
}

void emit_op(struct emitter *out, enum host_opcode opcode, uint32_t size, int reg,
	     struct host_operand operand)
{
	const uint32_t rex = (size == 8) << 3 | (reg >= 8) << 2 | (operand.index >= 8) << 1 |
			     (operand.base >= 8);

	if (size == 2)
		emit_byte(out, 0x66);
	if (rex)
		emit_byte(out, 0x40 | rex);
	if (opcode >> 8)
		emit_byte(out, opcode >> 8);
	emit_byte(out, opcode);
	emit_modrm(out, reg, operand, true);
}

void emit_op_imm32(struct emitter *out, enum host_opcode opcode, uint32_t size, int reg,
		   struct host_operand operand, uint32_t immediate)
{
	emit_op(out, opcode, size, reg, operand);
	emit_value(out, immediate, 4);
}

void emit_shift(struct emitter *out, enum host_group_operation shift, uint32_t size, int reg,
		uint8_t count)
{
	emit_op(out, HOST_SHIFT, size, shift, host_register(reg));
	emit_byte(out, count);
}

void emit_constant(struct emitter *out, int reg, uint64_t value)
{
	const bool is_wide = value >> 32;

	emit_byte(out, 0x40 | is_wide << 3 | (reg >= 8));
	emit_byte(out, 0xb8 | (reg & 7));
	emit_value(out, value, is_wide ? 8 : 4);
}

void emit_rotate(struct emitter *out, int reg, int source, uint8_t count)
{
	emit_value(out, 0xf07b43c4, 4);
	emit_modrm(out, reg, host_register(source), true);
	emit_byte(out, count);
}

/* A write to code that has run makes the host fetch it all anew. */
void patch_code(uint8_t *code, const void *bytes, size_t size)
{
	if (memcmp(code, bytes, size) != 0)
		memcpy(code, bytes, size);
}

void patch_jump(uint8_t *displacement, const uint8_t *target)
{
	const int32_t distance = (int32_t)(target - (displacement + sizeof(distance)));

	patch_code(displacement, &distance, sizeof(distance));
}

const uint8_t *jump_target(const uint8_t *displacement)
{
	int32_t distance;

	memcpy(&distance, displacement, sizeof(distance));
	return displacement + sizeof(distance) + distance;
}

void link_jump(uint8_t *displacement, const uint8_t *target)
{
	static const uint8_t nop[JUMP_SIZE] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };
	uint8_t *opcode = displacement - 1;

	if ((*opcode == OPCODE_JMP || *opcode == nop[0]) && target == opcode + JUMP_SIZE)
		return patch_code(opcode, nop, sizeof(nop));
	if (*opcode == nop[0])
		*opcode = OPCODE_JMP;
	patch_jump(displacement, target);
}

uint8_t *emit_jump(struct emitter *out, enum host_condition condition, const uint8_t *target)
{
	if (condition == ALWAYS)
		emit_byte(out, OPCODE_JMP);
	else
		emit_value(out, 0x800f | condition << 8, 2);

	uint8_t *displacement = out->at;

	emit_value(out, (uint64_t)(target - (displacement + sizeof(int32_t))), sizeof(int32_t));
	return displacement;
}

void emit_call(struct emitter *out, const uint8_t *target)
{
	emit_byte(out, OPCODE_CALL);
	patch_jump(out->at, target);
	out->at += sizeof(int32_t);
}

void emit_jump_if_rcx_zero(struct emitter *out, const uint8_t *target)
{
	emit_byte(out, OPCODE_JRCXZ);
	emit_byte(out, (uint32_t)(target - (out->at + 1)));
}

uint8_t *emit_jump_unless_rcx_zero(struct emitter *out, const uint8_t *target)
{
	emit_jump_if_rcx_zero(out, out->at + JRCXZ_SIZE + JUMP_SIZE);
	return emit_jump(out, ALWAYS, target);
}
