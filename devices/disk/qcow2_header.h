/* SPDX-License-Identifier: MIT */
/* The little that pmuvm must know of a qcow2 image before it lets qemu-nbd open it. */
#ifndef DEVICES_DISK_QCOW2_HEADER_H
#define DEVICES_DISK_QCOW2_HEADER_H

#include "devices/disk/disk.h"

#define QCOW2_MAGIC "QFI\xfb"

struct qcow2_header {
	uint64_t size;
	char backing_name[1024]; /* empty for none */
	char backing_format[16]; /* empty if it is not recorded */
};

bool qcow2_has_magic(int fd);
/* Refuses an image that is encrypted, or that has its data in another file. */
bool qcow2_read_header(const struct disk_file *file, struct qcow2_header *header, GError **error);

#endif
