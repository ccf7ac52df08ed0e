/* SPDX-License-Identifier: MIT */
/* Turns what Zydis finds into a struct x86_op. */
#include "arch/x86/soft/instruction.h"

#include <glib.h>
#include <string.h>

#include "arch/x86/cpu.h"
#include "vmm/soft/calls.h"
#include "vmm/soft/timing/op.h"

#define PREFIX_SIZE  0x66
#define PREFIX_REPNE 0xf2
#define PREFIX_REP   0xf3

#define OPCODE_VZERO 0x77
#define SIB_NO_BASE  5

#define ANY_REP (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)

struct decoding {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* What a level lacks must decode as it does on such a CPU: TZCNT as BSF, ENDBR64 as a NOP. */
static const ZydisDecoder *decoder_for(enum x86_code_width width, enum x86_level level)
{
	static _Thread_local ZydisDecoder decoders[X86_CODE_64 + 1][X86_LEVELS];
	static _Thread_local bool ready[X86_CODE_64 + 1][X86_LEVELS];
	ZydisDecoder *decoder = &decoders[width][level];

	if (ready[width][level])
		return decoder;
	x86_init_decoder(decoder, width);
	ZydisDecoderEnableMode(decoder, ZYDIS_DECODER_MODE_MPX, ZYAN_FALSE);
	ZydisDecoderEnableMode(decoder, ZYDIS_DECODER_MODE_CET, ZYAN_FALSE);
	ZydisDecoderEnableMode(decoder, ZYDIS_DECODER_MODE_CLDEMOTE, ZYAN_FALSE);
	ZydisDecoderEnableMode(decoder, ZYDIS_DECODER_MODE_LZCNT, level >= X86_LEVEL_V3);
	ZydisDecoderEnableMode(decoder, ZYDIS_DECODER_MODE_TZCNT, level >= X86_LEVEL_V3);
	ready[width][level] = true;
	return decoder;
}

static bool is_gpr(ZydisRegister reg)
{
	return reg >= ZYDIS_REGISTER_AL && reg <= ZYDIS_REGISTER_R15;
}

static int8_t number_of(ZydisRegister reg)
{
	if (reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_R15B)
		return (int8_t)(reg - ZYDIS_REGISTER_AH);
	return reg == ZYDIS_REGISTER_NONE ? NO_REGISTER : ZydisRegisterGetId(reg);
}

static void note_memory(const ZydisDecodedOperand *operand, struct x86_op *op)
{
	const ZydisDecodedOperandMem *memory = &operand->mem;
	const bool from_rip =
		memory->base == ZYDIS_REGISTER_RIP || memory->base == ZYDIS_REGISTER_EIP;

	op->has_memory = true;
	op->has_vector_index = memory->type == ZYDIS_MEMOP_TYPE_VSIB;
	op->loads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
	op->stores = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
	op->memory_size = operand->size / 8;
	op->element_size = (uint8_t)(operand->element_size / 8);
	op->address = (struct x86_address){
		.displacement = memory->disp.value,
		.base = from_rip ? NO_REGISTER : number_of(memory->base),
		.index = number_of(memory->index),
		.scale_shift = memory->scale ? (uint8_t)__builtin_ctz(memory->scale) : 0,
		.segment = (uint8_t)(memory->segment - ZYDIS_REGISTER_ES),
		.from_rip = from_rip,
	};
}

static uint64_t timing_bit_of(ZydisRegister reg)
{
	if (is_gpr(reg))
		return UINT64_C(1) << (reg <= ZYDIS_REGISTER_BH ? (reg - ZYDIS_REGISTER_AL) % 4 :
								  (uint32_t)number_of(reg));
	if (reg >= ZYDIS_REGISTER_XMM0 && reg <= ZYDIS_REGISTER_ZMM31)
		return UINT64_C(1) << (TIMING_VECTORS + (reg - ZYDIS_REGISTER_XMM0) % 16);
	if (reg > ZYDIS_REGISTER_K0 && reg <= ZYDIS_REGISTER_K7)
		return UINT64_C(1) << TIMING_MASKS;
	return (uint64_t)((reg >= ZYDIS_REGISTER_ST0 && reg <= ZYDIS_REGISTER_ST7) ||
			  (reg >= ZYDIS_REGISTER_MM0 && reg <= ZYDIS_REGISTER_MM7))
	       << TIMING_X87;
}

static void note_register(const ZydisDecodedOperand *operand, struct x86_op *op)
{
	const ZydisRegister reg = operand->reg.value;
	const bool written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
	/* With a source of 0, a bit scan keeps its target. */
	const bool replaced = operand->actions == ZYDIS_OPERAND_ACTION_WRITE &&
			      operand->size >= 32 && op->mnemonic != ZYDIS_MNEMONIC_BSF &&
			      op->mnemonic != ZYDIS_MNEMONIC_BSR;
	uint8_t field;

	op->registers_written |= written ? timing_bit_of(reg) : 0;
	op->registers_read |= replaced ? 0 : timing_bit_of(reg);
	op->waits |= reg >= ZYDIS_REGISTER_MM0 && reg <= ZYDIS_REGISTER_MM7;
	if (!is_gpr(reg))
		return;
	op->gprs_written |= (uint16_t)(written << number_of(reg));
	if (operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_REG)
		field = 1 << FIELD_REG;
	else if (operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM ||
		 operand->encoding == ZYDIS_OPERAND_ENCODING_OPCODE)
		field = 1 << FIELD_RM;
	else if (operand->encoding == ZYDIS_OPERAND_ENCODING_NDSNDD)
		field = 1 << FIELD_VVVV;
	else
		return;
	op->names_high_byte |= reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH;
	op->gpr_fields |= field;
	op->read_fields |= replaced ? 0 : field;
	op->written_fields |= written ? field : 0;
}

static uint8_t segment_override(const ZydisDecodedInstruction *decoded)
{
	static const ZydisInstructionAttributes prefixes[] = {
		ZYDIS_ATTRIB_HAS_SEGMENT_ES, ZYDIS_ATTRIB_HAS_SEGMENT_CS,
		ZYDIS_ATTRIB_HAS_SEGMENT_SS, ZYDIS_ATTRIB_HAS_SEGMENT_DS,
		ZYDIS_ATTRIB_HAS_SEGMENT_FS, ZYDIS_ATTRIB_HAS_SEGMENT_GS,
	};

	for (uint8_t i = 0;
	     decoded->attributes & ZYDIS_ATTRIB_HAS_SEGMENT && i < G_N_ELEMENTS(prefixes); i++)
		if (decoded->attributes & prefixes[i])
			return i;
	return ZYDIS_REGISTER_DS - ZYDIS_REGISTER_ES;
}

/* With a 32-bit address, Zydis 4.0 takes a SIB byte's "no base" for R13D, and drops the
 * displacement. */
static void correct_absent_base(const ZydisDecodedInstruction *decoded, struct x86_op *op)
{
	if (decoded->attributes & ZYDIS_ATTRIB_HAS_SIB && !decoded->raw.modrm.mod &&
	    decoded->raw.sib.base == SIB_NO_BASE) {
		op->address.base = NO_REGISTER;
		op->address.displacement = decoded->raw.disp.value;
	}
}

static void note_operands(const struct decoding *decoding, struct x86_op *op)
{
	op->address.segment = segment_override(&decoding->instruction);
	for (uint8_t i = 0; i < decoding->instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoding->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
			note_register(operand, op);
		else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
			 operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT)
			note_memory(operand, op);
	}
}

