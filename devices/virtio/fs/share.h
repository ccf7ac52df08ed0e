/* SPDX-License-Identifier: MIT */
/* A host folder, shown to the guest as a virtio-fs device. */
#ifndef DEVICES_VIRTIO_FS_SHARE_H
#define DEVICES_VIRTIO_FS_SHARE_H

#include <linux/virtio_fs.h>

#include "devices/virtio/fs/server.h"

#define SHARE_QUEUES 2 /* one for FORGET, and one for all else */
/* Linux keeps a request within the queue, at a descriptor a page and a few more. */
#define SHARE_QUEUE_SIZE 512

/* Fills in what any virtio-fs device tells its driver. */
bool share_configure(struct virtio_fs_config *config, const char *tag, GError **error);

/* The guest mounts it by its tag, which is 1 to 36 bytes. */
struct virtio_device *share_new(const char *path, const char *tag, bool read_only, GError **error);

/* See share_lost_writes(). */
bool share_device_lost_writes(struct virtio_device *device);
/* As share_number_in_order(). No snapshot holds those numbers. */
void share_device_number_in_order(struct virtio_device *device);
/* See share_observe(). */
void share_device_observe(struct virtio_device *device, const struct share_observer *observer);

#endif
