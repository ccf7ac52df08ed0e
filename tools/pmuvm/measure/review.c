/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/measure/review.h"

#include <string.h>

#include "tools/pmuvm/commands.h"
#include "tools/pmuvm/measure/functions.h"
#include "tools/pmuvm/measure/settings.h"

#define PLAIN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_"

static const char *const mode_names[] = {
	[MODES_USER] = "user",
	[MODES_KERNEL] = "kernel",
	[MODES_BOTH] = "both",
};

void review_add_options(GOptionContext *context, struct review *review)
{
	const GOptionEntry entries[] = {
		{ "limit", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&review->limit_texts,
		  "Exit 1 if the count has grown by more, as in instructions=1%",
		  "[REGION/]EVENT[:k|:uk]=AMOUNT" },
		{ "format", 0, 0, G_OPTION_ARG_FILENAME, (void *)&review->format,
		  "The report's form: table (default) or markdown", "NAME" },
		{ "flame-graph", 0, 0, G_OPTION_ARG_FILENAME, (void *)&review->flame_graph,
		  "Draw the call stacks there as SVG, coloured by their growth", "FILE" },
		{ 0 },
	};

	g_option_context_add_main_entries(context, entries, NULL);
}

bool review_parse_options(struct review *review, GError **error)
{
	static const char *const styles[] = { "table", "markdown", NULL };
	uint32_t style;

	if (!parse_choice("format", review->format, styles, &style, error))
		return false;
	review->style = style;
	review->limits = limits_parse(review->limit_texts, error);
	return review->limits;
}

static bool has_limited_counts(const struct review *review, const json_t *result, const char *name,
			       GError **error)
{
	for (guint i = 0; i < review->limits->len; i++) {
		const struct limit *limit = &g_array_index(review->limits, struct limit, i);
		const json_t *events = result_events(result, limit->region);
		const char *event = vpmu_event_name(limit->event);

		if (!events)
			return fail(error, "%s has no region '%s' for its --limit; check the name",
				    name, limit->region);
		if (!json_object_get(events, event))
			return fail(
				error,
				"%s has no count of %s for its --limit; measure again with -e %s",
				name, event, event);
	}
	return true;
}

static bool can_be_drawn(const struct review *review, const json_t *result, const char *name,
			 GError **error)
{
	return !review->flame_graph || json_object_get(result, "stacks") ||
	       fail(error,
		    "%s has no stacks for --flame-graph; measure again without --no-functions",
		    name);
}

bool review_check_baseline(const struct review *review, GError **error)
{
	return settings_match(json_object_get(review->old, "settings"), review->old_name,
			      json_object_get(review->new, "settings"), review->new_name, error) &&
	       has_limited_counts(review, review->old, review->old_name, error) &&
	       can_be_drawn(review, review->old, review->old_name, error);
}

static void append_command(GString *out, enum style style, const json_t *result)
{
	const json_t *words = json_object_get(result, "command");
	g_autoptr(GString) line = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(words); i++) {
		const char *word = json_string_value(json_array_get(words, i));
		g_autofree char *quoted = g_shell_quote(word);

		g_string_append_printf(line, "%s%s", i ? " " : "",
				       *word && !word[strspn(word, PLAIN_CHARACTERS)] ? word :
											quoted);
	}
	append_name(out, style, line->str);
}

static void append_heading(const struct review *review, const char *region, GString *out)
{
	const json_t *settings = json_object_get(review->new, "settings");
	const char *chosen = json_string_value(json_object_get(settings, "region"));

	g_string_append(out, region ? "Region " : chosen ? "Counts of region " : "Counts of ");
	if (region || chosen)
		append_name(out, review->style, region ?: chosen);
	if (!region) {
		g_string_append(out, chosen ? " in " : "");
		append_command(out, review->style, review->new);
	}
	g_string_append(out, ":\n\n");
}

static void add_count(struct table *table, const json_t *events, const char *event,
		      enum modes modes)
{
	uint64_t count;

	table_take(table, result_count(events, event, modes, &count) ? count_text(count) :
								       g_strdup("not counted"));
}

static void add_heading(struct table *table, const char *const *names)
{
	for (; *names; names++)
		table_add(table, *names);
}

