/* SPDX-License-Identifier: MIT */
/* A qcow2 image, which a qemu-nbd of its own serves. One request is in flight at a time. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <libnbd.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "devices/disk/formats.h"
#include "devices/disk/launcher.h"

/* It is loaded only when needed, since its TLS and XML libraries would slow every start. */
#define LIBRARY "libnbd.so.0"
#define LIBRARY_FUNCTIONS(each)                                                             \
	each(nbd_create) each(nbd_close) each(nbd_connect_socket) each(nbd_get_size)        \
		each(nbd_get_errno) each(nbd_aio_is_ready) each(nbd_pread) each(nbd_pwrite) \
			each(nbd_flush) each(nbd_trim) each(nbd_zero) each(nbd_shutdown)

#define BUFFER_SIZE ((size_t)1 << 20)

/* The server of a pmuvm that was just killed keeps its locks until it has written its tables out.
 */
#define LOCK_TRIES    50
#define LOCK_PAUSE_US 20000

struct qcow2 {
#define DECLARE(name) typeof(name) *(name);
	LIBRARY_FUNCTIONS(DECLARE)
	struct disk_launcher *launcher;
	struct nbd_handle *nbd;
	int socket; /* a copy, since libnbd closes its own when the server goes */
	guint watch;
	char *loss; /* why the disk is gone, or NULL */
	uint8_t buffer[BUFFER_SIZE];
};

static int outcome(struct qcow2 *image, int result)
{
	if (result >= 0)
		return 0;

	const int cause = image->nbd_get_errno() ?: EIO;

	/* The main loop then sees the end, even of a server that only spoke nonsense. */
	if (image->nbd_aio_is_ready(image->nbd) <= 0)
		shutdown(image->socket, SHUT_RDWR);
	return cause;
}

/* Copies between the buffer and the first `size` bytes of the pieces, which it uses up. */
static struct iovec *copy(uint8_t *buffer, struct iovec *iov, size_t size, bool to_buffer)
{
	while (size) {
		const size_t part = MIN(size, iov->iov_len);

		memcpy(to_buffer ? buffer : iov->iov_base, to_buffer ? iov->iov_base : buffer,
		       part);
		*iov = (struct iovec){ (char *)iov->iov_base + part, iov->iov_len - part };
		iov += !iov->iov_len;
		buffer += part;
		size -= part;
	}
	return iov;
}

static int move(struct qcow2 *image, bool writes, struct iovec *iov, int count, uint64_t offset)
{
	uint64_t end = offset;
	int cause = image->nbd ? 0 : ENOTCONN;

	for (int i = 0; i < count; i++)
		end += iov[i].iov_len;
	for (; offset < end && !cause; offset += BUFFER_SIZE) {
		const size_t size = MIN(end - offset, BUFFER_SIZE);

		if (writes)
			iov = copy(image->buffer, iov, size, true);
		cause = outcome(
			image,
			writes ? image->nbd_pwrite(image->nbd, image->buffer, size, offset, 0) :
				 image->nbd_pread(image->nbd, image->buffer, size, offset, 0));
		if (!writes && !cause)
			iov = copy(image->buffer, iov, size, false);
	}
	return cause;
}

static int read_range(struct disk *disk, struct iovec *iov, int count, uint64_t offset)
{
	return move(disk->format_data, false, iov, count, offset);
}

static int write_range(struct disk *disk, struct iovec *iov, int count, uint64_t offset)
{
	return move(disk->format_data, true, iov, count, offset);
}

static int flush(struct disk *disk)
{
	struct qcow2 *image = disk->format_data;

	return image->nbd ? outcome(image, image->nbd_flush(image->nbd, 0)) : ENOTCONN;
}

static int discard(struct disk *disk, uint64_t offset, uint64_t size)
{
	struct qcow2 *image = disk->format_data;

	return image->nbd ? outcome(image, image->nbd_trim(image->nbd, size, offset, 0)) : ENOTCONN;
}

static int zero(struct disk *disk, uint64_t offset, uint64_t size, bool may_discard)
{
	struct qcow2 *image = disk->format_data;

	return image->nbd ?
		       outcome(image, image->nbd_zero(image->nbd, size, offset,
						      may_discard ? 0 : LIBNBD_CMD_FLAG_NO_HOLE)) :
		       ENOTCONN;
}

static void release(struct disk *disk)
{
	struct qcow2 *image = disk->format_data;

	g_clear_handle_id(&image->watch, g_source_remove);
	if (image->nbd) {
		image->nbd_shutdown(image->nbd, 0);
		image->nbd_close(g_steal_pointer(&image->nbd));
	}
	if (image->socket >= 0)
		close(image->socket);
	image->socket = -1;
	disk_launcher_stop(image->launcher);
}

static bool fail_as_lost(struct disk *disk, GError **error)
{
	struct qcow2 *image = disk->format_data;

	if (!image->loss) {
		disk_launcher_stop(image->launcher);
		image->loss = disk_launcher_explain(image->launcher);
	}
	return disk_fail(
		error,
		"the qemu-nbd that served the disk %s has ended (%s); the image has all that the guest synced, so start the VM again",
		disk->files->path, image->loss);
}

static bool check(struct disk *disk, GError **error)
{
	struct qcow2 *image = disk->format_data;

	return (image->nbd && image->nbd_aio_is_ready(image->nbd) > 0) || fail_as_lost(disk, error);
}

