/* SPDX-License-Identifier: MIT */
#include "arch/x86/paging.h"

#include <string.h>

#include "arch/x86/cpu.h"

#define PTE_NO_EXECUTE (UINT64_C(1) << 63)
#define PTE_ADDRESS    UINT64_C(0x000ffffffffff000)
#define PTE_LARGE_PAT  (UINT64_C(1) << 12)
#define PTE_PSE36      0x3fe000
#define PDPT_ADDRESS   0xffffffe0
#define PDPT_ENTRIES   4
#define PDPTE_RESERVED 0x1e6

/* A walk in progress. */
struct walk {
	const struct x86_paging *paging;
	struct x86_mapping *mapping;
	uint64_t address;
	uint64_t table;
	uint32_t level; /* of that table, from 1; 0 once the walk is done */
	bool wide;	/* entries have 64 bits */
};

static struct walk begin_walk(const struct x86_paging *paging, uint64_t address,
			      struct x86_mapping *mapping)
{
	struct walk walk = { paging, mapping, (uint32_t)address, paging->cr3 & PTE_ADDRESS,
			     .level = 2 };

	if (paging->efer & EFER_LMA) {
		walk.address = address;
		walk.level = paging->cr4 & X86_CR4_LA57 ? 5 : 4;
	} else if (paging->cr4 & X86_CR4_PAE) {
		walk.table = paging->cr3 & PDPT_ADDRESS;
		walk.level = 3;
	}
	walk.wide = walk.level > 2;
	if (!(paging->cr0 & X86_CR0_PG))
		walk.level = 0;
	*mapping = (struct x86_mapping){ walk.address, .writable = true, .user = true,
					 .executable = true,
					 .nested = { .writable = true, .executable = true } };
	return walk;
}

static uint32_t page_shift(const struct walk *walk)
{
	return GUEST_PAGE_SHIFT + (walk->level - 1) * (walk->wide ? 9 : 10);
}

static uint64_t entry_address(const struct walk *walk)
{
	const uint32_t size = walk->wide ? sizeof(uint64_t) : sizeof(uint32_t);

	return walk->table + (walk->address >> page_shift(walk)) % (GUEST_PAGE_SIZE / size) * size;
}

static bool is_reserved_on_this_cpu(const struct walk *walk, uint64_t entry, bool large)
{
	const struct x86_paging *paging = walk->paging;

	return (paging->is_amd && walk->level > 3 && entry & PTE_GLOBAL) ||
	       (paging->lacks_1g_pages && walk->level == 3 && large) ||
	       (paging->lacks_pse36 && !walk->wide && large && entry & PTE_PSE36);
}

static bool has_reserved_bit(const struct walk *walk, uint64_t entry, bool large)
{
	const struct x86_paging *paging = walk->paging;
	/* Outside long mode, bits 52 to 62 are not free for software. */
	const uint64_t address = entry & (paging->efer & EFER_LMA ? PTE_ADDRESS : ~PTE_NO_EXECUTE);
	const uint64_t in_page = (UINT64_C(1) << page_shift(walk)) - 1;

	return (entry & PTE_NO_EXECUTE && !(paging->efer & EFER_NXE)) ||
	       (large && walk->level > 3) ||
	       (large && walk->wide && entry & PTE_ADDRESS & ~PTE_LARGE_PAT & in_page) ||
	       (paging->physical_bits && address >> paging->physical_bits) ||
	       is_reserved_on_this_cpu(walk, entry, large);
}

