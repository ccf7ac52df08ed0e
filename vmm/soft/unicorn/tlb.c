/* SPDX-License-Identifier: MIT */
/* Fills Unicorn's TLB from the guest's page tables, so that no write to code goes unseen. */
#include <string.h>

#include "vmm/dirty_log.h"
#include "vmm/soft/unicorn/core.h"

/* A page whose code is overwritten this often through an executable mapping counts as mixed. */
#define REWRITES_BEFORE_MIXED 4

#define FIRST_GROWTH_FILLS 2048
#define GROWTH_PAUSE	   50000000 /* in cycles */

/* A large page is noted by the 2 MiB that it lies in, or if it is larger by the 1 GiB. */
#define LARGE_SHIFT 21
#define HUGE_SHIFT  30

static struct ram_page *ram_page_at(const struct soft *soft, const uint8_t *host)
{
	const uint64_t place = guest_memory_place(&soft->machine->memory, host);

	return &unicorn_of(soft)->code.pages[place >> GUEST_PAGE_SHIFT];
}

/* RAM, or the firmware's code. Its variables are left to the bus, as their mapping changes often.
 */
static const uint8_t *host_byte(const struct soft *soft, uint64_t physical, enum soft_access access)
{
	const struct guest_memory *memory = &soft->machine->memory;
	const struct memory_region *rom = &memory->roms[ROM_CODE];
	const uint8_t *ram = guest_memory_at(memory, physical, 1);

	if (ram || access == SOFT_WRITE || physical - rom->base >= rom->size)
		return ram;
	return guest_rom_at(memory, physical);
}

void soft_tlb_flush(struct soft *soft)
{
	struct code_cache *code = &unicorn_of(soft)->code;

	uc_ctl_flush_tlb(unicorn_of(soft)->uc);
	code->tlb_epoch++;
	code->fills = 0;
	if (soft->clock != code->grown_at)
		code->extra_growth_fills = 0;
	memset(code->large_pages, 0, sizeof(code->large_pages));
}

/*
 * Unicorn doubles a TLB that is nearly full, but only at a flush. A busy program brings none.
 * Each flush in a row waits for more fills, so that refilling a large TLB does not cause the next.
 */
static void let_tlb_grow(struct soft *soft)
{
	struct code_cache *code = &unicorn_of(soft)->code;

	if (soft->clock - code->grown_at > GROWTH_PAUSE)
		code->extra_growth_fills = 0;
	if (++code->fills < FIRST_GROWTH_FILLS + code->extra_growth_fills)
		return;
	code->extra_growth_fills += code->fills / 2;
	code->grown_at = soft->clock;
	soft_tlb_flush(soft);
}

/* Only 48 bits count, since an Arm guest may give the rest as a tag or leave them out. */
static uint32_t large_page_bit(uint64_t address, uint32_t shift)
{
	return (uint32_t)(hash_address((address << 16 >> 16 >> shift) ^ shift) >> 32) %
	       LARGE_PAGE_FILTER;
}

static void note_large_page(struct code_cache *code, uint64_t address, uint32_t page_shift)
{
	const uint32_t bit =
		large_page_bit(address, page_shift > LARGE_SHIFT ? HUGE_SHIFT : LARGE_SHIFT);

	if (page_shift > HUGE_SHIFT)
		memset(code->large_pages, UINT8_MAX, sizeof(code->large_pages));
	code->large_pages[bit / 64] |= (uint64_t)(page_shift > GUEST_PAGE_SHIFT) << bit % 64;
}

void soft_tlb_page_flushed(struct soft *soft, uint64_t address)
{
	const uint64_t *filter = unicorn_of(soft)->code.large_pages;
	const uint32_t large = large_page_bit(address, LARGE_SHIFT);
	const uint32_t huge = large_page_bit(address, HUGE_SHIFT);

	if ((filter[large / 64] >> large % 64 | filter[huge / 64] >> huge % 64) & 1)
		soft_tlb_flush(soft);
}

/* Unicorn wants an executable virtual address, so the range is given one for the moment. */
static void drop_translations(struct soft *soft, uint64_t physical, uint64_t size)
{
	struct unicorn *core = unicorn_of(soft);
	const uint64_t alias = physical & GUEST_PAGE_OFFSET;

	soft_tlb_flush(soft);
	core->code.alias_target = core->code.ram_offset + align_down(physical, GUEST_PAGE_SIZE);
	core->code.aliasing = true;
	uc_ctl_remove_cache(core->uc, alias, alias + size);
	core->code.aliasing = false;
	soft_tlb_flush(soft);
}

static void forget_code(struct soft *soft, struct ram_page *page, uint64_t physical)
{
	page->holds_code = false;
	page->mixed = false;
	drop_translations(soft, align_down(physical, GUEST_PAGE_SIZE), GUEST_PAGE_SIZE);
}

void soft_forget_range(struct soft *soft, uint64_t address, uint64_t size)
{
	for (uint64_t page = align_down(address, GUEST_PAGE_SIZE); page < address + size;
	     page += GUEST_PAGE_SIZE) {
		const uint8_t *host = guest_memory_at(&soft->machine->memory, page, 1);

		if (host && ram_page_at(soft, host)->holds_code)
			forget_code(soft, ram_page_at(soft, host), page);
	}
}

