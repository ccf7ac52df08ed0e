/* SPDX-License-Identifier: MIT */
/* Classifies instructions for the engine, and runs those that Unicorn must not. */
#include <string.h>

#include "arch/riscv/soft/soft.h"

static bool classify_branch(const struct riscv_instruction *in, enum vpmu_branch_kind *kind)
{
	switch (in->operation) {
	case RISCV_BRANCH:
		*kind = VPMU_BRANCH_JCC;
		return true;
	case RISCV_JAL:
		*kind = riscv_is_link(in->rd) ? VPMU_BRANCH_CALL : VPMU_BRANCH_JMP;
		return true;
	case RISCV_JALR:
		*kind = riscv_is_link(in->rd)  ? VPMU_BRANCH_IND_CALL :
			riscv_is_link(in->rs1) ? VPMU_BRANCH_RET :
						 VPMU_BRANCH_IND_JMP;
		return true;
	default:
		*kind = VPMU_BRANCH_OTHER;
		return in->operation == RISCV_SRET;
	}
}

void riscv_soft_decode(const struct soft *soft, const uint8_t *bytes, size_t size, bool details,
		       struct soft_instruction *instruction)
{
	uint32_t code = 0;

	memcpy(&code, bytes, MIN(size, sizeof(code)));

	const struct riscv_instruction in = riscv_decode(code);
	const bool trapped = in.operation == RISCV_CSR ? riscv_traps_csr((uint32_t)in.immediate) :
							 in.operation > RISCV_CSR;

	*instruction = (struct soft_instruction){ .size = in.size,
						  .loads = details && in.loads,
						  .stores = details && in.stores,
						  .handling = trapped ? SOFT_TRAPPED : SOFT_PLAIN,
						  .operation = code };
	instruction->is_branch = classify_branch(&in, &instruction->branch);
}

/* False if the instruction is illegal here. */
static bool run(struct soft *soft, const struct riscv_instruction *in)
{
	if (in->operation == RISCV_CSR)
		return riscv_access_csr(soft, in);
	if (in->operation == RISCV_PAUSE) {
		soft_yield(soft);
		return true;
	}
	if (riscv_in_user(soft) || in->operation == RISCV_ILLEGAL)
		return false;
	if (in->operation == RISCV_ECALL)
		riscv_call_sbi(soft);
	else if (in->operation == RISCV_SRET)
		riscv_return_from_trap(soft);
	else if (in->operation == RISCV_WFI)
		soft->cpu->waiting = true;
	else
		soft_tlb_flush(soft);
	return true;
}

bool riscv_soft_emulate(struct soft *soft, const struct soft_instruction *instruction)
{
	const struct riscv_instruction in = riscv_decode(instruction->operation);
	struct riscv_registers *regs = riscv_regs(soft);

	if (in.operation == RISCV_EBREAK) {
		riscv_trap(soft, CAUSE_BREAKPOINT, regs->pc);
	} else if (in.operation == RISCV_ECALL && riscv_in_user(soft)) {
		riscv_trap(soft, CAUSE_USER_ECALL, 0);
	} else if (!run(soft, &in)) {
		riscv_trap(soft, CAUSE_ILLEGAL_INSTRUCTION, 0);
	} else {
		regs->pc += in.operation == RISCV_SRET ? 0 : in.size;
		return true;
	}
	return false;
}