static void append_counts(const struct review *review, const char *region, GString *out)
{
	json_t *events = result_events(review->new, region);
	struct table *table = table_new("nrr");
	const char *event;
	json_t *unused;

	add_heading(table, (const char *[]){ "event", "user", "kernel", NULL });
	json_object_foreach(events, event, unused) {
		table_add(table, event);
		add_count(table, events, event, MODES_USER);
		add_count(table, events, event, MODES_KERNEL);
	}
	table_finish(table, review->style, out);
}

/* Says how the row's limits fared, or is empty if it has none. */
static char *judge_row(const struct review *review, const char *region, const char *event,
		       enum modes modes, uint32_t *exceeded)
{
	GString *text = g_string_new(NULL);
	uint64_t old;
	uint64_t new;

	result_count(result_events(review->old, region), event, modes, &old);
	result_count(result_events(review->new, region), event, modes, &new);
	for (guint i = 0; i < review->limits->len; i++) {
		const struct limit *limit = &g_array_index(review->limits, struct limit, i);

		if (limit->modes != modes || g_strcmp0(limit->region, region) != 0 ||
		    strcmp(vpmu_event_name(limit->event), event) != 0)
			continue;

		g_autofree char *amount = limit_amount_text(limit);
		const bool is_over = limit_is_exceeded(limit, old, new);
		const char *bold = is_over && review->style == STYLE_MARKDOWN ? "**" : "";

		g_string_append_printf(text, "%s%s%s %s%s", text->len ? ", " : "", bold,
				       is_over ? "OVER" : "within", amount, bold);
		*exceeded += is_over;
	}
	return g_string_free(text, FALSE);
}

static void add_changes(struct table *table, const struct review *review, const char *region,
			const char *event, uint32_t *exceeded)
{
	static const enum modes rows[] = { MODES_USER, MODES_KERNEL, MODES_BOTH };
	const json_t *old_events = result_events(review->old, region);
	const json_t *new_events = result_events(review->new, region);

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		g_autofree char *limits = judge_row(review, region, event, rows[i], exceeded);
		uint64_t old = 0;
		uint64_t new = 0;
		const bool has_both = result_count(old_events, event, rows[i], &old) &&
				      result_count(new_events, event, rows[i], &new);

		if (rows[i] == MODES_BOTH && !*limits)
			continue;
		table_add(table, event);
		table_add(table, mode_names[rows[i]]);
		add_count(table, old_events, event, rows[i]);
		add_count(table, new_events, event, rows[i]);
		table_take(table, has_both ? difference_text(old, new) : g_strdup(""));
		table_take(table, has_both ? percentage_text(old, new) : g_strdup(""));
		if (review->limits->len)
			table_add(table, limits);
	}
}

/* The new object's members in their order, and then those that only the old one has. */
static json_t *members_of_either(json_t *old, json_t *new)
{
	json_t *members = json_object();

	json_object_update(members, new);
	json_object_update_missing(members, old);
	return members;
}

static void append_changes(const struct review *review, const char *region, uint32_t *exceeded,
			   GString *out)
{
	json_auto_t *events = members_of_either(result_events(review->old, region),
						result_events(review->new, region));
	struct table *table = table_new(review->limits->len ? "nlrrrrl" : "nlrrrr");
	const char *event;
	json_t *unused;

	add_heading(table, (const char *[]){ "event", "mode", "baseline", "now", "change", "%",
					     review->limits->len ? "limit" : NULL, NULL });
	json_object_foreach(events, event, unused) {
		add_changes(table, review, region, event, exceeded);
	}
	table_finish(table, review->style, out);
}

static void append_section(const struct review *review, const char *region, uint32_t *exceeded,
			   GString *out)
{
	append_heading(review, region, out);
	if (review->old)
		append_changes(review, region, exceeded, out);
	else
		append_counts(review, region, out);
}

static bool is_exceeded_in_user_mode(const struct review *review, const struct limit *limit)
{
	const char *event = vpmu_event_name(limit->event);
	uint64_t old;
	uint64_t new;

	result_count(result_events(review->old, limit->region), event, limit->modes, &old);
	result_count(result_events(review->new, limit->region), event, limit->modes, &new);
	return limit->modes & MODES_USER && limit_is_exceeded(limit, old, new);
}

