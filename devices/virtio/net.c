/* SPDX-License-Identifier: MIT */
#include "devices/virtio/net.h"

#include <netinet/in.h>

#include <netinet/if_ether.h>

#include <linux/virtio_net.h>
#include <string.h>

#define QUEUE_SIZE  256
#define HEADER_SIZE sizeof(struct virtio_net_hdr_v1)

struct net {
	struct virtio_device device;
	uint8_t mac[NET_MAC_SIZE];
	struct net_link *link;
	uint8_t frame[NET_FRAME_LIMIT];
};

static struct net *to_net(struct virtio_device *device)
{
	return container_of(device, struct net, device);
}

static void receive_frames(struct net *net)
{
	static const struct virtio_net_hdr_v1 header = { .num_buffers = 1 };
	struct virtio_request request;

	while (virtio_pop(&net->device, NET_RECEIVE, &request)) {
		const size_t size = net->link->receive(net->link, net->frame);

		if (!size) {
			virtio_unpop(&net->device, &request);
			return;
		}
		/* A frame that does not fit is dropped, and the driver gets its buffer back. */
		if (HEADER_SIZE + size > request.writable.size) {
			virtio_push(&net->device, &request, 0);
			continue;
		}
		virtio_buffer_write(&request.writable, 0, &header, HEADER_SIZE);
		virtio_buffer_write(&request.writable, HEADER_SIZE, net->frame, size);
		virtio_push(&net->device, &request, HEADER_SIZE + size);
	}
}

static void send_frames(struct net *net, uint32_t queue)
{
	struct virtio_request request;

	while (virtio_pop(&net->device, queue, &request)) {
		const size_t size = request.readable.size - HEADER_SIZE;

		if (request.readable.size < HEADER_SIZE || size > NET_FRAME_LIMIT) {
			virtio_stop(&net->device, "a frame of an impossible size");
			return;
		}
		/* The link parses a copy, which the guest cannot change under it. */
		virtio_buffer_read(&request.readable, HEADER_SIZE, net->frame, size);
		net->link->send(net->link, net->frame, size);
		virtio_push(&net->device, &request, 0);
	}
}

static void notify(struct virtio_device *device, uint32_t queue)
{
	if (queue != NET_RECEIVE)
		send_frames(to_net(device), queue);
	receive_frames(to_net(device));
}

void virtio_net_announce(struct virtio_device *device)
{
	const struct net *net = to_net(device);
	struct __attribute__((packed)) {
		struct ether_header header;
		struct ether_arp request;
		uint8_t padding[ETH_ZLEN - ETH_HLEN - sizeof(struct ether_arp)];
	} frame = { .header.ether_type = htons(ETHERTYPE_REVARP),
		    .request.ea_hdr = { htons(ARPHRD_ETHER), htons(ETHERTYPE_IP), ETH_ALEN,
					sizeof(in_addr_t), htons(ARPOP_RREQUEST) } };

	memset(frame.header.ether_dhost, UINT8_MAX, ETH_ALEN);
	memcpy(frame.header.ether_shost, net->mac, ETH_ALEN);
	memcpy(frame.request.arp_sha, net->mac, ETH_ALEN);
	memcpy(frame.request.arp_tha, net->mac, ETH_ALEN);
	net->link->send(net->link, (const uint8_t *)&frame, sizeof(frame));
}

static void transfer(struct virtio_device *device, struct state_stream *stream)
{
	state_field(stream, to_net(device)->mac);
}

static void destroy(struct virtio_device *device)
{
	struct net_link *link = to_net(device)->link;

	link->destroy(link);
	g_free(link);
}

struct virtio_device *virtio_net_new(struct net_link *link, const uint8_t mac[NET_MAC_SIZE])
{
	static const struct virtio_ops ops = {
		.notify = notify,
		.transfer = transfer,
		.destroy = destroy,
	};
	struct net *net = g_new0(struct net, 1);

	net->device = (struct virtio_device){
		.ops = &ops,
		.name = "network card",
		.id = VIRTIO_ID_NET,
		.features = 1U << VIRTIO_NET_F_MAC,
		.queue_count = 2,
		.queue_size = QUEUE_SIZE,
		.config = net->mac,
		.config_size = sizeof(net->mac),
	};
	memcpy(net->mac, mac, sizeof(net->mac));
	net->link = link;
	link->device = &net->device;
	return &net->device;
}
