/* SPDX-License-Identifier: MIT */
/* Exact user-mode costs by function, and by the chain of calls that led to it. */
#ifndef VMM_PROFILE_CALL_TREE_H
#define VMM_PROFILE_CALL_TREE_H

#include "vmm/memory.h"

#define CALL_TREE_ROOT 0
#define MAX_FUNCTIONS  (1U << 20)
#define MAX_CALL_DEPTH 1024

enum cost {
	COST_INSTRUCTIONS,
	COST_BRANCHES,
	COST_CYCLES,
	COSTS
};

/* The calls of one function from one context. It comes after its parent in the tree's array. */
struct call_node {
	uint32_t parent, function;
	/* Takes its own costs and its callees: itself, or in a recursion the outermost call. */
	uint32_t context;
	uint32_t last_callee;
	uint64_t own[COSTS];
	uint64_t calls, inclusive[COSTS];
};

struct call_tree {
	struct call_node *nodes;
	uint32_t count;
	uint32_t *buckets;
	bool has_short_stacks; /* it grew so large that new stacks lack their outer callers */
};

struct call_tree *call_tree_new(void);
void call_tree_free(struct call_tree *tree);
uint32_t call_tree_find_callee(struct call_tree *tree, uint32_t context, uint32_t function);

static inline uint32_t call_tree_callee(struct call_tree *tree, uint32_t context, uint32_t function)
{
	uint32_t *last = &tree->nodes[context].last_callee;

	if (!*last || tree->nodes[*last].function != function)
		*last = call_tree_find_callee(tree, context, function);
	return *last;
}

/*
 * A position is a number for a byte of code that is the same in every process, wherever the code is
 * mapped. Those of a page follow each other.
 */
struct code_span {
	uint64_t start, end;
	uint32_t function; /* below MAX_FUNCTIONS */
};

/* The page of code that is in no known file. */
#define ANONYMOUS_POSITION 0

/* Called on the vCPUs' thread. */
struct code_locator {
	uint64_t (*find_page)(void *opaque, const struct guest_memory *memory, uint64_t physical);
	struct code_span (*find_function)(void *opaque, uint64_t position);
	void *opaque;
};

#endif
