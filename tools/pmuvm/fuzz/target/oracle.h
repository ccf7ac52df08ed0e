/* SPDX-License-Identifier: MIT */
/*
 * The oracle for a target. It follows what can be known of the PMU, which at first is nothing: each
 * bit is 0, 1 or unknown, and each count lies in a range. What a manual leaves open stays unknown.
 * A wrong count is taken over, and a wrong bit becomes unknown, so that one slip makes one
 * difference.
 */
#ifndef TOOLS_PMUVM_FUZZ_TARGET_ORACLE_H
#define TOOLS_PMUVM_FUZZ_TARGET_ORACLE_H

#include "tools/pmuvm/fuzz/target/model.h"
#include "tools/pmuvm/fuzz/target/rules.h"

#define FINDING_ID_SIZE	 96
#define LBR_RECORD_PARTS 3  /* from, to and info */
#define LBR_MAX_DEPTH	 32 /* that is judged */

#define ALLOW_DONE  VPMU_BIT(OUTCOME_DONE)
#define ALLOW_FAULT VPMU_BIT(OUTCOME_FAULT)
#define ALLOW_TRAP  VPMU_BIT(OUTCOME_TRAP)

/* In this order, AND is the minimum and OR the maximum. */
enum truth {
	NO,
	MAYBE,
	YES
};

static inline enum truth truth_of(bool holds)
{
	return holds ? YES : NO;
}

static inline enum truth both(enum truth a, enum truth b)
{
	return a < b ? a : b;
}

static inline enum truth either(enum truth a, enum truth b)
{
	return a > b ? a : b;
}

static inline enum truth opposite(enum truth a)
{
	return (enum truth)(YES - a);
}

struct known_bits {
	uint64_t value, known; /* a bit that is not known is 0 in the value */
	uint64_t doubted;      /* read wrongly, so that only a write can make them known again */
	const char *writer;    /* the register through which they were last written */
};

struct counter {
	uint64_t low, span; /* the count is from low to low + span, modulo the width */
	unsigned int width;
	bool before_overflow; /* no overflow lay in the range when its flag was last cleared */
	bool owes_interrupt;  /* the next overflow must raise one */
	struct known_bits selector;
	enum rule rule; /* what a wrong count would break */
	const char *subject;

	bool upper_half_written; /* Arm: those bits of a 32-bit counter are RES0 */
	enum truth configured;	 /* RISC-V */
	enum event_class event;	 /* RISC-V */
};

struct pmu_state {
	struct counter counters[TARGET_MAX_COUNTERS];
	struct known_bits control; /* PMCR_EL0 or IA32_DEBUGCTL */
	struct known_bits enable, status, interrupt_enable, user_enable, fixed_control, select;
	uint64_t overflowed, counted; /* the counters that did so since their flags were known */

	/* Arm: the level. x86: whether a PMI is due. RISC-V: LCOFIP. */
	enum truth interrupt;
	const char *interrupt_cause; /* NULL once a wrong level has been reported */

	/* x86 */
	struct known_bits lbr_control, lbr_depth, lbr_records[LBR_RECORD_PARTS][LBR_MAX_DEPTH];
	bool may_interrupt, is_routed, has_frozen;
	uint64_t quiet_instructions; /* since a PMI may last have been raised */
};

/* Code that a CPU runs: a loop of known length, or else the guest's own. */
struct work {
	bool user, waits_for_other_cpu;
	uint64_t instructions;
};

/* How a counter is set up, for some work. */
struct counting {
	const char *name; /* of the counter's family */
	enum truth enabled, passes_filter;
	enum event_class event;
	unsigned int overflow_bits; /* 0 if it could be 32 or 64 */
};

struct difference {
	unsigned int step;
	enum rule rule;
	char id[FINDING_ID_SIZE]; /* the rule, and what it was broken by */
	struct expectation expected;
	struct target_result result;
};

struct judge {
	const struct target_pmu *pmu;
	unsigned int index;
	const struct target_step *step;
	const struct target_result *result;
	GArray *differences;
};

/* Appends a struct difference for each step whose result is not allowed, up to one that is lost. */
void judge_steps(const struct target_pmu *pmu, const GArray *steps,
		 const struct target_result *results, GArray *differences);

struct difference difference_new(unsigned int step, enum rule rule, const char *subject);

/* The rest is for the models. Each `expect` says whether the step's result is as expected. */
bool expect(struct judge *judge, enum rule rule, const char *subject, struct expectation expected);
bool expect_bits(struct judge *judge, enum rule rule, const char *subject, uint64_t mask,
		 uint64_t value);

/* Says whether the access took place. A write that should not have makes everything unknown. */
bool judge_outcome(struct judge *judge, struct pmu_state *state, enum rule rule,
		   const char *subject, uint64_t outcomes);

enum truth bit_of(const struct known_bits *bits, unsigned int bit);
bool bits_are_zero(const struct known_bits *bits, uint64_t mask);
void bits_assign(struct known_bits *bits, uint64_t mask, enum truth truth);
/* A 1 outside `stored` may be kept or dropped. */
void bits_store(struct known_bits *bits, uint64_t value, uint64_t stored, const char *writer);
void judge_bits(struct judge *judge, struct known_bits *bits, uint64_t mask, const char *name);

void counter_forget(struct counter *counter);
void counter_store(struct counter *counter, uint64_t value, const char *writer);
bool counter_may_have_wrapped(const struct counter *counter, unsigned int overflow_bits);

/* These three say whether the counter has overflowed. If so, they set its flag. */
enum truth count_events(struct pmu_state *state, unsigned int index,
			const struct counting *counting, uint64_t least, uint64_t most);
enum truth count_work(struct pmu_state *state, unsigned int index, const struct counting *counting,
		      const struct work *work);
enum truth judge_count(struct judge *judge, struct pmu_state *state, unsigned int index,
		       const struct counting *counting);

/* A write that sets or clears overflow flags. */
void status_write(struct pmu_state *state, uint64_t flags, enum truth truth, const char *writer);
void judge_status(struct judge *judge, struct pmu_state *state, uint64_t mask, const char *name);

extern const char *const event_class_names[CLASS_COUNT];

#endif
