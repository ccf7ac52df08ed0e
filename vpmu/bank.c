/* SPDX-License-Identifier: MIT */
#include "vpmu/bank.h"

#include "vpmu/source/source.h"

static const struct vpmu_selector nothing = { .event = VPMU_EVENT_NONE };

static bool same_selector(const struct vpmu_selector *a, const struct vpmu_selector *b)
{
	return a->event == b->event && a->modes == b->modes && a->threshold == b->threshold &&
	       a->invert == b->invert && a->edge == b->edge && a->vendor == b->vendor &&
	       a->code == b->code && a->input == b->input && a->overflow_bits == b->overflow_bits &&
	       a->divider_shift == b->divider_shift && a->added == b->added &&
	       a->subtracted == b->subtracted;
}

static void set_selector(struct vpmu_counter *counter, const struct vpmu_selector *selector)
{
	counter->selector = *selector;
	counter->debt = 0;
	counter->overflow_mask = counter->mask;
	if (selector->overflow_bits)
		counter->overflow_mask &= vpmu_low_bits(selector->overflow_bits);
	counter->bank->chained &= ~counter->bit;
	if (selector->input == VPMU_INPUT_CHAIN)
		counter->bank->chained |= counter->bit;
}

/* Returns how many times n more events make the counter count. */
static uint64_t divide(struct vpmu_counter *counter, uint64_t n)
{
	unsigned int shift = counter->selector.divider_shift;
	uint64_t mask = vpmu_low_bits(shift);
	uint64_t held = (counter->phase & mask) + (n & mask);

	if (shift)
		counter->phase = held & mask;
	return (n >> shift) + (held >> shift);
}

/* Returns how many times the counter overflowed. */
static uint64_t advance(struct vpmu_counter *counter, uint64_t n)
{
	uint64_t room = vpmu_counter_room(counter);
	uint64_t lap = counter->overflow_mask + 1;

	counter->value = (counter->value + n) & counter->mask;
	if (n <= room)
		return 0;
	counter->bank->overflowed |= counter->bit;
	counter->wrapped = true;
	return 1 + (lap ? (n - room - 1) / lap : 0);
}

/* A host's source cannot say in which mode an overflow came, so the mode is asked only at need. */
static bool feeds_chain(const struct vpmu_counter *counter)
{
	const struct vpmu_bank *bank = counter->bank;
	const struct vpmu_counter *above = counter + 1;

	return bank->chained & bank->running & counter->bit << 1 &&
	       (!(counter->selector.modes & ~above->selector.modes) ||
		vpmu_source_mode_counts(bank->source, above));
}

bool vpmu_counter_add_slowly(struct vpmu_counter *counter, uint64_t n)
{
	uint64_t overflows = advance(counter, divide(counter, n));

	if (overflows && feeds_chain(counter))
		advance(counter + 1, overflows);
	return overflows;
}

static void start(struct vpmu_bank *bank, uint64_t counters)
{
	bank->running |= counters;
	while (counters) {
		struct vpmu_counter *counter = &bank->counters[vpmu_take_bit(&counters)];

		if (counter->selector.input == VPMU_INPUT_SOURCE && counter->selector.modes &&
		    vpmu_source_start(bank->source, counter))
			bank->fed |= counter->bit;
	}
}

static void collect(struct vpmu_bank *bank, uint64_t counters)
{
	counters |= (counters & bank->chained) >> 1;
	for (uint64_t left = counters & bank->fed; left;)
		vpmu_source_collect(bank->source, &bank->counters[vpmu_take_bit(&left)]);
}

static void stop(struct vpmu_bank *bank, uint64_t counters)
{
	for (uint64_t left = counters & bank->fed; left;)
		vpmu_source_stop(bank->source, &bank->counters[vpmu_take_bit(&left)]);
	bank->fed &= ~counters;
	bank->running &= ~counters;
}

