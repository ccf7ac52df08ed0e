/* SPDX-License-Identifier: MIT */
/* An Arm target: its registers, how to discover it, and its cases. */
#include "tools/pmuvm/fuzz/target/arm.h"

#include "vpmu/vpmu.h"

#define EL0(crn, crm, op2) VPMU_ARM_SYSREG(3, 3, crn, crm, op2)
#define EL1(crn, crm, op2) VPMU_ARM_SYSREG(3, 0, crn, crm, op2)

extern const uint8_t target_arm64_guest[], target_arm64_guest_end[];

/* clang-format off */
static const struct field pmcr_fields[] = {
	{ "E", 0, 1 }, { "P", 1, 1 }, { "C", 2, 1 }, { "D", 3, 1 }, { "X", 4, 1 }, { "DP", 5, 1 },
	{ "LC", 6, 1 }, { "LP", 7, 1 }, { "N", 11, 5 }, { "IDCODE", 16, 8 }, { "IMP", 24, 8 }, { 0 }
};
static const struct field counter_bits[] = { { "P#", 0, 31 }, { "C", 31, 1 }, { 0 } };
static const struct field type_fields[] = {
	{ "evtCount", 0, 16 }, { "M", 26, 1 }, { "NSH", 27, 1 }, { "NSU", 28, 1 }, { "NSK", 29, 1 },
	{ "U", 30, 1 }, { "P", 31, 1 }, { 0 }
};
static const struct field user_fields[] = {
	{ "EN", 0, 1 }, { "SW", 1, 1 }, { "CR", 2, 1 }, { "ER", 3, 1 }, { 0 }
};
static const struct field select_fields[] = { { "SEL", 0, 5 }, { 0 } };

/* In the order of their roles. */
static const struct target_register registers[] = {
	{ "PMCR_EL0", EL0(9, 12, 0), 1, 1, PMCR, pmcr_fields },
	{ "PMCNTENSET_EL0", EL0(9, 12, 1), 1, 1, PMCNTENSET, counter_bits },
	{ "PMCNTENCLR_EL0", EL0(9, 12, 2), 1, 1, PMCNTENCLR, counter_bits },
	{ "PMOVSCLR_EL0", EL0(9, 12, 3), 1, 1, PMOVSCLR, counter_bits },
	{ "PMSWINC_EL0", EL0(9, 12, 4), 1, 1, PMSWINC, counter_bits },
	{ "PMSELR_EL0", EL0(9, 12, 5), 1, 1, PMSELR, select_fields },
	{ "PMCEID#_EL0", EL0(9, 12, 6), 2, 1, PMCEID, NULL },
	{ "PMCCNTR_EL0", EL0(9, 13, 0), 1, 1, PMCCNTR, NULL },
	{ "PMXEVTYPER_EL0", EL0(9, 13, 1), 1, 1, PMXEVTYPER, type_fields },
	{ "PMXEVCNTR_EL0", EL0(9, 13, 2), 1, 1, PMXEVCNTR, NULL },
	{ "PMUSERENR_EL0", EL0(9, 14, 0), 1, 1, PMUSERENR, user_fields },
	{ "PMINTENSET_EL1", EL1(9, 14, 1), 1, 1, PMINTENSET, counter_bits },
	{ "PMINTENCLR_EL1", EL1(9, 14, 2), 1, 1, PMINTENCLR, counter_bits },
	{ "PMOVSSET_EL0", EL0(9, 14, 3), 1, 1, PMOVSSET, counter_bits },
	{ "PMMIR_EL1", EL1(9, 14, 6), 1, 1, PMMIR, NULL },
	{ "PMCCFILTR_EL0", EL0(14, 15, 7), 1, 1, PMCCFILTR, type_fields },
	{ "PMEVCNTR#_EL0", EL0(14, 8, 0), 31, 1, PMEVCNTR, NULL },
	{ "PMEVTYPER#_EL0", EL0(14, 12, 0), 31, 1, PMEVTYPER, type_fields },
	{ "ID_AA64DFR0_EL1", ARM_ID_AA64DFR0, 1, 1, ARM_ROLES, NULL },
	{ "ID_AA64PFR0_EL1", ARM_ID_AA64PFR0, 1, 1, ARM_ROLES, NULL },
	{ "CurrentEL", ARM_CURRENT_EL, 1, 1, ARM_ROLES, NULL },
	{ 0 }
};
/* clang-format on */

static uint32_t reg(enum arm_role role)
{
	return registers[role].first;
}

static uint32_t count_register(unsigned int counter)
{
	return counter == CYCLE_COUNTER ? reg(PMCCNTR) : reg(PMEVCNTR) + counter;
}

/* PMCCFILTR_EL0 is where PMEVTYPER31_EL0 would be. */
static uint32_t type_register(unsigned int counter)
{
	return reg(PMEVTYPER) + counter;
}

/* Discovery */

