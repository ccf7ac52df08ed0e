/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/profile/stacks.h"

#include <inttypes.h>
#include <string.h>

static void free_node(gpointer node)
{
	stacks_clear(node);
	g_free(node);
}

static gint compare_names(gconstpointer a, gconstpointer b, gpointer unused)
{
	return strcmp(a, b);
}

struct stack_node *stacks_callee(struct stack_node *node, const char *name)
{
	if (!node->callees)
		node->callees = g_tree_new_full(compare_names, NULL, NULL, free_node);

	struct stack_node *callee = g_tree_lookup(node->callees, name);

	if (!callee) {
		callee = g_new0(struct stack_node, 1);
		callee->name = name;
		g_tree_insert(node->callees, (gpointer)name, callee);
	}
	return callee;
}

void stacks_add(struct stack_node *root, const char *const *names, uint32_t count, uint64_t weight)
{
	struct stack_node *node = root;

	for (uint32_t i = 0; i < count; i++) {
		node->total += weight;
		node = stacks_callee(node, names[i]);
	}
	node->total += weight;
	node->self += weight;
}

void stacks_clear(struct stack_node *root)
{
	g_clear_pointer(&root->callees, g_tree_unref);
}

// NOLINTNEXTLINE(misc-no-recursion): a stack is at most CALL_CHAIN_MAX deep.
static void add_own_weights(const struct stack_node *node, struct stack_node *flat)
{
	if (node->self)
		stacks_add(flat, &node->name, 1, node->self);
	for_each_callee(at, node)
		add_own_weights(g_tree_node_value(at), flat);
}

static int heaviest_first(const void *first, const void *second)
{
	const struct stack_node *a = *(const struct stack_node *const *)first;
	const struct stack_node *b = *(const struct stack_node *const *)second;

	return (a->self < b->self) - (a->self > b->self);
}

void stacks_print_functions(const struct stack_node *root, FILE *out)
{
	g_autoptr(GPtrArray) functions = g_ptr_array_new();
	struct stack_node flat = { 0 };

	add_own_weights(root, &flat);
	for_each_callee(at, &flat)
		g_ptr_array_add(functions, g_tree_node_value(at));
	g_ptr_array_sort(functions, heaviest_first);
	for (guint i = 0; i < functions->len; i++) {
		const struct stack_node *function = functions->pdata[i];

		fprintf(out, "%7.2f%% %14" PRIu64 "  %s\n",
			100 * (double)function->self / (double)root->total, function->self,
			function->name);
	}
	stacks_clear(&flat);
}

// NOLINTNEXTLINE(misc-no-recursion): a stack is at most CALL_CHAIN_MAX deep.
static void print_callees(const struct stack_node *node, GString *path, FILE *out)
{
	const size_t length = path->len;

	for_each_callee(at, node) {
		const struct stack_node *callee = g_tree_node_value(at);

		g_string_append_printf(path, "%s%s", length ? ";" : "", callee->name);
		if (callee->self)
			fprintf(out, "%s %" PRIu64 "\n", path->str, callee->self);
		print_callees(callee, path, out);
		g_string_truncate(path, length);
	}
}

void stacks_print_folded(const struct stack_node *root, FILE *out)
{
	g_autoptr(GString) path = g_string_new(NULL);

	print_callees(root, path, out);
}
