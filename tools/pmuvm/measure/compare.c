/* SPDX-License-Identifier: MIT */
/* pmuvm compare: reports on two results of `pmuvm measure`. */
#include <errno.h>
#include <stdio.h>

#include "tools/pmuvm/commands.h"
#include "tools/pmuvm/measure/review.h"
#include "vmm/files.h"

static bool read_results(struct review *review, char *const *paths, GError **error)
{
	if (!paths || g_strv_length((char **)paths) != 2)
		return fail_usage(
			error, "compare takes two results; try `pmuvm compare base.json new.json`");
	review->old_name = paths[0];
	review->new_name = paths[1];
	review->old = result_read(paths[0], error);
	review->new = review->old ? result_read(paths[1], error) : NULL;
	return review->new;
}

static bool print_report(const struct review *review, bool *is_over_limit, GError **error)
{
	g_autofree char *report = review_report(review, is_over_limit, error);

	return report &&
	       ((fputs(report, stdout) >= 0 && fflush(stdout) == 0) ||
		fail(error, "cannot write the report (%s); send it elsewhere", g_strerror(errno)));
}

static bool compare(const struct review *review, bool *is_over_limit, GError **error)
{
	struct outputs outputs = { 0 };
	const bool is_done = review_check_baseline(review, error) &&
			     files_claim(review->old_name, FILE_INPUT, "the baseline", error) &&
			     files_claim(review->new_name, FILE_INPUT, "the result", error) &&
			     outputs_add(&outputs, review->flame_graph, "the flame graph", error) &&
			     outputs_start(&outputs, error) &&
			     print_report(review, is_over_limit, error) &&
			     review_write_flame_graph(review, &outputs, error);

	outputs_clear(&outputs);
	return is_done;
}

int command_compare(int argc, char **argv)
{
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_auto(GStrv) paths = NULL;
	const GOptionEntry entries[] = {
		{ G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&paths, NULL,
		  "BASELINE RESULT" },
		{ 0 },
	};
	struct review review = { 0 };
	bool is_over_limit = false;
	GError *error = NULL;

	g_option_context_set_summary(context, "Compares two results of `pmuvm measure -o`.");
	review_add_options(context, &review);
	g_option_context_add_main_entries(context, entries, NULL);
	if (g_option_context_parse(context, &argc, &argv, &error) &&
	    review_parse_options(&review, &error) && read_results(&review, paths, &error))
		compare(&review, &is_over_limit, &error);
	review_clear(&review);
	return error ? report_error(error) : is_over_limit ? EXIT_OVER_LIMIT : 0;
}
