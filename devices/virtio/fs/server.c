/* SPDX-License-Identifier: MIT */
/* Checks each request against the table of operations, and hands it to the one that serves it. */
#include "devices/virtio/fs/server.h"

#include <limits.h>
#include <string.h>
#include <sys/resource.h>

#include "devices/virtio/fs/call.h"

#define PROTOCOL_MINOR	     31 /* the first that virtio-fs speaks */
#define SMALLEST_PAGE	     4096
#define RESERVED_DESCRIPTORS 128 /* for the rest of the VMM, and for walking paths */

#define FEATURES                                                                          \
	(FUSE_ASYNC_READ | FUSE_BIG_WRITES | FUSE_AUTO_INVAL_DATA | FUSE_DO_READDIRPLUS | \
	 FUSE_READDIRPLUS_AUTO | FUSE_PARALLEL_DIROPS | FUSE_MAX_PAGES)

enum needs {
	NODE = 1 << 0,	  /* the header names a node */
	HANDLE = 1 << 1,  /* the arguments start with a live handle; the node is that handle's */
	NAME = 1 << 2,	  /* a name in the node's folder follows the arguments */
	SECOND = 1 << 3,  /* and then another string */
	CHANGES = 1 << 4, /* refused on a read-only share */
	SILENT = 1 << 5,  /* there is no reply */
};

struct operation {
	int (*serve)(struct call *call);
	uint32_t needs;
	uint32_t argument_size, least_reply_size;
};

static int serve_init(struct call *call)
{
	const struct fuse_init_in *in = &call->in.init;
	const uint32_t features = FEATURES | (call->share->read_only ? FUSE_CACHE_SYMLINKS : 0);
	const struct fuse_init_out out = {
		.major = FUSE_KERNEL_VERSION,
		.minor = PROTOCOL_MINOR,
		.max_readahead = in->max_readahead,
		.flags = in->flags & features,
		.max_write = SHARE_MAX_TRANSFER,
		.time_gran = 1,
		.max_pages = SHARE_MAX_TRANSFER / SMALLEST_PAGE,
	};

	if (in->major != FUSE_KERNEL_VERSION || in->minor < PROTOCOL_MINOR)
		return -EPROTO;
	share_reset(call->share);
	call_reply(call, &out, sizeof(out));
	return 0;
}

static int serve_destroy(struct call *call)
{
	share_reset(call->share);
	return 0;
}

/* Overlayfs asks for a file's flags when it copies it up, and takes only this for "none". */
static int serve_ioctl(struct call *call)
{
	return -ENOTTY;
}

#define SIZE(name) sizeof(struct fuse_##name)
#define MAKES	   (NODE | NAME | CHANGES)

/*
 * What has no function gets ENOSYS, after which Linux does without it and does not ask again. So
 * the guest keeps locks to itself, and extended attributes are "not supported".
 */
