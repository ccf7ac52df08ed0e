/* SPDX-License-Identifier: MIT */
/*
 * What Intel's and AMD's manuals demand. A bit that some CPU defines may be stored or may fault,
 * and so may each of AMD's reserved bits. What a counter mask or an edge detector counts is left
 * open.
 */
#include "tools/pmuvm/fuzz/target/oracle.h"
#include "tools/pmuvm/fuzz/target/x86.h"

#define BITS(high, low) (vpmu_low_bits((high) + 1) & ~vpmu_low_bits(low))

#define EVTSEL_CODE	BITS(15, 0)
#define EVTSEL_PLAIN	(BITS(EVTSEL_OS, 0) | VPMU_BIT(EVTSEL_INT) | VPMU_BIT(EVTSEL_EN))
#define EVTSEL_STORED	(BITS(31, 0) & ~(VPMU_BIT(19) | VPMU_BIT(21)))
#define EVTSEL_OPTIONAL BITS(47, 0)
#define STATUS_OPTIONAL (VPMU_BIT(48) | BITS(63, 54))
#define PERF_METRICS	VPMU_BIT(48)
#define INUSE_PMI	63

static bool can_freeze(const struct target_pmu *pmu)
{
	return !pmu->x86.is_amd && pmu->version >= 2;
}

static bool freezes_by_status(const struct target_pmu *pmu)
{
	return !pmu->x86.is_amd && pmu->version >= 4;
}

/* Counting */

static enum truth fixed_bit(const struct pmu_state *state, unsigned int index, unsigned int bit)
{
	return bit_of(&state->fixed_control, 4 * (index - FIRST_FIXED) + bit);
}

static enum truth interrupts(const struct pmu_state *state, unsigned int index)
{
	return index < FIRST_FIXED ? bit_of(&state->counters[index].selector, EVTSEL_INT) :
				     fixed_bit(state, index, FIXED_PMI);
}

static struct counting general_counting(const struct target_pmu *pmu, const struct counter *counter,
					bool user)
{
	const struct known_bits *selector = &counter->selector;
	struct counting counting = {
		.name = pmu->x86.is_amd ? "PERF_CTR#" : "IA32_PMC#",
		.enabled = bit_of(selector, EVTSEL_EN),
		.passes_filter = bit_of(selector, user ? EVTSEL_USR : EVTSEL_OS),
	};

	if (bits_are_zero(selector, ~EVTSEL_PLAIN) && !(~selector->known & EVTSEL_CODE))
		counting.event = x86_event_class(pmu, selector->value & EVTSEL_CODE);
	return counting;
}

static struct counting fixed_counting(const struct pmu_state *state, unsigned int index, bool user)
{
	static const enum event_class events[] = { CLASS_INSTRUCTIONS, CLASS_CYCLES,
						   CLASS_SLOW_CYCLES, CLASS_OTHER };

	return (struct counting){
		.name = "IA32_FIXED_CTR#",
		.enabled = either(fixed_bit(state, index, FIXED_OS),
				  fixed_bit(state, index, FIXED_USR)),
		.passes_filter = fixed_bit(state, index, user ? FIXED_USR : FIXED_OS),
		.event = fixed_bit(state, index, FIXED_ANY_THREAD) == NO ?
				 events[index - FIRST_FIXED] :
				 CLASS_OTHER,
	};
}

static struct counting counting_of(const struct target_pmu *pmu, const struct pmu_state *state,
				   unsigned int index, bool user)
{
	struct counting counting = index < FIRST_FIXED ?
					   general_counting(pmu, &state->counters[index], user) :
					   fixed_counting(state, index, user);

	counting.overflow_bits = pmu->widths[index];
	if (pmu->x86.has_global_control)
		counting.enabled = both(counting.enabled, bit_of(&state->enable, index));
	if (freezes_by_status(pmu))
		counting.enabled =
			both(counting.enabled, opposite(bit_of(&state->status, CTR_FRZ)));
	return counting;
}

