/* SPDX-License-Identifier: MIT */
#include "vmm/attach.h"

#include <netinet/ether.h>
#include <unistd.h>

#include "devices/virtio/balloon.h"
#include "devices/virtio/console.h"
#include "devices/virtio/fs/share.h"
#include "devices/virtio/fs/virtiofsd.h"
#include "devices/virtio/net.h"
#include "devices/virtio/pci.h"
#include "devices/virtio/rng.h"

#define MAC_MULTICAST 0x01

static void attachment_free(gpointer opaque)
{
	struct attachment *attachment = opaque;

	if (attachment->in >= 0)
		close(attachment->in);
	if (attachment->out >= 0)
		close(attachment->out);
	g_free(attachment->path);
	g_free(attachment->name);
	g_free(attachment->id);
	g_free(attachment->node_name);
	g_free(attachment->file_node_name);
	g_array_unref(attachment->backing);
	g_strfreev(attachment->allowed_backing);
	g_free(attachment->mac);
	g_strfreev(attachment->forwards);
	g_free(attachment);
}

GPtrArray *attachments_new(void)
{
	return g_ptr_array_new_with_free_func(attachment_free);
}

static void clear_layer(gpointer opaque)
{
	const struct disk_layer *layer = opaque;

	g_free(layer->path);
	g_free(layer->node_name);
	g_free(layer->file_node_name);
}

void attachment_add_backing(struct attachment *disk, const struct disk_layer *layer)
{
	const struct disk_layer copy = { g_strdup(layer->path), layer->format,
					 g_strdup(layer->node_name),
					 g_strdup(layer->file_node_name) };

	g_array_append_val(disk->backing, copy);
}

struct attachment *attachments_add(GPtrArray *attachments, enum attachment_kind kind)
{
	struct attachment *attachment = g_new(struct attachment, 1);

	*attachment = (struct attachment){ .kind = kind, .in = -1, .out = -1, .tap = -1 };
	attachment->backing = g_array_new(FALSE, FALSE, sizeof(struct disk_layer));
	g_array_set_clear_func(attachment->backing, clear_layer);
	g_ptr_array_add(attachments, attachment);
	return attachment;
}

struct attachment *attachments_first(const struct machine *machine, enum attachment_kind kind)
{
	const GPtrArray *attachments = machine->config.attachments;

	for (guint i = 0; attachments && i < attachments->len; i++) {
		struct attachment *attachment = attachments->pdata[i];

		if (attachment->kind == kind)
			return attachment;
	}
	return NULL;
}

static struct net_link *open_link(const struct attachment *net, GError **error)
{
	if (net->kind == ATTACH_NET_USER)
		return net_user_new(net->forwards, error);
	return net->tap >= 0 ? net_tap_adopt(net->tap, error) : net_tap_new(net->name, error);
}

static struct virtio_device *open_net(const struct attachment *net, uint32_t slot, GError **error)
{
	struct ether_addr mac = { { 0x52, 0x54, 0x00, 0x12, 0x34, (uint8_t)slot } };

	if (net->mac && (!ether_aton_r(net->mac, &mac) || *mac.ether_addr_octet & MAC_MULTICAST)) {
		(void)fail_usage(error,
				 "mac=%s is not a unicast address; write it like 52:54:00:12:34:56",
				 net->mac);
		return NULL;
	}

	struct net_link *link = open_link(net, error);

	return link ? virtio_net_new(link, mac.ether_addr_octet) : NULL;
}

