// SPDX-License-Identifier: MIT
/* The simulated cache misses once for a cold line, and the predictor learns what can be learnt. */
#include "tests/guests/x86/runtime/lbr.h"
#include "tests/guests/x86/soft/paging.h"
#include "tests/guests/x86/soft/window.h"

/* As in simulated.S. */
#define LINES  64
#define ROUNDS 4000

window_t load_lines, store_lines, load_lines_thrice, branch_on_bytes, branch_and_call;

static volatile uint8_t bytes[ROUNDS];

static uint64_t count_on_cold_lines(window_t *window, enum event event)
{
	return count_in(window, cold_lines(LINES), event, EVTSEL_RINGS);
}

static void test_cache(void)
{
	void *const stored = cold_lines(LINES);

	check_equal(count_on_cold_lines(load_lines, CACHE_MISSES), LINES,
		    "loads miss once for each cold line");
	check_equal(count_in(store_lines, stored, CACHE_MISSES, EVTSEL_RINGS), 0,
		    "stores never count as misses");
	check_equal(count_in(load_lines, stored, CACHE_MISSES, EVTSEL_RINGS), 0,
		    "but they bring their lines in");
	check_equal(count_on_cold_lines(load_lines_thrice, CACHE_MISSES), LINES,
		    "later passes hit");
	check_equal(count_on_cold_lines(load_lines, CACHE_REFERENCES), 2 * LINES,
		    "each access is a reference");
}

static void test_predictor(void)
{
	uint64_t state = 1;

	check_between(count_in(branch_on_bytes, (void *)bytes, BRANCH_MISSES, EVTSEL_RINGS), 1,
		      ROUNDS / 100, "steady branches are predicted, but for the loop's end");
	for (size_t i = 0; i < ROUNDS; i++) {
		state = state * 6364136223846793005 + 1442695040888963407;
		bytes[i] = (uint8_t)(state >> 63);
	}
	check_between(count_in(branch_on_bytes, (void *)bytes, BRANCH_MISSES, EVTSEL_RINGS),
		      ROUNDS * 4 / 10, ROUNDS * 6 / 10, "random ones are missed half of the time");
}

static uint64_t count_misses_with_lbr(uint64_t control)
{
	wrmsr(IA32_LBR_CTL, control);
	/* The first run leaves the predictor as each later one does. */
	count_in(branch_and_call, (void *)bytes, BRANCH_MISSES, EVTSEL_RINGS);

	const uint64_t misses =
		count_in(branch_and_call, (void *)bytes, BRANCH_MISSES, EVTSEL_RINGS);

	wrmsr(IA32_LBR_CTL, 0);
	return misses;
}

/* An LBR that filters by kind is shown every branch, and other ones only the latest. */
static void test_predictor_under_lbr(void)
{
	const uint64_t all = LBR_CTL_EN | LBR_CTL_OS | LBR_CTL_ALL_KINDS;

	if (try_wrmsr(IA32_LBR_DEPTH, 32).taken)
		return;
	count_misses_with_lbr(0);

	const uint64_t misses = count_misses_with_lbr(all & ~BIT(17));

	check_between(misses, ROUNDS / 2, 2 * ROUNDS, "random calls are missed too");
	check_equal(count_misses_with_lbr(all), misses, "as often with all kinds recorded");
	check_equal(count_misses_with_lbr(0), misses, "and with the LBR off");
}

void guest_main(void)
{
	pmu_require();
	paging_init();
	test_cache();
	test_predictor();
	test_predictor_under_lbr();
}
