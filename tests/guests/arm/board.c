// SPDX-License-Identifier: MIT
/* PSCI and the timer, with 2 vCPUs; then accesses that make no sense. */
#include "tests/guests/arm/code.h"

#define PSCI_NOT_SUPPORTED	(-1)
#define PSCI_INVALID_PARAMETERS (-2)
#define PSCI_ALREADY_ON		(-4)
#define AFFINITY_OFF		1
#define SLEEP_TICKS		5000000
#define NOTHING_THERE		0x20000000U
#define BEYOND_RAM		0x7ff00000U

static volatile uintptr_t second_id, second_count;

static void count_on_second(void)
{
	second_id = get(MPIDR) & 0xff;
	set(PMCR, PMCR_E);
	count_from(0, INST_RETIRED, 0);
	count_down(500000);
	second_count = counter_read(0);
}

static intptr_t start_cpu(uintptr_t cpu)
{
	return psci(PSCI_CPU_ON, cpu, (uintptr_t)second_entry, (uintptr_t)count_on_second);
}

static void test_psci(void)
{
	check_equal(psci(PSCI_VERSION, 0, 0, 0), 0x10000, "PSCI is 1.0");
	check(psci(PSCI_VERSION + 0x1f, 0, 0, 0) == PSCI_NOT_SUPPORTED, "an unknown call fails");
	check(start_cpu(0) == PSCI_ALREADY_ON, "a running vCPU cannot be started");
	check(start_cpu(UINTPTR_MAX) == PSCI_INVALID_PARAMETERS, "nor a missing one");
	set(PMCR, PMCR_E);
	count_from(0, INST_RETIRED | NOT_IN_EL1, 5);
	for (int round = 0; round < 2; round++) {
		second_id = second_count = 0;
		check_equal(start_cpu(1), 0, "the second vCPU starts");
		check(eventually(psci(PSCI_AFFINITY_INFO, 1, 0, 0) == AFFINITY_OFF), "and stops");
		check_equal(second_id, 1, "it knows its number");
		check_between(second_count, 1000000, 1000020, "it counts its own instructions");
	}
	check_equal(counter_read(0), 5, "on its own counters");
}

static void test_timer(void)
{
	const uint64_t began = ticks();

	set(CNTV_TVAL, SLEEP_TICKS);
	set(CNTV_CTL, 1);
	asm volatile("wfi");
	check_between(ticks() - began, SLEEP_TICKS, SLEEP_TICKS + 100, "WFI waits for the timer");
	check_equal(trap.count, 0, "whose interrupt is masked");
	run_in_user(add_one, 0);
	check(trap.count == 1 && trap.status == INTID_TIMER, "and then is taken");
}

#ifdef __aarch64__
static void test_large_granules(void)
{
	static _Alignas(LARGEST_PAGE) uint8_t page[LARGEST_PAGE];

	start_paging(true);
	map_block(RAM + 0x400000)[PAGE_SIZE] = 1;
	check_equal(map_block(RAM + 0x600000)[PAGE_SIZE], 0, "TLBI drops all of a block");
	for (unsigned int bits = 14; bits <= 16; bits += 2) {
		const uintptr_t last_word = BIT(bits) - 4;

		start_large_paging(bits, page);
		*word_at(WINDOW + BIT(bits) + last_word) = bits;
		check_equal(*word_at((uintptr_t)page + last_word), bits,
			    "a page of %u bits is mapped", bits);
		trap.count = 0;
		*word_at(WINDOW + last_word) = 0;
		check(trap.count == 1 && trap.address == WINDOW + last_word,
		      "its neighbour is not");
	}
}
#endif

static void scribble(uintptr_t device, uintptr_t from, uintptr_t to)
{
	for (uintptr_t at = device + from; at < device + to; at += 4) {
		*word_at(at) = ~*word_at(at);
		*word_at(at) = UINT32_MAX;
		*(volatile uint8_t *)(at + 3) = (uint8_t)at;
	}
}

static void test_nonsense(void)
{
	*word_at(NOTHING_THERE) = 0x1234;
	*word_at(BEYOND_RAM) = 0x1234;
	check(*word_at(NOTHING_THERE) != 0x1234 && *word_at(BEYOND_RAM) != 0x1234,
	      "there is no memory outside RAM");
	trap.count = 0;
	run_in_user((code_t *)NOTHING_THERE, 0);
	check(trap.count == 1 && trap.pc == NOTHING_THERE, "a jump there is an exception");
	start_paging(true);
	map_page(WINDOW, (const void *)BEYOND_RAM, PAGE_DATA);
	*word_at(WINDOW) = 0x1234;
	check(*word_at(WINDOW) != 0x1234, "and a page table cannot reach any");
	scribble(GIC_DISTRIBUTOR, 0, 0x2000);
	scribble(GIC_CPU, 0, 0x2000);
	scribble(PL011, 4, 0x1000);
	check_equal(psci(PSCI_VERSION, 0, 0, 0), 0x10000,
		    "junk in every device register is survived");
}

void guest_main(void)
{
	check(has_device_tree, "the guest is given a device tree");
	test_psci();
	test_timer();
	test_nonsense();
#ifdef __aarch64__
	test_large_granules();
#endif
}
