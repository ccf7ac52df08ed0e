// SPDX-License-Identifier: MIT
/* The PMU's registers as a guest reaches them, chaining, and the overflow interrupt. */
#include "tests/guests/arm/code.h"

#define PMUSERENR_EN 0x1
#define PMUSERENR_SW 0x2
#define PMUSERENR_CR 0x4
#define PMUSERENR_ER 0x8

#ifdef __aarch64__
#define READ_CYCLES  "mrs %0, pmccntr_el0"
#define WRITE_CYCLES "msr pmccntr_el0, %0"
#else
#define READ_CYCLES  "mrrc p15, 0, %Q0, %R0, c9"
#define WRITE_CYCLES "mcrr p15, 0, %Q0, %R0, c9"
#endif

static uintptr_t read_cycles(uintptr_t unused)
{
	return get(PMCCNTR);
}

static uintptr_t read_counter(uintptr_t unused)
{
	return get(PMEVCNTR1);
}

static uintptr_t increment(uintptr_t counters)
{
	set(PMSWINC, counters);
	return 0;
}

static void test_el0_access(const char *name, code_t *code, uint32_t own_bit)
{
	unsigned int wrong = 0;

	for (uint32_t enabled = 0; enabled < 16; enabled++) {
		set(PMUSERENR, enabled);
		trap.count = 0;
		run_in_user(code, 0);
		wrong += trap.count != !(enabled & (PMUSERENR_EN | own_bit));
	}
	check_equal(wrong, 0, "PMUSERENR decides on %s", name);
	check_equal(trap.kind, IS_64BIT ? TRAPPED : UNDEFINED, "and the exception is right");
}

static void test_access(void)
{
	check_equal(get(PMCR) >> 11 & 0x1f, 6, "there are 6 counters");
	count_from(1, SW_INCR, 40);
	increment(2);
	check_equal(get(PMEVCNTR1), 41, "a counter is the same by name and by PMSELR");
	get(PMEVCNTR30);
	check(trap.count == 1 && trap.kind == UNDEFINED, "a missing counter is undefined");
	test_el0_access("the cycle counter", read_cycles, PMUSERENR_CR);
	test_el0_access("event counters", read_counter, PMUSERENR_ER);
	test_el0_access("PMSWINC", increment, PMUSERENR_SW);
}

static void test_cycle_counter(void)
{
	const uint64_t start = 3 * BIT(32) - 100;
	uint64_t cycles;

	set(PMCR, PMCR_E | PMCR_LC);
	set(PMCCFILTR, NOT_IN_EL1);
	asm volatile(WRITE_CYCLES : : "r"(start));
	set(PMCNTENSET, CYCLE_COUNTER);
	run_in_user(count_down, 500);
	asm volatile(READ_CYCLES : "=r"(cycles));
	check_equal(cycles, start + 1000 + FRAME_INSTRUCTIONS, "the cycle counter has 64 bits");
	check_equal((uint32_t)get(PMCCNTR), (uint32_t)cycles, "and its low half agrees");
	check_equal(get(PMOVSCLR), 0, "with LC, that was no overflow");
}

static void test_chain(void)
{
	count_from(0, INST_RETIRED | NOT_IN_EL1, UINT32_MAX - 9);
	count_from(1, CHAIN, 7);
	run_in_user(count_down, 50);
	check_equal((uint32_t)counter_read(0), 90 + FRAME_INSTRUCTIONS, "the low counter wraps");
	check_equal(counter_read(1), 8, "and carries into the chained one");
	check_equal(get(PMOVSCLR), 1, "only the low one overflowed");
	set(PMOVSCLR, 1);
}

static uintptr_t run_with_period(code_t *code, uint32_t period)
{
	count_from(0, INST_RETIRED | NOT_IN_EL1, 0 - period);
	trap.count = 0;
	return run_in_user(code, 0);
}

static void test_interrupt(void)
{
	unsigned int wrong = 0;

	set(PMINTENSET, 1);
	for (uint32_t period = 1; period <= 16; period++) {
		wrong += run_with_period(add_16_times, period) != 16 * 256;
		wrong += trap.count != 1 || trap.pc != address_of(add_16_times) + 4 * period;
		wrong += (uint32_t)counter_read(0) != 16 + FRAME_INSTRUCTIONS - period;
	}
	check_equal(wrong, 0, "an overflow interrupts once, right after its cause");
	check(trap.kind == INTERRUPT && trap.status == INTID_PMU, "on PPI 23");
#ifndef __aarch64__
	for (uint32_t period = 1; period <= 6; period++) {
		check_equal(run_with_period(add_conditionally, period), 5,
			    "conditions survive an interrupt after %u", period);
		check(trap.count == 1 && counter_read(0) == 5 + THUMB + FRAME_INSTRUCTIONS - period,
		      "and skipped instructions count once");
	}
#endif
	set(PMINTENCLR, 1);
	run_with_period(add_16_times, 1);
	check_equal(trap.count, 0, "a disabled interrupt does not come");
	set(PMINTENSET, 1);
	run_in_user(add_one, 0);
	check(trap.count == 1 && trap.pc == address_of(add_one),
	      "until it is enabled: it is a level");
}

void guest_main(void)
{
	set(PMCR, PMCR_E);
	test_access();
	test_cycle_counter();
	test_chain();
	test_interrupt();
}
