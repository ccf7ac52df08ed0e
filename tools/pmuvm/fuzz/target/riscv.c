/* SPDX-License-Identifier: MIT */
/* A RISC-V target: its CSRs and calls, how to discover it, and its cases. */
#include "tools/pmuvm/fuzz/target/riscv.h"

#define UNDEFINED_FUNCTION 0x7f
#define COUNTERS_OF_A_KIND 3

enum {
	GET_SPEC_VERSION,
	PROBE_EXTENSION = 3
};

extern const uint8_t target_riscv64_guest[], target_riscv64_guest_end[];

/* clang-format off */
static const struct field counter_bits[] = { { "counter#", 0, 32 }, { 0 } };
static const struct field sip_fields[] = { { "LCOFIP", LCOFIP, 1 }, { 0 } };
static const struct field config_flags[] = {
	{ "SKIP_MATCH", 0, 1 }, { "CLEAR_VALUE", 1, 1 }, { "AUTO_START", 2, 1 },
	{ "SET_UINH", 5, 1 }, { "SET_SINH", 6, 1 }, { 0 }
};
static const struct field start_flags[] = { { "SET_INIT_VALUE", 0, 1 }, { 0 } };
static const struct field stop_flags[] = { { "RESET", 0, 1 }, { 0 } };

static const struct target_register registers[] = {
	{ "cycle", CSR_CYCLE, 1, 1, 0, NULL },
	{ "instret", CSR_CYCLE + 2, 1, 1, 0, NULL },
	{ "hpmcounter#", CSR_CYCLE, 32, 1, 0, NULL },
	{ "scounteren", CSR_SCOUNTEREN, 1, 1, 0, counter_bits },
	{ "sip", CSR_SIP, 1, 1, 0, sip_fields },
	{ "scountovf", CSR_SCOUNTOVF, 1, 1, 0, counter_bits },
	{ 0 }
};

#define PMU(function) VPMU_SBI_EXTENSION, VPMU_SBI_##function

static const struct sbi_function functions[] = {
	{ SBI_BASE, GET_SPEC_VERSION, "get_spec_version", { 0 }, NULL },
	{ SBI_BASE, PROBE_EXTENSION, "probe_extension", { "extension" }, NULL },
	{ SBI_TIME, 0, "set_timer", { "time" }, NULL },
	{ PMU(NUM_COUNTERS), "num_counters", { 0 }, NULL },
	{ PMU(COUNTER_GET_INFO), "counter_get_info", { "counter" }, NULL },
	{ PMU(COUNTER_CONFIG_MATCHING), "counter_config_matching",
	  { "base", "mask", "flags", "event" }, config_flags },
	{ PMU(COUNTER_START), "counter_start", { "base", "mask", "flags", "value" }, start_flags },
	{ PMU(COUNTER_STOP), "counter_stop", { "base", "mask", "flags" }, stop_flags },
	{ PMU(COUNTER_FW_READ), "counter_fw_read", { "counter" }, NULL },
	{ PMU(COUNTER_FW_READ_HI), "counter_fw_read_hi", { "counter" }, NULL },
	{ VPMU_SBI_EXTENSION, UNDEFINED_FUNCTION, "undefined_function", { 0 }, NULL },
};
/* clang-format on */

const struct sbi_function *find_sbi_function(const struct target_step *step)
{
	const struct sbi_function *row = functions;

	while (row->extension != step->reg || row->function != step->function)
		row++;
	return row;
}

static void add_call(struct builder *builder, uint32_t extension, unsigned int function,
		     uint64_t operand)
{
	add_step(builder, ACTION_SBI, extension, operand)->function = (uint8_t)function;
}

static void add_set_call(struct builder *builder, unsigned int function, uint64_t set,
			 uint64_t flags, uint64_t event_or_value)
{
	const bool from_zero = set & (set - 1) && dice_one_in(&builder->dice, 2);
	const uint64_t base = from_zero ? 0 : (uint64_t)__builtin_ctzll(set);
	struct target_step *step = add_step(builder, ACTION_SBI, VPMU_SBI_EXTENSION, base);

	step->function = (uint8_t)function;
	step->operands[SET_MASK] = set >> base;
	step->operands[FLAGS] = flags;
	step->operands[EVENT_OR_VALUE] = event_or_value;
}

