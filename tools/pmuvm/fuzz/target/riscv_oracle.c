/* SPDX-License-Identifier: MIT */
/*
 * What the SBI specification and the ISA manual demand. They leave open which counter is chosen,
 * what a call that fails has done, calls on a counter with no event, and whether filters work.
 * Two things are demanded that only Linux does: RESET frees a counter that is already stopped, and
 * a start clears OF unless LCOFIP is set.
 *
 * The state's `enable` and `status` have a bit for each of the SBI's indices.
 */
#include "tools/pmuvm/fuzz/target/oracle.h"
#include "tools/pmuvm/fuzz/target/riscv.h"

#define ERROR(name)  VPMU_BIT(-VPMU_SBI_##name)
#define FILTER_FLAGS (VPMU_BIT(SET_UINH) | VPMU_BIT(SET_SINH))
#define NO_COUNTER   TARGET_MAX_COUNTERS

static enum event_class event_class_of(uint64_t event)
{
	switch (event) {
	case SBI_CYCLES:
		return CLASS_CYCLES;
	case SBI_INSTRUCTIONS:
		return CLASS_INSTRUCTIONS;
	case SBI_BRANCHES:
		return CLASS_BRANCHES;
	case SBI_SET_TIMER:
		return CLASS_SET_TIMER;
	default:
		return CLASS_OTHER;
	}
}

/* Counting */

static bool is_firmware(const struct target_pmu *pmu, uint64_t index)
{
	return has_bit(pmu->riscv.firmware_counters, index);
}

static bool is_fixed(const struct target_pmu *pmu, unsigned int index)
{
	return !is_firmware(pmu, index) && csr_index(pmu, index) < FIRST_HPM;
}

static bool can_overflow(const struct target_pmu *pmu, unsigned int index)
{
	return pmu->riscv.has_sscofpmf && !is_firmware(pmu, index) && !is_fixed(pmu, index);
}

static struct counting counting_of(const struct target_pmu *pmu, const struct pmu_state *state,
				   unsigned int index, bool user)
{
	const struct counter *counter = &state->counters[index];
	struct counting counting = {
		.name = is_firmware(pmu, index) ? "firmware-counter" :
			is_fixed(pmu, index)	? "cycle-or-instret" :
						  "hpmcounter#",
		.enabled = bit_of(&state->enable, index),
		.passes_filter = opposite(bit_of(&counter->selector, user ? SET_UINH : SET_SINH)),
		.event = counter->event,
		.overflow_bits = pmu->widths[index],
	};

	if (!pmu->riscv.honours_filters || !can_overflow(pmu, index))
		counting.passes_filter = either(counting.passes_filter, MAYBE);
	return counting;
}

/* Only an overflow that finds OF clear raises the interrupt. */
static void raise_interrupt(struct pmu_state *state, unsigned int index, enum truth overflow)
{
	struct counter *counter = &state->counters[index];

	state->interrupt = either(state->interrupt,
				  counter->owes_interrupt ? overflow : both(overflow, MAYBE));
	if (overflow == YES && counter->owes_interrupt)
		state->interrupt_cause = "hpmcounter#";
	counter->owes_interrupt &= overflow != YES;
}

void riscv_count(struct judge *judge, struct pmu_state *state, const struct work *work)
{
	for (uint64_t left = judge->pmu->riscv.used_counters; left;) {
		const unsigned int i = vpmu_take_bit(&left);
		const struct counting counting = counting_of(judge->pmu, state, i, work->user);
		const bool flag_was_set = bit_of(&state->status, i) == YES;
		const enum truth overflow = count_work(state, i, &counting, work);

		if (can_overflow(judge->pmu, i) && !flag_was_set)
			raise_interrupt(state, i, overflow);
	}
}

static void count_set_timer(const struct target_pmu *pmu, struct pmu_state *state)
{
	for (uint64_t left = pmu->riscv.firmware_counters; left;) {
		const unsigned int i = vpmu_take_bit(&left);
		const struct counting counting = counting_of(pmu, state, i, false);

		if (counting.event == CLASS_SET_TIMER)
			count_events(state, i, &counting, 1, 1);
	}
}

static void judge_counter(struct judge *judge, struct pmu_state *state, unsigned int index)
{
	const struct counting counting = counting_of(judge->pmu, state, index, false);

	/* A counter with no event has no defined value. */
	if (state->counters[index].configured != YES)
		return;
	if (judge_count(judge, state, index, &counting) == YES && can_overflow(judge->pmu, index) &&
	    state->counters[index].owes_interrupt)
		raise_interrupt(state, index, YES);
}

/* Calls */

static bool expect_errors(struct judge *judge, enum rule rule, uint64_t errors)
{
	return expect(judge, rule, find_sbi_function(judge->step)->name,
		      (struct expectation){ ALLOW_DONE, .extras = errors });
}

