/* SPDX-License-Identifier: MIT */
/*
 * The clock source: the thread's CPU time as cycles and reference cycles. No hardware filters it,
 * so each reading is charged here, to the mode and the side of the guest boundary last given.
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "vpmu/fail.h"
#include "vpmu/source/host.h"
#include "vpmu/source/source.h"

#define MIN_HZ UINT64_C(1000000)
#define MAX_HZ UINT64_C(10000000000)

/* No signal is asked for sooner than this, whatever period the guest sets. */
#define FLOOR_NS UINT64_C(200000)
/* How often the privilege is sampled: a prime number of microseconds, to beat with no guest tick.
 */
#define TICK_NS UINT64_C(1009000)
/* Each tick costs an exit, so it slows down, by halves, while the guest leaves its counters alone.
 */
#define MAX_TICK_NS	      (8 * TICK_NS)
#define LEAST_TICKS_A_STRETCH 128
/* A signal that would be late by less than this is not worth a system call. */
#define SLACK_NS UINT64_C(10000)
/* The wall clock stands in for the event no longer than this, so that the two cannot drift. */
#define FRESH_NS UINT64_C(500000)
/* An overflow that is further off than this is checked again after this long. */
#define HORIZON_SECONDS 1000

struct clock_source {
	struct vpmu_source source;
	const struct vpmu_host *host;
	uint64_t hz;

	pid_t thread;
	bool tried_task_clock;
	int fd; /* the task-clock event, or negative if the two below stand in */
	clockid_t cpu_clock;
	timer_t timer;
	bool has_timer;

	struct perf_event_mmap_page *page; /* the event's, or NULL if it could not be mapped */
	struct {
		uint64_t cpu_ns, wall_ns;
		uint32_t lock;
	} anchor; /* the last read() of the event */

	uint64_t read_step;
	uint64_t now_ns; /* the last reading */
	uint64_t now_cycles;
	uint64_t stretch_began_ns; /* the last reading that no signal asked for */
	uint64_t signal_ns;	   /* when the next signal is due; UINT64_MAX for never */
};

static struct clock_source *to_clock(struct vpmu_source *source)
{
	return (struct clock_source *)source;
}

/* n * multiplier / divisor, where only the two constants' product need fit in 64 bits. */
static uint64_t scale(uint64_t n, uint64_t multiplier, uint64_t divisor)
{
	return n / divisor * multiplier + n % divisor * multiplier / divisor;
}

static bool in_scope(const struct vpmu_source *source)
{
	return source->config.scope == VPMU_SCOPE_BOTH ||
	       (source->outside_guest || source->stepping) ==
		       (source->config.scope == VPMU_SCOPE_HOST);
}

/*
 * A read() would add almost half to the cost of an exit. While the thread has stayed on its CPU,
 * its CPU time has kept step with the wall clock, which takes no system call to read.
 */
static uint64_t read_task_clock(struct clock_source *clock)
{
	const struct vpmu_host *host = clock->host;
	struct vpmu_reading reading;

	if (clock->page) {
		/* In this order: a switch before the clock was read must show in the lock. */
		const uint64_t since =
			host->nanoseconds(host, CLOCK_MONOTONIC_RAW) - clock->anchor.wall_ns;
		const uint32_t lock = __atomic_load_n(&clock->page->lock, __ATOMIC_ACQUIRE);

		if (lock == clock->anchor.lock && since < FRESH_NS)
			return clock->anchor.cpu_ns + since;
		clock->anchor.lock = lock;
	}
	if (host->read(host, clock->fd, &reading))
		clock->anchor.cpu_ns = reading.count;
	clock->anchor.wall_ns = host->nanoseconds(host, CLOCK_MONOTONIC_RAW);
	return clock->anchor.cpu_ns;
}

static uint64_t read_cpu_time(struct clock_source *clock)
{
	return clock->fd >= 0 ? read_task_clock(clock) :
				clock->host->nanoseconds(clock->host, clock->cpu_clock);
}

/* One reading serves every counter. */
static void clock_collect(struct vpmu_source *source, struct vpmu_counter *any)
{
	struct clock_source *clock = to_clock(source);
	uint64_t elapsed;

	if (clock->read_step == source->step)
		return;
	clock->read_step = source->step;
	clock->now_ns = vpmu_max(read_cpu_time(clock), clock->now_ns);
	elapsed = scale(clock->now_ns, clock->hz, VPMU_NS_PER_SECOND) - clock->now_cycles;
	clock->now_cycles += elapsed;

	if (!in_scope(source))
		return;
	for (struct vpmu_counter *counter = source->fed; counter; counter = counter->next)
		if (vpmu_source_mode_counts(source, counter))
			vpmu_source_add_reading(counter, elapsed);
}

/*
 * Takes over from the thread's CPU timer, if the host permits. With exclude_kernel the event would
 * never fire in a guest, so it is this or nothing.
 */
static void try_task_clock(struct clock_source *clock)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = VPMU_PERIOD_NEVER,
	};

	clock->tried_task_clock = true;
	clock->fd =
		clock->host->open(clock->host, &attr, clock->thread, clock->source.config.signal);
	clock->source.description = clock->fd < 0 ? "thread CPU timer" : "task-clock perf event";
	if (clock->fd < 0)
		return;
	clock->page = clock->host->map(clock->host, clock->fd, 0);
	if (clock->has_timer)
		timer_delete(clock->timer);
	clock->has_timer = false;
}

