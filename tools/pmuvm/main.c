/* SPDX-License-Identifier: MIT */
/* pmuvm: picks the subcommand. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "config.h"
#include "devices/disk/launcher.h"
#include "tools/pmuvm/commands.h"
#include "tools/pmuvm/libvirt/emulator.h"
#include "vmm/error.h"
#include "vmm/files.h"
#include "vmm/terminal.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "exec", command_exec, "run one of this host's commands inside a VM that has a PMU" },
	{ "measure", command_measure,
	  "count one of this host's commands exactly, and check it against a baseline" },
	{ "compare", command_compare, "compare two results of `pmuvm measure`" },
	{ "run", command_run, "boot a guest that has a PMU" },
	{ "stat", command_stat, "count a guest's events from outside" },
	{ "record", command_record, "sample a guest from outside, into a perf.data file" },
	{ "report", command_report, "show a recording as functions, samples or a flame graph" },
	{ "probe", command_probe, "say what this host can give a guest, and why not more" },
	{ "domain", command_domain, "write, define or watch a libvirt domain" },
	{ "replay", command_replay, "run traces against a PMU model; needs no VM" },
	{ "fuzz", command_fuzz, "look for wrong answers in a PMU model" },
};

static void log_line(const char *domain, GLogLevelFlags level, const char *message, gpointer unused)
{
	if (!(level & G_LOG_LEVEL_ERROR)) {
		fprintf(stderr, "pmuvm: %s\n", message);
		return;
	}
	/* GLib has found no memory, thread or descriptor, and would go on to raise SIGTRAP. */
	terminal_restore();
	fprintf(stderr, "pmuvm: out of resources (%s); raise the limits that `ulimit -a` shows\n",
		message);
	_exit(VMM_ERROR_FAILED);
}

/* GLib would convert its help to the locale's character set, and pmuvm loads no locale. */
static void print_text(const char *text)
{
	fputs(text, stdout);
}

int report_error(GError *error)
{
	const int status = error->domain == VMM_ERROR	   ? error->code :
			   error->domain == G_OPTION_ERROR ? VMM_ERROR_USAGE :
							     VMM_ERROR_FAILED;

	g_message("%s%s", error->message, error->domain == G_OPTION_ERROR ? "; see --help" : "");
	g_error_free(error);
	return status;
}

bool parse_options(GOptionContext *context, int argc, char **argv, GError **error)
{
	return g_option_context_parse(context, &argc, &argv, error) &&
	       (argc == 1 || fail_usage(error, "unexpected argument '%s'; see --help", argv[1]));
}

bool parse_choice(const char *option, const char *text, const char *const *names, uint32_t *choice,
		  GError **error)
{
	for (*choice = 0; names[*choice]; ++*choice)
		if (!text || g_ascii_strcasecmp(text, names[*choice]) == 0)
			return true;

	g_autofree char *list = g_strjoinv(", ", (char **)names);

	return fail_usage(error, "unknown --%s '%s'; choose one of: %s", option, text, list);
}

static void print_usage(FILE *out)
{
	fputs("Usage: pmuvm COMMAND [OPTION...]\n\nCommands:\n", out);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
	fputs("\n`pmuvm COMMAND --help` lists a command's options.\n", out);
}

int main(int argc, char **argv)
{
	const struct target *target = argc ? target_of_program(argv[0]) : NULL;
	GError *error = NULL;

	if (argc && strcmp(argv[0], DISK_LAUNCHER_NAME) == 0)
		disk_launcher_main(argc, argv);
	g_set_print_handler(print_text);
	g_log_set_default_handler(log_line, NULL);
	/* The fuzzer has no output of its own, so it may be told to write to /dev/stdout. */
	if (!files_claim_standard_streams(argc < 2 || strcmp(argv[1], "fuzz") != 0, &error))
		return report_error(error);
	if (target)
		return emulator_main(target, argv + 1);
	if (argc < 2) {
		print_usage(stderr);
		return VMM_ERROR_USAGE;
	}
	if (g_strv_contains((const char *[]){ "--help", "-h", "help", NULL }, argv[1])) {
		print_usage(stdout);
		return 0;
	}
	if (strcmp(argv[1], "--version") == 0) {
		puts(PACKAGE_STRING);
		return 0;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		if (strcmp(argv[1], commands[i].name) != 0)
			continue;

		g_autofree char *name = g_strconcat("pmuvm ", argv[1], NULL);

		g_set_prgname(name);
		return commands[i].run(argc - 1, argv + 1);
	}
	g_message("there is no command '%s'; see `pmuvm --help`", argv[1]);
	return VMM_ERROR_USAGE;
}
