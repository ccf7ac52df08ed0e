/* SPDX-License-Identifier: MIT */
/* Into and out of S-mode's trap handler. Every trap is delegated to it. */
#include "arch/riscv/soft/soft.h"

#define VECTOR_SIZE 4

void riscv_trap(struct soft *soft, uint64_t cause, uint64_t value)
{
	struct riscv_registers *regs = riscv_regs(soft);
	const bool vectored =
		cause & CAUSE_INTERRUPT && (regs->stvec & STVEC_MODE) == STVEC_VECTORED;

	regs->status = (regs->status & ~(SSTATUS_SIE | SSTATUS_SPIE | SSTATUS_SPP)) |
		       (regs->status & SSTATUS_SIE ? SSTATUS_SPIE : 0) |
		       (riscv_in_user(soft) ? 0 : SSTATUS_SPP);
	regs->privilege = PRIV_S;
	regs->reservation = NO_RESERVATION;
	regs->scause = cause;
	regs->stval = value;
	regs->sepc = regs->pc;
	regs->pc = (regs->stvec & ~STVEC_MODE) + (vectored ? cause * VECTOR_SIZE : 0);
	soft_count_exception(soft, regs->sepc, regs->pc);
	if (cause == CAUSE_ILLEGAL_INSTRUCTION)
		riscv_count_firmware_event(soft->cpu, FIRMWARE_ILLEGAL_INSTRUCTION);
}

void riscv_return_from_trap(struct soft *soft)
{
	struct riscv_registers *regs = riscv_regs(soft);

	regs->privilege = regs->status & SSTATUS_SPP ? PRIV_S : PRIV_U;
	regs->status = (regs->status & ~(SSTATUS_SIE | SSTATUS_SPP)) | SSTATUS_SPIE |
		       (regs->status & SSTATUS_SPIE ? SSTATUS_SIE : 0);
	regs->reservation = NO_RESERVATION;
	regs->pc = regs->sepc & ~UINT64_C(1);
	soft->pending[VPMU_EVENT_EXCEPTION_RETURNS]++;
}

void riscv_take_fault(struct soft *soft, const struct soft_fault *fault)
{
	static const enum riscv_cause page_faults[] = { [SOFT_READ] = CAUSE_LOAD_PAGE_FAULT,
							[SOFT_WRITE] = CAUSE_STORE_PAGE_FAULT,
							[SOFT_FETCH] = CAUSE_FETCH_PAGE_FAULT };

	if (fault->kind == SOFT_FAULT_TRANSLATION)
		riscv_trap(soft, page_faults[fault->access], fault->address);
	else if (fault->kind == SOFT_FAULT_UNDEFINED && fault->access == SOFT_FETCH)
		riscv_trap(soft, CAUSE_FETCH_ACCESS, fault->address);
	else if (fault->kind == SOFT_FAULT_EXCEPTION && fault->number != CAUSE_ILLEGAL_INSTRUCTION)
		riscv_trap(soft, fault->number, riscv_regs(soft)->bad_address);
	else
		riscv_trap(soft, CAUSE_ILLEGAL_INSTRUCTION, 0);
}
