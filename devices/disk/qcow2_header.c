/* SPDX-License-Identifier: MIT */
#include "devices/disk/qcow2_header.h"

#include <string.h>
#include <unistd.h>

#define VERSION_2_HEADER_SIZE	 72
#define MIN_CLUSTER_BITS	 9
#define MAX_CLUSTER_BITS	 21
#define FEATURE_DATA_FILE	 (1U << 2)
#define EXTENSION_BACKING_FORMAT 0xe2792aca
#define EXTENSION_ALIGNMENT	 8

/* Big-endian. Version 2 ends before the features. */
struct stored_header {
	char magic[4];
	uint32_t version;
	uint64_t backing_offset;
	uint32_t backing_length, cluster_bits;
	uint64_t size;
	uint32_t encryption;
	uint8_t tables[36];
	uint64_t incompatible_features, compatible_features, autoclear_features;
	uint32_t refcount_order, length;
};

static bool read_at(int fd, void *to, size_t size, uint64_t offset)
{
	return pread(fd, to, size, (off_t)offset) == (ssize_t)size;
}

bool qcow2_has_magic(int fd)
{
	char start[sizeof(QCOW2_MAGIC) - 1];

	return read_at(fd, start, sizeof(start), 0) &&
	       memcmp(start, QCOW2_MAGIC, sizeof(start)) == 0;
}

static bool read_text(int fd, char *text, size_t room, uint64_t offset, size_t length)
{
	return length < room && read_at(fd, text, length, offset) && strlen(text) == length;
}

/* The extensions lie between the header and the backing file's name. */
static bool read_backing_format(int fd, uint64_t offset, uint64_t end, struct qcow2_header *header)
{
	struct {
		uint32_t type, length;
	} extension;

	while (offset + sizeof(extension) <= end &&
	       read_at(fd, &extension, sizeof(extension), offset) && extension.type) {
		const uint64_t length = GUINT32_FROM_BE(extension.length);

		offset += sizeof(extension);
		if (GUINT32_FROM_BE(extension.type) == EXTENSION_BACKING_FORMAT)
			return read_text(fd, header->backing_format, sizeof(header->backing_format),
					 offset, length);
		offset += (length + EXTENSION_ALIGNMENT - 1) / EXTENSION_ALIGNMENT *
			  EXTENSION_ALIGNMENT;
	}
	return true;
}

static bool read_backing(int fd, const struct stored_header *stored, uint32_t length,
			 struct qcow2_header *header)
{
	const uint64_t offset = GUINT64_FROM_BE(stored->backing_offset);

	return !offset || (offset <= UINT64_C(1) << GUINT32_FROM_BE(stored->cluster_bits) &&
			   read_text(fd, header->backing_name, sizeof(header->backing_name), offset,
				     GUINT32_FROM_BE(stored->backing_length)) &&
			   read_backing_format(fd, length, offset, header));
}

bool qcow2_read_header(const struct disk_file *file, struct qcow2_header *header, GError **error)
{
	struct stored_header stored = { 0 };

	if (!qcow2_has_magic(file->fd))
		return disk_fail(
			error,
			"%s is not a qcow2 image; give its real format, or make one with 'qemu-img convert -O qcow2'",
			file->path);

	const bool whole = read_at(file->fd, &stored, sizeof(stored), 0);
	const uint32_t version = GUINT32_FROM_BE(stored.version);
	const uint32_t cluster_bits = GUINT32_FROM_BE(stored.cluster_bits);

	*header = (struct qcow2_header){ .size = GUINT64_FROM_BE(stored.size) / DISK_SECTOR_SIZE *
						 DISK_SECTOR_SIZE };
	if (!whole || version < 2 || version > 3 || cluster_bits < MIN_CLUSTER_BITS ||
	    cluster_bits > MAX_CLUSTER_BITS ||
	    !read_backing(file->fd, &stored,
			  version == 2 ? VERSION_2_HEADER_SIZE : GUINT32_FROM_BE(stored.length),
			  header))
		return disk_fail(
			error,
			"the qcow2 image %s has a damaged header; restore it, or copy it again",
			file->path);
	if (stored.encryption)
		return disk_fail(
			error,
			"the qcow2 image %s is encrypted; make a plain one with 'qemu-img convert'",
			file->path);
	if (version > 2 && GUINT64_FROM_BE(stored.incompatible_features) & FEATURE_DATA_FILE)
		return disk_fail(
			error,
			"the qcow2 image %s has an external data file, which pmuvm never opens; if you trust it, join the two with 'qemu-img convert -O qcow2'",
			file->path);
	return true;
}