static struct code_mapping *code_mapping_of(struct soft *soft, uint64_t address)
{
	return &unicorn_of(soft)->code.map[address >> GUEST_PAGE_SHIFT & (CODE_MAP_SIZE - 1)];
}

const uint8_t *soft_code_at(struct soft *soft, uint64_t address, const struct ram_page **page)
{
	const struct code_mapping *known = code_mapping_of(soft, address);
	const uint8_t *host = NULL;
	struct soft_mapping mapping;

	if (known->host && known->page == address >> GUEST_PAGE_SHIFT)
		host = known->host + (address & GUEST_PAGE_OFFSET);
	else if (unicorn_isa_of(soft)->translate(soft, address, SOFT_FETCH, &mapping))
		host = host_byte(soft, mapping.physical, SOFT_FETCH);
	if (!host || !ram_page_at(soft, host)->holds_code)
		return NULL;
	*page = ram_page_at(soft, host);
	return host;
}

static bool is_running(const struct soft *soft, const struct ram_page *page)
{
	struct unicorn *core = unicorn_of(soft);

	return core->block && (core->block->pages[0] == page || core->block->pages[1] == page);
}

static void note_fetch(struct soft *soft, struct ram_page *page)
{
	if (page->holds_code)
		return;
	page->holds_code = true;
	if (page->written_epoch == unicorn_of(soft)->code.tlb_epoch)
		soft_tlb_flush(soft);
}

static void note_write(struct soft *soft, struct ram_page *page, const struct soft_mapping *mapping)
{
	if (!page->holds_code || (page->mixed && mapping->executable))
		return;
	if (!mapping->executable) {
		page->rewrites = 0;
		forget_code(soft, page, mapping->physical);
	} else if (!is_running(soft, page) && ++page->rewrites < REWRITES_BEFORE_MIXED) {
		forget_code(soft, page, mapping->physical);
	} else {
		page->mixed = true;
	}
}

static uc_prot grant(struct soft *soft, uint64_t address, const uint8_t *host,
		     const struct soft_mapping *mapping)
{
	struct ram_page *page = ram_page_at(soft, host);

	/* Execute permission makes Unicorn check each store, so only code gets it. */
	if (!page->holds_code) {
		if (mapping->writable)
			page->written_epoch = unicorn_of(soft)->code.tlb_epoch;
		return mapping->writable ? UC_PROT_READ | UC_PROT_WRITE : UC_PROT_READ;
	}
	if (!mapping->executable)
		return UC_PROT_READ;
	*code_mapping_of(soft, address) =
		(struct code_mapping){ address >> GUEST_PAGE_SHIFT, host };
	return page->mixed && mapping->writable ? UC_PROT_ALL : UC_PROT_READ | UC_PROT_EXEC;
}

bool soft_tlb_fill(uc_engine *uc, uint64_t address, uc_mem_type type, uc_tlb_entry *entry,
		   void *opaque)
{
	struct soft *soft = opaque;
	struct unicorn *core = unicorn_of(soft);
	const enum soft_access access = type == UC_MEM_FETCH ? SOFT_FETCH :
					type == UC_MEM_WRITE ? SOFT_WRITE :
							       SOFT_READ;
	struct soft_mapping mapping;

	if (core->code.aliasing) {
		*entry = (uc_tlb_entry){ core->code.alias_target, UC_PROT_EXEC };
		return true;
	}
	let_tlb_grow(soft);
	core->fault = (struct soft_fault){ .kind = SOFT_FAULT_TRANSLATION, .access = access };
	if (!unicorn_isa_of(soft)->translate(soft, address, access, &mapping))
		return false;

	const uint8_t *host = host_byte(soft, mapping.physical, access);

	if (!host) {
		const struct memory_layout *layout = &soft->machine->config.board->memory;

		/* Unicorn stops at an address with nothing there, so those go to the devices' last
		 * page. */
		entry->paddr = layout->devices_base + MIN(mapping.physical - layout->devices_base,
							  layout->devices_size - 1);
		entry->perms = mapping.writable ? UC_PROT_READ | UC_PROT_WRITE : UC_PROT_READ;
		note_large_page(&core->code, address, mapping.page_shift);
		if (access == SOFT_FETCH)
			core->fault.kind = SOFT_FAULT_UNDEFINED;
		return access != SOFT_FETCH;
	}

	struct ram_page *page = ram_page_at(soft, host);

	mapping.writable &= guest_memory_at(&soft->machine->memory, mapping.physical, 1) != NULL;
	mapping.writable &=
		dirty_log_lets_write(&soft->machine->memory, host, access == SOFT_WRITE);
	if (access == SOFT_FETCH)
		note_fetch(soft, page);
	else if (access == SOFT_WRITE)
		note_write(soft, page, &mapping);
	note_large_page(&core->code, address, mapping.page_shift);
	*entry = (uc_tlb_entry){ core->code.ram_offset + mapping.physical,
				 grant(soft, address, host, &mapping) };
	return true;
}
