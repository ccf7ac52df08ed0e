/* SPDX-License-Identifier: MIT */
/* The engine's main loop: runs timers and vCPUs, and passes on what devices have done meanwhile. */
#include "devices/entropy.h"
#include "vmm/dirty_log.h"
#include "vmm/soft/threads.h"

/*
 * A guest that reads a clock this often, and this closely together, is waiting on it. Each further
 * read is delayed by a fraction of the wait so far, which bounds how late the wait ends.
 */
#define MIN_POLLS	    64
#define MAX_POLL_GAP	    50000
#define POLL_DELAY_FRACTION 64
#define MAX_POLL_DELAY	    2000000

/* Past this, the writes count as one that covers all of memory. */
#define MAX_DMA_WRITES 65536

static void wake_first(struct soft *first)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&first->idle_lock);

	first->is_woken = true;
	g_cond_signal(&first->idle_ended);
}

/* The first thread stops the others. */
void soft_kick(struct vcpu *vcpu)
{
	wake_first(vcpu->machine->engine_data);
}

/* Any thread may drive a line, but only the engine's first passes it to the interrupt controllers.
 */
void soft_set_irq(struct machine *machine, uint32_t number, bool level)
{
	struct soft *soft = machine->engine_data;
	const uint64_t line = UINT64_C(1) << number % SOFT_IRQ_LINES;

	if (level) {
		soft->irq_levels |= line;
		soft->irq_rises |= line;
	} else {
		soft->irq_levels &= ~line;
	}
	soft->irq_changes |= line;
	wake_first(soft);
}

void soft_apply_irq_changes(struct soft *soft)
{
	if (!soft->irq_changes)
		return;

	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&soft->machine->device_lock);
	const uint64_t rises = atomic_exchange(&soft->irq_rises, 0);

	for (uint64_t lines = atomic_exchange(&soft->irq_changes, 0); lines; lines &= lines - 1) {
		const uint32_t number = (uint32_t)__builtin_ctzll(lines);

		if (rises >> number & 1) {
			soft->isa->set_irq(soft, number, false);
			soft->isa->set_irq(soft, number, true);
		}
		soft->isa->set_irq(soft, number, soft->irq_levels >> number & 1);
	}
}

void soft_dma_written(struct machine *machine, uint64_t address, uint64_t size)
{
	struct soft *soft = machine->engine_data;
	const struct dma_write write = { address, size };

	if (soft->dma_writes->len < MAX_DMA_WRITES)
		g_array_append_val(soft->dma_writes, write);
	soft->has_dma_writes = true;
}

static void take_dma_writes(struct soft *soft, struct soft *first)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&soft->machine->device_lock);
	const struct memory_region *regions = soft->machine->memory.regions;

	for (uint32_t i = 0;
	     first->dma_writes->len == MAX_DMA_WRITES && i < GUEST_MEMORY_MAX_REGIONS; i++)
		soft_ram_written(soft, regions[i].base, regions[i].size);
	for (guint i = 0; i < first->dma_writes->len; i++) {
		const struct dma_write *write =
			&g_array_index(first->dma_writes, struct dma_write, i);

		soft_ram_written(soft, write->address, write->size);
	}
	g_array_set_size(first->dma_writes, 0);
	first->has_dma_writes = soft->deferred->len;
}

/* No thread gets past this while any still has code that a device has overwritten. */
void soft_apply_dma_writes(struct soft *soft)
{
	struct soft *first = soft->machine->engine_data;

	if (!first->has_dma_writes)
		return;
	soft_end_polling(soft);
	if (!soft->threads)
		return take_dma_writes(soft, first);
	soft_lock_serving(soft, &soft->threads->dma_lock);
	take_dma_writes(soft, first);
	soft_synchronize(soft);
	g_mutex_unlock(&soft->threads->dma_lock);
}

/* The first thread runs the legacy timers and has the PIC, and another may just have set them. */
static void after_bus_access(const struct soft *soft, const struct bus *bus)
{
	if (soft->thread && soft->machine->config.firmware && bus == &soft->machine->ports)
		soft_wake(soft->machine->engine_data);
}

uint64_t soft_bus_read(struct soft *soft, const struct bus *bus, uint64_t address, uint32_t size)
{
	soft_request_leave(soft);

	const uint64_t value = machine_bus_read(soft->machine, bus, address, size);

	after_bus_access(soft, bus);
	return value;
}

