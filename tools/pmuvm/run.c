/* SPDX-License-Identifier: MIT */
/* pmuvm run: boots a guest, with its serial console on stdin and stdout. */
#include "tools/pmuvm/commands.h"
#include "tools/pmuvm/launch.h"

int command_run(int argc, char **argv)
{
	g_autoptr(GOptionContext) context = g_option_context_new("--kernel FILE | --disk FILE");
	struct run_options options = { 0 };
	struct run_plan plan = { 0 };
	struct machine_stop stop = { 0 };
	GError *error = NULL;

	g_option_context_set_summary(
		context,
		"Boots a guest that has a PMU. Its serial console is stdin and stdout;\non a terminal, Ctrl-A x quits.");
	run_options_add(context, &options);
	if (parse_options(context, argc, argv, &error) && run_plan_make(&options, &plan, &error))
		launch(&plan, NULL, &stop, &error);
	run_plan_clear(&plan);
	run_options_clear(&options);
	return error ? report_error(error) : launch_exit_status(stop);
}
