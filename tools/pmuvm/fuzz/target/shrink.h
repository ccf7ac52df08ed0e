/* SPDX-License-Identifier: MIT */
/* Makes a difference as short and plain as the target allows. */
#ifndef TOOLS_PMUVM_FUZZ_TARGET_SHRINK_H
#define TOOLS_PMUVM_FUZZ_TARGET_SHRINK_H

#include "tools/pmuvm/fuzz/target/runner.h"

/*
 * Runs the steps in new guests, with a wait before the last if the rule allows lateness. If the
 * last step differs twice in three, returns what was run, and updates the difference.
 */
GArray *confirm_difference(struct runner *runner, const GArray *steps,
			   struct difference *difference);

/* From the fastest way to try candidates to the surest. */
enum shrink_method {
	SHRINK_TOGETHER,  /* many in one guest */
	SHRINK_PATIENTLY, /* the same, with longer waits */
	SHRINK_ALONE,	  /* each in a guest of its own */
};

/* The difference is at the last step. */
GArray *shrink_steps(struct runner *runner, const GArray *steps,
		     const struct difference *difference, enum shrink_method method);

/*
 * Looks for a difference that explains this one: what it shrinks to if its ID may change, or what
 * reading the whole PMU between its steps shows first. Sets that, and returns its steps.
 */
GArray *find_cause(struct runner *runner, const GArray *steps, const struct difference *difference,
		   struct difference *cause);

#endif
