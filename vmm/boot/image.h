/* SPDX-License-Identifier: MIT */
/* The files that a guest boots from, and the ways of loading them that boards share. */
#ifndef VMM_BOOT_IMAGE_H
#define VMM_BOOT_IMAGE_H

#include "vmm/memory.h"

struct image {
	char *name; /* for messages */
	uint8_t *data;
	uint64_t size;
};

/* A kernel may be compressed with gzip, bzip2, lzma, xz, lz4 or zstd. An initrd stays as it is. */
struct image *image_read_kernel(const char *path, GError **error);
/* The same as a kernel, for the file that another option names. */
struct image *image_read_unpacked(const char *path, const char *option, GError **error);
struct image *image_read_initrd(const char *path, GError **error);
/* False, with the image as it was, unless it is an LZMA stream. */
bool image_unpack_lzma(struct image *image);
struct image *image_new(const char *name, const void *data, uint64_t size);
void image_free(struct image *image);

/* Copies `size` bytes from `offset`; false if the image is too short. */
bool image_peek(const struct image *image, uint64_t offset, void *out, uint64_t size);

/* Where a kernel went: physical addresses. */
struct loaded_kernel {
	uint64_t entry;
	uint64_t start, end;
};

/* Puts `size` bytes from `offset` at `address`, with zeroes after them up to `memory_size`. */
bool image_load_segment(const struct image *image, uint64_t offset, uint64_t size,
			const struct guest_memory *memory, uint64_t address, uint64_t memory_size,
			GError **error);

/* Loads the whole image as it is, with zeroes after it up to `memory_size` if that is more. */
bool image_load_flat(const struct image *image, const struct guest_memory *memory, uint64_t address,
		     uint64_t memory_size, struct loaded_kernel *loaded, GError **error);

/* Whether an unpacked image holds Linux's banner. */
bool image_is_linux(const struct image *image);

/* The image's EM_ number, which is EM_NONE unless it is an ELF file. */
uint16_t image_elf_machine(const struct image *image);

/* Loads an ELF file's segments, none of which may lie below `lowest`. */
bool image_load_elf(const struct image *image, const struct guest_memory *memory, uint64_t lowest,
		    struct loaded_kernel *loaded, GError **error);

/* Puts an initrd as high as it goes between two addresses. */
bool image_load_initrd(const struct image *initrd, const struct guest_memory *memory,
		       uint64_t lowest, uint64_t limit, uint64_t *address, GError **error);

#endif