/* Takes the entry at this address of RAM. False if the walk fails there. */
static bool follow_entry(struct walk *walk, uint64_t physical)
{
	const struct x86_paging *paging = walk->paging;
	struct x86_mapping *mapping = walk->mapping;
	uint8_t *where = guest_memory_at(paging->memory, physical,
					 walk->wide ? sizeof(uint64_t) : sizeof(uint32_t));

	if (!where)
		return false;

	/* Another vCPU may be changing it. */
	const uint64_t entry =
		walk->wide ? __atomic_load_n((const uint64_t *)(void *)where, __ATOMIC_RELAXED) :
			     __atomic_load_n((const uint32_t *)(void *)where, __ATOMIC_RELAXED);
	const uint32_t shift = page_shift(walk);
	const uint64_t offset_mask = (UINT64_C(1) << shift) - 1;
	const bool large =
		walk->level > 1 && entry & PTE_LARGE && (walk->wide || paging->cr4 & X86_CR4_PSE);

	if (!(entry & PTE_PRESENT))
		return false;
	mapping->reserved_bit = has_reserved_bit(walk, entry, large);
	if (mapping->reserved_bit)
		return false;
	walk->table = entry & PTE_ADDRESS;
	/* PAE's top table has four entries, with no permissions in them. */
	if (walk->level-- == 3 && !(paging->efer & EFER_LMA))
		return true;
	mapping->seen[mapping->levels] = (uint8_t)entry;
	mapping->entries[mapping->levels++] = where;
	mapping->writable &= (entry & PTE_WRITABLE) != 0;
	mapping->user &= (entry & PTE_USER) != 0;
	mapping->executable &= !(entry & PTE_NO_EXECUTE);
	if (large || !walk->level) {
		walk->level = 0;
		mapping->page_shift = (uint8_t)shift;
		mapping->global = entry & PTE_GLOBAL && paging->cr4 & X86_CR4_PGE;
		mapping->physical = (walk->table & ~offset_mask) | (walk->address & offset_mask);
	}
	return true;
}

/* Nested tables take every access for a user's, and that to a guest's table for a write. */
static bool translate_nested(const struct x86_paging *paging, uint64_t *address, bool in_table,
			     struct x86_nested_mapping *nested)
{
	struct x86_mapping mapping;
	struct walk walk = begin_walk(paging, *address, &mapping);

	while (walk.level && follow_entry(&walk, entry_address(&walk)))
		continue;
	nested->address = *address;
	nested->in_table = in_table;
	nested->present = !walk.level;
	nested->reserved_bit = mapping.reserved_bit;
	nested->writable = mapping.writable;
	nested->executable = mapping.executable;
	nested->failed = walk.level || !mapping.user || (in_table && !mapping.writable);
	if (!nested->failed && mapping.levels) {
		nested->seen[nested->walks] = mapping.seen[mapping.levels - 1];
		nested->leaves[nested->walks++] = mapping.entries[mapping.levels - 1];
	}
	*address = mapping.physical;
	return !nested->failed;
}

bool x86_translate(const struct x86_paging *paging, uint64_t address, struct x86_mapping *mapping)
{
	struct walk walk = begin_walk(paging, address, mapping);

	while (walk.level) {
		uint64_t physical = entry_address(&walk);

		if ((paging->nested &&
		     !translate_nested(paging->nested, &physical, true, &mapping->nested)) ||
		    !follow_entry(&walk, physical))
			return false;
	}
	return !paging->nested ||
	       translate_nested(paging->nested, &mapping->physical, false, &mapping->nested);
}

bool x86_pdptes_are_valid(const struct x86_paging *paging)
{
	const uint64_t *entries = guest_memory_at(paging->memory, paging->cr3 & PDPT_ADDRESS,
						  PDPT_ENTRIES * sizeof(*entries));

	for (uint32_t i = 0; entries && i < PDPT_ENTRIES; i++)
		if (entries[i] & PTE_PRESENT &&
		    (entries[i] & PDPTE_RESERVED || entries[i] >> paging->physical_bits))
			return false;
	return entries;
}

bool x86_physical_address(const struct x86_paging *paging, uint64_t address, uint64_t *physical)
{
	struct x86_mapping mapping;
	const bool found = x86_translate(paging, address, &mapping);

	*physical = mapping.physical;
	return found;
}

/* A caught RDPMC takes up to four of these. Inlined, the walk leaves out what is not used here. */
__attribute__((flatten)) uint8_t *x86_virtual_at(const struct x86_paging *paging, uint64_t address)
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
