/* SPDX-License-Identifier: MIT */
/* pmuvm report: shows a recording as functions, samples, folded stacks or a flame graph. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "tools/pmuvm/commands.h"
#include "tools/pmuvm/profile/options.h"
#include "tools/pmuvm/profile/perf_format.h"
#include "tools/pmuvm/profile/perf_read.h"
#include "tools/pmuvm/profile/stacks.h"
#include "tools/pmuvm/profile/symbols.h"
#include "vmm/files.h"

enum format {
	FORMAT_FUNCTIONS,
	FORMAT_SAMPLES,
	FORMAT_FOLDED,
	FORMAT_SVG
};
static const char *const format_names[] = { "functions", "samples", "folded", "svg", NULL };

static const char *const origin_names[2][2] = { { "[host-kernel]", "[host-user]" },
						{ "[guest-kernel]", "[guest-user]" } };
static const char *const branch_names[] = { "jcc",	"jmp", "ind-jmp", "call",
					    "ind-call", "ret", "other" };

struct report {
	char *path, *symbols_path, *event, *format_name;
	uint32_t format;
	struct symbols *symbols; /* or NULL */
	struct stack_node stacks;
	struct perf_reader reader;
};

static const char *function_at(const struct report *report, uint64_t address, uint64_t *offset)
{
	return report->symbols && report->reader.sample.origin.in_guest ?
		       symbols_find(report->symbols, address, offset) :
		       NULL;
}

static void print_address(const struct report *report, const char *before, uint64_t address)
{
	uint64_t offset;
	const char *name = function_at(report, address, &offset);

	printf("%s%" PRIx64, before, address);
	if (name)
		printf(" %s+%#" PRIx64, name, offset);
}

static void print_sample(const struct report *report)
{
	const struct perf_reader *reader = &report->reader;
	const struct sample *sample = &reader->sample;

	printf("%" PRIu64 ".%09" PRIu64 " vcpu%u %s %" PRIu64 " %s", sample->time_ns / 1000000000,
	       sample->time_ns % 1000000000, sample->cpu, reader->event_names[sample->event],
	       sample->weight, origin_names[sample->origin.in_guest][sample->origin.mode]);
	print_address(report, " ", sample->pc);
	for (uint32_t i = 1; i < sample->chain.length; i++)
		print_address(report, "\n\tcaller ", sample->chain.addresses[i]);
	for (uint32_t i = 0; i < sample->branch_count; i++) {
		const struct vpmu_branch *branch = &sample->branches[i];

		printf("\n\tbranch %s", branch_names[branch->kind]);
		print_address(report, " ", branch->from);
		print_address(report, " -> ", branch->to);
		fputs(branch->mispredicted ? " mispredicted" : "", stdout);
	}
	for (const struct stored_register *reg = reader->registers;
	     reg < reader->registers + reader->register_count; reg++) {
		printf("\n\t%s 0x", reg->name);
		for (uint32_t i = reg->count; i--;)
			printf("%016" PRIx64 "%s", reg->words[i], i ? "_" : "");
	}
	putchar('\n');
}

/* A run of addresses that have no names is one frame, named after where it is. */
static void add_stack(struct report *report)
{
	const struct sample *sample = &report->reader.sample;
	const struct call_chain alone = { 1,
					  sample->origin.mode == VPMU_MODE_KERNEL,
					  { sample->pc } };
	const struct call_chain *chain = sample->chain.length ? &sample->chain : &alone;
	const char *names[CALL_CHAIN_MAX];
	uint32_t count = 0;

	for (uint32_t i = chain->length; i--;) {
		const char *place =
			origin_names[sample->origin.in_guest][i >= chain->kernel_length];
		uint64_t offset;
		const char *name = function_at(report, chain->addresses[i], &offset);

		if (name || !count || names[count - 1] != place)
			names[count++] = name ?: place;
	}
	stacks_add(&report->stacks, names, count, sample->weight);
}

/* The events that are shown, a bit for each. Only a listing of samples can mix events. */
static bool choose_events(const struct report *report, uint64_t *shown, GError **error)
{
	const struct perf_reader *reader = &report->reader;
	g_autoptr(GString) known = g_string_new(NULL);

	*shown = report->format == FORMAT_SAMPLES ? UINT64_MAX : 1;
	for (uint32_t i = 0; report->event && i < reader->event_count; i++) {
		*shown = UINT64_C(1) << i;
		if (strcmp(report->event, reader->event_names[i]) == 0)
			return true;
		g_string_append_printf(known, " %s", reader->event_names[i]);
	}
	return !report->event || fail_usage(error, "%s has no event '%s'; choose one of:%s",
					    report->path, report->event, known->str);
}

