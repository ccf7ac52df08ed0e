/* SPDX-License-Identifier: MIT */
/* What pmuvm and a disk's launcher say to each other, over the launcher's standard input. */
#ifndef DEVICES_DISK_LAUNCHER_PROTOCOL_H
#define DEVICES_DISK_LAUNCHER_PROTOCOL_H

#include <stdint.h>
#include <sys/socket.h>

enum launcher_argument {
	LAUNCHER_QEMU_NBD = 1,
	LAUNCHER_QEMU_IMG,
	LAUNCHER_ACCESS, /* an option of qemu-nbd */
	LAUNCHER_IMAGE,
	LAUNCHER_QCOW2_FILES, /* how many; only the last file can be raw */
	LAUNCHER_ARGUMENTS,
};

/* Each first ends the qemu-nbd that is running. */
enum launcher_command {
	LAUNCHER_STOP,
	LAUNCHER_SERVE,
	LAUNCHER_GROW,
};

struct launcher_request {
	uint64_t command, size;
};

/* The answer is an int, the wait status of the last program to end. A connection comes with it. */
union launcher_rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

#endif