static enum truth will_freeze(const struct target_pmu *pmu, const struct pmu_state *state)
{
	return can_freeze(pmu) ? bit_of(&state->control, FREEZE_PERFMON_ON_PMI) : NO;
}

/* Says whether the overflow has raised a PMI. */
static enum truth raise_pmi(const struct target_pmu *pmu, struct pmu_state *state,
			    unsigned int index, enum truth overflow)
{
	struct counter *counter = &state->counters[index];
	enum truth pmi = both(overflow, interrupts(state, index));

	if (overflow == NO)
		return NO;
	if (!counter->owes_interrupt || !state->is_routed)
		pmi = both(pmi, MAYBE);
	if (overflow == YES || interrupts(state, index) != YES || !state->is_routed ||
	    will_freeze(pmu, state) != NO)
		counter->owes_interrupt = false;
	if (pmi != NO) {
		state->may_interrupt = true;
		state->quiet_instructions = 0;
	}
	if (pmi == YES) {
		state->interrupt = YES;
		state->interrupt_cause = counting_of(pmu, state, index, false).name;
	}
	return pmi;
}

/* A counter that may have wrapped may have raised its PMI already. */
static void excuse_wrapped_counters(const struct target_pmu *pmu, struct pmu_state *state)
{
	for (uint64_t left = pmu->counters; left;) {
		struct counter *counter = &state->counters[vpmu_take_bit(&left)];

		counter->owes_interrupt &= !counter_may_have_wrapped(counter, counter->width);
	}
}

static enum truth count_all(const struct target_pmu *pmu, struct pmu_state *state,
			    const struct work *work, enum truth to_the_end)
{
	enum truth pmi = NO;

	for (uint64_t left = pmu->counters; left;) {
		const unsigned int i = vpmu_take_bit(&left);
		struct counting counting = counting_of(pmu, state, i, work->user);

		counting.enabled = both(counting.enabled, to_the_end);
		pmi = either(pmi, raise_pmi(pmu, state, i, count_work(state, i, &counting, work)));
	}
	return pmi;
}

static void freeze(const struct target_pmu *pmu, struct pmu_state *state, enum truth freezes)
{
	state->has_frozen |= freezes == YES;
	if (freezes_by_status(pmu))
		bits_assign(&state->status, VPMU_BIT(CTR_FRZ),
			    either(freezes, bit_of(&state->status, CTR_FRZ)));
	else if (freezes == YES)
		bits_assign(&state->enable, UINT64_MAX, NO);
	else
		bits_assign(&state->enable, state->enable.value, MAYBE);
}

void x86_count(struct judge *judge, struct pmu_state *state, const struct work *work)
{
	const struct target_pmu *pmu = judge->pmu;
	enum truth freezes = will_freeze(pmu, state);

	state->quiet_instructions += work->instructions;
	if (pmu->x86.lbr_depths && bit_of(&state->lbr_control, LBR_EN) != NO)
		memset(state->lbr_records, 0, sizeof(state->lbr_records));
	if (freezes != NO) {
		struct pmu_state trial = *state;

		freezes = both(freezes, count_all(pmu, &trial, work, YES));
	}
	count_all(pmu, state, work, freezes == NO ? YES : MAYBE);
	if (freezes != NO)
		freeze(pmu, state, freezes);
}

/* Which MSRs and bits exist */

static enum truth exists(const struct target_pmu *pmu, enum x86_role role, unsigned int index)
{
	const bool is_amd = pmu->x86.is_amd, has_counter = has_bit(pmu->counters, index);

	switch (role) {
	case X86_SELECTOR:
		return truth_of(has_counter && (!is_amd || pmu->x86.has_core_extension));
	case X86_COUNTER:
		return truth_of(has_counter && (pmu->x86.has_core_extension ||
						has_bit(pmu->x86.capabilities, FULL_WIDTH_WRITE)));
	case X86_OLD_SELECTOR:
	case X86_OLD_COUNTER:
		return has_counter ? YES : is_amd ? MAYBE : NO;
	case X86_FIXED_COUNTER:
		return truth_of(has_counter);
	case X86_STATUS_SET:
	case X86_INUSE:
		return truth_of(pmu->version >= (is_amd ? 2 : 4));
	case X86_DEBUGCTL:
		return pmu->version >= 2 ? YES : MAYBE;
	case X86_CAPABILITIES:
		return truth_of(pmu->x86.has_capabilities);
	default:
		return truth_of(pmu->x86.has_global_control);
	}
}

