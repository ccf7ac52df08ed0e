/* SPDX-License-Identifier: MIT */
/* Unix sockets: a listener for this user alone, and messages that carry a descriptor. */
#ifndef VMM_UNIX_SOCKET_H
#define VMM_UNIX_SOCKET_H

#include <sys/socket.h>
#include <sys/un.h>

#include "vmm/error.h"

bool unix_socket_address(const char *path, struct sockaddr_un *address, GError **error);
/* Replaces a socket that a dead process left, but no other file. Gives -1 on failure. */
int unix_socket_listen(const char *path, GError **error);

/* The descriptor may be -1. */
bool unix_socket_send(int socket, const void *data, size_t size, int fd);
/* As recv() without waiting. A descriptor that comes replaces `*fd`, and closes the old one. */
ssize_t unix_socket_receive(int socket, void *data, size_t size, int *fd);

#endif