/* It leaves the handle alone, which another thread may be using. */
static void report_loss(struct disk *disk)
{
	GError *error = NULL;

	if (disk->lost && !fail_as_lost(disk, &error))
		disk->lost(disk->opaque, error);
}

static gboolean on_hangup(gint fd, GIOCondition condition, gpointer opaque)
{
	struct disk *disk = opaque;

	((struct qcow2 *)disk->format_data)->watch = 0;
	report_loss(disk);
	return G_SOURCE_REMOVE;
}

/* qemu-nbd takes the locks. This is for a plain message. */
static bool wait_until_free(const struct disk *disk, GError **error)
{
	uint32_t tries = LOCK_TRIES;

	for (uint32_t i = 0; i < disk->file_count; i++) {
		while (disk_file_is_taken(&disk->files[i], !i && !disk->read_only)) {
			if (!tries--)
				return disk_fail_in_use(&disk->files[i], error);
			g_usleep(LOCK_PAUSE_US);
		}
	}
	return true;
}

static bool connect_to_server(struct disk *disk, GError **error)
{
	struct qcow2 *image = disk->format_data;

	image->socket = disk_launcher_serve(image->launcher);
	image->nbd = image->socket < 0 ? NULL : image->nbd_create();
	if (image->nbd &&
	    image->nbd_connect_socket(image->nbd, fcntl(image->socket, F_DUPFD_CLOEXEC, 0)) == 0) {
		disk->files->size = (uint64_t)image->nbd_get_size(image->nbd);
		image->watch = g_unix_fd_add(image->socket, G_IO_HUP, on_hangup, disk);
		return true;
	}
	release(disk);

	g_autofree char *why = disk_launcher_explain(image->launcher);

	return disk_fail(
		error,
		"cannot open the qcow2 disk %s (%s); try 'qemu-img check -r all' on a copy of it",
		disk->files->path, why);
}

static bool acquire(struct disk *disk, GError **error)
{
	return wait_until_free(disk, error) && connect_to_server(disk, error);
}

/* An export's size is fixed, so the server makes way for qemu-img and then starts again. */
static bool grow(struct disk *disk, uint64_t size, GError **error)
{
	struct qcow2 *image = disk->format_data;
	GError *loss = NULL;

	if (!disk_release(disk, error))
		return false;

	const bool grown = disk_measure(disk, NULL) && disk_launcher_grow(image->launcher, size);
	g_autofree char *why = grown ? NULL : disk_launcher_explain(image->launcher);

	disk->held = disk_measure(disk, &loss) && acquire(disk, &loss);
	if (!disk->held) {
		g_propagate_error(error, g_error_copy(loss));
		if (disk->lost)
			disk->lost(disk->opaque, g_steal_pointer(&loss));
		g_clear_error(&loss);
		return false;
	}
	return grown || disk_fail(error, "cannot grow the disk %s (%s); choose a smaller size",
				  disk->files->path, why);
}

static void destroy(struct disk *disk)
{
	struct qcow2 *image = disk->format_data;

	g_clear_pointer(&image->launcher, disk_launcher_free);
	g_free(image->loss);
}

static bool load_library(struct qcow2 *image, GError **error)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);
	bool whole = library;

#define FIND(name) whole = whole && (image->name = (typeof(name) *)dlsym(library, #name));
	LIBRARY_FUNCTIONS(FIND)
	return whole ||
	       disk_fail(error, "a qcow2 disk needs libnbd (%s); install it (Debian: libnbd0)",
			 dlerror());
}

/* Every node and format is spelled out, down to the last one's lack of a backing file. QEMU then
 * neither probes a file nor follows a name in a header. */
static char *describe(const struct disk *disk)
{
	GString *json = g_string_new("json:");

	for (uint32_t i = 0; i < disk->file_count; i++) {
		const bool is_raw = disk->files[i].format != DISK_FORMAT_QCOW2;

		g_string_append_printf(
			json,
			"{\"driver\":\"%s\",\"file\":{\"driver\":\"%s\",\"filename\":\"/proc/self/fd/%u\"}%s",
			is_raw ? "raw" : "qcow2", disk->files[i].is_device ? "host_device" : "file",
			DISK_LAUNCHER_FIRST_FD + i, is_raw ? "" : ",\"backing\":");
	}
	if (disk->files[disk->file_count - 1].format == DISK_FORMAT_QCOW2)
		g_string_append(json, "null");
	for (uint32_t i = 0; i < disk->file_count; i++)
		g_string_append_c(json, '}');
	return g_string_free(json, FALSE);
}

bool qcow2_disk_prepare(struct disk *disk, GError **error)
{
	static const struct disk_ops ops = {
		.read = read_range,
		.write = write_range,
		.flush = flush,
		.discard = discard,
		.zero = zero,
		.acquire = acquire,
		.release = release,
		.grow = grow,
		.check = check,
		.destroy = destroy,
	};
	struct qcow2 *image = g_new0(struct qcow2, 1);
	g_autofree char *description = describe(disk);

	disk->ops = &ops;
	disk->format_data = image;
	image->socket = -1;
	image->launcher = disk_launcher_new(disk, description, error);
	return image->launcher && load_library(image, error);
}
