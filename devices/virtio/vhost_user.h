/* SPDX-License-Identifier: MIT */
/*
 * The front end of QEMU's vhost-user protocol, as far as it takes to hand queues to a back end.
 * Debian's libraries for the protocol are all back ends.
 */
#ifndef DEVICES_VIRTIO_VHOST_USER_H
#define DEVICES_VIRTIO_VHOST_USER_H

#include <linux/virtio_ring.h>

#include "devices/virtio/virtio.h"

/* All that the back end can see. In descriptors, an address is an offset into it. */
struct vhost_user_memory {
	int fd;
	void *start;
	uint64_t size;
};

struct vhost_user_queue {
	struct vring ring; /* in that memory */
	int kick, call;	   /* eventfds: to the back end, and from it */
};

/* Gives the connected socket, or -1. The back end then serves the queues until that is closed. */
int vhost_user_start(const char *path, const struct vhost_user_memory *memory,
		     const struct vhost_user_queue *queues, uint32_t queue_count, GError **error);

#endif
