// SPDX-License-Identifier: MIT
#include "tests/guests/x86/soft/paging.h"
#include "tests/guests/x86/runtime/cpu.h"

#define MSR_EFER   0xc0000080
#define EFER_NXE   BIT(11)
#define LARGE_PAGE 0x200000
#define COLD_START 0x400000
#define COLD_END   0x1000000

/* Shared with the assembly files. */
_Alignas(PAGE_SIZE) uint64_t scratch_entries[PAGE_SIZE / sizeof(uint64_t)];

static uint64_t *table_at(uint64_t entry)
{
	return (uint64_t *)(entry - entry % PAGE_SIZE);
}

uint64_t *page_directory(void)
{
	uint64_t cr3;

	asm volatile("mov %%cr3, %0" : "=r"(cr3));
	return table_at(*table_at(*table_at(cr3)));
}

void paging_init(void)
{
	volatile uint64_t *const directory = page_directory();

	wrmsr(MSR_EFER, rdmsr(MSR_EFER) | EFER_NXE);
	directory[SCRATCH / LARGE_PAGE] = (uintptr_t)scratch_entries | PTE_ALL;
	for (uint64_t address = COLD_START; address < COLD_END; address += LARGE_PAGE)
		directory[address / LARGE_PAGE] = address | PTE_LARGE | PTE_ALL;
}

void *map_scratch(unsigned int page, uint64_t entry)
{
	void *const address = (void *)(SCRATCH + (uintptr_t)page * PAGE_SIZE);

	scratch_entries[page] = entry;
	asm volatile("invlpg (%0)" : : "r"(address) : "memory");
	return address;
}

void *cold_lines(size_t count)
{
	static uintptr_t next = COLD_START;
	void *const lines = (void *)next;

	next += count * LINE_SIZE;
	if (next > COLD_END)
		bail_out("no cold lines are left");
	return lines;
}
