/* SPDX-License-Identifier: MIT */
#include "arch/x86/apics.h"

#include "arch/x86/layout.h"
#include "devices/irq/i8259.h"
#include "devices/irq/ioapic.h"

static struct lapic *accessed_lapic(struct x86_apics *apics)
{
	return &apics->lapics[machine_running_vcpu(apics->machine)];
}

static uint64_t now(const struct x86_apics *apics)
{
	return apics->machine->config.engine->now(apics->machine);
}

static uint64_t read_lapic(struct device *device, uint64_t offset, uint32_t size)
{
	struct x86_apics *apics = container_of(device, struct x86_apics, window);
	const struct lapic *lapic = accessed_lapic(apics);
	uint64_t value = 0;

	if (!lapic_is_x2apic(lapic))
		lapic_read(lapic, offset & ~0xfU, now(apics), &value);
	return value >> (offset & 3) * 8;
}

static void write_lapic(struct device *device, uint64_t offset, uint32_t size, uint64_t value)
{
	struct x86_apics *apics = container_of(device, struct x86_apics, window);
	struct lapic *lapic = accessed_lapic(apics);

	if (!lapic_is_x2apic(lapic) && !(offset & 0xf))
		lapic_write(&apics->bus, lapic, (uint32_t)offset, now(apics), value);
}

static void send_from_ioapic(void *bus, uint32_t command, uint8_t destination)
{
	apic_bus_send(bus, (struct apic_message){ command, destination });
}

static void end_at_ioapic(void *ioapic, uint8_t vector)
{
	ioapic_end_of_interrupt(ioapic, vector);
}

struct x86_apics *x86_add_apics(struct machine *machine)
{
	static const struct device_ops window_ops = { .read = read_lapic, .write = write_lapic };
	const uint32_t cpus = machine->config.cpus;
	struct x86_apics *apics = g_malloc0(sizeof(*apics) + cpus * sizeof(struct lapic));

	apics->window.ops = &window_ops;
	apics->machine = machine;
	apics->ioapic = ioapic_new((struct ioapic_output){ send_from_ioapic, &apics->bus });
	apics->bus =
		(struct apic_bus){ apics->lapics, cpus, end_at_ioapic, .opaque = apics->ioapic };
	machine_add_device(machine, &machine->mmio, LAPIC_ADDRESS, LAPIC_SIZE, &apics->window);
	machine_add_device(machine, &machine->mmio, IOAPIC_ADDRESS, IOAPIC_SIZE, apics->ioapic);
	return apics;
}

void x86_apics_set_input(void *opaque, uint32_t number, bool level)
{
	const struct x86_apics *apics = opaque;

	if (apics->pic)
		i8259_set_input(apics->pic, number, level);
	ioapic_set_input(apics->ioapic, number, level);
}
