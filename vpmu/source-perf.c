/* SPDX-License-Identifier: MIT */
/*
 * The perf source: host hardware events on the vCPU thread.
 *
 * Guests stop and start their counters around every interrupt and context switch. So a host event,
 * here a channel, outlives its counter: it stays open, and even enabled, and what it counts
 * meanwhile is skipped. Stopping and starting then cost one read each.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "vpmu/error.h"
#include "vpmu/host.h"
#include "vpmu/source.h"

#define MAX_CHANNELS	     32
#define MAX_OPENS_PER_SECOND 256
#define MAX_PROBED_COUNTERS  8

/* Even a far overflow signals now and then, which finds lost counters and idle channels. */
#define MAX_PERIOD     VPMU_BIT(31)
#define RAW_MIN_PERIOD 50000

struct host_event {
	uint32_t type;
	uint64_t config;
	uint64_t min_period; /* keeps signals to some tens of thousands a second */
};

static const struct host_event generic_events[] = {
	[VPMU_EVENT_CYCLES] = { PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 50000 },
	[VPMU_EVENT_REF_CYCLES] = { PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, 50000 },
	[VPMU_EVENT_INSTRUCTIONS] = { PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 50000 },
	[VPMU_EVENT_BRANCHES] = { PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 10000 },
	[VPMU_EVENT_BRANCH_MISSES] = { PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 1000 },
	[VPMU_EVENT_CACHE_REFERENCES] = { PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES,
					  1000 },
	[VPMU_EVENT_CACHE_MISSES] = { PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, 1000 },
};

struct channel {
	int fd; /* negative while the slot is free */
	struct host_event event;
	uint32_t modes;
	struct vpmu_counter *counter; /* NULL while idle */
	bool enabled;
	bool has_baseline; /* what it counts beyond `count` belongs to the counter */
	uint64_t count;
	uint64_t read_step;
	uint64_t period;
	uint64_t period_start; /* `count` when the period was set */
};

struct perf_source {
	struct vpmu_source source;
	const struct vpmu_host *host;
	enum vpmu_vendor vendor;
	pid_t thread;
	uint64_t overflow_step; /* the last step in which any counter overflowed */
	uint64_t open_second;
	unsigned int opens; /* in that second */
	struct channel channels[MAX_CHANNELS];
};

static struct perf_source *to_perf(struct vpmu_source *source)
{
	return (struct perf_source *)source;
}

static struct channel *channels_end(struct perf_source *perf)
{
	return perf->channels + MAX_CHANNELS;
}

/* exclude_hv and exclude_idle stay clear: they have no meaning for a guest's counter. */
static struct perf_event_attr make_attr(const struct perf_source *perf,
					const struct host_event *event, uint32_t modes)
{
	return (struct perf_event_attr){
		.type = event->type,
		.size = sizeof(struct perf_event_attr),
		.config = event->config,
		.sample_period = MAX_PERIOD,
		.disabled = 1,
		.pinned = 1,
		.exclude_user = !(modes & VPMU_MODE_BIT(VPMU_MODE_USER)),
		.exclude_kernel = !(modes & VPMU_MODE_BIT(VPMU_MODE_KERNEL)),
		.exclude_host = perf->source.config.scope == VPMU_SCOPE_GUEST,
		.exclude_guest = perf->source.config.scope == VPMU_SCOPE_HOST,
	};
}

static bool find_host_event(const struct perf_source *perf, const struct vpmu_selector *selector,
			    struct host_event *event)
{
	if (!selector->threshold && !selector->edge &&
	    (perf->source.events & VPMU_EVENT_BIT(selector->event))) {
		*event = generic_events[selector->event];
		return true;
	}
	*event = (struct host_event){ PERF_TYPE_RAW, selector->code, RAW_MIN_PERIOD };
	return selector->vendor != VPMU_VENDOR_NONE && selector->vendor == perf->vendor;
}

static void set_enabled(struct perf_source *perf, struct channel *channel, bool on)
{
	if (channel->enabled != on)
		perf->host->enable(perf->host, channel->fd, on);
	channel->enabled = on;
}

static void perf_release_idle(struct vpmu_source *source)
{
	struct perf_source *perf = to_perf(source);

	for (struct channel *channel = perf->channels; channel < channels_end(perf); channel++)
		if (!channel->counter)
			set_enabled(perf, channel, false);
}