static void discover(struct builder *builder, unsigned int round)
{
	if (round == 0) {
		add_read(builder, ARM_CURRENT_EL);
		add_read(builder, ARM_ID_AA64DFR0);
		add_read(builder, ARM_ID_AA64PFR0);
		add_read(builder, reg(PMCR));
		add_read(builder, reg(PMCEID));
		add_read(builder, reg(PMCEID) + 1);
	}
}

static bool learn(struct target_pmu *pmu, unsigned int round, const struct target_result *results,
		  GError **error)
{
	static const char *const versions[16] = { [1] = "PMUv3", [4] = "PMUv3p1", "PMUv3p4",
						  "PMUv3p5",	 "PMUv3p7",	  "PMUv3p8",
						  "PMUv3p9" };

	pmu->version = results[1].value >> 8 & 0xf;
	if (results[0].value == 3)
		return fail(error,
			    "the target starts its guest in EL3; have it start in EL1 or EL2");
	if (!pmu->version || pmu->version == 0xf)
		return fail(
			error,
			"the target's guest has no PMUv3 (ID_AA64DFR0_EL1.PMUVer is %u); turn its PMU on",
			pmu->version);
	g_strlcpy(pmu->version_name, versions[pmu->version] ?: "a later PMUv3",
		  sizeof(pmu->version_name));
	pmu->arm.has_aarch32 = (results[2].value & 0xf) == 2;
	pmu->arm.pmcr = results[3].value;
	pmu->arm.pmceid[0] = results[4].value;
	pmu->arm.pmceid[1] = results[5].value;
	add_counters(pmu, vpmu_low_bits(pmu->arm.pmcr >> 11 & 0x1f),
		     pmu->version >= PMUV3P5 ? 64 : 32);
	add_counters(pmu, VPMU_BIT(CYCLE_COUNTER), 64);
	for (uint64_t code = 0; code < COMMON_EVENTS; code++)
		pmu->events |= VPMU_BIT(arm_event_class(pmu, code));
	return true;
}

/* Cases */

static void add_setup(struct builder *builder)
{
	add_write(builder, reg(PMCNTENCLR), UINT32_MAX);
	add_write(builder, reg(PMCR), VPMU_BIT(PMCR_P) | VPMU_BIT(PMCR_C));
	add_write(builder, reg(PMINTENCLR), UINT32_MAX);
	add_write(builder, reg(PMOVSCLR), UINT32_MAX);
	add_write(builder, reg(PMUSERENR), 0);
	add_write(builder, reg(PMSELR), 0);
	for (uint64_t left = builder->pmu->counters; left;)
		add_write(builder, type_register(vpmu_take_bit(&left)), 0);
}

static void add_inspection(struct builder *builder)
{
	static const enum arm_role roles[] = { PMCR,	  PMCNTENSET, PMINTENSET,
					       PMUSERENR, PMSELR,     PMOVSSET };

	add_read(builder, reg(PMOVSSET)); /* first too, since reading a counter may update it */
	for (uint64_t left = builder->pmu->counters; left;) {
		const unsigned int counter = vpmu_take_bit(&left);

		add_read(builder, type_register(counter));
		add_read(builder, count_register(counter));
	}
	for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
		add_read(builder, reg(roles[i]));
}

static uint64_t random_type(struct builder *builder, unsigned int counter)
{
	static const enum arm_event events[] = { SW_INCR,      SW_INCR,	     SW_INCR,	CPU_CYCLES,
						 INST_RETIRED, INST_RETIRED, BR_RETIRED };
	struct dice *dice = &builder->dice;
	uint64_t type = DICE_PICK(dice, events);

	if (dice_one_in(dice, counter % 2 ? 4 : 30))
		type = CHAIN;
	else if (dice_one_in(dice, 10))
		type = dice_roll(dice, COMMON_EVENTS);
	if (counter == CYCLE_COUNTER)
		type = 0;
	if (dice_one_in(dice, 2))
		type |= (uint64_t)dice_roll(dice, 4) << PMEVTYPER_U;
	return dice_one_in(dice, 20) ? type ^ VPMU_BIT(dice_roll(dice, 32)) : type;
}

static uint64_t random_pmcr(struct dice *dice)
{
	uint64_t pmcr = !dice_one_in(dice, 3);

	for (unsigned int bit = PMCR_P; bit <= PMCR_LP; bit++)
		pmcr |= (uint64_t)dice_one_in(dice, bit >= PMCR_LC ? 3 : 8) << bit;
	return dice_one_in(dice, 8) ? pmcr | (dice_bits(dice) & 0xfffff800) : pmcr;
}

