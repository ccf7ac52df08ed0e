/* SPDX-License-Identifier: MIT */
#include "vmm/ram_image.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* A multiple of every host's page size. */
#define CHUNK_SIZE  (64 * KIB)
#define MAX_EXTENTS 4000

struct extent {
	uint64_t offset, size;
};

/* The file's first chunk. The extents' bytes follow it, and the rest of RAM is zero. */
struct table {
	uint32_t table_checksum; /* of what follows */
	uint32_t ram_checksum;
	uint64_t count;
	struct extent extents[MAX_EXTENTS];
};

G_STATIC_ASSERT(sizeof(struct table) <= CHUNK_SIZE);

struct ram_image {
	int fd;
	uint64_t end; /* in the file */
	struct table table;
};

static uint32_t checksum_of(const struct table *table)
{
	const uint8_t *start = (const uint8_t *)&table->ram_checksum;

	return (uint32_t)crc32_z(0, start, (const uint8_t *)&table->extents[table->count] - start);
}

static bool is_zero(const uint8_t *data, uint64_t size)
{
	for (uint64_t done = 0; done < size; done += GUEST_PAGE_SIZE)
		if (!guest_page_is_zero(data + done))
			return false;
	return true;
}

/* When the table is full, its last extent takes in the gaps too. */
static void find_extents(const struct guest_memory *memory, struct table *table)
{
	struct extent *last = NULL;

	for (uint64_t offset = 0; offset < memory->size; offset += CHUNK_SIZE) {
		const uint64_t size = MIN(CHUNK_SIZE, memory->size - offset);

		if (is_zero(memory->host + offset, size))
			continue;
		if (!last || (last->offset + last->size < offset && table->count < MAX_EXTENTS)) {
			last = &table->extents[table->count++];
			last->offset = offset;
		}
		last->size = offset + size - last->offset;
	}
}

static bool write_all(int fd, const uint8_t *data, uint64_t size)
{
	for (ssize_t written; size; data += written, size -= written) {
		written = write(fd, data, size);
		if (written <= 0)
			return false;
	}
	return true;
}

bool ram_image_save(const struct guest_memory *memory, int fd)
{
	g_autofree struct table *table = g_new0(struct table, 1);

	find_extents(memory, table);
	if (lseek(fd, CHUNK_SIZE, SEEK_SET) < 0)
		return false;
	for (uint64_t i = 0; i < table->count; i++) {
		const uint8_t *data = memory->host + table->extents[i].offset;

		table->ram_checksum =
			(uint32_t)crc32_z(table->ram_checksum, data, table->extents[i].size);
		if (!write_all(fd, data, table->extents[i].size))
			return false;
	}
	table->table_checksum = checksum_of(table);
	return pwrite(fd, table, sizeof(*table), 0) == sizeof(*table);
}

struct ram_image *ram_image_open(int fd)
{
	g_autofree struct ram_image *image = g_new(struct ram_image, 1);
	struct table *table = &image->table;
	struct stat file;

	image->fd = fd;
	image->end = CHUNK_SIZE;
	if (fstat(fd, &file) != 0 || pread(fd, table, sizeof(*table), 0) != sizeof(*table) ||
	    table->count > MAX_EXTENTS || table->table_checksum != checksum_of(table))
		return NULL;
	for (uint64_t i = 0; i < table->count; i++)
		if (!g_uint64_checked_add(&image->end, image->end, table->extents[i].size))
			return NULL;
	if (image->end > (uint64_t)file.st_size || lseek(fd, (off_t)image->end, SEEK_SET) < 0)
		return NULL;
	return g_steal_pointer(&image);
}

/* Not through a mapping, where a bad block of the disk would be a signal. */
bool ram_image_is_intact(const struct ram_image *image)
{
	g_autofree uint8_t *chunk = g_malloc(CHUNK_SIZE);
	uint32_t checksum = 0;

	for (uint64_t at = CHUNK_SIZE; at < image->end; at += CHUNK_SIZE) {
		const size_t size = MIN(CHUNK_SIZE, image->end - at);

		if (pread(image->fd, chunk, size, (off_t)at) != (ssize_t)size)
			return false;
		checksum = (uint32_t)crc32_z(checksum, chunk, size);
	}
	return checksum == image->table.ram_checksum;
}

bool ram_image_map(const struct ram_image *image, const struct guest_memory *memory, GError **error)
{
	uint64_t at = CHUNK_SIZE;

	for (uint64_t i = 0; i < image->table.count; i++) {
		const struct extent *extent = &image->table.extents[i];

		if (extent->offset > memory->size || extent->size > memory->size - extent->offset)
			return fail(error, "the saved RAM is larger than the guest's");
		if (mmap(memory->host + extent->offset, extent->size, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, image->fd,
			 (off_t)at) == MAP_FAILED)
			return fail(error, "cannot map the saved RAM (%s)", g_strerror(errno));
		at += extent->size;
	}
	madvise(memory->host, memory->size, MADV_DONTDUMP);
	return true;
}
