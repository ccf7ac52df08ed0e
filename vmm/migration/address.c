/* SPDX-License-Identifier: MIT */
#include "vmm/migration/address.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "vmm/migration/link.h"
#include "vmm/unix_socket.h"

#define TCP_SCHEME  "tcp:"
#define UNIX_SCHEME "unix:"

static bool is_unix(const char *uri)
{
	return g_str_has_prefix(uri, UNIX_SCHEME);
}

static const char *path_of(const char *uri)
{
	return uri + strlen(UNIX_SCHEME);
}

/* NULL if it has no host before it. */
static const char *port_of(const char *uri)
{
	const char *colon =
		g_str_has_prefix(uri, TCP_SCHEME) ? strrchr(uri + strlen(TCP_SCHEME), ':') : NULL;

	return colon ? colon + 1 : NULL;
}

/* Without an IPv6 address's brackets, and without the slashes of tcp://HOST. */
static char *host_of(const char *uri)
{
	const char *start = uri + strlen(TCP_SCHEME);

	start += strspn(start, "/[");
	return g_strndup(start, MIN(strcspn(start, "]"), (size_t)(port_of(uri) - 1 - start)));
}

bool address_names_socket(const char *uri)
{
	return is_unix(uri) || g_str_has_prefix(uri, TCP_SCHEME);
}

bool address_check(const char *uri, GError **error)
{
	struct sockaddr_un address;

	if (is_unix(uri))
		return unix_socket_address(path_of(uri), &address, error);
	return (port_of(uri) &&
		g_ascii_string_to_unsigned(port_of(uri), 10, 0, UINT16_MAX, NULL, NULL)) ||
	       fail_usage(error, "'%.200s' names no socket; write tcp:HOST:PORT or unix:PATH", uri);
}

static struct addrinfo *look_up(const char *uri, int flags, GError **error)
{
	const struct addrinfo hints = { .ai_flags = flags | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	g_autofree char *host = host_of(uri);
	struct addrinfo *found = NULL;
	const int code = getaddrinfo(*host ? host : NULL, port_of(uri), &hints, &found);

	if (code)
		(void)fail(error, "cannot look up the host of %s (%s); check its name", uri,
			   gai_strerror(code));
	return found;
}

/* Gives NULL and the socket, or else what went wrong. */
static const char *try_connect(const struct sockaddr *address, socklen_t size, int cancel, int *fd)
{
	const char *problem = NULL;
	int code = 0;

	*fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (*fd < 0)
		return g_strerror(errno);
	if (connect(*fd, address, size) != 0)
		code = errno;
	if (code == EINPROGRESS) {
		problem = wait_for_descriptor(*fd, POLLOUT, cancel, LINK_TIMEOUT_MS);
		getsockopt(*fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){ sizeof(code) });
	}
	if (problem || code) {
		close(*fd);
		*fd = -1;
	}
	return problem ?: code ? g_strerror(code) : NULL;
}

int address_connect(const char *uri, int cancel, GError **error)
{
	const char *problem = NULL;
	struct sockaddr_un local;
	int fd = -1;

	if (!address_check(uri, error))
		return -1;
	if (is_unix(uri)) {
		unix_socket_address(path_of(uri), &local, NULL);
		problem = try_connect((const struct sockaddr *)&local, sizeof(local), cancel, &fd);
	} else {
		struct addrinfo *found = look_up(uri, 0, error);

		if (!found)
			return -1;
		for (const struct addrinfo *each = found; each && fd < 0; each = each->ai_next)
			problem = try_connect(each->ai_addr, each->ai_addrlen, cancel, &fd);
		freeaddrinfo(found);
	}
	if (problem)
		(void)fail(error,
			   "cannot connect to %s (%s); start the destination with --incoming", uri,
			   problem);
	return fd;
}

static int try_listen(const struct addrinfo *address)
{
	const int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -1;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	/* libvirt says [::] for every address of both kinds. */
	setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
	if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
		return fd;

	const int code = errno;

	close(fd);
	errno = code;
	return -1;
}

int address_listen(const char *uri, GError **error)
{
	int fd = -1;

	if (!address_check(uri, error))
		return -1;
	if (is_unix(uri))
		return unix_socket_listen(path_of(uri), error);

	struct addrinfo *found = look_up(uri, AI_PASSIVE, error);

	if (!found)
		return -1;
	for (const struct addrinfo *each = found; each && fd < 0; each = each->ai_next)
		fd = try_listen(each);
	if (fd < 0)
		(void)fail(
			error,
			"cannot listen on %s (%s); choose a free port, and an address of this host",
			uri, g_strerror(errno));
	freeaddrinfo(found);
	return fd;
}

char *address_of_listener(const char *uri, int listener)
{
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	char port[NI_MAXSERV];

	if (is_unix(uri) || getsockname(listener, (struct sockaddr *)&address, &size) != 0 ||
	    getnameinfo((struct sockaddr *)&address, size, NULL, 0, port, sizeof(port),
			NI_NUMERICSERV) != 0)
		return g_strdup(uri);
	return g_strdup_printf("%.*s%s", (int)(port_of(uri) - uri), uri, port);
}

void address_stop_listening(const char *uri, int listener)
{
	if (is_unix(uri))
		unlink(path_of(uri));
	close(listener);
}
