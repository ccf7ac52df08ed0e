/* SPDX-License-Identifier: MIT */
/* QEMU's block nodes, and the drives that stand on them. libvirt names each file of a chain. */
#include "tools/pmuvm/libvirt/parser.h"
#include "tools/pmuvm/libvirt/refusals.h"

static bool take_file_node(struct block_node *node, GHashTable *settings, GError **error)
{
	node->layer.path = settings_take(settings, "filename");
	node->layer.format = DISK_FORMAT_RAW;
	node->layer.file_node_name = node->layer.node_name;
	if (!node->layer.path || g_str_has_prefix(node->layer.path, "/dev/fdset/"))
		return fail_usage(error, "a disk needs a path; remove 'fdgroup' from its <source>");
	return true;
}

static bool take_format_node(const struct parser *parser, struct block_node *node,
			     enum disk_format format, GHashTable *settings, GError **error)
{
	const char *backing = settings_take(settings, "backing") ?: "null";
	const struct block_node *file =
		find_block_node(parser, settings_take(settings, "file"), error);

	if (!file)
		return false;
	if (g_hash_table_contains(settings, "encrypt.format"))
		return fail_usage(
			error,
			"encrypted images are not supported; decrypt %s with 'qemu-img convert'",
			file->layer.path);
	node->layer.path = file->layer.path;
	node->layer.format = format;
	node->layer.file_node_name = file->layer.node_name;
	if (g_str_equal(backing, "null"))
		return true;
	node->backing = find_block_node(parser, backing, error);
	return node->backing;
}

bool take_blockdev(struct parser *parser, GHashTable *settings, GError **error)
{
	const char *driver = settings_take(settings, "driver") ?: "";
	struct block_node node = {
		.layer.node_name = settings_take(settings, "node-name") ?: keep(parser, ""),
		.read_only = settings_take_flag(settings, "read-only"),
		.discard = g_strcmp0(settings_take(settings, "discard"), "unmap") == 0,
	};
	const bool is_file = matches_any("file host_device host_cdrom", driver);

	if (!is_file && !matches_any("raw qcow2", driver))
		return check_not_lacking(driver, error) &&
		       fail_usage(
			       error,
			       "a disk of type '%s' is not supported; make a local one with 'qemu-img convert -O qcow2'",
			       driver);
	if (g_hash_table_contains(parser->block_nodes, node.layer.node_name))
		return fail_usage(error, "two -blockdev have the name '%s'", node.layer.node_name);
	if (is_file ? !take_file_node(&node, settings, error) :
		      !take_format_node(parser, &node,
					g_str_equal(driver, "raw") ? DISK_FORMAT_RAW :
								     DISK_FORMAT_QCOW2,
					settings, error))
		return false;
	if (settings_take_flag(settings, "cache.direct"))
		leave_out(parser, "bypassing the host's page cache");
	if (settings_take(settings, "aio"))
		leave_out(parser, "the disk's I/O mode");
	if (settings_take(settings, "detect-zeroes"))
		leave_out(parser, "detecting zeroes that are written to a disk");
	g_hash_table_insert(parser->block_nodes, node.layer.node_name,
			    g_memdup2(&node, sizeof(node)));
	return true;
}

const struct block_node *find_block_node(const struct parser *parser, const char *name,
					 GError **error)
{
	const struct block_node *node = g_hash_table_lookup(parser->block_nodes, name ?: "");

	if (!node)
		(void)fail_usage(error, "no -blockdev has the name '%s'", name ?: "");
	return node;
}

static bool insert_medium(struct parser *parser, struct attachment *disk, GHashTable *settings,
			  GError **error)
{
	const struct block_node *node =
		find_block_node(parser, settings_take(settings, "drive"), error);
	guint64 bootindex = 0;

	if (!node)
		return false;
	g_ascii_string_to_unsigned(settings_take(settings, "bootindex") ?: "", 10, 0, UINT32_MAX,
				   &bootindex, NULL);
	disk->boot_index = (uint32_t)bootindex;
	disk->name = g_strdup(settings_take(settings, "serial"));
	disk->path = g_strdup(node->layer.path);
	disk->format = node->layer.format;
	disk->node_name = g_strdup(node->layer.node_name);
	disk->file_node_name = g_strdup(node->layer.file_node_name);
	disk->read_only = node->read_only || disk->cdrom;
	disk->discard = node->discard;
	disk->backing_is_known = true;
	while ((node = node->backing))
		attachment_add_backing(disk, &node->layer);
	return true;
}

bool take_disk(struct parser *parser, GHashTable *settings, GError **error)
{
	if (!g_str_equal(settings_take(settings, "num-queues") ?: "1", "1"))
		leave_out(parser, "all but one of a disk's queues");
	return insert_medium(parser, attach_in_order(parser, settings, ATTACH_DISK), settings,
			     error);
}

/* It comes after the disks, which so keep their names in the guest. */
bool take_cd_drive(struct parser *parser, GHashTable *settings, GError **error)
{
	if (!g_hash_table_contains(settings, "drive")) {
		leave_out(parser, "an empty CD drive");
		return true;
	}

	struct attachment *disk = attach_last(parser, settings, ATTACH_DISK);

	disk->cdrom = true;
	leave_out(parser, "a CD's drive (the CD is a read-only virtio disk)");
	return insert_medium(parser, disk, settings, error);
}
