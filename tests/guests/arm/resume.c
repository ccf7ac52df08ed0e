// SPDX-License-Identifier: MIT
/* Sets a CPU up, waits for a key while the test saves and restores it, and checks what it set. */
#include "tests/guests/arm/code.h"

#define PL011_FLAGS	 0x18
#define PL011_RX_EMPTY	 0x10
#define MARK		 0x1234567
#define UNTIL_OVERFLOW	 100
#define IDLE_COUNTER	 0
#define SAMPLING_COUNTER 1

static _Alignas(PAGE_SIZE) uint32_t page[PAGE_SIZE / 4];

void guest_main(void)
{
	page[0] = MARK;
	start_paging(true);
	map_page(WINDOW, page, PAGE_DATA);
	count_from(IDLE_COUNTER, SW_INCR, MARK);
	count_from(SAMPLING_COUNTER, INST_RETIRED | NOT_IN_EL1, UINT32_MAX - UNTIL_OVERFLOW + 1);
	set(PMINTENSET, 1U << SAMPLING_COUNTER);
	set(PMCR, PMCR_E);

	print("# waiting\n");
	while (*word_at(PL011 + PL011_FLAGS) & PL011_RX_EMPTY)
		relax();

	check_equal(*word_at(PL011), 'g', "the console works");
	check_equal(*word_at(WINDOW), MARK, "paging is kept");
	check_equal(counter_read(IDLE_COUNTER), MARK, "so is a counter's value");
	run_in_user(count_down, UNTIL_OVERFLOW);
	check(trap.count == 1 && trap.kind == INTERRUPT && trap.status == INTID_PMU,
	      "and another's overflow comes through the GIC");
}