static bool load_symbols(struct report *report, GError **error)
{
	g_autofree char *beside = g_strconcat(report->path, SYMBOLS_SUFFIX, NULL);

	if (!report->symbols_path && !g_file_test(beside, G_FILE_TEST_EXISTS))
		return true;
	report->symbols = symbols_read(report->symbols_path ?: beside, error);
	if (report->symbols)
		symbols_relocate(report->symbols, report->reader.reference_name,
				 report->reader.reference_address);
	return report->symbols;
}

static void print_stacks(const struct report *report, const char *event)
{
	g_autofree char *title = g_strdup_printf("%s in %s", event, report->path);

	if (report->format == FORMAT_SVG) {
		stacks_print_flame_graph(&report->stacks, title, false, stdout);
	} else if (report->format == FORMAT_FOLDED) {
		stacks_print_folded(&report->stacks, stdout);
	} else if (report->format == FORMAT_FUNCTIONS) {
		printf("# %" PRIu64 " %s\n", report->stacks.total, title);
		stacks_print_functions(&report->stacks, stdout);
	}
}

/* A recording may be gigabytes long, so it is mapped and not read. */
static GMappedFile *map_recording(const char *path, GError **error)
{
	if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
		(void)fail(error, "%s is not a regular file; give -i one from `pmuvm record`",
			   path);
		return NULL;
	}

	GMappedFile *file = g_mapped_file_new(path, FALSE, error);

	if (!file)
		g_prefix_error(error, "name a recording with -i: ");
	return file;
}

static void show(struct report *report, GError **error)
{
	g_autoptr(GMappedFile) file = map_recording(report->path, error);
	struct perf_reader *reader = &report->reader;
	uint64_t shown;

	if (!file || !perf_reader_start(reader, report->path, g_mapped_file_get_contents(file),
					g_mapped_file_get_length(file), error))
		return;

	bool more = perf_reader_next(reader, error);

	if (*error || !choose_events(report, &shown, error) || !load_symbols(report, error))
		return;
	for (; more; more = perf_reader_next(reader, error))
		if (shown >> reader->sample.event & 1)
			report->format == FORMAT_SAMPLES ? print_sample(report) : add_stack(report);
	print_stacks(report, reader->event_names[__builtin_ctzll(shown)]);
	if (reader->lost)
		g_message("%" PRIu64 " samples were lost while recording", reader->lost);
	if (!*error && (fflush(stdout) != 0 || ferror(stdout)))
		(void)fail(error, "cannot write the report (%s)", g_strerror(errno));
}

int command_report(int argc, char **argv)
{
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autofree struct report *report = g_new0(struct report, 1);
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionEntry entries[] = {
		{ "input", 'i', 0, text, (void *)&report->path,
		  "The recording (default " PERF_DATA_DEFAULT_PATH ")", "FILE" },
		{ "format", 'f', 0, text, (void *)&report->format_name,
		  "What to print: functions, samples, folded or svg", "NAME" },
		{ "event", 'e', 0, text, (void *)&report->event, "Which event (default the first)",
		  "EVENT" },
		{ "symbols", 0, 0, text, (void *)&report->symbols_path,
		  "A vmlinux, System.map or kallsyms file (default: those recorded)", "FILE" },
		{ 0 },
	};
	GError *error = NULL;

	g_option_context_set_summary(context, "Prints what `pmuvm record` has recorded.");
	g_option_context_add_main_entries(context, entries, NULL);
	if (parse_perf_options(context, entries, argv, &error) &&
	    parse_choice("format", report->format_name, format_names, &report->format, &error)) {
		report->path = report->path ?: g_strdup(PERF_DATA_DEFAULT_PATH);
		report->stacks.name = "all";
		if (files_claim(report->path, FILE_INPUT, "the recording", &error))
			show(report, &error);
	}
	stacks_clear(&report->stacks);
	g_clear_pointer(&report->symbols, symbols_free);
	g_free(report->path);
	g_free(report->symbols_path);
	g_free(report->event);
	g_free(report->format_name);
	return error ? report_error(error) : 0;
}