static struct target_step *add_counter_read(struct builder *builder, unsigned int counter)
{
	if (!has_bit(builder->pmu->riscv.firmware_counters, counter))
		return add_read(builder, CSR_CYCLE + csr_index(builder->pmu, counter));
	add_call(builder, VPMU_SBI_EXTENSION, VPMU_SBI_COUNTER_FW_READ, counter);
	return NULL;
}

/* Discovery */

static uint64_t hpm_counters(const struct target_pmu *pmu)
{
	uint64_t set = 0;

	for (uint64_t left = hardware_counters(pmu); left;) {
		const unsigned int counter = vpmu_take_bit(&left);

		set |= (uint64_t)(csr_index(pmu, counter) >= FIRST_HPM) << counter;
	}
	return set;
}

static uint64_t first_and_last(uint64_t set)
{
	uint64_t chosen = set ? VPMU_BIT(63 - __builtin_clzll(set)) : 0;

	for (unsigned int i = 1; i < COUNTERS_OF_A_KIND && set; i++)
		chosen |= VPMU_BIT(vpmu_take_bit(&set));
	return chosen;
}

enum {
	SPEC_VERSION,
	HAS_PMU,
	INDICES,
	SCOUNTOVF,
	FIRST_INFO
};
enum {
	TIMER_CONFIGURED,
	FILTER_CONFIGURED,
	COUNT_BEFORE,
	COUNT_AFTER = COUNT_BEFORE + 4
};

/* The SBI may ignore a filter, so one is tried. M-mode runs too, since it has its own. */
static void add_trials(struct builder *builder)
{
	const struct target_pmu *pmu = builder->pmu;
	const uint64_t hpm = hpm_counters(pmu);

	add_set_call(builder, VPMU_SBI_COUNTER_CONFIG_MATCHING,
		     pmu->riscv.firmware_counters ?: pmu->counters, 0, SBI_SET_TIMER);
	if (!hpm)
		return;

	const unsigned int counter = __builtin_ctzll(hpm);

	add_set_call(builder, VPMU_SBI_COUNTER_CONFIG_MATCHING, VPMU_BIT(counter),
		     VPMU_BIT(AUTO_START) | VPMU_BIT(SET_UINH) | VPMU_BIT(SET_SINH), SBI_CYCLES);
	add_counter_read(builder, counter);
	add_call(builder, SBI_BASE, GET_SPEC_VERSION, 0);
	add_step(builder, ACTION_RUN, 0, 20000);
	add_step(builder, ACTION_RUN, 0, 20000)->user = true;
	add_counter_read(builder, counter);
}

static void learn_trials(struct target_pmu *pmu, const struct target_result *results)
{
	const uint64_t hpm = hpm_counters(pmu);

	pmu->events = VPMU_BIT(CLASS_CYCLES) | VPMU_BIT(CLASS_INSTRUCTIONS);
	if (!results[TIMER_CONFIGURED].extra)
		pmu->events |= VPMU_BIT(CLASS_SET_TIMER);
	pmu->riscv.honours_filters =
		hpm && !results[FILTER_CONFIGURED].extra &&
		results[FILTER_CONFIGURED].value == (uint64_t)__builtin_ctzll(hpm) &&
		results[COUNT_AFTER].outcome == OUTCOME_DONE &&
		results[COUNT_AFTER].value == results[COUNT_BEFORE].value;
	if (pmu->riscv.honours_filters)
		g_strlcat(pmu->version_name, ", with mode filters", sizeof(pmu->version_name));
}

static void discover(struct builder *builder, unsigned int round)
{
	if (round > 0) {
		add_trials(builder);
		return;
	}
	add_call(builder, SBI_BASE, GET_SPEC_VERSION, 0);
	add_call(builder, SBI_BASE, PROBE_EXTENSION, VPMU_SBI_EXTENSION);
	add_call(builder, VPMU_SBI_EXTENSION, VPMU_SBI_NUM_COUNTERS, 0);
	add_read(builder, CSR_SCOUNTOVF);
	for (unsigned int i = 0; i < TARGET_MAX_COUNTERS; i++)
		add_call(builder, VPMU_SBI_EXTENSION, VPMU_SBI_COUNTER_GET_INFO, i);
}