/* A flag that the manuals leave undefined may keep its value, so that is no write. AF after logic
 * is 0. */
static void note_flags(const ZydisDecodedInstruction *decoded, struct x86_op *op)
{
	const ZydisAccessedFlags *flags = decoded->cpu_flags;
	const ZydisInstructionCategory category = decoded->meta.category;

	if (!flags)
		return;

	const uint32_t written = flags->modified | flags->set_0 | flags->set_1;

	op->flags_read = flags->tested & X86_ARITHMETIC_FLAGS;
	op->touches_flags = (flags->tested | written | flags->undefined) & X86_ARITHMETIC_FLAGS;
	/* A count of 0 leaves them all alone. */
	if (category == ZYDIS_CATEGORY_SHIFT || category == ZYDIS_CATEGORY_ROTATE ||
	    op->unit == UNIT_X87)
		return;
	op->flags_written = written & X86_ARITHMETIC_FLAGS;
	if (op->mnemonic == ZYDIS_MNEMONIC_AND || op->mnemonic == ZYDIS_MNEMONIC_OR ||
	    op->mnemonic == ZYDIS_MNEMONIC_XOR || op->mnemonic == ZYDIS_MNEMONIC_TEST)
		op->flags_written = X86_ARITHMETIC_FLAGS;
}

