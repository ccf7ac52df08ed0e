// SPDX-License-Identifier: MIT
#include "tests/guests/riscv/runtime/cpu.h"

#define SATP_SV39 (UINT64_C(8) << 60)
#define GIGAPAGE  BIT(30)
#define PTE_ALL	  (PTE_R | PTE_W | PTE_X | PTE_A | PTE_D)

static _Alignas(PAGE_SIZE) volatile uint64_t root[512], superpages[512], pages[512];

static volatile uint64_t *set_entry(volatile uint64_t *entry, uintptr_t physical, uint64_t flags)
{
	*entry = physical / PAGE_SIZE << 10 | flags;
	asm volatile("sfence.vma" : : : "memory");
	return entry;
}

void start_paging(void)
{
	user_alias = GIGAPAGE;
	set_entry(&root[0], 0, PTE_V | PTE_ALL);
	set_entry(&root[RAM / GIGAPAGE], RAM, PTE_V | PTE_ALL);
	set_entry(&root[(RAM + user_alias) / GIGAPAGE], RAM, PTE_V | PTE_ALL | PTE_U);
	set_entry(&root[WINDOW / GIGAPAGE], (uintptr_t)superpages, PTE_V);
	set_entry(&superpages[0], (uintptr_t)pages, PTE_V);
	csr_write(satp, SATP_SV39 | (uintptr_t)root / PAGE_SIZE);
}

volatile uint64_t *map_page(uintptr_t physical, uint64_t permissions)
{
	return set_entry(&pages[0], physical, permissions);
}

volatile uint64_t *map_superpage(uintptr_t physical, uint64_t permissions)
{
	return set_entry(&superpages[1], physical, permissions);
}