static bool learn(struct target_pmu *pmu, unsigned int round, const struct target_result *results,
		  GError **error)
{
	if (round > 0) {
		learn_trials(pmu, results);
		return true;
	}
	pmu->version = (uint32_t)results[SPEC_VERSION].value;
	pmu->riscv.indices = results[HAS_PMU].value ? results[INDICES].value : 0;
	pmu->riscv.has_sscofpmf = results[SCOUNTOVF].outcome == OUTCOME_DONE;
	for (unsigned int i = 0; i < MIN(pmu->riscv.indices, TARGET_MAX_COUNTERS); i++) {
		const uint64_t info = results[FIRST_INFO + i].value;
		const bool is_firmware = has_bit(info, 63);

		if (results[FIRST_INFO + i].extra ||
		    (!is_firmware && (info & 0xfff) == CSR_CYCLE + 1))
			continue; /* `time` is no counter of the PMU's */
		pmu->riscv.infos[i] = info;
		if (is_firmware)
			pmu->riscv.firmware_counters |= VPMU_BIT(i);
		add_counters(pmu, VPMU_BIT(i), is_firmware ? 64 : (info >> 12 & 0x3f) + 1);
	}
	pmu->riscv.used_counters = (hardware_counters(pmu) & ~hpm_counters(pmu)) |
				   first_and_last(hpm_counters(pmu)) |
				   first_and_last(pmu->riscv.firmware_counters);
	g_snprintf(pmu->version_name, sizeof(pmu->version_name), "SBI %u.%u, %s Sscofpmf",
		   pmu->version >> 24, pmu->version & 0xffffff,
		   pmu->riscv.has_sscofpmf ? "with" : "without");
	return pmu->counters ||
	       fail(error,
		    "the target's guest has no PMU (the SBI offers no counter); turn its PMU on");
}

/* Cases */

static void add_setup(struct builder *builder)
{
	for (uint64_t left = builder->pmu->riscv.used_counters; left;)
		add_set_call(builder, VPMU_SBI_COUNTER_STOP, VPMU_BIT(vpmu_take_bit(&left)),
			     VPMU_BIT(STOP_RESET), 0);
	add_write(builder, CSR_SCOUNTEREN, 0);
	add_write(builder, CSR_SIP, 0);
}

static void add_overflow_reads(struct builder *builder)
{
	if (builder->pmu->riscv.has_sscofpmf) {
		add_read(builder, CSR_SCOUNTOVF);
		add_read(builder, CSR_SIP);
	}
}

static void add_inspection(struct builder *builder)
{
	for (uint64_t left = builder->pmu->riscv.used_counters; left;)
		add_counter_read(builder, vpmu_take_bit(&left));
	add_read(builder, CSR_SCOUNTEREN);
}

static unsigned int random_counter(struct builder *builder)
{
	const uint64_t used = builder->pmu->riscv.used_counters;
	unsigned int *favourite = &DICE_PICK(&builder->dice, builder->favourites);

	if (!has_bit(used, *favourite))
		*favourite = random_member(builder, used);
	return dice_one_in(&builder->dice, 6) ? random_member(builder, used) : *favourite;
}

static uint64_t random_set(struct builder *builder, unsigned int counter)
{
	const uint64_t past_the_last = builder->pmu->riscv.indices;
	uint64_t set = VPMU_BIT(counter);

	while (dice_one_in(&builder->dice, 5))
		set |= VPMU_BIT(random_counter(builder));
	return past_the_last < 64 && dice_one_in(&builder->dice, 25) ?
		       set | VPMU_BIT(past_the_last) :
		       set;
}

static uint64_t random_event(struct builder *builder, unsigned int counter)
{
	static const enum sbi_event any[] = {
		SBI_CYCLES,	     SBI_INSTRUCTIONS,	      SBI_BRANCHES,
		SBI_UNDEFINED_EVENT, SBI_ILLEGAL_INSTRUCTION, SBI_SET_TIMER
	};
	const struct target_pmu *pmu = builder->pmu;

	if (dice_one_in(&builder->dice, 6))
		return DICE_PICK(&builder->dice, any);
	if (has_bit(pmu->riscv.firmware_counters, counter))
		return SBI_SET_TIMER;
	if (csr_index(pmu, counter) < FIRST_HPM)
		return csr_index(pmu, counter) ? SBI_INSTRUCTIONS : SBI_CYCLES;
	return dice_one_in(&builder->dice, 2) ? SBI_INSTRUCTIONS : SBI_CYCLES;
}

