/* SPDX-License-Identifier: MIT */
/* Requests that open files and folders, and those on their handles. */
#include <dirent.h>
#include <string.h>

#include "devices/virtio/fs/call.h"
#include "devices/virtio/fs/printable.h"

#define LISTING_BYTES 8192

void share_observe(struct share *share, const struct share_observer *observer)
{
	share->observer = observer;
}

static char *host_path(const struct share *share, const struct node *node)
{
	g_autoptr(GString) path = g_string_new(NULL);

	for (; node && node->parent; node = node->parent)
		g_string_prepend_c(g_string_prepend(path, node->name), '/');
	return g_build_filename(share->path, path->str, NULL);
}

void reply_with_handle(struct call *call, struct node *node, int access, descriptor fd)
{
	struct share *share = call->share;
	struct handle *handle = handle_add(share, ++share->last_id, node, access, fd);
	struct fuse_open_out out = { .fh = handle->id };

	if (share->observer && access == O_RDONLY && S_ISREG(node->identity.type)) {
		g_autofree char *path = host_path(share, node);

		handle->observed = share->observer->opened(share->observer->opaque, path, fd);
	}
	/* Otherwise each open drops the guest's cache, and so sees what the host has written. */
	if (share->read_only)
		out.open_flags = FOPEN_KEEP_CACHE | FOPEN_CACHE_DIR;
	if (access == O_RDONLY)
		out.open_flags |= FOPEN_NOFLUSH;
	call_reply(call, &out, sizeof(out));
}

/*
 * Only the access mode reaches the host. The guest's kernel sees to O_TRUNC and O_SYNC with
 * further requests, and O_NOATIME, which overlayfs always sets, is for a file's owner only.
 */
int serve_open(struct call *call)
{
	const int access = (int)(call->in.open.flags & O_ACCMODE);
	const bool is_folder = S_ISDIR(call->node->identity.type);

	if (call->share->read_only && call->in.open.flags & O_TRUNC)
		return -EROFS;
	if (is_folder != (call->header.opcode == FUSE_OPENDIR))
		return is_folder ? -EISDIR : -ENOTDIR;
	if (access == O_ACCMODE)
		return -EINVAL;

	const descriptor fd = node_open_contents(call->share, call->node, access);

	if (fd < 0)
		return fd;
	if (!handle_fits(call->share, fd)) {
		close(fd);
		return -ENFILE;
	}
	reply_with_handle(call, call->node, access, fd);
	return 0;
}

void report_lost_write(struct share *share, const struct handle *handle, int cause)
{
	if (share->lost_writes)
		return;
	share->lost_writes = true;

	g_autofree char *path = host_path(share, handle ? handle->node : NULL);
	g_autofree char *name = printable_path(path);

	g_message(
		"some of what the guest wrote to %s is lost (%s), and maybe of other files there; make room or share another folder, and write it again",
		name, g_strerror(cause));
}

/* Network file systems report a failed write at close(). */
static int flush(const struct handle *handle)
{
	const int copy = fcntl(handle->fd, F_DUPFD_CLOEXEC, 0);

	return or_errno(copy < 0 ? copy : close(copy));
}

int serve_release(struct call *call)
{
	struct handle *handle = g_hash_table_lookup(call->share->handles, &call->in.handle_id);

	if (!handle)
		return -EBADF;

	/* A mapping is written back after its file's last close(), and nobody sees this reply. */
	const int result = handle->access != O_RDONLY && handle->fd >= 0 ? flush(handle) : 0;

	if (result < 0 && result != -EMFILE)
		report_lost_write(call->share, handle, -result);
	handle_close(call->share, handle);
	return 0;
}

static bool is_bad_range(uint64_t offset, uint32_t size)
{
	return offset > INT64_MAX || size > SHARE_MAX_TRANSFER;
}

int serve_read(struct call *call)
{
	const struct fuse_read_in *in = &call->in.read;
	struct iovec iov[VIRTIO_MAX_SEGMENTS];

	if (is_bad_range(in->offset, in->size) || in->size > call_room(call))
		return -EINVAL;

	const int count = virtio_buffer_slice(call->reply, call->reply_size, in->size, iov);
	const int done = or_errno(preadv(call->handle->fd, iov, count, (off_t)in->offset));

	if (done < 0)
		return done;
	if (call->handle->observed)
		call->share->observer->read(call->share->observer->opaque, call->handle->observed,
					    in->offset, iov, (size_t)done);
	call->reply_size += done;
	return 0;
}

