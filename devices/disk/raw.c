/* SPDX-License-Identifier: MIT */
/* A raw image or a block device, which this process reads and writes itself. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "devices/disk/formats.h"

#define ZEROES_AT_ONCE (UINT64_C(1) << 20)

static int move(const struct disk *disk, bool writes, struct iovec *iov, int count, uint64_t offset)
{
	while (count) {
		ssize_t moved =
			(writes ? pwritev : preadv)(disk->files->fd, iov, count, (off_t)offset);

		if (moved < 0 && errno == EINTR)
			continue;
		if (moved < 0)
			return errno;
		if (!moved && (writes || offset < disk->files->size))
			return EIO;
		/* An image may end inside its last sector. */
		if (!moved) {
			memset(iov->iov_base, 0, iov->iov_len);
			moved = (ssize_t)iov->iov_len;
		}
		offset += moved;
		for (; count && (size_t)moved >= iov->iov_len; iov++, count--)
			moved -= (ssize_t)iov->iov_len;
		if (count)
			*iov = (struct iovec){ (char *)iov->iov_base + moved,
					       iov->iov_len - moved };
	}
	return 0;
}

static int read_range(struct disk *disk, struct iovec *iov, int count, uint64_t offset)
{
	return move(disk, false, iov, count, offset);
}

static int write_range(struct disk *disk, struct iovec *iov, int count, uint64_t offset)
{
	return move(disk, true, iov, count, offset);
}

static int flush(struct disk *disk)
{
	return fdatasync(disk->files->fd) < 0 ? errno : 0;
}

/* EOPNOTSUPP if the file system or the device cannot, at least for this range. */
static int change_extents(const struct disk *disk, int mode, uint64_t offset, uint64_t size)
{
	if (TEMP_FAILURE_RETRY(fallocate(disk->files->fd, mode | FALLOC_FL_KEEP_SIZE, (off_t)offset,
					 (off_t)size)) == 0)
		return 0;
	return errno == EINVAL || errno == ENOSYS ? EOPNOTSUPP : errno;
}

static int discard(struct disk *disk, uint64_t offset, uint64_t size)
{
	const int result = change_extents(disk, FALLOC_FL_PUNCH_HOLE, offset, size);

	return result == EOPNOTSUPP ? 0 : result;
}

static int zero(struct disk *disk, uint64_t offset, uint64_t size, bool may_discard)
{
	int result = change_extents(disk, may_discard ? FALLOC_FL_PUNCH_HOLE : FALLOC_FL_ZERO_RANGE,
				    offset, size);

	if (result != EOPNOTSUPP)
		return result;

	g_autofree void *zeroes = g_malloc0(ZEROES_AT_ONCE);

	result = 0;
	for (uint64_t done = 0; done < size && !result; done += ZEROES_AT_ONCE)
		result = move(disk, true,
			      &(struct iovec){ zeroes, MIN(size - done, ZEROES_AT_ONCE) }, 1,
			      offset + done);
	return result;
}

static bool acquire(struct disk *disk, GError **error)
{
	if (disk_file_lock(disk->files, !disk->read_only))
		return true;
	if (errno == EAGAIN || errno == EACCES)
		return disk_fail_in_use(disk->files, error);
	return disk_fail(error, "cannot lock the disk %s (%s); copy it to a local folder",
			 disk->files->path, g_strerror(errno));
}

static void release(struct disk *disk)
{
	disk_file_unlock(disk->files);
}

static bool grow(struct disk *disk, uint64_t size, GError **error)
{
	struct disk_file *file = disk->files;

	if (disk_file_length(file) < size) {
		if (file->is_device)
			return disk_fail(error,
					 "the block device %s is smaller than that; grow it first",
					 file->path);
		if (ftruncate(file->fd, (off_t)size) < 0 || fsync(file->fd) < 0)
			return disk_fail(error,
					 "cannot grow the disk %s (%s); choose a smaller size",
					 file->path, g_strerror(errno));
	} else if (disk_file_length(file) > size) {
		return disk_fail(error,
				 "%s has already grown to %" G_GUINT64_FORMAT
				 " bytes; ask for that size",
				 file->path, disk_file_length(file));
	}
	file->size = size;
	return true;
}

const struct disk_ops raw_disk_ops = {
	.read = read_range,
	.write = write_range,
	.flush = flush,
	.discard = discard,
	.zero = zero,
	.acquire = acquire,
	.release = release,
	.grow = grow,
};
