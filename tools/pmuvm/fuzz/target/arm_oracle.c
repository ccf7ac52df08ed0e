/* SPDX-License-Identifier: MIT */
/*
 * What Arm's manual demands of PMUv3. It lets a RES0 bit keep a 1, and leaves open an access to a
 * counter that does not exist, and what an event number beyond the common ones reads back as.
 */
#include "tools/pmuvm/fuzz/target/arm.h"
#include "tools/pmuvm/fuzz/target/oracle.h"

#define PMCR_READ_ONLY	UINT64_C(0xfffff800)
#define PMCR_WRITE_ONLY (VPMU_BIT(PMCR_P) | VPMU_BIT(PMCR_C))
#define TYPE_FILTER	(VPMU_BIT(PMEVTYPER_U) | VPMU_BIT(PMEVTYPER_P))
#define TYPE_EVENT	UINT64_C(0xffff)
#define PMSELR_SEL	UINT64_C(0x1f)
#define PMUSERENR_BITS	UINT64_C(0xf)
#define NO_COUNTER	TARGET_MAX_COUNTERS
#define MAX_CARRIES	256 /* that a chained counter gets in a step */

enum event_class arm_event_class(const struct target_pmu *pmu, uint64_t code)
{
	if (code >= COMMON_EVENTS)
		return CLASS_OTHER;
	if (!has_bit(pmu->arm.pmceid[code / 32], code % 32))
		return code == SW_INCR ? CLASS_OTHER : CLASS_NOTHING; /* it needs no bit */
	switch (code) {
	case SW_INCR:
		return CLASS_SW_INCR;
	case INST_RETIRED:
		return CLASS_INSTRUCTIONS;
	case CPU_CYCLES:
		return CLASS_CYCLES;
	case CHAIN:
		return CLASS_CHAIN;
	case BR_RETIRED:
		return CLASS_BRANCHES;
	default:
		return CLASS_OTHER;
	}
}

/* Counting */

static enum truth overflows_at_64_bits(const struct target_pmu *pmu, const struct pmu_state *state,
				       unsigned int index)
{
	/* Without AArch32, LC is RES1, and software that writes 0 is promised nothing. */
	if (index == CYCLE_COUNTER)
		return either(bit_of(&state->control, PMCR_LC), pmu->arm.has_aarch32 ? NO : MAYBE);
	return pmu->version >= PMUV3P5 ? bit_of(&state->control, PMCR_LP) : NO;
}

static struct counting counting_of(const struct target_pmu *pmu, const struct pmu_state *state,
				   unsigned int index, bool user)
{
	const struct known_bits *type = &state->counters[index].selector;
	const enum truth is_long = overflows_at_64_bits(pmu, state, index);
	struct counting counting = {
		.name = index == CYCLE_COUNTER ? "PMCCNTR_EL0" : "PMEVCNTR#_EL0",
		.enabled = both(bit_of(&state->control, PMCR_E), bit_of(&state->enable, index)),
		.passes_filter = opposite(bit_of(type, user ? PMEVTYPER_U : PMEVTYPER_P)),
		.overflow_bits = is_long == YES ? 64 :
				 is_long == NO	? 32 :
						  0,
	};

	/* The other bits filter by security state or threshold, if the CPU has those. */
	if (!bits_are_zero(type, ~(TYPE_FILTER | TYPE_EVENT)))
		counting.passes_filter = MAYBE;
	if (index == CYCLE_COUNTER)
		counting.event = both(bit_of(&state->control, PMCR_D), opposite(is_long)) == NO ?
					 CLASS_CYCLES :
					 CLASS_SLOW_CYCLES;
	else if (!(~type->known & TYPE_EVENT))
		counting.event = arm_event_class(pmu, type->value & TYPE_EVENT);
	return counting;
}

/* The even counter below has overflowed, or may have. How CHAIN is filtered is left open. */
static void carry(const struct target_pmu *pmu, struct pmu_state *state, unsigned int index,
		  enum truth overflow)
{
	struct counting counting = counting_of(pmu, state, index, false);
	const bool is_exact = counting.event == CLASS_CHAIN && overflow == YES &&
			      !state->counters[index - 1].span &&
			      overflows_at_64_bits(pmu, state, index - 1) == NO;

