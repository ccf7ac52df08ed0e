/* SPDX-License-Identifier: MIT */
/* Runs vCPUs side by side on host threads. Meanwhile the guest's clock is the host's. */
#include "vmm/soft/threads.h"

#include <sched.h>

/*
 * The most that a thread runs before it sees an interrupt or another's request. It is also the
 * least between two runs of its timers, so that even on a slow host their handlers leave it time.
 */
#define SLICE_CYCLES 40000
/* Where vCPUs outnumber threads. */
#define TURN_CYCLES 400000
/* As with KVM's halt polling, a vCPU that is woken this soon has not cost a sleep. */
#define HALT_POLL_NS 50000
/* A vCPU that spins for so long may be waiting for a thread that the host is not running. */
#define SPINS_BEFORE_NAP 256
#define NAP_NS		 20000
/* A counter that follows a task comes and goes, and each change of threads costs the TLBs. */
#define MODEL_LINGER_NS 100000000

struct turn {
	uint64_t cycles;	   /* that the thread has run */
	uint64_t ends, timers_due; /* in those */
	uint32_t spins;
};

static _Thread_local struct soft *this_thread;

struct soft *soft_of_this_thread(const struct machine *machine)
{
	return this_thread ?: machine->engine_data;
}

static uint64_t host_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * SOFT_CLOCK_HZ + (uint64_t)now.tv_nsec;
}

uint64_t soft_threads_now(const struct soft *soft)
{
	return host_time() + (uint64_t)soft->threads->clock_offset;
}

void soft_wake(struct soft *soft)
{
	if (atomic_exchange(&soft->is_woken, true) || soft == this_thread)
		return;

	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&soft->idle_lock);

	g_cond_signal(&soft->idle_ended);
}

void soft_gather_cpus(const struct soft *soft)
{
	soft->threads->must_gather = true;
	for (uint32_t i = 0; i < soft->threads->count; i++)
		soft_wake(soft->threads->all[i]);
}

/* Without its core's lock, so that other threads do their own requests to it. */
static void sleep_until(struct soft *soft, uint64_t timer, uint64_t poll_ns)
{
	const uint64_t end = MIN(timer, soft->clock + SOFT_PAUSE_NS / 2);
	const uint64_t end_of_poll = MIN(end, soft->clock + poll_ns);
	const int64_t host_end_us = ((int64_t)end - soft->threads->clock_offset) / NS_PER_US + 1;

	g_mutex_unlock(&soft->core_lock);
	while (!soft->is_woken && soft_now(soft) < end_of_poll)
		continue;
	g_mutex_lock(&soft->idle_lock);
	while (!soft->is_woken && soft_now(soft) < end)
		g_cond_wait_until(&soft->idle_ended, &soft->idle_lock, host_end_us);
	g_mutex_unlock(&soft->idle_lock);
	g_mutex_lock(&soft->core_lock);
}

/* In rotation. False if all of this thread's vCPUs wait. */
static bool choose_cpu(struct soft *soft, struct turn *turn)
{
	const uint32_t cpus = soft->machine->config.cpus;

	if (turn->cycles < turn->ends && soft_can_run(soft->cpu))
		return true;
	for (uint32_t step = 1; step <= cpus; step++) {
		struct soft_cpu *next = &soft->cpus[(soft->cpu->vcpu->index + step) % cpus];

		if (next->soft != soft || !soft_can_run(next))
			continue;
		if (next != soft->cpu) {
			soft_switch_to(soft, next);
			soft_flush_counts(soft);
		}
		turn->ends = turn->cycles + TURN_CYCLES;
		return true;
	}
	return false;
}

static void run_slice(struct soft *soft, struct turn *turn)
{
	const uint64_t start = soft->clock;

	soft->cpu->is_spinning = false;
	soft->turn_ends = start + SLICE_CYCLES;
	soft_run_cpu(soft, SOFT_NEVER);
	turn->cycles += soft->clock - start;
	turn->spins = soft->cpu->is_spinning ? turn->spins + 1 : 0;
	if (turn->spins)
		turn->ends = 0;
}

static void run_or_sleep(struct soft *soft, struct turn *turn)
{
	const uint64_t now = soft_now(soft);

	if (now > soft->clock + SOFT_PAUSE_NS) {
		soft->threads->was_stalled = true;
		return soft_gather_cpus(soft);
	}
	soft->clock = now;
	if (turn->spins == SPINS_BEFORE_NAP) {
		turn->spins = 0;
		return sleep_until(soft, now + NAP_NS, 0);
	}
	if (turn->cycles >= turn->timers_due || !choose_cpu(soft, turn)) {
		const uint64_t timer = soft_run_timers(soft);

		turn->timers_due = turn->cycles + SLICE_CYCLES;
		if (!choose_cpu(soft, turn))
			return sleep_until(soft, timer, HALT_POLL_NS);
	}
	if (!soft->cpu->is_modelled)
		run_slice(soft, turn);
}

