/* SPDX-License-Identifier: MIT */
/* A measurement's exact user-mode counts for each function, and what is made of them. */
#ifndef TOOLS_PMUVM_MEASURE_FUNCTIONS_H
#define TOOLS_PMUVM_MEASURE_FUNCTIONS_H

#include <jansson.h>

#include "tools/pmuvm/measure/code_files.h"
#include "tools/pmuvm/measure/table.h"
#include "vmm/machine.h"

extern const enum vpmu_event cost_events[COSTS];

static inline const char *cost_name(enum cost cost)
{
	return vpmu_event_name(cost_events[cost]);
}

struct functions {
	struct code_files *files;
	struct call_tree *tree;
	bool has_cost[COSTS];
};

/* functions.c. For a measured machine that has not run; soft_engine_stop_tracing() ends it. */
void functions_start(struct functions *functions, struct machine *machine, const char *folder,
		     uint64_t events);
void functions_clear(struct functions *functions);
/* Sets the result's `functions` and `stacks`. */
void functions_add_to_result(const struct functions *functions, json_t *result);
/* The one of these members that a result has, but wrong; or NULL. */
const char *functions_find_bad_member(const json_t *result);
/* As reports show it. */
char *function_label(const char *name, const char *file);

/* callgrind.c */
char *callgrind_text(const struct functions *functions, const json_t *result);

/* growth.c. Both go by instructions if a result's functions lack the cost. */
void growth_append_table(const json_t *old, const json_t *new, enum cost cost, enum style style,
			 GString *out);
/* The new result must have stacks, and so must the old one unless it is NULL. */
char *growth_flame_graph(const json_t *old, const json_t *new, enum cost cost);

#endif
