/* SPDX-License-Identifier: MIT */
#include "devices/virtio/rng.h"

#include <linux/virtio_ids.h>
#include <sys/random.h>

/* getrandom() gives this much whole, whatever signals come. */
#define MOST_BYTES 256

static void notify(struct virtio_device *device, uint32_t queue)
{
	struct virtio_request request;
	uint8_t bytes[MOST_BYTES];

	while (virtio_pop(device, queue, &request)) {
		const ssize_t size = getrandom(bytes, sizeof(bytes), 0);

		virtio_push(device, &request,
			    virtio_buffer_write(&request.writable, 0, bytes, MAX(size, 0)));
	}
}

struct virtio_device *virtio_rng_new(void)
{
	static const struct virtio_ops ops = { .notify = notify };
	const struct virtio_device device = {
		.ops = &ops, .name = "rng", .id = VIRTIO_ID_RNG, .queue_count = 1, .queue_size = 8
	};

	return g_memdup2(&device, sizeof(device));
}
