/* SPDX-License-Identifier: MIT */
/* Collects the counts, and keeps them in a result. */
#include "tools/pmuvm/measure/functions.h"

#include <string.h>

#include "devices/virtio/fs/share.h"
#include "vmm/attach.h"
#include "vmm/soft/engine.h"

/* A result has the stacks with at least this part of a count: far less than a graph can show. */
#define SMALLEST_STACK_PART 20000
#define MAX_STORED_STACKS   100000

const enum vpmu_event cost_events[COSTS] = {
	[COST_INSTRUCTIONS] = VPMU_EVENT_INSTRUCTIONS,
	[COST_BRANCHES] = VPMU_EVENT_BRANCHES,
	[COST_CYCLES] = VPMU_EVENT_CYCLES,
};

struct costs {
	uint64_t of[COSTS];
};

void functions_start(struct functions *functions, struct machine *machine, const char *folder,
		     uint64_t events)
{
	const GPtrArray *attachments = machine->config.attachments;

	functions_clear(functions);
	functions->files = code_files_new(folder);
	functions->tree = call_tree_new();
	for (enum cost cost = 0; cost < COSTS; cost++)
		functions->has_cost[cost] =
			cost == COST_INSTRUCTIONS || events & VPMU_EVENT_BIT(cost_events[cost]);
	for (guint i = 0; i < attachments->len; i++) {
		const struct attachment *attachment = attachments->pdata[i];

		if (attachment->kind == ATTACH_SHARE)
			share_device_observe(attachment->device,
					     code_files_observer(functions->files));
	}
	soft_engine_start_tracing(machine, functions->tree, code_files_locator(functions->files));
}

void functions_clear(struct functions *functions)
{
	g_clear_pointer(&functions->files, code_files_free);
	g_clear_pointer(&functions->tree, call_tree_free);
}

char *function_label(const char *name, const char *file)
{
	g_autofree char *base = g_path_get_basename(file);

	if (strcmp(name, UNKNOWN_FUNCTION) == 0)
		return g_strdup_printf("[unknown in %s]",
				       g_strcmp0(base, "[anonymous]") == 0 ? "anonymous memory" :
				       g_strcmp0(base, "[vdso]") == 0	   ? "the vDSO" :
									     base);
	return strcmp(name, "[plt]") == 0 ? g_strdup_printf("[plt of %s]", base) : g_strdup(name);
}

static void add_costs(struct costs *sum, const uint64_t *costs)
{
	for (enum cost cost = 0; cost < COSTS; cost++)
		sum->of[cost] += costs[cost];
}

static json_t *with_costs(const struct functions *functions, json_t *object,
			  const struct costs *costs)
{
	for (enum cost cost = 0; cost < COSTS; cost++)
		if (functions->has_cost[cost])
			json_object_set_new(object, cost_name(cost),
					    json_integer((json_int_t)costs->of[cost]));
	return object;
}

struct row {
	uint32_t function;
	uint64_t calls;
	struct costs own;
};

static int dearest_first(const void *first, const void *second)
{
	const struct row *a = first;
	const struct row *b = second;

	if (a->own.of[COST_INSTRUCTIONS] != b->own.of[COST_INSTRUCTIONS])
		return a->own.of[COST_INSTRUCTIONS] > b->own.of[COST_INSTRUCTIONS] ? -1 : 1;
	return (int)a->function - (int)b->function;
}

/* Notes the place of each function in the list. */
static json_t *describe_functions(const struct functions *functions, uint32_t *places)
{
	const struct call_tree *tree = functions->tree;
	const uint32_t count = code_files_function_count(functions->files);
	g_autofree struct row *rows = g_new0(struct row, count + 1);
	g_autofree bool *is_in_tree = g_new0(bool, count + 1);
	json_t *list = json_array();

	for (const struct call_node *node = tree->nodes + 1; node < tree->nodes + tree->count;
	     node++) {
		add_costs(&rows[node->function].own, node->own);
		rows[node->function].calls += node->calls;
		is_in_tree[node->function] = true;
	}
	for (uint32_t i = 0; i < count; i++)
		rows[i].function = i;
	qsort(rows, count, sizeof(*rows), dearest_first);
	for (const struct row *row = rows; row < rows + count; row++) {
		const struct function_name *function =
			code_files_function(functions->files, row->function);

		if (!is_in_tree[row->function])
			continue;
		places[row->function] = (uint32_t)json_array_size(list);
		json_array_append_new(
			list, with_costs(functions,
					 json_pack("{ss ss sI}", "name", function->name, "file",
						   function->file, "calls", (json_int_t)row->calls),
					 &row->own));
	}
	return list;
}

