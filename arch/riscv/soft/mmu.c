/* SPDX-License-Identifier: MIT */
/* Sv39's permissions. The walk sets A and D itself. */
#include "arch/riscv/paging.h"
#include "arch/riscv/soft/soft.h"
#include "vmm/dirty_log.h"

bool riscv_soft_translate(struct soft *soft, uint64_t address, enum soft_access access,
			  struct soft_mapping *mapping)
{
	const uint64_t status = riscv_regs(soft)->status;
	struct riscv_mapping walk;

	if (!riscv_translate(&soft->machine->memory, riscv_hart(soft->cpu)->satp, address, &walk))
		return false;
	*mapping = (struct soft_mapping){ walk.physical, .writable = true, .executable = true };
	if (!walk.flags)
		return true;

	const uint8_t flags = *walk.flags;
	const bool is_own = !!(flags & PTE_U) == riscv_in_user(soft);
	const bool reachable = is_own || (flags & PTE_U && status & SSTATUS_SUM);
	const bool allowed[] = {
		[SOFT_READ] = reachable && flags & (status & SSTATUS_MXR ? PTE_R | PTE_X : PTE_R),
		[SOFT_WRITE] = reachable && flags & PTE_W,
		[SOFT_FETCH] = is_own && flags & PTE_X,
	};

	if (!allowed[access])
		return false;
	*walk.flags |= access == SOFT_WRITE ? PTE_A | PTE_D : PTE_A;
	if (*walk.flags != flags)
		dirty_log_mark(&soft->machine->memory, walk.flags, 1);
	mapping->writable = allowed[SOFT_WRITE] && *walk.flags & PTE_D;
	mapping->executable = allowed[SOFT_FETCH];
	return true;
}
