/* SPDX-License-Identifier: MIT */
/* A core's events, and the limits at which its vCPU must stop. */
#include "vmm/soft/timing/core.h"

#define EVENT(name) VPMU_EVENT_BIT(VPMU_EVENT_##name)

#define CYCLE_EVENTS (EVENT(CYCLES) | EVENT(REF_CYCLES))
/* None of these grows faster than the time of dispatch. */
#define SLOT_EVENTS                                                                              \
	(EVENT(STALLS_FRONTEND) | EVENT(STALLS_BACKEND) | EVENT(SLOTS) | EVENT(SLOTS_RETIRING) | \
	 EVENT(SLOTS_FRONTEND) | EVENT(SLOTS_BAD_SPECULATION) | EVENT(SLOTS_BACKEND) |           \
	 EVENT(L1I_FETCHES))

#define NO_LIMIT (UINT64_C(1) << 56)

static uint64_t backend_slots(const struct timing_core *core)
{
	return core->dispatched - core->totals[VPMU_EVENT_SLOTS_RETIRING] -
	       core->totals[VPMU_EVENT_SLOTS_BAD_SPECULATION] -
	       core->totals[VPMU_EVENT_SLOTS_FRONTEND];
}

uint64_t timing_total(const struct timing_core *core, enum vpmu_event event)
{
	switch (event) {
	case VPMU_EVENT_CYCLES:
	case VPMU_EVENT_REF_CYCLES:
		return core->retired / ISSUE_WIDTH;
	case VPMU_EVENT_SLOTS:
		return core->dispatched;
	case VPMU_EVENT_SLOTS_BACKEND:
		return backend_slots(core);
	case VPMU_EVENT_STALLS_BACKEND:
		return backend_slots(core) / ISSUE_WIDTH;
	case VPMU_EVENT_STALLS_FRONTEND:
		return core->totals[VPMU_EVENT_SLOTS_FRONTEND] / ISSUE_WIDTH;
	case VPMU_EVENT_L1I_FETCHES:
		return core->fetches;
	default:
		return core->totals[event];
	}
}

void timing_clear_limits(struct timing_core *core)
{
	for (enum vpmu_event event = 0; event < VPMU_EVENT_COUNT; event++)
		core->limits[event] = UINT64_MAX;
	core->retire_limit = core->safe_until = UINT64_MAX;
	core->limited_slots = 0;
	core->has_limits = core->has_reached_limit = false;
}

void timing_limit(struct timing_core *core, enum vpmu_event event, uint64_t more)
{
	const uint64_t bit = VPMU_EVENT_BIT(event);

	if (more >= NO_LIMIT)
		return;
	core->has_limits = true;
	core->limits[event] = MIN(core->limits[event], timing_total(core, event) + more);
	if (bit & CYCLE_EVENTS) {
		core->retire_limit = MIN(core->retire_limit, SLOTS(core->limits[event]));
		core->safe_until = MIN(core->safe_until, core->retire_limit);
	} else if (bit & SLOT_EVENTS) {
		core->limited_slots |= bit;
		core->safe_until = MIN(core->safe_until, core->dispatched + more);
	} else if (more <= MAX_UNCHECKED_EVENTS) {
		core->safe_until = 0;
	}
}

bool timing_slots_reached(const struct timing_core *core)
{
	for (uint64_t events = core->limited_slots; events; events &= events - 1) {
		const enum vpmu_event event = __builtin_ctzll(events);

		if (timing_total(core, event) >= core->limits[event])
			return true;
	}
	return false;
}

void timing_renew_safe_time(struct timing_core *core)
{
	uint64_t until = core->retire_limit;

	if (!core->limited_slots || !core->safe_until)
		return;
	for (uint64_t events = core->limited_slots; events; events &= events - 1) {
		const enum vpmu_event event = __builtin_ctzll(events);

		until = MIN(until,
			    core->dispatched + (core->limits[event] - timing_total(core, event)));
	}
	core->safe_until = until;
}
