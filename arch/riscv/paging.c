/* SPDX-License-Identifier: MIT */
#include "arch/riscv/paging.h"

#include <string.h>

#define LEVELS	      3
#define INDEX_BITS    9
#define VIRTUAL_BITS  (GUEST_PAGE_SHIFT + LEVELS * INDEX_BITS)
#define PPN_BITS      44
#define PTE_PPN_SHIFT 10

static uint64_t page_at(uint64_t ppn)
{
	return (ppn & ((UINT64_C(1) << PPN_BITS) - 1)) << GUEST_PAGE_SHIFT;
}

static bool is_valid(uint64_t entry)
{
	return entry & PTE_V && (entry & (PTE_R | PTE_W)) != PTE_W &&
	       !(entry >> (PTE_PPN_SHIFT + PPN_BITS));
}

bool riscv_translate(const struct guest_memory *memory, uint64_t satp, uint64_t address,
		     struct riscv_mapping *mapping)
{
	uint64_t base = page_at(satp);

	*mapping = (struct riscv_mapping){ .physical = address };
	if (SATP_MODE(satp) == SATP_MODE_BARE)
		return true;
	if ((int64_t)(address << (64 - VIRTUAL_BITS)) >> (64 - VIRTUAL_BITS) != (int64_t)address)
		return false;
	for (uint32_t level = LEVELS; level--;) {
		const uint32_t shift = GUEST_PAGE_SHIFT + level * INDEX_BITS;
		const uint64_t offset_mask = (UINT64_C(1) << shift) - 1;
		uint64_t entry;

		mapping->flags = guest_memory_at(
			memory,
			base + (address >> shift & ((1U << INDEX_BITS) - 1)) * sizeof(entry),
			sizeof(entry));
		if (!mapping->flags)
			return false;
		memcpy(&entry, mapping->flags, sizeof(entry));
		if (!is_valid(entry))
			return false;
		base = page_at(entry >> PTE_PPN_SHIFT);
		if (entry & (PTE_R | PTE_X)) {
			mapping->physical = base | (address & offset_mask);
			return !(base & offset_mask);
		}
	}
	return false;
}
