/* SPDX-License-Identifier: MIT */
/* Links into both pmuvm and the guest's init, so it uses only libc. */
#include "tools/pmuvm/exec/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PID_MAX_DIGITS 7

static pid_t pid_between(const char *name, const char *prefix, const char *suffix)
{
	if (strncmp(name, prefix, strlen(prefix)) != 0)
		return 0;

	const char *number = name + strlen(prefix);
	const size_t digits = strspn(number, "0123456789");

	return digits <= PID_MAX_DIGITS && strcmp(number + digits, suffix) == 0 ?
		       (pid_t)strtol(number, NULL, 10) :
		       0;
}

pid_t jit_map_pid(const char *name)
{
	return pid_between(name, "perf-", ".map");
}

pid_t jit_dump_pid(const char *name)
{
	return pid_between(name, "jit-", ".dump");
}

bool write_fully(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t written = write(fd, (const char *)data + done, size - done);

		if (written >= 0)
			done += written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return false;
	}
	return true;
}

static bool read_fully(int fd, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t got = read(fd, (char *)data + done, size - done);

		if (got > 0)
			done += got;
		else if (got == 0 || errno != EINTR)
			return false;
	}
	return true;
}

static struct message_transport in_use = { write_fully, read_fully };

void message_set_transport(struct message_transport transport)
{
	in_use = transport;
}

static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;

static bool send_header(int fd, enum message_type type, size_t size)
{
	const uint32_t header[] = { type, (uint32_t)size };

	return in_use.write(fd, header, sizeof(header));
}

bool message_send(int fd, enum message_type type, const void *data, size_t size)
{
	pthread_mutex_lock(&sending);

	const bool sent = send_header(fd, type, size) && in_use.write(fd, data, size);

	pthread_mutex_unlock(&sending);
	return sent;
}

static bool splice_fully(int fd, int pipe, size_t size)
{
	for (ssize_t moved; size; size -= moved) {
		moved = splice(pipe, NULL, fd, NULL, size, 0);
		if (moved <= 0)
			return false;
	}
	return true;
}

bool message_splice(int fd, enum message_type type, int pipe, size_t size)
{
	pthread_mutex_lock(&sending);

	const bool sent = send_header(fd, type, size) && splice_fully(fd, pipe, size);

	pthread_mutex_unlock(&sending);
	return sent;
}

bool message_receive(int fd, struct message *message)
{
	uint32_t header[2];

	if (!in_use.read(fd, header, sizeof(header)) || header[1] > MESSAGE_MAX_SIZE)
		return false;
	message->type = header[0];
	message->size = header[1];
	message->text[message->size] = '\0';
	return in_use.read(fd, message->text, message->size);
}
