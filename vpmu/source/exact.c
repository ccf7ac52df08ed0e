/* SPDX-License-Identifier: MIT */
/* The exact source: its caller reports every event, so counters are always up to date. */
#include <errno.h>

#include "vpmu/fail.h"
#include "vpmu/source/source.h"
#include "vpmu/trace/record.h"

/*
 * Thresholds are defined on cycles, and the caller does not say which cycle an event fell in. The
 * model: a cycle has at most one event of a kind, and each event is a burst of its own.
 */
static void apply_threshold(struct vpmu_counter *counter)
{
	const struct vpmu_selector *selector = &counter->selector;
	bool never_met = selector->threshold > 1;
	bool always_met = !never_met && selector->event == VPMU_EVENT_CYCLES;

	if (selector->edge) {
		if (never_met || always_met)
			counter->counted = 0;
	} else if (selector->threshold && selector->invert) {
		counter->counted = always_met ? 0 : VPMU_EVENT_BIT(VPMU_EVENT_CYCLES);
		if (!never_met && !always_met)
			counter->excluded = VPMU_EVENT_BIT(selector->event);
	} else if (never_met) {
		counter->counted = 0;
	}
}

bool vpmu_exact_start(struct vpmu_source *source, struct vpmu_counter *counter)
{
	const bool is_known = counter->counted;

	apply_threshold(counter);
	if (is_known && !counter->counted)
		return false;
	if (!is_known || counter->counted & ~source->events) {
		vpmu_source_raise_unavailable(source, counter);
		return false;
	}
	return true;
}

static const struct vpmu_source_ops exact_ops = { .start = vpmu_exact_start };

struct vpmu_source *vpmu_exact_open(const struct vpmu_source_config *config,
				    struct vpmu_error *error)
{
	struct vpmu_source *source;

	if (config->events & ~VPMU_ALL_EVENTS) {
		vpmu_fail(error, EINVAL, "the set of events has some that need a newer libvpmu");
		return NULL;
	}
	source = vpmu_source_new(sizeof(*source), &exact_ops, config, error);
	if (source) {
		source->description = "exact counts";
		source->events = config->events ? config->events : VPMU_BASIC_EVENTS;
	}
	return source;
}

static bool takes_counts(const struct vpmu_source *source)
{
	return source->fed && source->ops == &exact_ops;
}

/* Returns whether the counter overflowed. */
static inline bool feed(struct vpmu_counter *counter, uint64_t counted, uint64_t excluded)
{
	uint64_t debt = vpmu_saturating_add(counter->debt, excluded);
	uint64_t cancelled = vpmu_min(debt, counted);

	counter->debt = debt - cancelled;
	return vpmu_counter_add(counter, counted - cancelled);
}

static inline uint64_t events_to_overflow(const struct vpmu_counter *counter)
{
	return vpmu_saturating_add(vpmu_counter_distance(counter), counter->debt);
}

static inline uint64_t sum_of(const uint64_t *counts, uint64_t events)
{
	uint64_t sum = 0;

	while (events)
		sum = vpmu_saturating_add(sum, counts[vpmu_take_bit(&events)]);
	return sum;
}

void vpmu_source_count_batch(struct vpmu_source *source, const uint64_t *counts, size_t kinds)
{
	bool overflow = false;

	if (!takes_counts(source))
		return;
	kinds = vpmu_min(kinds, VPMU_EVENT_COUNT);

	const uint64_t given = vpmu_low_bits((unsigned int)kinds);

	for (struct vpmu_counter *counter = source->fed; counter; counter = counter->next)
		if (vpmu_source_mode_counts(source, counter))
			overflow |= feed(counter, sum_of(counts, counter->counted & given),
					 sum_of(counts, counter->excluded & given));
	if (source->recorder)
		vpmu_record_batch(source, counts, kinds, overflow);
	if (overflow)
		vpmu_source_report(source);
}

/* The events of a sum share its distance, since they may all come together. */
static uint64_t budget_of_each(const struct vpmu_counter *counter)
{
	const uint64_t distance = events_to_overflow(counter);

	if (!(counter->counted & (counter->counted - 1)))
		return distance;
	return vpmu_max(distance / (uint64_t)__builtin_popcountll(counter->counted), 1);
}

uint64_t vpmu_source_budget(const struct vpmu_source *source, enum vpmu_event event)
{
	uint64_t budget = UINT64_MAX;

	if ((unsigned int)event >= VPMU_EVENT_COUNT)
		return budget;
	for (const struct vpmu_counter *counter = source->fed; counter; counter = counter->next)
		if (counter->counted & VPMU_EVENT_BIT(event) &&
		    vpmu_source_mode_counts(source, counter))
			budget = vpmu_min(budget, budget_of_each(counter));
	return budget;
}

/*
 * An overflow may freeze other counters, so the events are cut at each counter's first. A second
 * overflow changes nothing that the first did not, which bounds the number of cuts for any n.
 */
void vpmu_source_count(struct vpmu_source *source, enum vpmu_event event, uint64_t n)
{
	uint64_t done = 0;

	if ((unsigned int)event >= VPMU_EVENT_COUNT)
		return;
	if (source->recorder && takes_counts(source))
		vpmu_record_count(source, event, n);
	while (done < n && takes_counts(source)) {
		struct vpmu_counter *counter;
		uint64_t cut = n - done;

		for (counter = source->fed; counter; counter = counter->next)
			if (counter->counted & VPMU_EVENT_BIT(event) &&
			    vpmu_source_mode_counts(source, counter) &&
			    counter->overflow_step != source->step)
				cut = vpmu_min(cut, events_to_overflow(counter));
		for (counter = source->fed; counter; counter = counter->next)
			if (vpmu_source_mode_counts(source, counter) &&
			    feed(counter, counter->counted & VPMU_EVENT_BIT(event) ? cut : 0,
				 counter->excluded & VPMU_EVENT_BIT(event) ? cut : 0))
				counter->overflow_step = source->step;
		vpmu_source_report(source);
		done += cut;
	}
	source->step++;
}
