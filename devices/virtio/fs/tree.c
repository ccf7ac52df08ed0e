/* SPDX-License-Identifier: MIT */
#include "devices/virtio/fs/tree.h"

#include <limits.h>
#include <string.h>

#define MAX_DEPTH (PATH_MAX / 2)

/* With MAX_INODE_RANGES, this leaves the top four bits for overlayfs to number its layers in. */
#define INODE_LOW_BITS 48
#define INODE_LOW_MASK ((UINT64_C(1) << INODE_LOW_BITS) - 1)

static guint hash_identity(const void *key)
{
	const struct identity *identity = key;

	return (guint)(identity->inode ^ identity->inode >> 32 ^ identity->device * 0x9e3779b1);
}

static gboolean equal_identities(const void *a, const void *b)
{
	return identity_equal(a, b);
}

static void free_node(void *data)
{
	struct node *node = data;

	g_slist_free(node->handles);
	g_free(node->name);
	g_free(node);
}

static void free_handle(void *data)
{
	struct handle *handle = data;

	descriptor_close(&handle->fd);
	g_free(handle);
}

void tree_init(struct share *share)
{
	share->nodes = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_node);
	share->nodes_by_identity = g_hash_table_new(hash_identity, equal_identities);
	share->handles = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_handle);
	share->inode_ranges = g_array_new(false, false, sizeof(struct inode_range));
	g_queue_init(&share->idle);
	share->last_id = FUSE_ROOT_ID;
	share->root = node_add(share, FUSE_ROOT_ID);
	node_identify(share, share->root, &share->root_status);
	/* Taking the first range keeps the host's numbers on the share's own file system. */
	guest_inode(share, share->root->identity.device, 0, FUSE_ROOT_ID);
}

void tree_clear(struct share *share)
{
	g_hash_table_unref(share->handles);
	g_hash_table_unref(share->nodes_by_identity);
	g_hash_table_unref(share->nodes);
	g_array_unref(share->inode_ranges);
	if (share->inode_order)
		g_hash_table_remove_all(share->inode_order);
}

struct node *node_by_id(const struct share *share, uint64_t id)
{
	return g_hash_table_lookup(share->nodes, &id);
}

struct node *node_by_status(const struct share *share, const struct statx *status)
{
	const struct identity identity = identity_of(status);

	return g_hash_table_lookup(share->nodes_by_identity, &identity);
}

struct node *node_add(struct share *share, uint64_t id)
{
	struct node *node = g_new0(struct node, 1);

	node->id = id;
	g_hash_table_insert(share->nodes, &node->id, node);
	return node;
}

void node_identify(struct share *share, struct node *node, const struct statx *status)
{
	node->identity = identity_of(status);
	node->birth = birth_of(status);
	g_hash_table_replace(share->nodes_by_identity, &node->identity, node);
}

static void forget_identity(struct share *share, struct node *node)
{
	if (g_hash_table_lookup(share->nodes_by_identity, &node->identity) == node)
		g_hash_table_remove(share->nodes_by_identity, &node->identity);
}

static bool is_unused(const struct share *share, const struct node *node)
{
	return node != share->root && !node->lookups && !node->children && !node->handles;
}

void node_release_if_unused(struct share *share, struct node *node)
{
	if (node->idle_link.data) {
		g_queue_unlink(&share->idle, &node->idle_link);
		node->idle_link.data = NULL;
	}
	if (node->lookups && !node->handles && !S_ISDIR(node->identity.type)) {
		node->idle_link.data = node;
		g_queue_push_tail_link(&share->idle, &node->idle_link);
	}
	while (node && is_unused(share, node)) {
		struct node *parent = node->parent;

		forget_identity(share, node);
		g_hash_table_remove(share->nodes, &node->id);
		if (parent)
			parent->children--;
		node = parent;
	}
}

static void set_parent(struct share *share, struct node *node, struct node *parent,
		       const char *name)
{
	struct node *old = node->parent;

	g_free(node->name);
	node->name = g_strdup(name);
	node->parent = parent;
	if (parent)
		parent->children++;
	if (old) {
		old->children--;
		node_release_if_unused(share, old);
	}
}

bool node_place(struct share *share, struct node *node, struct node *parent, const char *name)
{
	uint32_t depth = 0;

	if (node == share->root)
		return false;
	for (const struct node *above = parent; above; above = above->parent)
		if (above == node || ++depth > MAX_DEPTH)
			return false;
	set_parent(share, node, parent, name);
	return true;
}

