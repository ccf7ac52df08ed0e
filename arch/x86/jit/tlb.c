/* SPDX-License-Identifier: MIT */
/*
 * The software TLB, with a set of entries for each privilege. It holds only RAM and ROM. A page
 * with code or a watchpoint is left out, so that the stepper sees the accesses that matter there.
 */
#include "arch/x86/jit/jit.h"

/* The largest page, which 32-bit paging has. */
#define REGION_SHIFT 22
#define REGION_BITS  (64 * G_N_ELEMENTS(((struct jit *)NULL)->large_regions))

#define ROOT_SHIFT   39
#define NO_FETCH_TAG UINT64_MAX

static uint64_t empty_tag(uint32_t index)
{
	return index ? 0 : GUEST_PAGE_SIZE;
}

static void empty(struct tlb_entry *entry, uint32_t index)
{
	entry->read_tag = entry->write_tag = empty_tag(index);
}

void jit_tlb_init(struct jit *jit)
{
	for (enum x86_privilege privilege = 0; privilege < X86_PRIVILEGES; privilege++)
		empty(jit->low->tlbs[privilege], 0);
	jit->fetch_tag = NO_FETCH_TAG;
}

static void flush_list(struct jit *jit, enum lifetime lifetime)
{
	GArray *filled = jit->filled[lifetime];

	for (guint i = 0; i < filled->len; i++) {
		const uint32_t slot = g_array_index(filled, uint32_t, i);
		struct tlb_entry *entry = &jit->low->tlbs[slot / TLB_ENTRIES][slot % TLB_ENTRIES];

		empty(entry, slot % TLB_ENTRIES);
		entry->listed &= ~(1U << lifetime);
	}
	g_array_set_size(filled, 0);
	jit_unmap_code(jit, lifetime);
}

void jit_flush_tlb(struct soft *soft, bool global_too)
{
	struct jit *jit = jit_of(soft);

	jit->fetch_tag = NO_FETCH_TAG;
	flush_list(jit, UNTIL_CR3_WRITE);
	if (!global_too)
		return;
	flush_list(jit, GLOBAL);
	memset(jit->large_regions, 0, sizeof(jit->large_regions));
	memset(jit->global_roots, 0, sizeof(jit->global_roots));
	jit->has_mixed_globals = false;
}

static uint32_t region_bit(uint64_t address)
{
	return (uint32_t)((address >> REGION_SHIFT) * UINT64_C(0x9e3779b97f4a7c15) >> 32) %
	       REGION_BITS;
}

/* The entries of the PML4, or NULL unless those alone say where walks go. */
static const uint64_t *root_table(const struct x86_cpu *cpu)
{
	if (!(cpu->efer & EFER_LMA) || cpu->svm.in_guest)
		return NULL;
	return guest_memory_at(&cpu->soft->machine->memory, align_down(cpu->cr3, GUEST_PAGE_SIZE),
			       GUEST_PAGE_SIZE);
}

void jit_tlb_note_page(const struct x86_cpu *cpu, uint64_t address, const struct x86_page *page)
{
	struct jit *jit = jit_of(cpu->soft);

	if (page->is_large)
		jit->large_regions[region_bit(address) / 64] |= UINT64_C(1)
								<< region_bit(address) % 64;
	if (!page->global)
		return;

	const uint64_t *root = root_table(cpu);
	const uint32_t index = address >> ROOT_SHIFT & (ROOT_ENTRIES - 1);
	uint64_t *noted = &jit->global_roots[index];

	jit->has_mixed_globals |= !root || (*noted && *noted != root[index]);
	*noted = root ? root[index] : 0;
}

static bool has_same_rules(const struct x86_cpu *cpu, const struct x86_cpu *other)
{
	return cpu->cr0 == other->cr0 && cpu->cr4 == other->cr4 && cpu->efer == other->efer &&
	       !((cpu->dr7 | other->dr7) & DR7_ENABLES);
}

/* A thread's vCPUs use one TLB, so the next keeps only what it would have found by its own walks.
 */
void jit_tlb_hand_over(struct soft *soft, struct soft_cpu *next)
{
	const struct jit *jit = jit_of(soft);
	const struct x86_cpu *cpu = x86_cpu(soft->cpu);
	const uint64_t *root = root_table(x86_cpu(next));
	bool keeps_globals = root && root_table(cpu) && !jit->has_mixed_globals &&
			     has_same_rules(cpu, x86_cpu(next)) &&
			     lapic_address(x86_lapic(soft->cpu)) == lapic_address(x86_lapic(next));

	for (uint32_t i = 0; keeps_globals && i < ROOT_ENTRIES; i++)
		keeps_globals = !jit->global_roots[i] || jit->global_roots[i] == root[i];
	if (!keeps_globals || root != root_table(cpu))
		jit_flush_tlb(soft, !keeps_globals);
}

