/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/libvirt/serial.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <netdb.h>
#include <poll.h>
#include <pty.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Nothing tells a terminal's master that the other end has been opened, so it polls this often. */
#define PTY_POLL_MS 100

/* Bytes that one end has given and the other has yet to take. */
struct parcel {
	uint8_t data[4 * KIB];
	size_t start, end;
};

struct serial {
	int console, inner; /* a socket pair: the machine's end, and ours */
	int listener;
	int peer; /* a terminal's master or a connected socket */
	int files[2];
	char *pty;
	bool holds_output; /* until a reader comes */
	GThread *thread;
	struct parcel input, output;
};

static void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static bool open_file(const struct file_name *name, int *fd, GError **error)
{
	*fd = name->fd;
	if (*fd >= 0 || !name->path)
		return true;
	*fd = open(name->path,
		   O_WRONLY | O_CREAT | O_CLOEXEC | (name->appends ? O_APPEND : O_TRUNC), 0600);
	return *fd >= 0 || fail(error, "cannot write a port to %s (%s); choose another file",
				name->path, g_strerror(errno));
}

static bool open_pty(struct serial *serial, GError **error)
{
	struct termios mode;
	int slave;

	if (openpty(&serial->peer, &slave, NULL, NULL, NULL) != 0)
		return fail(error, "cannot make a terminal (%s); use a port of another type",
			    g_strerror(errno));
	serial->pty = g_strdup(ptsname(serial->peer));
	tcgetattr(slave, &mode);
	cfmakeraw(&mode);
	tcsetattr(slave, TCSANOW, &mode);
	close(slave);
	return true;
}

static int open_socket_at(const struct sockaddr *address, socklen_t size, bool listens)
{
	int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -1;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	if (listens ? bind(fd, address, size) || listen(fd, 1) : connect(fd, address, size))
		close_fd(&fd);
	return fd;
}

static bool open_tcp(const struct chardev *chardev, int *fd, GError **error)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *list;
	const int code = getaddrinfo(chardev->host, chardev->port, &hints, &list);

	if (code)
		return fail(error, "a port's address %s:%s is wrong (%s); correct it",
			    chardev->host, chardev->port, gai_strerror(code));
	for (const struct addrinfo *each = list; each && *fd < 0; each = each->ai_next)
		*fd = open_socket_at(each->ai_addr, each->ai_addrlen, chardev->listens);
	freeaddrinfo(list);
	return *fd >= 0 || fail(error, "a port cannot use %s:%s (%s); check its <source>",
				chardev->host, chardev->port, g_strerror(errno));
}

static bool open_socket(const struct chardev *chardev, int *fd, GError **error)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = chardev->file.path ?: "";

	*fd = chardev->file.fd;
	if (*fd >= 0)
		return true;
	if (chardev->host && chardev->port)
		return open_tcp(chardev, fd, error);
	errno = ENAMETOOLONG;
	if (g_strlcpy(address.sun_path, path, sizeof(address.sun_path)) < sizeof(address.sun_path))
		*fd = open_socket_at((struct sockaddr *)&address, sizeof(address),
				     chardev->listens);
	return *fd >= 0 || fail(error, "a port cannot use %s (%s); check its <source>", path,
				g_strerror(errno));
}

static bool open_ends(struct serial *serial, const struct chardev *chardev, GError **error)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
		return fail(error, "cannot make a socket: %s", g_strerror(errno));
	serial->console = pair[0];
	serial->inner = pair[1];
	if (!open_file(&chardev->log, &serial->files[0], error))
		return false;
	if (chardev->kind == CHARDEV_PTY)
		return open_pty(serial, error);
	if (chardev->kind == CHARDEV_SOCKET)
		return open_socket(chardev, chardev->listens ? &serial->listener : &serial->peer,
				   error);
	return open_file(&chardev->file, &serial->files[1], error);
}

struct serial *serial_open(const struct chardev *chardev, GError **error)
{
	struct serial *serial = g_new(struct serial, 1);

	*serial = (struct serial){
		.console = -1, .inner = -1, .listener = -1, .peer = -1, .files = { -1, -1 }
	};
	serial->holds_output =
		chardev->port_device && (chardev->kind == CHARDEV_PTY || chardev->listens);
	if (!open_ends(serial, chardev, error)) {
		serial_close(serial);
		return NULL;
	}
	g_unix_set_fd_nonblocking(serial->inner, TRUE, NULL);
	if (serial->peer >= 0)
		g_unix_set_fd_nonblocking(serial->peer, TRUE, NULL);
	return serial;
}