void node_detach(struct share *share, struct node *node)
{
	forget_identity(share, node);
	set_parent(share, node, NULL, NULL);
}

/* The guest gets ESTALE for a node that was dropped, and looks it up again. */
static bool make_room(struct share *share)
{
	if (g_hash_table_size(share->nodes) < share->max_nodes)
		return true;

	struct node *oldest = g_queue_peek_head(&share->idle);

	if (!oldest)
		return false;
	oldest->lookups = 0;
	node_release_if_unused(share, oldest);
	return true;
}

/* It may be there already, have moved there, or have given its inode number to a new file. */
static bool follow(struct share *share, struct node *node, struct node *parent, const char *name,
		   const struct statx *status)
{
	if (node->parent == parent && strcmp(node->name, name) == 0)
		return true;
	return node->birth == birth_of(status) && node_place(share, node, parent, name);
}

int node_look_up(struct share *share, struct node *parent, int folder, const char *name,
		 struct statx *status, struct node **found)
{
	g_auto(descriptor) fd = open_beneath(folder, name, O_PATH, 0);
	const int result = fd < 0 ? fd : stat_descriptor(fd, status);

	if (result < 0)
		return result;

	const struct identity identity = identity_of(status);
	const bool hidden = must_hide(share, fd, &identity);
	struct node *node = node_by_status(share, status);

	if (hidden && !S_ISDIR(identity.type))
		return -ENOENT;
	if (!node || !follow(share, node, parent, name, status)) {
		if (node)
			node_detach(share, node);
		if (!make_room(share))
			return -ENFILE;
		node = node_add(share, ++share->last_id);
		node_identify(share, node, status);
		set_parent(share, node, parent, name);
	}
	node->hidden = hidden;
	node->birth = birth_of(status);
	node->lookups++;
	node_release_if_unused(share, node);
	*found = node;
	return 0;
}

/* The guest sees one device, so each of the host's needs its own range of inode numbers. */
/* Once the table is full, new files keep their numbers, with a bit that no place in it has. */
static uint64_t number_in_order(struct share *share, uint64_t inode)
{
	GHashTable *order = share->inode_order;
	guint number = GPOINTER_TO_UINT(g_hash_table_lookup(order, &inode));

	if (number)
		return number;
	if (g_hash_table_size(order) >= share->max_nodes)
		return inode | UINT64_C(1) << 63;
	number = g_hash_table_size(order) + 1;
	g_hash_table_insert(order, g_memdup2(&inode, sizeof(inode)), GUINT_TO_POINTER(number));
	return number;
}

uint64_t guest_inode(struct share *share, uint64_t device, uint64_t inode, uint64_t node_id)
{
	const struct inode_range wanted = { device, inode >> INODE_LOW_BITS };
	GArray *ranges = share->inode_ranges;
	uint64_t index = 0;

	while (index < ranges->len && memcmp(&g_array_index(ranges, struct inode_range, index),
					     &wanted, sizeof(wanted)) != 0)
		index++;
	if (index == MAX_INODE_RANGES)
		inode = node_id;
	else if (index == ranges->len)
		g_array_append_val(ranges, wanted);
	inode = index << INODE_LOW_BITS | (inode & INODE_LOW_MASK);
	return share->inode_order ? number_in_order(share, inode) : inode;
}

/* The kernel gives out the lowest free number, so this bounds all shares together. */
bool handle_fits(const struct share *share, descriptor fd)
{
	return fd < share->descriptor_limit &&
	       g_hash_table_size(share->handles) < share->max_handles;
}

struct handle *handle_add(struct share *share, uint64_t id, struct node *node, int access,
			  descriptor fd)
{
	struct handle *handle = g_new(struct handle, 1);

	*handle = (struct handle){ .id = id, .node = node, .access = access, .fd = fd };
	g_hash_table_insert(share->handles, &handle->id, handle);
	node->handles = g_slist_prepend(node->handles, handle);
	node_release_if_unused(share, node);
	return handle;
}

void handle_close(struct share *share, struct handle *handle)
{
	struct node *node = handle->node;

	node->handles = g_slist_remove(node->handles, handle);
	g_hash_table_remove(share->handles, &handle->id);
	node_release_if_unused(share, node);
}
