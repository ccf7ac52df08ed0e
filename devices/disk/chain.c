/* SPDX-License-Identifier: MIT */
#include "devices/disk/chain.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "devices/disk/formats.h"
#include "devices/disk/qcow2_header.h"

enum disk_format disk_named_format(const char *path, enum disk_format stated)
{
	const char *suffix = strrchr(path, '.') ?: "";

	if (stated != DISK_FORMAT_UNSTATED)
		return stated;
	if (g_ascii_strcasecmp(suffix, ".qcow2") == 0)
		return DISK_FORMAT_QCOW2;
	return g_ascii_strcasecmp(suffix, ".raw") == 0 ? DISK_FORMAT_RAW : DISK_FORMAT_UNSTATED;
}

/* Both of these take a path that has no links in it. */
static bool is_listed(const char *real, char *const *allowed)
{
	for (; allowed && *allowed; allowed++) {
		g_autofree char *root = realpath(*allowed, NULL);

		if (root && g_str_has_prefix(real, root) &&
		    (g_str_equal(root, "/") || real[strlen(root)] == '/' || !real[strlen(root)]))
			return true;
	}
	return false;
}

static bool is_beside(const char *real, const char *image)
{
	g_autofree char *named_folder = g_path_get_dirname(image);
	g_autofree char *image_folder = realpath(named_folder, NULL);
	g_autofree char *folder = g_path_get_dirname(real);

	return g_strcmp0(folder, image_folder) == 0;
}

/* A name from a header is not the user's, and may hold anything. */
static char *printable(const char *name)
{
	char *text = g_utf8_make_valid(name, -1);

	for (char *each = text; *each; each++)
		if (g_ascii_iscntrl(*each))
			*each = '?';
	return text;
}

/* As in QEMU, a relative name starts from the folder in the path of the file that has it. */
static char *locate(const char *overlay, const char *name)
{
	g_autofree char *folder = g_path_get_dirname(overlay);

	return g_path_is_absolute(name) ? g_strdup(name) : g_build_filename(folder, name, NULL);
}

static bool check_backing(const char *image, const char *overlay, const struct disk_layer *layer,
			  char *const *allowed, GError **error)
{
	g_autofree char *real = realpath(layer->path, NULL);
	const int cause = errno;
	g_autofree char *shown = printable(real ?: layer->path);

	if (!real)
		return disk_fail(
			error,
			"cannot find %s, the backing file of %s (%s); put it back, or give its new name to 'qemu-img rebase -u'",
			shown, overlay, g_strerror(cause));
	if (layer->format == DISK_FORMAT_UNSTATED)
		return disk_fail(
			error,
			"%s does not record its backing file %s as raw or qcow2; record that with 'qemu-img rebase -u -b FILE -F FORMAT'",
			overlay, shown);
	return (layer->format == DISK_FORMAT_QCOW2 && is_beside(real, image)) ||
	       is_listed(real, allowed) ||
	       disk_fail(
		       error,
		       "%s has the backing file %s, which is not a qcow2 file in the disk's own folder; if the guest may read it, add ,backing=%s",
		       overlay, shown, shown);
}

/* An image that is only named as qcow2 has an empty header here, since it stays raw. */
static bool read_header(const char *path, bool is_top, bool may_be_raw, struct qcow2_header *header,
			GError **error)
{
	struct disk_file file = { .path = (char *)path };
	const bool read = disk_file_open(&file, false, is_top ? "disk" : "backing file", error) &&
			  ((may_be_raw && !qcow2_has_magic(file.fd)) ||
			   qcow2_read_header(&file, header, error));

	if (file.fd >= 0)
		close(file.fd);
	return read;
}

bool disk_find_backing(const char *path, enum disk_format stated, char *const *allowed,
		       GArray *backing, GError **error)
{
	struct disk_layer layer = { .path = (char *)path,
				    .format = disk_named_format(path, stated) };

	while (layer.format == DISK_FORMAT_QCOW2) {
		const char *overlay = layer.path;
		struct qcow2_header header = { 0 };

		if (!read_header(overlay, overlay == path,
				 overlay == path && stated == DISK_FORMAT_UNSTATED, &header, error))
			return false;
		if (!*header.backing_name)
			break;
		if (backing->len == DISK_MAX_BACKING)
			return disk_fail(
				error,
				"the backing files of %s form a loop, or are more than %d; shorten the chain with 'qemu-img rebase'",
				path, DISK_MAX_BACKING);
		layer.path = locate(overlay, header.backing_name);
		layer.format = g_str_equal(header.backing_format, "qcow2") ? DISK_FORMAT_QCOW2 :
			       g_str_equal(header.backing_format, "raw")   ? DISK_FORMAT_RAW :
									     DISK_FORMAT_UNSTATED;
		g_array_append_val(backing, layer);
		if (!check_backing(path, overlay, &layer, allowed, error))
			return false;
	}
	return true;
}
