/* SPDX-License-Identifier: MIT */
/* Which format an image has, and which backing files it may bring in. */
#ifndef DEVICES_DISK_CHAIN_H
#define DEVICES_DISK_CHAIN_H

#include "devices/disk/disk.h"

/* The stated format, or else the one that the name's suffix gives; or still unstated. */
enum disk_format disk_named_format(const char *path, enum disk_format stated);

/*
 * Appends the files that the headers put beneath an image to `backing`, an array of struct
 * disk_layer that will own their paths. Each must be a qcow2 file in the image's own folder, or be
 * in `allowed`, or lie under a folder in it. That list may be NULL.
 */
bool disk_find_backing(const char *path, enum disk_format stated, char *const *allowed,
		       GArray *backing, GError **error);

#endif