int serial_console_fd(const struct serial *serial)
{
	return serial->console;
}

const char *serial_pty(const struct serial *serial)
{
	return serial->pty;
}

static bool is_empty(const struct parcel *parcel)
{
	return parcel->start == parcel->end;
}

/* False at the end of the stream. */
static bool fill(struct parcel *parcel, int fd)
{
	const ssize_t size = read(fd, parcel->data, sizeof(parcel->data));

	parcel->start = 0;
	parcel->end = MAX(size, 0);
	return size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
}

/* What cannot be written, now or later, is dropped. */
static void deliver(struct parcel *parcel, int fd)
{
	if (is_empty(parcel))
		return;

	const ssize_t size = write(fd, parcel->data + parcel->start, parcel->end - parcel->start);

	if (size >= 0)
		parcel->start += size;
	else if (errno != EAGAIN && errno != EINTR)
		parcel->start = parcel->end;
}

static void write_files(struct serial *serial)
{
	for (size_t i = 0; i < G_N_ELEMENTS(serial->files); i++) {
		for (size_t done = 0; serial->files[i] >= 0 && done < serial->output.end;) {
			const ssize_t size = write(serial->files[i], serial->output.data + done,
						   serial->output.end - done);

			done += MAX(size, 0);
			if (size >= 0 || errno == EINTR)
				continue;
			g_message("a port's file is cut short: %s", g_strerror(errno));
			close_fd(&serial->files[i]);
		}
	}
}

static bool has_reader(const struct serial *serial)
{
	struct pollfd peer = { .fd = serial->peer };

	return serial->peer >= 0 && poll(&peer, 1, 0) == 0;
}

/* Whether a client has connected, and will be accepted without the guest's help. */
static bool has_next_reader(const struct serial *serial)
{
	struct pollfd listener = { .fd = serial->listener, .events = POLLIN };

	return is_empty(&serial->input) && poll(&listener, 1, 0) > 0;
}

/* Moves what can be moved without waiting. False once the console's output has ended. */
static bool carry(struct serial *serial)
{
	if (serial->peer >= 0 && is_empty(&serial->input) && !fill(&serial->input, serial->peer) &&
	    !serial->pty)
		close_fd(&serial->peer);
	deliver(&serial->input, serial->inner);
	if (is_empty(&serial->output)) {
		if (!fill(&serial->output, serial->inner))
			return false;
		write_files(serial);
	}
	if (has_reader(serial))
		deliver(&serial->output, serial->peer);
	else if (!serial->holds_output && !has_next_reader(serial))
		serial->output.start = serial->output.end;
	return true;
}

static short events_for(const struct parcel *from, const struct parcel *to)
{
	return (short)((is_empty(from) ? POLLIN : 0) | (is_empty(to) ? 0 : POLLOUT));
}

static gpointer relay(gpointer opaque)
{
	struct serial *serial = opaque;

	while (carry(serial)) {
		const bool attached = has_reader(serial);
		struct pollfd fds[] = {
			{ serial->inner, events_for(&serial->output, &serial->input), 0 },
			{ attached ? serial->peer : -1, events_for(&serial->input, &serial->output),
			  0 },
			{ serial->peer < 0 ? serial->listener : -1, POLLIN, 0 },
		};

		poll(fds, G_N_ELEMENTS(fds), serial->peer >= 0 && !attached ? PTY_POLL_MS : -1);
		/* A stuck reader must not keep the process from ending. */
		if (fds[0].revents & POLLHUP && !is_empty(&serial->output) && !fds[1].revents)
			serial->output.start = serial->output.end;
		if (fds[2].revents)
			serial->peer =
				accept4(serial->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	}
	return NULL;
}

void serial_start(struct serial *serial)
{
	serial->thread = g_thread_new("serial", relay, serial);
}

void serial_close(struct serial *serial)
{
	if (serial->thread) {
		shutdown(serial->console, SHUT_RDWR);
		g_thread_join(serial->thread);
	}
	close_fd(&serial->console);
	close_fd(&serial->inner);
	close_fd(&serial->listener);
	close_fd(&serial->peer);
	for (size_t i = 0; i < G_N_ELEMENTS(serial->files); i++)
		close_fd(&serial->files[i]);
	g_free(serial->pty);
	g_free(serial);
}