void soft_bus_write(struct soft *soft, const struct bus *bus, uint64_t address, uint32_t size,
		    uint64_t value)
{
	soft_request_leave(soft);
	machine_bus_write(soft->machine, bus, address, size, value);
	after_bus_access(soft, bus);
}

bool soft_write_physical(struct soft *soft, uint64_t address, const void *data, size_t size)
{
	uint8_t *host = guest_memory_at(&soft->machine->memory, address, size);

	if (!host)
		return false;
	soft_ram_written(soft, address, size);
	memcpy(host, data, size);
	dirty_log_mark(&soft->machine->memory, host, size);
	return true;
}

void soft_clock_polled(struct soft *soft)
{
	struct polling *polling = &soft->polling;
	const uint64_t now = soft_now(soft);

	if (soft->is_parallel)
		return;
	if (!polling->reads || now - polling->last > MAX_POLL_GAP)
		*polling = (struct polling){ .first = now };
	polling->last = now;
	if (polling->reads < MIN_POLLS) {
		polling->reads++;
		return;
	}
	polling->delay =
		(uint32_t)MIN((now - polling->first) / POLL_DELAY_FRACTION, MAX_POLL_DELAY);
	soft_request_leave(soft);
}

uint64_t soft_random(struct soft *soft)
{
	uint64_t value = (soft->random_state += UINT64_C(0x9e3779b97f4a7c15)) + soft_now(soft);

	if (!soft->machine->config.repeatable) {
		host_entropy(&value, sizeof(value));
		return value;
	}
	/* SplitMix64 */
	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

uint64_t soft_run_timers(struct soft *soft)
{
	uint64_t next = SOFT_NEVER;

	for (uint32_t i = 0; i < soft->machine->config.cpus; i++) {
		if (soft->cpus[i].soft != soft)
			continue;

		const uint64_t due = soft->isa->run_timers(&soft->cpus[i], soft->clock);
		const uint64_t pmi = soft_run_skid_timer(&soft->cpus[i], soft->clock);

		next = MIN(next, MIN(due, pmi));
	}
	return next;
}

/* Another vCPU that can run gets the time instead, since it may be what this one waits for. */
static void delay_poll(struct soft *soft, uint64_t timer)
{
	const uint64_t end = MIN(timer, soft->clock + soft->polling.delay);

	soft->polling.delay = 0;
	for (uint32_t i = 0; i < soft->machine->config.cpus; i++)
		if (&soft->cpus[i] != soft->cpu && soft_can_run(&soft->cpus[i]))
			return soft_yield(soft);
	soft_sleep_until(soft, end);
	soft->polling.last = soft->clock;
}

void soft_run_cpu(struct soft *soft, uint64_t timer)
{
	soft->cpu->waiting = false;

	const enum soft_interrupt interrupt = soft->isa->interrupt(soft);

	if (interrupt == SOFT_INTERRUPT_READY) {
		soft->isa->take_interrupt(soft);
		soft_flush_counts(soft);
		return;
	}
	soft->interrupt_masked = interrupt == SOFT_INTERRUPT_MASKED;
	soft->must_leave = false;
	soft->next_timer = timer;
	soft->deadline = MIN(timer, soft->turn_ends);
	soft->isa->core->run(soft);
}

void soft_run(struct vcpu *vcpu)
{
	struct soft *soft = vcpu->machine->engine_data;

	soft_flush_counts(soft);
	soft_follow_host_clock(soft);
	while (machine_should_run(soft->machine)) {
		soft_apply_irq_changes(soft);
		soft_apply_dma_writes(soft);
		if (soft->threads)
			soft_synchronize(soft);
		if (soft->clock >= soft->turn_ends ||
		    (soft->is_booting && soft->mode == VPMU_MODE_USER)) {
			soft_follow_host_clock(soft);
			if (soft_may_use_threads(soft)) {
				soft_run_threads(soft);
				continue;
			}
		}

		const uint64_t timer = soft_run_timers(soft);

		if (soft->polling.delay)
			delay_poll(soft, timer);
		else if (soft_choose_cpu(soft, timer))
			soft_run_cpu(soft, timer);
	}
}
