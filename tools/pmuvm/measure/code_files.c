/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/measure/code_files.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "devices/virtio/fs/printable.h"
#include "tools/pmuvm/measure/demangle.h"
#include "tools/pmuvm/measure/elf_functions.h"

/* A position is a file's number, and below it an offset. File 0 is anonymous memory. */
#define OFFSET_BITS 40
#define MAX_OFFSET  ((UINT64_C(1) << OFFSET_BITS) - 1)

/* What the guest can make pmuvm keep. Past any of these, new code is unknown. */
#define MAX_FILES    (1U << 16)
#define MAX_CONTENTS (1U << 22)
#define SYMBOLS_ROOM (1024 * (size_t)MIB)
#define NAMES_ROOM   (256 * (size_t)MIB)

#define MAX_VDSO_PAGES 4

struct code_file {
	uint64_t position;
	char *path; /* NULL for a vDSO */
	struct stat status;

	/* Once its code has run. */
	const char *name;
	struct elf_functions *functions;
	GHashTable *numbers; /* from a symbol, by its address, to its function's number plus 1 */
};

struct filled_page {
	uint64_t digest, position;
};

struct code_files {
	struct share_observer observer;
	char *folder;
	GPtrArray *files;
	GHashTable *by_identity;
	GHashTable *filled_pages; /* by their addresses in the host */
	GHashTable *positions;	  /* by digest, for pages that the guest has copied or moved */
	size_t symbols_room, names_room;

	GStringChunk *names;
	GPtrArray *functions; /* of struct function_name */
	GHashTable *numbers;  /* from one of those to its number */
};

/* It need not resist attack: a guest that makes two pages collide only misnames its own code. */
static uint64_t digest_of(const uint8_t *bytes, size_t size)
{
	uint64_t words[GUEST_PAGE_SIZE / sizeof(uint64_t)];
	uint64_t digest = 0;

	memset(mempcpy(words, bytes, size), 0, sizeof(words) - size);
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
		digest = (digest ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
		digest ^= digest >> 32;
	}
	return digest;
}

/* Takes the identity. NULL if there are too many. */
static struct code_file *file_for(struct code_files *files, char *identity)
{
	struct code_file *file = g_hash_table_lookup(files->by_identity, identity);

	if (file || files->files->len == MAX_FILES) {
		g_free(identity);
		return file;
	}
	file = g_new0(struct code_file, 1);
	file->position = (uint64_t)files->files->len << OFFSET_BITS;
	g_ptr_array_add(files->files, file);
	g_hash_table_insert(files->by_identity, identity, file);
	return file;
}

static void *note_open(void *opaque, const char *path, int fd)
{
	uint8_t header[sizeof(Elf64_Ehdr)];
	struct stat status;

	if (fstat(fd, &status) != 0 || status.st_size < (off_t)sizeof(header) ||
	    strlen(path) >= PATH_MAX || pread(fd, header, sizeof(header), 0) != sizeof(header) ||
	    !elf_is_loadable(header, sizeof(header)))
		return NULL;

	struct code_file *file = file_for(
		opaque, g_strdup_printf("%jx %jx %jx %jx %lx", (uintmax_t)status.st_dev,
					(uintmax_t)status.st_ino, (uintmax_t)status.st_size,
					(uintmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec));

	if (file) {
		g_free(file->path);
		file->path = g_strdup(path);
		file->status = status;
	}
	return file;
}

static void note_page(struct code_files *files, const uint8_t *host, size_t size, uint64_t position)
{
	const struct filled_page page = { digest_of(host, size), position };

	g_hash_table_insert(files->filled_pages, (gpointer)host, g_memdup2(&page, sizeof(page)));
	if (g_hash_table_size(files->positions) < MAX_CONTENTS)
		g_hash_table_insert(files->positions, GSIZE_TO_POINTER(page.digest),
				    GSIZE_TO_POINTER(position));
}

/* The page cache reads whole pages, and fills the one at a file's end with zeros. */
static void note_read(void *opaque, void *observed, uint64_t offset, const struct iovec *iov,
		      size_t size)
{
	const struct code_file *file = observed;

	for (; size && offset + size <= MAX_OFFSET; iov++) {
		const size_t part = MIN(size, iov->iov_len);

		if (((uintptr_t)iov->iov_base | offset) & GUEST_PAGE_OFFSET)
			return;
		for (size_t done = 0; done < part; done += GUEST_PAGE_SIZE)
			note_page(opaque, (const uint8_t *)iov->iov_base + done,
				  MIN(part - done, GUEST_PAGE_SIZE),
				  file->position + offset + done);
		offset += part;
		size -= part;
	}
}

static const char *intern(struct code_files *files, const char *text)
{
	return g_string_chunk_insert_const(files->names, text);
}

static bool names_vdso(const uint8_t *page, const char *name)
{
	return memmem(page, GUEST_PAGE_SIZE, name, strlen(name) + 1);
}

/* A vDSO is part of the guest's kernel, where its pages follow each other. */
static uint64_t find_in_vdso(struct code_files *files, const struct guest_memory *memory,
			     uint64_t physical)
{
	const size_t size = MAX_VDSO_PAGES * GUEST_PAGE_SIZE;

	for (uint64_t offset = 0; offset < size && offset <= physical; offset += GUEST_PAGE_SIZE) {
		const uint8_t *image = guest_memory_at(memory, physical - offset, size);

		if (!image || !elf_is_loadable(image, size))
			continue;
		if (!names_vdso(image, "linux-vdso.so.1") && !names_vdso(image, "linux-gate.so.1"))
			break;

		struct code_file *file = file_for(
			files, g_strdup_printf("%" PRIx64, digest_of(image, GUEST_PAGE_SIZE)));

		if (!file)
			break;
		if (!file->functions) {
			file->name = intern(files, "[vdso]");
			file->functions = elf_functions_parse(image, size, &files->symbols_room);
		}
		return file->position + offset;
	}
	return ANONYMOUS_POSITION;
}

static uint64_t find_page(void *opaque, const struct guest_memory *memory, uint64_t physical)
{
	struct code_files *files = opaque;
	const uint8_t *host = guest_memory_at(memory, physical, GUEST_PAGE_SIZE);

	if (!host)
		return ANONYMOUS_POSITION;

	const struct filled_page *filled = g_hash_table_lookup(files->filled_pages, host);
	const uint64_t digest = digest_of(host, GUEST_PAGE_SIZE);

	if (filled && filled->digest == digest)
		return filled->position;
	return GPOINTER_TO_SIZE(g_hash_table_lookup(files->positions, GSIZE_TO_POINTER(digest))) ?:
		       find_in_vdso(files, memory, physical);
}

static guint hash_function(gconstpointer key)
{
	const struct function_name *function = key;

	return g_direct_hash(function->name) * 31 + g_direct_hash(function->file);
}

static gboolean is_same_function(gconstpointer a, gconstpointer b)
{
	return memcmp(a, b, sizeof(struct function_name)) == 0;
}

static uint32_t number_of(struct code_files *files, const char *name, const char *file)
{
	const struct function_name function = { intern(files, name), file };
	gpointer number;

	if (g_hash_table_lookup_extended(files->numbers, &function, NULL, &number))
		return GPOINTER_TO_UINT(number);

	struct function_name *copy = g_memdup2(&function, sizeof(function));

	g_hash_table_insert(files->numbers, copy, GUINT_TO_POINTER(files->functions->len));
	g_ptr_array_add(files->functions, copy);
	return files->functions->len - 1;
}

/* Each file can always have its unknown function. */
static uint32_t function_of(struct code_files *files, struct code_file *file, const char *symbol)
{
	file->numbers = file->numbers ?: g_hash_table_new(NULL, NULL);

	const uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(file->numbers, symbol));

	if (known)
		return known - 1;

	const bool has_room = files->functions->len < MAX_FUNCTIONS - MAX_FILES &&
			      files->names_room > (size_t)4 * MAX_FUNCTION_NAME;
	g_autofree char *name = symbol && has_room ? demangle(symbol) : NULL;
	const uint32_t number = number_of(files, name ?: UNKNOWN_FUNCTION, file->name);

	files->names_room -= name ? strlen(name) : 0;
	g_hash_table_insert(file->numbers, (gpointer)symbol, GUINT_TO_POINTER(number + 1));
	return number;
}

