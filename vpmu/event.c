/* SPDX-License-Identifier: MIT */
#include "vpmu/event.h"

#include <string.h>
#include <strings.h>

static const char *const names[VPMU_EVENT_COUNT] = {
	[VPMU_EVENT_CYCLES] = "cycles",
	[VPMU_EVENT_REF_CYCLES] = "ref-cycles",
	[VPMU_EVENT_INSTRUCTIONS] = "instructions",
	[VPMU_EVENT_BRANCHES] = "branches",
	[VPMU_EVENT_BRANCH_MISSES] = "branch-misses",
	[VPMU_EVENT_CACHE_REFERENCES] = "cache-references",
	[VPMU_EVENT_CACHE_MISSES] = "cache-misses",
	[VPMU_EVENT_COND_BRANCHES] = "cond-branches",
	[VPMU_EVENT_TAKEN_BRANCHES] = "taken-branches",
	[VPMU_EVENT_CALLS] = "calls",
	[VPMU_EVENT_RETURNS] = "returns",
	[VPMU_EVENT_LOADS] = "loads",
	[VPMU_EVENT_STORES] = "stores",
	[VPMU_EVENT_MEM_ACCESS] = "mem-access",
	[VPMU_EVENT_EXCEPTIONS] = "exceptions",
	[VPMU_EVENT_EXCEPTION_RETURNS] = "exception-returns",
	[VPMU_EVENT_STALLS_FRONTEND] = "stalls-frontend",
	[VPMU_EVENT_STALLS_BACKEND] = "stalls-backend",
	[VPMU_EVENT_L1D_LOAD_MISSES] = "l1d-load-misses",
	[VPMU_EVENT_L1D_STORE_MISSES] = "l1d-store-misses",
	[VPMU_EVENT_L2_LOAD_MISSES] = "l2-load-misses",
	[VPMU_EVENT_L2_STORE_MISSES] = "l2-store-misses",
	[VPMU_EVENT_LLC_LOAD_MISSES] = "llc-load-misses",
	[VPMU_EVENT_LLC_STORE_MISSES] = "llc-store-misses",
	[VPMU_EVENT_L1I_FETCHES] = "l1i-fetches",
	[VPMU_EVENT_L1I_MISSES] = "l1i-misses",
	[VPMU_EVENT_DTLB_LOAD_MISSES] = "dtlb-load-misses",
	[VPMU_EVENT_DTLB_STORE_MISSES] = "dtlb-store-misses",
	[VPMU_EVENT_ITLB_RELOADS] = "itlb-reloads",
	[VPMU_EVENT_ITLB_MISSES] = "itlb-misses",
	[VPMU_EVENT_PREFETCHES] = "prefetches",
	[VPMU_EVENT_HITM_LOADS] = "hitm-loads",
	[VPMU_EVENT_SLOW_LOADS] = "slow-loads",
	[VPMU_EVENT_SLOTS] = "slots",
	[VPMU_EVENT_SLOTS_RETIRING] = "slots-retiring",
	[VPMU_EVENT_SLOTS_BAD_SPECULATION] = "slots-bad-speculation",
	[VPMU_EVENT_SLOTS_FRONTEND] = "slots-frontend",
	[VPMU_EVENT_SLOTS_BACKEND] = "slots-backend",
};

const char *vpmu_event_name(enum vpmu_event event)
{
	return (unsigned int)event < VPMU_EVENT_COUNT ? names[event] : NULL;
}

enum vpmu_event vpmu_event_by_name(const char *name, size_t length)
{
	for (enum vpmu_event event = 0; event < VPMU_EVENT_COUNT; event++)
		if (strlen(names[event]) == length && !strncasecmp(names[event], name, length))
			return event;
	return VPMU_EVENT_NONE;
}
