/* SPDX-License-Identifier: MIT */
/* What measure and compare share: the report on a result, and its check against a baseline. */
#ifndef TOOLS_PMUVM_MEASURE_REVIEW_H
#define TOOLS_PMUVM_MEASURE_REVIEW_H

#include "tools/pmuvm/measure/limits.h"
#include "tools/pmuvm/measure/outputs.h"
#include "tools/pmuvm/measure/table.h"

#define EXIT_OVER_LIMIT 1

struct review {
	/* As typed. */
	char **limit_texts;
	char *format, *flame_graph;

	GArray *limits; /* of struct limit */
	enum style style;

	json_t *old, *new;		 /* the first may be NULL */
	const char *old_name, *new_name; /* for messages */
};

void review_add_options(GOptionContext *context, struct review *review);
bool review_parse_options(struct review *review, GError **error);

/* Whether the baseline can serve. The new result needs no counts yet. */
bool review_check_baseline(const struct review *review, GError **error);

/* NULL if a limit cannot be checked, since a count is missing. */
char *review_report(const struct review *review, bool *is_over_limit, GError **error);
/* After review_report(). It does nothing without --flame-graph, whose path must be an output. */
bool review_write_flame_graph(const struct review *review, const struct outputs *outputs,
			      GError **error);
void review_clear(struct review *review);

#endif