static bool clock_start(struct vpmu_source *source, struct vpmu_counter *counter)
{
	/* Every cycle is also a reference cycle here, so there are no others to count. */
	if (!vpmu_exact_start(source, counter) || counter->excluded)
		return false;
	if (!to_clock(source)->tried_task_clock)
		try_task_clock(to_clock(source));
	clock_collect(source, counter);
	return true;
}

static uint64_t ns_to_overflow(const struct clock_source *clock, const struct vpmu_counter *counter)
{
	uint64_t cycles = vpmu_min(vpmu_counter_distance(counter), HORIZON_SECONDS * clock->hz);

	return vpmu_max(scale(cycles, VPMU_NS_PER_SECOND, clock->hz) + 1, FLOOR_NS);
}

/* It must not depend on the modes that were found, which would bias the split. */
static uint64_t tick_ns(const struct clock_source *clock)
{
	const uint64_t longest = (clock->now_ns - clock->stretch_began_ns) / LEAST_TICKS_A_STRETCH;
	uint64_t tick = TICK_NS;

	while (tick < MAX_TICK_NS && 2 * tick <= longest)
		tick *= 2;
	return tick;
}

static uint64_t ns_to_next_sample(const struct clock_source *clock, bool polled)
{
	const struct vpmu_source *source = &clock->source;
	uint64_t ns = VPMU_PERIOD_NEVER;

	for (const struct vpmu_counter *counter = source->fed; counter; counter = counter->next) {
		if (counter->selector.modes != VPMU_ALL_MODES)
			ns = vpmu_min(ns, tick_ns(clock));
		/* A guest found in the other mode may stay there: leave that counter to the tick.
		 */
		if (!polled || vpmu_source_mode_counts(source, counter))
			ns = vpmu_min(ns, ns_to_overflow(clock, counter));
	}
	return ns;
}

static void signal_every(struct clock_source *clock, uint64_t ns)
{
	struct timespec period = { .tv_sec = (time_t)(ns / VPMU_NS_PER_SECOND),
				   .tv_nsec = (long)(ns % VPMU_NS_PER_SECOND) };
	struct itimerspec setting = { .it_interval = period, .it_value = period };

	clock->signal_ns = ns == VPMU_PERIOD_NEVER ? UINT64_MAX : clock->now_ns + ns;
	if (clock->fd >= 0)
		clock->host->set_period(clock->host, clock->fd, ns);
	else
		timer_settime(clock->timer, 0, &setting, NULL);
}

/* A signal that is no longer needed is left to come, which is cheaper than calling each one off. */
static void clock_commit(struct vpmu_source *source, bool polled)
{
	struct clock_source *clock = to_clock(source);
	uint64_t ns;

	if (!source->config.signal)
		return;
	if (!polled)
		clock->stretch_began_ns = clock->now_ns;
	ns = ns_to_next_sample(clock, polled);
	if (!source->fed) {
		if (polled && clock->signal_ns != UINT64_MAX)
			signal_every(clock, ns);
	} else if (clock->now_ns + ns + SLACK_NS < clock->signal_ns ||
		   (polled && clock->now_ns + SLACK_NS >= clock->signal_ns)) {
		signal_every(clock, ns);
	}
}

static void clock_close(struct vpmu_source *source)
{
	struct clock_source *clock = to_clock(source);

	if (clock->page)
		clock->host->unmap(clock->host, clock->page, 0);
	if (clock->fd >= 0)
		clock->host->close(clock->host, clock->fd);
	if (clock->has_timer)
		timer_delete(clock->timer);
}

static const struct vpmu_source_ops clock_ops = {
	.start = clock_start,
	.collect = clock_collect,
	.commit = clock_commit,
	.close = clock_close,
};

static bool open_cpu_timer(struct clock_source *clock, struct vpmu_error *error)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = clock->source.config.signal };
	int code = pthread_getcpuclockid(pthread_self(), &clock->cpu_clock);

	event._sigev_un._tid = clock->thread;
	if (!code && event.sigev_signo && timer_create(clock->cpu_clock, &event, &clock->timer))
		code = errno;
	clock->has_timer = !code && event.sigev_signo;
	return !code ||
	       vpmu_fail(error, code, "cannot make a thread CPU timer (%s); check `ulimit -i`",
			 strerror(code));
}

struct vpmu_source *vpmu_clock_open(const struct vpmu_host *host,
				    const struct vpmu_source_config *config,
				    struct vpmu_error *error)
{
	uint64_t hz = config->clock_hz ? config->clock_hz : VPMU_NS_PER_SECOND;
	struct clock_source *clock;

	if (hz < MIN_HZ || hz > MAX_HZ) {
		vpmu_fail(error, EINVAL, "clock_hz must be from 1 MHz to 10 GHz, or 0 for 1 GHz");
		return NULL;
	}
	clock = to_clock(vpmu_source_new(sizeof(*clock), &clock_ops, config, error));
	if (!clock)
		return NULL;
	clock->source.events =
		VPMU_EVENT_BIT(VPMU_EVENT_CYCLES) | VPMU_EVENT_BIT(VPMU_EVENT_REF_CYCLES);
	clock->source.description = "thread CPU time";
	clock->host = host;
	clock->hz = hz;
	clock->signal_ns = UINT64_MAX;
	clock->thread = gettid();
	clock->fd = -1;
	if (!(config->flags & VPMU_SOURCE_FLAG_OPEN_LATE))
		try_task_clock(clock);
	if (clock->fd < 0 && !open_cpu_timer(clock, error)) {
		free(clock);
		return NULL;
	}
	return &clock->source;
}
