// SPDX-License-Identifier: MIT
#include "tests/guests/x86/soft/window.h"

static const struct {
	const char *name;
	uint64_t intel, amd;
} events[EVENTS] = {
	[INSTRUCTIONS] = { "instructions", 0x00c0, 0x00c0 },
	[CYCLES] = { "cycles", 0x003c, 0x0076 },
	[BRANCHES] = { "branches", 0x00c4, 0x00c2 },
	[COND_BRANCHES] = { "cond-branches", 0x11c4, 0x00d1 },
	[TAKEN_BRANCHES] = { "taken-branches", 0x20c4, 0x00c4 },
	[CALLS] = { "calls", 0x02c4, 0 },
	[RETURNS] = { "returns", 0x08c4, 0x00c8 },
	[LOADS] = { "loads", 0x81d0, 0x0129 },
	[STORES] = { "stores", 0x82d0, 0x0229 },
	[MEM_ACCESS] = { "mem-access", 0x83d0, 0x0329 },
	[REF_CYCLES] = { "ref-cycles", 0x013c, 0x100000120 },
	[BRANCH_MISSES] = { "branch-misses", 0x00c5, 0x00c3 },
	[CACHE_REFERENCES] = { "cache-references", 0x4f2e, 0xff60 },
	[CACHE_MISSES] = { "cache-misses", 0x412e, 0x0964 },
};

static uint64_t event_code(enum event event)
{
	return pmu.is_intel ? events[event].intel : events[event].amd;
}

const char *event_name(enum event event)
{
	return events[event].name;
}

bool event_exists(enum event event)
{
	return event_code(event) != 0;
}

void counter_select(unsigned int counter, enum event event, uint64_t flags)
{
	wrmsr(pmu.global_control, 0);
	counter_write(counter, 0);
	wrmsr(select_msr(counter), event_code(event) | EVTSEL_EN | flags);
}

uint64_t count_in(window_t *window, void *data, enum event event, uint64_t flags)
{
	counter_select(0, event, flags);
	window(pmu.global_control, BIT(0), data);
	return counter_read(0);
}
