/* SPDX-License-Identifier: MIT */
/* The riscv model: what each counter can count, its CSRs, and its overflows. */
#include "arch/riscv/pmu/riscv.h"

#define CSR_SCOUNTEREN 0x106
#define CSR_SIP	       0x144
#define CSR_SCOUNTOVF  0xda0

#define SIP_LCOFIP VPMU_BIT(13)

/* The firmware events that a VMM reports. It does not see misaligned accesses or access faults. */
#define SBI_PMU_FW_ILLEGAL_INSN		    4
#define SBI_PMU_FW_SFENCE_VMA_ASID_RECEIVED 13

#define DEFAULT_COUNTERS 8

_Static_assert(sizeof(struct riscv_state) <= VPMU_MAX_STATE_WORDS * sizeof(uint64_t),
	       "the registers must fit in struct vpmu");

/* Rules */

/* cycle and instret cannot filter, so they take no event that asks for it. */
uint64_t vpmu_riscv_counters_for_event(const struct vpmu *pmu, uint64_t event, uint64_t inhibits)
{
	uint64_t counters = riscv_hpm_counters(pmu);

	if (event >= VPMU_EVENT_COUNT || !(pmu->shape.events & VPMU_EVENT_BIT(event)))
		return 0;
	if (event == VPMU_EVENT_CYCLES && !inhibits)
		counters |= VPMU_BIT(RISCV_CYCLE);
	if (event == VPMU_EVENT_INSTRUCTIONS && !inhibits)
		counters |= VPMU_BIT(RISCV_INSTRET);
	return counters;
}

uint64_t vpmu_riscv_counters_for_firmware(const struct vpmu *pmu, uint64_t code)
{
	if (code < SBI_PMU_FW_ILLEGAL_INSN || code > SBI_PMU_FW_SFENCE_VMA_ASID_RECEIVED)
		return 0;
	return riscv_firmware_counters(pmu);
}

/* From the configuration to the bank */

void vpmu_riscv_select(struct vpmu *pmu, unsigned int index)
{
	const uint64_t config = riscv_state(pmu)->config[index];
	struct vpmu_selector selector = {
		.event = VPMU_EVENT_NONE,
		.modes = (config & CONFIG_UINH ? 0 : VPMU_MODE_BIT(VPMU_MODE_USER)) |
			 (config & CONFIG_SINH ? 0 : VPMU_MODE_BIT(VPMU_MODE_KERNEL)),
		.code = config >> CONFIG_CODE_SHIFT,
	};

	if (index < RISCV_FIRST_HPM)
		selector.code = index == RISCV_CYCLE ? VPMU_EVENT_CYCLES : VPMU_EVENT_INSTRUCTIONS;
	if (index >= RISCV_FIRST_HPM && !config)
		selector.input = VPMU_INPUT_NOTHING;
	else if (riscv_firmware_counters(pmu) & VPMU_BIT(index))
		selector.input = VPMU_INPUT_SOFTWARE;
	else
		selector.event = (enum vpmu_event)selector.code;
	vpmu_bank_select(&pmu->bank, index, &selector);
}

/* CSRs */

static bool has_counter(const struct vpmu *pmu, unsigned int index)
{
	return riscv_hardware_counters(pmu) & VPMU_BIT(index);
}

static uint64_t read_count(struct vpmu *pmu, unsigned int index)
{
	return vpmu_bank_read(&pmu->bank, index);
}

static uint64_t read_scounteren(struct vpmu *pmu, unsigned int index)
{
	return riscv_state(pmu)->scounteren;
}

static bool write_scounteren(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	riscv_state(pmu)->scounteren = (uint32_t)value;
	return true;
}

static uint64_t read_sip(struct vpmu *pmu, unsigned int index)
{
	vpmu_bank_sync(&pmu->bank, riscv_hpm_counters(pmu));
	return riscv_state(pmu)->sip;
}

static bool write_sip(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	vpmu_bank_sync(&pmu->bank, riscv_hpm_counters(pmu));
	riscv_state(pmu)->sip = value & SIP_LCOFIP;
	return true;
}

static uint64_t read_scountovf(struct vpmu *pmu, unsigned int index)
{
	vpmu_bank_sync(&pmu->bank, riscv_hpm_counters(pmu));
	return riscv_state(pmu)->scountovf;
}

/* clang-format off */
static const struct vpmu_register riscv_registers[] = {
	{ "cycle", CSR_CYCLE, .first_index = RISCV_CYCLE, .present = has_counter,
	  .read = read_count, .user_read_by_index = true },
	{ "instret", CSR_CYCLE + RISCV_INSTRET, .first_index = RISCV_INSTRET,
	  .present = has_counter, .read = read_count, .user_read_by_index = true },
	{ "hpmcounter#", CSR_CYCLE + RISCV_FIRST_HPM, RISCV_MAX_HPM,
	  .first_index = RISCV_FIRST_HPM, .first_name = RISCV_FIRST_HPM,
	  .present = has_counter, .read = read_count, .user_read_by_index = true },
	{ "scounteren", CSR_SCOUNTEREN, .read = read_scounteren, .write = write_scounteren },
	{ "sip", CSR_SIP, .read = read_sip, .write = write_sip },
	{ "scountovf", CSR_SCOUNTOVF, .read = read_scountovf },
};
/* clang-format on */

