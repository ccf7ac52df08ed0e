/* SPDX-License-Identifier: MIT */
/* The models, under the oracles of `pmuvm fuzz`. An input is the generator's choices. */
#include <stdlib.h>

#include "tests/fuzz/target.h"
#include "tools/pmuvm/fuzz/dice.h"
#include "tools/pmuvm/fuzz/oracles.h"

#define SEED_WORDS 128
#define SEEDS	   48

/* A case needs some hundreds of choices before anything overflows. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	struct dice dice = { 0 };
	uint64_t words[SEED_WORDS];

	for (int i = 0; i < SEEDS; i++) {
		for (int word = 0; word < SEED_WORDS; word++)
			words[word] = dice_bits(&dice);
		offer_seed(words, sizeof(words));
	}
	return 0;
}

static const char *model_at(uint64_t number)
{
	size_t count = 1;

	while (vpmu_model_name(count))
		count++;
	return vpmu_model_name(number % count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct fuzz_case test;
	struct input input = { data, size };
	const struct fuzz_recipe recipe = { model_at(input_number(&input, 1)), true,
					    FUZZ_ALL_KINDS };
	struct fuzz_finding finding;

	if (!fuzz_decode(&test, &recipe, input.data, input.size, NULL))
		abort();
	if (fuzz_check(&test, &finding, &(struct fuzz_tally){ 0 })) {
		test.length = finding.index + 1;
		fprintf(stderr, "# %s.\n", fuzz_oracle_complaint(finding.oracle));
		fuzz_write_trace(&test, stderr);
		abort();
	}
	return 0;
}
