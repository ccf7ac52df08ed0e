/* SPDX-License-Identifier: MIT */
#include "vmm/boot/image.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "vmm/files.h"

#define KERNEL_MAX_SIZE (2 * GIB)
#define INITRD_MAX_SIZE (3 * GIB)
#define READ_BLOCK	(256 * KIB)

#define IMAGE_MAGIC_OFFSET 56
#define IMAGE_MAGIC_SIZE   4

static struct archive *new_reader(void)
{
	struct archive *archive = archive_read_new();

	archive_read_support_format_raw(archive);
	archive_read_support_format_empty(archive);
	return archive;
}

static bool read_stream(struct archive *archive, struct image *image, uint64_t max_size)
{
	struct archive_entry *entry;
	uint64_t capacity = 0;
	la_ssize_t got;
	const int status = archive_read_next_header(archive, &entry);

	if (status != ARCHIVE_OK)
		return status == ARCHIVE_EOF;
	do {
		if (image->size > max_size) {
			archive_set_error(archive, EFBIG, "over the limit of %" PRIu64 "G",
					  max_size / GIB);
			return false;
		}
		if (capacity - image->size < READ_BLOCK) {
			capacity = MIN(capacity * 2, max_size) + READ_BLOCK;

			uint8_t *data = g_try_realloc(image->data, capacity);

			if (!data) {
				archive_set_error(archive, EFBIG,
						  "no memory for more than %" PRIu64 "M of it",
						  image->size / MIB);
				return false;
			}
			image->data = data;
		}
		got = archive_read_data(archive, image->data + image->size, READ_BLOCK);
		image->size += MAX(got, 0);
	} while (got > 0);
	return got == 0;
}

static bool fail_to_read(struct archive *archive, const char *path, const char *kind,
			 GError **error)
{
	const int code = archive_errno(archive);
	const bool from_host = code > 0 && code != EILSEQ && code != EFBIG;

	return fail(error, "cannot read the %s %s (%s); give --%s a whole, readable file", kind,
		    path,
		    from_host			  ? g_strerror(code) :
		    archive_error_string(archive) ?:
						    "damaged",
		    kind);
}

static bool can_read_whole(const char *path, const char *kind, uint64_t max_size, GError **error)
{
	g_autofree char *role = g_strconcat("the ", kind, NULL);
	struct stat status;

	if (file_is_endless(path))
		return fail(error, "the %s %s is a device with no end; give --%s a file or a pipe",
			    kind, path, kind);
	if (stat(path, &status) == 0 && (uint64_t)status.st_size > max_size)
		return fail(error,
			    "the %s %s is over the limit of %" PRIu64 "G; give --%s a smaller file",
			    kind, path, max_size / GIB, kind);
	return files_claim(path, FILE_INPUT, role, error);
}

static struct image *read_file(const char *path, const char *kind, uint64_t max_size,
			       GError **error)
{
	if (!can_read_whole(path, kind, max_size, error))
		return NULL;

	struct archive *archive = new_reader();
	struct image *image = image_new(path, NULL, 0);

	/* Given the name, libarchive would read a pipe to its end even after a failure. */
	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		archive_set_error(archive, errno, "not open");
	if (fd < 0 || archive_read_open_fd(archive, fd, READ_BLOCK) != ARCHIVE_OK ||
	    !read_stream(archive, image, max_size)) {
		(void)fail_to_read(archive, path, kind, error);
		g_clear_pointer(&image, image_free);
	}
	archive_read_free(archive);
	if (fd >= 0)
		close(fd);
	return image;
}

/* An arm64 or RISC-V Image starts with an instruction, which may look like any packer's magic. */
static bool has_image_magic(const struct image *image)
{
	char magic[IMAGE_MAGIC_SIZE + 1] = { 0 };

	return image_peek(image, IMAGE_MAGIC_OFFSET, magic, IMAGE_MAGIC_SIZE) &&
	       (strcmp(magic, "ARM\x64") == 0 || strcmp(magic, "RSC\x05") == 0);
}

static int support_filters_with_magic(struct archive *archive)
{
	archive_read_support_filter_gzip(archive);
	archive_read_support_filter_bzip2(archive);
	archive_read_support_filter_xz(archive);
	archive_read_support_filter_lz4(archive);
	return archive_read_support_filter_zstd(archive);
}

/* The image stays as it is if no filter takes it, and also on failure. */
static bool unpack(struct image *image, int (*support_filters)(struct archive *archive),
		   const char *kind, GError **error)
{
	if (!image->size || has_image_magic(image))
		return true;

	struct archive *archive = new_reader();
	struct image unpacked = { 0 };

	support_filters(archive);

	const bool whole =
		archive_read_open_memory(archive, image->data, image->size) == ARCHIVE_OK &&
		(archive_filter_code(archive, 0) == ARCHIVE_FILTER_NONE ||
		 (read_stream(archive, &unpacked, KERNEL_MAX_SIZE) && unpacked.size));

	if (!whole)
		(void)fail_to_read(archive, image->name, kind, error);
	archive_read_free(archive);
	if (whole && unpacked.size) {
		g_free(image->data);
		image->data = g_steal_pointer(&unpacked.data);
		image->size = unpacked.size;
	}
	g_free(unpacked.data);
	return whole;
}

/* One layer, without checking what comes out of it. */
static int force_lzma(struct archive *archive)
{
	return archive_read_append_filter(archive, ARCHIVE_FILTER_LZMA);
}

/* This format has no magic. A file that does not start as most do is taken only if it unpacks. */
static bool unpack_lzma(struct image *image, const char *kind, GError **error)
{
	static const uint8_t usual[] = { 0x5d, 0, 0 };

	if (image->size >= sizeof(usual) && memcmp(image->data, usual, sizeof(usual)) == 0)
		return unpack(image, force_lzma, kind, error);
	unpack(image, archive_read_support_filter_lzma, kind, NULL);
	return true;
}