void jit_flush_page(struct soft *soft, uint64_t address)
{
	struct jit *jit = jit_of(soft);
	const bool may_be_large =
		jit->large_regions[region_bit(address) / 64] >> region_bit(address) % 64 & 1;
	const uint64_t size = may_be_large ? UINT64_C(1) << REGION_SHIFT : GUEST_PAGE_SIZE;
	const uint64_t first = align_down(address, size);

	jit->fetch_tag = NO_FETCH_TAG;
	for (uint64_t page = first; page - first < size; page += GUEST_PAGE_SIZE) {
		for (enum x86_privilege privilege = 0; privilege < X86_PRIVILEGES; privilege++) {
			struct tlb_entry *entry = &jit->low->tlbs[privilege][tlb_index(page)];

			if (entry->read_tag == page)
				empty(entry, tlb_index(page));
		}
		jit_unmap_code_at(jit, page);
	}
}

static void protect_slot(struct jit *jit, uint32_t index, const uint8_t *host)
{
	for (enum x86_privilege privilege = 0; privilege < X86_PRIVILEGES; privilege++)
		if (jit->low->tlbs[privilege][index].host == host)
			jit->low->tlbs[privilege][index].write_tag = empty_tag(index);
}

void jit_tlb_protect(struct jit *jit, const uint8_t *host)
{
	const struct ram_page *ram = ram_page_of(jit, host);

	for (size_t i = 0; i < G_N_ELEMENTS(ram->writers); i++)
		protect_slot(jit, ram->writers[i], host);
}

void jit_tlb_protect_all(struct soft *soft)
{
	const struct jit *jit = jit_of(soft);

	for (enum lifetime lifetime = 0; lifetime < LIFETIMES; lifetime++)
		for (guint i = 0; i < jit->filled[lifetime]->len; i++) {
			const uint32_t slot = g_array_index(jit->filled[lifetime], uint32_t, i);

			jit->low->tlbs[slot / TLB_ENTRIES][slot % TLB_ENTRIES].write_tag =
				empty_tag(slot % TLB_ENTRIES);
		}
}

/* A third address takes the right from the oldest, so that jit_tlb_protect() need not search. */
static void add_writer(struct jit *jit, uint32_t index, const uint8_t *host)
{
	uint16_t *writers = ram_page_of(jit, host)->writers;

	if (writers[0] == index)
		return;
	if (writers[1] != index)
		protect_slot(jit, writers[1], host);
	writers[1] = writers[0];
	writers[0] = (uint16_t)index;
}

void jit_tlb_enter(struct x86_cpu *cpu, uint64_t address, const struct x86_page *page,
		   enum x86_privilege privilege)
{
	struct jit *jit = jit_of(cpu->soft);
	const uint64_t tag = align_down(address, GUEST_PAGE_SIZE);
	const uint32_t index = tlb_index(address);
	const uint32_t slot = privilege * TLB_ENTRIES + index;
	const enum lifetime lifetime = page->global ? GLOBAL : UNTIL_CR3_WRITE;
	struct tlb_entry *entry = &jit->low->tlbs[privilege][index];

	if (!page->host || x86_debugs_page(cpu, tag, SOFT_READ))
		return;

	const bool writable = page->writable && !ram_page_of(jit, page->host)->code &&
			      !x86_debugs_page(cpu, tag, SOFT_WRITE) &&
			      soft_claim_write(cpu->soft, page->host);

	if (writable)
		add_writer(jit, index, page->host);
	if (!(entry->listed >> lifetime & 1))
		g_array_append_val(jit->filled[lifetime], slot);
	*entry = (struct tlb_entry){ tag, writable ? tag : empty_tag(index), page->host,
				     entry->listed | 1U << lifetime,
				     (uint32_t)(page->physical >> GUEST_PAGE_SHIFT) };
	jit_tlb_note_page(cpu, address, page);
}

uint8_t *jit_tlb_lookup(const struct soft *soft, uint64_t address, enum soft_access access,
			enum x86_privilege privilege, uint64_t *physical)
{
	const struct tlb_entry *entry = &jit_of(soft)->low->tlbs[privilege][tlb_index(address)];
	const uint64_t offset =
		address - (access == SOFT_WRITE ? entry->write_tag : entry->read_tag);

	*physical = ((uint64_t)entry->physical_page << GUEST_PAGE_SHIFT) + offset;
	return offset < GUEST_PAGE_SIZE ? entry->host + offset : NULL;
}

bool jit_tlb_fill(struct x86_cpu *cpu, uint64_t address, enum soft_access access,
		  enum x86_privilege privilege)
{
	struct x86_page page;

	if (!x86_try_walk(cpu, address, access, privilege, &page))
		return false;
	jit_tlb_enter(cpu, address, &page, privilege);
	return true;
}
