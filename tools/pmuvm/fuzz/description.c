/* SPDX-License-Identifier: MIT */
/* Judges what a PMU says of itself, whatever its state: its specification, registers and IDs. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/pmuvm/fuzz/oracles.h"
#include "tools/pmuvm/fuzz/simulated_host.h"

#define A64(op1, crn, crm, op2) VPMU_ARM_SYSREG(3, op1, crn, crm, op2)
#define A32(crn, crm, op2)	VPMU_ARM_CP15(0, crn, crm, op2)

#define FIXED_EVENTS 3 /* which take the simulated host's counters */

static const struct model_facts {
	const char *name;
	const char *versions[5]; /* the default, then the others */
	unsigned int least_counters, default_counters, most_counters;
	bool has_fixed_counters;
	struct vpmu_register_range also_trapped[6]; /* beside the manual's registers */
} models[] = {
	[FUZZ_INTEL] = { "intel", { "5", "4", "3", "2" }, 2, 8, 8, true, { { 0 } } },
	[FUZZ_AMD] = { "amd", { "2", "1" }, 1, 6, 6, false, { { 0 } } },
	[FUZZ_ARMV8] = { "armv8",
			 { "3p5", "3p4", "3p1", "3" },
			 0,
			 6,
			 31,
			 true,
			 { { A64(0, 9, 14, 1), 6 },
			   { A64(3, 9, 12, 0), 24 },
			   { A64(3, 14, 8, 0), 64 },
			   { A32(9, 12, 0), 24 },
			   { A32(14, 8, 0), 64 } } },
	[FUZZ_RISCV] = { "riscv", { "2" }, 0, 8, 29, false, { { 0 } } },
};

/* Specifications */

static bool names_are_right(const struct fuzz_shape *shape)
{
	size_t index = 0;

	while (vpmu_model_name(index) &&
	       strcmp(vpmu_model_name(index), models[shape->model].name) != 0)
		index++;
	return vpmu_model_name(index) && !vpmu_model_name(VPMU_ARRAY_SIZE(models)) &&
	       !vpmu_event_name(VPMU_EVENT_COUNT);
}

static bool describes_itself(const struct fuzz_player *player, const char *spec,
			     const struct fuzz_shape *shape)
{
	return !strcmp(vpmu_spec(player->pmu), spec) &&
	       !strcmp(vpmu_model(player->pmu), models[shape->model].name) &&
	       vpmu_events(player->pmu) == shape->events &&
	       vpmu_branches_features(player->pmu) ==
		       (shape->lbr_depth ? shape->lbr_features | VPMU_BRANCHES_RECORDS : 0);
}

static uint64_t events_of_model(const struct fuzz_shape *shape)
{
	uint64_t events = shape->model == FUZZ_RISCV ? VPMU_BASIC_EVENTS : 0;

	if (shape->cpu)
		events = fuzz_events_of_cpu(shape->cpu);
	for (size_t i = 0; i < shape->code_count; i++)
		events |= VPMU_EVENT_BIT(shape->codes[i].event);
	return events & vpmu_low_bits(VPMU_EVENT_COUNT);
}

/* `counters` is what the PMU must have, or -1 if it must be refused. */
static bool makes(struct vpmu_source *source, const char *spec, const char *version, int counters)
{
	struct vpmu_error error = { 0 };
	struct vpmu *pmu = vpmu_create(spec, source, &error);
	struct fuzz_shape shape;
	char keys[64];
	bool right;

	if (!pmu)
		return counters < 0 && error.code == EINVAL && *error.message;
	snprintf(keys, sizeof(keys), ",version=%s,counters=%d,", version, counters);
	fuzz_read_shape(&shape, vpmu_spec(pmu));
	right = strstr(vpmu_spec(pmu), keys) &&
		shape.events == (events_of_model(&shape) & vpmu_source_events(source));
	vpmu_destroy(pmu);
	return right;
}

