/* SPDX-License-Identifier: MIT */
/* Encodes the host's instructions. It knows nothing of the guest. */
#ifndef ARCH_X86_JIT_EMIT_H
#define ARCH_X86_JIT_EMIT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Opcodes of the form "reg, r/m", and groups whose reg field is the operation. 0x0fNN has an
 * escape. */
enum host_opcode {
	HOST_ADD = 0x03,
	HOST_OR = 0x0b,
	HOST_SUB = 0x2b,
	HOST_CMP = 0x3b,
	HOST_MOVSXD = 0x63,
	HOST_IMUL_IMM32 = 0x69,
	HOST_GROUP_IMM8 = 0x80, /* on a byte */
	HOST_GROUP_IMM32 = 0x81,
	HOST_XCHG = 0x87,
	HOST_STORE = 0x89,
	HOST_LOAD8 = 0x8a,
	HOST_LOAD = 0x8b,
	HOST_LEA = 0x8d,
	HOST_SHIFT = 0xc1,
	HOST_STORE_IMM8 = 0xc6,
	HOST_STORE_IMM32 = 0xc7,
	HOST_TEST_IMM32 = 0xf7,
	HOST_GROUP_JMP = 0xff,
	HOST_PREFETCH = 0x0f18,
	HOST_CMOVB = 0x0f42,
	HOST_SETCC = 0x0f90,
	HOST_MOVZX8 = 0x0fb6,
	HOST_MOVZX16 = 0x0fb7,
};

enum host_group_operation {
	GROUP_OR = 1,
	GROUP_AND = 4,
	GROUP_CMP = 7,
	GROUP_SHL = 4,
	GROUP_SHR = 5,
	GROUP_SAR = 7,
	GROUP_JMP = 4,
	GROUP_PREFETCH_T0 = 1,
};

enum host_condition {
	IF_BELOW = 2,
	IF_NOT_ZERO = 5,
	IF_ABOVE = 7,
	ALWAYS = 16,
};

/* A register, or memory. A base or index of -1 is none. */
struct host_operand {
	bool is_register;
	int8_t base, index;
	uint8_t scale_shift;
	int32_t displacement;
};

/* A place in the code buffer, through its writable mapping. */
struct emitter {
	uint8_t *at;
};

static inline struct host_operand host_register(int number)
{
	return (struct host_operand){ true, (int8_t)number, .index = -1 };
}

static inline struct host_operand host_memory(int base, int32_t displacement)
{
	return (struct host_operand){ .base = (int8_t)base,
				      .index = -1,
				      .displacement = displacement };
}

/* For what lies in the lowest 2 GiB. */
static inline struct host_operand host_absolute(const void *address)
{
	return host_memory(-1, (int32_t)(uintptr_t)address);
}

static inline void emit_byte(struct emitter *out, uint32_t byte)
{
	*out->at++ = (uint8_t)byte;
}

/* The buffer always has room for all 8 bytes. */
static inline void emit_value(struct emitter *out, uint64_t value, uint32_t size)
{
	memcpy(out->at, &value, sizeof(value));
	out->at += size;
}

/* ModRM and what follows it. EVEX would scale a short displacement. */
void emit_modrm(struct emitter *out, int reg, struct host_operand operand, bool may_be_short);
/* `size` is that of the operands: 2, 4 or 8 bytes. */
void emit_op(struct emitter *out, enum host_opcode opcode, uint32_t size, int reg,
	     struct host_operand operand);
void emit_op_imm32(struct emitter *out, enum host_opcode opcode, uint32_t size, int reg,
		   struct host_operand operand, uint32_t immediate);
void emit_shift(struct emitter *out, enum host_group_operation shift, uint32_t size, int reg,
		uint8_t count);
void emit_constant(struct emitter *out, int reg, uint64_t value);
/* RORX of 32-bit registers above R7. */
void emit_rotate(struct emitter *out, int reg, int source, uint8_t count);

void emit_call(struct emitter *out, const uint8_t *target);
/* Returns its displacement, for patch_jump(). */
uint8_t *emit_jump(struct emitter *out, enum host_condition condition, const uint8_t *target);
void patch_code(uint8_t *code, const void *bytes, size_t size);
void patch_jump(uint8_t *displacement, const uint8_t *target);
/* The same, but a jump to the next instruction becomes a NOP, which only this can patch again. */
void link_jump(uint8_t *displacement, const uint8_t *target);
const uint8_t *jump_target(const uint8_t *displacement);
/* These change no flag. The first reaches back only 128 bytes. */
void emit_jump_if_rcx_zero(struct emitter *out, const uint8_t *target);
uint8_t *emit_jump_unless_rcx_zero(struct emitter *out, const uint8_t *target);

#endif
