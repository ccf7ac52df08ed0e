/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/fuzz/target/oracle.h"

/* The most that can pass in a step. A busy host can stall a guest while its clock runs on. */
#define MAX_CYCLES		VPMU_BIT(32)
#define MAX_CYCLES_IN_A_LOOP	1024 /* more, for each instruction */
#define MAX_KERNEL_INSTRUCTIONS VPMU_BIT(20)
#define MAX_USER_INSTRUCTIONS	256
#define OVERCOUNT_DIVISOR	16 /* real CPUs count a little too much, as at interrupts */

/* Far above any CPU's, since some targets count nanoseconds. */
#define MAX_INSTRUCTIONS_PER_CYCLE 64
#define SLOWEST_CLOCK_DIVISOR	   128

const char *const event_class_names[CLASS_COUNT] = {
	[CLASS_OTHER] = "other-event",
	[CLASS_NOTHING] = "no-event",
	[CLASS_CYCLES] = "cycles",
	[CLASS_SLOW_CYCLES] = "slow-cycles",
	[CLASS_INSTRUCTIONS] = "instructions",
	[CLASS_BRANCHES] = "branches",
	[CLASS_SW_INCR] = "SW_INCR",
	[CLASS_CHAIN] = "CHAIN",
	[CLASS_SET_TIMER] = "set_timer",
};

/* Differences */

struct difference difference_new(unsigned int step, enum rule rule, const char *subject)
{
	struct difference difference = { .step = step, .rule = rule };

	g_snprintf(difference.id, sizeof(difference.id), "%s.%s", rules[rule].name, subject);
	g_strdelimit(difference.id, "#", 'n');
	return difference;
}

bool expect(struct judge *judge, enum rule rule, const char *subject, struct expectation expected)
{
	GArray *found = judge->differences;

	if (result_is_allowed(&expected, judge->result))
		return true;
	if (found->len &&
	    g_array_index(found, struct difference, found->len - 1).step == judge->index)
		return false;

	struct difference difference = difference_new(judge->index, rule, subject);

	difference.expected = expected;
	difference.result = *judge->result;
	g_array_append_val(found, difference);
	return false;
}

bool expect_bits(struct judge *judge, enum rule rule, const char *subject, uint64_t mask,
		 uint64_t value)
{
	return expect(judge, rule, subject,
		      (struct expectation){ ALLOW_DONE, .mask = mask, .low = value & mask });
}

static void forget_state(const struct target_pmu *pmu, struct pmu_state *state)
{
	*state = (struct pmu_state){ .interrupt = MAYBE, .may_interrupt = true };
	for (unsigned int i = 0; i < TARGET_MAX_COUNTERS; i++) {
		state->counters[i].width = pmu->widths[i];
		state->counters[i].configured = MAYBE;
		counter_forget(&state->counters[i]);
	}
}

bool judge_outcome(struct judge *judge, struct pmu_state *state, enum rule rule,
		   const char *subject, uint64_t outcomes)
{
	const bool done = judge->result->outcome == OUTCOME_DONE;

	if (expect(judge, rule, subject, (struct expectation){ .outcomes = outcomes }))
		return done;
	if (done && judge->step->action == ACTION_WRITE)
		forget_state(judge->pmu, state);
	return false;
}

/* Bits */

enum truth bit_of(const struct known_bits *bits, unsigned int bit)
{
	return has_bit(bits->known, bit) ? truth_of(has_bit(bits->value, bit)) : MAYBE;
}

bool bits_are_zero(const struct known_bits *bits, uint64_t mask)
{
	return !((bits->value | ~bits->known) & mask);
}

void bits_assign(struct known_bits *bits, uint64_t mask, enum truth truth)
{
	bits->value = truth == YES ? bits->value | mask : bits->value & ~mask;
	bits->known = truth == MAYBE ? bits->known & ~mask : bits->known | mask;
	bits->doubted &= truth == MAYBE ? UINT64_MAX : ~mask;
}

void bits_store(struct known_bits *bits, uint64_t value, uint64_t stored, const char *writer)
{
	*bits = (struct known_bits){ value & stored, stored | ~value, .writer = writer };
}

