/* SPDX-License-Identifier: MIT */
/* A guest's and a snapshot's ways into a device. */
#ifndef TESTS_UNIT_DEVICE_ACCESS_H
#define TESTS_UNIT_DEVICE_ACCESS_H

#include "devices/device.h"

#define RANDOM_ACCESSES 100000

static inline void device_free(struct device *device)
{
	if (device->ops->destroy)
		device->ops->destroy(device);
	g_free(device);
}

typedef struct device TestDevice;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TestDevice, device_free)

static inline uint64_t device_read(struct device *device, uint64_t offset, uint32_t size)
{
	return device->ops->read(device, offset, size) & UINT64_MAX >> (64 - 8 * size);
}

static inline void device_write(struct device *device, uint64_t offset, uint32_t size,
				uint64_t value)
{
	device->ops->write(device, offset, size, value);
}

/* Returns the problem, or NULL. */
static inline const char *device_copy_state(struct device *from, struct device *to)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	struct state_stream stream = { .bytes = bytes, .version = from->ops->section_version };

	from->ops->transfer(from, &stream);
	stream.loading = true;
	to->ops->transfer(to, &stream);
	state_require_end(&stream);
	return stream.problem;
}

/* The same accesses in every run, each inside a window of this size. */
static inline void device_access_at_random(struct device *device, uint32_t window)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (uint32_t i = 0; i < RANDOM_ACCESSES; i++) {
		const uint32_t size = 1U << g_rand_int(random) % MIN(g_bit_storage(window), 4);
		const uint32_t offset = g_rand_int(random) % (window - size + 1);

		if (g_rand_boolean(random))
			device_read(device, offset, size);
		else
			device_write(device, offset, size,
				     g_rand_int(random) &
					     (size == 1 || i % 2 ? UINT8_MAX : UINT16_MAX));
	}
}

#endif
