/* SPDX-License-Identifier: MIT */
#include "vpmu/source/source.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vpmu/fail.h"
#include "vpmu/source/host.h"
#include "vpmu/trace/record.h"

/* The size of the first release's structure, which later ones go on accepting. */
#define CONFIG_SIZE_V1	32
#define CONFIG_SIZE_MAX 4096

/* To find a frequency, Linux starts with a few periods this short. */
#define TRIAL_PERIOD	  2
#define MAX_TRIAL_PERIODS 32

/* A caller built against a later header may pass more, as long as it uses none of it. */
static bool copy_config(struct vpmu_source_config *copy, const struct vpmu_source_config *config,
			struct vpmu_error *error)
{
	if (config->size < CONFIG_SIZE_V1 || config->size > CONFIG_SIZE_MAX)
		return vpmu_fail(error, EINVAL, "set size to sizeof(struct vpmu_source_config)");
	for (size_t i = sizeof(*copy); i < config->size; i++)
		if (((const uint8_t *)config)[i])
			return vpmu_fail(error, E2BIG, "this configuration needs a newer libvpmu");
	memcpy(copy, config, vpmu_min(config->size, sizeof(*copy)));

	if ((unsigned int)copy->scope > VPMU_SCOPE_BOTH)
		return vpmu_fail(error, EINVAL, "unknown scope %d; use a VPMU_SCOPE_ constant",
				 copy->scope);
	if (copy->signal < 0 || copy->signal >= NSIG)
		return vpmu_fail(error, EINVAL, "%d is not a signal; use 0 for none", copy->signal);
	if (copy->flags & ~VPMU_SOURCE_FLAG_OPEN_LATE)
		return vpmu_fail(error, EINVAL, "some of flags need a newer libvpmu");
	if (copy->branch_features & ~VPMU_BRANCHES_ALL)
		return vpmu_fail(error, EINVAL, "some of branch_features need a newer libvpmu");
	if (copy->branch_features && !(copy->branch_features & VPMU_BRANCHES_RECORDS))
		return vpmu_fail(error, EINVAL, "add VPMU_BRANCHES_RECORDS to branch_features");
	return true;
}

struct vpmu_source *vpmu_source_open_on(const struct vpmu_host *host,
					const struct vpmu_source_config *config,
					struct vpmu_error *error)
{
	struct vpmu_source_config copy = { 0 };

	if (!copy_config(&copy, config, error))
		return NULL;
	switch (copy.kind) {
	case VPMU_SOURCE_EXACT:
		return vpmu_exact_open(&copy, error);
	case VPMU_SOURCE_PERF:
		return vpmu_perf_open(host, &copy, error);
	case VPMU_SOURCE_CLOCK:
		return vpmu_clock_open(host, &copy, error);
	}
	vpmu_fail(error, EINVAL, "unknown source kind %d; use a VPMU_SOURCE_ constant", copy.kind);
	return NULL;
}

struct vpmu_source *vpmu_source_open(const struct vpmu_source_config *config,
				     struct vpmu_error *error)
{
	return vpmu_source_open_on(&vpmu_linux_host, config, error);
}

struct vpmu_source *vpmu_source_new(size_t size, const struct vpmu_source_ops *ops,
				    const struct vpmu_source_config *config,
				    struct vpmu_error *error)
{
	struct vpmu_source *source = calloc(1, size);

	if (!source) {
		vpmu_fail(error, ENOMEM, "out of memory");
		return NULL;
	}
	source->ops = ops;
	source->config = *config;
	source->step = 1;
	source->latency_threshold = VPMU_DEFAULT_LATENCY_THRESHOLD;
	return source;
}

void vpmu_source_close(struct vpmu_source *source)
{
	if (source && source->ops->close)
		source->ops->close(source);
	free(source);
}

uint64_t vpmu_source_events(const struct vpmu_source *source)
{
	return source->events;
}

uint64_t vpmu_source_selected(const struct vpmu_source *source)
{
	uint64_t selected = source->selected;

	for (const struct vpmu_bank *bank = source->banks; bank; bank = bank->next)
		selected |= bank->implied;
	return selected;
}

uint32_t vpmu_source_latency_threshold(const struct vpmu_source *source)
{
	return source->latency_threshold;
}

const char *vpmu_source_describe(const struct vpmu_source *source)
{
	return source->description;
}

void vpmu_source_set_mode(struct vpmu_source *source, enum vpmu_mode mode)
{
	source->mode = mode == VPMU_MODE_USER ? VPMU_MODE_USER : VPMU_MODE_KERNEL;
}

void vpmu_source_raise(struct vpmu_source *source, enum vpmu_notice notice, const char *format, ...)
{
	va_list args;

	if (source->notices_raised & VPMU_BIT(notice))
		return;
	source->notices_raised |= VPMU_BIT(notice);
	va_start(args, format);
	(void)vsnprintf(source->notices[notice], sizeof(source->notices[notice]), format, args);
	va_end(args);
}

void vpmu_source_raise_unavailable(struct vpmu_source *source, const struct vpmu_counter *counter)
{
	const uint64_t code = counter->selector.code;

	for (uint32_t i = 0; i < source->unavailable_count; i++)
		if (source->unavailable_codes[i] == code)
			return;
	if (source->unavailable_count == VPMU_MAX_UNAVAILABLE) {
		vpmu_source_raise(
			source, VPMU_NOTICE_MORE_UNAVAILABLE,
			"the guest selected more events that are not available, which go unnamed; such counters read 0");
		return;
	}
	vpmu_source_raise(source, VPMU_NOTICE_UNAVAILABLE + source->unavailable_count,
			  "the guest selected event 0x%" PRIx64
			  ", which is not available from this source (%s); such counters read 0",
			  code, source->description);
	source->unavailable_codes[source->unavailable_count++] = code;
}

