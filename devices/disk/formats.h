/* SPDX-License-Identifier: MIT */
/* What disk.c and the formats share. */
#ifndef DEVICES_DISK_FORMATS_H
#define DEVICES_DISK_FORMATS_H

#include "devices/disk/disk.h"

extern const struct disk_ops raw_disk_ops;
/* Sets the ops of a disk whose files are open. */
bool qcow2_disk_prepare(struct disk *disk, GError **error);

/* Opens the file at `path` if it is a regular one or a block device. The role is for messages. */
bool disk_file_open(struct disk_file *file, bool writes, const char *role, GError **error);

/* Whether another open file's locks forbid this use. */
bool disk_file_is_taken(const struct disk_file *file, bool writes);
/* False, with errno set, on failure. */
bool disk_file_lock(const struct disk_file *file, bool writes);
void disk_file_unlock(const struct disk_file *file);
bool disk_fail_in_use(const struct disk_file *file, GError **error);

#endif