static void load(struct code_files *files, struct code_file *file)
{
	const size_t length = strlen(files->folder);
	const bool is_below =
		strncmp(file->path, files->folder, length) == 0 && file->path[length] == '/';
	g_autofree char *name = printable_path(file->path + (is_below ? length + 1 : 0));

	file->name = intern(files, name);
	file->functions = elf_functions_read(file->path, &file->status, &files->symbols_room);
}

static struct code_span find_function(void *opaque, uint64_t position)
{
	struct code_files *files = opaque;
	struct code_file *file = files->files->pdata[position >> OFFSET_BITS];

	if (!file->functions)
		load(files, file);

	const struct elf_function found =
		elf_functions_find(file->functions, position & MAX_OFFSET);

	return (struct code_span){ file->position + found.start,
				   file->position + MIN(found.end, MAX_OFFSET + 1),
				   function_of(files, file, found.symbol) };
}

static void free_file(gpointer opaque)
{
	struct code_file *file = opaque;

	g_clear_pointer(&file->functions, elf_functions_free);
	g_clear_pointer(&file->numbers, g_hash_table_unref);
	g_free(file->path);
	g_free(file);
}

struct code_files *code_files_new(const char *folder)
{
	struct code_files *files = g_new(struct code_files, 1);

	*files = (struct code_files){
		.observer = { note_open, note_read, files },
		.folder = g_strdup(folder),
		.files = g_ptr_array_new_with_free_func(free_file),
		.by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.filled_pages = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.positions = g_hash_table_new(NULL, NULL),
		.symbols_room = SYMBOLS_ROOM,
		.names_room = NAMES_ROOM,
		.names = g_string_chunk_new(64 * KIB),
		.functions = g_ptr_array_new_with_free_func(g_free),
		.numbers = g_hash_table_new(hash_function, is_same_function),
	};

	struct code_file *anonymous = file_for(files, g_strdup(""));

	anonymous->name = intern(files, "[anonymous]");
	anonymous->functions = elf_functions_parse(NULL, 0, &files->symbols_room);
	return files;
}

void code_files_free(struct code_files *files)
{
	g_hash_table_unref(files->numbers);
	g_ptr_array_unref(files->functions);
	g_string_chunk_free(files->names);
	g_hash_table_unref(files->positions);
	g_hash_table_unref(files->filled_pages);
	g_hash_table_unref(files->by_identity);
	g_ptr_array_unref(files->files);
	g_free(files->folder);
	g_free(files);
}

const struct share_observer *code_files_observer(const struct code_files *files)
{
	return &files->observer;
}

struct code_locator code_files_locator(struct code_files *files)
{
	return (struct code_locator){ find_page, find_function, files };
}

uint32_t code_files_function_count(const struct code_files *files)
{
	return files->functions->len;
}

const struct function_name *code_files_function(const struct code_files *files, uint32_t function)
{
	return files->functions->pdata[function];
}
