/* SPDX-License-Identifier: MIT */
#include "devices/platform/power_port.h"

#include <glib.h>

#define SLEEP_ENABLE (1U << 13)

struct power_port {
	struct device device;
	struct power_switch power;
	uint8_t mask;
	uint8_t command;
};

static void debug_exit_write(struct device *device, uint64_t offset, uint32_t size, uint64_t value)
{
	const struct power_port *port = container_of(device, struct power_port, device);

	port->power.off(port->power.machine, (uint8_t)value);
}

static void reset_write(struct device *device, uint64_t offset, uint32_t size, uint64_t value)
{
	const struct power_port *port = container_of(device, struct power_port, device);

	if ((value & port->mask) == port->command)
		port->power.reset(port->power.machine);
}

static void sleep_write(struct device *device, uint64_t offset, uint32_t size, uint64_t value)
{
	const struct power_port *port = container_of(device, struct power_port, device);

	if (value & SLEEP_ENABLE)
		port->power.off(port->power.machine, 0);
}

struct device *sleep_port_new(struct power_switch power)
{
	static const struct device_ops ops = { .write = sleep_write };
	const struct power_port port = { .device = { .ops = &ops }, .power = power };

	return g_memdup2(&port, sizeof(port));
}

struct device *debug_exit_port_new(struct power_switch power)
{
	static const struct device_ops ops = { .write = debug_exit_write };
	const struct power_port port = { .device = { .ops = &ops }, .power = power };

	return g_memdup2(&port, sizeof(port));
}

struct device *reset_port_new(struct power_switch power, uint8_t mask, uint8_t command)
{
	static const struct device_ops ops = { .write = reset_write };
	const struct power_port port = { { .ops = &ops }, power, mask, command };

	return g_memdup2(&port, sizeof(port));
}
