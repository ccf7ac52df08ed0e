/* SPDX-License-Identifier: MIT */
/* Opens and locks the files of a disk. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "devices/disk/formats.h"

/* QEMU and its tools put a shared lock on one byte for each thing that they do, or forbid. */
#define QEMU_READS	    100
#define QEMU_WRITES	    101
#define QEMU_FORBIDS_WRITES 201

bool disk_file_open(struct disk_file *file, bool writes, const char *role, GError **error)
{
	struct stat status;

	/* O_NONBLOCK keeps a FIFO from hanging the open, and does nothing to a disk. */
	file->fd = open(file->path, (writes ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK);
	if (file->fd < 0)
		return disk_fail(error, "cannot open the %s %s (%s); %s", role, file->path,
				 g_strerror(errno),
				 writes && (errno == EACCES || errno == EROFS) ?
					 "make it writable, or add ,ro" :
					 "name a raw image or a qcow2 image that you may read");
	if (fstat(file->fd, &status) < 0 || !(S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)))
		return disk_fail(error,
				 "the %s %s is not a file; name a raw image or a qcow2 image", role,
				 file->path);
	file->is_device = S_ISBLK(status.st_mode);
	return true;
}

uint64_t disk_file_length(const struct disk_file *file)
{
	const off_t length = lseek(file->fd, 0, SEEK_END);

	return MAX(length, 0);
}

uint64_t disk_file_allocation(const struct disk_file *file)
{
	struct stat status;

	return file->is_device || fstat(file->fd, &status) < 0 ?
		       disk_file_length(file) :
		       (uint64_t)status.st_blocks * S_BLKSIZE;
}

bool disk_file_is_taken(const struct disk_file *file, bool writes)
{
	struct flock other = { .l_type = F_WRLCK,
			       .l_start = writes ? 0 : QEMU_WRITES,
			       .l_len = !writes };

	if (fcntl(file->fd, F_OFD_GETLK, &other) < 0 || other.l_type == F_UNLCK)
		return false;
	/* A shared lock on the whole file is a reader's. */
	return writes || other.l_type == F_WRLCK || other.l_len;
}

static bool set_lock(const struct disk_file *file, short type, off_t start, off_t length)
{
	return fcntl(file->fd, F_OFD_SETLK,
		     &(struct flock){ .l_type = type, .l_start = start, .l_len = length }) == 0;
}

bool disk_file_lock(const struct disk_file *file, bool writes)
{
	if (writes)
		return set_lock(file, F_WRLCK, 0, 0);
	if (!set_lock(file, F_RDLCK, QEMU_READS, 1) ||
	    !set_lock(file, F_RDLCK, QEMU_FORBIDS_WRITES, 1))
		return false;
	if (!disk_file_is_taken(file, false))
		return true;
	disk_file_unlock(file);
	errno = EAGAIN;
	return false;
}

void disk_file_unlock(const struct disk_file *file)
{
	set_lock(file, F_UNLCK, 0, 0);
}

bool disk_fail_in_use(const struct disk_file *file, GError **error)
{
	return disk_fail(
		error,
		"the disk %s is in use; stop the VM that has it, use a copy, or make every use ,ro",
		file->path);
}