static const struct vpmu_register_range riscv_ranges[] = {
	{ CSR_SCOUNTEREN, 1 }, { CSR_SIP, 1 },
	{ CSR_CYCLE, 1 },      { CSR_CYCLE + RISCV_INSTRET, 1 + RISCV_MAX_HPM },
	{ CSR_SCOUNTOVF, 1 },
};

uint32_t vpmu_scounteren(const struct vpmu *pmu)
{
	if (pmu->model != &vpmu_riscv_model)
		return 0;
	return (uint32_t)((const struct riscv_state *)pmu->state)->scounteren;
}

/* The model */

static uint64_t riscv_events(void)
{
	return VPMU_BASIC_EVENTS;
}

static bool riscv_init(struct vpmu *pmu, bool counters_chosen, struct vpmu_error *error)
{
	if (!counters_chosen)
		pmu->shape.counters = (uint32_t)vpmu_min(pmu->shape.counters, DEFAULT_COUNTERS);
	vpmu_bank_add_counters(&pmu->bank, riscv_all_counters(pmu), RISCV_COUNTER_BITS);
	return true;
}

static void riscv_reset(struct vpmu *pmu)
{
	riscv_state(pmu)->started = riscv_fixed_counters(pmu);
}

static void riscv_program(struct vpmu *pmu)
{
	for (uint64_t left = riscv_all_counters(pmu); left;)
		vpmu_riscv_select(pmu, vpmu_take_bit(&left));
	vpmu_bank_run(&pmu->bank, riscv_state(pmu)->started);
}

static bool config_is_valid(const struct vpmu *pmu, unsigned int index, uint64_t config)
{
	const uint64_t code = config >> CONFIG_CODE_SHIFT;
	const uint64_t able = vpmu_riscv_counters_for_event(pmu, code, config & CONFIG_INHIBITS) |
			      vpmu_riscv_counters_for_firmware(pmu, code);

	return able & VPMU_BIT(index) &&
	       (config & vpmu_low_bits(CONFIG_CODE_SHIFT) & ~CONFIG_INHIBITS) == CONFIG_CLAIMED;
}

static bool riscv_state_is_valid(const struct vpmu *pmu, const uint64_t *words)
{
	const struct riscv_state *state = (const struct riscv_state *)words;
	const uint64_t claimed = riscv_claimed_counters(state);

	for (unsigned int i = 0; i < RISCV_MAX_COUNTERS; i++)
		if (state->config[i] && !config_is_valid(pmu, i, state->config[i]))
			return false;
	return state->scounteren <= UINT32_MAX && !(state->sip & ~SIP_LCOFIP) &&
	       !(state->scountovf & ~(claimed & riscv_hpm_counters(pmu))) &&
	       !(state->started & ~(claimed | riscv_fixed_counters(pmu)));
}

/* Only an hpmcounter has an OF bit. While that is set, its overflows raise no interrupt. */
static void riscv_overflow(struct vpmu *pmu, uint64_t counters)
{
	struct riscv_state *state = riscv_state(pmu);
	const uint64_t fresh = counters & riscv_hpm_counters(pmu) & ~state->scountovf;

	state->scountovf |= fresh;
	if (fresh)
		state->sip = SIP_LCOFIP;
}

static bool riscv_interrupt(struct vpmu *pmu)
{
	return riscv_state(pmu)->sip;
}

static enum vpmu_access riscv_user_access(struct vpmu *pmu, uint32_t enables)
{
	return enables & riscv_state(pmu)->scounteren ? VPMU_ACCESS_OK : VPMU_ACCESS_FAULT;
}

/* The SBI specification's. */
static const struct vpmu_version riscv_versions[] = { { "2", 2 } };

const struct vpmu_model vpmu_riscv_model = {
	.name = "riscv",
	.versions = riscv_versions,
	.version_count = VPMU_ARRAY_SIZE(riscv_versions),
	.min_counters = 0,
	.max_counters = RISCV_MAX_HPM,
	.registers = riscv_registers,
	.register_count = VPMU_ARRAY_SIZE(riscv_registers),
	.ranges = riscv_ranges,
	.range_count = VPMU_ARRAY_SIZE(riscv_ranges),
	.state_words = sizeof(struct riscv_state) / sizeof(uint64_t),
	.events = riscv_events,
	.init = riscv_init,
	.reset = riscv_reset,
	.program = riscv_program,
	.state_is_valid = riscv_state_is_valid,
	.overflow = riscv_overflow,
	.interrupt = riscv_interrupt,
	.user_access = riscv_user_access,
	.sbi = vpmu_riscv_sbi,
	.sbi_event = vpmu_riscv_sbi_event,
};