static void forget_counters(struct pmu_state *state, uint64_t set)
{
	bits_assign(&state->enable, set, MAYBE);
	status_write(state, set, MAYBE, NULL);
	while (set) {
		struct counter *counter = &state->counters[vpmu_take_bit(&set)];

		counter_forget(counter);
		counter->configured = MAYBE;
		counter->event = CLASS_OTHER;
		counter->selector = (struct known_bits){ 0 };
	}
}

/* 0 if the call has been judged already, or is left open. */
static uint64_t judge_set(struct judge *judge, struct pmu_state *state)
{
	const struct target_pmu *pmu = judge->pmu;
	const uint64_t *operands = judge->step->operands;
	const uint64_t set = operands[SET_MASK] << operands[SET_BASE];

	if (set && !(set & ~pmu->riscv.used_counters))
		return set;
	if (set & ~vpmu_low_bits((unsigned int)MIN(pmu->riscv.indices, 64)))
		expect_errors(judge, RULE_SBI_INVALID, ERROR(ERR_INVALID_PARAM));
	forget_counters(state, set ? set & pmu->counters : pmu->counters);
	return 0;
}

static bool can_count(const struct target_pmu *pmu, unsigned int index, uint64_t event)
{
	if (is_fixed(pmu, index))
		return event == (csr_index(pmu, index) ? SBI_INSTRUCTIONS : SBI_CYCLES);
	return event != SBI_UNDEFINED_EVENT &&
	       is_firmware(pmu, index) == (event >= SBI_FIRST_FIRMWARE_EVENT);
}

static void configure(struct judge *judge, struct pmu_state *state, unsigned int index)
{
	const uint64_t flags = judge->step->operands[FLAGS];
	const enum event_class event = event_class_of(judge->step->operands[EVENT_OR_VALUE]);
	struct counter *counter = &state->counters[index];

	/* SKIP_MATCH need not change the event, and cycle and instret may have been running. */
	if (has_bit(flags, SKIP_MATCH) ||
	    (is_fixed(judge->pmu, index) && bit_of(&state->enable, index) != NO)) {
		forget_counters(state, VPMU_BIT(index));
		return;
	}
	counter_forget(counter);
	if (has_bit(flags, CLEAR_VALUE))
		counter_store(counter, 0, "counter_config_matching");
	counter->configured = YES;
	counter->event = event;
	bits_store(&counter->selector, flags, FILTER_FLAGS, NULL);
	bits_assign(&state->enable, VPMU_BIT(index), truth_of(has_bit(flags, AUTO_START)));
	status_write(state, VPMU_BIT(index), MAYBE, NULL);
}

static void judge_config(struct judge *judge, struct pmu_state *state, uint64_t set)
{
	const struct target_pmu *pmu = judge->pmu;
	const uint64_t event = judge->step->operands[EVENT_OR_VALUE], chosen = judge->result->value;
	const bool skips = has_bit(judge->step->operands[FLAGS], SKIP_MATCH);
	uint64_t allowed = 0;
	bool must_succeed = false;

	for (uint64_t left = set; left;) {
		const unsigned int i = vpmu_take_bit(&left);

		if (!can_count(pmu, i, event) || bit_of(&state->enable, i) == YES)
			continue;
		allowed |= VPMU_BIT(i);
		must_succeed |= !skips && event == SBI_SET_TIMER &&
				has_bit(pmu->events, CLASS_SET_TIMER) &&
				state->counters[i].configured == NO;
	}
	if (skips)
		allowed = set & -set;
	if (must_succeed)
		expect_errors(judge, RULE_SBI_SUCCESS, ERROR(SUCCESS));
	if (judge->result->extra)
		return;
	if (allowed ? expect(judge, RULE_SBI_MATCH, "counter_config_matching",
			     (struct expectation){ .values = allowed }) :
		      expect_errors(judge, RULE_SBI_MATCH,
				    ERROR(ERR_NOT_SUPPORTED) | ERROR(ERR_INVALID_PARAM)))
		configure(judge, state, (unsigned int)chosen);
	else if (has_bit(pmu->counters, chosen))
		forget_counters(state, VPMU_BIT(chosen));
}

/* Says whether the call has done the same to each counter, or else nothing. */
static bool judge_start_or_stop(struct judge *judge, const struct pmu_state *state, uint64_t set,
				bool starts)
{
	const uint64_t already_error =
		starts ? ERROR(ERR_ALREADY_STARTED) : ERROR(ERR_ALREADY_STOPPED);
	enum truth any_already = NO;
	bool all_configured = true;

	for (uint64_t left = set; left;) {
		const unsigned int i = vpmu_take_bit(&left);
		const enum truth started = bit_of(&state->enable, i);

		all_configured &= state->counters[i].configured == YES;
		any_already = either(any_already, starts ? started : opposite(started));
	}
	if (all_configured && any_already == NO)
		return expect_errors(judge, RULE_SBI_SUCCESS, ERROR(SUCCESS));
	if (all_configured && any_already == YES &&
	    !expect_errors(judge, RULE_SBI_ALREADY, already_error))
		return false;
	return !(set & (set - 1)) && (all_configured || !starts);
}

