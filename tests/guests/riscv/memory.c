// SPDX-License-Identifier: MIT
/* Sv39, and code that changes. */
#include "tests/guests/riscv/code.h"

#define NO_FAULT   0
#define BEYOND_RAM (RAM + 0x3ff00000)

enum {
	V = PTE_V,
	R = PTE_R,
	W = PTE_W,
	X = PTE_X,
	U = PTE_U
};

static _Alignas(PAGE_SIZE) volatile uint32_t pages[2][PAGE_SIZE / 4];

static void write_function(volatile uint32_t *to, uint32_t result)
{
	to[0] = code_template[0] | result << 20;
	to[1] = code_template[1];
	to[2] = code_template[2];
	asm volatile("fence.i" : : : "memory");
}

/* The cause of the one fault at that address, or NO_FAULT. No code means a jump there. */
static uint64_t try(code_t *code, uintptr_t address, bool in_user)
{
	trap.count = 0;
	if (in_user)
		run_in_user(code ?: (code_t *)(address - user_alias), address);
	else
		(code ?: (code_t *)address)(address);
	if (!trap.count)
		return NO_FAULT;
	return trap.count == 1 && trap.value == address ? trap.cause : UINT64_MAX;
}

static void test_permissions(void)
{
	static const struct {
		const char *name;
		uint64_t entry, status;
		bool in_user;
		unsigned int allowed;
	} cases[] = {
		{ "an invalid page", R | W | X, 0, false, 0 },
		{ "a read-only page", V | R, 0, false, R },
		{ "a writable page", V | R | W, 0, false, R | W },
		{ "a write-only page", V | W, 0, false, 0 },
		{ "an execute-only page", V | X, 0, false, X },
		{ "an execute-only page with MXR", V | X, SSTATUS_MXR, false, R | X },
		{ "a pointer at the last level", V, 0, false, 0 },
		{ "a user page", V | R | W | X | U, 0, false, 0 },
		{ "a user page with SUM", V | R | W | X | U, SSTATUS_SUM, false, R | W },
		{ "a user page in U-mode", V | R | W | X | U, 0, true, R | W | X },
		{ "a read-only user page in U-mode", V | R | U, 0, true, R },
		{ "a supervisor page in U-mode", V | R | W | X, SSTATUS_SUM, true, 0 },
	};

	write_function(pages[0], 0);
	for (unsigned int i = 0; i < ARRAY_SIZE(cases); i++) {
		const unsigned int allowed = cases[i].allowed;
		const bool in_user = cases[i].in_user;

		map_page((uintptr_t)pages[0], cases[i].entry);
		csr_set(sstatus, cases[i].status);
		check_equal(try(load, WINDOW + 64, in_user),
			    allowed & R ? NO_FAULT : CAUSE_LOAD_PAGE_FAULT, "%s: load",
			    cases[i].name);
		check_equal(try(store, WINDOW + 64, in_user),
			    allowed & W ? NO_FAULT : CAUSE_STORE_PAGE_FAULT, "%s: store",
			    cases[i].name);
		check_equal(try(NULL, WINDOW, in_user),
			    allowed & X ? NO_FAULT : CAUSE_FETCH_PAGE_FAULT, "%s: fetch",
			    cases[i].name);
		csr_clear(sstatus, cases[i].status);
	}
}

static void test_status_needs_no_fence(void)
{
	map_page((uintptr_t)pages[0], V | R | U);
	csr_set(sstatus, SSTATUS_SUM);
	load(WINDOW);
	csr_clear(sstatus, SSTATUS_SUM);
	check_equal(try(load, WINDOW, false), CAUSE_LOAD_PAGE_FAULT, "clearing SUM acts at once");
	run_in_user(load, WINDOW);
	check_equal(try(load, WINDOW, false), CAUSE_LOAD_PAGE_FAULT, "as does leaving U-mode");
	map_page((uintptr_t)pages[0], V | X);
	csr_set(sstatus, SSTATUS_MXR);
	load(WINDOW);
	csr_clear(sstatus, SSTATUS_MXR);
	check_equal(try(load, WINDOW, false), CAUSE_LOAD_PAGE_FAULT, "and clearing MXR");
}

static void test_translation(void)
{
	const uintptr_t second = (uintptr_t)pages[1];
	volatile uint64_t *const entry = map_page((uintptr_t)pages[0], V | R | W);

	load(WINDOW);
	check_equal(*entry & (PTE_A | PTE_D), PTE_A, "a load sets A");
	store(WINDOW);
	check_equal(*entry & (PTE_A | PTE_D), PTE_A | PTE_D, "a store sets D");
	pages[1][0] = 0x1234;
	*entry += 1 << 10;
	asm volatile("sfence.vma %0" : : "r"(WINDOW) : "memory");
	check_equal(load(WINDOW), 0x1234, "SFENCE.VMA drops a translation");
	*entry -= 1 << 10;
	sbi(SBI_RFENCE, RFENCE_SFENCE_VMA, BIT(boot_hart), 0, WINDOW, PAGE_SIZE);
	check_equal(load(WINDOW), WINDOW, "and so does the SBI");

	map_superpage(second - second % SUPERPAGE, V | R);
	check_equal(load(WINDOW + SUPERPAGE + second % SUPERPAGE), 0x1234, "a superpage maps");
	map_superpage(RAM + PAGE_SIZE, V | R);
	check_equal(try(load, WINDOW + SUPERPAGE, false), CAUSE_LOAD_PAGE_FAULT,
		    "unless it is misaligned");
	check_equal(try(load, BIT(39) + second, false), CAUSE_LOAD_PAGE_FAULT,
		    "an address must be canonical");
	map_page(BEYOND_RAM, V | R | W);
	trap.count = 0;
	store(WINDOW);
	check(load(WINDOW) != WINDOW || trap.count == 2, "a page table reaches no more than RAM");
	map_superpage(BEYOND_RAM, V);
	check(try(load, WINDOW + SUPERPAGE, false) != NO_FAULT, "and cannot lie outside it");
}

static void test_rewriting(void)
{
	unsigned int stale = 0;

	for (uint32_t round = 1; round <= 100; round++) {
		write_function(pages[0], round);
		stale += ((code_t *)(uintptr_t)pages[0])(0) != round;
	}
	check_equal(stale, 0, "code is rewritten in place");
	map_page((uintptr_t)pages[0], V | X);
	for (uint32_t round = 1; round <= 100; round++) {
		write_function(pages[0], round);
		stale += ((code_t *)WINDOW)(0) != round;
	}
	check_equal(stale, 0, "and through another mapping");
	write_function(pages[1], 7);
	map_page((uintptr_t)pages[1], V | X);
	check_equal(((code_t *)WINDOW)(0), 7, "other code is mapped at the same address");
}

void guest_main(void)
{
	start_paging();
	test_permissions();
	test_status_needs_no_fence();
	test_translation();
	test_rewriting();
}
