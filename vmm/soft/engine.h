/* SPDX-License-Identifier: MIT */
/* The soft engine, as the rest of pmuvm sees it. It runs the boards that have a `soft`. */
#ifndef VMM_SOFT_ENGINE_H
#define VMM_SOFT_ENGINE_H

#include "vmm/machine.h"
#include "vmm/profile/call_tree.h"

extern const struct engine soft_engine;

/* The events that it counts for a board that it runs. */
uint64_t soft_engine_events(const struct machine_config *config);
bool soft_engine_can_model_timing(const struct board *board);

/*
 * For a machine with a measurement, while it is not running. What goes into the totals of user mode
 * goes into the tree too, which is complete after the second call.
 */
void soft_engine_start_tracing(struct machine *machine, struct call_tree *tree,
			       struct code_locator locator);
void soft_engine_stop_tracing(struct machine *machine);

#endif
