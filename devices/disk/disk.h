/* SPDX-License-Identifier: MIT */
/* The host's end of a disk: a raw image or block device, or a qcow2 image and its backing files. */
#ifndef DEVICES_DISK_DISK_H
#define DEVICES_DISK_DISK_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

#include "devices/disk/layer.h"

#define DISK_SECTOR_SIZE 512
#define DISK_MAX_BACKING 200 /* as in libvirt */

/* An error is one line: the cause, then the cure. The code is pmuvm's exit status. */
#define disk_fail(error, ...) \
	(g_set_error(error, g_quark_from_static_string("pmuvm-error"), 125, __VA_ARGS__), false)

struct disk_config {
	const struct disk_layer *layers; /* the image, then each file beneath it */
	uint32_t layer_count;
	bool read_only;
	bool starts_released;
	/* Told on the main thread, with an error to take, if the disk is gone for good. May be
	 * NULL. */
	void (*lost)(void *opaque, GError *error);
	void *opaque;
};

struct disk_file {
	char *path;
	enum disk_format format; /* raw or qcow2 */
	int fd;
	bool is_device;
	uint64_t size; /* of the disk that it holds */
};

struct disk;

/* Those that give an int give 0 or an errno. Their ranges are whole sectors of a disk that is held.
 */
struct disk_ops {
	int (*read)(struct disk *disk, struct iovec *iov, int count, uint64_t offset);
	int (*write)(struct disk *disk, struct iovec *iov, int count, uint64_t offset);
	int (*flush)(struct disk *disk);
	int (*discard)(struct disk *disk, uint64_t offset, uint64_t size);
	int (*zero)(struct disk *disk, uint64_t offset, uint64_t size, bool may_discard);

	/* The rest are for disk.c. */
	bool (*acquire)(struct disk *disk, GError **error);
	void (*release)(struct disk *disk);
	bool (*grow)(struct disk *disk, uint64_t size, GError **error);
	/* Sets the error if the disk is gone for good. May be NULL. */
	bool (*check)(struct disk *disk, GError **error);
	void (*destroy)(struct disk *disk); /* may be NULL */
};

/* One thread uses it at a time. All but `ops` and disk_flush() is for the main one. */
struct disk {
	const struct disk_ops *ops;
	struct disk_file *files;
	uint32_t file_count;
	bool read_only;
	bool held; /* it is locked, and may be read and written */
	int flush_error;
	/* It is raw but named as qcow2, and would be read as that if it got such a header. */
	bool refuses_qcow2_header;
	void (*lost)(void *opaque, GError *error);
	void *opaque;
	void *format_data; /* g_free() releases it */
};

/* It opens every file and starts every process now, so that the rest works inside the sandbox. */
struct disk *disk_open(const struct disk_config *config, GError **error);
void disk_close(struct disk *disk);

static inline uint64_t disk_sectors(const struct disk *disk)
{
	return (disk->files->size + DISK_SECTOR_SIZE - 1) / DISK_SECTOR_SIZE;
}

/* Gives 0 or an errno. Once it has failed, it always does. */
int disk_flush(struct disk *disk);
/* Syncs the image and lets another process have it. Both do nothing a second time. */
bool disk_release(struct disk *disk, GError **error);
bool disk_acquire(struct disk *disk, GError **error);
/* Reads the files' sizes again, which another process may have changed. */
bool disk_measure(struct disk *disk, GError **error);
bool disk_grow(struct disk *disk, uint64_t size, GError **error);

/* How much of the host's storage the file takes, and how long it is. */
uint64_t disk_file_allocation(const struct disk_file *file);
uint64_t disk_file_length(const struct disk_file *file);

#endif
