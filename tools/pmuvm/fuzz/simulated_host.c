/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/fuzz/simulated_host.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define RING_BYTES  4096
#define NS_PER_CALL 10000000 /* so that no guest reaches the limit on new events a second */

struct sample_record {
	struct perf_event_header header;
	uint64_t address;
};

static struct simulated_host *host_of(const struct vpmu_host *ops)
{
	return ((const struct simulated_host *)ops)->self;
}

static struct simulated_event *event_of(const struct vpmu_host *ops, int fd)
{
	struct simulated_host *host = host_of(ops);

	host->was_called = true;
	if (fd >= 0 && fd < SIMULATED_HOST_DESCRIPTORS && host->events[fd].open)
		return &host->events[fd];
	host->objection = ORACLE_HOST_REQUESTS;
	return &host->no_event;
}

static enum vpmu_event event_for(const struct simulated_host *host,
				 const struct perf_event_attr *attr)
{
	static const enum vpmu_event generic[] = {
		VPMU_EVENT_CYCLES,	 VPMU_EVENT_INSTRUCTIONS, VPMU_EVENT_CACHE_REFERENCES,
		VPMU_EVENT_CACHE_MISSES, VPMU_EVENT_BRANCHES,	  VPMU_EVENT_BRANCH_MISSES,
		FUZZ_NO_EVENT,		 FUZZ_NO_EVENT,		  FUZZ_NO_EVENT,
		VPMU_EVENT_REF_CYCLES,
	};

	if (attr->type == PERF_TYPE_RAW)
		return fuzz_raw_event(host->shape, attr->config);
	return attr->config < VPMU_ARRAY_SIZE(generic) ? generic[attr->config] : FUZZ_NO_EVENT;
}

static int open_event(const struct vpmu_host *ops, const struct perf_event_attr *attr, pid_t thread,
		      int signal)
{
	struct simulated_host *host = host_of(ops);
	const struct simulated_event event = {
		.open = true,
		.enabled = !attr->disabled,
		.is_clock = attr->type == PERF_TYPE_SOFTWARE,
		.event = event_for(host, attr),
		.exclude = attr->exclude_user * VPMU_EXCLUDE_USER |
			   attr->exclude_kernel * VPMU_EXCLUDE_KERNEL |
			   attr->exclude_guest * VPMU_EXCLUDE_GUEST |
			   attr->exclude_host * VPMU_EXCLUDE_HOST,
		.period = attr->sample_period,
		.to_signal = attr->sample_period,
	};

	if (event.event == FUZZ_NO_EVENT || !event.period) {
		host->objection = ORACLE_HOST_REQUESTS;
		return -EINVAL;
	}
	for (int fd = 0; fd < SIMULATED_HOST_DESCRIPTORS; fd++) {
		if (!host->events[fd].open) {
			host->events[fd] = event;
			return fd;
		}
	}
	host->objection = ORACLE_HOST_DESCRIPTORS;
	return -EMFILE;
}

static void close_event(const struct vpmu_host *ops, int fd)
{
	*event_of(ops, fd) = (struct simulated_event){ 0 };
}

static bool read_event(const struct vpmu_host *ops, int fd, struct vpmu_reading *reading)
{
	const struct simulated_event *event = event_of(ops, fd);

	if (!event->lost)
		*reading = (struct vpmu_reading){ .count = event->count };
	return !event->lost;
}

static void enable_event(const struct vpmu_host *ops, int fd, bool on)
{
	struct simulated_event *event = event_of(ops, fd);
	unsigned int in_use = 0;

	event->enabled = false;
	for (int i = 0; i < SIMULATED_HOST_DESCRIPTORS; i++)
		in_use += host_of(ops)->events[i].enabled;
	event->lost = on && in_use == host_of(ops)->counters;
	event->enabled = on && !event->lost;
}

