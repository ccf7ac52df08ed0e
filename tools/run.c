/* SPDX-License-Identifier: MIT */
/* pmuvm run: boots a guest, with its serial console on stdin and stdout. */
#include <glib-unix.h>
#include <malloc.h>

#include "tools/commands.h"
#include "tools/run_options.h"

#define EXIT_TIMEOUT	 124
#define EXIT_SIGNAL_BASE 128

struct signal_watch {
	int number;
	guint id;
	struct machine *machine;
};

static gboolean on_signal(gpointer opaque)
{
	const struct signal_watch *watch = opaque;

	machine_stop(watch->machine, STOP_SIGNAL, watch->number);
	return G_SOURCE_CONTINUE;
}

static bool run_until_signal(struct machine *machine, uint32_t timeout_ms,
			     struct machine_stop *stop, GError **error)
{
	struct signal_watch watches[] = { { .number = SIGINT }, { .number = SIGTERM } };

	for (size_t i = 0; i < G_N_ELEMENTS(watches); i++) {
		watches[i].machine = machine;
		watches[i].id = g_unix_signal_add(watches[i].number, on_signal, &watches[i]);
	}

	const bool ran = machine_run(machine, timeout_ms, stop, error);

	for (size_t i = 0; i < G_N_ELEMENTS(watches); i++)
		g_source_remove(watches[i].id);
	return ran;
}

static int exit_status(struct machine_stop stop)
{
	switch (stop.reason) {
	case STOP_TIMEOUT:
		g_message("the guest was still running at --timeout");
		return EXIT_TIMEOUT;
	case STOP_SIGNAL:
		return EXIT_SIGNAL_BASE + stop.status;
	default:
		return stop.status;
	}
}

static bool run_guest(const struct run_options *options, struct machine_stop *stop, GError **error)
{
	struct run_plan plan;
	struct machine *machine =
		run_plan_make(options, &plan, error) ? machine_new(&plan.config, error) : NULL;
	bool ran = machine && machine_boot(machine, &plan.files, error);

	run_plan_drop_files(&plan);
	malloc_trim(0);
	if (ran && plan.remark)
		g_message("%s", plan.remark);
	ran = ran && run_until_signal(machine, plan.timeout_ms, stop, error);
	g_free(plan.remark);
	g_clear_pointer(&machine, machine_free);
	return ran;
}

int command_run(int argc, char **argv)
{
	g_autoptr(GOptionContext) context = g_option_context_new("--kernel FILE");
	struct run_options options = { 0 };
	struct machine_stop stop = { 0 };
	GError *error = NULL;

	g_option_context_set_summary(
		context,
		"Boots a guest that has a PMU. Its serial console is stdin and stdout;\non a terminal, Ctrl-A x quits.");
	run_options_add(context, &options);
	if (parse_options(context, argc, argv, &error))
		run_guest(&options, &stop, &error);
	run_options_clear(&options);
	return error ? report_error(error) : exit_status(stop);
}
