/* SPDX-License-Identifier: MIT */
/*
 * Saved PMU state. What is refused changes nothing. What is taken has no reserved bit, runs on, and
 * is at every point a state that can be restored.
 */
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/target.h"
#include "tools/pmuvm/fuzz/case.h"
#include "tools/pmuvm/fuzz/manual.h"

#define MAX_STATE_SIZE 4096
#define OPS_AFTERWARDS 64

static const char *const specs[] = {
	"intel,lbr=8",
	"intel,version=2,counters=2,lbr=16,lbr-features=none,events=cycles",
	"intel,version=4,lbr=off",
	"intel,cpu=icelake",
	"intel,cpu=sapphirerapids,lbr=8",
	"amd",
	"amd,version=1,counters=4",
	"armv8",
	"armv8,version=3,counters=31",
	"riscv",
	"riscv,counters=29,events=cycles+calls",
};

struct state {
	size_t size;
	uint8_t bytes[MAX_STATE_SIZE];
};

/* For each specification, traffic and a PMU that has had it. */
static struct subject {
	struct fuzz_case traffic;
	struct fuzz_shape shape;
	struct fuzz_player player;
	struct state busy;
} subjects[G_N_ELEMENTS(specs)];

static void save(struct subject *subject, struct state *state)
{
	state->size = vpmu_save(subject->player.pmu, state->bytes, sizeof(state->bytes));
	g_assert_true(state->size <= sizeof(state->bytes));
}

static void restore(struct subject *subject, const struct state *state)
{
	g_assert_true(vpmu_restore(subject->player.pmu, state->bytes, state->size, NULL));
}

static void expect_state(struct subject *subject, const struct state *expected)
{
	struct state now;

	save(subject, &now);
	g_assert_true(now.size == expected->size && !memcmp(now.bytes, expected->bytes, now.size));
}

static void play(struct subject *subject, size_t count)
{
	for (size_t i = 0; i < count && i < subject->traffic.length; i++)
		fuzz_play(&subject->player, &subject->traffic.ops[i]);
	fuzz_play(&subject->player, &(struct fuzz_op){ .kind = VPMU_TRACE_MODE });
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const uint32_t kinds = ~(FUZZ_KIND(VPMU_TRACE_RESET) | FUZZ_KIND(VPMU_TRACE_MIGRATE));

	for (size_t i = 0; i < G_N_ELEMENTS(specs); i++) {
		struct subject *subject = &subjects[i];

		g_assert_true(fuzz_generate(&subject->traffic,
					    &(struct fuzz_recipe){ specs[i], false, kinds }, i,
					    NULL));
		g_assert_true(fuzz_player_open(&subject->player, specs[i], NULL));
		fuzz_read_shape(&subject->shape, subject->traffic.spec);
		play(subject, FUZZ_MAX_OPS);
		save(subject, &subject->busy);
		offer_seed(subject->busy.bytes, subject->busy.size);
	}
	return 0;
}

static void check_reserved_bits(void *opaque, const char *name, uint32_t reg, uint64_t value)
{
	const struct fuzz_shape *shape = opaque;
	unsigned int index;

	if (value & ~shape->bits[fuzz_find_register(shape, reg, &index)->role]) {
		fprintf(stderr, "%s has a reserved bit set\n", name);
		abort();
	}
}

static void offer(struct subject *subject, const uint8_t *data, size_t size)
{
	struct vpmu_error error = { 0 };
	struct state later;

	if (!vpmu_restore(subject->player.pmu, data, size, &error)) {
		g_assert_true(error.code && *error.message);
		expect_state(subject, &subject->busy);
		return;
	}
	vpmu_list_registers(subject->player.pmu, check_reserved_bits, &subject->shape);
	play(subject, OPS_AFTERWARDS);
	save(subject, &later);
	restore(subject, &later);
	expect_state(subject, &later);
	restore(subject, &subject->busy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < G_N_ELEMENTS(specs); i++)
		offer(&subjects[i], data, size);
	return 0;
}