/* With one of the model's versions: each number of counters, and the default for this source. */
static bool takes_its_keys(struct vpmu_source *source, enum fuzz_model model,
			   unsigned int host_counters, struct dice *dice)
{
	const struct model_facts *facts = &models[model];
	const char *version = facts->versions[dice_roll(dice, 4)] ?: facts->versions[0];
	const bool four_or_six = model == FUZZ_AMD && !strcmp(version, "1");
	const unsigned int edges[] = { facts->least_counters - 1, facts->least_counters,
				       facts->most_counters, facts->most_counters + 1,
				       dice_roll(dice, 8) };
	const int usual = (int)vpmu_max(vpmu_min(facts->default_counters, host_counters),
					facts->least_counters);
	char spec[VPMU_MAX_SPEC];

	for (size_t i = 0; i < VPMU_ARRAY_SIZE(edges); i++) {
		const unsigned int n = edges[i];
		const bool valid = four_or_six ?
					   n == 4 || n == 6 :
					   n >= facts->least_counters && n <= facts->most_counters;

		snprintf(spec, sizeof(spec), "%s,version=%s,counters=%u", facts->name, version, n);
		if (!makes(source, spec, version, valid ? (int)n : -1))
			return false;
	}
	snprintf(spec, sizeof(spec), "%s,version=%s", facts->name, version);
	return makes(source, spec, version, four_or_six && usual != 6 ? 4 : usual) &&
	       makes(source, facts->name, facts->versions[0], usual);
}

/* An Intel one has only version 5, and Ice Lake its whole LBR or none. */
static bool takes_its_cpu(struct vpmu_source *source, const struct fuzz_shape *shape)
{
	static const char *const keys[] = { "", ",version=4", ",lbr=16", ",lbr-features=timed" };
	const struct model_facts *facts = &models[shape->model];
	char spec[VPMU_MAX_SPEC];

	for (size_t i = 0; shape->cpu && i < VPMU_ARRAY_SIZE(keys); i++) {
		const bool valid = !i || (i > 1 && shape->cpu->core == FUZZ_GOLDEN_COVE);

		snprintf(spec, sizeof(spec), "%s,cpu=%s%s", facts->name, shape->cpu->name, keys[i]);
		if (!makes(source, spec, facts->versions[0],
			   valid ? (int)facts->default_counters : -1))
			return false;
	}
	return true;
}

static bool fits_the_host(const struct fuzz_shape *shape, struct dice *dice)
{
	struct simulated_host host;
	const struct vpmu_source_config config = { .size = sizeof(config),
						   .kind = VPMU_SOURCE_PERF };
	const unsigned int counters = FIXED_EVENTS + 1 + dice_roll(dice, 5);
	struct vpmu_source *source;
	bool right;

	simulated_host_start(&host, shape, counters);
	source = vpmu_source_open_on(&host.ops, &config, NULL);
	right = source && vpmu_source_events(source) == SIMULATED_HOST_EVENTS &&
		strstr(vpmu_source_describe(source), "perf") &&
		takes_its_keys(source, shape->model,
			       counters - FIXED_EVENTS * models[shape->model].has_fixed_counters,
			       dice);
	vpmu_source_close(source);
	return right;
}

/* An exact source with some events offers just those. */
static bool fits_a_narrow_source(const struct fuzz_shape *shape, struct dice *dice)
{
	const struct vpmu_source_config config = {
		.size = sizeof(config),
		.events = 1 + dice_bits(dice) % vpmu_low_bits(VPMU_EVENT_COUNT)
	};
	const struct vpmu_source_config too_new = { .size = sizeof(config),
						    .events = VPMU_EVENT_BIT(VPMU_EVENT_COUNT) };
	struct vpmu_source *source = vpmu_source_open(&config, NULL);
	struct vpmu_error error = { 0 };
	const bool right = source && vpmu_source_events(source) == config.events &&
			   strstr(vpmu_source_describe(source), "exact") &&
			   takes_its_keys(source, shape->model, UINT32_MAX, dice) &&
			   !vpmu_source_open(&too_new, &error) && error.code == EINVAL;

	vpmu_source_close(source);
	return right;
}

/* With INV, an x86 counter needs cycles too, and the user is told if the source has none. */
static bool tells_of_missing_cycles(void)
{
	const uint32_t selector_0 = 0x186;
	const uint64_t cycles_without_instructions = 0x1c300c0;
	const struct vpmu_source_config config = {
		.size = sizeof(config), .events = VPMU_EVENT_BIT(VPMU_EVENT_INSTRUCTIONS)
	};
	struct fuzz_player player = { .source = vpmu_source_open(&config, NULL) };
	bool right;

	player.pmu = player.source ? vpmu_create("intel", player.source, NULL) : NULL;
	right = player.pmu &&
		vpmu_write(player.pmu, selector_0, cycles_without_instructions) == VPMU_ACCESS_OK &&
		vpmu_source_notice(player.source) && !vpmu_source_selected(player.source);
	fuzz_player_close(&player);
	return right;
}

/* Registers */

