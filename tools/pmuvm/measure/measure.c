/* SPDX-License-Identifier: MIT */
/* pmuvm measure: counts one of the host's commands exactly, and checks it against a baseline. */
#include <stdio.h>
#include <string.h>

#include "tools/pmuvm/commands.h"
#include "tools/pmuvm/exec/exec.h"
#include "tools/pmuvm/exec/kernel.h"
#include "tools/pmuvm/measure/environment.h"
#include "tools/pmuvm/measure/functions.h"
#include "tools/pmuvm/measure/outputs.h"
#include "tools/pmuvm/measure/progress.h"
#include "tools/pmuvm/measure/review.h"
#include "tools/pmuvm/measure/settings.h"
#include "tools/pmuvm/profile/events.h"
#include "vmm/files.h"
#include "vmm/soft/engine.h"

#define EXIT_COMMAND_FAILED 123

static const enum vpmu_event default_events[] = {
	VPMU_EVENT_INSTRUCTIONS,  VPMU_EVENT_BRANCHES,	      VPMU_EVENT_CYCLES,
	VPMU_EVENT_BRANCH_MISSES, VPMU_EVENT_L1D_LOAD_MISSES, VPMU_EVENT_CACHE_MISSES,
};

struct measure {
	/* As typed. */
	char **event_texts, **added_variables, **command;
	char *output, *baseline, *region, *callgrind;
	gboolean no_functions;

	struct exec_options exec;
	struct exec_measurer measurer;
	char **arguments, **variables; /* as the guest gets them */
	char *folder;		       /* the host's current one */
	struct event_order events;
	struct functions functions;
	struct review review;
	struct outputs outputs;
	struct progress progress;
};

static bool parse_command_line(struct measure *measure, int argc, char **argv, GError **error)
{
	g_autoptr(GOptionContext) context = g_option_context_new("-- COMMAND [ARGUMENT...]");
	const GOptionEntry entries[] = {
		{ "event", 'e', 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&measure->event_texts,
		  "What to count (default: instructions, branches, cycles and misses)",
		  "EVENT,..." },
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, (void *)&measure->output,
		  "Write the result there, as JSON", "FILE" },
		{ "baseline", 0, 0, G_OPTION_ARG_FILENAME, (void *)&measure->baseline,
		  "Compare with this earlier result", "FILE" },
		{ "region", 0, 0, G_OPTION_ARG_FILENAME, (void *)&measure->region,
		  "Count only this region, which the command marks", "NAME" },
		{ "callgrind", 0, 0, G_OPTION_ARG_FILENAME, (void *)&measure->callgrind,
		  "Write the functions and their calls there, for KCachegrind", "FILE" },
		{ "no-functions", 0, 0, G_OPTION_ARG_NONE, &measure->no_functions,
		  "Count only the totals, which is faster", NULL },
		{ "env", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&measure->added_variables,
		  "Give the command this variable; with no value, yours", "NAME[=VALUE]" },
		{ 0 },
	};
	static const char *const refused[] = {
		EXEC_REFUSED_OPTIONS, "net", "rng", "qmp", "threads", NULL
	};

	measure->exec.run.refused = refused;
	g_option_context_set_summary(
		context,
		"Counts one of this host's commands and its children exactly, so that every run gives\nthe same result, and checks that against a baseline.");
	g_option_context_add_main_entries(context, entries, NULL);
	review_add_options(context, &measure->review);
	measure->command = exec_parse(context, argc, argv, "pmuvm measure -- ./app input",
				      &measure->exec, error);
	if (!measure->command || !review_parse_options(&measure->review, error))
		return false;
	if (measure->no_functions && (measure->callgrind || measure->review.flame_graph))
		return fail_usage(error, "--%s shows functions; leave out --no-functions",
				  measure->callgrind ? "callgrind" : "flame-graph");
	if (measure->region && !g_utf8_validate(measure->region, -1, NULL))
		return fail_usage(error,
				  "--region is not UTF-8; give the name as the command has it");
	return measure->baseline || !measure->review.limits->len ||
	       fail_usage(
		       error,
		       "--limit says how much a count may grow, so it needs --baseline FILE; make one with -o");
}

