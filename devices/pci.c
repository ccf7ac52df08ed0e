/* SPDX-License-Identifier: MIT */
#include "devices/pci.h"

#include <linux/pci_regs.h>
#include <string.h>

#define VENDOR_RED_HAT	    0x1b36
#define GENERIC_HOST_BRIDGE 0x0008
#define CLASS_HOST_BRIDGE   0x0600
#define PIN_INTA	    1

#define CONFIG_ADDRESS	      0
#define CONFIG_DATA	      4
#define CONFIG_ADDRESS_ENABLE 0x80000000U
#define CONFIG_ADDRESS_BITS   0x80fffffcU

#define COMMAND_BITS (PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_INTX_DISABLE)

/* The bits of a function's configuration space that a guest can change. */
static const uint8_t writable[PCI_CONFIG_SIZE] = {
	[PCI_COMMAND] = COMMAND_BITS & 0xff,
	[PCI_COMMAND + 1] = COMMAND_BITS >> 8,
	[PCI_BASE_ADDRESS_0 + 1] = (uint8_t)(0x100 - (PCI_BAR_SIZE >> 8)),
	[PCI_BASE_ADDRESS_0 + 2] = 0xff,
	[PCI_BASE_ADDRESS_0 + 3] = 0xff,
	[PCI_INTERRUPT_LINE] = 0xff,
};

static uint32_t get(const struct pci_function *function, uint32_t offset, uint32_t size)
{
	uint32_t value = 0;

	memcpy(&value, function->config + offset, size);
	return value;
}

static void put(struct pci_function *function, uint32_t offset, uint32_t size, uint32_t value)
{
	memcpy(function->config + offset, &value, size);
}

static bool commanded(const struct pci_function *function, uint32_t bit)
{
	return get(function, PCI_COMMAND, 2) & bit;
}

static bool asserts_interrupt(const struct pci_function *function)
{
	return function && function->config[PCI_STATUS] & PCI_STATUS_INTERRUPT &&
	       !commanded(function, PCI_COMMAND_INTX_DISABLE);
}

static void update_line(const struct pci_function *function, bool was_asserted)
{
	const struct pci_bus *bus = function->bus;
	const uint32_t line = function->slot % bus->line_count;
	bool level = false;

	if (asserts_interrupt(function) == was_asserted)
		return;
	for (uint32_t slot = line; slot < PCI_SLOTS; slot += bus->line_count)
		level |= asserts_interrupt(bus->slots[slot]);
	irq_line_set(&bus->lines[line], level);
}

void pci_set_interrupt(struct pci_function *function, bool level)
{
	const bool was_asserted = asserts_interrupt(function);

	function->config[PCI_STATUS] &= (uint8_t)~PCI_STATUS_INTERRUPT;
	function->config[PCI_STATUS] |= level ? PCI_STATUS_INTERRUPT : 0;
	update_line(function, was_asserted);
}

void pci_identify(struct pci_function *function, uint16_t vendor, uint16_t device, uint32_t class)
{
	put(function, PCI_VENDOR_ID, 2, vendor);
	put(function, PCI_DEVICE_ID, 2, device);
	put(function, PCI_SUBSYSTEM_VENDOR_ID, 2, vendor);
	put(function, PCI_SUBSYSTEM_ID, 2, device);
	put(function, PCI_CLASS_DEVICE, 2, class);
	put(function, PCI_REVISION_ID, 1, 1);
}

/* Where a reset puts the BAR, which is no other slot's place. */
static uint32_t default_bar(const struct pci_function *function)
{
	return function->bus->window_base + function->slot * PCI_BAR_SIZE;
}

uint32_t pci_placed_bar(const struct pci_function *function)
{
	const uint32_t bar = get(function, PCI_BASE_ADDRESS_0, 4);
	const bool is_placed = bar == default_bar(function) ||
			       bar - function->bus->window_base < function->bus->window_size;

	return is_placed && commanded(function, PCI_COMMAND_MEMORY) ? bar : 0;
}

