/* SPDX-License-Identifier: MIT */
/* Traces, as docs/formats.md describes them: one operation on a PMU a line. */
#ifndef VPMU_TRACE_TRACE_H
#define VPMU_TRACE_TRACE_H

#include "vpmu/precise.h"

#define VPMU_TRACE_VERSION  1
#define VPMU_TRACE_MAX_LINE 1024 /* not counting a comment */

enum vpmu_trace_kind {
	VPMU_TRACE_BLANK,
	VPMU_TRACE_HEADER,
	VPMU_TRACE_MODEL,
	VPMU_TRACE_WRITE,
	VPMU_TRACE_READ,
	VPMU_TRACE_RDPMC,
	VPMU_TRACE_CPUID,
	VPMU_TRACE_MODE,
	VPMU_TRACE_COUNT,
	VPMU_TRACE_BRANCH,
	VPMU_TRACE_IRQ,
	VPMU_TRACE_RESET,
	VPMU_TRACE_MIGRATE,

	/* What only a recording needs. */
	VPMU_TRACE_BATCH,   /* count ... at-once */
	VPMU_TRACE_READING, /* count ... counter=N; the target is the counter */
	VPMU_TRACE_REFILL,  /* the target is 1 at its end */

	VPMU_TRACE_SBI,	      /* the value is the function */
	VPMU_TRACE_SBI_EVENT, /* the target is its code */
	VPMU_TRACE_SVM,	      /* the target is an enum vpmu_svm */
	VPMU_TRACE_PRECISE,
};

enum vpmu_trace_check {
	VPMU_CHECK_NO_FAULT,
	VPMU_CHECK_FAULT, /* of any kind */
	VPMU_CHECK_TRAP,
	VPMU_CHECK_UNDEFINED,
	VPMU_CHECK_VALUE,
};

struct vpmu_trace_op {
	enum vpmu_trace_kind kind;
	uint32_t target; /* the register, RDPMC index, CPUID leaf or event */
	uint32_t subleaf;
	uint32_t cpuid_register;
	uint64_t value;			   /* what is written, or how many events */
	uint64_t counts[VPMU_EVENT_COUNT]; /* of a batch */
	uint64_t arguments[VPMU_SBI_ARGUMENTS];
	bool sets_mode;
	enum vpmu_mode mode;
	struct vpmu_branch branch; /* but for its to_mode */
	struct vpmu_precise_result precise;

	enum vpmu_trace_check check;
	uint64_t mask;
	uint64_t expected;
	int64_t expected_error; /* of an SBI call */

	char spec[VPMU_TRACE_MAX_LINE + 1];
};

/* By enum vpmu_branch_kind, then NULL. */
extern const char *const vpmu_trace_branch_kinds[];

/* By enum vpmu_svm, then NULL. */
extern const char *const vpmu_trace_svm_states[];

/* By enum vpmu_precise_outcome, then NULL. */
extern const char *const vpmu_trace_precise_outcomes[];

#define VPMU_TRACE_SBI_FUNCTIONS (VPMU_SBI_COUNTER_FW_READ_HI + 1)
#define VPMU_TRACE_SBI_ERRORS	 (1 - VPMU_SBI_ERR_NO_SHMEM)
#define VPMU_TRACE_MAX_SBI_LINE	 192

/* By enum vpmu_sbi_function, and by the negative of enum vpmu_sbi_error; then NULL. */
extern const char *const vpmu_trace_sbi_functions[VPMU_TRACE_SBI_FUNCTIONS + 1];
extern const char *const vpmu_trace_sbi_errors[VPMU_TRACE_SBI_ERRORS + 1];

/* The line for a call that vpmu_sbi() answered so, with no newline. */
void vpmu_trace_format_sbi(char line[VPMU_TRACE_MAX_SBI_LINE], uint64_t function,
			   const uint64_t arguments[VPMU_SBI_ARGUMENTS],
			   struct vpmu_sbi_result result);

/* Parses a line, less its ending. `pmu` names the registers; it is NULL before a model line. */
bool vpmu_trace_parse(const char *line, size_t length, const struct vpmu *pmu,
		      struct vpmu_trace_op *op, struct vpmu_error *error);

struct vpmu_trace_result {
	size_t checks;
	size_t failures;
	size_t line; /* the last one read */
};

/* Told of each check that fails, as "expected X, got Y". */
typedef void vpmu_trace_failure_fn(void *context, size_t line, const char *message);

/* Runs a trace on an exact source. Returns false at the first line that it cannot understand. */
bool vpmu_trace_replay(const char *text, size_t size, vpmu_trace_failure_fn *on_failure,
		       void *context, struct vpmu_trace_result *result, struct vpmu_error *error);

#endif