bool image_unpack_lzma(struct image *image)
{
	return image->size && unpack(image, force_lzma, "firmware", NULL);
}

struct image *image_read_unpacked(const char *path, const char *option, GError **error)
{
	struct image *image = read_file(path, option, KERNEL_MAX_SIZE, error);

	if (image && (!unpack(image, support_filters_with_magic, option, error) ||
		      !unpack_lzma(image, option, error)))
		g_clear_pointer(&image, image_free);
	return image;
}

struct image *image_read_kernel(const char *path, GError **error)
{
	return image_read_unpacked(path, "kernel", error);
}

struct image *image_read_initrd(const char *path, GError **error)
{
	return read_file(path, "initrd", INITRD_MAX_SIZE, error);
}

struct image *image_new(const char *name, const void *data, uint64_t size)
{
	const struct image image = { g_strdup(name), g_memdup2(data, size), size };

	return g_memdup2(&image, sizeof(image));
}

void image_free(struct image *image)
{
	if (!image)
		return;
	g_free(image->name);
	g_free(image->data);
	g_free(image);
}

static bool holds(const struct image *image, uint64_t offset, uint64_t size)
{
	return offset <= image->size && size <= image->size - offset;
}

bool image_peek(const struct image *image, uint64_t offset, void *out, uint64_t size)
{
	if (!holds(image, offset, size))
		return false;
	memcpy(out, image->data + offset, size);
	return true;
}

static bool fail_truncated(const struct image *image, GError **error)
{
	return fail(error, "the kernel %s is truncated or damaged; copy or download it again",
		    image->name);
}

bool image_load_segment(const struct image *image, uint64_t offset, uint64_t size,
			const struct guest_memory *memory, uint64_t address, uint64_t memory_size,
			GError **error)
{
	uint8_t *target = guest_memory_at(memory, address, memory_size);

	if (!holds(image, offset, size) || size > memory_size)
		return fail_truncated(image, error);
	if (!target)
		return fail(error,
			    "the kernel %s does not fit: it needs RAM from %#" PRIx64
			    " to %#" PRIx64 "; raise --memory",
			    image->name, address, address + memory_size);
	memcpy(target, image->data + offset, size);
	memset(target + size, 0, memory_size - size);
	return true;
}

bool image_load_flat(const struct image *image, const struct guest_memory *memory, uint64_t address,
		     uint64_t memory_size, struct loaded_kernel *loaded, GError **error)
{
	*loaded =
		(struct loaded_kernel){ address, address, address + MAX(image->size, memory_size) };
	if (!image->size)
		return fail_truncated(image, error);
	return image_load_segment(image, 0, image->size, memory, address, loaded->end - address,
				  error);
}

bool image_is_linux(const struct image *image)
{
	static const char banner[] = "Linux version ";

	return memmem(image->data, image->size, banner, strlen(banner));
}

uint16_t image_elf_machine(const struct image *image)
{
	Elf32_Ehdr header; /* e_machine is at the same place in both classes */

	if (!image_peek(image, 0, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return EM_NONE;
	return header.e_machine;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

bool image_load_elf(const struct image *image, const struct guest_memory *memory, uint64_t lowest,
		    struct loaded_kernel *loaded, GError **error)
{
	elf_version(EV_CURRENT);

	g_autoptr(Elf) elf = elf_memory((char *)image->data, image->size);
	GElf_Ehdr header;

	if (!elf || !gelf_getehdr(elf, &header))
		return fail_truncated(image, error);
	*loaded = (struct loaded_kernel){ .entry = header.e_entry, .start = UINT64_MAX };
	for (int i = 0; i < header.e_phnum; i++) {
		GElf_Phdr segment;

		if (!gelf_getphdr(elf, i, &segment))
			return fail_truncated(image, error);
		if (segment.p_type != PT_LOAD || !segment.p_memsz)
			continue;
		if (segment.p_paddr < lowest)
			return fail(error,
				    "%s loads at %#" PRIx64
				    "; give a kernel that is linked at %#" PRIx64 " or above",
				    image->name, segment.p_paddr, lowest);
		if (!image_load_segment(image, segment.p_offset, segment.p_filesz, memory,
					segment.p_paddr, segment.p_memsz, error))
			return false;
		if (header.e_entry - segment.p_vaddr < segment.p_memsz)
			loaded->entry = header.e_entry - segment.p_vaddr + segment.p_paddr;
		loaded->start = MIN(loaded->start, segment.p_paddr);
		loaded->end = MAX(loaded->end, segment.p_paddr + segment.p_memsz);
	}
	if (!loaded->end)
		return fail(error, "%s has nothing to load; give a linked kernel", image->name);
	return true;
}

bool image_load_initrd(const struct image *initrd, const struct guest_memory *memory,
		       uint64_t lowest, uint64_t limit, uint64_t *address, GError **error)
{
	const uint64_t floor = align_up(lowest, GUEST_PAGE_SIZE);
	const uint64_t room = limit > floor ? align_down(limit - floor, GUEST_PAGE_SIZE) : 0;
	const uint64_t size = align_up(MAX(initrd->size, 1), GUEST_PAGE_SIZE);

	*address = floor + room - size;
	if (size > room || !guest_memory_write(memory, *address, initrd->data, initrd->size))
		return fail(error,
			    "the initrd %s (%" PRIu64 "M) does not fit in the %" PRIu64
			    "M after the kernel; raise --memory or shrink the initrd",
			    initrd->name, align_up(size, MIB) / MIB, room / MIB);
	return true;
}