void pci_function_reset(struct pci_function *function)
{
	const struct pci_bus *bus = function->bus;

	pci_set_interrupt(function, false);
	put(function, PCI_COMMAND, 2, PCI_COMMAND_MEMORY);
	put(function, PCI_BASE_ADDRESS_0, 4, default_bar(function));
	put(function, PCI_INTERRUPT_LINE, 1, bus->lines[function->slot % bus->line_count].number);
	function->set_bus_master(function, false);
}

void pci_function_transfer(struct pci_function *function, struct state_stream *stream)
{
	uint32_t identity[] = { function->slot, get(function, PCI_VENDOR_ID, 4) };

	state_field(stream, identity);
	state_require(stream,
		      identity[0] == function->slot &&
			      identity[1] == get(function, PCI_VENDOR_ID, 4),
		      "other PCI devices than this machine has");
	state_bytes(stream, function->config + PCI_COMMAND, 4);
	state_bytes(stream, function->config + PCI_BASE_ADDRESS_0, 4);
	state_bytes(stream, function->config + PCI_INTERRUPT_LINE, 1);
}

void pci_plug(struct pci_bus *bus, uint32_t slot, struct pci_function *function)
{
	g_assert(slot < PCI_SLOTS && !bus->slots[slot]);
	bus->slots[slot] = function;
	function->bus = bus;
	function->slot = slot;
	function->device.instance = slot;
	function->config[PCI_INTERRUPT_PIN] = PIN_INTA;
	pci_function_reset(function);
}

/* The device whose BAR holds an access to the window, whose offset becomes one into that BAR. */
static struct device *decode(struct device *window, uint64_t *offset, uint32_t size)
{
	const struct pci_bus *bus = container_of(window, struct pci_bus, device);

	for (uint32_t slot = 1; slot < PCI_SLOTS; slot++) {
		struct pci_function *function = bus->slots[slot];

		if (!function || !commanded(function, PCI_COMMAND_MEMORY))
			continue;

		const uint64_t inside =
			bus->window_base + *offset - get(function, PCI_BASE_ADDRESS_0, 4);

		if (inside <= PCI_BAR_SIZE - size) {
			*offset = inside;
			return &function->device;
		}
	}
	return NULL;
}

static uint64_t window_read(struct device *window, uint64_t offset, uint32_t size)
{
	struct device *device = decode(window, &offset, size);

	return device ? device->ops->read(device, offset, size) : UINT64_MAX;
}

static void window_write(struct device *window, uint64_t offset, uint32_t size, uint64_t value)
{
	struct device *device = decode(window, &offset, size);

	if (device)
		device->ops->write(device, offset, size, value);
}

struct pci_bus *pci_bus_new(uint32_t window_base, struct irq_line first_line, uint32_t line_count)
{
	static const struct device_ops ops = { .read = window_read, .write = window_write };
	struct pci_bus *bus = g_new0(struct pci_bus, 1);

	bus->device.ops = &ops;
	bus->window_base = window_base;
	bus->line_count = line_count;
	for (uint32_t i = 0; i < line_count; i++) {
		bus->lines[i] = first_line;
		bus->lines[i].number += i;
	}
	/* Linux takes the ports for a PCI host only if it finds a bridge behind them. */
	pci_identify(&bus->host_bridge, VENDOR_RED_HAT, GENERIC_HOST_BRIDGE, CLASS_HOST_BRIDGE);
	bus->slots[0] = &bus->host_bridge;
	return bus;
}

struct config_access {
	struct device device;
	struct pci_bus *bus;
	uint32_t address; /* the ports' CONFIG_ADDRESS */
};

static struct config_access *to_access(struct device *device)
{
	return container_of(device, struct config_access, device);
}

/* The address is ECAM's: bus, slot and function in bits 27:20, 19:15 and 14:12. */
static struct pci_function *addressed(struct device *device, uint64_t address, uint32_t size)
{
	const uint64_t slot = address >> 15;

