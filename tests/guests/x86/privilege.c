// SPDX-License-Identifier: MIT
/* The USR and OS bits decide which ring's cycles a counter sees. */
#include "tests/guests/x86/runtime/pmu.h"

/* Long, because the clock source only samples the ring. */
#define LOOP_TICKS 400000000

enum {
	USER,
	KERNEL,
	BOTH,
	NEITHER
};

static void loop(void *unused)
{
	spin(LOOP_TICKS);
}

static void measure(bool in_user, uint64_t counts[])
{
	static const uint64_t rings[] = {
		[USER] = EVTSEL_USR, [KERNEL] = EVTSEL_OS, [BOTH] = EVTSEL_RINGS, [NEITHER] = 0
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(rings); i++) {
		counter_write(i, 0);
		counter_start(i, rings[i]);
	}
	if (in_user)
		run_in_user(loop, NULL);
	else
		loop(NULL);
	for (unsigned int i = 0; i < ARRAY_SIZE(rings); i++) {
		counter_stop(i);
		counts[i] = counter_read(i);
	}
}

void guest_main(void)
{
	uint64_t counts[NEITHER + 1];

	pmu_require();

	measure(false, counts);
	check(counts[BOTH] > 0, "a ring 0 loop takes cycles");
	check_equal(counts[USER], 0, "USR sees none of them");
	check_between(counts[KERNEL], counts[BOTH] * 9 / 10, counts[BOTH] * 11 / 10, "OS sees all");

	measure(true, counts);
	check(counts[BOTH] > 0, "a ring 3 loop takes cycles");
	check_between(counts[USER], counts[BOTH] * 8 / 10, counts[BOTH] * 11 / 10, "USR sees most");
	check_between(counts[USER] + counts[KERNEL], counts[BOTH] * 9 / 10, counts[BOTH] * 11 / 10,
		      "USR and OS add up to the whole");
	check_equal(counts[NEITHER], 0, "a counter with neither bit sees none");
}
