/* SPDX-License-Identifier: MIT */
/* An x86 instruction as the soft CPU needs it: what it does, and the fields to encode it again. */
#ifndef ARCH_X86_SOFT_INSTRUCTION_H
#define ARCH_X86_SOFT_INSTRUCTION_H

#include <Zydis/Zydis.h>

#include "arch/x86/decode.h"
#include "arch/x86/level.h"

enum x86_kind {
	KIND_INVALID,
	KIND_NOP,
	KIND_COPY, /* the host runs it as it is, but for its memory operand */
	KIND_LEA,
	KIND_PUSH,
	KIND_POP,
	KIND_LEAVE,
	KIND_JCC,
	KIND_JMP,
	KIND_CALL,
	KIND_RET,
	KIND_EMULATED,
};

/* The registers that it uses beyond the general ones. Each later one needs more to be enabled. */
enum x86_unit {
	UNIT_NONE,
	UNIT_X87,
	UNIT_MMX,
	UNIT_SSE,
	UNIT_AVX,
	UNIT_AVX512,
};

/* The places in an encoding that can name a register. One in the opcode's low bits counts as RM. */
enum x86_field {
	FIELD_REG,
	FIELD_RM,
	FIELD_VVVV,
	X86_FIELDS
};

#define NO_REGISTER (-1)
/* In EVEX's last byte: the number of the mask register, or 0 for none. */
#define EVEX_MASK 7

struct x86_address {
	int64_t displacement;
	int8_t base, index;
	uint8_t scale_shift;
	uint8_t segment;
	bool from_rip;
};

struct x86_op {
	uint16_t mnemonic; /* Zydis's */
	uint8_t kind;
	uint8_t unit;
	uint8_t level; /* the lowest that has it */
	uint8_t isa_set;
	uint8_t size;
	uint8_t operand_size, address_size; /* in bytes, as all sizes here */
	uint8_t repeat;			    /* the prefix of a string instruction, or 0 */
	bool is_far, is_relative, is_locked, is_string, is_prefetch;
	int64_t immediates[2];

	/* The operand that ModRM, or an offset, names. */
	bool has_memory, loads, stores;
	bool is_masked; /* elements that its mask leaves out do not fault */
	bool is_broadcast, is_compacted, has_vector_index;
	uint8_t element_size, broadcast_lanes;
	bool waits; /* of a KIND_COPY: a pending x87 exception comes before the operand's faults */
	uint16_t memory_size;
	struct x86_address address;

	uint16_t flags_read, flags_written; /* the arithmetic ones; those that it always writes */
	bool touches_flags;
	uint16_t gprs_written;
	/* A bit for each enum timing_register that an operand names, other than in an address. */
	uint64_t registers_read, registers_written;

	/* Its encoding in 64-bit mode. */
	uint8_t encoding, map, opcode;
	uint8_t size_prefix, other_prefix; /* or 0 */
	uint8_t vex_low_bits;		   /* L and pp, or for EVEX pp alone */
	uint8_t evex_last_byte;
	uint8_t displacement_size, immediate_size;
	uint8_t head_size; /* the bytes before those two; or 0 unless they alone say all the rest */
	bool has_signed_immediate;
	bool has_modrm, has_rex, is_wide, names_high_byte;
	uint8_t fields[X86_FIELDS];
	uint8_t gpr_fields, read_fields, written_fields; /* a bit for each field */
};

/* False if the bytes end before the instruction does. Others that are none give KIND_INVALID. */
bool x86_decode_op(const uint8_t *code, size_t size, enum x86_code_width width,
		   enum x86_level level, struct x86_op *op);

/* allow_list.c. Each takes an instruction whose operands have been decoded. */
enum x86_level x86_level_of(const ZydisDecodedInstruction *decoded);
enum x86_unit x86_unit_of(const ZydisDecodedInstruction *decoded,
			  const ZydisDecodedOperand *operands);
bool x86_may_copy(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands);

/* BT and its kin on memory, where a register's offset reaches beyond the operand. */
static inline bool x86_is_bit_string(const struct x86_op *op)
{
	return op->has_memory && !op->immediate_size &&
	       (op->mnemonic == ZYDIS_MNEMONIC_BT || op->mnemonic == ZYDIS_MNEMONIC_BTC ||
		op->mnemonic == ZYDIS_MNEMONIC_BTR || op->mnemonic == ZYDIS_MNEMONIC_BTS);
}

static inline bool x86_is_atomic(const struct x86_op *op)
{
	return op->is_locked || (op->mnemonic == ZYDIS_MNEMONIC_XCHG && op->has_memory);
}

static inline bool x86_loads_mxcsr(const struct x86_op *op)
{
	return op->mnemonic == ZYDIS_MNEMONIC_LDMXCSR || op->mnemonic == ZYDIS_MNEMONIC_VLDMXCSR;
}

#endif
