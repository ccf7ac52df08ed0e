/* SPDX-License-Identifier: MIT */
/* An address space of devices: I/O ports, or memory-mapped registers. */
#ifndef DEVICES_BUS_H
#define DEVICES_BUS_H

#include "devices/device.h"

#define BUS_MAX_WINDOWS 64

struct bus_window {
	uint64_t base;
	uint64_t size;
	struct device *device;
};

struct bus {
	struct bus_window windows[BUS_MAX_WINDOWS];
	uint32_t count;
};

void bus_map(struct bus *bus, uint64_t base, uint64_t size, struct device *device);

/* As on a real bus, a read that nothing answers gives all ones and such a write is lost. */
uint64_t bus_read(const struct bus *bus, uint64_t address, uint32_t size);
void bus_write(const struct bus *bus, uint64_t address, uint32_t size, uint64_t value);

#endif
