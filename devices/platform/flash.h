/* SPDX-License-Identifier: MIT */
/*
 * The chips that hold firmware: a ROM for its code, and NOR flash with Intel's CFI command set for
 * its variables. The engine maps both read-only, so only writes and the flash's status come here.
 * Snapshots hold their contents.
 */
#ifndef DEVICES_PLATFORM_FLASH_H
#define DEVICES_PLATFORM_FLASH_H

#include "devices/device.h"

#define FLASH_PAGE_SIZE 4096

struct flash_contents {
	uint8_t *data;
	uint32_t size; /* a multiple of FLASH_PAGE_SIZE */
	int fd;	       /* the file that changes are written through to, or -1 */
};

struct flash_geometry {
	uint32_t block_size; /* of an erase */
	uint32_t width;	     /* in bytes: 1, or 4 for two 16-bit chips side by side */
};

/* Tells the machine whether the guest's reads may go straight to the contents. */
struct flash_mapping {
	void (*set)(void *machine, bool mapped);
	void *machine;
};

/* Both borrow the contents. The flash starts out mapped. */
struct device *rom_new(struct flash_contents contents);
struct device *cfi_flash_new(struct flash_contents contents, struct flash_geometry geometry,
			     struct flash_mapping mapping);

#endif
