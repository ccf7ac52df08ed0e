/* SPDX-License-Identifier: MIT */
/* The reference's saved state, after docs/formats.md. */
#ifndef TOOLS_PMUVM_FUZZ_REFERENCE_STATE_H
#define TOOLS_PMUVM_FUZZ_REFERENCE_STATE_H

#include "tools/pmuvm/fuzz/reference/reference.h"

#define REFERENCE_STATE_WORDS 256

/* Where the words are that have rules of their own; 0 if the state has none. */
struct reference_landmarks {
	size_t lbr_at_pmi, lbr_depth, ds_area, svm, configs;
};

struct reference_state {
	size_t length;
	uint64_t words[REFERENCE_STATE_WORDS];
	uint64_t free_bits[REFERENCE_STATE_WORDS]; /* those that may have either value */
	struct reference_landmarks at;
	size_t registers, registers_end;
};

void reference_save(const struct reference *ref, struct reference_state *state);

/* Is the state still valid with this value in one of its words? */
bool reference_state_may_hold(const struct reference *ref, const struct reference_state *state,
			      size_t index, uint64_t value);

#endif