	if (!bits_are_zero(&state->counters[index].selector, ~TYPE_EVENT))
		counting.passes_filter = MAYBE;
	if (counting.event == CLASS_CHAIN || counting.event == CLASS_OTHER)
		count_events(state, index, &counting, is_exact, is_exact ? 1 : MAX_CARRIES);
}

static void pass_on_overflow(const struct target_pmu *pmu, struct pmu_state *state,
			     unsigned int index, enum truth overflow)
{
	if (overflow != NO && index % 2 == 0 && index + 1 != CYCLE_COUNTER &&
	    has_bit(pmu->counters, index + 1))
		carry(pmu, state, index + 1, overflow);
}

/* A wrong level is blamed on what last changed the right one. Without a cause, that stays. */
static void update_interrupt(const struct target_pmu *pmu, struct pmu_state *state,
			     const char *cause)
{
	enum truth level = NO;

	for (uint64_t left = pmu->counters; left;) {
		const unsigned int i = vpmu_take_bit(&left);

		level = either(level, both(bit_of(&state->status, i),
					   bit_of(&state->interrupt_enable, i)));
	}
	level = both(level, bit_of(&state->control, PMCR_E));
	if (cause && level != state->interrupt)
		state->interrupt_cause = cause;
	state->interrupt = level;
}

void arm_count(struct judge *judge, struct pmu_state *state, const struct work *work)
{
	for (uint64_t left = judge->pmu->counters; left;) {
		const unsigned int i = vpmu_take_bit(&left);
		const struct counting counting = counting_of(judge->pmu, state, i, work->user);

		pass_on_overflow(judge->pmu, state, i, count_work(state, i, &counting, work));
	}
	update_interrupt(judge->pmu, state, "overflow");
}

static void increment(struct judge *judge, struct pmu_state *state, uint64_t counters)
{
	for (uint64_t left = counters & ~VPMU_BIT(CYCLE_COUNTER); left;) {
		const unsigned int i = vpmu_take_bit(&left);
		const struct counting counting =
			counting_of(judge->pmu, state, i, judge->step->user);

		if (counting.event == CLASS_SW_INCR)
			pass_on_overflow(judge->pmu, state, i,
					 count_events(state, i, &counting, 1, 1));
	}
}

/* Who may access what */

static enum truth user_may_access(const struct pmu_state *state, enum arm_role role, bool writes)
{
	const struct known_bits *enables = &state->user_enable;
	enum truth allowed = NO;

	if (role == PMUSERENR)
		allowed = YES;
	else if (role == PMSWINC)
		allowed = bit_of(enables, PMUSERENR_SW);
	else if (role == PMCCNTR && !writes)
		allowed = bit_of(enables, PMUSERENR_CR);
	else if (role == PMSELR || ((role == PMEVCNTR || role == PMXEVCNTR) && !writes))
		allowed = bit_of(enables, PMUSERENR_ER);
	return either(allowed, bit_of(enables, PMUSERENR_EN));
}

static bool judge_permission(struct judge *judge, struct pmu_state *state,
			     const struct target_register *reg)
{
	const enum arm_role role = reg->role;
	const bool writes = judge->step->action == ACTION_WRITE;

	if ((writes ? role == PMCEID || role == PMMIR : role == PMSWINC) ||
	    (role == PMMIR && judge->pmu->version < PMUV3P4))
		return judge_outcome(judge, state, RULE_NO_ACCESS, reg->name, ALLOW_FAULT);
	if (!judge->step->user)
		return judge_outcome(judge, state, RULE_ACCESS, reg->name, ALLOW_DONE);
	if (role == PMINTENSET || role == PMINTENCLR || role == PMMIR ||
	    (role == PMUSERENR && writes))
		return judge_outcome(judge, state, RULE_USER_ACCESS, reg->name, ALLOW_FAULT);

	const enum truth allowed = user_may_access(state, role, writes);

	return judge_outcome(judge, state, RULE_USER_ACCESS, reg->name,
			     (allowed != NO ? ALLOW_DONE : 0) | (allowed != YES ? ALLOW_TRAP : 0));
}

