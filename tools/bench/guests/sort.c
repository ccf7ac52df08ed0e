/* SPDX-License-Identifier: MIT */
/* Sorts in ring 3 while counting instructions, and records branches too if there is an LBR. */
#include "tests/guests/x86/runtime/lbr.h"

#define PASSES		   300
#define ITEMS		   4096
#define LBR_DEPTH	   32
#define EVENT_INSTRUCTIONS 0xc0

static uint32_t items[ITEMS];

static void shell_sort(void)
{
	for (unsigned int gap = ITEMS / 2; gap; gap /= 2) {
		for (unsigned int i = gap; i < ITEMS; i++) {
			const uint32_t item = items[i];
			unsigned int j = i;

			for (; j >= gap && items[j - gap] > item; j -= gap)
				items[j] = items[j - gap];
			items[j] = item;
		}
	}
}

static void work(void *unused)
{
	uint32_t state = 1;

	for (unsigned int pass = 0; pass < PASSES; pass++) {
		for (unsigned int i = 0; i < ITEMS; i++)
			items[i] = state = state * 1664525 + 1013904223;
		shell_sort();
	}
}

void guest_main(void)
{
	pmu_detect();

	const bool has_lbr = !try_wrmsr(IA32_LBR_DEPTH, LBR_DEPTH).taken;

	if (has_lbr)
		lbr_start(LBR_DEPTH, LBR_CTL_USR);
	wrmsr(select_msr(0), EVENT_INSTRUCTIONS | EVTSEL_EN | EVTSEL_USR);
	run_in_user(work, NULL);
	print("\ninstructions %lu\n", counter_read(0));
	print("records %lu\n", (uint64_t)(has_lbr ? lbr_count_records(LBR_DEPTH) : 0));
}
