/* SPDX-License-Identifier: MIT */
/* A disk, from a raw image or a block device, which stays locked. */
#ifndef DEVICES_VIRTIO_BLOCK_H
#define DEVICES_VIRTIO_BLOCK_H

#include "devices/virtio/virtio.h"

/* The serial may be NULL. */
struct virtio_device *virtio_block_new(const char *path, const char *serial, bool read_only,
				       GError **error);

#endif
