/* SPDX-License-Identifier: MIT */
/* What the models share: finding registers, and building cases. */
#include "tools/pmuvm/fuzz/target/model.h"

#define RANDOM_STEPS	  90
#define TURNS_OF_TWO_CPUS 4

const struct target_register *find_register(const struct target_model *model, uint32_t reg,
					    unsigned int *index)
{
	for (const struct target_register *row = model->registers; row->name; row++) {
		const uint32_t offset = reg - row->first;

		*index = offset / row->stride;
		if (*index < row->count && !(offset % row->stride))
			return row;
	}
	return NULL;
}

void add_counters(struct target_pmu *pmu, uint64_t counters, unsigned int width)
{
	pmu->counters |= counters;
	while (counters)
		pmu->widths[vpmu_take_bit(&counters)] = (uint8_t)width;
}

GArray *steps_new(void)
{
	return g_array_new(false, true, sizeof(struct target_step));
}

GArray *steps_prefix(const GArray *steps, unsigned int length)
{
	return g_array_append_vals(steps_new(), steps->data, length);
}

unsigned int steps_cpus(const GArray *steps)
{
	for (unsigned int i = 0; i < steps->len; i++)
		if (step_at(steps, i)->cpu)
			return TARGET_MAX_CPUS;
	return 1;
}

struct target_step *add_step(struct builder *builder, enum target_action action, uint32_t reg,
			     uint64_t operand)
{
	const struct target_step step = {
		.action = (uint8_t)action, .cpu = builder->cpu, .reg = reg, .operands = { operand }
	};

	g_array_append_val(builder->steps, step);
	return step_at(builder->steps, builder->steps->len - 1);
}

struct target_step *add_read(struct builder *builder, uint32_t reg)
{
	return add_step(builder, ACTION_READ, reg, 0);
}

struct target_step *add_write(struct builder *builder, uint32_t reg, uint64_t value)
{
	return add_step(builder, ACTION_WRITE, reg, value);
}

void add_random_run(struct builder *builder)
{
	static const uint64_t lengths[] = { 100, 2000, 20000, 20000 };
	struct target_step *step =
		add_step(builder, ACTION_RUN, 0, DICE_PICK(&builder->dice, lengths));

	step->user = dice_one_in(&builder->dice, 2);
}

unsigned int random_member(struct builder *builder, uint64_t set)
{
	for (uint32_t skip = dice_roll(&builder->dice, __builtin_popcountll(set)); skip; skip--)
		set &= set - 1;
	return vpmu_take_bit(&set);
}

unsigned int random_favourite(struct builder *builder)
{
	return DICE_PICK(&builder->dice, builder->favourites);
}

uint64_t random_counter_set(struct builder *builder)
{
	uint64_t set = 0;

	if (dice_one_in(&builder->dice, 6))
		return builder->pmu->counters;
	do
		set |= VPMU_BIT(random_favourite(builder));
	while (dice_one_in(&builder->dice, 2));
	return set;
}

uint64_t random_count(struct builder *builder, unsigned int width)
{
	static const uint64_t distances[] = { 1, 1, 1, 2, 3, 16, 200, 1500, 30000 };
	struct dice *dice = &builder->dice;
	const uint64_t distance = DICE_PICK(dice, distances);

	switch (dice_roll(dice, 10)) {
	case 0:
		return 0;
	case 1:
		return dice_bits(dice) & vpmu_low_bits(width);
	case 2:
		return (VPMU_BIT(dice_one_in(dice, 2) ? 31 : width - 1) - distance);
	case 3:
	case 4:
		return (uint32_t)-distance;
	default:
		return -distance & vpmu_low_bits(width);
	}
}

GArray *generate_setup(const struct target_pmu *pmu, unsigned int cpus)
{
	struct builder builder = { .pmu = pmu, .steps = steps_new() };

	for (; builder.cpu < cpus; builder.cpu++)
		pmu->model->add_setup(&builder);
	return builder.steps;
}

/* CPUs take few turns, since a host that runs one at a time is slow to change between them. */
GArray *generate_case(const struct target_pmu *pmu, uint64_t seed, bool uses_second_cpu)
{
	const unsigned int cpus = uses_second_cpu ? pmu->cpus : 1;
	const unsigned int turns = cpus > 1 ? TURNS_OF_TWO_CPUS : 1;
	struct builder builder = { .pmu = pmu,
				   .steps = generate_setup(pmu, cpus),
				   .dice = { seed } };

	for (size_t i = 0; i < G_N_ELEMENTS(builder.favourites); i++)
		builder.favourites[i] = random_member(&builder, pmu->counters);
	if (has_bit(pmu->counters, builder.favourites[0] ^ 1)) /* a pair, which may chain */
		builder.favourites[1] = builder.favourites[0] ^ 1;
	for (unsigned int turn = 1; turn <= turns; turn++) {
		const unsigned int end = builder.steps->len + RANDOM_STEPS / turns;

		builder.cpu = (uint8_t)(turn % cpus);
		while (builder.steps->len < end)
			pmu->model->add_random(&builder);
		if (turn + cpus > turns)
			pmu->model->add_inspection(&builder);
	}
	return builder.steps;
}
