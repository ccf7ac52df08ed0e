/* SPDX-License-Identifier: MIT */
/* The functions of the SBI PMU extension, for RV64. */
#include "arch/riscv/pmu/riscv.h"

#define INFO_WIDTH_SHIFT 12
#define INFO_FIRMWARE	 VPMU_BIT(63)

#define CFG_FLAG_SKIP_MATCH  VPMU_BIT(0)
#define CFG_FLAG_CLEAR_VALUE VPMU_BIT(1)
#define CFG_FLAG_AUTO_START  VPMU_BIT(2)
#define CFG_FLAGS	     UINT64_C(0xff) /* with the inhibits of VU, VS, U, S and M */

#define START_FLAG_SET_INIT_VALUE VPMU_BIT(0)
#define STOP_FLAG_RESET		  VPMU_BIT(0)
#define FLAG_SNAPSHOT		  VPMU_BIT(1) /* in both calls */
#define START_STOP_FLAGS	  UINT64_C(3)

#define EVENT_TYPE_SHIFT    16
#define EVENT_TYPE_FIRMWARE 15
#define EVENT_RAW	    0x20000

/* The general hardware events, by event_idx. */
static const enum vpmu_event general_events[] = {
	VPMU_EVENT_NONE,
	VPMU_EVENT_CYCLES,
	VPMU_EVENT_INSTRUCTIONS,
	VPMU_EVENT_CACHE_REFERENCES,
	VPMU_EVENT_CACHE_MISSES,
	VPMU_EVENT_BRANCHES,
	VPMU_EVENT_BRANCH_MISSES,
	VPMU_EVENT_NONE, /* bus cycles */
	VPMU_EVENT_STALLS_FRONTEND,
	VPMU_EVENT_STALLS_BACKEND,
	VPMU_EVENT_REF_CYCLES,
};

static struct vpmu_sbi_result success(uint64_t value)
{
	return (struct vpmu_sbi_result){ VPMU_SBI_SUCCESS, value };
}

static struct vpmu_sbi_result status(enum vpmu_sbi_error error)
{
	return (struct vpmu_sbi_result){ error, 0 };
}

static bool is_one_of(uint64_t index, uint64_t counters)
{
	return index < RISCV_MAX_COUNTERS && counters & VPMU_BIT(index);
}

static uint64_t num_counters(const struct vpmu *pmu)
{
	return RISCV_FIRST_HPM + pmu->shape.counters + RISCV_FIRMWARE_COUNTERS;
}

/*
 * The counters that a base and a mask name; none if they reach past the last. Gaps such as `time`
 * are passed over, since guests name every index below num_counters to mean "any".
 */
static uint64_t counter_set(const struct vpmu *pmu, uint64_t base, uint64_t mask)
{
	if (base >= num_counters(pmu) || mask >> (num_counters(pmu) - base))
		return 0;
	return mask << base & riscv_all_counters(pmu);
}

/* The specification calls a firmware counter's width meaningless, but Linux masks counts by it. */
static struct vpmu_sbi_result counter_get_info(const struct vpmu *pmu, uint64_t index)
{
	const uint64_t width = (RISCV_COUNTER_BITS - 1) << INFO_WIDTH_SHIFT;

	if (is_one_of(index, riscv_hardware_counters(pmu)))
		return success(width | (CSR_CYCLE + index));
	if (is_one_of(index, riscv_firmware_counters(pmu)))
		return success(width | INFO_FIRMWARE);
	return status(VPMU_SBI_ERR_INVALID_PARAM);
}

static void run(struct vpmu *pmu, uint64_t counters)
{
	riscv_state(pmu)->started = counters;
	vpmu_bank_run(&pmu->bank, counters);
}

static void configure(struct vpmu *pmu, unsigned int index, uint64_t config)
{
	riscv_state(pmu)->config[index] = config;
	vpmu_riscv_select(pmu, index);
	riscv_state(pmu)->scountovf &= ~VPMU_BIT(index);
}

/* Returns the counters that could count the event, and sets its code for them. */
static uint64_t decode_event(const struct vpmu *pmu, uint64_t event_idx, uint64_t event_data,
			     uint64_t inhibits, uint64_t *code)
{
	if (event_idx >> EVENT_TYPE_SHIFT == EVENT_TYPE_FIRMWARE) {
		*code = event_idx & vpmu_low_bits(EVENT_TYPE_SHIFT);
		return vpmu_riscv_counters_for_firmware(pmu, *code);
	}
	if (event_idx < VPMU_ARRAY_SIZE(general_events))
		*code = general_events[event_idx];
	else
		*code = event_idx == EVENT_RAW ? event_data : VPMU_EVENT_NONE;
	return vpmu_riscv_counters_for_event(pmu, *code, inhibits);
}

/* cycle and instret cannot interrupt, so they come last. */
static uint64_t best_free_counters(struct vpmu *pmu, uint64_t counters)
{
	const uint64_t unclaimed = counters & ~riscv_claimed_counters(riscv_state(pmu));
	const uint64_t programmable = unclaimed & ~riscv_fixed_counters(pmu);

	return programmable ? programmable : unclaimed;
}

