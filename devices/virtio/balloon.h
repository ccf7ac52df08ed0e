/* SPDX-License-Identifier: MIT */
/* A memory balloon: the guest gives pages back to the host, and tells how it uses the rest. */
#ifndef DEVICES_VIRTIO_BALLOON_H
#define DEVICES_VIRTIO_BALLOON_H

#include "devices/virtio/virtio.h"

#define BALLOON_STATISTICS 16
#define BALLOON_UNKNOWN	   UINT64_MAX

struct balloon_statistics {
	uint64_t values[BALLOON_STATISTICS]; /* by VIRTIO_BALLOON_S_*; or BALLOON_UNKNOWN */
	int64_t updated; /* the host's time, in seconds since 1970; 0 for never */
};

struct balloon_config {
	void *ram; /* the host's one mapping */
	uint64_t ram_size;
	bool deflate_on_oom, free_page_reporting;
};

struct virtio_device *virtio_balloon_new(const struct balloon_config *config);

/* The rest are for the main thread, and take the device lock themselves. */

/* Both are the bytes that the guest keeps. It is free to ignore the target. */
void virtio_balloon_set_target(struct virtio_device *device, uint64_t size);
uint64_t virtio_balloon_actual(struct virtio_device *device);
/* Called from the main loop once for a burst of changes. NULL ends that. */
void virtio_balloon_observe(struct virtio_device *device,
			    void (*changed)(void *opaque, uint64_t actual), void *opaque);

/* The guest reports when its driver starts, and then every so many seconds; 0 is never. */
void virtio_balloon_set_polling(struct virtio_device *device, uint32_t seconds);
uint32_t virtio_balloon_polling(struct virtio_device *device);
struct balloon_statistics virtio_balloon_statistics(struct virtio_device *device);

#endif