static const struct operation operations[] = {
	[FUSE_INIT] = { serve_init, 0, offsetof(struct fuse_init_in, flags2), SIZE(init_out) },
	[FUSE_DESTROY] = { serve_destroy, 0, 0, 0 },
	[FUSE_INTERRUPT] = { NULL, SILENT, 0, 0 },
	[FUSE_FORGET] = { serve_forget, SILENT, SIZE(forget_in), 0 },
	[FUSE_BATCH_FORGET] = { serve_batch_forget, SILENT, SIZE(batch_forget_in), 0 },

	[FUSE_GETATTR] = { serve_getattr, NODE, 0, SIZE(attr_out) },
	[FUSE_SETATTR] = { serve_setattr, NODE | CHANGES, SIZE(setattr_in), SIZE(attr_out) },
	[FUSE_READLINK] = { serve_readlink, NODE, 0, 0 },
	[FUSE_STATFS] = { serve_statfs, NODE, 0, SIZE(statfs_out) },
	[FUSE_SETXATTR] = { NULL, CHANGES, 0, 0 },
	[FUSE_REMOVEXATTR] = { NULL, CHANGES, 0, 0 },
	[FUSE_IOCTL] = { serve_ioctl, 0, 0, 0 },

	[FUSE_LOOKUP] = { serve_lookup, NODE | NAME, 0, SIZE(entry_out) },
	[FUSE_CREATE] = { serve_create, MAKES, SIZE(create_in), SIZE(entry_out) + SIZE(open_out) },
	[FUSE_MKNOD] = { serve_mknod, MAKES, SIZE(mknod_in), SIZE(entry_out) },
	[FUSE_MKDIR] = { serve_mkdir, MAKES, SIZE(mkdir_in), SIZE(entry_out) },
	[FUSE_SYMLINK] = { serve_symlink, MAKES | SECOND, 0, SIZE(entry_out) },
	[FUSE_LINK] = { serve_link, MAKES, SIZE(link_in), SIZE(entry_out) },
	[FUSE_RENAME] = { serve_rename, MAKES | SECOND, SIZE(rename_in), 0 },
	[FUSE_RENAME2] = { serve_rename, MAKES | SECOND, SIZE(rename2_in), 0 },
	[FUSE_UNLINK] = { serve_remove, NODE | NAME | CHANGES, 0, 0 },
	[FUSE_RMDIR] = { serve_remove, NODE | NAME | CHANGES, 0, 0 },

	[FUSE_OPEN] = { serve_open, NODE, SIZE(open_in), SIZE(open_out) },
	[FUSE_OPENDIR] = { serve_open, NODE, SIZE(open_in), SIZE(open_out) },
	[FUSE_RELEASE] = { serve_release, 0, SIZE(release_in), 0 },
	[FUSE_RELEASEDIR] = { serve_release, 0, SIZE(release_in), 0 },
	[FUSE_READ] = { serve_read, HANDLE, SIZE(read_in), 0 },
	[FUSE_READDIR] = { serve_readdir, HANDLE, SIZE(read_in), 0 },
	[FUSE_READDIRPLUS] = { serve_readdir, HANDLE, SIZE(read_in), 0 },
	[FUSE_WRITE] = { serve_write, HANDLE | CHANGES, SIZE(write_in), SIZE(write_out) },
	[FUSE_FALLOCATE] = { serve_fallocate, HANDLE | CHANGES, SIZE(fallocate_in), 0 },
	[FUSE_COPY_FILE_RANGE] = { NULL, CHANGES, 0, 0 },
	[FUSE_LSEEK] = { serve_lseek, HANDLE, SIZE(lseek_in), SIZE(lseek_out) },
	[FUSE_FLUSH] = { serve_flush, HANDLE, SIZE(flush_in), 0 },
	[FUSE_FSYNC] = { serve_fsync, HANDLE, SIZE(fsync_in), 0 },
	[FUSE_FSYNCDIR] = { serve_fsync, HANDLE, SIZE(fsync_in), 0 },
};

void call_reply(struct call *call, const void *data, size_t size)
{
	call->reply_size += virtio_buffer_write(call->reply, call->reply_size, data, size);
}

static int take_strings(struct call *call, const struct operation *operation)
{
	char *strings = call->strings;
	const size_t start = sizeof(call->header) + operation->argument_size;
	const size_t size = call->header.len - start;

	if (size > sizeof(call->strings))
		return -ENAMETOOLONG;
	virtio_buffer_read(call->request, start, strings, size);

	const size_t length = strnlen(strings, size);

	if (length == size)
		return -EINVAL;
	if (length > NAME_MAX)
		return -ENAMETOOLONG;
	call->name = strings;
	call->second = strings + length + 1;
	if (operation->needs & SECOND && !memchr(call->second, '\0', size - length - 1))
		return -EINVAL;
	return name_is_valid(call->name) ? 0 : -EINVAL;
}

static int find_subject(struct call *call, uint32_t needs)
{
	if (needs & HANDLE) {
		call->handle = g_hash_table_lookup(call->share->handles, &call->in.handle_id);
		if (!call->handle)
			return -EBADF;
		call->node = call->handle->node;
		return MIN(call->handle->fd, 0);
	}
	if (needs & NODE) {
		call->node = node_by_id(call->share, call->header.nodeid);
		if (!call->node)
			return -ESTALE;
	}
	if (needs & NAME)
		call->folder = node_open_folder(call->share, call->node);
	return needs & NAME ? MIN(call->folder, 0) : 0;
}