/* The first that would let the host's timing or entropy into the guest, or NULL. */
static const char *find_noisy_option(const struct run_options *run)
{
	if (run->repeatable && g_ascii_strcasecmp(run->repeatable, "off") == 0)
		return "--repeatable off";
	if (run->devices.nets)
		return "--net";
	if (run->devices.rng)
		return "--rng";
	if (run->threads)
		return "--threads";
	return run->qmp ? "--qmp" : NULL;
}

static bool check_machine_options(struct run_options *run, GError **error)
{
	const struct board *board = find_board(native_board_name, NULL, NULL);
	const char *noisy = find_noisy_option(run);

	if (!board || !measurement_is_possible(board))
		return fail(
			error,
			"measure needs an x86-64 host; here, use `pmuvm exec -- perf stat COMMAND`");
	if (noisy)
		return fail_usage(error, "with %s no two runs would be alike; leave it out", noisy);
	if (run->pmu && g_ascii_strcasecmp(run->pmu, "off") == 0)
		return fail_usage(error,
				  "measure counts with the PMU's source; leave out --pmu off");
	run_options_prefer(run, ENGINE_SOFT);
	return (run->engine && g_ascii_strcasecmp(run->engine, "soft") == 0) ||
	       (!run->engine && run_options_soft_only(run)) ||
	       fail_usage(
		       error,
		       "only the soft engine counts exactly; leave out --engine, --source and --pmu kvm");
}

static bool parse_events(struct measure *measure, GError **error)
{
	struct event_list list = { 0 };

	if (measure->event_texts &&
	    !events_parse((const char *const *)measure->event_texts, &list, error))
		return false;
	for (uint32_t i = 0; i < list.count; i++) {
		if (strchr(list.names[i], ':'))
			return fail_usage(
				error,
				"measure counts user and kernel mode apart; leave the modifier out of -e %s",
				list.names[i]);
		event_order_add(&measure->events, list.events[i].event);
	}
	return true;
}

/* Without -e they are the baseline's, or else those of the defaults that the machine has. */
static void complete_events(struct measure *measure, uint64_t available)
{
	const struct review *review = &measure->review;
	json_t *of_baseline = measure->event_texts ? NULL : result_events(review->old, NULL);
	enum vpmu_event event;
	const char *name;
	json_t *unused;

	json_object_foreach(of_baseline, name, unused) {
		if (events_parse_name(name, &event, NULL) && available & VPMU_EVENT_BIT(event))
			event_order_add(&measure->events, event);
	}
	if (!measure->events.count)
		for (size_t i = 0; i < G_N_ELEMENTS(default_events); i++)
			if (available & VPMU_EVENT_BIT(default_events[i]))
				event_order_add(&measure->events, default_events[i]);
	for (guint i = 0; i < review->limits->len; i++)
		event_order_add(&measure->events,
				g_array_index(review->limits, struct limit, i).event);
}

static bool fail_event(enum vpmu_event event, const struct machine_config *config, GError **error)
{
	if (!config->models_timing && measurement_modelled_events() & VPMU_EVENT_BIT(event))
		return fail_usage(error, "only the timing model counts %s; leave out --timing flat",
				  vpmu_event_name(event));
	return fail_usage(error, "the guest's CPU cannot count %s; leave it out",
			  vpmu_event_name(event));
}