static struct virtio_device *open_device(struct machine *machine, struct attachment *attachment,
					 uint32_t slot, GError **error)
{
	switch (attachment->kind) {
	case ATTACH_DISK:
		return attachment_open_disk(machine, attachment, error);
	case ATTACH_SHARE:
		return share_new(attachment->path, attachment->name, attachment->read_only, error);
	case ATTACH_VIRTIOFSD:
		return virtiofsd_device_new(attachment->path, attachment->name, error);
	case ATTACH_NET_USER:
	case ATTACH_NET_TAP:
		return open_net(attachment, slot, error);
	case ATTACH_RNG:
		return virtio_rng_new();
	case ATTACH_PORT:
		return virtio_console_new();
	case ATTACH_BALLOON:
		return virtio_balloon_new(&(struct balloon_config){
			machine->memory.host, machine->config.memory_size,
			attachment->deflate_on_oom, attachment->free_page_reporting });
	}
	g_assert_not_reached();
}

static bool is_asked_for(const GPtrArray *attachments, uint32_t slot)
{
	for (guint i = 0; i < attachments->len; i++)
		if (((const struct attachment *)attachments->pdata[i])->slot == slot)
			return true;
	return false;
}

static bool choose_slot(const GPtrArray *attachments, const struct pci_bus *bus, uint32_t *slot,
			GError **error)
{
	if (*slot)
		return (*slot < PCI_SLOTS && !bus->slots[*slot]) ||
		       fail_usage(error, "PCI slot %u is not free; choose another from 1 to %d",
				  *slot, PCI_SLOTS - 1);
	while (++*slot < PCI_SLOTS)
		if (!bus->slots[*slot] && !is_asked_for(attachments, *slot))
			return true;
	return fail_usage(error, "there are too many devices; the limit is %d", PCI_SLOTS - 1);
}

static bool plug_device(struct machine *machine, struct pci_bus *bus, struct attachment *attachment,
			GError **error)
{
	uint32_t slot = attachment->slot;

	if (!choose_slot(machine->config.attachments, bus, &slot, error))
		return false;
	attachment->plugged_slot = slot;
	attachment->device = open_device(machine, attachment, slot, error);
	if (!attachment->device)
		return false;

	struct pci_function *function =
		virtio_pci_new(attachment->device, machine_dma(machine), &machine->device_lock);

	function->device.is_optional = attachment->is_optional;
	g_ptr_array_add(machine->devices, &function->device);
	if (machine->config.engine->assign_ioeventfd)
		virtio_pci_use_worker(function, machine_ioeventfds(machine));
	pci_plug(bus, slot, function);
	return true;
}

static bool plug(struct machine *machine, struct pci_bus *bus, struct attachment *attachment,
		 GError **error)
{
	const struct attachment *console = attachments_first(machine, ATTACH_PORT);

	if (attachment->kind != ATTACH_PORT)
		return plug_device(machine, bus, attachment, error);
	if (attachment == console && !plug_device(machine, bus, attachment, error))
		return false;
	attachment->device = console->device;
	if (!virtio_console_add_port(attachment->device, attachment->name ?: "", &attachment->in,
				     &attachment->out, error))
		return false;
	if (attachment->observer.opened)
		virtio_console_make_channel(attachment->device, attachment->observer);
	return true;
}

bool attachments_plug(struct machine *machine, struct pci_bus *bus, GError **error)
{
	const GPtrArray *attachments = machine->config.attachments;

	for (guint i = 0; attachments && i < attachments->len; i++)
		if (!plug(machine, bus, attachments->pdata[i], error))
			return false;
	return true;
}

bool attachments_lost_writes(const struct machine *machine)
{
	const GPtrArray *attachments = machine->config.attachments;

	for (guint i = 0; attachments && i < attachments->len; i++) {
		const struct attachment *attachment = attachments->pdata[i];

		if (attachment->kind == ATTACH_SHARE &&
		    share_device_lost_writes(attachment->device))
			return true;
	}
	return false;
}

void attachments_announce(struct machine *machine)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->device_lock);
	const GPtrArray *attachments = machine->config.attachments;

	for (guint i = 0; attachments && i < attachments->len; i++) {
		const struct attachment *attachment = attachments->pdata[i];

		if (attachment->kind == ATTACH_NET_TAP)
			virtio_net_announce(attachment->device);
	}
}
