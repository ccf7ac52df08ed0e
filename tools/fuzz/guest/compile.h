/* SPDX-License-Identifier: MIT */
/* Turns cases into the guest's steps, and takes each step on the model to learn its answer. */
#ifndef TOOLS_FUZZ_GUEST_COMPILE_H
#define TOOLS_FUZZ_GUEST_COMPILE_H

#include "tools/fuzz/case.h"
#include "tools/fuzz/guest/program.h"
#include "tools/fuzz/manual.h"
#include "vmm/image.h"

#define GUEST_KINDS                                                                               \
	(FUZZ_KIND(VPMU_TRACE_WRITE) | FUZZ_KIND(VPMU_TRACE_READ) | FUZZ_KIND(VPMU_TRACE_RDPMC) | \
	 FUZZ_KIND(VPMU_TRACE_CPUID) | FUZZ_KIND(VPMU_TRACE_COUNT) | FUZZ_KIND(VPMU_TRACE_IRQ))

struct compiler {
	struct fuzz_player model;
	struct fuzz_shape shape;
	bool exact; /* the guest will run where every event is counted, with no skid */
	bool accessed;
	GArray *steps;
	uint64_t faults, pmis;
};

static inline bool is_arm(const struct compiler *compiler)
{
	return compiler->shape.model == FUZZ_ARMV8;
}

/* The specification is a case's. */
void compiler_open(struct compiler *compiler, const char *spec, bool exact);
void compiler_close(struct compiler *compiler);

/* The case goes on from where the last one left the PMU. */
void compile_case(struct compiler *compiler, const struct fuzz_case *test, bool by_nmi);

/* Only if pmuvm was built with a cross compiler at hand. */
bool has_arm64_guest(void);

/* A kernel that takes the steps; NULL if there are too many. */
struct image *compiler_link(const struct compiler *compiler);

#endif