static bool is_large(const struct costs *part, const struct costs *whole)
{
	for (enum cost cost = 0; cost < COSTS; cost++)
		if (part->of[cost] > whole->of[cost] / SMALLEST_STACK_PART)
			return true;
	return false;
}

static json_t *describe_stacks(const struct functions *functions, const uint32_t *function_places)
{
	const struct call_tree *tree = functions->tree;
	g_autofree struct costs *totals = g_new0(struct costs, tree->count);
	g_autofree uint32_t *places = g_new0(uint32_t, tree->count);
	json_t *list = json_array();

	for (uint32_t i = tree->count - 1; i != CALL_TREE_ROOT; i--) {
		add_costs(&totals[i], tree->nodes[i].own);
		add_costs(&totals[tree->nodes[i].parent], totals[i].of);
	}
	for (uint32_t i = 1; i < tree->count && json_array_size(list) < MAX_STORED_STACKS; i++) {
		const struct call_node *node = &tree->nodes[i];

		if (!is_large(&totals[i], &totals[CALL_TREE_ROOT]))
			continue;

		json_t *stack = json_pack("{si}", "function", (int)function_places[node->function]);

		if (node->parent != CALL_TREE_ROOT)
			json_object_set_new(stack, "caller", json_integer(places[node->parent]));
		places[i] = (uint32_t)json_array_size(list);
		json_array_append_new(list, with_costs(functions, stack, &totals[i]));
	}
	return list;
}

void functions_add_to_result(const struct functions *functions, json_t *result)
{
	g_autofree uint32_t *places = g_new0(uint32_t, code_files_function_count(functions->files));

	json_object_set_new(result, "functions", describe_functions(functions, places));
	json_object_set_new(result, "stacks", describe_stacks(functions, places));
}

static bool is_below(const json_t *value, uint64_t limit)
{
	return json_is_integer(value) && (uint64_t)json_integer_value(value) < limit;
}

/* All of a result's rows have the same costs as its first function. */
static bool has_costs(const json_t *row, const json_t *first)
{
	for (enum cost cost = 0; cost < COSTS; cost++)
		if ((cost == COST_INSTRUCTIONS || json_object_get(first, cost_name(cost))) &&
		    !is_below(json_object_get(row, cost_name(cost)), INT64_MAX))
			return false;
	return true;
}

static bool is_printable(const json_t *value)
{
	const char *text = json_string_value(value);

	for (const char *at = text; at && *at; at = g_utf8_next_char(at))
		if (g_unichar_iscntrl(g_utf8_get_char(at)))
			return false;
	return text && *text;
}

static bool are_functions(const json_t *functions)
{
	for (size_t i = 0; i < json_array_size(functions); i++) {
		const json_t *row = json_array_get(functions, i);

		if (!is_printable(json_object_get(row, "name")) ||
		    !is_printable(json_object_get(row, "file")) ||
		    !has_costs(row, json_array_get(functions, 0)))
			return false;
	}
	return json_is_array(functions);
}

static bool are_stacks(const json_t *stacks, const json_t *functions)
{
	g_autofree uint32_t *depths = g_new0(uint32_t, json_array_size(stacks));

	for (size_t i = 0; i < json_array_size(stacks); i++) {
		const json_t *row = json_array_get(stacks, i);
		const json_t *caller = json_object_get(row, "caller");

		if (!is_below(json_object_get(row, "function"), json_array_size(functions)) ||
		    (caller && !is_below(caller, i)) ||
		    !has_costs(row, json_array_get(functions, 0)))
			return false;
		depths[i] = caller ? depths[json_integer_value(caller)] + 1 : 0;
		if (depths[i] > MAX_CALL_DEPTH)
			return false;
	}
	return json_is_array(stacks);
}

const char *functions_find_bad_member(const json_t *result)
{
	const json_t *functions = json_object_get(result, "functions");
	const json_t *stacks = json_object_get(result, "stacks");

	if (functions && !are_functions(functions))
		return "functions";
	return stacks && !are_stacks(stacks, functions) ? "stacks" : NULL;
}
