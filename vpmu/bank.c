/* SPDX-License-Identifier: MIT */
#include "vpmu/bank.h"

#include "vpmu/source.h"

static const struct vpmu_selector nothing = { .event = VPMU_EVENT_NONE };

static bool same_selector(const struct vpmu_selector *a, const struct vpmu_selector *b)
{
	return a->event == b->event && a->modes == b->modes && a->threshold == b->threshold &&
	       a->invert == b->invert && a->edge == b->edge && a->vendor == b->vendor &&
	       a->code == b->code;
}

static void start(struct vpmu_bank *bank, uint64_t counters)
{
	bank->running |= counters;
	while (counters) {
		struct vpmu_counter *counter = &bank->counters[vpmu_take_bit(&counters)];

		if (counter->selector.modes && vpmu_source_start(bank->source, counter))
			bank->fed |= counter->bit;
	}
}

static void collect(struct vpmu_bank *bank, uint64_t counters)
{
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
	while (counters)
		bank->counters[vpmu_take_bit(&counters)].mask = vpmu_low_bits(width);
}

void vpmu_bank_reset(struct vpmu_bank *bank)
{
	stop(bank, bank->running);
	bank->overflowed = 0;
	for (unsigned int i = 0; i < VPMU_MAX_COUNTERS; i++) {
		bank->counters[i].value = 0;
		bank->counters[i].debt = 0;
		bank->counters[i].selector = nothing;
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
	vpmu_bank_sync(bank, VPMU_BIT(index));
	bank->counters[index].value = value & bank->counters[index].mask;
}

void vpmu_bank_select(struct vpmu_bank *bank, unsigned int index,
		      const struct vpmu_selector *selector)
{
	struct vpmu_counter *counter = &bank->counters[index];
	uint64_t was_running;

	if (same_selector(&counter->selector, selector))
		return;
	vpmu_bank_sync(bank, counter->bit);
	was_running = bank->running & counter->bit;
	stop(bank, was_running);
	counter->selector = *selector;
	counter->debt = 0;
	start(bank, was_running);
}

void vpmu_bank_run(struct vpmu_bank *bank, uint64_t counters)
{
	uint64_t stopping = bank->running & ~counters;

	collect(bank, stopping);
	stop(bank, stopping);
	start(bank, counters & ~bank->running);
	vpmu_bank_report(bank);
}