/* Only a prefix that selects the instruction, or its operands' size, is kept. */
static void note_legacy_encoding(const ZydisDecodedInstruction *decoded, struct x86_op *op)
{
	const struct ZydisDecodedInstructionRaw_ *raw = &decoded->raw;

	op->has_rex = decoded->attributes & ZYDIS_ATTRIB_HAS_REX;
	if (op->has_rex) {
		op->is_wide = raw->rex.W;
		op->fields[FIELD_REG] |= (uint8_t)(raw->rex.R << 3);
		op->fields[FIELD_RM] |= (uint8_t)(raw->rex.B << 3);
	}
	if (op->unit == UNIT_NONE && op->operand_size == 2 &&
	    decoded->meta.isa_set != ZYDIS_ISA_SET_SSE2 &&
	    decoded->meta.isa_set != ZYDIS_ISA_SET_SSE)
		op->size_prefix = PREFIX_SIZE;
	for (uint8_t i = 0; i < raw->prefix_count; i++) {
		const uint8_t prefix = raw->prefixes[i].value;

		if (raw->prefixes[i].type != ZYDIS_PREFIX_TYPE_MANDATORY)
			continue;
		if (prefix == PREFIX_SIZE)
			op->size_prefix = prefix;
		else
			op->other_prefix = prefix;
	}
}

/* The prefixes hold these bits inverted. */
static void note_vex_encoding(const ZydisDecodedInstruction *decoded, const uint8_t *code,
			      struct x86_op *op)
{
	const ZydisDecodedInstructionRawVex *vex = &decoded->raw.vex;
	const ZydisDecodedInstructionRawEvex *evex = &decoded->raw.evex;

	if (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX) {
		op->fields[FIELD_REG] |= (uint8_t)(!vex->R << 3);
		op->fields[FIELD_RM] |= (uint8_t)(!vex->B << 3);
		op->fields[FIELD_VVVV] = ~vex->vvvv & 0xf;
		op->is_wide = vex->W;
		op->vex_low_bits = (uint8_t)(vex->L << 2 | vex->pp);
	} else {
		op->fields[FIELD_REG] |= (uint8_t)(!evex->R << 3 | !evex->R2 << 4);
		op->fields[FIELD_RM] |=
			(uint8_t)(!evex->B << 3 | (!evex->X && !(op->gpr_fields >> FIELD_RM & 1))
							  << 4);
		op->fields[FIELD_VVVV] = ~evex->vvvv & 0xf;
		op->is_wide = evex->W;
		op->vex_low_bits = evex->pp;
		op->evex_last_byte = code[evex->offset + 3];
	}
}

/* Those whose W bit makes an integer operand 64 bits wide, which other modes ignore. */
static bool has_integer_width(const struct x86_op *op)
{
	static const uint8_t in_0f[] = { 0x2a, 0x2c, 0x2d, 0x6e };
	static const uint8_t in_0f3a[] = { 0x16, 0x22, 0x60, 0x61 };

	if (op->map == ZYDIS_OPCODE_MAP_0F)
		return op->gpr_fields || memchr(in_0f, op->opcode, sizeof(in_0f)) ||
		       op->mnemonic == ZYDIS_MNEMONIC_VMOVD ||
		       op->mnemonic == ZYDIS_MNEMONIC_VCVTUSI2SS ||
		       op->mnemonic == ZYDIS_MNEMONIC_VCVTUSI2SD;
	return op->gpr_fields ||
	       (op->map == ZYDIS_OPCODE_MAP_0F3A && memchr(in_0f3a, op->opcode, sizeof(in_0f3a)));
}

static void give_modrm(struct x86_op *op, uint8_t opcode, uint8_t reg)
{
	op->opcode = opcode;
	op->has_modrm = true;
	op->fields[FIELD_REG] = reg;
}

/* Encodings that 64-bit mode lacks, or that have no ModRM byte for their address. */
static void choose_64_bit_form(const struct decoding *decoding, enum x86_code_width width,
			       struct x86_op *op)
{
	static const uint8_t moves_for_offsets[] = { 0x8a, 0x8b, 0x88, 0x89 };
	const bool one_byte = op->map == ZYDIS_OPCODE_MAP_DEFAULT;

	if (one_byte && (op->opcode & 0xfc) == 0xa0)
		give_modrm(op, moves_for_offsets[op->opcode & 3], 0);
	if (width == X86_CODE_64)
		return;
	if (one_byte && (op->opcode & 0xf0) == 0x40)
		give_modrm(op, 0xff, op->opcode >> 3 & 1);
	if (one_byte && op->opcode == 0x82)
		op->opcode = 0x80;
	op->is_wide &= !has_integer_width(op);
	for (uint8_t i = 0; i < decoding->instruction.operand_count; i++)
		if (decoding->operands[i].encoding == ZYDIS_OPERAND_ENCODING_IS4)
			op->immediates[0] &= 0x7f;
}