static bool plan(void *opaque, const struct machine_config *config, const struct job *job,
		 GError **error)
{
	struct measure *measure = opaque;
	struct review *review = &measure->review;
	const uint64_t available = measurement_events(config);

	if (review->new)
		return true;
	complete_events(measure, available);
	if (measure->events.bits & ~available)
		return fail_event(__builtin_ctzll(measure->events.bits & ~available), config,
				  error);
	measure->folder = g_strdup(job->folder);
	measure->measurer.measurement.events = measure->events.bits;
	review->new = result_new(measure->arguments, measure->variables,
				 settings_describe(config, measure->region, measure->events.bits));
	if (review->old && !review_check_baseline(review, error)) {
		g_clear_pointer(&review->new, json_decref);
		return false;
	}
	return true;
}

static bool needs_functions(const struct measure *measure)
{
	return !measure->no_functions && (measure->output || measure->baseline ||
					  measure->callgrind || measure->review.flame_graph);
}

/* The measurement is attached, and the guest has not run. */
static bool start(void *opaque, struct machine *machine, struct monitor *monitor, GError **error)
{
	struct measure *measure = opaque;

	if (needs_functions(measure))
		functions_start(&measure->functions, machine, measure->folder,
				measure->events.bits);
	measure->progress.measurement = &measure->measurer.measurement;
	if (!measure->region)
		result_count(result_events(measure->review.old, NULL), "instructions", MODES_BOTH,
			     &measure->progress.expected);
	progress_start(&measure->progress);
	return true;
}

/* The machine has stopped, and is still whole. The command may have failed. */
static bool finish(void *opaque, struct machine *machine, GError **error)
{
	soft_engine_stop_tracing(machine);
	progress_stop(&((struct measure *)opaque)->progress);
	return true;
}

static void hide_progress(void *opaque)
{
	progress_hide(&((struct measure *)opaque)->progress);
}

static bool read_baseline(struct measure *measure, GError **error)
{
	struct review *review = &measure->review;

	review->old_name = measure->baseline;
	review->new_name = "this run";
	if (!measure->baseline)
		return true;
	review->old = result_read(measure->baseline, error);
	return review->old && files_claim(measure->baseline, FILE_INPUT, "the baseline", error);
}

static bool prepare(struct measure *measure, GError **error)
{
	if (!check_machine_options(&measure->exec.run, error) || !parse_events(measure, error))
		return false;
	measure->arguments = environment_fix_command(measure->command, measure->added_variables);
	measure->variables = environment_make(measure->added_variables, error);
	measure->measurer = (struct exec_measurer){
		.measurement.region = measure->region,
		.variables = measure->variables,
		.planned = plan,
		.hooks = { .before = start, .after = finish, .opaque = measure },
		.before_output = hide_progress,
	};
	measure->exec.measurer = &measure->measurer;
	return measure->variables && read_baseline(measure, error) &&
	       files_claim(measure->command[0], FILE_INPUT, "the command", error) &&
	       outputs_add(&measure->outputs, measure->output, "the result", error) &&
	       outputs_add(&measure->outputs, measure->callgrind, "the callgrind file", error) &&
	       outputs_add(&measure->outputs, measure->review.flame_graph, "the flame graph",
			   error) &&
	       outputs_start(&measure->outputs, error);
}

/* A parent may hide that its child was killed, so a lack of memory fails even a status of 0. */
static bool command_has_failed(const struct exec_outcome *outcome)
{
	if (outcome->signal)
		g_message("the command was killed by signal %u (%s), so there is no result",
			  outcome->signal, g_strsignal(outcome->signal));
	else if (outcome->status)
		g_message("the command failed with status %u, so there is no result",
			  outcome->status);
	else if (outcome->troubles & TROUBLE_OUT_OF_MEMORY)
		g_message("part of the command did not finish, so there is no result");
	return outcome->signal || outcome->status || outcome->troubles & TROUBLE_OUT_OF_MEMORY;
}

