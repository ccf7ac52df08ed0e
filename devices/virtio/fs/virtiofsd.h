/* SPDX-License-Identifier: MIT */
/* A virtio-fs device whose requests another process serves, over vhost-user. */
#ifndef DEVICES_VIRTIO_FS_VIRTIOFSD_H
#define DEVICES_VIRTIO_FS_VIRTIOFSD_H

#include "devices/virtio/virtio.h"

/* The server's open files are not pmuvm's to save, so a snapshot of this device fails. */
struct virtio_device *virtiofsd_device_new(const char *socket, const char *tag, GError **error);

#endif