void judge_bits(struct judge *judge, struct known_bits *bits, uint64_t mask, const char *name)
{
	expect_bits(judge, RULE_REGISTER_VALUE, bits->writer ?: name, bits->known & mask,
		    bits->value);
	bits->doubted |= (bits->value ^ judge->result->value) & bits->known & mask;
	bits_assign(bits, bits->doubted, MAYBE);
	bits_assign(bits, mask & ~bits->doubted & judge->result->value, YES);
	bits_assign(bits, mask & ~bits->doubted & ~judge->result->value, NO);
}

/* Counts */

static uint64_t saturating_sum(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

static bool wraps(uint64_t from, uint64_t events, unsigned int overflow_bits)
{
	return events == UINT64_MAX || events > (~from & vpmu_low_bits(overflow_bits ?: 32));
}

void counter_forget(struct counter *counter)
{
	counter->span = UINT64_MAX;
	counter->before_overflow = counter->owes_interrupt = false;
	counter->upper_half_written = true;
}

void counter_store(struct counter *counter, uint64_t value, const char *writer)
{
	counter->low = value & vpmu_low_bits(counter->width);
	counter->span = 0;
	counter->before_overflow = true;
	counter->rule = RULE_COUNTER_VALUE;
	counter->subject = writer;
}

bool counter_may_have_wrapped(const struct counter *counter, unsigned int overflow_bits)
{
	return wraps(counter->low, counter->span, overflow_bits);
}

static void event_bounds(enum event_class event, const struct work *work, uint64_t *least,
			 uint64_t *most)
{
	const uint64_t length = work->instructions;
	const uint64_t overhead = work->waits_for_other_cpu ? MAX_CYCLES :
				  work->user		    ? MAX_USER_INSTRUCTIONS :
							      MAX_KERNEL_INSTRUCTIONS;

	*least = 0;
	*most = MAX_CYCLES + length * MAX_CYCLES_IN_A_LOOP;
	if (event == CLASS_INSTRUCTIONS || event == CLASS_BRANCHES) {
		*least = event == CLASS_BRANCHES ? length / 2 : length;
		*most = *least + *least / OVERCOUNT_DIVISOR + overhead;
	} else if (event == CLASS_CYCLES) {
		*least = length / MAX_INSTRUCTIONS_PER_CYCLE;
	} else if (event == CLASS_SLOW_CYCLES) {
		*least = length / MAX_INSTRUCTIONS_PER_CYCLE / SLOWEST_CLOCK_DIVISOR;
	} else if (event != CLASS_OTHER) {
		*most = 0;
	}
}

static enum truth note_overflow(struct pmu_state *state, unsigned int index, enum truth overflow)
{
	const enum truth before = bit_of(&state->status, index);

	if (overflow == YES && before != YES)
		state->overflowed |= VPMU_BIT(index);
	bits_assign(&state->status, VPMU_BIT(index), either(before, overflow));
	return overflow;
}

static bool raise_low_end(struct counter *counter, uint64_t events, unsigned int overflow_bits)
{
	const bool overflowed = overflow_bits && counter->before_overflow &&
				wraps(counter->low, events, overflow_bits);

	counter->low = (counter->low + events) & vpmu_low_bits(counter->width);
	return overflowed;
}

static void blame(struct counter *counter, enum rule rule, const char *subject)
{
	if (rule < counter->rule && counter->subject)
		return;
	counter->rule = rule;
	counter->subject = subject;
}

enum truth count_events(struct pmu_state *state, unsigned int index,
			const struct counting *counting, uint64_t least, uint64_t most)
{
	struct counter *counter = &state->counters[index];
	const enum truth counts = both(counting->enabled, counting->passes_filter);

	if (counts == NO || !most) {
		if (counting->enabled != NO && most)
			blame(counter, RULE_COUNTER_FILTER, counting->name);
		else if (least)
			blame(counter, RULE_COUNTER_STOPPED, counting->name);
		return NO;
	}
	if (counts == MAYBE)
		least = 0;
	blame(counter, RULE_COUNTING, event_class_names[counting->event]);
	state->counted |= VPMU_BIT(index);

	const bool may_wrap =
		wraps(counter->low, saturating_sum(counter->span, most), counting->overflow_bits);
	const bool wrapped = raise_low_end(counter, least, counting->overflow_bits);

	counter->span = saturating_sum(counter->span, most - least);
	return note_overflow(state, index, wrapped ? YES : may_wrap ? MAYBE : NO);
}

enum truth count_work(struct pmu_state *state, unsigned int index, const struct counting *counting,
		      const struct work *work)
{
	uint64_t least, most;

	event_bounds(counting->event, work, &least, &most);
	return count_events(state, index, counting, least, most);
}

enum truth judge_count(struct judge *judge, struct pmu_state *state, unsigned int index,
		       const struct counting *counting)
{
	struct counter *counter = &state->counters[index];
	const uint64_t mask = vpmu_low_bits(counter->width), value = judge->result->value & mask;
	const struct expectation range = { ALLOW_DONE, .mask = mask, .low = counter->low,
					   .span = counter->span };
	enum truth overflow = MAYBE;

	if (expect(judge, counter->subject ? counter->rule : RULE_COUNTER_STOPPED,
		   counter->subject ?: counting->name, range))
		overflow = truth_of(raise_low_end(counter, (value - counter->low) & mask,
						  counting->overflow_bits));
	else
		counter->owes_interrupt = false;
	counter_store(counter, value, NULL);
	return note_overflow(state, index, overflow);
}

/* Overflow flags */

void status_write(struct pmu_state *state, uint64_t flags, enum truth truth, const char *writer)
{
	bits_assign(&state->status, flags, truth);
	state->status.writer = writer;
	state->overflowed &= ~flags;
	state->counted &= ~flags;
	while (flags) {
		struct counter *counter = &state->counters[vpmu_take_bit(&flags)];

		/* It may have wrapped already, and then need not set its flag again. */
		counter->before_overflow =
			!counter_may_have_wrapped(counter, MIN(counter->width, 32));
	}
}

void judge_status(struct judge *judge, struct pmu_state *state, uint64_t mask, const char *name)
{
	const uint64_t clear = state->status.known & ~state->status.value;
	const uint64_t may_be_late = state->counted & ~state->status.known & ~judge->result->value;

	expect_bits(judge, RULE_OVERFLOW_MISSING, name, state->overflowed & mask, UINT64_MAX);
	expect_bits(judge, RULE_OVERFLOW_SPURIOUS, name, state->counted & clear & mask, 0);
	judge_bits(judge, &state->status, mask, name);
	bits_assign(&state->status, may_be_late, MAYBE);
	state->overflowed = 0;
	state->counted = may_be_late;
}

/* Steps */

static void judge_step(struct judge *judge, struct pmu_state *states)
{
	const struct target_model *model = judge->pmu->model;
	const struct target_step *step = judge->step;
	struct pmu_state *state = &states[step->cpu];
	struct work work = { .user = step->user };

	for (unsigned int cpu = 0; cpu < judge->pmu->cpus; cpu++)
		model->count(judge, &states[cpu],
			     &(struct work){ .waits_for_other_cpu = cpu != step->cpu });
	if (step->action == ACTION_RUN || step->action == ACTION_WAIT) {
		work.instructions = step->operands[0];
		model->count(judge, state, &work);
		return;
	}
	if (step->user)
		model->count(judge, state, &work);
	model->judge(judge, state);
	if (step->user)
		model->count(judge, state, &work);
}

void judge_steps(const struct target_pmu *pmu, const GArray *steps,
		 const struct target_result *results, GArray *differences)
{
	struct pmu_state states[TARGET_MAX_CPUS];
	struct judge judge = { .pmu = pmu, .differences = differences };

	for (unsigned int cpu = 0; cpu < TARGET_MAX_CPUS; cpu++)
		forget_state(pmu, &states[cpu]);
	for (; judge.index < steps->len && results[judge.index].outcome != OUTCOME_LOST;
	     judge.index++) {
		judge.step = step_at(steps, judge.index);
		judge.result = &results[judge.index];
		judge_step(&judge, states);
	}
}