static void set_period(const struct vpmu_host *ops, int fd, uint64_t period)
{
	struct simulated_event *event = event_of(ops, fd);

	if (!period || period >> 63)
		host_of(ops)->objection = ORACLE_HOST_REQUESTS;
	else
		event->period = event->to_signal = period;
}

static struct perf_event_mmap_page *map_ring(const struct vpmu_host *ops, int fd, size_t ring_pages)
{
	struct simulated_event *event = event_of(ops, fd);

	if (!ring_pages || !host_of(ops)->maps_rings)
		return NULL;
	event->page = calloc(1, sizeof(*event->page) + RING_BYTES);
	if (!event->page)
		abort();
	event->page->data_offset = sizeof(*event->page);
	event->page->data_size = RING_BYTES;
	return event->page;
}

static void unmap_ring(const struct vpmu_host *ops, struct perf_event_mmap_page *page,
		       size_t ring_pages)
{
	free(page);
}

static uint64_t nanoseconds(const struct vpmu_host *ops, clockid_t clock)
{
	return host_of(ops)->wall_ns += NS_PER_CALL;
}

static enum vpmu_vendor vendor(const struct vpmu_host *ops)
{
	return host_of(ops)->shape->model == FUZZ_AMD ? VPMU_VENDOR_AMD : VPMU_VENDOR_INTEL;
}

void simulated_host_start(struct simulated_host *host, const struct fuzz_shape *shape,
			  unsigned int counters)
{
	*host = (struct simulated_host){
		{ .open = open_event,
		  .close = close_event,
		  .read = read_event,
		  .enable = enable_event,
		  .set_period = set_period,
		  .map = map_ring,
		  .unmap = unmap_ring,
		  .nanoseconds = nanoseconds,
		  .vendor = vendor },
		.self = host,
		.shape = shape,
		.counters = counters,
	};
}

/* As many as the ring has room for. */
static void write_samples(struct perf_event_mmap_page *page, const struct vpmu_meter_sample *sample,
			  uint64_t count)
{
	static const uint16_t cpu_modes[2][2] = {
		{ [VPMU_MODE_KERNEL] = PERF_RECORD_MISC_KERNEL,
		  [VPMU_MODE_USER] = PERF_RECORD_MISC_USER },
		{ [VPMU_MODE_KERNEL] = PERF_RECORD_MISC_GUEST_KERNEL,
		  [VPMU_MODE_USER] = PERF_RECORD_MISC_GUEST_USER },
	};
	const struct sample_record record = {
		{ PERF_RECORD_SAMPLE, cpu_modes[sample->origin.in_guest][sample->origin.mode],
		  sizeof(record) },
		sample->address,
	};

	for (; count && page->data_head - page->data_tail < RING_BYTES; count--) {
		memcpy((uint8_t *)(page + 1) + page->data_head % RING_BYTES, &record,
		       sizeof(record));
		page->data_head += sizeof(record);
	}
}

void simulated_host_run(struct simulated_host *host, struct vpmu_origin origin,
			enum vpmu_event event, uint64_t n)
{
	for (struct simulated_event *e = host->events;
	     e < host->events + SIMULATED_HOST_DESCRIPTORS; e++) {
		if (!e->enabled || (!e->is_clock && e->event != event) ||
		    fuzz_is_excluded(e->exclude, origin))
			continue;
		e->count += n;
		if (n < e->to_signal) {
			e->to_signal -= n;
			continue;
		}
		host->signalled = true;
		if (e->page)
			write_samples(e->page, &host->sample, 1 + (n - e->to_signal) / e->period);
		e->to_signal = e->period - (n - e->to_signal) % e->period;
	}
}

enum fuzz_oracle simulated_host_finish(const struct simulated_host *host)
{
	for (int fd = 0; fd < SIMULATED_HOST_DESCRIPTORS; fd++)
		if (host->events[fd].open)
			return ORACLE_HOST_DESCRIPTORS;
	return host->objection;
}
