/* SPDX-License-Identifier: MIT */
/* Takes steps on the target, and has the oracle judge what its guest prints. */
#ifndef TOOLS_PMUVM_FUZZ_TARGET_RUNNER_H
#define TOOLS_PMUVM_FUZZ_TARGET_RUNNER_H

#include "tools/pmuvm/fuzz/target/oracle.h"
#include "tools/pmuvm/fuzz/target/process.h"

struct runner {
	struct target_command command;
	struct target_pmu pmu;
	bool is_discovered; /* until then, only hangs and deaths are differences */
	double timeout;	    /* in seconds without a record */
	double longest_gap; /* between records so far, or before the first */
	uint64_t boots, steps, lost_records;
	char *last_end; /* how the target last hung or died, in words */
	GError *error;	/* once it is set, nothing more runs */
};

/* Steps, and what came of them. */
struct trial {
	GArray *steps;
	GArray *differences;
	unsigned int first_in_boot; /* the first trial that the same guest took */
};

/* It takes the steps over. */
struct trial *trial_new(GArray *steps);
void trial_free(struct trial *trial);

GPtrArray *trials_new(void);

/* NULL if it has none with the ID; or with `at_end`, none at its last step. */
const struct difference *trial_find(const struct trial *trial, const char *id, bool at_end);

bool runner_has_stopped(const struct runner *runner);

/* A step with no record is OUTCOME_LOST. A hang or death is added to the differences. */
struct target_result *runner_boot(struct runner *runner, const GArray *steps, GArray *differences);

/* In as few guests as will do. With `scrub`, a setup that is not judged comes before each. */
void runner_run(struct runner *runner, GPtrArray *trials, bool scrub);

/* Returns the next trial to run: the first that did not fit, or the one after a hang or death. */
unsigned int runner_run_one_guest(struct runner *runner, GPtrArray *trials, unsigned int first,
				  bool scrub);

/* In a guest of its own. */
struct trial *runner_run_alone(struct runner *runner, GArray *steps);

/* With a difference, the kernel prints the text, and says whether its last step still has it. */
GBytes *link_kernel(const struct target_model *model, const GArray *steps,
		    const struct difference *difference, const char *text);

#endif
