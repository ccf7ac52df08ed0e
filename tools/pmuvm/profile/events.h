/* SPDX-License-Identifier: MIT */
/* What stat and record share: events as perf names them, and a plan that can measure them. */
#ifndef TOOLS_PMUVM_PROFILE_EVENTS_H
#define TOOLS_PMUVM_PROFILE_EVENTS_H

#include "tools/pmuvm/run_options.h"
#include "vmm/profile/profile.h"

#define EVENT_NAME_SIZE 48

struct event_list {
	uint32_t count;
	struct vpmu_meter_event events[VPMU_METER_MAX_EVENTS];
	char names[VPMU_METER_MAX_EVENTS][EVENT_NAME_SIZE]; /* with their modifiers */
};

bool events_parse_name(const char *name, enum vpmu_event *event, GError **error);

/* Each text is a list, such as "cycles:u,branches". An event with no G or H is the guest's. */
bool events_parse(const char *const *texts, struct event_list *list, GError **error);

/* As run_plan_make(). Unless an engine was named, it takes one that has the events. */
bool events_plan(const struct event_list *list, bool needs_kvm, struct run_options *options,
		 struct run_plan *plan, GError **error);

/* Those that a planned machine's source has, as VPMU_EVENT_BIT()s. */
uint64_t events_measurable(const struct machine_config *config);

#endif
