/* SPDX-License-Identifier: MIT */
/* pmuvm replay: runs traces against a model, with no VM. */
#include <errno.h>
#include <glib.h>
#include <stdio.h>

#include "tools/commands.h"
#include "vpmu/trace.h"

#define MAX_TRACE_MIB	   1024
#define MAX_FAILURES_SHOWN 20

/* The exit status; the worst of all the files' is the command's. */
enum verdict {
	VERDICT_HOLDS,
	VERDICT_FAILS,
	VERDICT_UNREADABLE
};

struct trace_file {
	const char *path;
	struct vpmu_trace_result result;
};

/* Reads to the end, so that pipes work too. Returns 0 or an errno value. */
static int read_trace(const char *path, GString *text)
{
	FILE *file = g_str_equal(path, "-") ? stdin : fopen(path, "rb");
	char block[BUFSIZ];
	int code = 0;

	if (!file)
		return errno;
	while (!code && !feof(file)) {
		size_t size = fread(block, 1, sizeof(block), file);

		if (ferror(file))
			code = errno;
		g_string_append_len(text, block, (gssize)size);
		if (text->len > (size_t)MAX_TRACE_MIB << 20)
			code = EFBIG;
	}
	if (file != stdin)
		fclose(file);
	return code;
}

static void show_failure(void *context, size_t line, const char *message)
{
	const struct trace_file *file = context;

	if (file->result.failures <= MAX_FAILURES_SHOWN)
		fprintf(stderr, "%s:%zu: %s\n", file->path, line, message);
}

static enum verdict replay_file(const char *path)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct trace_file file = { .path = path };
	struct vpmu_error error;
	int code = read_trace(path, text);

	if (code == EFBIG) {
		fprintf(stderr, "pmuvm: %s: a trace has at most %d MiB\n", path, MAX_TRACE_MIB);
		return VERDICT_UNREADABLE;
	}
	if (code) {
		fprintf(stderr, "pmuvm: cannot read %s: %s\n", path, g_strerror(code));
		return VERDICT_UNREADABLE;
	}
	if (!vpmu_trace_replay(text->str, text->len, show_failure, &file, &file.result, &error)) {
		fprintf(stderr, "%s:%zu: %s\n", path, MAX(file.result.line, 1), error.message);
		return VERDICT_UNREADABLE;
	}
	printf("%s: %zu of %zu checks hold\n", path, file.result.checks - file.result.failures,
	       file.result.checks);
	return file.result.failures ? VERDICT_FAILS : VERDICT_HOLDS;
}

int command_replay(int argc, char **argv)
{
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autoptr(GError) error = NULL;
	g_auto(GStrv) paths = NULL;
	const GOptionEntry options[] = {
		{ G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &paths, NULL, "FILE..." },
		{ 0 },
	};
	enum verdict worst = VERDICT_HOLDS;

	g_option_context_set_summary(
		context,
		"Run traces against a PMU model; - is standard input.\n"
		"Exits 0 if every check holds, 1 if one fails, and 2 if a file cannot be parsed.");
	g_option_context_add_main_entries(context, options, NULL);
	if (!g_option_context_parse(context, &argc, &argv, &error) || !paths) {
		fprintf(stderr, "pmuvm: %s; see pmuvm replay --help\n",
			error ? error->message : "replay needs a trace file");
		return VERDICT_UNREADABLE;
	}
	for (char **path = paths; *path; path++) {
		enum verdict verdict = replay_file(*path);

		worst = MAX(worst, verdict);
	}
	return worst;
}
