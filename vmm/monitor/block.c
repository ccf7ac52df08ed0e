/* SPDX-License-Identifier: MIT */
/* The QMP commands that describe and grow disks, with the members that libvirt reads. */
#include "devices/virtio/block.h"

#include "vmm/attach.h"
#include "vmm/monitor/internal.h"

/* A disk, and the names that QEMU would know it by. */
struct drive {
	const struct attachment *attachment;
	const struct disk *disk;
	char name[24]; /* disk0, cdrom0; empty if libvirt has named it */
};

static GArray *list_drives(const struct machine *machine)
{
	const GPtrArray *attachments = machine->config.attachments;
	GArray *drives = g_array_new(FALSE, FALSE, sizeof(struct drive));
	uint32_t counts[2] = { 0 };

	for (guint i = 0; attachments && i < attachments->len; i++) {
		struct drive drive = { .attachment = attachments->pdata[i] };
		const bool cdrom = drive.attachment->cdrom;

		if (drive.attachment->kind != ATTACH_DISK)
			continue;
		drive.disk = virtio_block_disk(drive.attachment->device);
		if (!drive.attachment->id)
			g_snprintf(drive.name, sizeof(drive.name), "%s%u", cdrom ? "cdrom" : "disk",
				   counts[cdrom]++);
		g_array_append_val(drives, drive);
	}
	return drives;
}

/* A path need not be UTF-8, but JSON must. */
static json_t *text(const char *bytes)
{
	g_autofree char *valid = g_utf8_make_valid(bytes, -1);

	return json_string(valid);
}

/* Each file is two nodes: its format, on top of the file itself. NULL if that one has no name. */
static char *node_name(const struct drive *drive, uint32_t depth, bool of_file)
{
	const struct attachment *top = drive->attachment;
	const struct disk_layer names =
		depth ? g_array_index(top->backing, struct disk_layer, depth - 1) :
			(struct disk_layer){ .node_name = top->node_name,
					     .file_node_name = top->file_node_name };

	if (of_file)
		return g_strcmp0(names.file_node_name, names.node_name) == 0 ?
			       NULL :
			       g_strdup(names.file_node_name);
	if (names.node_name || names.file_node_name)
		return g_strdup(names.node_name ?: names.file_node_name);
	return g_strdup_printf("%s-%u", top->id ?: drive->name, depth);
}

static json_t *device_path(const struct drive *drive)
{
	const char *id = drive->attachment->id ?: drive->name;
	g_autofree char *path =
		drive->attachment->cdrom ?
			g_strdup(id) :
			g_strdup_printf("/machine/peripheral/%s/virtio-backend", id);

	return text(path);
}

static json_t *describe_node(const struct drive *drive, uint32_t depth, bool of_file)
{
	const struct disk_file *file = &drive->disk->files[depth];
	const char *driver = of_file ? (file->is_device ? "host_device" : "file") :
			     file->format == DISK_FORMAT_RAW ? "raw" :
							       "qcow2";
	const uint32_t beneath = of_file ? 0 : drive->disk->file_count - depth - 1;
	g_autofree char *name = node_name(drive, depth, of_file);

	if (!name)
		return NULL;
	return json_pack("{so so ss sb sb si so* si s{so ss sI sI}}", "node-name", text(name),
			 "file", text(file->path), "drv", driver, "ro",
			 depth || drive->disk->read_only, "encrypted", false, "backing_file_depth",
			 beneath, "backing_file", beneath ? text(file[1].path) : NULL,
			 "write_threshold", 0, "image", "filename", text(file->path), "format",
			 driver, "virtual-size",
			 (json_int_t)(of_file ? disk_file_length(file) : file->size), "actual-size",
			 (json_int_t)disk_file_allocation(file));
}