static uint64_t fixed_control_bits(uint64_t counters, uint64_t bits_of_each)
{
	uint64_t bits = 0;

	for (uint64_t left = counters >> FIRST_FIXED & 0xffff; left;)
		bits |= bits_of_each << 4 * vpmu_take_bit(&left);
	return bits;
}

/* The bits that a write must take, and those that it may. */
struct writable {
	uint64_t required, optional;
};

static struct writable writable_bits(const struct target_pmu *pmu, enum x86_role role,
				     unsigned int index)
{
	const uint64_t counters = pmu->x86.announced;

	switch (role) {
	case X86_SELECTOR:
	case X86_OLD_SELECTOR:
		return (struct writable){ EVTSEL_STORED, EVTSEL_OPTIONAL };
	case X86_OLD_COUNTER:
		return (struct writable){ vpmu_low_bits(pmu->x86.is_amd ? pmu->widths[index] : 64),
					  0 };
	case X86_COUNTER:
	case X86_FIXED_COUNTER:
		return (struct writable){ vpmu_low_bits(pmu->widths[index]), 0 };
	case X86_FIXED_CTRL:
		return (struct writable){ fixed_control_bits(counters, 0xb),
					  fixed_control_bits(counters, UINT64_C(0x500000004)) };
	case X86_GLOBAL_CTRL:
		return (struct writable){ counters, PERF_METRICS };
	case X86_DEBUGCTL:
		return (struct writable){ can_freeze(pmu) && pmu->x86.has_capabilities ?
						  VPMU_BIT(FREEZE_PERFMON_ON_PMI) :
						  0,
					  UINT64_MAX };
	default:
		return (struct writable){
			counters | (freezes_by_status(pmu) ? VPMU_BIT(CTR_FRZ) : 0), STATUS_OPTIONAL
		};
	}
}

static bool judge_permission(struct judge *judge, struct pmu_state *state,
			     const struct target_register *reg, unsigned int index)
{
	const struct target_pmu *pmu = judge->pmu;
	const enum x86_role role = reg->role;
	const enum truth present = exists(pmu, role, index);
	const uint64_t any = ALLOW_DONE | ALLOW_FAULT;

	if (judge->step->user)
		return judge_outcome(judge, state, RULE_USER_ACCESS, "MSR", ALLOW_FAULT);
	if (present == NO)
		return judge_outcome(judge, state, RULE_NO_ACCESS, reg->name, ALLOW_FAULT);
	if (present == MAYBE)
		return false;
	if (judge->step->action == ACTION_READ)
		return judge_outcome(
			judge, state, RULE_ACCESS, reg->name,
			role == X86_STATUS_CLEAR || role == X86_STATUS_SET ? any : ALLOW_DONE);
	if (role == X86_STATUS || role == X86_INUSE || role == X86_CAPABILITIES) {
		judge_outcome(judge, state, RULE_NO_ACCESS, reg->name,
			      pmu->x86.is_amd ? any : ALLOW_FAULT);
		return false;
	}

	const struct writable bits = writable_bits(pmu, role, index);
	const uint64_t others = judge->step->operands[0] & ~bits.required;

	if (others & ~bits.optional && !pmu->x86.is_amd)
		return judge_outcome(judge, state, RULE_RESERVED_BITS, reg->name, ALLOW_FAULT);
	return judge_outcome(judge, state, RULE_ACCESS, reg->name, others ? any : ALLOW_DONE);
}

/* Registers */

