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
