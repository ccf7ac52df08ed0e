/* SPDX-License-Identifier: MIT */
/* Shows which functions have grown from one result to another. */
#include <stdio.h>
#include <string.h>

#include "tools/pmuvm/measure/functions.h"
#include "tools/pmuvm/profile/stacks.h"

#define SHOWN_FUNCTIONS	 10
#define SHOWN_CHARACTERS 120

struct change {
	const char *name, *file;
	uint64_t old, new;
};

static const char *text_in(const json_t *row, const char *member)
{
	return json_string_value(json_object_get(row, member));
}

static uint64_t number_in(const json_t *row, const char *member)
{
	return (uint64_t)json_integer_value(json_object_get(row, member));
}

static bool has_cost(const json_t *result, enum cost cost)
{
	return !result || json_object_get(json_array_get(json_object_get(result, "functions"), 0),
					  cost_name(cost));
}

static const char *shared_cost(const json_t *old, const json_t *new, enum cost cost)
{
	return cost_name(has_cost(old, cost) && has_cost(new, cost) ? cost : COST_INSTRUCTIONS);
}

static GHashTable *files_of(const json_t *result)
{
	const json_t *functions = json_object_get(result, "functions");
	GHashTable *files = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t i = 0; i < json_array_size(functions); i++)
		g_hash_table_add(files, (gpointer)text_in(json_array_get(functions, i), "file"));
	return files;
}

/*
 * What makes a function the same as one of the other result. A file that only one has may have been
 * renamed, as Cargo does at each build, so the functions of all such files go by their names alone.
 */
static char *key_of(const json_t *function, GHashTable *other_files)
{
	const char *file = text_in(function, "file");

	return g_strconcat(text_in(function, "name"), "\n",
			   g_hash_table_contains(other_files, file) ? file : "", NULL);
}

static void add_side(GHashTable *changes, const json_t *result, const json_t *other,
		     const char *cost, bool is_new)
{
	const json_t *functions = json_object_get(result, "functions");
	g_autoptr(GHashTable) other_files = files_of(other);

	for (size_t i = 0; i < json_array_size(functions); i++) {
		const json_t *function = json_array_get(functions, i);
		g_autofree char *key = key_of(function, other_files);
		struct change *change = g_hash_table_lookup(changes, key);

		if (!change) {
			change = g_new(struct change, 1);
			*change = (struct change){ text_in(function, "name"),
						   .file = text_in(function, "file") };
			g_hash_table_insert(changes, g_steal_pointer(&key), change);
		}
		*(is_new ? &change->new : &change->old) += number_in(function, cost);
	}
}

static int64_t growth_of(const struct change *change)
{
	return (int64_t)(change->new - change->old);
}

static gint most_grown_first(gconstpointer first, gconstpointer second)
{
	const struct change *a = first;
	const struct change *b = second;

	if (growth_of(a) != growth_of(b))
		return growth_of(a) > growth_of(b) ? -1 : 1;
	return strcmp(a->name, b->name) ?: strcmp(a->file, b->file);
}

static char *shortened(const char *name)
{
	if (g_utf8_strlen(name, -1) <= SHOWN_CHARACTERS)
		return g_strdup(name);

	g_autofree char *start = g_utf8_substring(name, 0, SHOWN_CHARACTERS);

	return g_strconcat(start, "...", NULL);
}

static void add_row(struct table *table, const struct change *change)
{
	g_autofree char *label = function_label(change->name, change->file);

	table_take(table, difference_text(change->old, change->new));
	table_take(table, percentage_text(change->old, change->new));
	table_take(table, count_text(change->new));
	table_take(table, g_path_get_basename(change->file));
	table_take(table, shortened(label));
}

static void append_rest(const GList *rest, bool grew, GString *out)
{
	struct change sum = { 0 };
	uint32_t count = 0;

	for (; rest; rest = rest->next) {
		const struct change *change = rest->data;

		if (change->new == change->old || (change->new > change->old) != grew)
			continue;
		sum.old += change->old;
		sum.new += change->new;
		count++;
	}

	g_autofree char *size = count_text(grew ? sum.new - sum.old : sum.old - sum.new);

	if (count)
		g_string_append_printf(out, "%u other function%s %s by %s.\n\n", count,
				       count > 1 ? "s" : "", grew ? "grew" : "shrank", size);
}

void growth_append_table(const json_t *old, const json_t *new, enum cost cost, enum style style,
			 GString *out)
{
	static const char *const heading[] = { "change", "%", "now", "file", "function" };
	g_autoptr(GHashTable) changes =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	const char *member = shared_cost(old, new, cost);

	add_side(changes, new, old, member, true);
	add_side(changes, old, new, member, false);

	g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(changes), most_grown_first);
	const GList *at = sorted;

	if (!at || growth_of(at->data) <= 0)
		return;

	struct table *table = table_new("rrrnn");

	g_string_append_printf(out, "Functions whose own %s grew:\n\n", member);
	for (size_t i = 0; i < G_N_ELEMENTS(heading); i++)
		table_add(table, heading[i]);
	for (uint32_t i = 0; i < SHOWN_FUNCTIONS && at && growth_of(at->data) > 0; i++) {
		add_row(table, at->data);
		at = at->next;
	}
	table_finish(table, style, out);
	append_rest(at, true, out);
	append_rest(at, false, out);
}

static const char *frame_name(const json_t *function, GHashTable *other_files, GStringChunk *names)
{
	const char *name = text_in(function, "name");
	const char *file = text_in(function, "file");
	const bool is_renamed = other_files && !g_hash_table_contains(other_files, file);
	g_autofree char *label = is_renamed ? g_strdup(name) : function_label(name, file);

	return g_string_chunk_insert_const(names, label);
}

static void add_stacks(struct stack_node *root, const json_t *result, const json_t *other,
		       const char *cost, bool is_new, GStringChunk *names)
{
	const json_t *functions = json_object_get(result, "functions");
	const json_t *stacks = json_object_get(result, "stacks");
	g_autoptr(GHashTable) other_files = other ? files_of(other) : NULL;
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();

	for (size_t i = 0; i < json_array_size(functions); i++)
		*(is_new ? &root->total : &root->baseline) +=
			number_in(json_array_get(functions, i), cost);
	for (size_t i = 0; i < json_array_size(stacks); i++) {
		const json_t *stack = json_array_get(stacks, i);
		const json_t *function = json_array_get(functions, number_in(stack, "function"));
		struct stack_node *node =
			stacks_callee(json_object_get(stack, "caller") ?
					      nodes->pdata[number_in(stack, "caller")] :
					      root,
				      frame_name(function, other_files, names));

		*(is_new ? &node->total : &node->baseline) += number_in(stack, cost);
		g_ptr_array_add(nodes, node);
	}
}

char *growth_flame_graph(const json_t *old, const json_t *new, enum cost cost)
{
	const char *member = shared_cost(old, new, cost);
	g_autofree char *title = g_strdup_printf("User-mode %s%s", member,
						 old ? ": red has grown, and blue has shrunk" : "");
	g_autoptr(GStringChunk) names = g_string_chunk_new(64 * KIB);
	struct stack_node root = { .name = "all" };
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	g_assert(out);
	add_stacks(&root, new, old, member, true, names);
	if (old)
		add_stacks(&root, old, new, member, false, names);
	stacks_print_flame_graph(&root, title, old, out);
	fclose(out);
	stacks_clear(&root);
	return text;
}
