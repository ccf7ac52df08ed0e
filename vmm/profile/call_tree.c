/* SPDX-License-Identifier: MIT */
#include "vmm/profile/call_tree.h"

/* Past the first, a new node keeps only its caller; past the second, not even that. */
#define WHOLE_STACK_NODES (1U << 20)
#define CALLER_NODES	  (2U << 20)
#define MAX_NODES	  (CALLER_NODES + MAX_FUNCTIONS)
#define BUCKET_BITS	  22

struct call_tree *call_tree_new(void)
{
	struct call_tree *tree = g_new0(struct call_tree, 1);

	G_STATIC_ASSERT(MAX_NODES < 1U << BUCKET_BITS);
	tree->nodes = g_new0(struct call_node, MAX_NODES);
	tree->buckets = g_new0(uint32_t, 1U << BUCKET_BITS);
	tree->count = 1;
	return tree;
}

void call_tree_free(struct call_tree *tree)
{
	g_free(tree->nodes);
	g_free(tree->buckets);
	g_free(tree);
}

static uint32_t *bucket_of(const struct call_tree *tree, uint32_t parent, uint32_t function)
{
	const uint64_t hash = ((uint64_t)parent << 20 | function) * UINT64_C(0x9e3779b97f4a7c15);

	for (uint64_t i = hash >> (64 - BUCKET_BITS);; i++) {
		uint32_t *bucket = &tree->buckets[i % (1U << BUCKET_BITS)];
		const struct call_node *node = &tree->nodes[*bucket];

		if (!*bucket || (node->parent == parent && node->function == function))
			return bucket;
	}
}

static uint32_t find_or_add(struct call_tree *tree, uint32_t parent, uint32_t function)
{
	uint32_t *bucket = bucket_of(tree, parent, function);
	uint32_t outer = parent;

	if (*bucket)
		return *bucket;
	while (outer != CALL_TREE_ROOT && tree->nodes[outer].function != function)
		outer = tree->nodes[outer].parent;
	*bucket = tree->count++;
	tree->nodes[*bucket] = (struct call_node){ parent, function, .context = outer ?: *bucket };
	return *bucket;
}

uint32_t call_tree_find_callee(struct call_tree *tree, uint32_t context, uint32_t function)
{
	if (tree->count < WHOLE_STACK_NODES || context == CALL_TREE_ROOT ||
	    *bucket_of(tree, context, function))
		return find_or_add(tree, context, function);

	const uint32_t caller = find_or_add(tree, CALL_TREE_ROOT, tree->nodes[context].function);
	const bool keeps_caller = tree->count < CALLER_NODES || *bucket_of(tree, caller, function);

	tree->has_short_stacks = true;
	return find_or_add(tree, keeps_caller ? caller : CALL_TREE_ROOT, function);
}