int serve_write(struct call *call)
{
	const struct fuse_write_in *in = &call->in.write;
	const size_t start = sizeof(call->header) + sizeof(*in);
	const bool is_write_back = in->write_flags & FUSE_WRITE_CACHE;
	/* The host may have appended too. A page of a shared mapping goes back where it was. */
	const bool append = in->flags & O_APPEND && !is_write_back;
	struct iovec iov[VIRTIO_MAX_SEGMENTS];
	struct fuse_write_out out = { 0 };

	if (is_bad_range(in->offset, in->size) || in->size > call->header.len - start)
		return -EINVAL;
	/* Linux takes a short write-back for a whole one, so go on to the end or to the error. */
	do {
		const int count = virtio_buffer_slice(call->request, start + out.size,
						      in->size - out.size, iov);
		const int done =
			or_errno(pwritev2(call->handle->fd, iov, count,
					  (off_t)(in->offset + out.size), append ? RWF_APPEND : 0));

		if (done < 0 || (done == 0 && in->size))
			return done ?: -EIO;
		out.size += done;
	} while (is_write_back && out.size < in->size);
	call_reply(call, &out, sizeof(out));
	return 0;
}

int serve_flush(struct call *call)
{
	return flush(call->handle);
}

int serve_fsync(struct call *call)
{
	const int fd = call->handle->fd;

	if (call->share->read_only)
		return 0;
	return or_errno(call->in.fsync.fsync_flags & FUSE_FSYNC_FDATASYNC ? fdatasync(fd) :
									    fsync(fd));
}

int serve_lseek(struct call *call)
{
	const struct fuse_lseek_in *in = &call->in.lseek;

	if (in->whence != SEEK_DATA && in->whence != SEEK_HOLE)
		return -EINVAL;

	const off_t offset = lseek(call->handle->fd, (off_t)in->offset, (int)in->whence);
	const struct fuse_lseek_out out = { .offset = offset };

	if (offset < 0)
		return -errno;
	call_reply(call, &out, sizeof(out));
	return 0;
}

int serve_fallocate(struct call *call)
{
	const struct fuse_fallocate_in *in = &call->in.fallocate;

	if (in->mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
		return -EOPNOTSUPP;
	return or_errno(
		fallocate(call->handle->fd, (int)in->mode, (off_t)in->offset, (off_t)in->length));
}

/* False if the reply would grow past `end`. */
static bool list_entry(struct call *call, const struct dirent64 *entry, size_t end)
{
	static const char padding[sizeof(uint64_t)];
	const bool plus = call->header.opcode == FUSE_READDIRPLUS;
	const size_t length = strlen(entry->d_name);
	const size_t size = FUSE_DIRENT_ALIGN(FUSE_NAME_OFFSET + length);
	/* With no node, it leaves the guest to look the name up. */
	struct fuse_entry_out found = { 0 };
	struct fuse_dirent out = {
		.ino = guest_inode(call->share, call->node->identity.device, entry->d_ino,
				   UINT64_MAX),
		.off = entry->d_off,
		.namelen = (uint32_t)length,
		.type = entry->d_type,
	};

	if (call->reply_size + size + (plus ? sizeof(found) : 0) > end)
		return false;
	if (plus) {
		if (call->folder >= 0 && name_is_valid(entry->d_name) &&
		    look_up_entry(call, entry->d_name, &found) == 0)
			out.ino = found.attr.ino;
		call_reply(call, &found, sizeof(found));
	}
	call_reply(call, &out, FUSE_NAME_OFFSET);
	call_reply(call, entry->d_name, length);
	call_reply(call, padding, size - FUSE_NAME_OFFSET - length);
	return true;
}

int serve_readdir(struct call *call)
{
	const struct fuse_read_in *in = &call->in.read;
	const size_t start = call->reply_size;
	_Alignas(struct dirent64) char listing[LISTING_BYTES + sizeof(struct dirent64)];

	if (!S_ISDIR(call->node->identity.type))
		return -ENOTDIR;
	if (in->size > call_room(call))
		return -EINVAL;
	if (call->node->hidden)
		return 0;
	if (lseek(call->handle->fd, (off_t)in->offset, SEEK_SET) < 0)
		return -errno;

	const int size = or_errno(getdents64(call->handle->fd, listing, LISTING_BYTES));

	if (size < 0)
		return size;
	/* Not the handle's descriptor: the host may have moved the folder out of the share. */
	if (size)
		call->folder = node_open_folder(call->share, call->node);
	if (call->folder == -ESTALE)
		return -ESTALE;
	for (int at = 0; at < size;) {
		const struct dirent64 *entry = (const void *)(listing + at);

		/* An empty reply would mean that the folder ends here. */
		if (!list_entry(call, entry, start + in->size))
			return at ? 0 : -EINVAL;
		at += entry->d_reclen;
	}
	return 0;
}