static void judge_start(struct judge *judge, struct pmu_state *state, uint64_t set)
{
	const uint64_t *operands = judge->step->operands;

	if (!judge_start_or_stop(judge, state, set, true) ||
	    (judge->result->extra && has_bit(operands[FLAGS], SET_INIT_VALUE))) {
		forget_counters(state, set);
		return;
	}
	if (judge->result->extra)
		return;
	bits_assign(&state->enable, set, YES);
	/* One of the set may raise LCOFIP before the next is started. */
	status_write(state, set, state->interrupt == NO && !(set & (set - 1)) ? NO : MAYBE,
		     "counter_start");
	while (set) {
		const unsigned int i = vpmu_take_bit(&set);

		if (has_bit(operands[FLAGS], SET_INIT_VALUE))
			counter_store(&state->counters[i], operands[EVENT_OR_VALUE],
				      "counter_start");
		state->counters[i].owes_interrupt = bit_of(&state->status, i) == NO;
	}
}

static void judge_stop(struct judge *judge, struct pmu_state *state, uint64_t set)
{
	const bool resets = has_bit(judge->step->operands[FLAGS], STOP_RESET);
	const bool is_known = judge_start_or_stop(judge, state, set, false);
	const bool refused = (int64_t)judge->result->extra == VPMU_SBI_ERR_INVALID_PARAM;

	if (!is_known || resets)
		forget_counters(state, set);
	if (!is_known)
		return;
	while (set) {
		const unsigned int i = vpmu_take_bit(&set);

		/* A counter that is refused has no event, but cycle and instret need none. */
		if (!refused || !is_fixed(judge->pmu, i))
			bits_assign(&state->enable, VPMU_BIT(i), NO);
		if (resets)
			state->counters[i].configured = NO;
	}
}

static void judge_firmware_read(struct judge *judge, struct pmu_state *state, uint64_t index)
{
	const bool reads_high = judge->step->function == VPMU_SBI_COUNTER_FW_READ_HI;

	if (reads_high && judge->pmu->version < SBI_VERSION(2, 0))
		return;
	if (!is_firmware(judge->pmu, index))
		expect_errors(judge, RULE_SBI_INVALID, ERROR(ERR_INVALID_PARAM));
	else if (state->counters[index].configured != YES ||
		 !expect_errors(judge, RULE_SBI_SUCCESS, ERROR(SUCCESS)))
		return;
	else if (reads_high)
		expect_bits(judge, RULE_READ_ONLY_VALUE, "counter_fw_read_hi", UINT64_MAX, 0);
	else
		judge_counter(judge, state, (unsigned int)index);
}

static void judge_constant(struct judge *judge, uint64_t value)
{
	expect_errors(judge, RULE_SBI_SUCCESS, ERROR(SUCCESS));
	expect_bits(judge, RULE_READ_ONLY_VALUE, find_sbi_function(judge->step)->name, UINT64_MAX,
		    value);
}

static void judge_call(struct judge *judge, struct pmu_state *state)
{
	const struct target_pmu *pmu = judge->pmu;
	const unsigned int function = judge->step->function;
	const uint64_t index = judge->step->operands[0];
	uint64_t set;

	switch (function) {
	case VPMU_SBI_NUM_COUNTERS:
		judge_constant(judge, pmu->riscv.indices);
		break;
	case VPMU_SBI_COUNTER_GET_INFO:
		if (has_bit(pmu->counters, index))
			judge_constant(judge, pmu->riscv.infos[index]);
		else if (index >= pmu->riscv.indices)
			expect_errors(judge, RULE_SBI_INVALID, ERROR(ERR_INVALID_PARAM));
		break;
	case VPMU_SBI_COUNTER_CONFIG_MATCHING:
	case VPMU_SBI_COUNTER_START:
	case VPMU_SBI_COUNTER_STOP:
		set = judge_set(judge, state);
		if (set)
			(function == VPMU_SBI_COUNTER_START ? judge_start :
			 function == VPMU_SBI_COUNTER_STOP  ? judge_stop :
							      judge_config)(judge, state, set);
		break;
	case VPMU_SBI_COUNTER_FW_READ:
	case VPMU_SBI_COUNTER_FW_READ_HI:
		judge_firmware_read(judge, state, index);
		break;
	default:
		expect_errors(judge, RULE_SBI_INVALID, ERROR(ERR_NOT_SUPPORTED));
		break;
	}
}

