/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/profile/events.h"

#include <string.h>

#include "tools/pmuvm/host.h"

#define PRIVILEGES (VPMU_EXCLUDE_USER | VPMU_EXCLUDE_KERNEL | VPMU_EXCLUDE_HV)
#define SIDES	   (VPMU_EXCLUDE_GUEST | VPMU_EXCLUDE_HOST)

/* Letter case does not matter, so perf's LLC-load-misses and dTLB-load-misses need none. */
static const char *const perf_aliases[VPMU_EVENT_COUNT] = {
	[VPMU_EVENT_CYCLES] = "cpu-cycles",
	[VPMU_EVENT_BRANCHES] = "branch-instructions",
	[VPMU_EVENT_STALLS_FRONTEND] = "stalled-cycles-frontend",
	[VPMU_EVENT_STALLS_BACKEND] = "stalled-cycles-backend",
	[VPMU_EVENT_LOADS] = "L1-dcache-loads",
	[VPMU_EVENT_STORES] = "L1-dcache-stores",
	[VPMU_EVENT_L1D_LOAD_MISSES] = "L1-dcache-load-misses",
	[VPMU_EVENT_L1D_STORE_MISSES] = "L1-dcache-store-misses",
	[VPMU_EVENT_L2_LOAD_MISSES] = "LLC-loads",
	[VPMU_EVENT_L2_STORE_MISSES] = "LLC-stores",
	[VPMU_EVENT_L1I_FETCHES] = "L1-icache-loads",
	[VPMU_EVENT_L1I_MISSES] = "L1-icache-load-misses",
	[VPMU_EVENT_ITLB_RELOADS] = "iTLB-loads",
	[VPMU_EVENT_ITLB_MISSES] = "iTLB-load-misses",
	[VPMU_EVENT_PREFETCHES] = "L1-dcache-prefetches",
	[VPMU_EVENT_SLOW_LOADS] = "mem-loads",
	[VPMU_EVENT_SLOTS_RETIRING] = "topdown-retiring",
	[VPMU_EVENT_SLOTS_BAD_SPECULATION] = "topdown-bad-spec",
	[VPMU_EVENT_SLOTS_FRONTEND] = "topdown-fe-bound",
	[VPMU_EVENT_SLOTS_BACKEND] = "topdown-be-bound",
};

bool events_parse_name(const char *name, enum vpmu_event *event, GError **error)
{
	g_autoptr(GString) known = g_string_new(NULL);

	for (*event = 0; *event < VPMU_EVENT_COUNT; ++*event) {
		if (g_ascii_strcasecmp(name, vpmu_event_name(*event)) == 0 ||
		    (perf_aliases[*event] && g_ascii_strcasecmp(name, perf_aliases[*event]) == 0))
			return true;
		g_string_append_printf(known, "%s%s", *event ? ", " : "", vpmu_event_name(*event));
	}
	return fail_usage(error, "unknown event '%s'; choose from: %s", name, known->str);
}

/* As in perf, naming some privileges or sides excludes the others. */
static bool parse_modifiers(const char *text, uint32_t *exclude, GError **error)
{
	static const char letters[] = "ukGHhI"; /* in the order of the VPMU_EXCLUDE_ bits */
	uint32_t named = 0;

	for (; *text; text++) {
		const char *letter = strchr(letters, *text);

		if (!letter)
			return fail_usage(
				error, "unknown event modifier in '%s'; use u, k, G and H", text);
		named |= 1U << (letter - letters);
	}
	*exclude = (named & PRIVILEGES ? PRIVILEGES & ~named : 0) |
		   (named & SIDES ? SIDES & ~named : VPMU_EXCLUDE_HOST) |
		   (named & VPMU_EXCLUDE_IDLE);
	return true;
}

static bool parse_event(char *text, struct event_list *list, GError **error)
{
	char *modifiers = strchrnul(g_strstrip(text), ':');

	if (list->count == VPMU_METER_MAX_EVENTS)
		return fail_usage(error, "there are too many events; give at most %d",
				  VPMU_METER_MAX_EVENTS);

	struct vpmu_meter_event *event = &list->events[list->count];

	g_strlcpy(list->names[list->count++], text, EVENT_NAME_SIZE);
	if (*modifiers)
		*modifiers++ = '\0';
	return events_parse_name(text, &event->event, error) &&
	       parse_modifiers(modifiers, &event->exclude, error);
}

bool events_parse(const char *const *texts, struct event_list *list, GError **error)
{
	for (; *texts; texts++) {
		g_auto(GStrv) items = g_strsplit(*texts, ",", -1);

		for (char **item = items; *item; item++)
			if (!parse_event(*item, list, error))
				return false;
	}
	return list->count || fail_usage(error, "-e names no event; give one such as cycles");
}

bool events_plan(const struct event_list *list, bool needs_kvm, struct run_options *options,
		 struct run_plan *plan, GError **error)
{
	const char *of_host = NULL;
	uint64_t events = 0;

	for (uint32_t i = 0; i < list->count; i++) {
		events |= VPMU_EVENT_BIT(list->events[i].event);
		if (!(list->events[i].exclude & VPMU_EXCLUDE_HOST))
			of_host = list->names[i];
	}
	if (of_host || needs_kvm)
		run_options_prefer(options, ENGINE_KVM);
	else if (events & ~host_try_source(VPMU_SOURCE_PERF).events)
		run_options_prefer(options, ENGINE_SOFT);
	options->profiled = true;
	if (!run_plan_make(options, plan, error))
		return false;
	plan->config.source.reserved_counters = list->count;
	return !of_host || !plan->config.engine->emulates ||
	       fail_usage(
		       error,
		       "the soft engine counts only the guest's events, so not %s; leave out H or use --engine kvm",
		       of_host);
}

uint64_t events_measurable(const struct machine_config *config)
{
	const struct vpmu_source_config *source = &config->source;

	return config->engine->emulates ? source->events : host_try_source(source->kind).events;
}
