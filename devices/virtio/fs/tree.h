/* SPDX-License-Identifier: MIT */
/*
 * The files that the guest knows (nodes) and has open (handles). A node holds no descriptor, only
 * its parent and name, so each use walks down from the share's root and checks what it finds.
 * A function that gives an int gives a negative errno when it fails.
 */
#ifndef DEVICES_VIRTIO_FS_TREE_H
#define DEVICES_VIRTIO_FS_TREE_H

#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/stat.h>
#include <unistd.h>

#include "devices/virtio/fs/server.h"

/* A descriptor, or a negative errno. With g_auto() it is closed at the end of its scope. */
typedef int descriptor;

static inline void descriptor_close(const descriptor *fd)
{
	if (*fd >= 0)
		close(*fd);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(descriptor, descriptor_close)

static inline int or_errno(long result)
{
	return result < 0 ? -errno : (int)result;
}

/* The mount is part of it, because Linux will not have one FUSE folder in two places. */
struct identity {
	uint64_t mount, device, inode, type;
};

struct node {
	uint64_t id; /* never used again */
	struct identity identity;
	uint64_t birth;	     /* tells a file from a later one with its inode number; may be 0 */
	struct node *parent; /* NULL for the root, and for a node whose file is gone */
	char *name;
	bool hidden; /* on procfs or the like: shown as an empty folder */

	/* It lives while it has any of these. */
	uint64_t lookups;
	uint32_t children;
	GSList *handles;

	GList idle_link; /* in share.idle if its data is set */
};

struct handle {
	uint64_t id;
	struct node *node;
	int access; /* O_RDONLY, O_WRONLY or O_RDWR */
	descriptor fd;
	void *observed; /* what the observer made of it, or NULL */
};

/* An inode number's top bits in the guest are an index into a table of these. */
struct inode_range {
	uint64_t device, high_bits;
};

#define MAX_INODE_RANGES 4095U

struct share {
	char *path;
	bool read_only, may_chown;
	bool lost_writes;
	const struct share_observer *observer; /* or NULL */
	uint32_t max_nodes, max_handles;
	int descriptor_limit;
	descriptor root_fd;
	struct statx root_status;
	struct identity dev_folder; /* the host's /dev */
	bool dev_is_mounted;

	struct node *root;
	GHashTable *nodes, *nodes_by_identity, *handles;
	GQueue idle; /* files that are neither folders nor open, the least recently used first */
	uint64_t last_id;
	GArray *inode_ranges;
	GHashTable *inode_order; /* from a number to the one that the guest gets instead; or NULL */
};

/* host.c: the only ways in which a host file is reached. */
bool name_is_valid(const char *name);
descriptor open_beneath(int folder, const char *path, int flags, mode_t mode);
int stat_descriptor(int fd, struct statx *status);
int stat_child(int folder, const char *name, struct statx *status);
struct identity identity_of(const struct statx *status);
bool identity_equal(const struct identity *a, const struct identity *b);
uint64_t birth_of(const struct statx *status);
void find_dev_folder(struct share *share);
bool must_hide(const struct share *share, int fd, const struct identity *identity);
/* Whatever is at the node's path now. */
descriptor open_path_of(const struct share *share, const struct node *node, int flags);
/* The node's own file, or ESTALE, at which Linux looks the path up again. */
descriptor node_open(struct share *share, struct node *node, int flags, struct statx *status);
/* An O_PATH descriptor in which to use a name. */
descriptor node_open_folder(struct share *share, struct node *node);
/* A descriptor for attributes only. It reaches an open file that has lost its name. */
descriptor node_open_inode(struct share *share, struct node *node, struct statx *status);
/* A descriptor for a handle, of a regular file or a folder. */
descriptor node_open_contents(struct share *share, struct node *node, int access);
int drop_set_id_bits(int fd, const struct statx *status);

/* tree.c */
void tree_init(struct share *share);
void tree_clear(struct share *share);
struct node *node_by_id(const struct share *share, uint64_t id);
struct node *node_by_status(const struct share *share, const struct statx *status);
struct node *node_add(struct share *share, uint64_t id);
void node_identify(struct share *share, struct node *node, const struct statx *status);
/* False, with nothing changed, if that would make a loop or a path that is too deep. */
bool node_place(struct share *share, struct node *node, struct node *parent, const char *name);
/* Its file is gone, so no lookup finds it again. */
void node_detach(struct share *share, struct node *node);
/* Call after any use. Frees the node if nothing refers to it. */
void node_release_if_unused(struct share *share, struct node *node);
/* Counts one lookup by the guest. `folder` is the parent's descriptor. */
int node_look_up(struct share *share, struct node *parent, int folder, const char *name,
		 struct statx *status, struct node **found);
uint64_t guest_inode(struct share *share, uint64_t device, uint64_t inode, uint64_t node_id);

bool handle_fits(const struct share *share, descriptor fd);
struct handle *handle_add(struct share *share, uint64_t id, struct node *node, int access,
			  descriptor fd);
void handle_close(struct share *share, struct handle *handle);

#endif
