/* SPDX-License-Identifier: MIT */
/* Requests that find, make, move and remove names. None of these system calls follows a symlink. */
#include <stdio.h>

#include "devices/virtio/fs/call.h"

#define SAFE_MODE_BITS (ACCESSPERMS | S_ISVTX)

int look_up_entry(struct call *call, const char *name, struct fuse_entry_out *entry)
{
	struct share *share = call->share;
	struct statx status;
	struct node *node;
	const int result = node_look_up(share, call->node, call->folder, name, &status, &node);

	if (result < 0)
		return result;
	*entry = (struct fuse_entry_out){
		.nodeid = node->id,
		.entry_valid = cache_seconds(share),
		.attr_valid = cache_seconds(share),
		.attr = guest_attributes(share, node, &status),
	};
	return 0;
}

int serve_lookup(struct call *call)
{
	/* As it stands, with no node, this lets the guest remember that there is no such name. */
	struct fuse_entry_out entry = { .entry_valid = cache_seconds(call->share) };
	const int result = look_up_entry(call, call->name, &entry);

	if (result < 0 && !(result == -ENOENT && call->share->read_only))
		return result;
	call_reply(call, &entry, sizeof(entry));
	return 0;
}

static void forget(struct share *share, uint64_t id, uint64_t lookups)
{
	struct node *node = node_by_id(share, id);

	if (node) {
		node->lookups -= MIN(lookups, node->lookups);
		node_release_if_unused(share, node);
	}
}

int serve_forget(struct call *call)
{
	forget(call->share, call->header.nodeid, call->in.forget.nlookup);
	return 0;
}

int serve_batch_forget(struct call *call)
{
	size_t offset = sizeof(call->header) + sizeof(call->in.batch_forget);
	struct fuse_forget_one one;

	for (uint32_t i = 0; i < call->in.batch_forget.count; i++, offset += sizeof(one)) {
		if (offset + sizeof(one) > call->header.len)
			break;
		virtio_buffer_read(call->request, offset, &one, sizeof(one));
		forget(call->share, one.nodeid, one.nlookup);
	}
	return 0;
}

static int reply_with_entry(struct call *call)
{
	struct fuse_entry_out entry;
	const int result = look_up_entry(call, call->name, &entry);

	if (result == 0)
		call_reply(call, &entry, sizeof(entry));
	return result;
}

/*
 * Gives a new file to the guest's user, where the VMM can, and undoes the VMM's umask, since the
 * guest has applied its own. A file system with no owners or modes keeps the file all the same.
 */
static void adopt(const struct call *call, mode_t mode)
{
	struct statx file, folder;

	if (stat_child(call->folder, call->name, &file) < 0 ||
	    stat_descriptor(call->folder, &folder) < 0)
		return;
	if (call->share->may_chown &&
	    fchownat(call->folder, call->name, call->header.uid,
		     folder.stx_mode & S_ISGID ? (gid_t)-1 : call->header.gid,
		     AT_SYMLINK_NOFOLLOW) < 0)
		g_debug("a new file in a share keeps the VMM's owner");
	if (mode & ~file.stx_mode &&
	    fchmodat(call->folder, call->name,
		     mode | (S_ISDIR(file.stx_mode) ? file.stx_mode & S_ISGID : 0),
		     AT_SYMLINK_NOFOLLOW) < 0)
		g_debug("a new file in a share keeps the mode that the VMM's umask left");
}

static int finish_making(struct call *call, int result, mode_t mode)
{
	if (result < 0)
		return -errno;
	adopt(call, mode);
	return reply_with_entry(call);
}

int serve_mkdir(struct call *call)
{
	const mode_t mode = call->in.mkdir.mode & SAFE_MODE_BITS;

	return finish_making(call, mkdirat(call->folder, call->name, mode), mode);
}

int serve_mknod(struct call *call)
{
	const mode_t type = call->in.mknod.mode & S_IFMT;
	const mode_t mode = call->in.mknod.mode & SAFE_MODE_BITS;

	if (!S_ISREG(type) && !S_ISFIFO(type) && !S_ISSOCK(type))
		return -EPERM;
	return finish_making(call, mknodat(call->folder, call->name, type | mode, 0), mode);
}

int serve_symlink(struct call *call)
{
	return finish_making(call, symlinkat(call->second, call->folder, call->name), 0);
}

static int look_up_created(struct call *call, int fd, struct fuse_entry_out *entry)
{
	struct statx status;
	int result = stat_descriptor(fd, &status);

	if (result == 0)
		result = look_up_entry(call, call->name, entry);
	if (result == 0 &&
	    node_by_status(call->share, &status) != node_by_id(call->share, entry->nodeid)) {
		forget(call->share, entry->nodeid, 1);
		return -ESTALE;
	}
	return result;
}