static struct vpmu_sbi_result counter_config_matching(struct vpmu *pmu, uint64_t set,
						      uint64_t flags, uint64_t event_idx,
						      uint64_t event_data)
{
	const uint64_t inhibits = flags & CONFIG_INHIBITS;
	uint64_t code = 0;
	uint64_t able = decode_event(pmu, event_idx, event_data, inhibits, &code);
	unsigned int index;

	if (!set || flags & ~CFG_FLAGS)
		return status(VPMU_SBI_ERR_INVALID_PARAM);
	if (flags & CFG_FLAG_SKIP_MATCH)
		able &= VPMU_BIT(vpmu_take_bit(&set));
	else
		able = best_free_counters(pmu, able & set);
	if (!able)
		return status(VPMU_SBI_ERR_NOT_SUPPORTED);

	index = vpmu_take_bit(&able);
	configure(pmu, index, code << CONFIG_CODE_SHIFT | inhibits | CONFIG_CLAIMED);
	if (flags & CFG_FLAG_CLEAR_VALUE)
		vpmu_bank_write(&pmu->bank, index, 0);
	if (flags & CFG_FLAG_AUTO_START)
		run(pmu, riscv_state(pmu)->started | VPMU_BIT(index));
	return success(index);
}

static enum vpmu_sbi_error check_start_or_stop(uint64_t set, uint64_t flags)
{
	if (!set || flags & ~START_STOP_FLAGS)
		return VPMU_SBI_ERR_INVALID_PARAM;
	return flags & FLAG_SNAPSHOT ? VPMU_SBI_ERR_NO_SHMEM : VPMU_SBI_SUCCESS;
}

/* Starts those that it can, even if it must complain of the others. */
static enum vpmu_sbi_error counter_start(struct vpmu *pmu, uint64_t set, uint64_t flags,
					 uint64_t initial_value)
{
	struct riscv_state *state = riscv_state(pmu);
	const uint64_t have_event = riscv_claimed_counters(state) | riscv_fixed_counters(pmu);
	const uint64_t starting = set & have_event & ~state->started;
	const enum vpmu_sbi_error error = check_start_or_stop(set, flags);

	if (error)
		return error;
	for (uint64_t left = flags & START_FLAG_SET_INIT_VALUE ? starting : 0; left;)
		vpmu_bank_write(&pmu->bank, vpmu_take_bit(&left), initial_value);
	/* The handler of an interrupt that is still pending must find its cause. */
	if (!state->sip)
		state->scountovf &= ~starting;
	run(pmu, state->started | starting);
	if (set & ~have_event)
		return VPMU_SBI_ERR_INVALID_PARAM;
	return starting == set ? VPMU_SBI_SUCCESS : VPMU_SBI_ERR_ALREADY_STARTED;
}

/* Linux frees a counter by stopping it a second time, with RESET. */
static enum vpmu_sbi_error counter_stop(struct vpmu *pmu, uint64_t set, uint64_t flags)
{
	const uint64_t started = riscv_state(pmu)->started;
	const enum vpmu_sbi_error error = check_start_or_stop(set, flags);

	if (error)
		return error;
	run(pmu, started & ~set);
	for (uint64_t left = flags & STOP_FLAG_RESET ? set : 0; left;)
		configure(pmu, vpmu_take_bit(&left), 0);
	return set & ~started ? VPMU_SBI_ERR_ALREADY_STOPPED : VPMU_SBI_SUCCESS;
}

/* On RV64 the low half is all of it. */
static struct vpmu_sbi_result counter_fw_read(struct vpmu *pmu, uint64_t index, bool high_half)
{
	if (!is_one_of(index, riscv_firmware_counters(pmu)))
		return status(VPMU_SBI_ERR_INVALID_PARAM);
	return success(high_half ? 0 : vpmu_bank_read(&pmu->bank, (unsigned int)index));
}

struct vpmu_sbi_result vpmu_riscv_sbi(struct vpmu *pmu, uint64_t function,
				      const uint64_t arguments[VPMU_SBI_ARGUMENTS])
{
	const uint64_t set = counter_set(pmu, arguments[0], arguments[1]);

	/* An overflow that came before the call is judged by the OF bits from before it. */
	vpmu_bank_sync(&pmu->bank, riscv_hpm_counters(pmu));
	switch (function) {
	case VPMU_SBI_NUM_COUNTERS:
		return success(num_counters(pmu));
	case VPMU_SBI_COUNTER_GET_INFO:
		return counter_get_info(pmu, arguments[0]);
	case VPMU_SBI_COUNTER_CONFIG_MATCHING:
		return counter_config_matching(pmu, set, arguments[2], arguments[3], arguments[4]);
	case VPMU_SBI_COUNTER_START:
		return status(counter_start(pmu, set, arguments[2], arguments[3]));
	case VPMU_SBI_COUNTER_STOP:
		return status(counter_stop(pmu, set, arguments[2]));
	case VPMU_SBI_COUNTER_FW_READ:
	case VPMU_SBI_COUNTER_FW_READ_HI:
		return counter_fw_read(pmu, arguments[0], function == VPMU_SBI_COUNTER_FW_READ_HI);
	default:
		return status(VPMU_SBI_ERR_NOT_SUPPORTED);
	}
}

void vpmu_riscv_sbi_event(struct vpmu *pmu, uint32_t code)
{
	const struct riscv_state *state = riscv_state(pmu);

	for (uint64_t left = state->started & riscv_firmware_counters(pmu); left;) {
		const unsigned int index = vpmu_take_bit(&left);

		if (state->config[index] >> CONFIG_CODE_SHIFT == code)
			vpmu_bank_increment(&pmu->bank, VPMU_BIT(index));
	}
}
