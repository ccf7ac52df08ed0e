/* SPDX-License-Identifier: MIT */
/* pmuvm domain: writes, defines and watches libvirt domains. */
#include "tools/pmuvm/libvirt/domain.h"

#include <errno.h>
#include <stdio.h>

#include "config.h"
#include "tools/pmuvm/commands.h"

#define MIN_INTERVAL_SECONDS 0.01
#define MAX_INTERVAL_SECONDS 86400.0

struct domain_options {
	char *uri, *emulator;
	double interval;
	int count;
	struct run_options run;
};

#ifndef HAVE_LIBVIRT
static bool fail_without_libvirt(GError **error)
{
	return fail(
		error,
		"this pmuvm was built without libvirt; install its headers (Debian: libvirt-dev) and build again, or use virsh");
}

bool domain_define(const char *uri, const char *xml, GError **error)
{
	return fail_without_libvirt(error);
}

bool domain_watch(const char *uri, const char *name, double interval_seconds, uint32_t count,
		  GError **error)
{
	return fail_without_libvirt(error);
}
#endif

static void add_options(GOptionContext *context, const char *action, struct domain_options *options)
{
	const GOptionEntry connecting[] = {
		{ "connect", 'c', 0, G_OPTION_ARG_FILENAME, &options->uri,
		  "The libvirt to use (default: as virsh)", "URI" },
		{ 0 },
	};
	const GOptionEntry watching[] = {
		{ "interval", 0, 0, G_OPTION_ARG_DOUBLE, &options->interval,
		  "The time between readings (default 1)", "SECONDS" },
		{ "count", 0, 0, G_OPTION_ARG_INT, &options->count, "Stop after this many readings",
		  "N" },
		{ 0 },
	};
	const GOptionEntry writing[] = {
		{ "emulator", 0, 0, G_OPTION_ARG_FILENAME, &options->emulator,
		  "The domain's emulator (default: the one beside pmuvm)", "FILE" },
		{ 0 },
	};
	static const char *const refused[] = { "nested",       "skid",	  "timing",
					       "threads",      "timeout", "qmp",
					       "snapshot-dir", "restore", "incoming",
					       "trace",	       NULL };

	if (g_str_equal(action, "define") || g_str_equal(action, "pmu"))
		g_option_context_add_main_entries(context, connecting, NULL);
	if (g_str_equal(action, "pmu"))
		g_option_context_add_main_entries(context, watching, NULL);
	if (g_str_equal(action, "define") || g_str_equal(action, "xml")) {
		g_option_context_add_main_entries(context, writing, NULL);
		options->run.refused = refused;
		run_options_add(context, &options->run);
	}
}

static bool watch(const char *name, const struct domain_options *options, GError **error)
{
	if (!(options->interval >= MIN_INTERVAL_SECONDS &&
	      options->interval <= MAX_INTERVAL_SECONDS))
		return fail_usage(error, "--interval is out of range; give %g to %g seconds",
				  MIN_INTERVAL_SECONDS, MAX_INTERVAL_SECONDS);
	if (options->count < 0)
		return fail_usage(error, "--count is negative; give a number, or 0 for no end");
	return domain_watch(options->uri, name, options->interval, options->count, error);
}

static bool act(const char *action, const char *name, const struct domain_options *options,
		GError **error)
{
	if (g_str_equal(action, "pmu"))
		return watch(name, options, error);

	g_autofree char *xml = domain_xml(name, &options->run, options->emulator, error);

	if (!xml)
		return false;
	if (g_str_equal(action, "define"))
		return domain_define(options->uri, xml, error);
	return (fputs(xml, stdout) >= 0 && fflush(stdout) == 0) ||
	       fail(error, "cannot write the XML: %s", g_strerror(errno));
}

int command_domain(int argc, char **argv)
{
	static const char *const actions[] = { "xml", "define", "pmu", NULL };
	g_autoptr(GOptionContext) context = g_option_context_new("xml|define|pmu NAME");
	const char *action = argc > 1 ? argv[1] : "";
	struct domain_options options = { .interval = 1 };
	GError *error = NULL;

	g_option_context_set_summary(
		context,
		"  xml     prints a libvirt domain that runs as `pmuvm run` would with these options\n"
		"  define  gives that domain to libvirt\n"
		"  pmu     shows the PMU of a running domain, again and again\n\n"
		"`pmuvm domain ACTION --help` lists an action's options.");
	add_options(context, action, &options);
	if (g_option_context_parse(context, &argc, &argv, &error) &&
	    ((argc == 3 && g_strv_contains(actions, action)) ||
	     fail_usage(&error, "say xml, define or pmu, and then one domain's name; see --help")))
		act(action, argv[2], &options, &error);
	run_options_clear(&options.run);
	g_free(options.uri);
	g_free(options.emulator);
	return error ? report_error(error) : 0;
}