int serve_create(struct call *call)
{
	const int access = (int)(call->in.create.flags & O_ACCMODE);
	const mode_t mode = call->in.create.mode & SAFE_MODE_BITS;
	struct fuse_entry_out entry = { 0 };

	if (access == O_ACCMODE)
		return -EINVAL;
	if (!handle_fits(call->share, call->folder))
		return -ENFILE;

	/* What is there already could be anything. Linux retries with a lookup and an open. */
	const descriptor fd =
		open_beneath(call->folder, call->name, access | O_CREAT | O_EXCL, mode);

	if (fd < 0)
		return fd == -EEXIST && !(call->in.create.flags & O_EXCL) ? -ESTALE : fd;
	adopt(call, mode);

	const int result = look_up_created(call, fd, &entry);

	if (result < 0) {
		close(fd);
		return result;
	}
	call_reply(call, &entry, sizeof(entry));
	reply_with_handle(call, node_by_id(call->share, entry.nodeid), access, fd);
	return 0;
}

static bool grants_privilege(mode_t mode)
{
	return S_ISCHR(mode) || S_ISBLK(mode) || mode & (S_ISUID | S_ISGID);
}

int serve_link(struct call *call)
{
	struct node *old = node_by_id(call->share, call->in.link.oldnodeid);
	struct statx status;

	if (!old)
		return -ESTALE;

	g_auto(descriptor) file = node_open(call->share, old, O_PATH, &status);

	if (file < 0)
		return file;
	if (S_ISDIR(status.stx_mode) || grants_privilege(status.stx_mode))
		return -EPERM;

	g_auto(descriptor) old_folder = node_open_folder(call->share, old->parent);

	if (old_folder < 0)
		return old_folder;
	if (linkat(old_folder, old->name, call->folder, call->name, 0) < 0)
		return -errno;
	/* An overlayfs on the host may just have copied it up. */
	if (stat_child(call->folder, call->name, &status) == 0)
		old->birth = birth_of(&status);
	return reply_with_entry(call);
}

/* The node that would lose its file with this name. The next file may get its inode number. */
static struct node *doomed_by_removal(const struct share *share, int folder, const char *name)
{
	struct statx status;

	if (stat_child(folder, name, &status) < 0 ||
	    (!S_ISDIR(status.stx_mode) && status.stx_nlink > 1))
		return NULL;
	return node_by_status(share, &status);
}

int serve_remove(struct call *call)
{
	struct node *doomed = doomed_by_removal(call->share, call->folder, call->name);

	if (unlinkat(call->folder, call->name,
		     call->header.opcode == FUSE_RMDIR ? AT_REMOVEDIR : 0) < 0)
		return -errno;
	if (doomed)
		node_detach(call->share, doomed);
	return 0;
}

static struct node *node_named(const struct share *share, int folder, const char *name)
{
	struct statx status;

	return stat_child(folder, name, &status) < 0 ? NULL : node_by_status(share, &status);
}

static void move(struct share *share, struct node *node, struct node *parent, const char *name)
{
	if (node && !node_place(share, node, parent, name))
		node_detach(share, node);
}

static int rename_into(struct call *call, struct node *target)
{
	struct share *share = call->share;
	const uint32_t flags = call->in.rename.flags;
	g_auto(descriptor) folder = node_open_folder(share, target);

	if (folder < 0)
		return folder;

	struct node *moved = node_named(share, call->folder, call->name);
	struct node *other = flags & RENAME_EXCHANGE ?
				     node_named(share, folder, call->second) :
				     doomed_by_removal(share, folder, call->second);

	if (renameat2(call->folder, call->name, folder, call->second, flags) < 0)
		return -errno;

	/* Moving one could free the other, if only a child keeps that alive. */
	if (other)
		other->lookups++;
	move(share, moved, target, call->second);
	if (other && other != moved && flags & RENAME_EXCHANGE)
		move(share, other, call->node, call->name);
	else if (other && other != moved)
		node_detach(share, other);
	if (other)
		forget(share, other->id, 1);
	return 0;
}

int serve_rename(struct call *call)
{
	struct node *target = node_by_id(call->share, call->in.rename.newdir);

	/* RENAME_WHITEOUT would make a device node. */
	if (call->in.rename.flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE) ||
	    !name_is_valid(call->second))
		return -EINVAL;
	if (!target)
		return -ESTALE;
	target->lookups++;

	const int result = rename_into(call, target);

	forget(call->share, target->id, 1);
	return result;
}
