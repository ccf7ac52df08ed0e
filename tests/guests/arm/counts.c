// SPDX-License-Identifier: MIT
/* Known code causes known events, also across faults and rewriting. */
#include "tests/guests/arm/code.h"

#define EVENTS	     6
#define BREAK_IN_EL0 0x1e5 /* at address 0, where no code is */
#define FAULT_WRITE  (IS_64BIT ? 0x40 : 0x800)

static _Alignas(PAGE_SIZE) uint8_t page[PAGE_SIZE];

/* `expected` leaves out the way back to the kernel. */
static void check_code(const char *name, code_t *code, uintptr_t argument,
		       const uint32_t expected[EVENTS])
{
	static const struct {
		const char *name;
		uint32_t type, frame;
	} events[EVENTS] = {
		{ "instructions", INST_RETIRED, FRAME_INSTRUCTIONS },
		{ "branches", BR_RETIRED, 1 },
		{ "taken branches", PC_WRITE_RETIRED, 1 },
		{ "loads", LD_RETIRED, 0 },
		{ "stores", ST_RETIRED, 0 },
		{ "exceptions", EXC_TAKEN, 1 },
	};

	for (uint32_t i = 0; i < EVENTS; i++)
		count_from(i, events[i].type | NOT_IN_EL1, 0);
	run_in_user(code, argument);
	for (uint32_t i = 0; i < EVENTS; i++)
		check_equal(counter_read(i), expected[i] + events[i].frame, "%s: %s", name,
			    events[i].name);
}

static void test_filters(void)
{
	count_from(0, INST_RETIRED | NOT_IN_EL0, 0);
	count_down(1000);
	check_between(counter_read(0), 2000, 2020, "EL1 is counted");
	count_from(0, INST_RETIRED | NOT_IN_EL0, 0);
	count_from(1, INST_RETIRED | NOT_IN_EL0 | NOT_IN_EL1, 0);
	count_from(2, EXC_RETURN | NOT_IN_EL0, 0);
	run_in_user(count_down, 100000);
	check_between(counter_read(0), 1, 200, "EL0 is left out");
	check_equal(counter_read(1), 0, "both are left out");
	check_equal(counter_read(2), 2, "exception returns are counted in EL1");
}

/* First for reading, so that each page faults twice. */
static void map_on_demand(uintptr_t address)
{
	map_page(address, page, trap.status & FAULT_WRITE ? PAGE_DATA : PAGE_CODE);
}

static void check_abort(const char *name, enum page_rights rights, uint32_t status)
{
	map_page(WINDOW, page, rights);
	trap.count = 0;
	run_in_user(store, WINDOW + 0x128);
	check(trap.count == 1 && trap.kind == DATA_ABORT && trap.pc == address_of(store),
	      "%s aborts", name);
	check_equal(trap.address, WINDOW + 0x128, "%s: its address", name);
	check_equal(trap.status & 0xfff, status | FAULT_WRITE, "%s: its status", name);
}

static void test_faults(bool is_long)
{
	const uint32_t format = is_long && !IS_64BIT ? 0x200 : 0;

	cure_abort = map_on_demand;
	check_code("cured faults", touch_8_pages, WINDOW, (const uint32_t[]){ 41, 8, 7, 8, 8, 16 });
#ifndef __aarch64__
	/* In an IT block, even a skipped branch counts as taken. */
	check_code("conditions", store_conditionally, WINDOW + 8 * PAGE_SIZE,
		   (const uint32_t[]){ 4 + THUMB, 1, THUMB, 0, 1, 1 });
#endif
	cure_abort = NULL;
	check_abort("a store to no page", PAGE_ABSENT, format | 0x7);
	check_abort("a store to code", PAGE_CODE, format | 0xf);
	check_abort("a store to the kernel's page", PAGE_KERNEL, format | 0xf);
	map_page(WINDOW, page, PAGE_DATA);
	run_in_user((code_t *)(WINDOW + (uintptr_t)THUMB), 0);
	check(trap.kind == FETCH_ABORT && trap.address == WINDOW && trap.pc == WINDOW,
	      "data cannot be run");
}

/* Unicorn then starts its translations over, and the next code gets the places that it had before.
 */
static void set_breakpoint(bool on)
{
	const uintptr_t control = on ? BREAK_IN_EL0 : 0;

#ifdef __aarch64__
	asm volatile("msr dbgbcr0_el1, %0" : : "r"(control) : "memory");
#else
	asm volatile("mcr p14, 0, %0, c0, c0, 5" : : "r"(control) : "memory");
#endif
}

static void test_rewriting(bool with_breakpoints)
{
	unsigned int wrong = 0;

	map_page(WINDOW, page, PAGE_CODE);
	map_page(WINDOW + PAGE_SIZE, page, PAGE_DATA);
	for (uint32_t round = 0; round < 50; round++) {
		const uint32_t added = round % 3 ? 1 : 2;

		for (uintptr_t at = 0; at < 12; at += 4)
			*word_at(WINDOW + PAGE_SIZE + at) =
				*word_at(address_of(added == 1 ? add_one : add_two) + at);
		set_breakpoint(with_breakpoints && round % 2 == 0);
		count_from(0, INST_RETIRED | NOT_IN_EL1, 0);
		wrong += run_in_user((code_t *)(WINDOW + (uintptr_t)THUMB), 0) != added;
		wrong += counter_read(0) != added + FRAME_INSTRUCTIONS;
	}
	check_equal(wrong, 0, "rewritten code runs and counts as it now is%s",
		    with_breakpoints ? ", as breakpoints change" : "");
}

void guest_main(void)
{
	set(PMCR, PMCR_E);
	check_code("a loop", count_down, 100000,
		   (const uint32_t[]){ 200000, 100000, 99999, 0, 0, 0 });
	check_code("calls", call_twice, 0, (const uint32_t[]){ 6, 4, 4, 0, 0, 0 });
	check_code("pairs", move_pairs, 0, (const uint32_t[]){ 4, 0, 0, 2, 2, 0 });
	check_code("SVC", call_kernel, 10, (const uint32_t[]){ 30, 10, 9, 0, 0, 10 });
	test_filters();
	for (int is_long = IS_64BIT; is_long <= 1; is_long++) {
		print("# %s descriptors\n", is_long ? "long" : "short");
		start_paging(is_long);
		test_faults(is_long);
		test_rewriting(false);
		test_rewriting(true);
	}
}
