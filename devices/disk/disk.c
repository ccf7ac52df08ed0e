/* SPDX-License-Identifier: MIT */
#include "devices/disk/disk.h"

#include <fcntl.h>
#include <unistd.h>

#include "devices/disk/chain.h"
#include "devices/disk/formats.h"
#include "devices/disk/qcow2_header.h"

/* An image's first bytes can get it refused, but never opened as another format. */
static bool check_not_foreign(const struct disk_file *file, GError **error)
{
	static const struct {
		const char *name, *magic;
	} formats[] = { { "vmdk", "KDMV" }, { "vhdx", "vhdxfile" } };
	char start[16] = { 0 };

	if (qcow2_has_magic(file->fd))
		return disk_fail(
			error,
			"the disk %s starts like a qcow2 image, but its name does not say so; add ,format=qcow2, or ,format=raw if a guest wrote those bytes",
			file->path);
	if (pread(file->fd, start, sizeof(start) - 1, 0) > 0)
		for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
			if (g_str_has_prefix(start, formats[i].magic))
				return disk_fail(
					error,
					"the disk %s starts like a %s image; make a raw one with 'qemu-img convert -O raw', or add ,format=raw if it is one",
					file->path, formats[i].name);
	return true;
}

static bool choose_format(struct disk *disk, GError **error)
{
	struct disk_file *file = disk->files;
	const enum disk_format named = disk_named_format(file->path, file->format);

	disk->refuses_qcow2_header = file->format == DISK_FORMAT_UNSTATED &&
				     named == DISK_FORMAT_QCOW2 && !qcow2_has_magic(file->fd);
	if (named != DISK_FORMAT_UNSTATED && !disk->refuses_qcow2_header) {
		file->format = named;
		return true;
	}
	file->format = DISK_FORMAT_RAW;
	if (!check_not_foreign(file, error))
		return false;
	if (disk->refuses_qcow2_header && disk_file_length(file))
		g_message(
			"the disk %s is not a qcow2 image, so it is used as a raw one; add ,format=raw to say so",
			file->path);
	return true;
}

bool disk_measure(struct disk *disk, GError **error)
{
	for (uint32_t i = 0; i < disk->file_count; i++) {
		struct disk_file *file = &disk->files[i];
		struct qcow2_header header = { .size = disk_file_length(file) };

		if (file->format == DISK_FORMAT_QCOW2 && !qcow2_read_header(file, &header, error))
			return false;
		file->size = header.size;
	}
	return disk->files->size ||
	       disk_fail(error, "the disk %s is empty; size it with '%s'", disk->files->path,
			 disk->files->format == DISK_FORMAT_RAW ? "truncate -s" :
								  "qemu-img resize");
}

/* Only qemu-nbd writes to it. This process must not be able to put names into the header. */
static bool give_up_writing(struct disk_file *file, GError **error)
{
	close(file->fd);
	return disk_file_open(file, false, "disk", error);
}

static bool open_files(struct disk *disk, const struct disk_config *config, GError **error)
{
	disk->files = g_new0(struct disk_file, config->layer_count);
	for (uint32_t i = 0; i < config->layer_count; i++) {
		struct disk_file *file = &disk->files[disk->file_count++];

		*file = (struct disk_file){ g_strdup(config->layers[i].path),
					    config->layers[i].format, .fd = -1 };
		if (!disk_file_open(file, !i && !disk->read_only, i ? "backing file" : "disk",
				    error) ||
		    (!i && !choose_format(disk, error)))
			return false;
		if (!i && file->format == DISK_FORMAT_QCOW2 && !give_up_writing(file, error))
			return false;
		if (i + 1 < config->layer_count && file->format != DISK_FORMAT_QCOW2)
			return disk_fail(
				error,
				"%s is raw, so it cannot have a backing file; leave that out",
				file->path);
	}
	return config->layer_count <= DISK_MAX_BACKING + 1 ||
	       disk_fail(
		       error,
		       "%s has more than %d backing files; shorten the chain with 'qemu-img rebase'",
		       disk->files->path, DISK_MAX_BACKING);
}

static bool take(struct disk *disk, GError **error)
{
	disk->held = disk_measure(disk, error) && disk->ops->acquire(disk, error);
	return disk->held;
}

struct disk *disk_open(const struct disk_config *config, GError **error)
{
	struct disk *disk = g_new(struct disk, 1);

	*disk = (struct disk){ .ops = &raw_disk_ops,
			       .read_only = config->read_only,
			       .lost = config->lost,
			       .opaque = config->opaque };
	if (open_files(disk, config, error) &&
	    (disk->files->format == DISK_FORMAT_RAW || qcow2_disk_prepare(disk, error)) &&
	    (config->starts_released ? disk_measure(disk, error) : take(disk, error)))
		return disk;
	disk_close(disk);
	return NULL;
}

void disk_close(struct disk *disk)
{
	if (disk->held)
		disk->ops->release(disk);
	if (disk->ops->destroy)
		disk->ops->destroy(disk);
	for (uint32_t i = 0; i < disk->file_count; i++) {
		if (disk->files[i].fd >= 0)
			close(disk->files[i].fd);
		g_free(disk->files[i].path);
	}
	g_free(disk->files);
	g_free(disk->format_data);
	g_free(disk);
}

/* Linux reports lost writes once, so a later success would not mean that they are on the disk. */
int disk_flush(struct disk *disk)
{
	if (!disk->flush_error && !disk->read_only)
		disk->flush_error = disk->ops->flush(disk);
	return disk->flush_error;
}

bool disk_release(struct disk *disk, GError **error)
{
	if (!disk->held)
		return true;

	const int cause = disk_flush(disk);

	if (disk->ops->check && !disk->ops->check(disk, error))
		return false;
	if (cause)
		return disk_fail(
			error,
			"cannot flush the disk %s (%s), so the guest's last writes may be lost; check the host's storage",
			disk->files->path, g_strerror(cause));
	disk->ops->release(disk);
	disk->held = false;
	return true;
}

bool disk_acquire(struct disk *disk, GError **error)
{
	if (disk->held)
		return true;
	/* Another host may have written to the image since this one cached it. */
	if (!disk->read_only)
		posix_fadvise(disk->files->fd, 0, 0, POSIX_FADV_DONTNEED);
	return take(disk, error);
}

bool disk_grow(struct disk *disk, uint64_t size, GError **error)
{
	const char *path = disk->files->path;

	if (disk->read_only)
		return disk_fail(error, "the disk %s is read-only; attach it writable to grow it",
				 path);
	if (!disk->held)
		return disk_fail(error,
				 "the disk %s is with the other end of a migration; grow it there",
				 path);
	if (size % DISK_SECTOR_SIZE || size > INT64_MAX)
		return disk_fail(error, "a disk's size is a multiple of %d bytes; round it up",
				 DISK_SECTOR_SIZE);
	if (size < disk->files->size)
		return disk_fail(
			error,
			"the disk %s has %" G_GUINT64_FORMAT
			" bytes and can only grow; to shrink it, stop the VM and use 'qemu-img resize'",
			path, disk->files->size);
	return size == disk->files->size || disk->ops->grow(disk, size, error);
}