/* With its core's lock held. */
static void run_own_cpus(struct soft *soft)
{
	struct turn turn = { 0 };

	this_thread = soft;
	soft_flush_counts(soft);
	for (;;) {
		const bool was_woken = soft->is_woken && atomic_exchange(&soft->is_woken, false);

		soft_synchronize(soft);
		if (!machine_should_run(soft->machine) || soft->threads->must_gather)
			break;
		if (was_woken) {
			soft->isa->take_posted_interrupts(soft);
			turn.ends = 0;
		}
		if (!soft->thread)
			soft_apply_irq_changes(soft);
		soft_apply_dma_writes(soft);
		run_or_sleep(soft, &turn);
	}
	this_thread = NULL;
	g_mutex_unlock(&soft->core_lock);
	soft_gather_cpus(soft);
}

static void *run_thread(void *opaque)
{
	struct soft *soft = opaque;
	g_autofree char *name = g_strdup_printf("vcpu%u", soft->thread);

	pthread_setname_np(pthread_self(), name);
	g_mutex_lock(&soft->core_lock);
	run_own_cpus(soft);
	return NULL;
}

static void deal_cpus(struct soft *first)
{
	struct soft_threads *threads = first->threads;

	soft_switch_to(first, first->cpus);
	threads->must_gather = threads->was_stalled = false;
	threads->clock_offset = (int64_t)(first->clock - host_time());
	for (uint32_t i = 0; i < first->machine->config.cpus; i++)
		first->cpus[i].soft = threads->all[i % threads->count];
	for (uint32_t i = 0; i < threads->count; i++) {
		struct soft *soft = threads->all[i];

		soft->is_parallel = true;
		soft->rate = (struct clock_rate){ .sharers = 1 };
		if (soft == first)
			continue;
		soft->cpu = &first->cpus[i];
		soft->clock = first->clock;
		soft->date_at_zero = first->date_at_zero;
		soft->isa->core->flush_tlb(soft);
	}
	first->isa->threads_changed(first);
}

static void take_cpus_back(struct soft *first)
{
	first->clock = soft_now(first);
	first->turn_ends = 0;
	first->is_parallel = false;
	for (uint32_t i = 0; i < first->machine->config.cpus; i++) {
		struct soft_cpu *cpu = &first->cpus[i];

		cpu->soft = first;
		cpu->last_branch_at += first->clock - cpu->own_time;
		cpu->own_time = first->clock;
		cpu->is_spinning = false;
	}
	first->isa->threads_changed(first);
	first->isa->take_posted_interrupts(first);
	if (first->threads->was_stalled)
		first->isa->tell_paused(first);
	soft_flush_counts(first);
}

uint32_t soft_usable_host_cpus(void)
{
	cpu_set_t cpus;

	/* It fails only on a host with more than the set can hold. */
	return sched_getaffinity(0, sizeof(cpus), &cpus) ? CPU_SETSIZE : (uint32_t)CPU_COUNT(&cpus);
}

/*
 * The timing model follows lines between vCPUs, and skid is measured on the engine's own clock.
 * If libvirt has pinned the first thread to one CPU, the others would inherit that.
 */
bool soft_may_use_threads(const struct soft *first)
{
	const struct machine_config *config = &first->machine->config;

	return first->threads && !config->repeatable && !config->skid && !first->is_booting &&
	       !first->timing.cores && !soft_is_any_modelled(first) &&
	       first->clock - first->threads->modelled_at > MODEL_LINGER_NS &&
	       (config->threads || soft_usable_host_cpus() > 1);
}

void soft_run_threads(struct soft *first)
{
	pthread_t others[SOFT_MAX_THREADS];
	uint32_t started = 1;
	int code = 0;

	deal_cpus(first);
	g_mutex_lock(&first->core_lock);
	while (!code && started < first->threads->count) {
		code = pthread_create(&others[started], NULL, run_thread,
				      first->threads->all[started]);
		started += !code;
	}
	if (code)
		machine_fail(first->machine,
			     g_error_new(VMM_ERROR, VMM_ERROR_FAILED,
					 "cannot start a vCPU thread (%s); use --threads 1",
					 g_strerror(code)));
	run_own_cpus(first);
	while (--started)
		pthread_join(others[started], NULL);
	take_cpus_back(first);
}