static void judge_write(struct judge *judge, struct pmu_state *state,
			const struct target_register *reg, unsigned int index)
{
	const struct target_pmu *pmu = judge->pmu;
	const uint64_t value = judge->step->operands[0];
	const uint64_t stored = writable_bits(pmu, reg->role, index).required;
	const bool extends_sign = reg->role == X86_OLD_COUNTER && !pmu->x86.is_amd;
	struct counter *counter = &state->counters[index];

	switch (reg->role) {
	case X86_SELECTOR:
	case X86_OLD_SELECTOR:
		bits_store(&counter->selector, value, stored, reg->name);
		break;
	case X86_FIXED_CTRL:
		bits_store(&state->fixed_control, value, stored, reg->name);
		break;
	case X86_GLOBAL_CTRL:
		bits_store(&state->enable, value, stored, reg->name);
		state->has_frozen &= freezes_by_status(pmu);
		break;
	case X86_DEBUGCTL:
		bits_store(&state->control, value, stored, reg->name);
		excuse_wrapped_counters(pmu, state);
		break;
	case X86_STATUS_CLEAR:
		status_write(state, value & stored, NO, reg->name);
		state->has_frozen &= !(value & stored & VPMU_BIT(CTR_FRZ));
		break;
	case X86_STATUS_SET:
		status_write(state, value & stored, YES, reg->name);
		/* Whether that raises a PMI is left open. */
		for (uint64_t left = value & pmu->counters; left;)
			if (raise_pmi(pmu, state, vpmu_take_bit(&left), MAYBE) != NO &&
			    will_freeze(pmu, state) != NO)
				freeze(pmu, state, MAYBE);
		break;
	default:
		counter_store(counter, extends_sign ? (uint64_t)(int64_t)(int32_t)value : value,
			      reg->name);
		counter->owes_interrupt = true;
		break;
	}
}

static void judge_counter(struct judge *judge, struct pmu_state *state, unsigned int index)
{
	const struct target_pmu *pmu = judge->pmu;
	const struct counting counting = counting_of(pmu, state, index, false);

	expect_bits(judge, RULE_READ_ONLY_VALUE, counting.name, ~vpmu_low_bits(pmu->widths[index]),
		    0);
	if (judge_count(judge, state, index, &counting) == YES &&
	    state->counters[index].owes_interrupt)
		raise_pmi(pmu, state, index, YES);
}

static void judge_in_use(struct judge *judge, const struct pmu_state *state, const char *name)
{
	struct known_bits in_use = { 0 };
	enum truth pmi = NO;

	for (uint64_t left = judge->pmu->counters; left;) {
		const unsigned int i = vpmu_take_bit(&left);
		const struct known_bits *selector = &state->counters[i].selector;
		const enum truth has_event = selector->value & 0xff	   ? YES :
					     bits_are_zero(selector, 0xff) ? NO :
									     MAYBE;

		bits_assign(&in_use, VPMU_BIT(i),
			    i < FIRST_FIXED ? has_event : fixed_counting(state, i, false).enabled);
		pmi = either(pmi, interrupts(state, i));
	}
	bits_assign(&in_use, VPMU_BIT(INUSE_PMI), pmi);
	expect_bits(judge, RULE_READ_ONLY_VALUE, name, in_use.known, in_use.value);
}

