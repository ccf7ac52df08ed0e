/* SPDX-License-Identifier: MIT */
/* The control and status registers that pmuvm holds, and the way to the PMU's. */
#include "arch/riscv/paging.h"
#include "arch/riscv/soft/soft.h"

#define CSR_PRIVILEGE(number) ((number) >> 8 & 3)
#define CSR_READ_ONLY(number) ((number) >> 10 == 3)

/* funct3 */
#define CSR_OPERATION 3
#define CSR_WRITE     1
#define CSR_SET	      2
#define CSR_IMMEDIATE 4

#define BASIC_INTERRUPTS \
	(INTERRUPT_BIT(IRQ_S_SOFTWARE) | INTERRUPT_BIT(IRQ_S_TIMER) | INTERRUPT_BIT(IRQ_S_EXTERNAL))

bool riscv_traps_csr(uint32_t number)
{
	return !(number >= CSR_FFLAGS && number <= CSR_FCSR) && number != CSR_SSTATUS &&
	       number != CSR_STVEC && !(number >= CSR_SSCRATCH && number <= CSR_STVAL);
}

static bool read_csr(struct soft *soft, uint32_t number, uint64_t *value)
{
	const struct riscv_hart *hart = riscv_hart(soft->cpu);
	struct vpmu *pmu = soft->cpu->vcpu->pmu;

	switch (number) {
	case CSR_SIE:
		*value = hart->sie;
		return true;
	case CSR_SIP:
		*value = riscv_pending_interrupts(soft->cpu);
		return true;
	case CSR_SATP:
		*value = hart->satp;
		return true;
	case CSR_TIME:
		*value = soft_now(soft);
		return !riscv_in_user(soft) ||
		       (pmu ? vpmu_scounteren(pmu) : hart->scounteren) & SCOUNTEREN_TM;
	default:
		*value = hart->scounteren;
		return pmu ? vpmu_read(pmu, number, value) == VPMU_ACCESS_OK :
			     number == CSR_SCOUNTEREN;
	}
}

static bool write_csr(struct soft *soft, uint32_t number, uint64_t value)
{
	struct riscv_hart *hart = riscv_hart(soft->cpu);
	struct vpmu *pmu = soft->cpu->vcpu->pmu;

	switch (number) {
	case CSR_SIE:
		hart->sie = value &
			    (BASIC_INTERRUPTS | (pmu ? INTERRUPT_BIT(IRQ_COUNTER_OVERFLOW) : 0));
		return true;
	case CSR_SATP:
		/* A mode that the hart lacks leaves all as it was, which is how a guest finds out.
		 */
		if (SATP_MODE(value) == SATP_MODE_BARE || SATP_MODE(value) == SATP_MODE_SV39)
			hart->satp = value & ~SATP_ASID;
		soft_tlb_flush(soft);
		return true;
	case CSR_SIP:
		hart->sip = (hart->sip & ~INTERRUPT_BIT(IRQ_S_SOFTWARE)) |
			    (value & INTERRUPT_BIT(IRQ_S_SOFTWARE));
		break;
	default:
		hart->scounteren = (uint32_t)value;
		break;
	}
	return !pmu || vpmu_write(pmu, number, value) == VPMU_ACCESS_OK;
}

bool riscv_access_csr(struct soft *soft, const struct riscv_instruction *instruction)
{
	struct riscv_registers *regs = riscv_regs(soft);
	const uint32_t number = (uint32_t)instruction->immediate;
	const uint32_t operation = instruction->funct3 & CSR_OPERATION;
	const uint64_t operand =
		instruction->funct3 & CSR_IMMEDIATE ? instruction->rs1 : regs->x[instruction->rs1];
	const bool writes = operation == CSR_WRITE || instruction->rs1 != ZERO;
	uint64_t old;

	if (regs->privilege < CSR_PRIVILEGE(number) || (writes && CSR_READ_ONLY(number)) ||
	    !read_csr(soft, number, &old))
		return false;
	if (writes && !write_csr(soft, number,
				 operation == CSR_WRITE ? operand :
				 operation == CSR_SET	? old | operand :
							  old & ~operand))
		return false;
	if (instruction->rd != ZERO)
		regs->x[instruction->rd] = old;
	return true;
}
