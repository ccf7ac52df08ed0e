/* SPDX-License-Identifier: MIT */
/*
 * Pages that hold code. Blocks belong to a page of RAM and take their address from its record, so
 * they survive address randomization, and one store stops all jumps to them from other pages.
 */
#include "arch/x86/jit/jit.h"

/* Each goes through the stepper, so after this many the page is taken to hold data now. */
#define MAX_DATA_WRITES 512

/* A jump to the address that unmapped pages have would enter their blocks, so it is a secret. */
void jit_pages_init(struct jit *jit)
{
	const uint64_t secret = (uint64_t)g_random_int() << 32 | g_random_int();

	jit->unmapped_address = secret >> 2 | UINT64_C(1) << 63;
}

static struct code_page **bucket_of(struct jit *jit, uint64_t address)
{
	return &jit->buckets[(address >> GUEST_PAGE_SHIFT) % PAGE_BUCKETS];
}

static void unmap(struct jit *jit, struct code_page *page)
{
	if (!x86_is_canonical(page->address))
		return;

	struct code_page **link = bucket_of(jit, page->address);

	while (*link != page)
		link = &(*link)->next_in_bucket;
	*link = page->next_in_bucket;
	page->address = jit->unmapped_address;
}

static void map(struct jit *jit, struct code_page *page, uint64_t address, enum lifetime lifetime)
{
	unmap(jit, page);
	page->address = address;
	page->next_in_bucket = *bucket_of(jit, address);
	*bucket_of(jit, address) = page;
	if (!(page->listed >> lifetime & 1))
		g_ptr_array_add(jit->mapped[lifetime], page);
	page->listed |= (uint8_t)(1 << lifetime);
}

void jit_unmap_code(struct jit *jit, enum lifetime lifetime)
{
	GPtrArray *pages = jit->mapped[lifetime];

	for (guint i = 0; i < pages->len; i++) {
		struct code_page *page = pages->pdata[i];

		page->listed &= (uint8_t) ~(1 << lifetime);
		unmap(jit, page);
	}
	g_ptr_array_set_size(pages, 0);
}

void jit_unmap_code_at(struct jit *jit, uint64_t address)
{
	for (struct code_page *page = *bucket_of(jit, address); page; page = page->next_in_bucket)
		if (page->address == address)
			unmap(jit, page);
}

static struct code_page *page_for(struct jit *jit, const uint8_t *host, uint32_t mode)
{
	struct ram_page *ram = ram_page_of(jit, host);

	if (!ram->code) {
		ram->code = g_new0(struct ram_code, 1);
		ram->code->host = host;
		jit->last_version += MAX_DATA_WRITES + 1;
		ram->code->version = jit->last_version;
		jit_tlb_protect(jit, host);
	}
	for (struct code_page *page = ram->code->pages; page; page = page->next_mode)
		if (page->mode == mode)
			return page;

	struct code_page *page = &jit->low->pages[jit->page_count++];

	*page = (struct code_page){ .address = jit->unmapped_address,
				    .ram = ram->code,
				    .next_mode = ram->code->pages,
				    .mode = (uint16_t)mode };
	ram->code->pages = page;
	return page;
}

/* `other_than` must keep its address, since it is running. */
static struct code_page *map_code(struct x86_cpu *cpu, uint64_t address, uint32_t mode,
				  const struct code_page *other_than)
{
	struct jit *jit = jit_of(cpu->soft);
	struct x86_page mapping;

	for (struct code_page *page = *bucket_of(jit, address); page; page = page->next_in_bucket)
		if (page->address == address && page->mode == mode)
			return page;
	if (x86_debugs_page(cpu, address, SOFT_FETCH) ||
	    !x86_try_walk(cpu, address, SOFT_FETCH, mode & MODE_PRIVILEGE, &mapping) ||
	    !mapping.host || (other_than && other_than->ram->host == mapping.host))
		return NULL;
	if (!ram_page_of(jit, mapping.host)->code && !soft_claim_code(cpu->soft, mapping.host))
		return NULL;

	struct code_page *page = page_for(jit, mapping.host, mode);

	jit_tlb_note_page(cpu, address, &mapping);
	map(jit, page, address, mapping.global ? GLOBAL : UNTIL_CR3_WRITE);
	return page;
}

struct code_page *jit_map_code(struct x86_cpu *cpu, uint32_t mode)
{
	return map_code(cpu, align_down(cpu->rip, GUEST_PAGE_SIZE), mode, NULL);
}

struct code_page *jit_map_next_code(struct jit *jit, const struct code_page *page)
{
	struct x86_cpu *cpu = x86_cpu(jit->soft.cpu);
	const uint64_t address = page->address + GUEST_PAGE_SIZE;

	if (jit->page_count == MAX_CODE_PAGES || x86_wrap_address(cpu, address) != address)
		return NULL;
	return map_code(cpu, address, page->mode, page);
}

/* The bits of a word of the bitmap that lie in a range of bytes. */
static uint64_t bits_in_word(uint32_t word, uint32_t start, uint32_t end)
{
	const uint32_t first = MAX(start, word * 64) % 64;
	const uint32_t last = (MIN(end, word * 64 + 64) - 1) % 64;

	return UINT64_MAX << first & UINT64_MAX >> (63 - last);
}

void jit_note_translated(struct code_page *page, uint32_t start, uint32_t end)
{
	for (uint32_t word = start / 64; start < end && word * 64 < end; word++)
		page->ram->translated[word] |= bits_in_word(word, start, end);
}

/* The records stay until all code is dropped, since the jump tables may still lead to them. */
void jit_drop_code(struct jit *jit, struct ram_code *code)
{
	for (struct code_page *page = code->pages; page; page = page->next_mode) {
		unmap(jit, page);
		page->ram = NULL;
	}
	ram_page_of(jit, code->host)->code = NULL;
	soft_release_code(&jit->soft, code->host);
	g_free(code);
}

static void note_write(struct jit *jit, struct ram_code *code, uint32_t start, uint32_t end)
{
	bool hits_code = ++code->data_writes > MAX_DATA_WRITES;

	for (uint32_t word = start / 64; !hits_code && word * 64 < end; word++)
		hits_code = code->translated[word] & bits_in_word(word, start, end);
	if (hits_code)
		jit_drop_code(jit, code);
}

void jit_ram_written(struct soft *soft, uint64_t address, uint64_t size)
{
	struct jit *jit = jit_of(soft);

	while (size) {
		const uint32_t start = address & GUEST_PAGE_OFFSET;
		const uint32_t part = (uint32_t)MIN(size, GUEST_PAGE_SIZE - start);
		const uint8_t *host = guest_memory_at(&soft->machine->memory, address, 1);

		if (host && ram_page_of(jit, host)->code)
			note_write(jit, ram_page_of(jit, host)->code, start, start + part);
		address += part;
		size -= part;
	}
}

uint64_t jit_code_version(const struct soft *soft, uint64_t physical)
{
	const uint8_t *host = guest_memory_at(&soft->machine->memory, physical, 1);
	const struct ram_code *code = host ? ram_page_of(jit_of(soft), host)->code : NULL;

	return code ? code->version + code->data_writes : 0;
}

void jit_drop_pages(struct jit *jit)
{
	for (enum lifetime lifetime = 0; lifetime < LIFETIMES; lifetime++)
		jit_unmap_code(jit, lifetime);
	for (uint32_t i = 0; i < jit->page_count; i++)
		if (jit->low->pages[i].ram)
			jit_drop_code(jit, jit->low->pages[i].ram);
	jit->page_count = 0;
}
