/* SPDX-License-Identifier: MIT */
#include "vmm/unix_socket.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool unix_socket_address(const char *path, struct sockaddr_un *address, GError **error)
{
	const size_t room = sizeof(address->sun_path);

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return (*path && g_strlcpy(address->sun_path, path, room) < room) ||
	       fail_usage(error, "the socket's path '%s' must have 1 to %zu bytes; choose another",
			  path, room - 1);
}

static void remove_if_stale(const struct sockaddr_un *address)
{
	const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct stat status;

	if (lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
	    connect(probe, (const struct sockaddr *)address, sizeof(*address)) != 0 &&
	    errno == ECONNREFUSED)
		unlink(address->sun_path);
	close(probe);
}

int unix_socket_listen(const char *path, GError **error)
{
	struct sockaddr_un address;

	if (!unix_socket_address(path, &address, error))
		return -1;
	remove_if_stale(&address);

	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0) {
		(void)fail(error, "cannot make a socket: %s", g_strerror(errno));
		return -1;
	}
	/* Whoever connects owns the VM, so the file is for this user alone. */
	if (fchmod(fd, S_IRUSR | S_IWUSR) == 0 &&
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)) == 0 &&
	    listen(fd, SOMAXCONN) == 0)
		return fd;
	(void)fail(error, "cannot listen on %s (%s); choose a free name in a writable folder", path,
		   g_strerror(errno));
	close(fd);
	return -1;
}

bool unix_socket_send(int socket, const void *data, size_t size, int fd)
{
	_Alignas(struct cmsghdr) uint8_t control[CMSG_SPACE(sizeof(int))] = { 0 };
	struct msghdr header = { .msg_iov = &(struct iovec){ (void *)data, size },
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = sizeof(control) };
	struct cmsghdr *rights = CMSG_FIRSTHDR(&header);

	*rights = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &fd, sizeof(int));
	if (fd < 0)
		header.msg_controllen = 0;
	return TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL)) == (ssize_t)size;
}

ssize_t unix_socket_receive(int socket, void *data, size_t size, int *fd)
{
	_Alignas(struct cmsghdr) uint8_t control[CMSG_SPACE(sizeof(int))];
	/* The length without padding has room for one descriptor, and the kernel closes others. */
	struct msghdr header = { .msg_iov = &(struct iovec){ data, size },
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = CMSG_LEN(sizeof(int)) };
	const ssize_t received = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	const struct cmsghdr *rights = received > 0 ? CMSG_FIRSTHDR(&header) : NULL;

	if (rights && rights->cmsg_type == SCM_RIGHTS &&
	    rights->cmsg_len == CMSG_LEN(sizeof(int))) {
		if (*fd >= 0)
			close(*fd);
		memcpy(fd, CMSG_DATA(rights), sizeof(int));
	}
	return received;
}
