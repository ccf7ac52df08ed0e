/* SPDX-License-Identifier: MIT */
/* pmuvm stat: counts a guest's events from outside, and prints them as perf stat does. */
#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#include "tools/pmuvm/commands.h"
#include "tools/pmuvm/launch.h"
#include "tools/pmuvm/profile/events.h"
#include "tools/pmuvm/profile/options.h"
#include "vmm/files.h"

static const char *const default_events[] = { "cycles,instructions,branches,branch-misses", NULL };

static const struct metric {
	enum vpmu_event of, per;
	double scale;
	const char *unit;
} metrics[] = {
	{ VPMU_EVENT_INSTRUCTIONS, VPMU_EVENT_CYCLES, 1, "insn per cycle" },
	{ VPMU_EVENT_BRANCH_MISSES, VPMU_EVENT_BRANCHES, 100, "% of all branches" },
	{ VPMU_EVENT_CACHE_MISSES, VPMU_EVENT_CACHE_REFERENCES, 100, "% of all cache refs" },
};

struct counting {
	struct event_list list;
	bool measurable[VPMU_METER_MAX_EVENTS];
	struct profile_request request;
	const char *guest;
	char *path;
	gboolean json;
	FILE *out;
	int64_t began_us;
	struct profile_totals totals;
};

/* The event's ratio to another that was counted with the same modifiers, if there is one. */
static const struct metric *find_metric(const struct counting *counting, uint32_t index,
					double *value)
{
	const struct vpmu_meter_event *events = counting->list.events;

	for (const struct metric *metric = metrics; metric < metrics + G_N_ELEMENTS(metrics);
	     metric++) {
		for (uint32_t i = 0; i < counting->list.count; i++) {
			if (events[index].event != metric->of || events[i].event != metric->per ||
			    events[i].exclude != events[index].exclude ||
			    !counting->totals.counts[i] || !counting->measurable[index])
				continue;
			*value = metric->scale * (double)counting->totals.counts[index] /
				 (double)counting->totals.counts[i];
			return metric;
		}
	}
	return NULL;
}

static void print_event(const struct counting *counting, uint32_t index)
{
	g_autofree char *count =
		counting->measurable[index] ?
			g_strdup_printf("%" PRIu64, counting->totals.counts[index]) :
			g_strdup("<not supported>");
	const char *name = counting->list.names[index];
	double value = 0;
	const struct metric *metric = find_metric(counting, index, &value);

	if (counting->json) {
		json_auto_t *line = json_pack("{ss ss ss sf ss}", "counter-value", count, "unit",
					      "", "event", name, "metric-value", value,
					      "metric-unit", metric ? metric->unit : "");

		json_dumpf(line, counting->out, JSON_REAL_PRECISION(6));
	} else if (metric) {
		fprintf(counting->out, "%18s      %-32s # %7.2f %s", count, name, value,
			metric->unit);
	} else {
		fprintf(counting->out, "%18s      %s", count, name);
	}
	fputc('\n', counting->out);
}

static bool fail_output(const struct counting *counting, GError **error)
{
	return fail(error, "cannot write %s (%s); choose another place with -o",
		    counting->path ?: "the counts", g_strerror(errno));
}

static bool start(void *opaque, struct machine *machine, struct monitor *monitor, GError **error)
{
	struct counting *counting = opaque;

	counting->out = counting->path ? fopen(counting->path, "we") : stderr;
	counting->began_us = g_get_monotonic_time();
	return counting->out ? profile_start(machine, &counting->request, error) :
			       fail_output(counting, error);
}

static bool finish(void *opaque, struct machine *machine, GError **error)
{
	struct counting *counting = opaque;
	const double seconds =
		(double)(g_get_monotonic_time() - counting->began_us) / G_USEC_PER_SEC;

	counting->totals = profile_finish(machine);
	if (!counting->json)
		fprintf(counting->out, "\n Performance counter stats for '%s':\n\n",
			counting->guest);
	for (uint32_t i = 0; i < counting->list.count; i++)
		print_event(counting, i);
	if (!counting->json)
		fprintf(counting->out, "\n%18.9f seconds time elapsed\n\n", seconds);
	return fflush(counting->out) == 0 || fail_output(counting, error);
}

static void make_request(struct counting *counting, const struct machine_config *config)
{
	const uint64_t measurable = events_measurable(config);
	struct profile_request *request = &counting->request;

	request->event_count = counting->list.count;
	for (uint32_t i = 0; i < request->event_count; i++) {
		request->events[i] = counting->list.events[i];
		counting->measurable[i] = measurable & VPMU_EVENT_BIT(request->events[i].event);
		if (!counting->measurable[i])
			request->events[i].exclude |= VPMU_EXCLUDE_USER | VPMU_EXCLUDE_KERNEL;
	}
}

int command_stat(int argc, char **argv)
{
	g_autoptr(GOptionContext) context = g_option_context_new("--kernel FILE");
	g_auto(GStrv) events = NULL;
	struct counting counting = { 0 };
	const GOptionEntry entries[] = {
		{ "event", 'e', 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&events,
		  "What to count, each with any of :u, :k, :G and :H", "EVENT,..." },
		{ "json", 'j', 0, G_OPTION_ARG_NONE, &counting.json,
		  "Print a JSON object for each event", NULL },
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, (void *)&counting.path,
		  "Print there, not to stderr", "FILE" },
		{ 0 },
	};
	struct run_options options = { 0 };
	struct run_plan plan = { 0 };
	struct machine_stop stop = { 0 };
	GError *error = NULL;

	g_option_context_set_summary(context, "Runs a guest, and counts its events from outside.");
	g_option_context_add_main_entries(context, entries, NULL);
	run_options_add(context, &options);
	if (parse_perf_options(context, entries, argv, &error) &&
	    events_parse(events ? (const char *const *)events : default_events, &counting.list,
			 &error) &&
	    files_claim(counting.path, FILE_OUTPUT, "the counts", &error) &&
	    events_plan(&counting.list, false, &options, &plan, &error)) {
		counting.guest = options.restore ?: options.kernel ?: "firmware";
		make_request(&counting, &plan.config);
		launch(&plan, &(struct launch_hooks){ start, NULL, finish, &counting }, &stop,
		       &error);
	}
	g_free(counting.path);
	run_plan_clear(&plan);
	run_options_clear(&options);
	return error ? report_error(error) : launch_exit_status(stop);
}