/* That of the first limit to be exceeded, or COSTS. A miss or a stall shows in the cycles. */
static enum cost exceeded_cost(const struct review *review)
{
	for (guint i = 0; review->old && i < review->limits->len; i++) {
		const struct limit *limit = &g_array_index(review->limits, struct limit, i);

		if (!is_exceeded_in_user_mode(review, limit))
			continue;
		if (measurement_modelled_events() & VPMU_EVENT_BIT(limit->event))
			return COST_CYCLES;
		return limit->event == VPMU_EVENT_BRANCHES ? COST_BRANCHES : COST_INSTRUCTIONS;
	}
	return COSTS;
}

static enum cost first_grown_cost(const struct review *review)
{
	for (enum cost cost = 0; cost < COSTS; cost++) {
		uint64_t old;
		uint64_t new;

		if (result_count(result_events(review->old, NULL), cost_name(cost), MODES_USER,
				 &old) &&
		    result_count(result_events(review->new, NULL), cost_name(cost), MODES_USER,
				 &new) &&
		    new > old)
			return cost;
	}
	return COSTS;
}

/* The cost that best explains a regression, or COSTS if there is none. */
static enum cost regressed_cost(const struct review *review)
{
	const enum cost exceeded = exceeded_cost(review);

	return exceeded < COSTS ? exceeded : first_grown_cost(review);
}

static void append_functions(const struct review *review, GString *out)
{
	const enum cost cost = regressed_cost(review);

	if (cost == COSTS)
		return;
	if (json_object_get(review->old, "functions") && json_object_get(review->new, "functions"))
		growth_append_table(review->old, review->new, cost, review->style, out);
	else
		g_string_append(
			out,
			"To see which functions grew, measure both without --no-functions.\n\n");
}

bool review_write_flame_graph(const struct review *review, const struct outputs *outputs,
			      GError **error)
{
	if (!review->flame_graph)
		return true;

	const enum cost cost = regressed_cost(review);
	g_autofree char *text = growth_flame_graph(review->old, review->new,
						   cost < COSTS ? cost : COST_INSTRUCTIONS);

	return outputs_write(outputs, review->flame_graph, text, error);
}

/* These move counts too, but may be just what is being compared. */
static void append_differences(const struct review *review, GString *out)
{
	static const char *const members[][2] = {
		{ "command", "command" },
		{ "environment", "environment" },
		{ "kernel", "guest kernel" },
		{ "pmuvm", "version of pmuvm" },
	};

	for (size_t i = 0; review->old && i < G_N_ELEMENTS(members); i++)
		if (!json_equal(json_object_get(review->old, members[i][0]),
				json_object_get(review->new, members[i][0])))
			g_string_append_printf(out, "The baseline had another %s.\n\n",
					       members[i][1]);
}

static void append_conclusion(const struct review *review, uint32_t exceeded, GString *out)
{
	const char *bold = review->style == STYLE_MARKDOWN ? "**" : "";

	if (exceeded)
		g_string_append_printf(out, "%sOver %u of %u limit%s.%s\n", bold, exceeded,
				       review->limits->len, review->limits->len > 1 ? "s" : "",
				       bold);
	else if (review->limits->len)
		g_string_append(out, "Within the limits.\n");
}

char *review_report(const struct review *review, bool *is_over_limit, GError **error)
{
	if (!has_limited_counts(review, review->new, review->new_name, error) ||
	    !can_be_drawn(review, review->new, review->new_name, error))
		return NULL;

	json_auto_t *regions = members_of_either(json_object_get(review->old, "regions"),
						 json_object_get(review->new, "regions"));
	GString *out = g_string_new(NULL);
	uint32_t exceeded = 0;
	const char *region;
	json_t *unused;

	append_section(review, NULL, &exceeded, out);
	json_object_foreach(regions, region, unused) {
		append_section(review, region, &exceeded, out);
	}
	append_functions(review, out);
	append_differences(review, out);
	append_conclusion(review, exceeded, out);
	*is_over_limit = exceeded;
	return g_string_free(out, FALSE);
}

void review_clear(struct review *review)
{
	g_strfreev(review->limit_texts);
	g_free(review->format);
	g_free(review->flame_graph);
	g_clear_pointer(&review->limits, g_array_unref);
	json_decref(review->old);
	json_decref(review->new);
}