static struct channel *find_idle_match(struct perf_source *perf, const struct host_event *event,
				       uint32_t modes)
{
	struct channel *match = NULL;

	for (struct channel *channel = perf->channels; channel < channels_end(perf); channel++)
		if (channel->fd >= 0 && !channel->counter && channel->event.type == event->type &&
		    channel->event.config == event->config && channel->modes == modes &&
		    (!match || (channel->enabled && !match->enabled)))
			match = channel;
	return match;
}

/* A free slot, or else the channel that has been idle longest. */
static struct channel *find_slot(struct perf_source *perf)
{
	struct channel *oldest = NULL;

	for (struct channel *channel = perf->channels; channel < channels_end(perf); channel++) {
		if (channel->fd < 0)
			return channel;
		if (!channel->counter && (!oldest || channel->read_step < oldest->read_step))
			oldest = channel;
	}
	return oldest;
}

static bool may_open(struct perf_source *perf)
{
	uint64_t second = perf->host->nanoseconds(perf->host, CLOCK_MONOTONIC) / VPMU_NS_PER_SECOND;

	if (second != perf->open_second) {
		perf->open_second = second;
		perf->opens = 0;
	}
	if (perf->opens == MAX_OPENS_PER_SECOND)
		return false;
	perf->opens++;
	return true;
}

static struct channel *open_channel(struct perf_source *perf, const struct host_event *event,
				    uint32_t modes)
{
	struct perf_event_attr attr = make_attr(perf, event, modes);
	struct channel *channel = find_slot(perf);
	int fd;

	if (!channel || !may_open(perf)) {
		vpmu_source_raise(&perf->source, VPMU_NOTICE_CHURN,
				  "the guest wants over %d host events at once or %d new ones a "
				  "second; counters past that stand still until they are restarted",
				  MAX_CHANNELS, MAX_OPENS_PER_SECOND);
		return NULL;
	}
	if (channel->fd >= 0)
		perf->host->close(perf->host, channel->fd);
	fd = perf->host->open(perf->host, &attr, perf->thread, perf->source.config.signal);
	*channel =
		(struct channel){ .fd = fd, .event = *event, .modes = modes, .period = MAX_PERIOD };
	if (fd >= 0)
		return channel;
	vpmu_source_raise(&perf->source, VPMU_NOTICE_REFUSED,
			  "the host refused a perf event (%s); that guest counter stands still",
			  strerror(-fd));
	return NULL;
}

static bool perf_start(struct vpmu_source *source, struct vpmu_counter *counter)
{
	struct perf_source *perf = to_perf(source);
	struct host_event event;
	struct channel *channel;

	if (!find_host_event(perf, &counter->selector, &event)) {
		vpmu_source_raise_unavailable(source, counter);
		return false;
	}
	channel = find_idle_match(perf, &event, counter->selector.modes);
	if (!channel)
		channel = open_channel(perf, &event, counter->selector.modes);
	if (!channel)
		return false;
	channel->counter = counter;
	channel->has_baseline = false;
	channel->read_step = source->step;
	counter->channel = channel;
	return true;
}

static void read_channel(struct perf_source *perf, struct channel *channel)
{
	uint64_t count;

	channel->read_step = perf->source.step;
	if (!perf->host->read(perf->host, channel->fd, &count)) {
		channel->enabled = false;
		vpmu_source_raise(
			&perf->source, VPMU_NOTICE_LOST,
			"the host took a hardware counter away, so the guest's counts are "
			"too low (they are not scaled); stop other users of the host's PMU "
			"or lower counters=");
		return;
	}
	if (channel->has_baseline &&
	    vpmu_source_add_reading(channel->counter, count - channel->count))
		perf->overflow_step = channel->counter->overflow_step = perf->source.step;
	channel->count = count;
	channel->has_baseline = true;
}

static void perf_collect(struct vpmu_source *source, struct vpmu_counter *counter)
{
	struct channel *channel = counter->channel;

	if (channel->read_step != source->step)
		read_channel(to_perf(source), channel);
}

static void perf_stop(struct vpmu_source *source, struct vpmu_counter *counter)
{
	struct channel *channel = counter->channel;

	channel->counter = NULL;
}

static bool needs_new_period(const struct perf_source *perf, const struct channel *channel,
			     uint64_t distance, bool polled)
{
	uint64_t to_signal =
		channel->period - (channel->count - channel->period_start) % channel->period;

	/* Just after an overflow the guest is about to set a period of its own. */
	if (distance >= MAX_PERIOD)
		return channel->period != MAX_PERIOD && polled &&
		       channel->counter->overflow_step != perf->source.step;
	return to_signal < distance || to_signal > vpmu_max(distance, channel->event.min_period);
}

