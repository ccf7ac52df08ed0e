/* SPDX-License-Identifier: MIT */
/*
 * Chooses the vCPU that runs, and how fast its cycles move the clock.
 *
 * There is one clock, which never goes back, so whatever one vCPU does after another it also does
 * at a later time. While n vCPUs share the clock, n cycles make a nanosecond. That is right only if
 * each uses its whole turn, so each also has its own time, which moves a nanosecond for each of its
 * cycles. One that is ahead of the clock gets no turn until the clock has caught up.
 */
#include "vmm/soft/soft.h"

#define TURN_CYCLES  200000
#define YIELD_CYCLES 1000

bool soft_can_run(const struct soft_cpu *cpu)
{
	return !cpu->waiting || cpu->soft->isa->wakes(cpu);
}

void soft_switch_to(struct soft *soft, struct soft_cpu *cpu)
{
	soft->isa->core->select(soft, cpu);
	soft->cpu = cpu;
}

void soft_yield(struct soft *soft)
{
	soft_advance_clock(soft, YIELD_CYCLES);
	soft->cpu->is_spinning = true;
	soft->turn_ends = 0;
}

void soft_skip_clock_to(struct soft *soft, uint64_t time)
{
	soft->clock = time;
	soft->rate.lag = 0;
	for (uint32_t i = 0; i < soft->machine->config.cpus; i++)
		soft->cpus[i].own_time = MAX(soft->cpus[i].own_time, time);
}

/* True if a vCPU has started or stopped working. It cannot make up the time in which it did not. */
static bool update_working_cpus(struct soft *soft)
{
	bool has_changed = false;

	for (uint32_t i = 0; i < soft->machine->config.cpus; i++) {
		struct soft_cpu *cpu = &soft->cpus[i];
		const bool is_working = !cpu->is_spinning && soft_can_run(cpu);

		if (!cpu->is_working)
			cpu->own_time = MAX(cpu->own_time, soft->clock);
		has_changed |= is_working != cpu->is_working;
		cpu->is_working = is_working;
	}
	return has_changed;
}

/*
 * A vCPU that has stopped ahead of the clock still shares it, since its work overlaps what is yet
 * to run. The rate changes only with a turn or a vCPU's state, so that a return to the scheduler
 * for another cause, such as a pause, does not change the guest's time.
 */
static void set_clock_rate(struct soft *soft, uint64_t turn_cycles)
{
	struct soft_cpu *running = soft->cpu;
	struct clock_rate rate = { .sharers = 1, .runs_alone = running->own_time <= soft->clock };

	for (uint32_t i = 0; i < soft->machine->config.cpus; i++) {
		const struct soft_cpu *other = &soft->cpus[i];

		if (other == running)
			continue;
		rate.sharers += other->is_working || other->own_time > soft->clock;
		rate.runs_alone &= !other->is_working;
	}
	if (rate.sharers == 1)
		running->own_time = MAX(running->own_time, soft->clock);
	if (rate.sharers == soft->rate.sharers)
		rate.remainder = soft->rate.remainder;
	if (rate.runs_alone)
		rate.lag = soft->clock - running->own_time;
	soft->rate = rate;
	soft->turn_ends = soft_time_after(soft, turn_cycles);
}

/* In rotation, but none goes ahead of both the clock and a working vCPU. NULL if all wait. */
static struct soft_cpu *next_cpu(const struct soft *soft)
{
	const uint32_t cpus = soft->machine->config.cpus;
	uint64_t earliest = SOFT_NEVER;

	for (uint32_t i = 0; i < cpus; i++)
		if (soft->cpus[i].is_working)
			earliest = MIN(earliest, soft->cpus[i].own_time);
	for (uint32_t step = 1; step <= cpus; step++) {
		struct soft_cpu *next = &soft->cpus[(soft->cpu->vcpu->index + step) % cpus];

		if (next->own_time <= MAX(earliest, soft->clock) && soft_can_run(next))
			return next;
	}
	return NULL;
}

bool soft_choose_cpu(struct soft *soft, uint64_t timer)
{
	const bool has_changed = update_working_cpus(soft);

	if (soft->clock < soft->turn_ends && soft->cpu->is_working) {
		if (has_changed)
			set_clock_rate(soft, soft_cycles_until(soft, soft->turn_ends));
		return true;
	}

	struct soft_cpu *next = next_cpu(soft);

	if (!next) {
		soft_sleep_until(soft, timer);
		return false;
	}
	if (soft->clock < timer && timer <= next->own_time) {
		soft_skip_clock_to(soft, timer);
		return false;
	}
	if (soft->clock < next->own_time)
		soft_skip_clock_to(soft, next->own_time);
	if (next != soft->cpu) {
		timing_switch_from(&soft->timing, soft->cpu->vcpu->index);
		soft_switch_to(soft, next);
		soft_flush_counts(soft);
	}
	next->is_spinning = false;
	next->is_working = true;
	set_clock_rate(soft, TURN_CYCLES);
	return true;
}
