/* SPDX-License-Identifier: MIT */
/* x86's paging permissions and page faults. */
#include "arch/x86/jit/core.h"
#include "vmm/dirty_log.h"

#define PF_PRESENT   (1U << 0)
#define PF_WRITE     (1U << 1)
#define PF_USER	     (1U << 2)
#define PF_RESERVED  (1U << 3)
#define PF_FETCH     (1U << 4)
#define NPF_FINAL    (UINT64_C(1) << 32)
#define NPF_IN_TABLE (UINT64_C(1) << 33)

struct x86_paging x86_soft_paging(const struct x86_cpu *cpu)
{
	return (struct x86_paging){
		.memory = &cpu->soft->machine->memory,
		.cr0 = cpu->cr0,
		.cr3 = cpu->cr3,
		.cr4 = cpu->cr4 & ~X86_CR4_LA57,
		.efer = cpu->efer,
		.physical_bits = SOFT_PHYSICAL_BITS,
		.lacks_1g_pages = true,
		.lacks_pse36 = true,
		.is_amd = cpu->is_amd,
		.nested = svm_nested_paging(&cpu->svm),
	};
}

static bool may_write(const struct x86_cpu *cpu, const struct x86_mapping *walk,
		      enum x86_privilege privilege)
{
	return walk->writable || (privilege != X86_AS_USER && !(cpu->cr0 & X86_CR0_WP));
}

static bool may_reach(const struct x86_cpu *cpu, const struct x86_mapping *walk,
		      enum soft_access access, enum x86_privilege privilege)
{
	if (privilege == X86_AS_USER || !walk->user || !(cpu->cr0 & X86_CR0_PG))
		return privilege != X86_AS_USER || walk->user;
	if (access == SOFT_FETCH)
		return !(cpu->cr4 & X86_CR4_SMEP);
	return !(cpu->cr4 & X86_CR4_SMAP) || privilege == X86_AS_KERNEL_WITH_AC;
}

static bool tables_allow(const struct x86_cpu *cpu, const struct x86_mapping *walk,
			 enum soft_access access, enum x86_privilege privilege)
{
	return may_reach(cpu, walk, access, privilege) &&
	       (access != SOFT_FETCH || walk->executable) &&
	       (access != SOFT_WRITE || may_write(cpu, walk, privilege));
}

static bool nested_tables_allow(const struct x86_nested_mapping *nested, enum soft_access access)
{
	return (access != SOFT_FETCH || nested->executable) &&
	       (access != SOFT_WRITE || nested->writable);
}

