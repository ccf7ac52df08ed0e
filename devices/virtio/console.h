/* SPDX-License-Identifier: MIT */
/* Named ports that carry bytes to and from host descriptors, and lose none. */
#ifndef DEVICES_VIRTIO_CONSOLE_H
#define DEVICES_VIRTIO_CONSOLE_H

#include "devices/virtio/virtio.h"

struct virtio_device *virtio_console_new(void);
/* Before the guest starts. It borrows all three, and sets `out` to -1 if it closes that. */
bool virtio_console_add_port(struct virtio_device *device, const char *name, int *in, int *out,
			     GError **error);
/* Once the machine has stopped: writes out what the guest has queued, and waits for readers. */
void virtio_console_drain(struct virtio_device *device);

#endif
