/* SPDX-License-Identifier: MIT */
#include "devices/virtio/vhost_user.h"

#include <errno.h>
#include <linux/vhost_types.h>
#include <linux/virtio_config.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PROTOCOL_VERSION 1
#define FLAG_REPLY	 4
#define REPLY_SECONDS	 60

enum request {
	VHOST_USER_GET_FEATURES = 1,
	VHOST_USER_SET_FEATURES = 2,
	VHOST_USER_SET_OWNER = 3,
	VHOST_USER_SET_MEM_TABLE = 5,
	VHOST_USER_SET_VRING_NUM = 8,
	VHOST_USER_SET_VRING_ADDR = 9,
	VHOST_USER_SET_VRING_BASE = 10,
	VHOST_USER_SET_VRING_KICK = 12,
	VHOST_USER_SET_VRING_CALL = 13,
};

struct header {
	uint32_t request, flags, size;
};

struct memory_table {
	uint32_t regions, padding;
	uint64_t guest_address, size, user_address, mmap_offset;
};

/* These fail with errno set. The descriptor is passed along, unless it is -1. */
static bool send_message(int peer, enum request request, const void *payload, uint32_t size, int fd)
{
	struct header header = { request, PROTOCOL_VERSION, size };
	struct iovec iov[] = { { &header, sizeof(header) }, { (void *)payload, size } };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(fd))];
	} control = { .bytes = { 0 } };
	const struct msghdr message = { .msg_iov = iov,
					.msg_iovlen = G_N_ELEMENTS(iov),
					.msg_control = fd < 0 ? NULL : &control,
					.msg_controllen = fd < 0 ? 0 : sizeof(control) };

	control.header.cmsg_len = CMSG_LEN(sizeof(fd));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	return sendmsg(peer, &message, MSG_NOSIGNAL) == (ssize_t)(sizeof(header) + size);
}

static bool offers_virtio_1(int peer)
{
	struct {
		struct header header;
		uint64_t features;
	} __attribute__((packed)) reply;

	if (!send_message(peer, VHOST_USER_GET_FEATURES, NULL, 0, -1))
		return false;
	errno = EPROTO;
	return recv(peer, &reply, sizeof(reply), MSG_WAITALL) == sizeof(reply) &&
	       reply.header.request == VHOST_USER_GET_FEATURES && reply.header.flags & FLAG_REPLY &&
	       reply.features >> VIRTIO_F_VERSION_1 & 1;
}

/* With no protocol features, a queue is enabled from the start, and runs once it has its kick. */
static bool start_queue(int peer, uint32_t index, const struct vhost_user_queue *queue)
{
	const struct vhost_vring_state size = { index, queue->ring.num };
	const struct vhost_vring_state base = { index, 0 };
	const struct vhost_vring_addr places = { .index = index,
						 .desc_user_addr = (uintptr_t)queue->ring.desc,
						 .used_user_addr = (uintptr_t)queue->ring.used,
						 .avail_user_addr = (uintptr_t)queue->ring.avail };
	const uint64_t number = index;

	return send_message(peer, VHOST_USER_SET_VRING_NUM, &size, sizeof(size), -1) &&
	       send_message(peer, VHOST_USER_SET_VRING_BASE, &base, sizeof(base), -1) &&
	       send_message(peer, VHOST_USER_SET_VRING_ADDR, &places, sizeof(places), -1) &&
	       send_message(peer, VHOST_USER_SET_VRING_CALL, &number, sizeof(number),
			    queue->call) &&
	       send_message(peer, VHOST_USER_SET_VRING_KICK, &number, sizeof(number), queue->kick);
}

static bool share_memory(int peer, const struct vhost_user_memory *memory)
{
	const uint64_t features = UINT64_C(1) << VIRTIO_F_VERSION_1;
	const struct memory_table table = { .regions = 1,
					    .size = memory->size,
					    .user_address = (uintptr_t)memory->start };

	return offers_virtio_1(peer) && send_message(peer, VHOST_USER_SET_OWNER, NULL, 0, -1) &&
	       send_message(peer, VHOST_USER_SET_FEATURES, &features, sizeof(features), -1) &&
	       send_message(peer, VHOST_USER_SET_MEM_TABLE, &table, sizeof(table), memory->fd);
}

static bool connect_to(int peer, const char *path)
{
	const struct timeval patience = { .tv_sec = REPLY_SECONDS };
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	errno = ENAMETOOLONG;
	return g_strlcpy(address.sun_path, path, sizeof(address.sun_path)) <
		       sizeof(address.sun_path) &&
	       setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) == 0 &&
	       connect(peer, (struct sockaddr *)&address, sizeof(address)) == 0;
}

int vhost_user_start(const char *path, const struct vhost_user_memory *memory,
		     const struct vhost_user_queue *queues, uint32_t queue_count, GError **error)
{
	const int peer = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	bool started = peer >= 0 && connect_to(peer, path) && share_memory(peer, memory);

	for (uint32_t i = 0; started && i < queue_count; i++)
		started = start_queue(peer, i, &queues[i]);
	/* Only this request has a reply, which shows that the others were taken. */
	if (started && offers_virtio_1(peer))
		return peer;
	(void)virtio_fail(error, "the vhost-user server at %s is of no use (%s); see its log", path,
			  g_strerror(errno));
	if (peer >= 0)
		close(peer);
	return -1;
}