static void judge_read(struct judge *judge, struct pmu_state *state,
		       const struct target_register *reg, unsigned int index)
{
	const struct target_pmu *pmu = judge->pmu;
	const uint64_t absent = ~(pmu->x86.announced | STATUS_OPTIONAL);

	switch (reg->role) {
	case X86_SELECTOR:
	case X86_OLD_SELECTOR:
		judge_bits(judge, &state->counters[index].selector, UINT64_MAX, reg->name);
		break;
	case X86_FIXED_CTRL:
		judge_bits(judge, &state->fixed_control, UINT64_MAX, reg->name);
		break;
	case X86_GLOBAL_CTRL:
		if (state->has_frozen && !freezes_by_status(pmu))
			state->has_frozen =
				expect_bits(judge, RULE_FREEZE, reg->name, pmu->counters, 0);
		judge_bits(judge, &state->enable, UINT64_MAX, reg->name);
		break;
	case X86_STATUS:
		if (state->has_frozen && freezes_by_status(pmu))
			state->has_frozen = expect_bits(judge, RULE_FREEZE, reg->name,
							VPMU_BIT(CTR_FRZ), UINT64_MAX);
		bits_assign(&state->status, absent, NO);
		bits_assign(&state->status, STATUS_OPTIONAL & ~VPMU_BIT(CTR_FRZ), MAYBE);
		judge_status(judge, state, UINT64_MAX, reg->name);
		break;
	case X86_DEBUGCTL:
		judge_bits(judge, &state->control, VPMU_BIT(FREEZE_PERFMON_ON_PMI), reg->name);
		break;
	case X86_INUSE:
		judge_in_use(judge, state, reg->name);
		break;
	case X86_CAPABILITIES:
		expect_bits(judge, RULE_READ_ONLY_VALUE, reg->name, UINT64_MAX,
			    pmu->x86.capabilities);
		break;
	case X86_STATUS_CLEAR:
	case X86_STATUS_SET:
		break;
	default:
		judge_counter(judge, state, index);
		break;
	}
}

static void judge_rdpmc(struct judge *judge, struct pmu_state *state)
{
	const struct target_pmu *pmu = judge->pmu;
	const uint32_t ecx = judge->step->reg;
	const unsigned int index = ecx < RDPMC_FIXED ? ecx : FIRST_FIXED + ecx - RDPMC_FIXED;
	const enum truth allowed = judge->step->user ? bit_of(&state->user_enable, 0) : YES;

	if (allowed == NO) {
		judge_outcome(judge, state, RULE_USER_ACCESS, "RDPMC", ALLOW_FAULT);
	} else if (!has_bit(pmu->counters, index)) {
		/* On AMD the next indices are the northbridge's. */
		if (!pmu->x86.is_amd && !has_bit(pmu->x86.announced, index))
			judge_outcome(judge, state, RULE_NO_ACCESS, "RDPMC", ALLOW_FAULT);
	} else if (judge_outcome(judge, state, judge->step->user ? RULE_USER_ACCESS : RULE_ACCESS,
				 "RDPMC", ALLOW_DONE | (allowed == MAYBE ? ALLOW_FAULT : 0))) {
		judge_counter(judge, state, index);
	}
}

static void judge_pmis(struct judge *judge, struct pmu_state *state)
{
	if (state->interrupt == YES)
		expect(judge, RULE_INTERRUPT_MISSING, state->interrupt_cause,
		       (struct expectation){
			       .mask = UINT64_MAX, .low = 1, .span = UINT64_MAX - 1 });
	if (!state->may_interrupt)
		expect_bits(judge, RULE_INTERRUPT_SPURIOUS, "PMI", UINT64_MAX, 0);
	if (!judge->pmu->x86.is_amd)
		expect(judge, RULE_INTERRUPT_MASK, "LVTPC", (struct expectation){ .extras = 1 });
	state->interrupt = NO;
	state->may_interrupt &= state->quiet_instructions < MAX_SKID;
	if (judge->result->value)
		excuse_wrapped_counters(judge->pmu, state);
}

void x86_judge(struct judge *judge, struct pmu_state *state)
{
	const struct target_step *step = judge->step;
	unsigned int index;

	if (step->action == ACTION_INTERRUPT) {
		judge_pmis(judge, state);
	} else if (step->action == ACTION_RDPMC) {
		judge_rdpmc(judge, state);
	} else if (step->reg == X86_CR4_PCE) {
		bits_store(&state->user_enable, step->operands[0], 1, NULL);
	} else if (step->reg == X86_LVTPC) {
		state->is_routed = true;
	} else {
		const struct target_register *reg =
			find_register(judge->pmu->model, step->reg, &index);

		index += reg->role == X86_FIXED_COUNTER ? FIRST_FIXED : 0;
		if (reg->role >= X86_LBR_CTL)
			lbr_judge(judge, state, reg, index);
		else if (judge_permission(judge, state, reg, index))
			(step->action == ACTION_WRITE ? judge_write : judge_read)(judge, state, reg,
										  index);
	}
}
