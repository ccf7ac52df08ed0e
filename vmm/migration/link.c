/* SPDX-License-Identifier: MIT */
#include "vmm/migration/link.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#define MAGIC	      "PMUVMMIG"
#define VERSION	      1
#define BUFFER_SIZE   (128 * KIB)
#define MAX_BODY_SIZE (256 * MIB)

struct greeting {
	char magic[8];
	uint32_t version;
};

void link_open(struct link *link, int fd, int cancel)
{
	/* Otherwise each short message of the handover may wait 40 ms. A Unix socket refuses it. */
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	*link = (struct link){ .fd = fd,
			       .cancel = cancel,
			       .timeout_ms = LINK_TIMEOUT_MS,
			       .unsent = g_byte_array_new(),
			       .unread = g_byte_array_new() };
}

void link_close(struct link *link)
{
	g_clear_pointer(&link->unsent, g_byte_array_unref);
	g_clear_pointer(&link->unread, g_byte_array_unref);
}

const char *wait_for_descriptor(int fd, short events, int cancel, int timeout_ms)
{
	struct pollfd watched[] = { { fd, events, 0 }, { cancel, POLLIN, 0 } };
	const long ready = TEMP_FAILURE_RETRY(poll(watched, G_N_ELEMENTS(watched), timeout_ms));

	if (ready <= 0)
		return ready ? g_strerror(errno) : "the other end has stopped answering";
	return watched[1].revents ? "it was cancelled" : NULL;
}

static bool wait_for(struct link *link, short events)
{
	link->problem =
		link->problem ?:
				wait_for_descriptor(link->fd, events, link->cancel, link->timeout_ms);
	return !link->problem;
}

/* How many bytes a call has moved. */
static size_t moved(struct link *link, ssize_t result)
{
	if (!result)
		link->problem = "the other end has closed it";
	if (result < 0 && errno != EAGAIN && errno != EINTR)
		link->problem = g_strerror(errno);
	return (size_t)MAX(result, 0);
}

static bool send_bytes(struct link *link, const uint8_t *data, size_t size)
{
	for (size_t done = 0; done < size && wait_for(link, POLLOUT);)
		done += moved(link, send(link->fd, data + done, size - done,
					 MSG_DONTWAIT | MSG_NOSIGNAL));
	return !link->problem;
}

bool link_flush(struct link *link)
{
	send_bytes(link, link->unsent->data, link->unsent->len);
	g_byte_array_set_size(link->unsent, 0);
	return !link->problem;
}

static bool queue_bytes(struct link *link, const void *data, size_t size)
{
	link->bytes_sent += size;
	if (size >= BUFFER_SIZE)
		return link_flush(link) && send_bytes(link, data, size);
	g_byte_array_append(link->unsent, data, (guint)size);
	return link->unsent->len < BUFFER_SIZE ? !link->problem : link_flush(link);
}

bool link_send(struct link *link, struct message message, const void *data)
{
	return queue_bytes(link, &message, sizeof(message)) &&
	       (!data || queue_bytes(link, data, message.size));
}

static size_t receive_some(struct link *link, uint8_t *data, size_t size)
{
	return wait_for(link, POLLIN) ? moved(link, recv(link->fd, data, size, MSG_DONTWAIT)) : 0;
}

bool link_read(struct link *link, void *data, size_t size)
{
	uint8_t *next = data;
	const uint8_t *end = next + size;
	GByteArray *unread = link->unread;

	while (next < end && !link->problem) {
		const size_t wanted = (size_t)(end - next);
		const size_t buffered = MIN(wanted, unread->len - link->read_position);

		if (buffered) {
			next = mempcpy(next, unread->data + link->read_position, buffered);
			link->read_position += buffered;
		} else if (wanted >= BUFFER_SIZE / 2) {
			next += receive_some(link, next, wanted);
		} else {
			g_byte_array_set_size(unread, BUFFER_SIZE);
			unread->len = (guint)receive_some(link, unread->data, BUFFER_SIZE);
			link->read_position = 0;
		}
	}
	return !link->problem;
}

GByteArray *link_read_body(struct link *link, const struct message *message)
{
	g_autoptr(GByteArray) body = g_byte_array_new();

	if (message->size > MAX_BODY_SIZE)
		link->problem = "a message is too long";
	else if (message->size)
		link_read(link, g_byte_array_set_size(body, message->size)->data, message->size);
	return link->problem ? NULL : g_steal_pointer(&body);
}

/* It reads no further than the greeting, so that the socket can then be handed on. */
bool link_greet(struct link *link, GError **error)
{
	static const struct greeting own = { MAGIC, VERSION };
	struct greeting other = { 0 };

	send_bytes(link, (const uint8_t *)&own, sizeof(own));
	for (size_t done = 0; done < sizeof(other) && !link->problem;)
		done += receive_some(link, (uint8_t *)&other + done, sizeof(other) - done);
	if (link->problem || memcmp(other.magic, own.magic, sizeof(own.magic)) != 0)
		return fail(
			error,
			"no pmuvm answers at the other end (%s); start the destination with --incoming",
			link->problem ?: "it speaks another protocol");
	return other.version == VERSION ||
	       fail(error,
		    "the other end migrates with version %u, and this one with %d; use the same release of pmuvm on both",
		    other.version, VERSION);
}