/* NO_COUNTER if the register is a counter's, but none that is known to exist. */
static unsigned int counter_of(const struct target_pmu *pmu, const struct pmu_state *state,
			       enum arm_role role, unsigned int index)
{
	if (role == PMXEVCNTR || role == PMXEVTYPER)
		index = ~state->select.known & PMSELR_SEL ? NO_COUNTER :
							    state->select.value & PMSELR_SEL;
	else if (role != PMEVCNTR && role != PMEVTYPER)
		return CYCLE_COUNTER;
	if (role == PMXEVCNTR && index == CYCLE_COUNTER)
		return NO_COUNTER;
	return has_bit(pmu->counters, index) ? index : NO_COUNTER;
}

/* Registers */

static void write_pmcr(const struct target_pmu *pmu, struct pmu_state *state, uint64_t value,
		       const char *name)
{
	const uint64_t of_aarch32 = VPMU_BIT(PMCR_D) | VPMU_BIT(PMCR_LC);

	bits_store(&state->control, value,
		   VPMU_BIT(PMCR_E) | (pmu->arm.has_aarch32 ? of_aarch32 : 0) |
			   (pmu->version >= PMUV3P5 ? VPMU_BIT(PMCR_LP) : 0),
		   name);
	if (!pmu->arm.has_aarch32)
		bits_assign(&state->control, VPMU_BIT(PMCR_LC),
			    has_bit(value, PMCR_LC) ? YES : MAYBE);
	for (uint64_t left = pmu->counters; left;) {
		const unsigned int i = vpmu_take_bit(&left);
		struct counter *counter = &state->counters[i];

		/* Where it overflows may have changed. */
		counter->before_overflow &= !counter_may_have_wrapped(counter, 32);
		if (has_bit(value, i == CYCLE_COUNTER ? PMCR_C : PMCR_P))
			counter_store(counter, 0, name);
	}
}

static void write_bits(struct known_bits *bits, uint64_t mask, enum truth truth, const char *name)
{
	bits_assign(bits, mask, truth);
	bits->writer = name;
}

static void write_type(struct counter *counter, unsigned int index, uint64_t value,
		       const char *name)
{
	bits_store(&counter->selector, value,
		   TYPE_FILTER | (index == CYCLE_COUNTER ? 0 : TYPE_EVENT), name);
	if (index != CYCLE_COUNTER && (value & TYPE_EVENT) >= COMMON_EVENTS)
		bits_assign(&counter->selector, TYPE_EVENT, MAYBE);
}

static void judge_write(struct judge *judge, struct pmu_state *state,
			const struct target_register *reg, unsigned int index)
{
	const uint64_t value = judge->step->operands[0], counters = value & judge->pmu->counters;

	switch (reg->role) {
	case PMCR:
		write_pmcr(judge->pmu, state, value, reg->name);
		break;
	case PMCNTENSET:
	case PMCNTENCLR:
		write_bits(&state->enable, counters, truth_of(reg->role == PMCNTENSET), reg->name);
		break;
	case PMINTENSET:
	case PMINTENCLR:
		write_bits(&state->interrupt_enable, counters, truth_of(reg->role == PMINTENSET),
			   reg->name);
		break;
	case PMOVSSET:
	case PMOVSCLR:
		status_write(state, counters, truth_of(reg->role == PMOVSSET), reg->name);
		break;
	case PMSWINC:
		increment(judge, state, counters);
		break;
	case PMSELR:
		bits_store(&state->select, value, PMSELR_SEL, reg->name);
		break;
	case PMUSERENR:
		bits_store(&state->user_enable, value, PMUSERENR_BITS, reg->name);
		break;
	case PMCCNTR:
	case PMEVCNTR:
	case PMXEVCNTR:
		counter_store(&state->counters[index], value, reg->name);
		state->counters[index].upper_half_written = value > UINT32_MAX;
		break;
	default:
		write_type(&state->counters[index], index, value, reg->name);
		break;
	}
}

