/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/fuzz/manual_cpus.h"

#include "vpmu/bits.h"

#define ICX   FUZZ_SUNNY_COVE
#define SPR   FUZZ_GOLDEN_COVE
#define INTEL (ICX | SPR)
#define ZEN   FUZZ_ZEN_3

/* A selector, in the fields that `perf list --details` prints. */
#define EVENT(event, umask) ((event) | (umask) << 8)
#define CMASK(n)	    ((n) << 24)
#define EDGE		    0x040000
#define INV		    0x800000

#define OF(name) VPMU_EVENT_BIT(VPMU_EVENT_##name)

/* clang-format off */
const struct fuzz_cpu fuzz_cpus[] = {
	{ "icelake", 0x606a6, ICX }, { "sapphirerapids", 0x806f8, SPR }, { "alderlake", 0x90675, SPR },
	{ "milan", 0xa00f11, ZEN },
};

/* In the order of their codes. */
const struct fuzz_cpu_event fuzz_cpu_events[] = {
	{ SPR, EVENT(0x03, 0x82) | FUZZ_ADAPTIVE, .added = 0 },
	{ ICX, EVENT(0x08, 0x0e), .added = OF(DTLB_LOAD_MISSES) },
	{ ICX, EVENT(0x0d, 0x01) | CMASK(1) | EDGE, .added = OF(BRANCH_MISSES) },
	{ ICX, EVENT(0x0d, 0x10), .added = 0 },
	{ ICX, EVENT(0x0e, 0x01), .added = OF(SLOTS_RETIRING) },
	{ SPR, EVENT(0x11, 0x0e), .added = OF(ITLB_MISSES) },
	{ SPR, EVENT(0x11, 0x20), .added = OF(ITLB_RELOADS) },
	{ SPR, EVENT(0x12, 0x0e), .added = OF(DTLB_LOAD_MISSES) },
	{ SPR, EVENT(0x13, 0x0e), .added = OF(DTLB_STORE_MISSES) },
	{ SPR, EVENT(0x21, 0x01), .added = OF(L2_LOAD_MISSES) },
	{ INTEL, EVENT(0x24, 0x21), .added = OF(L2_LOAD_MISSES) },
	{ INTEL, EVENT(0x24, 0x22), .added = OF(L2_STORE_MISSES) },
	{ INTEL, EVENT(0x24, 0x3f), .added = OF(CACHE_REFERENCES) },
	{ INTEL, EVENT(0x24, 0xc1), .added = OF(L1D_LOAD_MISSES), .subtracted = OF(L2_LOAD_MISSES) },
	{ INTEL, EVENT(0x24, 0xc2), .added = OF(L1D_STORE_MISSES), .subtracted = OF(L2_STORE_MISSES) },
	{ INTEL, EVENT(0x24, 0xe1), .added = OF(L1D_LOAD_MISSES) },
	{ INTEL, EVENT(0x24, 0xe2), .added = OF(L1D_STORE_MISSES) },
	{ INTEL, EVENT(0x24, 0xe4), .added = OF(L1I_MISSES) },
	{ INTEL, EVENT(0x24, 0xe7), .added = OF(L1D_LOAD_MISSES) | OF(L1D_STORE_MISSES) | OF(L1I_MISSES) },
	{ INTEL, EVENT(0x24, 0xf0), .added = OF(PREFETCHES) },
	{ INTEL, EVENT(0x24, 0xff), .added = OF(L1D_LOAD_MISSES) | OF(L1D_STORE_MISSES) | OF(L1I_MISSES) },
	{ INTEL, EVENT(0x3c, 0x02), .added = OF(CYCLES) },
	{ INTEL, EVENT(0x3c, 0x08), .added = OF(REF_CYCLES) },
	{ ICX, EVENT(0x49, 0x0e), .added = OF(DTLB_STORE_MISSES) },
	{ INTEL, EVENT(0x51, 0x01), .added = OF(L1D_LOAD_MISSES) | OF(L1D_STORE_MISSES) },
	{ ICX, EVENT(0x83, 0x01), .added = OF(L1I_FETCHES), .subtracted = OF(L1I_MISSES) },
	{ ICX, EVENT(0x83, 0x02), .added = OF(L1I_MISSES) },
	{ ICX, EVENT(0x83, 0x03), .added = OF(L1I_FETCHES) },
	{ ICX, EVENT(0x85, 0x0e), .added = OF(ITLB_MISSES) },
	{ ICX, EVENT(0x85, 0x20), .added = OF(ITLB_RELOADS) },
	{ INTEL, EVENT(0x9c, 0x01), .added = OF(SLOTS_FRONTEND) },
	{ ICX, EVENT(0x9c, 0x01) | CMASK(5), .added = OF(STALLS_FRONTEND) },
	{ SPR, EVENT(0x9c, 0x01) | CMASK(6), .added = OF(STALLS_FRONTEND) },
	{ INTEL, EVENT(0xa3, 0x04) | CMASK(4), .added = OF(STALLS_FRONTEND) | OF(STALLS_BACKEND) },
	{ INTEL, EVENT(0xa4, 0x01), .added = OF(SLOTS) },
	{ INTEL, EVENT(0xa4, 0x02), .added = OF(SLOTS_BACKEND) },
	{ SPR, EVENT(0xa4, 0x04), .added = OF(SLOTS_BAD_SPECULATION) },
	{ INTEL, EVENT(0xa4, 0x08), .added = OF(SLOTS_BAD_SPECULATION) },
	{ SPR, EVENT(0xad, 0x10), .added = 0 },
	{ SPR, EVENT(0xae, 0x01), .added = OF(SLOTS_RETIRING) },
	{ ICX, EVENT(0xb0, 0x01), .added = OF(L2_LOAD_MISSES) },
	{ INTEL, EVENT(0xb1, 0x01), .added = OF(SLOTS_RETIRING) },
	{ INTEL, EVENT(0xb1, 0x01) | CMASK(1) | INV, .added = OF(STALLS_FRONTEND) | OF(STALLS_BACKEND) },
	{ INTEL, EVENT(0xc2, 0x02), .added = OF(SLOTS_RETIRING) },
	{ INTEL, EVENT(0xc2, 0x02) | CMASK(1) | INV, .added = OF(STALLS_FRONTEND) | OF(STALLS_BACKEND) },
	{ INTEL, EVENT(0xc4, 0x01), .added = OF(COND_BRANCHES) | OF(TAKEN_BRANCHES), .subtracted = OF(BRANCHES) },
	{ SPR, EVENT(0xc4, 0x04), .added = OF(BRANCHES) },
	{ INTEL, EVENT(0xc4, 0x10), .added = OF(BRANCHES), .subtracted = OF(TAKEN_BRANCHES) },
	{ SPR, EVENT(0xc5, 0x04), .added = OF(BRANCH_MISSES) },
	{ INTEL, EVENT(0xcd, 0x01), .added = OF(SLOW_LOADS) },
	{ SPR, EVENT(0xcd, 0x02), .added = OF(STORES) },
	{ INTEL, EVENT(0xd0, 0x11), .added = OF(DTLB_LOAD_MISSES) },
	{ INTEL, EVENT(0xd0, 0x12), .added = OF(DTLB_STORE_MISSES) },
	{ INTEL, EVENT(0xd1, 0x01), .added = OF(LOADS), .subtracted = OF(L1D_LOAD_MISSES) },
	{ INTEL, EVENT(0xd1, 0x02), .added = OF(L1D_LOAD_MISSES), .subtracted = OF(L2_LOAD_MISSES) },
	{ INTEL, EVENT(0xd1, 0x04), .added = OF(L2_LOAD_MISSES), .subtracted = OF(LLC_LOAD_MISSES) },
	{ INTEL, EVENT(0xd1, 0x08), .added = OF(L1D_LOAD_MISSES) },
	{ INTEL, EVENT(0xd1, 0x10), .added = OF(L2_LOAD_MISSES) },
	{ INTEL, EVENT(0xd1, 0x20), .added = OF(LLC_LOAD_MISSES) },
	{ INTEL, EVENT(0xd2, 0x04), .added = OF(HITM_LOADS) },
	{ INTEL, EVENT(0xd3, 0x01), .added = OF(LLC_LOAD_MISSES) },
	{ INTEL, EVENT(0xec, 0x02), .added = OF(CYCLES) },

	{ INTEL, .response = 0x0000010001, .added = OF(L2_LOAD_MISSES) },
	{ INTEL, .response = 0x0000010002, .added = OF(L2_STORE_MISSES) },
	{ SPR, .response = 0x010c000001, .added = OF(LLC_LOAD_MISSES) },
	{ INTEL, .response = 0x10003c0001, .added = OF(HITM_LOADS) },
	{ ICX, .response = 0x1fc4000001, .added = OF(LLC_LOAD_MISSES) },
	{ ICX, .response = 0x1fc4000002, .added = OF(LLC_STORE_MISSES) },
	{ ICX, .response = 0x1ff8000001, .added = 0 },
	{ ICX, .response = 0x1ff8000002, .added = 0 },
	{ INTEL, .response = 0x3f3fc00002, .added = OF(LLC_STORE_MISSES) },
	{ INTEL, .response = 0x3f3ffc0002, .added = OF(L2_STORE_MISSES) },
	{ SPR, .response = 0x3fb3000001, .added = 0 },
	{ INTEL, .response = 0x3fbfc00001, .added = OF(LLC_LOAD_MISSES) },
	{ INTEL, .response = 0x3fbfc00002, .added = OF(LLC_STORE_MISSES) },
	{ ICX, .response = 0x3fc0010001, .added = OF(L2_LOAD_MISSES) },
	{ ICX, .response = 0x3fc0010002, .added = OF(L2_STORE_MISSES) },
	{ ICX, .response = 0x3ffc020001, .added = OF(LLC_LOAD_MISSES) },
	{ ICX, .response = 0x3ffc020002, .added = OF(LLC_STORE_MISSES) },

	{ ZEN, EVENT(0x25, 0x08), .added = 0 },
	{ ZEN, EVENT(0x40, 0x00), .added = OF(MEM_ACCESS) },
	{ ZEN, EVENT(0x45, 0xf0), .added = OF(DTLB_LOAD_MISSES) | OF(DTLB_STORE_MISSES) },
	{ ZEN, EVENT(0x5a, 0xff), .added = OF(PREFETCHES) },
	{ ZEN, EVENT(0x60, 0xc8), .added = OF(L1D_LOAD_MISSES) | OF(L1D_STORE_MISSES) },
	{ ZEN, EVENT(0x80, 0x00), .added = OF(L1I_FETCHES) },
	{ ZEN, EVENT(0x81, 0x00), .added = OF(L1I_MISSES) },
	{ ZEN, EVENT(0x84, 0x00), .added = OF(ITLB_RELOADS) },
	{ ZEN, EVENT(0x85, 0xff), .added = OF(ITLB_MISSES) },
	{ ZEN, EVENT(0x87, 0x01), .added = OF(STALLS_BACKEND) },
	{ ZEN, EVENT(0x87, 0x02), .added = OF(STALLS_FRONTEND) },
	{ ZEN, EVENT(0xa9, 0x00), .added = OF(STALLS_FRONTEND) },
	{ ZEN, EVENT(0xc1, 0x00), .added = OF(SLOTS_RETIRING) },
};
/* clang-format on */

const size_t fuzz_cpu_count = VPMU_ARRAY_SIZE(fuzz_cpus);
const size_t fuzz_cpu_event_count = VPMU_ARRAY_SIZE(fuzz_cpu_events);

uint64_t fuzz_events_of_cpu(const struct fuzz_cpu *cpu)
{
	uint64_t events = 0;

	for (size_t i = 0; i < fuzz_cpu_event_count; i++)
		if (fuzz_cpu_events[i].cores & cpu->core)
			events |= fuzz_cpu_events[i].added | fuzz_cpu_events[i].subtracted;
	return events;
}

uint64_t fuzz_offcore_code(const struct fuzz_cpu *cpu, unsigned int index)
{
	if (cpu->core == SPR)
		return EVENT(0x2a + index, 0x01);
	return index ? EVENT(0xbb, 0x01) : EVENT(0xb7, 0x01);
}
