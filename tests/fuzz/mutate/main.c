/* SPDX-License-Identifier: MIT */
/*
 * Usage: PROGRAM SEED CASES MODEL...
 *
 * The cases and oracles of `pmuvm fuzz`, for the models in turn, with no VMM to link and no
 * shrinking. Exits 0 if it finds nothing. A crash or a hang ends it with a signal.
 */
#include <stdlib.h>
#include <sys/time.h>

#include "tools/pmuvm/fuzz/command.h"
#include "tools/pmuvm/fuzz/oracles.h"

#define FIRST_MODEL 3

int main(int argc, char **argv)
{
	static struct fuzz_case test;
	struct fuzz_finding finding;

	if (argc <= FIRST_MODEL)
		return FUZZ_BAD_SPEC;

	const uint64_t seed = strtoull(argv[1], NULL, 10), cases = strtoull(argv[2], NULL, 10);
	const uint64_t models = (uint64_t)argc - FIRST_MODEL;

	for (uint64_t i = 0; i < cases; i++) {
		const struct fuzz_recipe recipe = { argv[FIRST_MODEL + i % models], true,
						    FUZZ_ALL_KINDS };

		setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_sec = 1 }, NULL);
		if (!fuzz_generate(&test, &recipe, fuzz_case_seed(seed, i), NULL))
			finding.oracle = ORACLE_SPECIFICATION;
		else if (!fuzz_check(&test, &finding, &(struct fuzz_tally){ 0 }))
			continue;
		puts(fuzz_oracle_complaint(finding.oracle));
		return FUZZ_FOUND;
	}
	return FUZZ_CLEAN;
}
