/* SPDX-License-Identifier: MIT */
/*
 * The server gets queues and buffers of its own, and each request is copied there and back. Were it
 * to write guest RAM itself, the soft engine would go on running the code that a page used to hold.
 * It also sees nothing else of the guest, and a paused guest's RAM stays as it is.
 */
#include "devices/virtio/fs/virtiofsd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <linux/virtio_ids.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "devices/virtio/fs/share.h"
#include "devices/virtio/vhost_user.h"

/* Requests of one queue that the server has at a time. Each takes two descriptors. */
#define SLOTS	   16
#define SLOT_SIZE  (2 << 20) /* servers take 1 MiB of data, and its headers */
#define RING_ALIGN 4096

struct shared_queue {
	uint8_t ring[2 * RING_ALIGN];
	uint8_t slots[SLOTS][SLOT_SIZE];
};

enum slot_state {
	SLOT_FREE,
	SLOT_BUSY,
	SLOT_ABANDONED, /* the server still has it, but the driver has reset the device */
};

struct queue {
	enum slot_state states[SLOTS];
	struct virtio_request requests[SLOTS];
	uint16_t next_available, next_used;
	struct virtio_watch call_watch, socket_watch;
};

struct virtiofsd {
	struct virtio_device device;
	struct virtio_fs_config config;
	int socket;
	bool is_gone;
	struct vhost_user_memory memory;
	struct vhost_user_queue links[SHARE_QUEUES];
	struct queue queues[SHARE_QUEUES];
};

static struct virtiofsd *to_server(struct virtio_device *device)
{
	return container_of(device, struct virtiofsd, device);
}

static struct shared_queue *shared_queue(const struct virtiofsd *server, uint32_t index)
{
	return (struct shared_queue *)server->memory.start + index;
}

/* The reply follows the request in its slot. */
static size_t reply_offset(const struct virtio_request *request)
{
	return (request->readable.size + 7) & ~(size_t)7;
}

static const char *check(const struct virtio_request *request)
{
	if (request->readable.size < sizeof(struct fuse_in_header))
		return "a short header";
	return reply_offset(request) + request->writable.size > SLOT_SIZE ?
		       "a request of over 2 MiB" :
		       NULL;
}

static void submit(struct virtiofsd *server, uint32_t index, uint16_t slot)
{
	struct queue *queue = &server->queues[index];
	const struct virtio_request *request = &queue->requests[slot];
	const struct vring *ring = &server->links[index].ring;
	uint8_t *buffer = shared_queue(server, index)->slots[slot];
	const uint64_t address = (uint64_t)(buffer - (uint8_t *)server->memory.start);
	const uint16_t head = 2 * slot;

	virtio_buffer_read(&request->readable, 0, buffer, request->readable.size);
	ring->desc[head] =
		(struct vring_desc){ address, (uint32_t)request->readable.size,
				     request->writable.size ? VRING_DESC_F_NEXT : 0, head + 1 };
	ring->desc[head + 1] =
		(struct vring_desc){ address + reply_offset(request),
				     (uint32_t)request->writable.size, VRING_DESC_F_WRITE, 0 };
	ring->avail->ring[queue->next_available++ % ring->num] = head;
	atomic_thread_fence(memory_order_release);
	ring->avail->idx = queue->next_available;
	queue->states[slot] = SLOT_BUSY;
	eventfd_write(server->links[index].kick, 1);
}

static void take_replies(struct virtiofsd *server, uint32_t index)
{
	struct queue *queue = &server->queues[index];
	const struct vring *ring = &server->links[index].ring;
	const volatile struct vring_used *used = ring->used;
	eventfd_t calls;

	eventfd_read(server->links[index].call, &calls);
	while (queue->next_used != queue->next_available && queue->next_used != used->idx) {
		atomic_thread_fence(memory_order_acquire);

		const uint32_t place = queue->next_used++ % ring->num;
		const uint32_t slot = used->ring[place].id / 2 % SLOTS;
		const struct virtio_request *request = &queue->requests[slot];
		const uint8_t *buffer = shared_queue(server, index)->slots[slot];

		if (queue->states[slot] == SLOT_BUSY)
			virtio_push(&server->device, request,
				    virtio_buffer_write(&request->writable, 0,
							buffer + reply_offset(request),
							used->ring[place].len));
		queue->states[slot] = SLOT_FREE;
	}
}

/* As when a FUSE server ends, so that the guest's programs fail and do not hang. */
static void refuse(struct virtiofsd *server, const struct virtio_request *request)
{
	struct fuse_in_header in = { 0 };

	virtio_buffer_read(&request->readable, 0, &in, sizeof(in));

	const struct fuse_out_header out = { sizeof(out), -ENOTCONN, in.unique };

	virtio_push(&server->device, request,
		    virtio_buffer_write(&request->writable, 0, &out, sizeof(out)));
}

static void refuse_all(struct virtiofsd *server, uint32_t index)
{
	struct queue *queue = &server->queues[index];

	for (uint32_t slot = 0; slot < SLOTS; slot++) {
		if (queue->states[slot] == SLOT_BUSY)
			refuse(server, &queue->requests[slot]);
		queue->states[slot] = SLOT_FREE;
	}
	while (virtio_pop(&server->device, index, &queue->requests[0]))
		refuse(server, &queue->requests[0]);
}

