/* SPDX-License-Identifier: MIT */
/* Fills Unicorn's TLB from the guest's page tables, so that no write to code goes unseen. */
#include <string.h>

#include "vmm/soft/soft.h"

/* A page whose code is overwritten this often through an executable mapping counts as mixed. */
#define REWRITES_BEFORE_MIXED 4

static struct ram_page *ram_page_at(const struct soft *soft, const uint8_t *host)
{
	return &soft->code.pages[(host - soft->machine->memory.host) >> GUEST_PAGE_SHIFT];
}

void soft_tlb_flush(struct soft *soft)
{
	uc_ctl_flush_tlb(soft->uc);
	soft->code.tlb_epoch++;
}

/* Unicorn wants an executable virtual address, so the range is given one for the moment. */
static void drop_translations(struct soft *soft, uint64_t physical, uint64_t size)
{
	const uint64_t alias = physical & GUEST_PAGE_OFFSET;

	soft_tlb_flush(soft);
	soft->code.alias_target = align_down(physical, GUEST_PAGE_SIZE);
	soft->code.aliasing = true;
	uc_ctl_remove_cache(soft->uc, alias, alias + size);
	soft->code.aliasing = false;
	soft_tlb_flush(soft);
}

static void unmap(struct code_cache *code, struct code_mapping *mapping)
{
	const bool listed = mapping->block_count <= LISTED_BLOCKS;

	for (uint32_t i = 0; i < (listed ? mapping->block_count : GUEST_PAGE_SIZE); i++) {
		const uint64_t pc = mapping->page << GUEST_PAGE_SHIFT |
				    (listed ? code->block_offsets[mapping - code->map][i] : i);
		struct recent_block *recent = recent_block_of(code, pc);

		if (recent->pc == pc)
			recent->size = 0;
	}
	mapping->block_count = 0;
	mapping->code = 0;
}

/* Its old blocks are never found again. */
static void renumber(struct code_cache *code, struct ram_page *page, uint32_t number)
{
	for (uint32_t i = 0; i < CODE_MAP_SIZE; i++)
		if (code->map[i].code == page->code)
			unmap(code, &code->map[i]);
	page->code = number;
}

static void forget_code(struct soft *soft, struct ram_page *page, uint64_t physical)
{
	renumber(&soft->code, page, 0);
	page->mixed = false;
	drop_translations(soft, align_down(physical, GUEST_PAGE_SIZE), GUEST_PAGE_SIZE);
}

void soft_forget_range(struct soft *soft, uint64_t address, uint64_t size)
{
	for (uint64_t page = align_down(address, GUEST_PAGE_SIZE); page < address + size;
	     page += GUEST_PAGE_SIZE) {
		const uint8_t *host = guest_memory_at(&soft->machine->memory, page, 1);

		if (host && ram_page_at(soft, host)->code)
			forget_code(soft, ram_page_at(soft, host), page);
	}
}

bool soft_write_physical(struct soft *soft, uint64_t address, const void *data, size_t size)
{
	uint8_t *host = guest_memory_at(&soft->machine->memory, address, size);

	if (!host)
		return false;
	soft_forget_range(soft, address, size);
	memcpy(host, data, size);
	return true;
}

static void map_code(struct soft *soft, uint64_t address, const struct ram_page *page)
{
	struct code_mapping *mapping = code_mapping_of(&soft->code, address);

	if (mapping->page == address >> GUEST_PAGE_SHIFT && mapping->code == page->code)
		return;
	unmap(&soft->code, mapping);
	mapping->page = address >> GUEST_PAGE_SHIFT;
	mapping->code = page->code;
}

const uint8_t *soft_code_at(struct soft *soft, uint64_t address, const struct ram_page **page)
{
	struct soft_mapping mapping;

	if (!soft->ops->translate(soft, address, SOFT_FETCH, &mapping))
		return NULL;

	const uint8_t *host = guest_memory_at(&soft->machine->memory, mapping.physical, 1);

	if (!host || !ram_page_at(soft, host)->code)
		return NULL;
	*page = ram_page_at(soft, host);
	map_code(soft, address, *page);
	return host;
}

static bool is_running(const struct soft *soft, const struct ram_page *page)
{
	const struct block *block = soft->block;

	return block &&
	       (block->key >> BLOCK_PAGE_SHIFT == page->code || block->second == page->code);
}

static void note_fetch(struct soft *soft, struct ram_page *page)
{
	if (page->code)
		return;
	page->code = ++soft->code.last_code;
	if (page->written_epoch == soft->code.tlb_epoch)
		soft_tlb_flush(soft);
}

static void note_write(struct soft *soft, struct ram_page *page, const struct soft_mapping *mapping)
{
	if (!page->code || (page->mixed && mapping->executable))
		return;
	if (!mapping->executable) {
		page->rewrites = 0;
		forget_code(soft, page, mapping->physical);
	} else if (!is_running(soft, page) && ++page->rewrites < REWRITES_BEFORE_MIXED) {
		forget_code(soft, page, mapping->physical);
	} else {
		/* A new number, since the page's blocks were decoded as ones that cannot change. */
		renumber(&soft->code, page, ++soft->code.last_code);
		page->mixed = true;
		soft->code.has_mixed_pages = true;
	}
}

static uc_prot grant(struct soft *soft, uint64_t address, struct ram_page *page,
		     const struct soft_mapping *mapping)
{
	/* Execute permission makes Unicorn check each store, so only code gets it. */
	if (!page->code) {
		if (mapping->writable)
			page->written_epoch = soft->code.tlb_epoch;
		return mapping->writable ? UC_PROT_READ | UC_PROT_WRITE : UC_PROT_READ;
	}
	if (!mapping->executable)
		return UC_PROT_READ;
	map_code(soft, address, page);
	return page->mixed && mapping->writable ? UC_PROT_ALL : UC_PROT_READ | UC_PROT_EXEC;
}

bool soft_tlb_fill(uc_engine *uc, uint64_t address, uc_mem_type type, uc_tlb_entry *entry,
		   void *opaque)
{
	struct soft *soft = opaque;
	const enum soft_access access = type == UC_MEM_FETCH ? SOFT_FETCH :
					type == UC_MEM_WRITE ? SOFT_WRITE :
							       SOFT_READ;
	struct soft_mapping mapping;

	if (soft->code.aliasing) {
		*entry = (uc_tlb_entry){ soft->code.alias_target, UC_PROT_EXEC };
		return true;
	}
	soft->fault = (struct soft_fault){ .kind = SOFT_FAULT_TRANSLATION, .access = access };
	if (!soft->ops->translate(soft, address, access, &mapping))
		return false;

	const uint8_t *host = guest_memory_at(&soft->machine->memory, mapping.physical, 1);

	if (!host) {
		const struct memory_layout *layout = &soft->machine->config.board->memory;

		/* Unicorn stops at an address with nothing there, so those go to the devices' last
		 * page. */
		entry->paddr = layout->devices_base + MIN(mapping.physical - layout->devices_base,
							  layout->devices_size - 1);
		entry->perms = mapping.writable ? UC_PROT_READ | UC_PROT_WRITE : UC_PROT_READ;
		if (access == SOFT_FETCH)
			soft->fault.kind = SOFT_FAULT_UNDEFINED;
		return access != SOFT_FETCH;
	}

	struct ram_page *page = ram_page_at(soft, host);

	if (access == SOFT_FETCH)
		note_fetch(soft, page);
	else if (access == SOFT_WRITE)
		note_write(soft, page, &mapping);
	*entry = (uc_tlb_entry){ mapping.physical, grant(soft, address, page, &mapping) };
	return true;
}