/* Sets accessed bits, and for a write dirty ones. False if another vCPU has changed an entry. */
static bool mark_entries(const struct guest_memory *memory, uint8_t *const *entries, uint8_t *seen,
			 uint32_t count, uint8_t others, enum soft_access access)
{
	for (uint32_t i = 0; i < count; i++) {
		const uint8_t bits = PTE_ACCESSED | (i + 1 < count	  ? others :
						     access == SOFT_WRITE ? PTE_DIRTY :
									    0);
		uint8_t expected = seen[i];

		if (!(~expected & bits))
			continue;
		seen[i] |= bits;
		if (!__atomic_compare_exchange_n(entries[i], &expected, seen[i], false,
						 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
			return false;
		dirty_log_mark(memory, entries[i], 1);
	}
	return true;
}

static bool is_dirty(const uint8_t *seen, uint32_t count)
{
	return !count || seen[count - 1] & PTE_DIRTY;
}

bool x86_try_walk(const struct x86_cpu *cpu, uint64_t address, enum soft_access access,
		  enum x86_privilege privilege, struct x86_page *page)
{
	const struct x86_paging paging = x86_soft_paging(cpu);
	struct x86_mapping walk;

	do {
		if (!x86_is_canonical(address) || !x86_translate(&paging, address, &walk) ||
		    !tables_allow(cpu, &walk, access, privilege) ||
		    !nested_tables_allow(&walk.nested, access))
			return false;
	} while (!mark_entries(paging.memory, walk.entries, walk.seen, walk.levels, 0, access) ||
		 !mark_entries(paging.memory, walk.nested.leaves, walk.nested.seen,
			       walk.nested.walks, PTE_DIRTY, access));

	const bool dirty = is_dirty(walk.seen, walk.levels);
	const bool nested_dirty = is_dirty(walk.nested.seen, walk.nested.walks);
	const uint64_t physical = align_down(walk.physical, GUEST_PAGE_SIZE);
	const bool is_apic = physical == lapic_address(x86_lapic(cpu->soft->cpu));

	*page = (struct x86_page){
		.physical = physical,
		.host = is_apic ? NULL : guest_memory_at(paging.memory, physical, GUEST_PAGE_SIZE),
		.writable = may_write(cpu, &walk, privilege) && dirty && walk.nested.writable &&
			    nested_dirty,
		.global = walk.global,
		.is_large = walk.page_shift > GUEST_PAGE_SHIFT,
	};
	if (!page->host && !is_apic && access != SOFT_WRITE) {
		page->host = guest_rom_at(paging.memory, physical);
		page->writable = false;
	}
	page->writable &= dirty_log_lets_write(paging.memory, page->host, access == SOFT_WRITE);
	return true;
}

static uint32_t fault_code(const struct x86_paging *paging, bool present, bool reserved_bit,
			   enum soft_access access, bool user)
{
	const bool tells_fetches = paging->cr4 & X86_CR4_SMEP ||
				   (paging->efer & EFER_NXE && paging->cr4 & X86_CR4_PAE);

	return (present ? PF_PRESENT : 0) | (reserved_bit ? PF_PRESENT | PF_RESERVED : 0) |
	       (access == SOFT_WRITE ? PF_WRITE : 0) | (user ? PF_USER : 0) |
	       (access == SOFT_FETCH && tells_fetches ? PF_FETCH : 0);
}

static struct x86_event nested_fault(const struct x86_paging *paging,
				     const struct x86_nested_mapping *nested,
				     enum soft_access access)
{
	return (struct x86_event){
		.address = nested->address,
		.nested_error_code = (nested->in_table ? NPF_IN_TABLE : NPF_FINAL) |
				     fault_code(paging, nested->present, nested->reserved_bit,
						nested->in_table ? SOFT_WRITE : access, true),
	};
}

static struct x86_event access_fault(const struct x86_cpu *cpu, uint64_t address,
				     enum soft_access access, enum x86_privilege privilege)
{
	const struct x86_paging paging = x86_soft_paging(cpu);
	struct x86_mapping walk;

	if (!x86_is_canonical(address))
		return x86_exception(VECTOR_GP, 0);

	const bool present = x86_translate(&paging, address, &walk) ||
			     (walk.nested.failed && !walk.nested.in_table);

	/* The guest's own permissions come before those of its final address. */
	if (paging.nested &&
	    (present ? tables_allow(cpu, &walk, access, privilege) : walk.nested.failed))
		return nested_fault(paging.nested, &walk.nested, access);

	struct x86_event fault =
		x86_exception(VECTOR_PF, fault_code(&paging, present, walk.reserved_bit, access,
						    privilege == X86_AS_USER));

	fault.address = address;
	return fault;
}

struct x86_page x86_walk(struct x86_cpu *cpu, uint64_t address, enum soft_access access,
			 enum x86_privilege privilege)
{
	struct x86_page page;

	if (!x86_try_walk(cpu, address, access, privilege, &page))
		x86_raise_event(cpu, access_fault(cpu, address, access, privilege));
	return page;
}

uint64_t x86_soft_physical_address(const struct soft *soft, uint64_t address)
{
	const struct x86_cpu *cpu = x86_cpu(soft->cpu);
	const struct x86_paging paging = x86_soft_paging(cpu);
	uint64_t physical;

	return jit_tlb_lookup(soft, address, SOFT_READ, x86_privilege(cpu), &physical) ||
			       x86_physical_address(&paging, address, &physical) ?
		       physical :
		       0;
}