/* CSRs */

static unsigned int counter_with_csr(const struct target_pmu *pmu, unsigned int csr)
{
	for (uint64_t left = hardware_counters(pmu); left;) {
		const unsigned int i = vpmu_take_bit(&left);

		if (csr_index(pmu, i) == csr)
			return i;
	}
	return NO_COUNTER;
}

static void judge_counter_csr(struct judge *judge, struct pmu_state *state, const char *name)
{
	const unsigned int csr = judge->step->reg - CSR_CYCLE,
			   index = counter_with_csr(judge->pmu, csr);
	const enum truth allowed = judge->step->user ? bit_of(&state->user_enable, csr) : YES;

	if (allowed == NO)
		judge_outcome(judge, state, RULE_USER_ACCESS, name, ALLOW_FAULT);
	/* Firmware may hide a counter while it is not started. */
	else if (index != NO_COUNTER &&
		 judge_outcome(judge, state, judge->step->user ? RULE_USER_ACCESS : RULE_ACCESS,
			       name,
			       ALLOW_DONE | (both(allowed, bit_of(&state->enable, index)) == YES ?
						     0 :
						     ALLOW_FAULT)))
		judge_counter(judge, state, index);
}

static void judge_scountovf(struct judge *judge, struct pmu_state *state, const char *name)
{
	uint64_t judged = 0;

	/* Every known SBI numbers a counter as its CSR is. */
	for (uint64_t left = hardware_counters(judge->pmu); left;) {
		const unsigned int i = vpmu_take_bit(&left);

		if (can_overflow(judge->pmu, i) && csr_index(judge->pmu, i) == i &&
		    state->counters[i].configured == YES)
			judged |= VPMU_BIT(i);
	}
	judge_status(judge, state, judged, name);
}

static void judge_sip(struct judge *judge, struct pmu_state *state)
{
	if (judge->step->action == ACTION_WRITE) {
		state->interrupt = truth_of(has_bit(judge->step->operands[0], LCOFIP));
		state->interrupt_cause = NULL;
		for (unsigned int i = 0; i < TARGET_MAX_COUNTERS; i++)
			state->counters[i].owes_interrupt &= !counter_may_have_wrapped(
				&state->counters[i], state->counters[i].width);
		return;
	}
	if (state->interrupt == NO)
		expect_bits(judge, RULE_INTERRUPT_SPURIOUS, "LCOFIP", VPMU_BIT(LCOFIP), 0);
	else if (state->interrupt == YES)
		expect_bits(judge,
			    state->interrupt_cause ? RULE_INTERRUPT_MISSING : RULE_REGISTER_VALUE,
			    state->interrupt_cause ?: "sip", VPMU_BIT(LCOFIP), UINT64_MAX);
	state->interrupt = truth_of(has_bit(judge->result->value, LCOFIP));
}

static void judge_csr(struct judge *judge, struct pmu_state *state)
{
	const struct target_step *step = judge->step;
	const bool writes = step->action == ACTION_WRITE,
		   has_sscofpmf = judge->pmu->riscv.has_sscofpmf;
	unsigned int index;
	const char *name = find_register(judge->pmu->model, step->reg, &index)->name;

	if (step->reg >= CSR_CYCLE && (writes || (step->reg == CSR_SCOUNTOVF && !has_sscofpmf)))
		judge_outcome(judge, state, RULE_NO_ACCESS, name, ALLOW_FAULT);
	else if (step->reg >= CSR_CYCLE && step->reg != CSR_SCOUNTOVF)
		judge_counter_csr(judge, state, name);
	else if (step->user)
		judge_outcome(judge, state, RULE_USER_ACCESS, name, ALLOW_FAULT);
	else if (!judge_outcome(judge, state, RULE_ACCESS, name, ALLOW_DONE))
		return;
	else if (step->reg == CSR_SCOUNTOVF)
		judge_scountovf(judge, state, name);
	else if (step->reg == CSR_SCOUNTEREN && writes) /* any bit may be read-only 0 */
		bits_store(&state->user_enable, step->operands[0], 0, name);
	else if (step->reg == CSR_SCOUNTEREN)
		judge_bits(judge, &state->user_enable, UINT32_MAX, name);
	else if (has_sscofpmf)
		judge_sip(judge, state);
}

void riscv_judge(struct judge *judge, struct pmu_state *state)
{
	if (judge->step->action != ACTION_SBI)
		judge_csr(judge, state);
	else if (judge->step->reg == VPMU_SBI_EXTENSION)
		judge_call(judge, state);
	else if (!judge->result->extra)
		count_set_timer(judge->pmu, state);
}