static bool is_in(const struct vpmu_register_range *ranges, size_t count, uint32_t reg)
{
	for (size_t i = 0; i < count; i++)
		if (reg - ranges[i].first < ranges[i].count)
			return true;
	return false;
}

static bool is_trapped_rightly(struct vpmu *pmu, const struct fuzz_shape *shape, uint32_t reg)
{
	const struct model_facts *facts = &models[shape->model];
	const struct vpmu_register_range *ranges = NULL;
	const size_t count = vpmu_register_ranges(pmu, &ranges);
	unsigned int index;
	const bool trapped = fuzz_find_register(shape, reg, &index) ||
			     is_in(facts->also_trapped, VPMU_ARRAY_SIZE(facts->also_trapped), reg);
	uint64_t value;

	return is_in(ranges, count, reg) == trapped &&
	       (vpmu_read(pmu, reg, &value) != VPMU_ACCESS_NOT_PMU) == trapped;
}

static bool ranges_are_right(struct vpmu *pmu, const struct fuzz_shape *shape)
{
	const struct vpmu_register_range *ranges = NULL;
	const size_t count = vpmu_register_ranges(pmu, &ranges);

	for (size_t i = 0; i < count; i++)
		for (uint32_t n = 0; n < ranges[i].count + 2; n++)
			if (!is_trapped_rightly(pmu, shape, ranges[i].first + n - 1))
				return false;
	for (size_t i = 0; i < shape->family_count; i++)
		if (!is_trapped_rightly(pmu, shape, shape->families[i].first))
			return false;
	return true;
}

static bool has_number(const struct vpmu *pmu, const struct fuzz_shape *shape,
		       const struct fuzz_family *family, unsigned int index)
{
	char name[VPMU_MAX_REGISTER_NAME];
	uint32_t reg = 0;

	if (family->count == 1)
		snprintf(name, sizeof(name), "%s", family->name);
	else
		snprintf(name, sizeof(name), "%s%u%s", family->name,
			 index + (shape->model == FUZZ_RISCV ? FUZZ_FIRST_HPM : 0), family->suffix);
	name[0] = (char)(isupper(name[0]) ? tolower(name[0]) : toupper(name[0]));
	if (index == family->count)
		return !vpmu_register_number(pmu, name, &reg) ||
		       reg != family->first + index * family->stride;
	return vpmu_register_number(pmu, name, &reg) &&
	       reg == family->first + index * family->stride;
}

/* A family's name with the index after its last does not name the next register. */
static bool numbers_are_right(const struct vpmu *pmu, const struct fuzz_shape *shape,
			      struct dice *dice)
{
	for (size_t i = 0; i < shape->family_count; i++) {
		const struct fuzz_family *family = &shape->families[i];

		if (!has_number(pmu, shape, family, dice_roll(dice, family->count)))
			return false;
		if (family->count > 1 && !has_number(pmu, shape, family, family->count))
			return false;
	}
	return true;
}

static bool decodes_arm_instructions(struct dice *dice)
{
	const uint32_t word = (uint32_t)dice_bits(dice);
	const uint32_t op1 = word & 7, crn = word >> 4 & 15, crm = word >> 8 & 15,
		       op2 = word >> 12 & 7;
	const uint32_t rt = word >> 16 & 15, wide_op1 = word >> 20 & 15;

	return vpmu_arm_sysreg_of(0xd5380000 | op1 << 16 | crn << 12 | crm << 8 | op2 << 5 | rt) ==
		       A64(op1, crn, crm, op2) &&
	       vpmu_arm_cp15_of(0xee100f10 | op1 << 21 | crn << 16 | rt << 12 | op2 << 5 | crm) ==
		       VPMU_ARM_CP15(op1, crn, crm, op2) &&
	       vpmu_arm_cp15_64_of(0xec500f00 | crn << 16 | rt << 12 | wide_op1 << 4 | crm) ==
		       VPMU_ARM_CP15_64(wide_op1, crm);
}

static bool refuses_other_models_calls(struct vpmu *pmu, const struct fuzz_shape *shape)
{
	static const uint64_t arguments[VPMU_SBI_ARGUMENTS];
	uint64_t value;

	return (fuzz_is_x86(shape) || vpmu_rdpmc(pmu, 0, &value) == VPMU_ACCESS_FAULT) &&
	       (shape->model == FUZZ_RISCV ||
		vpmu_sbi(pmu, VPMU_SBI_NUM_COUNTERS, arguments).error ==
			VPMU_SBI_ERR_NOT_SUPPORTED);
}

