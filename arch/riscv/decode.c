/* SPDX-License-Identifier: MIT */
#include "arch/riscv/decode.h"

enum opcode {
	OP_LOAD = 0x03,
	OP_LOAD_FP = 0x07,
	OP_IMM = 0x13,
	OP_STORE = 0x23,
	OP_STORE_FP = 0x27,
	OP_AMO = 0x2f,
	OP_BRANCH = 0x63,
	OP_JALR = 0x67,
	OP_JAL = 0x6f,
	OP_SYSTEM = 0x73,
};

#define WIDTH_DOUBLEWORD 3
#define AMO_LR		 2
#define AMO_SC		 3
#define PAUSE		 0x0100000f

/* A compressed instruction's quadrant and funct3. */
#define C(quadrant, funct3) ((quadrant) << 3 | (funct3))

static uint32_t bits(uint32_t code, unsigned int high, unsigned int low)
{
	return code >> low & ((2U << (high - low)) - 1);
}

static int32_t sign_extend(uint32_t value, unsigned int width)
{
	return (int32_t)(value << (32 - width)) >> (32 - width);
}

static enum riscv_operation system_operation(uint32_t code)
{
	if (bits(code, 13, 12))
		return RISCV_CSR;
	if ((code & 0xfe007fff) == 0x12000073)
		return RISCV_SFENCE_VMA;
	switch (code) {
	case 0x00000073:
		return RISCV_ECALL;
	case 0x00100073:
		return RISCV_EBREAK;
	case 0x10200073:
		return RISCV_SRET;
	case 0x10500073:
		return RISCV_WFI;
	default:
		return RISCV_ILLEGAL;
	}
}

static void decode_full(uint32_t code, struct riscv_instruction *out)
{
	const enum opcode opcode = bits(code, 6, 0);

	out->rs1 = (uint8_t)bits(code, 19, 15);
	out->rs2 = (uint8_t)bits(code, 24, 20);
	out->funct3 = (uint8_t)bits(code, 14, 12);
	out->immediate = sign_extend(code >> 20, 12);
	out->loads = opcode == OP_LOAD || opcode == OP_LOAD_FP ||
		     (opcode == OP_AMO && code >> 27 != AMO_SC);
	out->stores = opcode == OP_STORE || opcode == OP_STORE_FP ||
		      (opcode == OP_AMO && code >> 27 != AMO_LR);
	if (opcode == OP_IMM && !out->funct3) {
		out->operation = RISCV_ADDI;
	} else if (opcode == OP_LOAD && out->funct3 == WIDTH_DOUBLEWORD) {
		out->operation = RISCV_LD;
	} else if (opcode == OP_STORE && out->funct3 == WIDTH_DOUBLEWORD) {
		out->operation = RISCV_SD;
		out->immediate = (out->immediate & ~31) | out->rd;
	} else if (opcode == OP_BRANCH || opcode == OP_JALR) {
		out->operation = opcode == OP_BRANCH ? RISCV_BRANCH : RISCV_JALR;
	} else if (opcode == OP_JAL) {
		out->operation = RISCV_JAL;
		out->immediate =
			sign_extend(bits(code, 31, 31) << 20 | bits(code, 19, 12) << 12 |
					    bits(code, 20, 20) << 11 | bits(code, 30, 21) << 1,
				    21);
	} else if (opcode == OP_SYSTEM) {
		out->operation = system_operation(code);
		out->immediate = (int32_t)(code >> 20);
	} else if (code == PAUSE) {
		out->operation = RISCV_PAUSE;
	}
}

static void set(struct riscv_instruction *out, enum riscv_operation operation, uint32_t rd,
		uint32_t rs1, int32_t immediate)
{
	out->operation = operation;
	out->rd = (uint8_t)rd;
	out->rs1 = (uint8_t)rs1;
	out->immediate = immediate;
}

static void decode_compressed(uint32_t code, struct riscv_instruction *out)
{
	const uint32_t quadrant = bits(code, 1, 0);
	const uint32_t funct3 = bits(code, 15, 13);
	const uint32_t sign = bits(code, 12, 12);

	out->rs2 = (uint8_t)bits(code, 6, 2);
	out->loads = quadrant != 1 && funct3 >= 1 && funct3 <= 3;
	out->stores = quadrant != 1 && funct3 >= 5;
	switch (C(quadrant, funct3)) {
	case C(0, 0): /* C.ADDI4SPN */
		set(out, bits(code, 12, 5) ? RISCV_ADDI : RISCV_ILLEGAL, S0 + bits(code, 4, 2), SP,
		    (int32_t)(bits(code, 10, 7) << 6 | bits(code, 12, 11) << 4 |
			      bits(code, 5, 5) << 3 | bits(code, 6, 6) << 2));
		break;
	case C(1, 0): /* C.ADDI */
		set(out, RISCV_ADDI, out->rd, out->rd, sign_extend(sign << 5 | out->rs2, 6));
		break;
	case C(1, 3): /* C.ADDI16SP */
		if (out->rd == SP)
			set(out, RISCV_ADDI, SP, SP,
			    sign_extend(sign << 9 | bits(code, 4, 3) << 7 | bits(code, 5, 5) << 6 |
						bits(code, 2, 2) << 5 | bits(code, 6, 6) << 4,
					10));
		break;
	case C(1, 5): /* C.J */
		set(out, RISCV_JAL, ZERO, ZERO,
		    sign_extend(sign << 11 | bits(code, 8, 8) << 10 | bits(code, 10, 9) << 8 |
					bits(code, 6, 6) << 7 | bits(code, 7, 7) << 6 |
					bits(code, 2, 2) << 5 | bits(code, 11, 11) << 4 |
					bits(code, 5, 3) << 1,
				12));
		break;
	case C(1, 6): /* C.BEQZ */
	case C(1, 7): /* C.BNEZ */
		out->operation = RISCV_BRANCH;
		break;
	case C(2, 3): /* C.LDSP */
		set(out, RISCV_LD, out->rd, SP,
		    (int32_t)(bits(code, 4, 2) << 6 | sign << 5 | bits(code, 6, 5) << 3));
		break;
	case C(2, 4): /* C.JR, C.JALR, C.EBREAK */
		if (!out->rs2)
			set(out,
			    out->rd ? RISCV_JALR :
			    sign    ? RISCV_EBREAK :
				      RISCV_ILLEGAL,
			    sign ? RA : ZERO, out->rd, 0);
		break;
	case C(2, 7): /* C.SDSP */
		set(out, RISCV_SD, ZERO, SP,
		    (int32_t)(bits(code, 9, 7) << 6 | bits(code, 12, 10) << 3));
		break;
	default:
		break;
	}
}

struct riscv_instruction riscv_decode(uint32_t code)
{
	struct riscv_instruction out = { .size = riscv_instruction_size(code),
					 .rd = (uint8_t)bits(code, 11, 7) };

	(out.size == sizeof(code) ? decode_full : decode_compressed)(code, &out);
	return out;
}
