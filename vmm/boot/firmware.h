/* SPDX-License-Identifier: MIT */
/* The distribution's firmware: finds and reads its code, and opens the file of its variables. */
#ifndef VMM_BOOT_FIRMWARE_H
#define VMM_BOOT_FIRMWARE_H

#include "devices/platform/flash.h"
#include "vmm/error.h"

/* The paths lie below a folder of $XDG_DATA_DIRS, such as /usr/share. */
struct firmware_package {
	const char *name; /* as --firmware takes it */
	const char *package;
	const char *code;
};

struct firmware_request {
	const char *name;      /* a package's, or a file; NULL for the first package */
	const char *variables; /* their file; "off" for none; NULL for the default */
	const char *beside;    /* the disk that the default file is named after, or NULL */
	bool is_shared; /* a migration's other end may have that file open, so it is not locked */
};

/* The contents are page-aligned. Firmware that has no variables has a size of 0 there. */
struct firmware {
	char *name;
	struct flash_contents code, variables;
};

/* The list of packages ends with an empty one. */
struct firmware *firmware_open(const struct firmware_package *packages,
			       const struct firmware_request *request, GError **error);
/*
 * Empty firmware for a snapshot to fill, of the sizes that the snapshot's first part has. It is
 * true, and leaves NULL, if the snapshot has none.
 */
bool firmware_open_saved(struct state_stream head, const struct firmware_request *request,
			 struct firmware **firmware, GError **error);
void firmware_free(struct firmware *firmware);

/* For a snapshot's first part. Loading refuses firmware of another shape. It may be NULL. */
void firmware_transfer_shape(const struct firmware *firmware, struct state_stream *stream);

#endif