static void add_configuration(struct builder *builder, unsigned int counter)
{
	struct dice *dice = &builder->dice;
	uint64_t flags = (uint64_t)dice_one_in(dice, 12) << SKIP_MATCH;

	flags |= (uint64_t)dice_one_in(dice, 2) << CLEAR_VALUE;
	flags |= (uint64_t)dice_one_in(dice, 4) << AUTO_START;
	if (dice_one_in(dice, 2))
		flags |= (uint64_t)dice_roll(dice, 4) << SET_UINH;

	const uint64_t set = random_set(builder, counter);

	add_set_call(builder, VPMU_SBI_COUNTER_CONFIG_MATCHING, set, flags,
		     random_event(builder, counter));
}

static void add_start(struct builder *builder, unsigned int counter)
{
	const uint64_t set = random_set(builder, counter);
	const bool sets_value = !dice_one_in(&builder->dice, 3);

	add_set_call(builder, VPMU_SBI_COUNTER_START, set, sets_value,
		     sets_value ? random_count(builder, builder->pmu->widths[counter]) : 0);
}

static void add_stop(struct builder *builder, unsigned int counter)
{
	const uint64_t set = random_set(builder, counter);

	add_set_call(builder, VPMU_SBI_COUNTER_STOP, set, dice_one_in(&builder->dice, 3), 0);
}

/* What a kernel does at each sample. */
static void add_restart(struct builder *builder, unsigned int counter)
{
	add_set_call(builder, VPMU_SBI_COUNTER_STOP, VPMU_BIT(counter), 0, 0);
	add_write(builder, CSR_SIP, 0);
	add_start(builder, counter);
	add_overflow_reads(builder);
	add_random_run(builder);
	add_overflow_reads(builder);
}

static void add_rare_step(struct builder *builder, unsigned int counter)
{
	static const unsigned int queries[] = { VPMU_SBI_NUM_COUNTERS, VPMU_SBI_COUNTER_GET_INFO,
						VPMU_SBI_COUNTER_FW_READ,
						VPMU_SBI_COUNTER_FW_READ_HI, UNDEFINED_FUNCTION };
	static const uint32_t csrs[] = { CSR_CYCLE, CSR_CYCLE + FIRST_HPM, CSR_SCOUNTEREN, CSR_SIP,
					 CSR_SCOUNTOVF };
	struct dice *dice = &builder->dice;
	const uint64_t index = dice_one_in(dice, 3) ? builder->pmu->riscv.indices : counter;

	if (dice_one_in(dice, 2)) {
		add_call(builder, VPMU_SBI_EXTENSION, DICE_PICK(dice, queries), index);
		return;
	}

	const enum target_action action = dice_one_in(dice, 2) ? ACTION_READ : ACTION_WRITE;
	struct target_step *step = add_step(builder, action, DICE_PICK(dice, csrs), 0);

	step->user = dice_one_in(dice, 2);
}

static void add_random(struct builder *builder)
{
	struct dice *dice = &builder->dice;
	const unsigned int counter = random_counter(builder);
	struct target_step *read;

	switch (dice_roll(dice, 17)) {
	case 0:
	case 1:
		add_configuration(builder, counter);
		if (!dice_one_in(dice, 4))
			add_start(builder, counter);
		break;
	case 2:
		add_start(builder, counter);
		break;
	case 3:
	case 4:
		add_stop(builder, counter);
		break;
	case 5:
	case 6:
		add_random_run(builder);
		break;
	case 7:
	case 8:
		add_call(builder, SBI_TIME, 0, UINT64_MAX);
		break;
	case 9:
		add_overflow_reads(builder);
		break;
	case 10:
		add_write(builder, CSR_SIP, (uint64_t)dice_one_in(dice, 8) << LCOFIP);
		break;
	case 11:
		add_write(builder, CSR_SCOUNTEREN, (uint32_t)dice_bits(dice));
		add_read(builder, CSR_SCOUNTEREN);
		break;
	case 12:
		add_rare_step(builder, counter);
		break;
	case 13:
		add_restart(builder, counter);
		break;
	default:
		read = add_counter_read(builder, counter);
		if (read)
			read->user = dice_one_in(dice, 3);
		break;
	}
}

const struct target_model riscv_target_model = {
	.name = "riscv",
	.guest = target_riscv64_guest,
	.guest_end = target_riscv64_guest_end,
	.compiler_package = "gcc-riscv64-linux-gnu",
	.registers = registers,
	.fault_name = "an illegal-instruction exception",
	.kernel_mode = "S-mode",
	.user_mode = "U-mode",
	.discover = discover,
	.learn = learn,
	.add_setup = add_setup,
	.add_inspection = add_inspection,
	.add_random = add_random,
	.count = riscv_count,
	.judge = riscv_judge,
};
