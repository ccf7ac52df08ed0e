/* SPDX-License-Identifier: MIT */
/* Named ports that carry bytes to and from host descriptors, and lose none. */
#ifndef DEVICES_VIRTIO_CONSOLE_H
#define DEVICES_VIRTIO_CONSOLE_H

#include "devices/virtio/virtio.h"

/* Told from any thread, with the device lock, whether the guest has a port open. */
struct port_observer {
	void (*opened)(void *opaque, bool is_open);
	void *opaque;
};

struct virtio_device *virtio_console_new(void);
/* Before the guest starts. It borrows all three, and sets `out` to -1 if it closes that. */
bool virtio_console_add_port(struct virtio_device *device, const char *name, int *in, int *out,
			     GError **error);
/* Makes the port that was added last a channel, whose `out` stays open when the guest closes it. */
void virtio_console_make_channel(struct virtio_device *device, struct port_observer observer);

#endif
