/* SPDX-License-Identifier: MIT */
/* The rules that a target can break. Users' files of known findings hold their names. */
#ifndef TOOLS_PMUVM_FUZZ_TARGET_RULES_H
#define TOOLS_PMUVM_FUZZ_TARGET_RULES_H

#include <stdbool.h>

/* A difference may be explained by one of an earlier rule. */
enum rule {
	/* These four explain a count. The last that has applied since it was known is blamed. */
	RULE_COUNTER_VALUE,
	RULE_COUNTER_STOPPED,
	RULE_COUNTER_FILTER,
	RULE_COUNTING,

	RULE_ACCESS,
	RULE_NO_ACCESS,
	RULE_USER_ACCESS,
	RULE_RESERVED_BITS,
	RULE_REGISTER_VALUE,
	RULE_READ_ONLY_VALUE,
	RULE_OVERFLOW_MISSING,
	RULE_OVERFLOW_SPURIOUS,
	RULE_INTERRUPT_LEVEL,
	RULE_INTERRUPT_MISSING,
	RULE_INTERRUPT_SPURIOUS,
	RULE_INTERRUPT_MASK,
	RULE_FREEZE,
	RULE_SBI_SUCCESS,
	RULE_SBI_INVALID,
	RULE_SBI_ALREADY,
	RULE_SBI_MATCH,
	RULE_HANG,
	RULE_DEATH,
	RULE_COUNT
};

struct rule_description {
	const char *name, *text;
	bool may_be_late; /* it is broken only if waiting does not help */
};

extern const struct rule_description rules[RULE_COUNT];

static inline bool rule_is_fatal(enum rule rule)
{
	return rule == RULE_HANG || rule == RULE_DEATH;
}

#endif
