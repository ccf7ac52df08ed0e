/* SPDX-License-Identifier: MIT */
/* Steps, results and PMUs in words. The caller frees each text that is not const. */
#ifndef TOOLS_PMUVM_FUZZ_TARGET_DESCRIBE_H
#define TOOLS_PMUVM_FUZZ_TARGET_DESCRIBE_H

#include "tools/pmuvm/fuzz/target/oracle.h"

/* The family of registers, the call or the instruction. */
const char *step_subject(const struct target_model *model, const struct target_step *step);

char *describe_step(const struct target_model *model, const struct target_step *step,
		    bool with_cpu);
char *describe_expected(const struct target_model *model, const struct target_step *step,
			const struct difference *difference);
char *describe_result(const struct target_model *model, const struct target_step *step,
		      const struct difference *difference);
char *describe_pmu(const struct target_pmu *pmu);

#endif