static bool check_measurement(const struct measurement *measurement, GError **error)
{
	bool has_region = !measurement->region;

	if (!measurement->is_complete || !measurement->progress)
		return fail(error, "the guest did not say when the command ran; report this");
	if (measurement->input_errno)
		return fail(error, "cannot read stdin (%s); give the command another input",
			    g_strerror(measurement->input_errno));
	if (measurement->misuse)
		return fail(error, "%s", measurement->misuse);
	for (guint i = 0; i < measurement->regions->len; i++) {
		const struct measured_region *region =
			&g_array_index(measurement->regions, struct measured_region, i);

		if (region->depth)
			return fail(
				error,
				"the command left the region '%s' open; give each begin an end with the same name",
				region->name);
		has_region |= g_strcmp0(region->name, measurement->region) == 0;
	}
	return has_region ||
	       fail(error,
		    "the command never entered the region '%s'; mark it with pmuvm_region_begin(), or leave out --region",
		    measurement->region);
}

static void add_functions(const struct measure *measure)
{
	functions_add_to_result(&measure->functions, measure->review.new);
	if (measure->functions.tree->has_short_stacks &&
	    (measure->callgrind || measure->review.flame_graph))
		g_message(
			"the command has over a million call stacks, so some lack their outer callers; each function's own counts are still exact");
}

static bool write_views(const struct measure *measure, GError **error)
{
	g_autofree char *text = measure->callgrind ?
					callgrind_text(&measure->functions, measure->review.new) :
					NULL;

	return outputs_write(&measure->outputs, measure->callgrind, text, error) &&
	       review_write_flame_graph(&measure->review, &measure->outputs, error);
}

static int conclude(struct measure *measure, GError **error)
{
	const struct exec_measurer *measurer = &measure->measurer;
	g_autofree char *kernel =
		g_strndup(measurer->outcome.kernel_release, KERNEL_RELEASE_SIZE - 1);
	bool is_over_limit = false;

	if (command_has_failed(&measurer->outcome))
		return EXIT_COMMAND_FAILED;
	if (!check_measurement(&measurer->measurement, error))
		return VMM_ERROR_FAILED;
	result_add_counts(measure->review.new, &measurer->measurement, &measure->events, kernel);
	if (needs_functions(measure))
		add_functions(measure);

	g_autofree char *report = review_report(&measure->review, &is_over_limit, error);
	g_autofree char *text = result_text(measure->review.new);

	if (!report)
		return VMM_ERROR_FAILED;
	fputs(report, stderr);
	if (!outputs_write(&measure->outputs, measure->output, text, error) ||
	    !write_views(measure, error))
		return VMM_ERROR_FAILED;
	return is_over_limit ? EXIT_OVER_LIMIT : 0;
}

static int run(struct measure *measure, GError **error)
{
	const int status = exec_command(&measure->exec, measure->arguments, error);

	if (measure->measurer.ended)
		return conclude(measure, error);
	/* A status below these would be the command's own, and some of its output was lost. */
	return status < EXIT_TIMEOUT ? VMM_ERROR_FAILED : status;
}

static void measure_clear(struct measure *measure)
{
	outputs_clear(&measure->outputs);
	review_clear(&measure->review);
	functions_clear(&measure->functions);
	g_free(measure->callgrind);
	measurement_clear(&measure->measurer.measurement);
	run_options_clear(&measure->exec.run);
	g_strfreev(measure->event_texts);
	g_strfreev(measure->added_variables);
	g_strfreev(measure->arguments);
	g_strfreev(measure->variables);
	g_free(measure->output);
	g_free(measure->baseline);
	g_free(measure->region);
	g_free(measure->folder);
}

int command_measure(int argc, char **argv)
{
	/* After a timeout, the thread that writes the command's output may outlive this function.
	 */
	static struct measure measure = { .exec = EXEC_OPTIONS_INIT };
	GError *error = NULL;
	const int status =
		parse_command_line(&measure, argc, argv, &error) && prepare(&measure, &error) ?
			run(&measure, &error) :
			VMM_ERROR_FAILED;

	measure_clear(&measure);
	return error ? report_error(error) : status;
}
