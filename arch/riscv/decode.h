/* SPDX-License-Identifier: MIT */
/* Decodes the RV64GC instructions that the soft engine and the unwinder care about. */
#ifndef ARCH_RISCV_DECODE_H
#define ARCH_RISCV_DECODE_H

#include <stdbool.h>
#include <stddef.h>

#include "arch/riscv/cpu.h"

/* A compressed instruction has the operation that it expands to. */
enum riscv_operation {
	RISCV_OTHER,
	RISCV_ADDI,
	RISCV_LD,
	RISCV_SD,
	RISCV_BRANCH,
	RISCV_JAL,
	RISCV_JALR,
	RISCV_CSR, /* from here on they are system instructions */
	RISCV_ECALL,
	RISCV_EBREAK,
	RISCV_SRET,
	RISCV_WFI,
	RISCV_SFENCE_VMA,
	RISCV_PAUSE,
	RISCV_ILLEGAL, /* only some are known to be */
};

struct riscv_instruction {
	enum riscv_operation operation;
	uint8_t size;
	uint8_t rd, rs1, rs2;
	uint8_t funct3;
	bool loads, stores;
	int32_t immediate; /* of ADDI, JAL, and LD and SD on the stack; a CSR's number */
};

/* The upper half is ignored if the lower is a compressed instruction. */
struct riscv_instruction riscv_decode(uint32_t code);

static inline uint8_t riscv_instruction_size(uint32_t code)
{
	return (code & 3) == 3 ? 4 : 2;
}

/* By the calling convention, which is all that tells calls and returns from jumps. */
static inline bool riscv_is_link(uint8_t reg)
{
	return reg == RA || reg == T0;
}

#endif