/* A server sends nothing unasked, so its socket is readable only at its end. */
static bool is_gone(struct virtiofsd *server)
{
	if (!server->is_gone && poll(&(struct pollfd){ server->socket, POLLIN, 0 }, 1, 0) > 0) {
		server->is_gone = true;
		g_message("the virtiofsd of '%.*s' has ended; restart the domain to use that again",
			  (int)sizeof(server->config.tag), (const char *)server->config.tag);
	}
	return server->is_gone;
}

static bool has_abandoned_requests(const struct queue *queue)
{
	for (uint32_t slot = 0; slot < SLOTS; slot++)
		if (queue->states[slot] == SLOT_ABANDONED)
			return true;
	return false;
}

static void notify(struct virtio_device *device, uint32_t index)
{
	struct virtiofsd *server = to_server(device);
	struct queue *queue = &server->queues[index];

	take_replies(server, index);
	if (is_gone(server)) {
		refuse_all(server, index);
		return;
	}
	/* A new session's requests must not overtake those of the last. */
	for (uint16_t slot = has_abandoned_requests(queue) ? SLOTS : 0; slot < SLOTS; slot++) {
		if (queue->states[slot] != SLOT_FREE)
			continue;
		if (!virtio_pop(device, index, &queue->requests[slot]))
			break;
		submit(server, index, slot);
	}
	virtio_watch_start(&queue->call_watch, device, index, server->links[index].call, G_IO_IN);
	virtio_watch_start(&queue->socket_watch, device, index, server->socket, G_IO_IN);
}

/* The server forgets its files at the next FUSE_INIT. */
static void reset(struct virtio_device *device)
{
	for (uint32_t index = 0; index < SHARE_QUEUES; index++) {
		enum slot_state *states = to_server(device)->queues[index].states;

		for (uint32_t slot = 0; slot < SLOTS; slot++)
			if (states[slot] == SLOT_BUSY)
				states[slot] = SLOT_ABANDONED;
	}
}

static void transfer(struct virtio_device *device, struct state_stream *stream)
{
	state_fail(stream, "a virtiofs <filesystem>, whose open files only its virtiofsd knows");
}

static void close_if_open(int fd)
{
	if (fd >= 0)
		close(fd);
}

static void destroy(struct virtio_device *device)
{
	struct virtiofsd *server = to_server(device);

	for (uint32_t i = 0; i < SHARE_QUEUES; i++) {
		virtio_watch_cancel(&server->queues[i].call_watch);
		virtio_watch_cancel(&server->queues[i].socket_watch);
		close_if_open(server->links[i].kick);
		close_if_open(server->links[i].call);
	}
	close_if_open(server->socket);
	close_if_open(server->memory.fd);
	if (server->memory.start != MAP_FAILED)
		munmap(server->memory.start, server->memory.size);
}

/* Sealed, so that the server cannot take the memory away from under a copy. */
static bool make_queues(struct virtiofsd *server, GError **error)
{
	struct vhost_user_memory *memory = &server->memory;

	memory->size = SHARE_QUEUES * sizeof(struct shared_queue);
	memory->fd = memfd_create("virtiofs", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	memory->start = MAP_FAILED;
	if (memory->fd >= 0 && ftruncate(memory->fd, (off_t)memory->size) == 0 &&
	    fcntl(memory->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
		memory->start =
			mmap(NULL, memory->size, PROT_READ | PROT_WRITE, MAP_SHARED, memory->fd, 0);

	bool made = memory->start != MAP_FAILED;

	for (uint32_t i = 0; i < SHARE_QUEUES; i++) {
		struct vhost_user_queue *link = &server->links[i];

		link->kick = made ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
		link->call = made ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
		made = link->kick >= 0 && link->call >= 0;
		if (made)
			vring_init(&link->ring, 2 * SLOTS, shared_queue(server, i)->ring,
				   RING_ALIGN);
	}
	return made ||
	       virtio_fail(error, "cannot make queues for virtiofsd (%s); check `ulimit -a`",
			   g_strerror(errno));
}

struct virtio_device *virtiofsd_device_new(const char *socket, const char *tag, GError **error)
{
	static const struct virtio_ops ops = {
		.notify = notify,
		.check = check,
		.reset = reset,
		.transfer = transfer,
		.destroy = destroy,
	};
	struct virtiofsd *server = g_new0(struct virtiofsd, 1);

	server->device = (struct virtio_device){
		.ops = &ops,
		.name = "file system",
		.id = VIRTIO_ID_FS,
		.queue_count = SHARE_QUEUES,
		.queue_size = SHARE_QUEUE_SIZE,
		.config = &server->config,
		.config_size = sizeof(server->config),
	};
	server->socket =
		make_queues(server, error) && share_configure(&server->config, tag, error) ?
			vhost_user_start(socket, &server->memory, server->links, SHARE_QUEUES,
					 error) :
			-1;
	if (server->socket >= 0)
		return &server->device;
	virtio_free(&server->device);
	return NULL;
}