static void note_encoding(const ZydisDecodedInstruction *decoded, const uint8_t *code,
			  struct x86_op *op)
{
	op->has_modrm = decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM;
	op->fields[FIELD_REG] = op->has_modrm ? decoded->raw.modrm.reg : 0;
	op->fields[FIELD_RM] = op->has_modrm ? decoded->raw.modrm.rm : decoded->opcode & 7;
	if (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		note_legacy_encoding(decoded, op);
	else
		note_vex_encoding(decoded, code, op);
}

static bool suppresses_faults(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->meta.exception_class) {
	case ZYDIS_EXCEPTION_CLASS_E1NF:
	case ZYDIS_EXCEPTION_CLASS_E2NF:
	case ZYDIS_EXCEPTION_CLASS_E3NF:
	case ZYDIS_EXCEPTION_CLASS_E4NF:
	case ZYDIS_EXCEPTION_CLASS_E5NF:
	case ZYDIS_EXCEPTION_CLASS_E6NF:
	case ZYDIS_EXCEPTION_CLASS_E9NF:
	case ZYDIS_EXCEPTION_CLASS_E10NF:
	case ZYDIS_EXCEPTION_CLASS_E11NF:
		return false;
	default:
		break;
	}
	/* Zydis gives VDBPSADBW the wrong class. */
	if (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX)
		return decoded->raw.evex.aaa && decoded->mnemonic != ZYDIS_MNEMONIC_VDBPSADBW;
	return decoded->mnemonic == ZYDIS_MNEMONIC_VMASKMOVPS ||
	       decoded->mnemonic == ZYDIS_MNEMONIC_VMASKMOVPD ||
	       decoded->mnemonic == ZYDIS_MNEMONIC_VPMASKMOVD ||
	       decoded->mnemonic == ZYDIS_MNEMONIC_VPMASKMOVQ;
}

/* A conversion that widens has fewer than would fit in the vector. */
static uint8_t count_lanes(const struct decoding *decoding, const struct x86_op *op)
{
	const ZydisDecodedOperand *target = &decoding->operands[0];
	const bool is_mask = ZydisRegisterGetClass(target->reg.value) == ZYDIS_REGCLASS_MASK;
	const uint32_t lane_bits = MAX(op->element_size * 8U, is_mask ? 0U : target->element_size);

	return (uint8_t)(lane_bits ? decoding->instruction.avx.vector_length / lane_bits : 1);
}

static enum x86_kind kind_of(const struct decoding *decoding, const struct x86_op *op)
{
	const ZydisDecodedInstruction *decoded = &decoding->instruction;
	const ZydisInstructionCategory category = decoded->meta.category;
	const bool of_segment = decoding->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
				!is_gpr(decoding->operands[0].reg.value);

	if (decoded->mnemonic == ZYDIS_MNEMONIC_NOP && decoded->raw.disp.value == SOFT_CALL_MARK)
		return KIND_EMULATED;
	if (category == ZYDIS_CATEGORY_NOP || category == ZYDIS_CATEGORY_WIDENOP ||
	    category == ZYDIS_CATEGORY_PREFETCH)
		return KIND_NOP;
	if (category == ZYDIS_CATEGORY_COND_BR)
		return (op->opcode & 0xf0) == 0xe0 ? KIND_EMULATED : KIND_JCC;
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_LEA:
		return KIND_LEA;
	case ZYDIS_MNEMONIC_LEAVE:
		return KIND_LEAVE;
	case ZYDIS_MNEMONIC_PUSH:
		return of_segment ? KIND_EMULATED : KIND_PUSH;
	case ZYDIS_MNEMONIC_POP:
		return of_segment ? KIND_EMULATED : KIND_POP;
	case ZYDIS_MNEMONIC_JMP:
		return op->is_far ? KIND_EMULATED : KIND_JMP;
	case ZYDIS_MNEMONIC_CALL:
		return op->is_far ? KIND_EMULATED : KIND_CALL;
	case ZYDIS_MNEMONIC_RET:
		return op->is_far ? KIND_EMULATED : KIND_RET;
	default:
		return x86_may_copy(decoded, decoding->operands) ? KIND_COPY : KIND_EMULATED;
	}
}

static uint8_t repeat_prefix(const ZydisDecodedInstruction *decoded)
{
	if (!(decoded->attributes & ANY_REP))
		return 0;
	return decoded->attributes & ZYDIS_ATTRIB_HAS_REPNE ? PREFIX_REPNE : PREFIX_REP;
}