static void aim_signal(struct perf_source *perf, struct channel *channel, bool polled)
{
	uint64_t distance = vpmu_min(vpmu_counter_distance(channel->counter), MAX_PERIOD);

	if (!perf->source.config.signal || !needs_new_period(perf, channel, distance, polled))
		return;
	channel->period = vpmu_max(distance, channel->event.min_period);
	channel->period_start = channel->count;
	perf->host->set_period(perf->host, channel->fd, channel->period);
}

static void perf_settle(struct vpmu_source *source, bool polled)
{
	struct perf_source *perf = to_perf(source);

	for (struct vpmu_counter *counter = source->fed; counter; counter = counter->next) {
		struct channel *channel = counter->channel;

		if (channel->read_step != source->step)
			continue;
		if (!channel->enabled) {
			/* Idle channels may hold the hardware counter that this one needs. */
			perf_release_idle(source);
			set_enabled(perf, channel, true);
		}
		if (!channel->has_baseline)
			read_channel(perf, channel);
		aim_signal(perf, channel, polled);
	}

	/* The signal may have been an idle channel's, unless an overflow explains it. */
	if (polled && perf->overflow_step != source->step)
		perf_release_idle(source);
}

static void perf_close(struct vpmu_source *source)
{
	struct perf_source *perf = to_perf(source);

	for (struct channel *channel = perf->channels; channel < channels_end(perf); channel++)
		if (channel->fd >= 0)
			perf->host->close(perf->host, channel->fd);
}

static const struct vpmu_source_ops perf_ops = {
	.start = perf_start,
	.collect = perf_collect,
	.stop = perf_stop,
	.settle = perf_settle,
	.release_idle = perf_release_idle,
	.close = perf_close,
};

static int open_probe(struct perf_source *perf, enum vpmu_event event)
{
	struct perf_event_attr attr = make_attr(perf, &generic_events[event], VPMU_ALL_MODES);

	return perf->host->open(perf->host, &attr, perf->thread, 0);
}

static bool probe_events(struct perf_source *perf, struct vpmu_error *error)
{
	for (enum vpmu_event event = 0; event < VPMU_ARRAY_SIZE(generic_events); event++) {
		int fd = open_probe(perf, event);

		if (fd >= 0) {
			perf->source.events |= VPMU_EVENT_BIT(event);
			perf->host->close(perf->host, fd);
		} else if (fd == -EACCES || fd == -EPERM) {
			return vpmu_fail(
				error, -fd,
				"perf events are not permitted; set "
				"kernel.perf_event_paranoid to 1 or less, or grant CAP_PERFMON");
		} else if (event == VPMU_EVENT_CYCLES) {
			return vpmu_fail(
				error, -fd,
				"the host has no hardware PMU that can sample cycles (%s); "
				"use the clock source",
				strerror(-fd));
		}
	}
	return true;
}

/* How many pinned events fit at once. Branches have no fixed counter to blur the answer. */
static unsigned int probe_counters(struct perf_source *perf)
{
	int fds[MAX_PROBED_COUNTERS];
	unsigned int opened = 0;
	unsigned int fit = 0;
	uint64_t count;

	while (opened == fit && opened < MAX_PROBED_COUNTERS) {
		int fd = open_probe(perf, VPMU_EVENT_BRANCHES);

		if (fd < 0)
			break;
		fds[opened++] = fd;
		perf->host->enable(perf->host, fd, true);
		fit += perf->host->read(perf->host, fd, &count);
	}
	while (opened)
		perf->host->close(perf->host, fds[--opened]);
	return fit;
}

struct vpmu_source *vpmu_perf_open(const struct vpmu_host *host,
				   const struct vpmu_source_config *config,
				   struct vpmu_error *error)
{
	struct perf_source *perf =
		to_perf(vpmu_source_new(sizeof(*perf), &perf_ops, config, error));

	if (!perf)
		return NULL;
	perf->source.description = "hardware perf events";
	perf->host = host;
	perf->vendor = host->vendor(host);
	perf->thread = gettid();
	for (struct channel *channel = perf->channels; channel < channels_end(perf); channel++)
		channel->fd = -1;
	if (!probe_events(perf, error)) {
		free(perf);
		return NULL;
	}
	perf->source.counters = probe_counters(perf);
	return &perf->source;
}
