/* SPDX-License-Identifier: MIT */
/* An Ethernet card with no offloads, and what it can be wired to. */
#ifndef DEVICES_VIRTIO_NET_H
#define DEVICES_VIRTIO_NET_H

#include "devices/virtio/virtio.h"

#define NET_MAC_SIZE	6
#define NET_FRAME_LIMIT (65535 + 18)
#define NET_RECEIVE	0 /* the queue to notify when a frame has come */

/* The first member of a link's one allocation, which g_free() releases. */
struct net_link {
	/* As on a wire, a frame may be lost. */
	void (*send)(struct net_link *link, const uint8_t *frame, size_t size);
	/* Fills NET_FRAME_LIMIT bytes at most. Having no frame, it gives 0 and notifies later. */
	size_t (*receive)(struct net_link *link, uint8_t *frame);
	void (*destroy)(struct net_link *link);
	struct virtio_device *device; /* set by the card */
};

/* The forwards are NULL or end with it. Each is [tcp|udp]:[ADDRESS]:PORT-[ADDRESS]:PORT. */
struct net_link *net_user_new(char *const *forwards, GError **error);
struct net_link *net_tap_new(const char *interface, GError **error);
/* Takes the descriptor of a tap that is already set up. */
struct net_link *net_tap_adopt(int fd, GError **error);

/* The card owns the link. */
struct virtio_device *virtio_net_new(struct net_link *link, const uint8_t mac[NET_MAC_SIZE]);
/* Broadcasts a RARP request from its address, so that switches learn where it now is. */
void virtio_net_announce(struct virtio_device *device);

#endif
