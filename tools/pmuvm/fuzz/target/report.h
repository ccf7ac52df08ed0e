/* SPDX-License-Identifier: MIT */
/* What a run on a target has found, as text, as files and as JSON. */
#ifndef TOOLS_PMUVM_FUZZ_TARGET_REPORT_H
#define TOOLS_PMUVM_FUZZ_TARGET_REPORT_H

#include <stdio.h>

#include "tools/pmuvm/fuzz/target/runner.h"

#define TARGET_REPORT_VERSION 1

/* The differences that have one ID. */
struct finding {
	enum finding_status {
		FINDING_UNCONFIRMED, /* no new guest has shown it again */
		FINDING_NEW,
		FINDING_KNOWN,
		FINDING_CONSEQUENCE, /* of `cause` */
	} status;
	struct difference difference; /* at the last step */
	GArray *steps;		      /* of a new one */
	char *end;		      /* how the target hung or died */
	char *kernel;
	const struct finding *cause;
	uint64_t times_seen;
	uint64_t next_attempt; /* to confirm it, as a value of times_seen */
	double found_after;    /* in seconds, once it was shrunk */
};

struct report {
	const struct runner *runner;
	const char *command, *folder;
	uint64_t seed, cases;
	double seconds;
	GPtrArray *findings;
	GPtrArray *known_ids;
	FILE *text;
};

static inline const struct finding *first_cause(const struct finding *finding)
{
	while (finding->cause)
		finding = finding->cause;
	return finding;
}

void finding_free(gpointer opaque);
unsigned int report_count(const struct report *report, enum finding_status status);

/* Prints a new finding, and writes its text and kernel into the folder. */
bool report_finding(const struct report *report, struct finding *finding, GError **error);
void report_summary(const struct report *report);
void report_json(const struct report *report, FILE *out);

#endif
