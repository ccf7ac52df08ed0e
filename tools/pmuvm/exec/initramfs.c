/* SPDX-License-Identifier: MIT */
/* Packs the guest's init with the modules that it needs. That takes too little time to cache. */
#include <archive.h>
#include <archive_entry.h>
#include <string.h>

#include "arch/x86/options.h"
#include "tools/pmuvm/exec/kernel.h"
#include "tools/pmuvm/exec/modules.h"
#include "tools/pmuvm/exec/protocol.h"
#include "vmm/attach.h"

#define RELEASE_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".+-_~"
#define RELEASE_MAX_LENGTH 64
#define BANNER		   "Linux version "

/* From the x86 boot protocol. */
#define BZIMAGE_MAGIC_OFFSET   0x202
#define BZIMAGE_VERSION_OFFSET 0x20e
#define BZIMAGE_SETUP_OFFSET   0x200

#define KIND(kind) (1U << (kind))
#define ALWAYS	   KIND(ATTACH_PORT)
#define NESTING	   (1U << 31)
#define NETWORKS   (KIND(ATTACH_NET_USER) | KIND(ATTACH_NET_TAP))

extern const uint8_t exec_init[], exec_init_end[];

/* What these depend on is loaded too. One that a kernel lacks is taken to be built in. */
static const struct module {
	const char *path;
	uint32_t wanted_by; /* kinds of attachment, or NESTING */
} modules[] = {
	{ "drivers/virtio/virtio_pci", ALWAYS },
	{ "drivers/char/virtio_console", ALWAYS },
	{ "fs/fuse/virtiofs", ALWAYS },
	{ "fs/overlayfs/overlay", ALWAYS },
	{ "drivers/block/virtio_blk", KIND(ATTACH_DISK) },
	{ "drivers/char/hw_random/virtio-rng", KIND(ATTACH_RNG) },
	{ "drivers/virtio/virtio_balloon", KIND(ATTACH_BALLOON) },
	{ "drivers/net/virtio_net", NETWORKS },
	{ "arch/x86/kvm/kvm-amd", NESTING },
};

/* What `uname -r` will say, or "" if the image does not tell. */
static char *kernel_release(const struct image *kernel)
{
	char text[RELEASE_MAX_LENGTH + 1] = "";
	char magic[4];
	uint16_t pointer;

	if (image_peek(kernel, BZIMAGE_MAGIC_OFFSET, magic, sizeof(magic)) &&
	    memcmp(magic, "HdrS", sizeof(magic)) == 0 &&
	    image_peek(kernel, BZIMAGE_VERSION_OFFSET, &pointer, sizeof(pointer))) {
		image_peek(kernel, BZIMAGE_SETUP_OFFSET + pointer, text, RELEASE_MAX_LENGTH);
	} else {
		const uint8_t *banner = memmem(kernel->data, kernel->size, BANNER, strlen(BANNER));

		if (banner)
			image_peek(kernel, banner - kernel->data + strlen(BANNER), text,
				   RELEASE_MAX_LENGTH);
	}
	return g_strndup(text, strspn(text, RELEASE_CHARACTERS));
}

static bool has_module(const char *tree, const struct module *module)
{
	for (const char *const *ending = module_endings; *ending; ending++) {
		g_autofree char *path = g_strconcat(tree, "/", module->path, *ending, NULL);

		if (g_file_test(path, G_FILE_TEST_EXISTS))
			return true;
	}
	return false;
}

/* Takes the tree, and gives it back if it has any of the modules. */
static char *if_it_has_modules(char *tree)
{
	for (size_t i = 0; i < G_N_ELEMENTS(modules); i++)
		if (has_module(tree, &modules[i]))
			return tree;
	g_free(tree);
	return NULL;
}

/* The cache, a build tree, an unpacked package, or the system's own. NULL if there is none. */
static char *find_module_tree(const struct image *kernel)
{
	g_autofree char *folder = g_path_get_dirname(kernel->name);
	char *tree = if_it_has_modules(g_strconcat(folder, "/modules", NULL)) ?:
			     if_it_has_modules(g_strdup(folder))	      ?:
			     if_it_has_modules(g_strconcat(folder, "/../../..", NULL));

	if (tree)
		return tree;

	g_autofree char *release = kernel_release(kernel);
	g_autofree char *installed = g_strconcat("/lib/modules/", release, "/kernel", NULL);

	return if_it_has_modules(g_strconcat(folder, "/..", installed, NULL))		  ?:
		       if_it_has_modules(g_strconcat(folder, "/../usr", installed, NULL)) ?:
		       if_it_has_modules(g_strdup(installed));
}

static la_ssize_t collect(struct archive *archive, void *bytes, const void *data, size_t size)
{
	g_byte_array_append(bytes, data, (guint)size);
	return (la_ssize_t)size;
}

static void add_entry(struct archive *archive, const char *name, mode_t mode, const void *data,
		      size_t size)
{
	struct archive_entry *entry = archive_entry_new();

	archive_entry_set_pathname(entry, name);
	archive_entry_set_mode(entry, mode);
	archive_entry_set_size(entry, (la_int64_t)size);
	archive_write_header(archive, entry);
	archive_write_data(archive, data, size);
	archive_entry_free(entry);
}

static bool add_modules(struct archive *archive, const char *tree, uint32_t kinds, GError **error)
{
	const char *names[G_N_ELEMENTS(modules) + 1] = { NULL };

	for (size_t i = 0, count = 0; i < G_N_ELEMENTS(modules); i++)
		if (modules[i].wanted_by & kinds)
			names[count++] = strrchr(modules[i].path, '/') + 1;

	g_autoptr(GPtrArray) ordered = modules_read(tree, names, error);

	add_entry(archive, EXEC_MODULE_FOLDER, AE_IFDIR | 0755, NULL, 0);
	for (guint i = 0; ordered && i < ordered->len; i++) {
		const struct image *module = ordered->pdata[i];
		const char *file = strrchr(module->name, '/') + 1;
		g_autofree char *name = g_strdup_printf(EXEC_MODULE_FOLDER "/%03u-%.*s.ko", i,
							(int)strcspn(file, "."), file);

		add_entry(archive, name, AE_IFREG | 0644, module->data, module->size);
	}
	return ordered;
}

struct image *initramfs_make(const struct image *kernel, const struct machine_config *config,
			     GError **error)
{
	g_autofree char *tree = find_module_tree(kernel);
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	struct archive *archive = archive_write_new();
	const GPtrArray *attachments = config->attachments;
	uint32_t kinds = ALWAYS | (x86_options(config)->nested ? NESTING : 0);

	for (guint i = 0; i < attachments->len; i++)
		kinds |= KIND(((const struct attachment *)attachments->pdata[i])->kind);
	archive_write_set_format_cpio_newc(archive);
	archive_write_open(archive, bytes, NULL, collect, NULL);
	add_entry(archive, "init", AE_IFREG | 0755, exec_init, exec_init_end - exec_init);

	const bool made = !tree || add_modules(archive, tree, kinds, error);

	archive_write_free(archive);
	return made ? image_new("pmuvm exec's initramfs", bytes->data, bytes->len) : NULL;
}
