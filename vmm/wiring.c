/* SPDX-License-Identifier: MIT */
/* Connects devices to the machine: its buses, its interrupt controller and its power. */
#include "vmm/dirty_log.h"

void machine_add_device(struct machine *machine, struct bus *bus, uint64_t base, uint64_t size,
			struct device *device)
{
	g_ptr_array_add(machine->devices, device);
	bus_map(bus, base, size, device);
}

static void set_irq(void *opaque, uint32_t number, bool level)
{
	struct machine *machine = opaque;

	machine->config.engine->set_irq(machine, number, level);
}

struct irq_line machine_irq_line(struct machine *machine, uint32_t number)
{
	return (struct irq_line){ set_irq, machine, number };
}

uint32_t machine_running_vcpu(const struct machine *machine)
{
	return machine->config.engine->running_vcpu(machine);
}

static void *map_dma(void *machine, uint64_t address, uint64_t size)
{
	return guest_memory_at(&((struct machine *)machine)->memory, address, size);
}

static void note_dma(void *opaque, uint64_t address, uint64_t size)
{
	struct machine *machine = opaque;

	dirty_log_mark(&machine->memory, guest_memory_at(&machine->memory, address, 1), size);
	if (machine->config.engine->dma_written)
		machine->config.engine->dma_written(machine, address, size);
}

struct dma machine_dma(struct machine *machine)
{
	return (struct dma){ map_dma, note_dma, machine };
}

static bool assign_ioeventfd(void *opaque, uint64_t address, int eventfd, bool assigned)
{
	struct machine *machine = opaque;

	return machine->config.engine->assign_ioeventfd(machine, address, eventfd, assigned);
}

struct ioeventfds machine_ioeventfds(struct machine *machine)
{
	return (struct ioeventfds){ assign_ioeventfd, machine };
}

static uint64_t read_date(void *opaque)
{
	const struct machine *machine = opaque;

	return machine->config.engine->date(machine);
}

struct calendar machine_calendar(struct machine *machine)
{
	return (struct calendar){ read_date, machine };
}

static uint64_t read_time(void *opaque)
{
	const struct machine *machine = opaque;

	return machine->config.engine->now(machine);
}

static void note_poll(void *opaque)
{
	struct machine *machine = opaque;

	if (machine->config.engine->clock_polled)
		machine->config.engine->clock_polled(machine);
}

struct timebase machine_timebase(struct machine *machine)
{
	return (struct timebase){ read_time, note_poll, machine };
}

static void power_off(void *machine, uint8_t status)
{
	machine_stop(machine, STOP_POWER_OFF, status);
}

static void power_reset(void *machine)
{
	machine_stop(machine, STOP_RESET, 0);
}

struct power_switch machine_power_switch(struct machine *machine)
{
	return (struct power_switch){ power_off, power_reset, machine };
}

bool machine_press_power_button(struct machine *machine)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->device_lock);

	if (machine->power_button)
		machine->power_button->ops->press(machine->power_button);
	return machine->power_button;
}

uint64_t machine_bus_read(struct machine *machine, const struct bus *bus, uint64_t address,
			  uint32_t size)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->device_lock);

	return bus_read(bus, address, size);
}

void machine_bus_write(struct machine *machine, const struct bus *bus, uint64_t address,
		       uint32_t size, uint64_t value)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->device_lock);

	bus_write(bus, address, size, value);
}
