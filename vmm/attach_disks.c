/* SPDX-License-Identifier: MIT */
/* The disks among the attachments: opening them, growing them and handing them over. */
#include "devices/disk/chain.h"
#include "devices/virtio/block.h"
#include "vmm/attach.h"

bool attachment_find_backing(struct attachment *disk, GError **error)
{
	if (disk->backing_is_known)
		return true;
	g_array_set_size(disk->backing, 0);
	disk->backing_is_known = disk_find_backing(disk->path, disk->format, disk->allowed_backing,
						   disk->backing, error);
	return disk->backing_is_known;
}

static void stop_machine(void *machine, GError *error)
{
	machine_fail(machine, error);
}

struct virtio_device *attachment_open_disk(struct machine *machine, struct attachment *attachment,
					   GError **error)
{
	if (!attachment_find_backing(attachment, error))
		return NULL;

	g_autoptr(GArray) layers = g_array_new(FALSE, FALSE, sizeof(struct disk_layer));

	g_array_append_vals(
		layers,
		&(struct disk_layer){ .path = attachment->path, .format = attachment->format }, 1);
	g_array_append_vals(layers, attachment->backing->data, attachment->backing->len);

	const struct disk_config config = {
		.layers = (const void *)layers->data,
		.layer_count = layers->len,
		.read_only = attachment->read_only || attachment->cdrom,
		.starts_released = machine->config.disks_start_released,
		.lost = stop_machine,
		.opaque = machine,
	};
	struct disk *disk = disk_open(&config, error);

	return disk ? virtio_block_new(disk, attachment->name, attachment->discard) : NULL;
}

bool attachment_grow_disk(struct machine *machine, const struct attachment *disk, uint64_t size,
			  GError **error)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->device_lock);

	return virtio_block_grow(disk->device, size, error);
}

/* It goes on after a failure, and gives the first. */
static bool for_each_disk(struct machine *machine,
			  bool (*action)(struct virtio_device *device, GError **error),
			  GError **error)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->device_lock);
	const GPtrArray *attachments = machine->config.attachments;
	bool done = true;

	for (guint i = 0; attachments && i < attachments->len; i++) {
		const struct attachment *attachment = attachments->pdata[i];

		if (attachment->kind == ATTACH_DISK &&
		    !action(attachment->device, done ? error : NULL))
			done = false;
	}
	return done;
}

static bool release(struct virtio_device *device, GError **error)
{
	return disk_release(virtio_block_disk(device), error);
}

/* The host's kernel has all that was written to a raw image. */
static bool release_qcow2(struct virtio_device *device, GError **error)
{
	return virtio_block_disk(device)->files->format == DISK_FORMAT_RAW ||
	       release(device, error);
}

bool attachments_release_disks(struct machine *machine, GError **error)
{
	return for_each_disk(machine, release, error);
}

bool attachments_acquire_disks(struct machine *machine, GError **error)
{
	return for_each_disk(machine, virtio_block_acquire, error);
}

bool attachments_finish_disks(struct machine *machine, GError **error)
{
	return for_each_disk(machine, release_qcow2, error);
}