static int dispatch(struct call *call, const struct operation *operation)
{
	int result = 0;

	if (operation->needs & CHANGES && call->share->read_only)
		return -EROFS;
	if (!operation->serve)
		return -ENOSYS;
	if (call->header.len > call->request->size ||
	    call->header.len < sizeof(call->header) + operation->argument_size ||
	    (operation->least_reply_size && operation->least_reply_size > call_room(call)))
		return -EINVAL;
	virtio_buffer_read(call->request, sizeof(call->header), &call->in,
			   operation->argument_size);
	if (operation->needs & NAME)
		result = take_strings(call, operation);
	if (result == 0)
		result = find_subject(call, operation->needs);
	if (result < 0)
		return result;

	/* A folder that only its children keep alive must outlast a request that removes them. */
	struct node *node = call->node;

	if (node)
		node->lookups++;
	result = operation->serve(call);
	if (node) {
		node->lookups--;
		node_release_if_unused(call->share, node);
	}
	return result;
}

size_t share_serve(struct share *share, const struct virtio_buffer *request,
		   const struct virtio_buffer *reply)
{
	static const struct operation unknown;
	struct fuse_out_header out = { 0 };
	struct call call = {
		.share = share,
		.request = request,
		.reply = reply,
		.folder = -EBADF,
		.reply_size = sizeof(out),
	};

	if (virtio_buffer_read(request, 0, &call.header, sizeof(call.header)) < sizeof(call.header))
		return 0;

	const uint32_t opcode = call.header.opcode;
	const struct operation *operation =
		opcode < G_N_ELEMENTS(operations) ? &operations[opcode] : &unknown;

	if (!(operation->needs & SILENT) && reply->size < sizeof(out))
		return 0;
	out.error = dispatch(&call, operation);
	descriptor_close(&call.folder);
	if (out.error && opcode == FUSE_WRITE && call.in.write.write_flags & FUSE_WRITE_CACHE)
		report_lost_write(share, g_hash_table_lookup(share->handles, &call.in.handle_id),
				  -out.error);
	if (operation->needs & SILENT)
		return 0;
	out.unique = call.header.unique;
	out.len = (uint32_t)(out.error ? sizeof(out) : call.reply_size);
	virtio_buffer_write(reply, 0, &out, sizeof(out));
	return out.len;
}

/* Each file that the guest has open or mapped takes one, and the usual soft limit is 1024. */
static int claim_descriptors(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max }) == 0)
		limit.rlim_cur = limit.rlim_max;
	return (int)MIN(limit.rlim_cur, INT_MAX) - RESERVED_DESCRIPTORS;
}

static bool open_root(struct share *share, const char *path, GError **error)
{
	share->root_fd = or_errno(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (share->root_fd < 0)
		return virtio_fail(error, "cannot share %s: %s; name a folder", path,
				   g_strerror(-share->root_fd));

	g_auto(descriptor) fd = open_beneath(share->root_fd, ".", O_PATH, 0);
	const int result = fd < 0 ? fd : stat_descriptor(fd, &share->root_status);

	if (result == -ENOSYS || result == -EPERM)
		return virtio_fail(error,
				   "cannot share %s without openat2; use Linux 5.8 or later, "
				   "and a container that allows it",
				   path);
	if (result < 0)
		return virtio_fail(error, "cannot share %s: %s; name a folder that you can enter",
				   path, g_strerror(-result));

	const struct identity identity = identity_of(&share->root_status);

	if (must_hide(share, fd, &identity))
		return virtio_fail(error,
				   "cannot share %s, which holds the host's devices or "
				   "kernel controls; name an ordinary folder",
				   path);
	return true;
}

struct share *share_open(const struct share_config *config, GError **error)
{
	struct share *share = g_new0(struct share, 1);

	share->read_only = config->read_only;
	share->may_chown = geteuid() == 0;
	share->max_nodes = config->max_nodes;
	share->max_handles = config->max_handles;
	share->descriptor_limit = claim_descriptors();
	find_dev_folder(share);
	if (!open_root(share, config->path, error)) {
		descriptor_close(&share->root_fd);
		g_free(share);
		return NULL;
	}
	share->path = g_strdup(config->path);
	tree_init(share);
	return share;
}

bool share_lost_writes(const struct share *share)
{
	return share->lost_writes;
}

void share_reset(struct share *share)
{
	tree_clear(share);
	tree_init(share);
}

void share_close(struct share *share)
{
	tree_clear(share);
	close(share->root_fd);
	g_free(share->path);
	g_clear_pointer(&share->inode_order, g_hash_table_unref);
	g_free(share);
}

void share_number_in_order(struct share *share)
{
	share->inode_order = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}
