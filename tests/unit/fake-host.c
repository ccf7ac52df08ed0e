/* SPDX-License-Identifier: MIT */
#include "tests/unit/fake-host.h"

#include <signal.h>

#include "tests/unit/unit.h"
#include "vpmu/source.h"

struct fake_host fake;

static struct fake_event *call_on(int fd)
{
	ck_assert(fd >= 0 && fd < FAKE_MAX_FDS && fake.events[fd].open);
	fake.calls++;
	return &fake.events[fd];
}

static int open_event(const struct vpmu_host *host, const struct perf_event_attr *attr,
		      pid_t thread, int signal)
{
	int fd = 0;

	fake.calls++;
	if (fake.open_error)
		return -fake.open_error;
	while (fake.events[fd].open)
		ck_assert_int_lt(++fd, FAKE_MAX_FDS);
	fake.opens++;
	fake.last_opened = &fake.events[fd];
	*fake.last_opened = (struct fake_event){ .attr = *attr,
						 .open = true,
						 .enabled = !attr->disabled,
						 .period = attr->sample_period,
						 .to_signal = attr->sample_period };
	return fd;
}

static void close_event(const struct vpmu_host *host, int fd)
{
	*call_on(fd) = (struct fake_event){ 0 };
	fake.closes++;
}

static bool read_event(const struct vpmu_host *host, int fd, uint64_t *count)
{
	const struct fake_event *event = call_on(fd);

	if (!event->lost)
		*count = event->count;
	return !event->lost;
}

static void enable_event(const struct vpmu_host *host, int fd, bool on)
{
	struct fake_event *event = call_on(fd);

	event->enabled = false;
	event->lost = on && fake_enabled_events() >= fake.counters;
	event->enabled = on && !event->lost;
}

static void set_period(const struct vpmu_host *host, int fd, uint64_t period)
{
	struct fake_event *event = call_on(fd);

	ck_assert(period && !(period >> 63));
	event->period = event->to_signal = period;
}

static struct perf_event_mmap_page *map_event(const struct vpmu_host *host, int fd)
{
	call_on(fd);
	return fake.page;
}

static void unmap_event(const struct vpmu_host *host, struct perf_event_mmap_page *page)
{
	ck_assert_ptr_eq(page, fake.page);
}

static uint64_t nanoseconds(const struct vpmu_host *host, clockid_t clock)
{
	return fake.now_ns;
}

static enum vpmu_vendor vendor(const struct vpmu_host *host)
{
	return fake.vendor;
}

const struct vpmu_host fake_host_ops = {
	.open = open_event,
	.close = close_event,
	.read = read_event,
	.enable = enable_event,
	.set_period = set_period,
	.map = map_event,
	.unmap = unmap_event,
	.nanoseconds = nanoseconds,
	.vendor = vendor,
};

void fake_reset(void)
{
	fake = (struct fake_host){ .vendor = VPMU_VENDOR_INTEL, .counters = 6 };
}

struct vpmu_source *fake_open(enum vpmu_source_kind kind, enum vpmu_scope scope)
{
	struct vpmu_source_config config = {
		.size = sizeof(config), .kind = kind, .scope = scope, .signal = SIGUSR1
	};
	struct vpmu_source *source = vpmu_source_open_on(&fake_host_ops, &config, NULL);

	ck_assert_ptr_nonnull(source);
	fake.calls = fake.opens = fake.closes = 0;
	return source;
}

bool fake_run(uint64_t n)
{
	bool signal = false;

	for (struct fake_event *event = fake.events; event < fake.events + FAKE_MAX_FDS; event++) {
		if (!event->enabled)
			continue;
		event->count += n;
		if (n < event->to_signal) {
			event->to_signal -= n;
		} else {
			event->to_signal = event->period - (n - event->to_signal) % event->period;
			signal = true;
		}
	}
	return signal;
}

unsigned int fake_enabled_events(void)
{
	unsigned int enabled = 0;

	for (int fd = 0; fd < FAKE_MAX_FDS; fd++)
		enabled += fake.events[fd].enabled;
	return enabled;
}
