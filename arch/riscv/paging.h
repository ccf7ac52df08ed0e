/* SPDX-License-Identifier: MIT */
/* Walks a guest's Sv39 page tables. The walk changes nothing. */
#ifndef ARCH_RISCV_PAGING_H
#define ARCH_RISCV_PAGING_H

#include "vmm/memory.h"

#define SATP_MODE(satp) ((satp) >> 60)
#define SATP_MODE_BARE	0
#define SATP_MODE_SV39	8
#define SATP_ASID	(UINT64_C(0xffff) << 44)

#define PTE_V (1U << 0)
#define PTE_R (1U << 1)
#define PTE_W (1U << 2)
#define PTE_X (1U << 3)
#define PTE_U (1U << 4)
#define PTE_A (1U << 6)
#define PTE_D (1U << 7)

struct riscv_mapping {
	uint64_t physical;
	uint8_t *flags; /* the leaf's low byte, or NULL if paging is off */
};

bool riscv_translate(const struct guest_memory *memory, uint64_t satp, uint64_t address,
		     struct riscv_mapping *mapping);

#endif
