/* SPDX-License-Identifier: MIT */
/* Walks a guest's page tables, in any of x86's paging modes. The walk changes nothing. */
#ifndef ARCH_X86_PAGING_H
#define ARCH_X86_PAGING_H

#include "vmm/memory.h"

struct x86_paging {
	const struct guest_memory *memory;
	uint64_t cr0, cr3, cr4, efer;
	uint32_t physical_bits; /* address bits above these are reserved; 0 if not known */
	bool lacks_1g_pages, lacks_pse36; /* so that their bits are reserved */
	bool is_amd;
	const struct x86_paging
		*nested; /* translates each of the guest's physical addresses; or NULL */
};

#define X86_MAX_PAGING_LEVELS 5

/* What the nested tables said of the last guest-physical address that a walk needed. */
struct x86_nested_mapping {
	uint64_t address;
	bool in_table; /* it is that of a table, and not the final one */
	bool failed, present, reserved_bit;
	bool writable, executable;
	uint32_t walks;
	uint8_t *leaves[X86_MAX_PAGING_LEVELS + 1]; /* the low byte of each walk's last entry */
	uint8_t seen[X86_MAX_PAGING_LEVELS + 1];    /* what those held */
};

struct x86_mapping {
	uint64_t physical;
	bool writable, user, executable; /* as all levels together allow */
	bool reserved_bit;		 /* why a walk failed, if not for an absent page */
	bool global;			 /* a write to CR3 leaves it in the TLB */
	uint8_t page_shift;
	uint8_t seen[X86_MAX_PAGING_LEVELS]; /* what each of `entries` held */
	uint32_t levels;
	uint8_t *
		entries[X86_MAX_PAGING_LEVELS]; /* the low byte of each entry used, the leaf last */
	struct x86_nested_mapping nested;
};

bool x86_translate(const struct x86_paging *paging, uint64_t address, struct x86_mapping *mapping);

/* PAE paging checks its top table when CR3 is loaded. This needs physical_bits, and does not nest.
 */
bool x86_pdptes_are_valid(const struct x86_paging *paging);

bool x86_physical_address(const struct x86_paging *paging, uint64_t address, uint64_t *physical);

/* The host's view of a virtual address, which holds to the end of its page. NULL if not in RAM. */
uint8_t *x86_virtual_at(const struct x86_paging *paging, uint64_t address);

/* Returns how many of the bytes could be read. */
size_t x86_read_virtual(const struct x86_paging *paging, uint64_t address, void *data, size_t size);

#endif
