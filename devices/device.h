/* SPDX-License-Identifier: MIT */
/*
 * What a device is, and the wires that a board hands it. Every call into a device is made with
 * the machine's device lock held.
 */
#ifndef DEVICES_DEVICE_H
#define DEVICES_DEVICE_H

#include <stddef.h>

#include "devices/state.h"

#define container_of(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))

struct device;

/* An access is 1, 2, 4 or 8 bytes wide and lies inside the device's window. Any op may be NULL. */
struct device_ops {
	uint64_t (*read)(struct device *device, uint64_t offset, uint32_t size);
	void (*write)(struct device *device, uint64_t offset, uint32_t size, uint64_t value);
	void (*reset)(struct device *device);
	/* Saves or loads what the guest has changed. Interrupt controllers keep the lines' levels.
	 */
	void (*transfer)(struct device *device, struct state_stream *stream);
	const char *section; /* what a snapshot calls that state */
	uint32_t section_version;
	/* Follows a load, once the rest of the machine is whole. */
	void (*restored)(struct device *device);
	void (*press)(struct device *device); /* a power button */
	/* Releases what the device holds beyond its own allocation. */
	void (*destroy)(struct device *device);
	/* Told when the machine pauses and resumes. Meanwhile a device leaves RAM and its lines
	 * alone. */
	void (*set_running)(struct device *device, bool running);
	/* The machine has stopped for good. When this returns, no request is in flight. */
	void (*finish)(struct device *device);
};

/* The first member of a device's one allocation, which g_free() releases. */
struct device {
	const struct device_ops *ops;
	uint32_t instance; /* tells devices of one kind apart in a snapshot: on PCI, the slot */
	bool is_optional;  /* a snapshot may lack it, and then leaves it as after a reset */
};

struct irq_line {
	void (*set)(void *chip, uint32_t number, bool level);
	void *chip;
	uint32_t number;
};

static inline void irq_line_set(const struct irq_line *line, bool level)
{
	line->set(line->chip, line->number, level);
}

/* A device's view of guest RAM. */
struct dma {
	/* NULL unless all of the range is RAM. */
	void *(*map)(void *machine, uint64_t address, uint64_t size);
	/* Follows each write through such a mapping, before the guest is told of it. */
	void (*written)(void *machine, uint64_t address, uint64_t size);
	void *machine;
};

/* Has the guest's 2-byte writes to an address signal an eventfd, with no exit to the VMM. */
struct ioeventfds {
	/* False if nothing has changed. */
	bool (*assign)(void *machine, uint64_t address, int eventfd, bool assigned);
	void *machine;
};

/* How a device ends or restarts the machine. */
struct power_switch {
	void (*off)(void *machine, uint8_t status);
	void (*reset)(void *machine);
	void *machine;
};

/* The host's end of a serial line. Input waits here until the device takes it. */
struct serial_line {
	void (*put)(struct serial_line *line, uint8_t byte);
	bool (*has_input)(struct serial_line *line);
	uint8_t (*take)(struct serial_line *line);

	/* Set by the device. */
	void (*input_arrived)(struct device *device);
	struct device *device;
};

#endif