const char *vpmu_source_notice(struct vpmu_source *source)
{
	uint64_t waiting = source->notices_raised & ~source->notices_given;
	unsigned int notice;

	if (!waiting)
		return NULL;
	notice = vpmu_take_bit(&waiting);
	source->notices_given |= VPMU_BIT(notice);
	return source->notices[notice];
}

static uint64_t events_used(const struct vpmu_counter *counter)
{
	return counter->counted | counter->excluded;
}

bool vpmu_source_start(struct vpmu_source *source, struct vpmu_counter *counter)
{
	counter->counted = (VPMU_EVENT_BIT(counter->selector.event) & VPMU_ALL_EVENTS) |
			   counter->selector.added;
	counter->excluded = counter->selector.subtracted;
	source->uncommitted = true;
	if (!source->ops->start(source, counter))
		return false;
	counter->next = source->fed;
	source->fed = counter;
	source->selected |= events_used(counter);
	return true;
}

void vpmu_source_collect(struct vpmu_source *source, struct vpmu_counter *counter)
{
	if (!source->ops->collect)
		return;
	source->uncommitted = true;
	source->ops->collect(source, counter);
}

void vpmu_source_collect_all(struct vpmu_source *source)
{
	for (struct vpmu_counter *counter = source->fed; counter; counter = counter->next)
		vpmu_source_collect(source, counter);
}

void vpmu_source_stop(struct vpmu_source *source, struct vpmu_counter *counter)
{
	struct vpmu_counter **link = &source->fed;

	if (source->ops->stop)
		source->ops->stop(source, counter);
	source->selected = 0;
	while (*link) {
		if (*link == counter) {
			*link = counter->next;
		} else {
			source->selected |= events_used(*link);
			link = &(*link)->next;
		}
	}
}

void vpmu_source_release_idle(struct vpmu_source *source)
{
	if (source->ops->release_idle)
		source->ops->release_idle(source);
}

/*
 * A handler that finds a whole period gone has lost a sample, and starts a full period again. So it
 * is a loss if that distance was seen before, and not a guest that is adjusting its period.
 */
void vpmu_source_note_rearming(struct vpmu_source *source, struct vpmu_counter *counter,
			       uint64_t overshoot)
{
	const uint64_t distance = vpmu_counter_distance(counter);

	if (source->config.kind == VPMU_SOURCE_EXACT || overshoot < distance) {
		counter->late_periods = 0;
		return;
	}
	if (distance == counter->late_distance &&
	    (distance > TRIAL_PERIOD || ++counter->late_periods == MAX_TRIAL_PERIODS))
		vpmu_source_raise(source, VPMU_NOTICE_LATE,
				  "the guest loses samples: with a period of %" PRIu64
				  ", an overflow reached it %" PRIu64
				  " events late; use a longer period, or the soft engine",
				  distance, overshoot);
	counter->late_distance = distance;
}

bool vpmu_source_add_reading(struct vpmu_counter *counter, uint64_t n)
{
	if (counter->bank->source->recorder)
		vpmu_record_reading(counter, n);
	return vpmu_counter_add(counter, n);
}

void vpmu_source_report(struct vpmu_source *source)
{
	for (struct vpmu_bank *bank = source->banks; bank; bank = bank->next)
		vpmu_bank_report(bank);
}

static void end_step(struct vpmu_source *source, bool polled)
{
	vpmu_source_report(source);
	if (source->ops->commit)
		source->ops->commit(source, polled);
	source->uncommitted = false;
	source->step++;
}

void vpmu_source_commit(struct vpmu_source *source)
{
	if (source->uncommitted)
		end_step(source, false);
}

void vpmu_source_poll(struct vpmu_source *source)
{
	vpmu_source_collect_all(source);
	end_step(source, true);
}

/* A threshold or an edge is defined on cycles, of which an emulated instruction has none. */
static bool counts_each(const struct vpmu_counter *counter, enum vpmu_event event)
{
	return counter->selector.event == event && !counter->selector.threshold &&
	       !counter->selector.edge;
}

void vpmu_source_emulated(struct vpmu_source *source, enum vpmu_event event, uint64_t n)
{
	if (source->config.kind != VPMU_SOURCE_PERF || source->config.scope == VPMU_SCOPE_HOST)
		return;
	for (struct vpmu_counter *counter = source->fed; counter; counter = counter->next)
		if (counts_each(counter, event) && vpmu_source_mode_counts(source, counter)) {
			counter->emulated += n;
			source->uncommitted |= vpmu_source_add_reading(counter, n);
		}
	vpmu_source_commit(source);
}

static void cross_guest_boundary(struct vpmu_source *source, bool outside)
{
	if (source->fed && source->outside_guest != outside &&
	    source->config.kind == VPMU_SOURCE_CLOCK && source->config.scope != VPMU_SCOPE_BOTH)
		vpmu_source_collect(source, source->fed);
	source->outside_guest = outside;
	vpmu_source_commit(source);
}

void vpmu_source_leave_guest(struct vpmu_source *source)
{
	cross_guest_boundary(source, true);
}

void vpmu_source_enter_guest(struct vpmu_source *source)
{
	cross_guest_boundary(source, false);
}

void vpmu_source_set_stepping(struct vpmu_source *source, bool stepping)
{
	vpmu_source_collect_all(source);
	source->stepping = stepping;
	vpmu_source_commit(source);
}
