/* SPDX-License-Identifier: MIT */
/* How much a count may grow over its baseline. */
#ifndef TOOLS_PMUVM_MEASURE_LIMITS_H
#define TOOLS_PMUVM_MEASURE_LIMITS_H

#include "tools/pmuvm/measure/result.h"

struct limit {
	char *region; /* NULL for the totals */
	enum vpmu_event event;
	enum modes modes;
	/* The growth that is allowed: a count, or a percentage with this many decimal places. */
	uint64_t amount;
	bool is_percentage;
	uint32_t decimals;
};

/* Each text is a list of [REGION/]EVENT[:MODES]=AMOUNT. Returns an array of struct limit. */
GArray *limits_parse(char *const *texts, GError **error);

bool limit_is_exceeded(const struct limit *limit, uint64_t old, uint64_t new);
/* Such as "0.5%". */
char *limit_amount_text(const struct limit *limit);

#endif