/* Identification. The host's bits are random, and then their opposites. */

static bool leaf_is_right(const struct vpmu *pmu, const struct fuzz_shape *shape, struct fuzz_op op,
			  uint32_t host)
{
	/* The word after the registers must be left alone. */
	uint32_t regs[] = { host, ~host, host, ~host, host };

	vpmu_cpuid(pmu, op.target, op.subleaf, regs);
	for (op.cpuid_register = 0; op.cpuid_register < 4; op.cpuid_register++) {
		uint32_t expected = op.cpuid_register % 2 ? ~host : host;

		if (fuzz_is_x86(shape))
			expected = (expected & ~reference_x86_cpuid_bits(shape, &op)) |
				   reference_x86_cpuid(shape, &op);
		if (regs[op.cpuid_register] != expected)
			return false;
	}
	return regs[4] == host;
}

static bool cpuid_is_right(const struct vpmu *pmu, const struct fuzz_shape *shape, uint32_t host)
{
	for (uint32_t leaf = 0; leaf < 0x28; leaf++) {
		for (uint32_t subleaf = 0; subleaf < 3; subleaf++) {
			const struct fuzz_op basic = { .target = leaf, .subleaf = subleaf };
			const struct fuzz_op extended = { .target = 0x80000000 + leaf,
							  .subleaf = subleaf };

			if (!leaf_is_right(pmu, shape, basic, host) ||
			    !leaf_is_right(pmu, shape, extended, host))
				return false;
		}
	}
	return true;
}

static bool arm_ids_are_right(const struct vpmu *pmu, uint64_t pmuver, uint64_t host)
{
	const uint64_t dfr0 = (host & ~UINT64_C(0xf000000)) | (pmuver == 1 ? 3 : pmuver) << 24;

	return vpmu_arm_id(pmu, A64(0, 0, 5, 0), host) ==
		       ((host & ~UINT64_C(0xf00)) | pmuver << 8) &&
	       vpmu_arm_id(pmu, A64(0, 0, 1, 2), host) == dfr0 &&
	       vpmu_arm_id(pmu, A32(0, 1, 2), host) == dfr0 &&
	       vpmu_arm_id(pmu, A64(0, 0, 5, 1), host) == host;
}

static bool identifies_itself(const struct vpmu *pmu, const struct fuzz_shape *shape, uint64_t host)
{
	return cpuid_is_right(pmu, shape, (uint32_t)host) && arm_ids_are_right(NULL, 0, host) &&
	       arm_ids_are_right(pmu, shape->model == FUZZ_ARMV8 ? fuzz_arm_pmuver(shape) : 0,
				 host);
}

enum fuzz_oracle fuzz_judge_description(const struct fuzz_case *test, struct dice *dice,
					size_t *index)
{
	const uint64_t host = dice_bits(dice);
	enum fuzz_oracle oracle = ORACLE_NONE;
	struct fuzz_player player;
	struct fuzz_shape shape;

	if (!fuzz_player_open(&player, test->spec, NULL))
		abort(); /* the specification has made a PMU before */
	fuzz_read_shape(&shape, test->spec);
	if (!names_are_right(&shape) ||
	    vpmu_source_events(player.source) !=
		    (shape.cpu ? VPMU_ALL_EVENTS : VPMU_BASIC_EVENTS) ||
	    !takes_its_cpu(player.source, &shape) ||
	    !describes_itself(&player, test->spec, &shape) ||
	    !takes_its_keys(player.source, shape.model, UINT32_MAX, dice) ||
	    !fits_the_host(&shape, dice) || !fits_a_narrow_source(&shape, dice))
		oracle = ORACLE_SPECIFICATION;
	else if (!ranges_are_right(player.pmu, &shape) ||
		 !numbers_are_right(player.pmu, &shape, dice) || !decodes_arm_instructions(dice) ||
		 !refuses_other_models_calls(player.pmu, &shape))
		oracle = ORACLE_REGISTER_MAP;
	else if (!identifies_itself(player.pmu, &shape, host) ||
		 !identifies_itself(player.pmu, &shape, ~host))
		oracle = ORACLE_IDENTIFICATION;
	else if (!tells_of_missing_cycles())
		oracle = ORACLE_NOTICES;
	else if (shape.model == FUZZ_INTEL && !fuzz_precise_sample_is_right(dice))
		oracle = ORACLE_PRECISE;
	fuzz_player_close(&player);
	return oracle;
}