static json_t *query_block(const struct qmp_call *call, GError **error)
{
	g_autoptr(GArray) drives = list_drives(call->machine);
	json_t *list = json_array();

	for (guint i = 0; i < drives->len; i++) {
		const struct drive *drive = &g_array_index(drives, struct drive, i);
		const bool cdrom = drive->attachment->cdrom;

		json_array_append_new(
			list, json_pack("{ss so ss sb sb so* so}", "device", drive->name, "qdev",
					device_path(drive), "type", "unknown", "removable", cdrom,
					"locked", cdrom, "tray_open", cdrom ? json_false() : NULL,
					"inserted", describe_node(drive, 0, false)));
	}
	return list;
}

static json_t *query_nodes(const struct qmp_call *call, GError **error)
{
	g_autoptr(GArray) drives = list_drives(call->machine);
	json_t *list = json_array();

	for (guint i = 0; i < drives->len; i++) {
		const struct drive *drive = &g_array_index(drives, struct drive, i);

		for (uint32_t depth = 0; depth < drive->disk->file_count; depth++) {
			json_array_append_new(list, describe_node(drive, depth, false));
			json_array_append_new(list, describe_node(drive, depth, true));
		}
	}
	return list;
}

static void set_count(json_t *object, const char *prefix, const char *operation, const char *unit,
		      uint64_t count)
{
	g_autofree char *key = g_strconcat(prefix, operation, "_", unit, NULL);

	json_object_set_new(object, key, json_integer((json_int_t)count));
}

static json_t *describe_statistics(const struct drive *drive)
{
	static const char *const names[BLOCK_OPERATIONS] = { "rd", "wr", "flush", "unmap" };
	const struct block_statistics statistics =
		virtio_block_statistics(drive->attachment->device);
	json_t *counts =
		json_pack("{sI}", "wr_highest_offset", (json_int_t)statistics.highest_written);

	for (uint32_t i = 0; i < BLOCK_OPERATIONS; i++) {
		if (i != BLOCK_FLUSH)
			set_count(counts, "", names[i], "bytes", statistics.of[i].bytes);
		set_count(counts, "", names[i], "operations", statistics.of[i].done);
		set_count(counts, "", names[i], "total_time_ns", statistics.of[i].host_ns);
		set_count(counts, "failed_", names[i], "operations", statistics.of[i].failed);
	}
	return counts;
}

/* Requests are counted where the guest makes them, so the nodes beneath a disk are not listed. */
static json_t *query_statistics(const struct qmp_call *call, GError **error)
{
	g_autoptr(GArray) drives = list_drives(call->machine);
	json_t *list = json_array();

	for (guint i = 0; i < drives->len; i++) {
		const struct drive *drive = &g_array_index(drives, struct drive, i);
		g_autofree char *node = node_name(drive, 0, false);

		json_array_append_new(list,
				      json_pack("{ss so so so}", "device", drive->name, "qdev",
						device_path(drive), "node-name", text(node),
						"stats", describe_statistics(drive)));
	}
	return list;
}

static json_t *resize(const struct qmp_call *call, GError **error)
{
	g_autoptr(GArray) drives = list_drives(call->machine);
	const char *device = NULL;
	const char *node = NULL;
	json_int_t size;

	if (!qmp_unpack(call, error, "{s?s s?s sI}", "device", &device, "node-name", &node, "size",
			&size))
		return NULL;
	for (guint i = 0; i < drives->len; i++) {
		const struct drive *drive = &g_array_index(drives, struct drive, i);
		g_autofree char *top = node_name(drive, 0, false);

		if (g_strcmp0(device, drive->attachment->id ?: drive->name) == 0 ||
		    g_strcmp0(node, top) == 0) {
			attachment_grow_disk(call->machine, drive->attachment,
					     (uint64_t)MAX(size, 0), error);
			return NULL;
		}
	}
	(void)fail(error,
		   "no disk has the name '%.100s'; take a device or a node-name from query-block",
		   device	?:
			   node ?:
				  "");
	return NULL;
}

const struct qmp_command qmp_block_commands[] = {
	{ "query-block", query_block },
	{ "query-blockstats", query_statistics },
	{ "query-named-block-nodes", query_nodes },
	{ "block_resize", resize },
	{ 0 },
};
