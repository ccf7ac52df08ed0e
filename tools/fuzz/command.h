/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_FUZZ_COMMAND_H
#define TOOLS_FUZZ_COMMAND_H

#include <stdint.h>

/* What `pmuvm fuzz` was asked for. Case number i is made from seed + i. */
struct fuzz_options {
	const char *spec;
	uint64_t seed;
	double seconds;	    /* by the wall clock; 0 for no limit */
	uint64_t cases;	    /* 0 for no limit */
	const char *output; /* where a finding's trace goes */
};

#endif
