/* SPDX-License-Identifier: MIT */
/* Writes the call tree in Callgrind's format. It has no source lines, so every line is 0. */
#include <inttypes.h>
#include <string.h>

#include "config.h"
#include "tools/pmuvm/measure/functions.h"

#define NO_CALLEE 0

static const char *const event_names[COSTS] = {
	[COST_INSTRUCTIONS] = "Ir",
	[COST_BRANCHES] = "Branches",
	[COST_CYCLES] = "Cycles",
};

/* A function's own costs, or those of its calls of another. */
struct record {
	uint32_t function;
	uint32_t callee; /* plus 1 */
	uint64_t calls;
	const uint64_t *costs;
};

struct writer {
	const struct functions *functions;
	GString *out;
	bool *is_named;
	GHashTable *objects; /* from a file's name to its number */
};

static int compare_records(const void *first, const void *second)
{
	const struct record *a = first;
	const struct record *b = second;

	return (int)a->function - (int)b->function ?: (int)a->callee - (int)b->callee;
}

static GArray *sorted_records(const struct call_tree *tree)
{
	GArray *records = g_array_new(FALSE, FALSE, sizeof(struct record));

	for (const struct call_node *node = tree->nodes + 1; node < tree->nodes + tree->count;
	     node++) {
		const struct record own = { node->function, NO_CALLEE, 0, node->own };
		const struct record call = { tree->nodes[node->parent].function, node->function + 1,
					     node->calls, node->inclusive };

		g_array_append_val(records, own);
		if (node->parent != CALL_TREE_ROOT)
			g_array_append_val(records, call);
	}
	g_array_sort(records, compare_records);
	return records;
}

/* The prefix is "c" for a callee. A name is given once, and then known by its number. */
static void write_function(const struct writer *writer, const char *prefix, uint32_t number)
{
	const struct function_name *function =
		code_files_function(writer->functions->files, number);
	const guint known = GPOINTER_TO_UINT(g_hash_table_lookup(writer->objects, function->file));
	const guint object = known ?: g_hash_table_size(writer->objects) + 1;
	g_autofree char *label =
		writer->is_named[number] ? NULL : function_label(function->name, function->file);

	g_string_append_printf(writer->out, "%sob=(%u)%s%s\n%sfn=(%u)%s%s\n", prefix, object,
			       known ? "" : " ", known ? "" : function->file, prefix, number + 1,
			       label ? " " : "", label ?: "");
	g_hash_table_insert(writer->objects, (gpointer)function->file, GUINT_TO_POINTER(object));
	writer->is_named[number] = true;
}

static void write_costs(const struct writer *writer, const char *start, const uint64_t *costs)
{
	g_string_append(writer->out, start);
	for (enum cost cost = 0; cost < COSTS; cost++)
		if (writer->functions->has_cost[cost])
			g_string_append_printf(writer->out, " %" PRIu64, costs[cost]);
	g_string_append_c(writer->out, '\n');
}

/* Readers take the costs after a count of 0 for the caller's own, as when a region began in a call.
 */
static void write_records(const struct writer *writer, const GArray *records, uint64_t *totals)
{
	const struct record *record = (const struct record *)(void *)records->data;

	for (const struct record *end = record + records->len; record < end;) {
		const struct record *first = record;
		uint64_t costs[COSTS] = { 0 };
		uint64_t calls = 0;

		for (; record < end && compare_records(record, first) == 0; record++) {
			calls += record->calls;
			for (enum cost cost = 0; cost < COSTS; cost++)
				costs[cost] += record->costs[cost];
		}
		if (first->callee == NO_CALLEE) {
			g_string_append_c(writer->out, '\n');
			write_function(writer, "", first->function);
			for (enum cost cost = 0; cost < COSTS; cost++)
				totals[cost] += costs[cost];
		} else {
			write_function(writer, "c", first->callee - 1);
			g_string_append_printf(writer->out, "calls=%" PRIu64 " 0\n", MAX(calls, 1));
		}
		write_costs(writer, "0", costs);
	}
}

static void write_header(const struct writer *writer, const json_t *result)
{
	const json_t *words = json_object_get(result, "command");

	g_string_append(writer->out,
			"# callgrind format\nversion: 1\ncreator: pmuvm " PACKAGE_VERSION "\ncmd:");
	for (size_t i = 0; i < json_array_size(words); i++) {
		g_string_append_c(writer->out, ' ');
		append_name(writer->out, STYLE_TABLE, json_string_value(json_array_get(words, i)));
	}
	g_string_append(writer->out, "\npositions: line\nevents:");
	for (enum cost cost = 0; cost < COSTS; cost++)
		if (writer->functions->has_cost[cost])
			g_string_append_printf(writer->out, " %s", event_names[cost]);
	g_string_append(writer->out, "\n\nfl=(1) ???\n");
}

char *callgrind_text(const struct functions *functions, const json_t *result)
{
	g_autoptr(GArray) records = sorted_records(functions->tree);
	g_autoptr(GHashTable) objects = g_hash_table_new(NULL, NULL);
	g_autofree bool *is_named = g_new0(bool, code_files_function_count(functions->files));
	const struct writer writer = { functions, g_string_new(NULL), is_named, objects };
	uint64_t totals[COSTS] = { 0 };

	write_header(&writer, result);
	write_records(&writer, records, totals);
	write_costs(&writer, "\ntotals:", totals);
	return g_string_free(writer.out, FALSE);
}