void vpmu_bank_init(struct vpmu_bank *bank, struct vpmu_source *source,
		    void (*overflow)(void *owner, uint64_t counters), void *owner)
{
	bank->source = source;
	bank->overflow = overflow;
	bank->owner = owner;
	for (unsigned int i = 0; i < VPMU_MAX_COUNTERS; i++) {
		bank->counters[i].bank = bank;
		bank->counters[i].bit = VPMU_BIT(i);
		bank->counters[i].selector = nothing;
	}
	bank->next = source->banks;
	source->banks = bank;
}

void vpmu_bank_finish(struct vpmu_bank *bank)
{
	struct vpmu_bank **link = &bank->source->banks;

	vpmu_bank_reset(bank);
	while (*link != bank)
		link = &(*link)->next;
	*link = bank->next;
}

void vpmu_bank_add_counters(struct vpmu_bank *bank, uint64_t counters, unsigned int width)
{
	while (counters) {
		struct vpmu_counter *counter = &bank->counters[vpmu_take_bit(&counters)];

		counter->overflow_mask = counter->mask = vpmu_low_bits(width);
	}
}

void vpmu_bank_reset(struct vpmu_bank *bank)
{
	stop(bank, bank->running);
	bank->overflowed = bank->implied = 0;
	for (unsigned int i = 0; i < VPMU_MAX_COUNTERS; i++) {
		bank->counters[i].value = 0;
		bank->counters[i].phase = 0;
		bank->counters[i].wrapped = false;
		set_selector(&bank->counters[i], &nothing);
	}
	vpmu_source_release_idle(bank->source);
}

void vpmu_bank_report(struct vpmu_bank *bank)
{
	/* An owner that freezes its counters reads them, and may so find further overflows. */
	if (bank->reporting)
		return;
	bank->reporting = true;
	while (bank->overflowed) {
		uint64_t counters = bank->overflowed;

		bank->overflowed = 0;
		bank->overflow(bank->owner, counters);
	}
	bank->reporting = false;
}

void vpmu_bank_sync(struct vpmu_bank *bank, uint64_t counters)
{
	collect(bank, counters);
	vpmu_bank_report(bank);
}

uint64_t vpmu_bank_read(struct vpmu_bank *bank, unsigned int index)
{
	vpmu_bank_sync(bank, VPMU_BIT(index));
	return bank->counters[index].value;
}

void vpmu_bank_write(struct vpmu_bank *bank, unsigned int index, uint64_t value)
{
	struct vpmu_counter *counter = &bank->counters[index];
	const uint64_t before = vpmu_bank_read(bank, index);

	counter->value = value & counter->mask;
	counter->phase = 0;
	if (counter->wrapped && !bank->keeps_samples)
		vpmu_source_note_rearming(bank->source, counter, before & counter->overflow_mask);
	counter->wrapped = false;
}

void vpmu_bank_select(struct vpmu_bank *bank, unsigned int index,
		      const struct vpmu_selector *selector)
{
	struct vpmu_counter *counter = &bank->counters[index];
	uint64_t was_running;

	if (same_selector(&counter->selector, selector))
		return;
	vpmu_bank_sync(bank, counter->bit |
				     (selector->input == VPMU_INPUT_CHAIN ? counter->bit >> 1 : 0));
	was_running = bank->running & counter->bit;
	stop(bank, was_running);
	set_selector(counter, selector);
	start(bank, was_running);
}

void vpmu_bank_increment(struct vpmu_bank *bank, uint64_t counters)
{
	for (uint64_t left = counters & bank->running; left;) {
		struct vpmu_counter *counter = &bank->counters[vpmu_take_bit(&left)];

		if (counter->selector.input == VPMU_INPUT_SOFTWARE &&
		    vpmu_source_mode_counts(bank->source, counter))
			vpmu_counter_add(counter, 1);
	}
	vpmu_bank_report(bank);
}

void vpmu_bank_run(struct vpmu_bank *bank, uint64_t counters)
{
	uint64_t stopping = bank->running & ~counters;

	/* A chain that starts must not get the overflows that came before. */
	collect(bank, bank->running ^ counters);
	stop(bank, stopping);
	start(bank, counters & ~bank->running);
	vpmu_bank_report(bank);
}
