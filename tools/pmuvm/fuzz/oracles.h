/* SPDX-License-Identifier: MIT */
/* Judges a model's answers to a case. */
#ifndef TOOLS_PMUVM_FUZZ_ORACLES_H
#define TOOLS_PMUVM_FUZZ_ORACLES_H

#include "tools/pmuvm/fuzz/case.h"
#include "tools/pmuvm/fuzz/dice.h"
#include "tools/pmuvm/fuzz/reference/reference.h"

enum fuzz_oracle {
	ORACLE_NONE,
	ORACLE_REFERENCE,
	ORACLE_SINGLE_EVENTS,
	ORACLE_MIGRATION,
	ORACLE_FAULTING_WRITE,
	ORACLE_BYSTANDERS,
	ORACLE_RESERVED_BITS,
	ORACLE_INTERRUPT_STATUS,
	ORACLE_BRANCH_QUERIES, /* from here to ORACLE_METER, a trace cannot show the finding */
	ORACLE_BUDGET,
	ORACLE_SELECTED,
	ORACLE_NOTICES,
	ORACLE_STATISTICS,
	ORACLE_REGISTER_LIST,
	ORACLE_SAVED_STATE,
	ORACLE_RESTORE,
	ORACLE_SPECIFICATION,
	ORACLE_REGISTER_MAP,
	ORACLE_IDENTIFICATION,
	ORACLE_PRECISE,
	ORACLE_TRACE,
	ORACLE_HOST_COUNTS,
	ORACLE_HOST_SIGNAL,
	ORACLE_HOST_DESCRIPTORS,
	ORACLE_HOST_REQUESTS,
	ORACLE_METER,
	ORACLE_CRASH, /* these two are for whoever watches the process */
	ORACLE_HANG,
};

struct fuzz_finding {
	enum fuzz_oracle oracle;
	size_t index; /* of the operation; kept up to date, so that it outlives a crash */
};

/* What cases have reached. For each family of registers, a bit for each member. */
struct fuzz_tally {
	uint64_t operations, interrupts;
	uint32_t accessed[FUZZ_MAX_FAMILIES], faulted[FUZZ_MAX_FAMILIES];
};

/* What is wrong, in a few words. */
const char *fuzz_oracle_complaint(enum fuzz_oracle oracle);

/* Would `pmuvm replay` fail on the trace of such a finding? */
static inline bool fuzz_oracle_replays(enum fuzz_oracle oracle)
{
	return oracle != ORACLE_BYSTANDERS &&
	       (oracle < ORACLE_BRANCH_QUERIES || oracle > ORACLE_METER);
}

/*
 * Runs the case up to its first finding, and returns whether there is one. Sets the answers to the
 * model's on the exact source, but that of the finding's operation to what it should have been.
 * The case's salt chooses which of the slower oracles judge it.
 */
bool fuzz_check(struct fuzz_case *test, struct fuzz_finding *finding, struct fuzz_tally *tally);

/* The rest is for the oracles' own files. */

/* To a guest, a register that is not the PMU's is one more that faults. */
static inline bool fuzz_answers_agree(struct fuzz_answer a, struct fuzz_answer b)
{
	return a.value == b.value && a.sbi_error == b.sbi_error &&
	       (a.access == VPMU_ACCESS_OK) == (b.access == VPMU_ACCESS_OK) &&
	       (a.access == VPMU_ACCESS_TRAP) == (b.access == VPMU_ACCESS_TRAP);
}

/* Dice for one operation, which roll the same when shrinking has dropped others. */
static inline struct dice fuzz_dice_for(uint64_t salt, const struct fuzz_op *op)
{
	return (struct dice){ .state = salt + op->value * 0x10001 + ((uint64_t)op->target << 8) +
				       op->kind };
}

#define FUZZ_NAMED_EVENTS 16 /* that get a notice each */

/* What the source has told of, which it does only once. */
struct fuzz_notices {
	bool level_2, no_latency, lost_sample;
	size_t count;
	uint64_t codes[FUZZ_NAMED_EVENTS + 1]; /* of unavailable events */
};

/* queries.c: what a VMM may ask between two operations. The reference has had the same ones. */
enum fuzz_oracle fuzz_judge_queries(const struct fuzz_player *player, const struct reference *ref,
				    struct fuzz_notices *notices, struct dice *dice);

/* saved_state.c */
enum fuzz_oracle fuzz_judge_saved_state(const struct fuzz_player *player,
					const struct reference *ref, struct dice *dice);

/* These run a PMU or a meter of their own, and keep `index` at the operation that they play. */
typedef enum fuzz_oracle fuzz_pass(const struct fuzz_case *test, struct dice *dice, size_t *index);
fuzz_pass fuzz_judge_description;				     /* description.c */
fuzz_pass fuzz_judge_trace;					     /* recording.c */
fuzz_pass fuzz_judge_perf, fuzz_judge_clock, fuzz_judge_late_notice; /* host_sources.c */
fuzz_pass fuzz_judge_meter;					     /* meters.c */

/* precise.c */
bool fuzz_precise_sample_is_right(struct dice *dice);

#endif
