/* SPDX-License-Identifier: MIT */
/*
 * The counter bank that every model is built on. It owns width, wrap, chains, dividers and the
 * distance to the next overflow; a model only says what each counter selects and which ones run.
 */
#ifndef VPMU_BANK_H
#define VPMU_BANK_H

#include "vpmu/event.h"

/* A set of counters is a uint64_t with a bit for each. */
#define VPMU_MAX_COUNTERS 64

#define VPMU_MAX_DIVIDER 64

struct vpmu_bank;

struct vpmu_counter {
	uint64_t value;		/* as of the source's last reading */
	uint64_t mask;		/* the bits that the counter has */
	uint64_t overflow_mask; /* those whose wrap is an overflow */
	uint64_t phase;		/* the events that its divider holds */
	struct vpmu_selector selector;
	struct vpmu_bank *bank;
	uint64_t bit; /* this counter in a set of its bank's */
	bool wrapped; /* since it was last written */

	/* The rest is the source's, while it feeds the counter. */
	struct vpmu_counter *next;
	uint64_t counted;	/* exact, clock: each event of this set adds one, */
	uint64_t excluded;	/* unless it is cancelled by one of this set, */
	uint64_t debt;		/* of which this many have yet to cancel one */
	uint64_t overflow_step; /* exact, perf: the last step in which it overflowed */
	void *channel;		/* perf: the host event, */
	uint64_t emulated;	/* and the events that it has missed since its signal was aimed */
	uint64_t late_distance; /* perf, clock: the last period that an overflow was later than, */
	uint32_t late_periods;	/* and how often in a row */
};

struct vpmu_bank {
	uint64_t totals[VPMU_EVENT_COUNT];
	struct vpmu_source *source;
	struct vpmu_bank *next; /* on the same source */
	uint64_t dividers;	/* the counters that have one; the model sets this */
	uint64_t chained;	/* those that select VPMU_INPUT_CHAIN */
	uint64_t running;
	uint64_t fed;	     /* those running counters that the source can measure */
	uint64_t overflowed; /* overflows that the owner has yet to hear of */
	uint64_t implied;    /* events that the owner needs simulated, though no counter has them */
	bool reporting;
	bool keeps_samples; /* the owner, a meter, takes the host's records of each overflow */

	/* Told of the counters that overflowed together. It may start and stop counters. */
	void (*overflow)(void *owner, uint64_t counters);
	void *owner;

	struct vpmu_counter counters[VPMU_MAX_COUNTERS];
};

/* How much can be added to the counter's value with no overflow. */
static inline uint64_t vpmu_counter_room(const struct vpmu_counter *counter)
{
	return ~counter->value & counter->overflow_mask;
}

/*
 * How many more events make the counter overflow: at least 1, and capped at UINT64_MAX. A chained
 * counter needs no distance of its own, as it overflows only when the one below it does.
 */
static inline uint64_t vpmu_counter_distance(const struct vpmu_counter *counter)
{
	unsigned int shift = counter->selector.divider_shift;
	uint64_t room = vpmu_counter_room(counter);

	if (room > UINT64_MAX >> shift)
		return UINT64_MAX;
	return vpmu_saturating_add(room << shift | (~counter->phase & vpmu_low_bits(shift)), 1);
}

/* The rare cases of vpmu_counter_add(). */
bool vpmu_counter_add_slowly(struct vpmu_counter *counter, uint64_t n);

/* Returns whether the counter overflowed. That takes effect at the next vpmu_bank_report(). */
static inline bool vpmu_counter_add(struct vpmu_counter *counter, uint64_t n)
{
	if (counter->selector.event < VPMU_EVENT_COUNT)
		counter->bank->totals[counter->selector.event] += n;
	if (n > vpmu_counter_room(counter) || counter->selector.divider_shift)
		return vpmu_counter_add_slowly(counter, n);
	counter->value += n;
	return false;
}

/* Attaches a zeroed bank, which then has no counters, to its source. */
void vpmu_bank_init(struct vpmu_bank *bank, struct vpmu_source *source,
		    void (*overflow)(void *owner, uint64_t counters), void *owner);
void vpmu_bank_finish(struct vpmu_bank *bank);

/* Gives the bank these counters, of this many bits each. */
void vpmu_bank_add_counters(struct vpmu_bank *bank, uint64_t counters, unsigned int width);

/* Stops, deselects and zeroes every counter, and reports no overflow. */
void vpmu_bank_reset(struct vpmu_bank *bank);

/* Tells the owner of any overflows that it has not heard of. */
void vpmu_bank_report(struct vpmu_bank *bank);

/*
 * The functions below may read the source, and so may report an overflow before they return. The
 * caller ends each series of them, such as one register access, with vpmu_source_commit().
 */

/* Brings these counters up to date. Call it before changing what their overflow would do. */
void vpmu_bank_sync(struct vpmu_bank *bank, uint64_t counters);

uint64_t vpmu_bank_read(struct vpmu_bank *bank, unsigned int index);

/* Drops the bits that the counter does not have, and empties its divider. */
void vpmu_bank_write(struct vpmu_bank *bank, unsigned int index, uint64_t value);

void vpmu_bank_select(struct vpmu_bank *bank, unsigned int index,
		      const struct vpmu_selector *selector);

/* Adds one to those of these counters that run, select VPMU_INPUT_SOFTWARE and count this mode. */
void vpmu_bank_increment(struct vpmu_bank *bank, uint64_t counters);

/* Runs these counters and stops the others. */
void vpmu_bank_run(struct vpmu_bank *bank, uint64_t counters);

#endif
