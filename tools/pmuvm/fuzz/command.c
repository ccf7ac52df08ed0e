/* SPDX-License-Identifier: MIT */
/* pmuvm fuzz: its options. */
#include "tools/pmuvm/fuzz/command.h"

#include <inttypes.h>
#include <math.h>

#include "tools/pmuvm/commands.h"
#include "tools/pmuvm/fuzz/guest/campaign.h"
#include "tools/pmuvm/fuzz/target/campaign.h"
#include "vmm/files.h"

#define DEFAULT_SECONDS 60
#define DEFAULT_TIMEOUT 10

/* Leaves the number alone if there is no text. */
static bool parse_number(const char *option, const char *text, uint64_t least, uint64_t *number,
			 GError **error)
{
	return !text || g_ascii_string_to_unsigned(text, 10, least, UINT64_MAX, number, NULL) ||
	       fail_usage(error, "%s takes a whole number from %" PRIu64 ", not '%s'", option,
			  least, text);
}

static bool parse_seconds(const char *option, const char *text, double *seconds, GError **error)
{
	char *end;

	if (!text)
		return true;
	*seconds = g_ascii_strtod(text, &end);
	return (!*end && *seconds > 0 && isfinite(*seconds)) ||
	       fail_usage(error, "%s takes a number of seconds above 0, not '%s'", option, text);
}

static int run_guests(const struct fuzz_options *options, const char *engine)
{
	GError *error = NULL;
	bool found = false;

	if (!fuzz_in_guests(options, engine, &found, &error))
		return report_error(error);
	return found ? FUZZ_FOUND : FUZZ_CLEAN;
}

static int run_target(const struct fuzz_options *options, const struct target_options *target)
{
	GError *error = NULL;
	bool found_new = false;

	if (!fuzz_target(options, target, &found_new, &error))
		return report_error(error);
	return found_new ? FUZZ_FOUND : FUZZ_CLEAN;
}

int command_fuzz(int argc, char **argv)
{
	g_autoptr(GOptionContext) context = g_option_context_new("--pmu MODEL");
	g_autofree char *spec = NULL, *seed = NULL, *seconds = NULL, *cases = NULL, *output = NULL;
	g_autofree char *engine = NULL, *image = NULL, *command = NULL, *timeout = NULL;
	g_auto(GStrv) known_files = NULL;
	gboolean guest = FALSE, json = FALSE;
	const GOptionEntry entries[] = {
		{ "pmu", 0, 0, G_OPTION_ARG_STRING, &spec,
		  "intel, amd, armv8 or riscv; the keys that are not given vary",
		  "MODEL[,key=value...]" },
		{ "seed", 0, 0, G_OPTION_ARG_STRING, &seed, "Repeat a run (default: a new seed)",
		  "N" },
		{ "time", 0, 0, G_OPTION_ARG_STRING, &seconds,
		  "Stop after this long (default: 60, unless --cases is given)", "SECONDS" },
		{ "cases", 0, 0, G_OPTION_ARG_STRING, &cases, "Stop after this many cases", "N" },
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
		  "Where a finding's trace goes (default: fuzz-MODEL-SEED.trace), or a target's folder of findings",
		  "FILE" },
		{ "guest", 0, 0, G_OPTION_ARG_NONE, &guest,
		  "Run the cases as real instructions in guests", NULL },
		{ "engine", 0, 0, G_OPTION_ARG_STRING, &engine,
		  "What runs those guests: soft (the default) or kvm", "NAME" },
		{ "write-guest", 0, 0, G_OPTION_ARG_FILENAME, &image,
		  "Only write a guest, as a plain kernel for any hypervisor", "FILE" },
		{ "target", 0, 0, G_OPTION_ARG_FILENAME, &command,
		  "Fuzz the hypervisor that this starts, with a kernel in place of {}", "COMMAND" },
		{ "timeout", 0, 0, G_OPTION_ARG_STRING, &timeout,
		  "A target has hung after this long without progress (default: 10)", "SECONDS" },
		{ "known", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &known_files,
		  "The IDs of a target's findings to ignore, one on each line", "FILE" },
		{ "json", 0, 0, G_OPTION_ARG_NONE, &json, "Print a target's findings as JSON",
		  NULL },
		{ 0 },
	};
	struct fuzz_options options = { .seed = g_random_int() };
	struct target_options target = { .timeout = DEFAULT_TIMEOUT };
	GError *error = NULL;

	g_option_context_set_summary(
		context,
		"Look for wrong answers in a PMU model, or with --target in any hypervisor's PMU.\n"
		"Exits 0 if there is none, and 1 with a trace for `pmuvm replay` if there is.\n"
		"With --target, exits 0 if no finding is new, and 1 if some are.");
	g_option_context_add_main_entries(context, entries, NULL);
	if (!parse_options(context, argc, argv, &error) ||
	    !(spec || fail_usage(&error, "say which model to fuzz, such as --pmu intel")) ||
	    !(!engine || (guest && !image) ||
	      fail_usage(
		      &error,
		      "--engine is for running guests; give it with --guest, and without --write-guest")) ||
	    !(!command || !(guest || image) ||
	      fail_usage(
		      &error,
		      "--target runs its own guests; give it without --guest and --write-guest")) ||
	    !(command || !(timeout || known_files || json) ||
	      fail_usage(
		      &error,
		      "--timeout, --known and --json are for a target; give them with --target")) ||
	    !parse_seconds("--timeout", timeout, &target.timeout, &error) ||
	    !parse_number("--seed", seed, 0, &options.seed, &error) ||
	    !parse_number("--cases", cases, 1, &options.cases, &error) ||
	    !parse_seconds("--time", seconds, &options.seconds, &error))
		return report_error(error);
	if (!seconds && !cases)
		options.seconds = DEFAULT_SECONDS;
	if (!output)
		output = g_strdup_printf("fuzz-%.*s-%" PRIu64 "%s", (int)strcspn(spec, ","), spec,
					 options.seed, command ? "" : ".trace");
	options.spec = spec;
	options.output = output;
	target.command = command;
	target.known_files = known_files;
	target.json = json;
	if (command)
		return run_target(&options, &target);

	g_autofree char *kernel =
		guest && !image ? g_strconcat(output, FINDING_KERNEL_SUFFIX, NULL) : NULL;

	if (!files_claim(image ?: output, FILE_OUTPUT, image ? "the guest" : "the trace", &error) ||
	    !files_claim(kernel, FILE_OUTPUT, "the guest", &error))
		return report_error(error);
	if (image)
		return fuzz_write_guest(&options, image, &error) ? FUZZ_CLEAN : report_error(error);
	return guest ? run_guests(&options, engine) : (int)fuzz_campaign(&options);
}
