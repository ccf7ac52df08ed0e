/* SPDX-License-Identifier: MIT */
/* A virtio disk. */
#ifndef DEVICES_VIRTIO_BLOCK_H
#define DEVICES_VIRTIO_BLOCK_H

#include "devices/disk/disk.h"
#include "devices/virtio/virtio.h"

enum block_operation {
	BLOCK_READ,
	BLOCK_WRITE, /* of zeroes too */
	BLOCK_FLUSH,
	BLOCK_DISCARD,
	BLOCK_OPERATIONS,
};

/* Since this process started. Bytes and time are those of the requests that succeeded. */
struct block_statistics {
	struct {
		uint64_t done, failed, bytes, host_ns;
	} of[BLOCK_OPERATIONS];
	uint64_t highest_written; /* the offset after the furthest byte */
};

/* Takes the disk. The serial may be NULL. */
struct virtio_device *virtio_block_new(struct disk *disk, const char *serial, bool discards);
struct disk *virtio_block_disk(struct virtio_device *device);
/* It needs no lock. */
struct block_statistics virtio_block_statistics(struct virtio_device *device);

/* On the main thread. Both tell the guest if its disk has grown. */
bool virtio_block_grow(struct virtio_device *device, uint64_t size, GError **error);
bool virtio_block_acquire(struct virtio_device *device, GError **error);

#endif
