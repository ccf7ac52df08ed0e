/* SPDX-License-Identifier: MIT */
/* A case is a PMU's specification and an array of trace operations, each with its answer. */
#ifndef TOOLS_PMUVM_FUZZ_CASE_H
#define TOOLS_PMUVM_FUZZ_CASE_H

#include <stdio.h>

#include "vpmu/model.h"
#include "vpmu/trace/trace.h"

#define FUZZ_MAX_OPS 1024

/* A set of operations has a bit for each enum vpmu_trace_kind. */
#define FUZZ_KIND(kind) (1U << (kind))
#define FUZZ_ALL_KINDS	UINT32_MAX

struct fuzz_answer {
	enum vpmu_access access; /* VPMU_ACCESS_NOT_PMU for some neighbours of real registers */
	uint64_t value; /* of a read, RDPMC, CPUID, SBI call or irq; 1 if a sample was due */
	int64_t sbi_error;
};

struct fuzz_op {
	enum vpmu_trace_kind kind;
	uint32_t target; /* the register, RDPMC index, CPUID leaf, event, firmware event, mode, SVM
			    state or precise outcome; 1 for the end of a refill */
	uint32_t subleaf;
	uint32_t cpuid_register;
	uint64_t value; /* what is written, how many events, the SBI function, or a reload */
	uint64_t arguments[VPMU_SBI_ARGUMENTS];
	struct vpmu_branch branch; /* its to_mode holds from then on */
	struct fuzz_answer answer;
};

/* What a precise sample puts into the nth of its counters. */
static inline uint64_t fuzz_reload(const struct fuzz_op *op, unsigned int n)
{
	return op->value - n;
}

struct fuzz_case {
	char spec[VPMU_MAX_SPEC]; /* with every key written out */
	uint64_t salt;		  /* seeds the choices that the oracles make for themselves */
	size_t length;
	struct fuzz_op ops[FUZZ_MAX_OPS];
};

struct fuzz_recipe {
	const char *spec; /* as --pmu */
	bool vary_shape;  /* each case chooses the keys that `spec` leaves out */
	uint32_t kinds;	  /* the operations that may appear beside writes, if the model has them */
};

/*
 * The same recipe and seed make the same case. Fails only for a bad `spec`, which a real CPU is
 * unless VPMU_TRACE_PRECISE is among the kinds. No answer is set.
 */
bool fuzz_generate(struct fuzz_case *test, const struct fuzz_recipe *recipe, uint64_t seed,
		   struct vpmu_error *error);

/* The same with every choice read from `bytes`, for a coverage-guided fuzzer to mutate. */
bool fuzz_decode(struct fuzz_case *test, const struct fuzz_recipe *recipe, const uint8_t *bytes,
		 size_t size, struct vpmu_error *error);

/* Does the case still show the finding? Its answers are stale, and the predicate may set them. */
typedef bool fuzz_predicate(struct fuzz_case *test, void *context);

/* Drops operations and simplifies values while the predicate holds, for at most `tries` calls. */
void fuzz_shrink(struct fuzz_case *test, fuzz_predicate *still_fails, void *context,
		 unsigned int tries);

/* Writes the case as a trace whose checks are its answers. The caller checks the stream. */
void fuzz_write_trace(const struct fuzz_case *test, FILE *out);

/* A PMU on its own source, for running a case step by step. */
struct fuzz_player {
	struct vpmu_source *source;
	struct vpmu *pmu;
	enum vpmu_mode mode;
	const char *spec; /* of the PMU that a migration makes; NULL for vpmu_spec() */
};

/* On an exact source with every feature. On failure there is nothing to close. */
bool fuzz_player_open(struct fuzz_player *player, const char *spec, struct vpmu_error *error);
void fuzz_player_close(struct fuzz_player *player);

/* A migration whose state is refused answers with a fault, and leaves the PMU as it was. */
struct fuzz_answer fuzz_play(struct fuzz_player *player, const struct fuzz_op *op);

#endif
