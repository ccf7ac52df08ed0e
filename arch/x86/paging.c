/* SPDX-License-Identifier: MIT */
#include "arch/x86/paging.h"

#include <string.h>

#include "arch/x86/cpu.h"

#define PTE_NO_EXECUTE (UINT64_C(1) << 63)
#define PTE_ADDRESS    UINT64_C(0x000ffffffffff000)
#define PDPT_ADDRESS   0xffffffe0

static bool read_entry(const struct x86_paging *paging, uint64_t address, bool wide,
		       uint64_t *entry, uint8_t **where)
{
	*where = guest_memory_at(paging->memory, address,
				 wide ? sizeof(uint64_t) : sizeof(uint32_t));
	if (!*where)
		return false;
	/* Another vCPU may be changing it. */
	*entry = wide ? __atomic_load_n((const uint64_t *)(void *)*where, __ATOMIC_RELAXED) :
			__atomic_load_n((const uint32_t *)(void *)*where, __ATOMIC_RELAXED);
	return *entry & PTE_PRESENT;
}

bool x86_translate(const struct x86_paging *paging, uint64_t address, struct x86_mapping *mapping)
{
	const bool long_mode = paging->efer & EFER_LMA;
	const bool wide = long_mode || paging->cr4 & X86_CR4_PAE;
	const uint32_t index_bits = wide ? 9 : 10;
	uint32_t level = !long_mode ? 2 : paging->cr4 & X86_CR4_LA57 ? 5 : 4;
	uint64_t entry = paging->cr3;
	uint8_t *where;

	if (!long_mode)
		address = (uint32_t)address;
	*mapping =
		(struct x86_mapping){ address, .writable = true, .user = true, .executable = true };
	if (!(paging->cr0 & X86_CR0_PG))
		return true;
	/* PAE's top table has four entries, with no permissions in them. */
	if (wide && !long_mode &&
	    !read_entry(paging, (entry & PDPT_ADDRESS) + (address >> 30) * 8, true, &entry, &where))
		return false;
	while (true) {
		const uint32_t shift = GUEST_PAGE_SHIFT + --level * index_bits;
		const uint64_t index = address >> shift & ((1U << index_bits) - 1);
		const uint64_t offset_mask = (UINT64_C(1) << shift) - 1;

		if (!read_entry(paging, (entry & PTE_ADDRESS) + index * (wide ? 8 : 4), wide,
				&entry, &where))
			return false;

		const bool large =
			level && entry & PTE_LARGE && (wide || paging->cr4 & X86_CR4_PSE);

		mapping->reserved_bit = (entry & PTE_NO_EXECUTE && !(paging->efer & EFER_NXE)) ||
					(large && level > 2);
		if (mapping->reserved_bit)
			return false;
		mapping->entries[mapping->levels++] = where;
		mapping->writable &= (entry & PTE_WRITABLE) != 0;
		mapping->user &= (entry & PTE_USER) != 0;
		mapping->executable &= !(entry & PTE_NO_EXECUTE);
		if (large || !level) {
			mapping->page_shift = (uint8_t)shift;
			mapping->global = entry & PTE_GLOBAL && paging->cr4 & X86_CR4_PGE;
			mapping->physical =
				(entry & PTE_ADDRESS & ~offset_mask) | (address & offset_mask);
			return true;
		}
	}
}

bool x86_physical_address(const struct x86_paging *paging, uint64_t address, uint64_t *physical)
{
	struct x86_mapping mapping;
	const bool found = x86_translate(paging, address, &mapping);

	*physical = mapping.physical;
	return found;
}

uint8_t *x86_virtual_at(const struct x86_paging *paging, uint64_t address)
{
	uint64_t physical;

	if (!x86_physical_address(paging, address, &physical))
		return NULL;
	return guest_memory_at(paging->memory, physical, 1);
}

size_t x86_read_virtual(const struct x86_paging *paging, uint64_t address, void *data, size_t size)
{
	size_t done = 0;

	while (done < size) {
		const uint8_t *source = x86_virtual_at(paging, address + done);
		const size_t in_page = GUEST_PAGE_SIZE - ((address + done) & GUEST_PAGE_OFFSET);
		const size_t part = MIN(in_page, size - done);

		if (!source)
			break;
		memcpy((uint8_t *)data + done, source, part);
		done += part;
	}
	return done;
}
