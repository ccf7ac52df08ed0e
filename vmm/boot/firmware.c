/* SPDX-License-Identifier: MIT */
#include "vmm/boot/firmware.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "vmm/boot/image.h"
#include "vmm/files.h"

#define MAX_SIZE	 (64 * MIB)
#define VARIABLES_SUFFIX ".efivars"
#define SECTION		 "firmware"

/* In EDK2's images, a section of this GUID holds the rest of the firmware, packed with LZMA. */
#define LZMA_SECTION_GUID "\x98\x58\x4e\xee\x14\x39\x59\x42\x9d\x6e\xdc\x7b\xd7\x94\x03\xcf"
#define SMM_CORE_GUID	  "\xcd\x54\x4f\xe9\xeb\x81\xed\x47\xae\xc3\x85\x6f\x5d\xc1\x57\xa9"
#define VOLUME_SIGNATURE  "_FVH"
#define GUID_SIZE	  16

struct guided_section {
	uint32_t size_and_type;
	char guid[GUID_SIZE];
	uint16_t data_offset, attributes;
};

static bool allocate(struct flash_contents *contents, uint64_t size, const char *name,
		     GError **error)
{
	if (!size || size > MAX_SIZE || size % FLASH_PAGE_SIZE)
		return fail(error,
			    "%s is no firmware image, whose size is a multiple of 4K up to %" PRIu64
			    "M; give a whole, raw image",
			    name, MAX_SIZE / MIB);

	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (data == MAP_FAILED)
		return fail(error, "cannot map %s (%s); raise `ulimit -v`", name,
			    g_strerror(errno));
	contents->data = data;
	contents->size = (uint32_t)size;
	return true;
}

/* Arm's images are mostly zeros, which take no memory this way. */
static bool read_pages(int fd, const struct flash_contents *contents)
{
	uint8_t page[FLASH_PAGE_SIZE];

	for (uint32_t offset = 0; offset < contents->size; offset += sizeof(page)) {
		if (pread(fd, page, sizeof(page), offset) != sizeof(page))
			return false;
		if (memcmp(contents->data + offset, page, sizeof(page)) != 0)
			memcpy(contents->data + offset, page, sizeof(page));
	}
	return true;
}

static bool read_contents(const char *path, struct flash_contents *contents, GError **error)
{
	if (!files_claim(path, FILE_INPUT, "the firmware", error))
		return false;

	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat status;

	if (fd < 0)
		return fail(
			error,
			"cannot read the firmware %s (%s); give --firmware bios, uefi or a readable file",
			path, g_strerror(errno));

	const bool is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
	const bool done = allocate(contents, is_file ? (uint64_t)status.st_size : 0, path, error) &&
			  (read_pages(fd, contents) ||
			   fail(error, "cannot read all of %s; install or copy it again", path));

	close(fd);
	return done;
}

static bool needs_smm(const struct flash_contents *code)
{
	const size_t guid_offset = offsetof(struct guided_section, guid);
	const uint8_t *guid =
		memmem(code->data + guid_offset, code->size - sizeof(struct guided_section),
		       LZMA_SECTION_GUID, GUID_SIZE);
	struct guided_section section;

	if (!guid)
		return false;

	const uint8_t *start = guid - guid_offset;
	const size_t room = (size_t)(code->data + code->size - start);

	memcpy(&section, start, sizeof(section));

	const size_t size = MIN(section.size_and_type & 0xffffff, room);
	const size_t skipped = MIN(section.data_offset, size);
	struct image *rest = image_new("firmware", start + skipped, size - skipped);
	const bool found =
		image_unpack_lzma(rest) && memmem(rest->data, rest->size, SMM_CORE_GUID, GUID_SIZE);

	image_free(rest);
	return found;
}

static char *find_package(const struct firmware_package *package, GError **error)
{
	const char *const *folders = g_get_system_data_dirs();

	for (size_t i = 0; folders[i]; i++) {
		g_autofree char *path = g_build_filename(folders[i], package->code, NULL);

		if (g_file_test(path, G_FILE_TEST_EXISTS))
			return g_steal_pointer(&path);
	}

	g_autofree char *searched = g_strjoinv(" or ", (char **)folders);

	(void)fail(error,
		   "the firmware %s is not in %s; install the package %s, or give --firmware FILE",
		   package->code, searched, package->package);
	return NULL;
}

static bool read_code(const struct firmware_package *packages, const char *name,
		      struct firmware *firmware, GError **error)
{
	for (const struct firmware_package *package = packages; package->name; package++) {
		if (name && g_ascii_strcasecmp(name, package->name) != 0)
			continue;
		firmware->name = find_package(package, error);
		return firmware->name && read_contents(firmware->name, &firmware->code, error);
	}
	firmware->name = g_strdup(name);
	return read_contents(name, &firmware->code, error) &&
	       (!needs_smm(&firmware->code) ||
		fail(error,
		     "%s needs SMM, as builds for Secure Boot do, and pmuvm has none; use --firmware uefi, or turn Secure Boot off",
		     name));
}

/* EDK2's builds come in pairs, such as OVMF_CODE.fd and OVMF_VARS.fd. NULL if there is no such
 * file. */
static char *find_template(const char *code)
{
	g_autofree char *folder = g_path_get_dirname(code);
	g_autofree char *name = g_path_get_basename(code);
	g_autoptr(GString) other = g_string_new(name);
	const bool is_paired = g_string_replace(other, "CODE", "VARS", 1);
	g_autofree char *path = g_build_filename(folder, other->str, NULL);

	return is_paired && g_file_test(path, G_FILE_TEST_EXISTS) ? g_steal_pointer(&path) : NULL;
}