static uint64_t random_value(struct builder *builder, enum arm_role role, unsigned int counter)
{
	struct dice *dice = &builder->dice;

	switch (role) {
	case PMCR:
		return random_pmcr(dice);
	case PMSELR:
		return dice_one_in(dice, 16) ? dice_roll(dice, 32) : counter;
	case PMUSERENR:
		return dice_roll(dice, 16);
	case PMCCNTR:
	case PMEVCNTR:
	case PMXEVCNTR:
		return random_count(builder, dice_one_in(dice, 8) || role == PMCCNTR ?
						     64 :
						     builder->pmu->widths[counter]);
	case PMCCFILTR:
		return random_type(builder, CYCLE_COUNTER);
	case PMEVTYPER:
	case PMXEVTYPER:
		return random_type(builder, counter);
	default:
		return dice_one_in(dice, 10) ? (uint32_t)dice_bits(dice) :
					       random_counter_set(builder);
	}
}

static void add_access(struct builder *builder)
{
	struct dice *dice = &builder->dice;
	const enum arm_role role = dice_one_in(dice, 8) ? PMCR : dice_roll(dice, ARM_ROLES);
	const unsigned int counter = random_favourite(builder);
	const unsigned int index = dice_one_in(dice, 30) ? dice_roll(dice, 32) : counter;
	const uint32_t number = reg(role) + index % registers[role].count;
	const bool writes =
		role == PMCEID || role == PMMIR ? dice_one_in(dice, 4) : !dice_one_in(dice, 3);
	struct target_step *step =
		writes ? add_write(builder, number, random_value(builder, role, counter)) :
			 add_read(builder, number);

	step->user = dice_one_in(dice, 4);
	if (writes && dice_one_in(dice, 3))
		add_step(builder, ACTION_INTERRUPT, 0, 0);
	if (writes && dice_one_in(dice, 4))
		add_read(builder, number);
}

static void add_counter_start(struct builder *builder, unsigned int counter)
{
	add_write(builder, type_register(counter), random_type(builder, counter));
	add_write(builder, count_register(counter),
		  random_count(builder, builder->pmu->widths[counter]));
	add_write(builder, reg(PMCNTENSET), VPMU_BIT(counter));
	if (dice_one_in(&builder->dice, 2))
		add_write(builder, reg(PMINTENSET), VPMU_BIT(counter));
	if (dice_one_in(&builder->dice, 2))
		add_write(builder, reg(PMCR), random_pmcr(&builder->dice) | VPMU_BIT(PMCR_E));
}

/* Changes what the interrupt's level depends on, and reads it each time. */
static void add_level_changes(struct builder *builder)
{
	static const enum arm_role roles[] = { PMCR,	   PMCR,     PMINTENSET, PMINTENSET,
					       PMINTENCLR, PMOVSSET, PMOVSSET,	 PMOVSCLR };

	do {
		const enum arm_role role = DICE_PICK(&builder->dice, roles);

		add_write(builder, reg(role), random_value(builder, role, 0));
		add_step(builder, ACTION_INTERRUPT, 0, 0);
	} while (!dice_one_in(&builder->dice, 3));
}

/* An even counter that is about to carry into the next. */
static void add_chain(struct builder *builder, unsigned int even)
{
	add_write(builder, type_register(even), SW_INCR);
	add_write(builder, type_register(even + 1), CHAIN);
	add_write(builder, count_register(even), UINT32_MAX - dice_roll(&builder->dice, 2));
	add_write(builder, count_register(even + 1), random_count(builder, 32));
	add_write(builder, reg(PMCNTENSET), UINT64_C(3) << even);
	add_write(builder, reg(PMSWINC), VPMU_BIT(even));
	add_read(builder, count_register(even + 1));
}

static void add_random(struct builder *builder)
{
	const unsigned int counter = random_favourite(builder);

	switch (dice_roll(&builder->dice, 16)) {
	case 0:
	case 1:
		add_counter_start(builder, counter);
		break;
	case 2:
	case 3:
		add_random_run(builder);
		break;
	case 4:
	case 5:
		add_write(builder, reg(PMSWINC), random_counter_set(builder));
		break;
	case 6:
		add_read(builder, count_register(counter));
		break;
	case 7:
		add_step(builder, ACTION_INTERRUPT, 0, 0);
		add_read(builder, reg(PMOVSSET));
		break;
	case 8:
		add_level_changes(builder);
		break;
	case 9:
		if (counter / 2 != CYCLE_COUNTER / 2 &&
		    has_bit(builder->pmu->counters, counter | 1) && dice_one_in(&builder->dice, 3))
			add_chain(builder, counter & ~1U);
		break;
	default:
		add_access(builder);
		break;
	}
}

const struct target_model armv8_target_model = {
	.name = "armv8",
	.guest = target_arm64_guest,
	.guest_end = target_arm64_guest_end,
	.compiler_package = "gcc-aarch64-linux-gnu",
	.registers = registers,
	.fault_name = "UNDEFINED",
	.kernel_mode = "EL1",
	.user_mode = "EL0",
	.discover = discover,
	.learn = learn,
	.add_setup = add_setup,
	.add_inspection = add_inspection,
	.add_random = add_random,
	.count = arm_count,
	.judge = arm_judge,
};
