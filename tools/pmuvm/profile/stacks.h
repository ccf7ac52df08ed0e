/* SPDX-License-Identifier: MIT */
/* Samples added up by their stacks of function names, and three ways to print them. */
#ifndef TOOLS_PMUVM_PROFILE_STACKS_H
#define TOOLS_PMUVM_PROFILE_STACKS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* A tree, from the outermost caller in. It borrows the names. */
struct stack_node {
	const char *name;
	uint64_t total, self;
	uint64_t baseline; /* the total that it is compared with */
	GTree *callees;	   /* by name; NULL if there are none */
};

/* It is added if it is not there. */
struct stack_node *stacks_callee(struct stack_node *node, const char *name);
/* The names go from the outermost to the innermost. */
void stacks_add(struct stack_node *root, const char *const *names, uint32_t count, uint64_t weight);
void stacks_clear(struct stack_node *root);

void stacks_print_functions(const struct stack_node *root, FILE *out);
/* As FlameGraph's stackcollapse scripts write them. */
void stacks_print_folded(const struct stack_node *root, FILE *out);
/* flame.c. A differential graph is coloured by how each total differs from its baseline. */
void stacks_print_flame_graph(const struct stack_node *root, const char *title,
			      bool is_differential, FILE *out);

#define for_each_callee(at, node)                                                                \
	for (GTreeNode * (at) = (node)->callees ? g_tree_node_first((node)->callees) : NULL; at; \
	     (at) = g_tree_node_next(at))

#endif