static bool fail_variables(const char *path, const char *reason, GError **error)
{
	return fail(
		error,
		"cannot keep the firmware's variables in %s (%s); give --firmware-vars another file, or off",
		path, reason);
}

static bool is_absent(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? S_ISREG(status.st_mode) && !status.st_size :
					  errno == ENOENT;
}

/* The file appears whole or not at all. */
static bool create_variables(const char *path, const struct flash_contents *variables,
			     GError **error)
{
	g_autoptr(GError) cause = NULL;

	return g_file_set_contents_full(path, (const char *)variables->data, variables->size,
					G_FILE_SET_CONTENTS_CONSISTENT |
						G_FILE_SET_CONTENTS_DURABLE,
					0600, &cause) ||
	       fail_variables(path, cause->message, error);
}

/* Only UEFI has any, and it is made of firmware volumes. A snapshot's code is still empty here. */
static bool may_have_variables(const struct firmware *firmware)
{
	return memmem(firmware->code.data, firmware->code.size, VOLUME_SIGNATURE,
		      strlen(VOLUME_SIGNATURE));
}

static bool open_variables(const char *path, bool is_shared, struct firmware *firmware,
			   GError **error)
{
	struct flash_contents *variables = &firmware->variables;
	struct stat status;

	if (!variables->size && (is_absent(path) || !may_have_variables(firmware)))
		return fail_usage(
			error,
			"%s has no template for the variables in %s; leave out --firmware-vars, or use --firmware uefi",
			firmware->name, path);
	if (!files_claim(path, FILE_OUTPUT, "the firmware's variables", error) ||
	    (is_absent(path) && !create_variables(path, variables, error)))
		return false;
	variables->fd = open(path, O_RDWR | O_CLOEXEC);
	if (variables->fd < 0 || fstat(variables->fd, &status) != 0)
		return fail_variables(path, g_strerror(errno), error);
	if (!is_shared && flock(variables->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return fail_variables(path, "another VM is using it", error);
	if (!variables->size && !allocate(variables, (uint64_t)status.st_size, path, error))
		return false;
	if (status.st_size != variables->size)
		return fail_variables(path, "its size is not the one that this firmware needs",
				      error);
	return read_pages(variables->fd, variables) ||
	       fail_variables(path, "it cannot be read", error);
}

/* By now the variables are the template's, if there is one. */
static bool keep_variables(const struct firmware_request *request, struct firmware *firmware,
			   GError **error)
{
	if (request->variables)
		return g_str_equal(request->variables, "off") ||
		       open_variables(request->variables, request->is_shared, firmware, error);
	if (!firmware->variables.size || !request->beside)
		return true;

	g_autofree char *path = g_strconcat(request->beside, VARIABLES_SUFFIX, NULL);

	return open_variables(path, request->is_shared, firmware, error);
}

static struct firmware *firmware_new(void)
{
	const struct firmware firmware = { .code.fd = -1, .variables.fd = -1 };

	return g_memdup2(&firmware, sizeof(firmware));
}

struct firmware *firmware_open(const struct firmware_package *packages,
			       const struct firmware_request *request, GError **error)
{
	struct firmware *firmware = firmware_new();

	if (read_code(packages, request->name, firmware, error)) {
		g_autofree char *template = find_template(firmware->name);

		if ((!template || read_contents(template, &firmware->variables, error)) &&
		    keep_variables(request, firmware, error))
			return firmware;
	}
	firmware_free(firmware);
	return NULL;
}

struct sizes {
	uint32_t code, variables;
};

static void transfer_sizes(void *opaque, struct state_stream *stream)
{
	struct sizes *sizes = opaque;

	state_field(stream, sizes->code);
	state_field(stream, sizes->variables);
}

/* A machine without firmware has no such section. */
static void transfer_section(struct sizes *sizes, struct state_stream *stream)
{
	if (stream->loading ? state_has_numbered_section(stream, SECTION, 0) : sizes->code != 0)
		state_numbered_section(stream, SECTION, 0, 1, transfer_sizes, sizes);
}

void firmware_transfer_shape(const struct firmware *firmware, struct state_stream *stream)
{
	const struct sizes present = { firmware ? firmware->code.size : 0,
				       firmware ? firmware->variables.size : 0 };
	struct sizes saved = stream->loading ? (struct sizes){ 0 } : present;

	transfer_section(&saved, stream);
	state_require(stream, saved.code == present.code && saved.variables == present.variables,
		      "another --firmware");
}

bool firmware_open_saved(struct state_stream head, const struct firmware_request *request,
			 struct firmware **firmware, GError **error)
{
	static const char name[] = "the snapshot's firmware";
	struct sizes sizes = { 0 };

	transfer_section(&sizes, &head);
	if (!sizes.code)
		return true;
	*firmware = firmware_new();
	(*firmware)->name = g_strdup(name);
	return allocate(&(*firmware)->code, sizes.code, name, error) &&
	       (!sizes.variables ||
		allocate(&(*firmware)->variables, sizes.variables, name, error)) &&
	       keep_variables(request, *firmware, error);
}

static void release(const struct flash_contents *contents)
{
	if (contents->data)
		munmap(contents->data, contents->size);
	if (contents->fd >= 0)
		close(contents->fd);
}

void firmware_free(struct firmware *firmware)
{
	release(&firmware->code);
	release(&firmware->variables);
	g_free(firmware->name);
	g_free(firmware);
}