	if (slot >= PCI_SLOTS || size > 4 || (address & 0x7fff) + size > PCI_CONFIG_SIZE)
		return NULL;
	return to_access(device)->bus->slots[slot];
}

static const uint8_t *chipset_config(const struct pci_bus *bus, uint64_t address, uint32_t size)
{
	for (uint32_t i = 0; i < bus->chipset_count && size <= 4; i++) {
		const struct pci_fixed_function *function = &bus->chipset[i];
		const uint64_t offset = address - ((uint64_t)function->slot << 15 |
						   (uint64_t)function->number << 12);

		if (offset <= PCI_CONFIG_SIZE - size)
			return function->config + offset;
	}
	return NULL;
}

static uint64_t ecam_read(struct device *device, uint64_t address, uint32_t size)
{
	const uint8_t *fixed = chipset_config(to_access(device)->bus, address, size);
	const struct pci_function *function = addressed(device, address, size);
	uint32_t value = 0;

	if (!fixed)
		return function ? get(function, address % PCI_CONFIG_SIZE, size) : UINT64_MAX;
	memcpy(&value, fixed, size);
	return value;
}

static void ecam_write(struct device *device, uint64_t address, uint32_t size, uint64_t value)
{
	struct pci_function *function = addressed(device, address, size);

	if (!function || !function->slot)
		return;

	const bool was_asserted = asserts_interrupt(function);
	const bool was_master = commanded(function, PCI_COMMAND_MASTER);

	for (uint32_t at = address % PCI_CONFIG_SIZE; size--; at++, value >>= 8)
		function->config[at] ^= (uint8_t)((function->config[at] ^ value) & writable[at]);
	update_line(function, was_asserted);
	if (commanded(function, PCI_COMMAND_MASTER) != was_master)
		function->set_bus_master(function, !was_master);
	if (function->config_written)
		function->config_written(function);
}

/* Where CONFIG_DATA leads, which is nowhere unless it is enabled. */
static uint64_t data_port_target(struct device *device, uint64_t offset)
{
	const uint32_t address = to_access(device)->address;

	if (offset < CONFIG_DATA || !(address & CONFIG_ADDRESS_ENABLE))
		return UINT64_MAX;
	return (address & 0xffff00) << 4 | (address & 0xfc) | (offset - CONFIG_DATA);
}

static uint64_t ports_read(struct device *device, uint64_t offset, uint32_t size)
{
	if (offset == CONFIG_ADDRESS && size == 4)
		return to_access(device)->address;
	return ecam_read(device, data_port_target(device, offset), size);
}

static void ports_write(struct device *device, uint64_t offset, uint32_t size, uint64_t value)
{
	if (offset == CONFIG_ADDRESS && size == 4)
		to_access(device)->address = (uint32_t)value & CONFIG_ADDRESS_BITS;
	else
		ecam_write(device, data_port_target(device, offset), size, value);
}

static void ports_reset(struct device *device)
{
	to_access(device)->address = 0;
}

static void ports_transfer(struct device *device, struct state_stream *stream)
{
	state_field(stream, to_access(device)->address);
}

static struct device *config_access_new(const struct device_ops *ops, struct pci_bus *bus)
{
	const struct config_access access = { .device = { ops }, .bus = bus };

	return g_memdup2(&access, sizeof(access));
}

struct device *pci_config_ports_new(struct pci_bus *bus)
{
	static const struct device_ops ops = {
		.read = ports_read,
		.write = ports_write,
		.reset = ports_reset,
		.transfer = ports_transfer,
		.section = "pci-config",
		.section_version = 1,
	};

	return config_access_new(&ops, bus);
}

struct device *pci_ecam_new(struct pci_bus *bus)
{
	static const struct device_ops ops = { .read = ecam_read, .write = ecam_write };

	return config_access_new(&ops, bus);
}