static void judge_counter_bits(struct judge *judge, struct known_bits *bits, const char *name)
{
	bits_assign(bits, ~judge->pmu->counters, NO);
	judge_bits(judge, bits, UINT32_MAX, name);
}

static void judge_counter(struct judge *judge, struct pmu_state *state, unsigned int index)
{
	const struct counting counting = counting_of(judge->pmu, state, index, false);
	const struct counter *counter = &state->counters[index];

	if (!counter->upper_half_written)
		expect_bits(judge, RULE_READ_ONLY_VALUE, counting.name,
			    ~vpmu_low_bits(counter->width), 0);
	judge_count(judge, state, index, &counting);
}

static void judge_read(struct judge *judge, struct pmu_state *state,
		       const struct target_register *reg, unsigned int index)
{
	const struct target_pmu *pmu = judge->pmu;

	switch (reg->role) {
	case PMCR:
		expect_bits(judge, RULE_READ_ONLY_VALUE, reg->name,
			    PMCR_READ_ONLY | PMCR_WRITE_ONLY, pmu->arm.pmcr & PMCR_READ_ONLY);
		judge_bits(judge, &state->control, 0xff & ~PMCR_WRITE_ONLY, reg->name);
		break;
	case PMCNTENSET:
	case PMCNTENCLR:
		judge_counter_bits(judge, &state->enable, reg->name);
		break;
	case PMINTENSET:
	case PMINTENCLR:
		judge_counter_bits(judge, &state->interrupt_enable, reg->name);
		break;
	case PMOVSSET:
	case PMOVSCLR:
		bits_assign(&state->status, ~pmu->counters, NO);
		judge_status(judge, state, UINT32_MAX, "PMOVSSET_EL0");
		break;
	case PMSELR:
		if (counter_of(pmu, state, PMXEVTYPER, 0) != NO_COUNTER)
			judge_bits(judge, &state->select, UINT64_MAX, reg->name);
		break;
	case PMUSERENR:
		judge_bits(judge, &state->user_enable, UINT64_MAX, reg->name);
		break;
	case PMCEID:
		expect_bits(judge, RULE_READ_ONLY_VALUE, reg->name, UINT64_MAX,
			    pmu->arm.pmceid[judge->step->reg - reg->first]);
		break;
	case PMMIR:
		break;
	case PMCCNTR:
	case PMEVCNTR:
	case PMXEVCNTR:
		judge_counter(judge, state, index);
		break;
	default:
		judge_bits(judge, &state->counters[index].selector, UINT64_MAX, reg->name);
		break;
	}
}

/* It may have gone to any counter. */
static void write_unpredictably(struct pmu_state *state, enum arm_role role)
{
	for (unsigned int i = 0; i <= CYCLE_COUNTER; i++) {
		if (role == PMEVTYPER || role == PMXEVTYPER)
			bits_assign(&state->counters[i].selector, UINT64_MAX, MAYBE);
		else
			counter_forget(&state->counters[i]);
	}
}

static void judge_interrupt(struct judge *judge, struct pmu_state *state)
{
	if (state->interrupt != MAYBE && state->interrupt_cause &&
	    !expect_bits(judge, RULE_INTERRUPT_LEVEL, state->interrupt_cause, 1,
			 state->interrupt == YES))
		state->interrupt_cause = NULL;
}

void arm_judge(struct judge *judge, struct pmu_state *state)
{
	const bool writes = judge->step->action == ACTION_WRITE;
	unsigned int index;

	if (judge->step->action == ACTION_INTERRUPT) {
		judge_interrupt(judge, state);
		return;
	}

	const struct target_register *reg =
		find_register(judge->pmu->model, judge->step->reg, &index);

	index = counter_of(judge->pmu, state, reg->role, index);
	if (index == NO_COUNTER) {
		if (writes && judge->result->outcome == OUTCOME_DONE)
			write_unpredictably(state, reg->role);
	} else if (judge_permission(judge, state, reg)) {
		(writes ? judge_write : judge_read)(judge, state, reg, index);
		update_interrupt(judge->pmu, state, writes ? reg->name : NULL);
	}
}
