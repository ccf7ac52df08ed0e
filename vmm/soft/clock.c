/* SPDX-License-Identifier: MIT */
/*
 * Guest time against the host's. A repeatable guest's clock moves only as it runs and sleeps. Any
 * other's is also kept in step with the host's clock, across pauses and restores too.
 */
#include "vmm/soft/soft.h"

/* The same in every run, since a guest seeds its random numbers from it: 2026-01-01. */
#define REPEATABLE_DATE (UINT64_C(1767225600) * SOFT_CLOCK_HZ)

/*
 * A repeatable guest runs slower than its clock says, so it falls behind the host. It may make up
 * this much by skipping idle time, which keeps the short sleeps of a boot from costing anything.
 */
#define CATCH_UP_US 100000
/* A guest in step that is this far ahead waits for the host. */
#define MAX_LEAD_US 50000
/*
 * Early in its boot x86 Linux keeps time by counting ticks, and would lose for good whatever the
 * clock skips. So the clock is not moved up until the guest first runs in user mode, or this long
 * after firmware last waited.
 */
#define MAX_BOOT_NS (UINT64_C(5) * SOFT_CLOCK_HZ)

static bool is_in_step(const struct soft *soft)
{
	return !soft->machine->config.repeatable;
}

static uint64_t host_date(void)
{
	return (uint64_t)g_get_real_time() * NS_PER_US;
}

/* What the clock should read now, if it is in step. */
static uint64_t host_clock(const struct soft *soft)
{
	return (uint64_t)(g_get_monotonic_time() - soft->host_at_zero) * NS_PER_US;
}

static void set_host_clock(struct soft *soft, uint64_t clock)
{
	soft->host_at_zero = g_get_monotonic_time() - (int64_t)(clock / NS_PER_US);
}

uint64_t soft_date(const struct machine *machine)
{
	const struct soft *soft = machine->engine_data;

	return is_in_step(soft) && !soft->is_booting ? host_date() :
						       soft->date_at_zero + soft_now(soft);
}

/* The date goes on across a reboot. */
void soft_restart_clock(struct soft *soft)
{
	soft->date_at_zero = is_in_step(soft) ?
				     host_date() :
				     (soft->date_at_zero ?: REPEATABLE_DATE) + soft->clock;
	soft->clock = 0;
	soft->is_booting = is_in_step(soft);
	if (is_in_step(soft))
		set_host_clock(soft, 0);
}

/* A date of 0 is unknown. A guest that is ahead of the host's date stays ahead. */
void soft_transfer_date(struct soft *soft, struct state_stream *stream)
{
	state_field(stream, soft->date_at_zero);
	if (!stream->loading)
		return;

	const uint64_t now = host_date();
	const uint64_t since_zero = soft->date_at_zero ? now - MIN(now, soft->date_at_zero) : 0;

	soft->is_booting = false;
	if (is_in_step(soft))
		set_host_clock(soft, MAX(soft->clock, since_zero));
	soft->date_at_zero = soft->date_at_zero	      ?:
				     is_in_step(soft) ? now - soft->clock :
							REPEATABLE_DATE;
}

/* False if input, or the end of the run, came first. */
static bool sleep_until(struct soft *soft, int64_t due)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&soft->idle_lock);

	while (!soft->irq_changes && machine_should_run(soft->machine)) {
		if (g_get_monotonic_time() >= due)
			return true;
		g_cond_wait_until(&soft->idle_ended, &soft->idle_lock, due);
	}
	return false;
}

void soft_follow_host_clock(struct soft *soft)
{
	if (!is_in_step(soft))
		return;

	const uint64_t host = host_clock(soft);

	if (soft->mode == VPMU_MODE_USER || soft->clock - soft->polling.last > MAX_BOOT_NS)
		soft->is_booting = false;
	if (host < soft->clock) {
		sleep_until(soft,
			    soft->host_at_zero + (int64_t)(soft->clock / NS_PER_US) - MAX_LEAD_US);
		return;
	}
	if (soft->is_booting)
		return;
	if (host - soft->clock > SOFT_PAUSE_NS && soft->isa->tell_paused)
		soft->isa->tell_paused(soft);
	soft_skip_clock_to(soft, host);
}

/* The clock lands exactly on the timer unless input comes first, so waiting keeps runs alike. */
void soft_sleep_until(struct soft *soft, uint64_t timer)
{
	const int64_t in_step = g_get_monotonic_time() - (int64_t)(soft->clock / NS_PER_US);

	if (!is_in_step(soft))
		soft->host_at_zero = CLAMP(soft->host_at_zero, in_step - CATCH_UP_US, in_step);
	if (sleep_until(soft, soft->host_at_zero + (int64_t)(timer / NS_PER_US))) {
		soft_skip_clock_to(soft, timer);
	} else {
		const uint64_t reached = host_clock(soft);

		soft_skip_clock_to(soft, CLAMP(reached, soft->clock, timer));
	}
	soft_follow_host_clock(soft);
}