/*
 * EVEX scales a displacement, in one map of VEX an immediate may name a register, and a NOP's
 * displacement may make it a call of the engine.
 */
static uint8_t head_size_of(const ZydisDecodedInstruction *decoded, const struct x86_op *op)
{
	const bool is_plain = op->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
			      (op->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX &&
			       op->map != ZYDIS_OPCODE_MAP_0F3A);

	if (!is_plain || decoded->raw.imm[1].size ||
	    (op->mnemonic == ZYDIS_MNEMONIC_NOP && op->displacement_size == sizeof(uint32_t)))
		return 0;
	return (uint8_t)(op->size - op->displacement_size - op->immediate_size);
}

bool x86_decode_op(const uint8_t *code, size_t size, enum x86_code_width width,
		   enum x86_level level, struct x86_op *op)
{
	struct decoding decoding;
	const ZydisDecodedInstruction *decoded = &decoding.instruction;
	const ZydisDecoder *decoder = decoder_for(width, level);
	ZydisDecoderContext context;
	const ZyanStatus status =
		ZydisDecoderDecodeInstruction(decoder, &context, code, size, &decoding.instruction);

	decoding.operands[0].type = ZYDIS_OPERAND_TYPE_UNUSED;
	if (!ZYAN_SUCCESS(status) ||
	    (decoded->operand_count &&
	     !ZYAN_SUCCESS(ZydisDecoderDecodeOperands(decoder, &context, decoded, decoding.operands,
						      decoded->operand_count)))) {
		*op = (struct x86_op){ .size = status == ZYDIS_STATUS_INSTRUCTION_TOO_LONG ?
						       X86_MAX_INSTRUCTION_SIZE + 1 :
						       0 };
		return status != ZYDIS_STATUS_NO_MORE_DATA;
	}

	const ZydisInstructionCategory category = decoded->meta.category;

	*op = (struct x86_op){
		.mnemonic = (uint16_t)decoded->mnemonic,
		.unit = (uint8_t)x86_unit_of(decoded, decoding.operands),
		.level = (uint8_t)x86_level_of(decoded),
		.isa_set = (uint8_t)decoded->meta.isa_set,
		.size = decoded->length,
		.operand_size = decoded->operand_width / 8,
		.address_size = decoded->address_width / 8,
		.repeat = repeat_prefix(decoded),
		.is_far = decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR,
		.is_relative = decoded->raw.imm[0].is_relative,
		.is_string = category == ZYDIS_CATEGORY_STRINGOP ||
			     category == ZYDIS_CATEGORY_IOSTRINGOP,
		.is_broadcast = decoded->avx.broadcast.mode != ZYDIS_BROADCAST_MODE_INVALID,
		.is_compacted =
			category == ZYDIS_CATEGORY_COMPRESS || category == ZYDIS_CATEGORY_EXPAND,
		.is_locked = decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK,
		.immediates = { decoded->raw.imm[0].value.s, decoded->raw.imm[1].value.s },
		.displacement_size = decoded->raw.disp.size / 8,
		.immediate_size = decoded->raw.imm[0].size / 8,
		.has_signed_immediate = decoded->raw.imm[0].is_signed,
		.encoding = (uint8_t)decoded->encoding,
		.map = (uint8_t)decoded->opcode_map,
		.opcode = decoded->opcode,
	};
	if (op->level > level)
		return true;
	note_operands(&decoding, op);
	correct_absent_base(decoded, op);
	note_encoding(decoded, code, op);
	note_flags(decoded, op);
	op->is_masked = op->has_memory && op->unit >= UNIT_AVX && suppresses_faults(decoded);
	if (op->is_broadcast)
		op->broadcast_lanes = count_lanes(&decoding, op);
	op->waits |= op->unit == UNIT_X87 && op->mnemonic != ZYDIS_MNEMONIC_FNSTCW &&
		     op->mnemonic != ZYDIS_MNEMONIC_FNSTSW;
	op->kind = (uint8_t)kind_of(&decoding, op);
	op->is_prefetch = category == ZYDIS_CATEGORY_PREFETCH && op->has_memory;
	/* The host would clear the eight registers that these modes cannot see. */
	if (category == ZYDIS_CATEGORY_AVX && op->opcode == OPCODE_VZERO && width != X86_CODE_64)
		op->kind = KIND_EMULATED;
	if (op->kind == KIND_COPY)
		choose_64_bit_form(&decoding, width, op);
	for (enum x86_field field = 0; width != X86_CODE_64 && field < X86_FIELDS; field++)
		op->fields[field] &= 7;
	op->head_size = head_size_of(decoded, op);
	return true;
}
