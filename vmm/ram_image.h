/* SPDX-License-Identifier: MIT */
/*
 * A guest's RAM at the start of a file, laid out so that it can be mapped and need not be read. It
 * is for caches, and has no version: only the build that wrote it may use it. While a guest runs
 * from it, the file may be removed, but must not be written.
 */
#ifndef VMM_RAM_IMAGE_H
#define VMM_RAM_IMAGE_H

#include "vmm/memory.h"

struct ram_image;

/* Leaves the descriptor at the image's end. */
bool ram_image_save(const struct guest_memory *memory, int fd);

/* Borrows the descriptor, and leaves it at the image's end. NULL if its table is damaged. */
struct ram_image *ram_image_open(int fd);
/* Reads all of it, and compares its checksum. */
bool ram_image_is_intact(const struct ram_image *image);
/*
 * Over RAM that is new. The guest's writes stay its own, but a page that is given back to the host
 * would return to the file's contents, so the guest must have no balloon.
 */
bool ram_image_map(const struct ram_image *image, const struct guest_memory *memory,
		   GError **error);

#endif
