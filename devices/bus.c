/* SPDX-License-Identifier: MIT */
#include "devices/bus.h"

#include <glib.h>

void bus_map(struct bus *bus, uint64_t base, uint64_t size, struct device *device)
{
	g_assert(bus->count < BUS_MAX_WINDOWS);
	bus->windows[bus->count++] = (struct bus_window){ base, size, device };
}

static const struct bus_window *find_window(const struct bus *bus, uint64_t address, uint32_t size)
{
	if (size != 1 && size != 2 && size != 4 && size != 8)
		return NULL;
	for (uint32_t i = 0; i < bus->count; i++) {
		const struct bus_window *window = &bus->windows[i];
		const uint64_t offset = address - window->base;

		if (offset < window->size && size <= window->size - offset)
			return window;
	}
	return NULL;
}

static uint64_t ones(uint32_t size)
{
	return size < 8 ? (UINT64_C(1) << size * 8) - 1 : UINT64_MAX;
}

uint64_t bus_read(const struct bus *bus, uint64_t address, uint32_t size)
{
	const struct bus_window *window = find_window(bus, address, size);

	if (!window || !window->device->ops->read)
		return ones(size);
	return window->device->ops->read(window->device, address - window->base, size) & ones(size);
}

void bus_write(const struct bus *bus, uint64_t address, uint32_t size, uint64_t value)
{
	const struct bus_window *window = find_window(bus, address, size);

	if (window && window->device->ops->write)
		window->device->ops->write(window->device, address - window->base, size,
					   value & ones(size));
}
