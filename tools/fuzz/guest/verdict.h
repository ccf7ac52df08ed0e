/* SPDX-License-Identifier: MIT */
/* What each architecture's guest gives verdict.c. */
#ifndef TOOLS_FUZZ_GUEST_VERDICT_H
#define TOOLS_FUZZ_GUEST_VERDICT_H

#include "tests/guests/runtime/guest.h"
#include "tools/fuzz/guest/program.h"

enum outcome {
	DONE,
	REFUSED, /* with the exception that the manual names */
	OTHER_EXCEPTION,
};

enum outcome take_step(const struct step *step, uint64_t *value);

#endif
