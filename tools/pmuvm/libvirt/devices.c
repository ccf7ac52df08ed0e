/* SPDX-License-Identifier: MIT */
/* QEMU's devices. libvirt defines each one's host end before the device that names it. */
#include <stdlib.h>
#include <string.h>

#include "tools/pmuvm/libvirt/parser.h"
#include "tools/pmuvm/libvirt/refusals.h"

#define PCI_FUNCTIONS 8
#define PCI_DEVICES   32

/*
 * pmuvm has one bus. A device on libvirt's root bus keeps its slot, and the others take free ones
 * in the order of their addresses, so that the guest names its disks as it would under QEMU.
 */
struct attachment *attach_in_order(struct parser *parser, GHashTable *settings,
				   enum attachment_kind kind)
{
	GPtrArray *attachments = parser->request->options.devices.attachments;
	const char *dot = strchr(settings_take(settings, "bus") ?: "", '.');
	const uint16_t bus = dot ? (uint16_t)strtoul(dot + 1, NULL, 10) : 0;
	char *rest;
	const uint8_t slot = (uint8_t)strtoul(settings_take(settings, "addr") ?: "0", &rest, 16);
	const uint8_t function = *rest ? (uint8_t)strtoul(rest + 1, NULL, 16) : 0;
	const uint32_t address = (bus * PCI_DEVICES + slot) * PCI_FUNCTIONS + function;
	struct attachment *attachment = attachments_add(attachments, kind);
	guint place = parser->addresses->len;

	while (place && g_array_index(parser->addresses, uint32_t, place - 1) > address)
		place--;
	g_array_insert_val(parser->addresses, place, address);
	g_ptr_array_insert(attachments, (gint)place,
			   g_ptr_array_steal_index(attachments, attachments->len - 1));
	attachment->id = g_strdup(settings_take(settings, "id"));
	attachment->slot = bus || function ? 0 : slot;
	return attachment;
}

/*
 * It takes a slot that is left over, and so moves no disk or network card. A domain that was saved
 * while pmuvm left such devices out is restored without them.
 */
struct attachment *attach_last(struct parser *parser, GHashTable *settings,
			       enum attachment_kind kind)
{
	struct attachment *attachment =
		attachments_add(parser->request->options.devices.attachments, kind);

	attachment->id = g_strdup(settings_take(settings, "id"));
	attachment->is_optional = true;
	return attachment;
}

/* The list's descriptors are separated by colons. Unless `first` is NULL, it gets the first. */
static bool take_fds(struct parser *parser, const char *list, int *first, GError **error)
{
	g_auto(GStrv) words = g_strsplit(list ?: "", ":", 0);

	for (char **word = words; *word; word++) {
		int fd;

		if (!parse_fd(*word, &fd, error))
			return false;
		if (first && word == words)
			*first = fd;
		else
			g_array_append_val(parser->request->unused_fds, fd);
	}
	return true;
}

/* Closing a tap's other queues makes the host send every frame to the first. */
static bool take_tap(struct parser *parser, GHashTable *settings, GError **error)
{
	const char *queues = settings_take(settings, "fds");
	const char *vhost =
		settings_take(settings, "vhostfd") ?: settings_take(settings, "vhostfds");
	int fd = -1;

	if (queues)
		leave_out(parser, "all but one of a network card's queues");
	if (settings_take_flag(settings, "vhost"))
		leave_out(parser, "vhost-net (pmuvm carries the frames itself)");
	if (!take_fds(parser, queues ?: settings_take(settings, "fd"), &fd, error) ||
	    !take_fds(parser, vhost, NULL, error))
		return false;
	g_hash_table_insert(parser->taps, settings_take(settings, "id") ?: keep(parser, ""),
			    GINT_TO_POINTER(fd));
	return fd >= 0 || fail_usage(error, "a tap needs fd=");
}

bool take_netdev(struct parser *parser, GHashTable *settings, GError **error)
{
	const char *type = settings_take(settings, "type") ?: "";

	if (g_str_equal(type, "tap"))
		return take_tap(parser, settings, error);
	return g_str_equal(type, "user") ||
	       fail_usage(
		       error,
		       "a '%s' network is not supported; use an <interface> of type network, bridge, ethernet or user",
		       type);
}

static bool take_network_card(struct parser *parser, GHashTable *settings, GError **error)
{
	gpointer fd;
	const bool is_tap = g_hash_table_lookup_extended(
		parser->taps, settings_take(settings, "netdev") ?: "", NULL, &fd);
	struct attachment *card =
		attach_in_order(parser, settings, is_tap ? ATTACH_NET_TAP : ATTACH_NET_USER);

	card->mac = g_strdup(settings_take(settings, "mac"));
	card->tap = is_tap ? GPOINTER_TO_INT(fd) : -1;
	if (settings_take(settings, "bootindex"))
		leave_out(parser, "booting from the network");
	return true;
}

static bool take_rng(struct parser *parser, GHashTable *settings, GError **error)
{
	attach_in_order(parser, settings, ATTACH_RNG);
	return true;
}

static bool take_balloon(struct parser *parser, GHashTable *settings, GError **error)
{
	struct attachment *balloon = attach_last(parser, settings, ATTACH_BALLOON);

	balloon->deflate_on_oom = settings_take_flag(settings, "deflate-on-oom");
	balloon->free_page_reporting = settings_take_flag(settings, "free-page-reporting");
	parser->request->balloon_type = parser->driver;
	return true;
}

static bool take_channel(struct parser *parser, GHashTable *settings, GError **error)
{
	struct chardev *chardev = find_chardev(parser, settings, error);

	if (!chardev)
		return false;
	chardev->port_device = attach_last(parser, settings, ATTACH_PORT);
	chardev->port_device->name = g_strdup(settings_take(settings, "name"));
	return true;
}

static bool take_virtiofs(struct parser *parser, GHashTable *settings, GError **error)
{
	const struct chardev *socket = find_chardev(parser, settings, error);

	if (!socket)
		return false;
	if (socket->kind != CHARDEV_SOCKET || socket->listens || !socket->file.path)
		return fail_usage(error, "virtiofs needs the path of virtiofsd's socket");

	struct attachment *share = attach_in_order(parser, settings, ATTACH_VIRTIOFSD);

	share->path = g_strdup(socket->file.path);
	share->name = g_strdup(settings_take(settings, "tag") ?: "");
	return true;
}

#define ANY_DEVICE "id=* multifunction=* bus=* addr=* "
/* These tune QEMU, or turn off what pmuvm does not have. */
#define ANY_VIRTIO ANY_DEVICE "ioeventfd=* event_idx=* queue-size=* packed=off "
#define ANY_DRIVE  "write-cache=on werror=report rerror=report "

/* A virtio device's name may go on with -transitional or -non-transitional. */
static const struct rule devices[] = {
	{ "isa-serial", take_serial, ANY_DEVICE "index=0", NULL, NULL },
	{ "virtio-blk-pci*", take_disk, ANY_VIRTIO ANY_DRIVE "scsi=off *_block_size=512", NULL,
	  NULL },
	{ "ide-cd scsi-cd", take_cd_drive,
	  ANY_DEVICE ANY_DRIVE "unit=* channel=* scsi-id=* lun=* device_id=* bootindex=*", NULL,
	  NULL },
	{ "virtio-net-pci*", take_network_card,
	  ANY_VIRTIO "mq=* vectors=* tx=* ?x_queue_size=* host_mtu=1500 rombar=* romfile= *=off",
	  NULL, NULL },
	{ "virtio-rng-pci*", take_rng, ANY_VIRTIO "rng=*", NULL, NULL },
	{ "virtio-balloon-pci*", take_balloon, ANY_VIRTIO, NULL, NULL },
	{ "virtio-serial-pci*", NULL, ANY_VIRTIO "max_ports=* vectors=*", NULL, NULL },
	{ "virtserialport", take_channel, ANY_DEVICE "nr=*", NULL, NULL },
	{ "vhost-user-fs-pci", take_virtiofs, ANY_VIRTIO, NULL, NULL },
	/* What libvirt and virt-install add by themselves. */
	{ "pcie-root-port ioh3420 pci-bridge pcie-pci-bridge i82801b11-bridge x3130-upstream "
	  "xio3130-downstream",
	  NULL, "*", "PCI root ports and bridges (all devices are on one bus)", NULL },
	{ "piix?-usb-uhci ich9-usb-* usb-ehci pci-ohci qemu-xhci nec-usb-xhci", NULL, "*",
	  "USB controllers", NULL },
	{ "ahci virtio-scsi-pci* lsi lsi53c895a megasas mptsas1068 pvscsi", NULL, "*",
	  "SATA and SCSI controllers", NULL },
};

bool take_device(struct parser *parser, GHashTable *settings, GError **error)
{
	const char *driver = settings_take(settings, "driver") ?: "";

	parser->driver = driver;
	for (size_t i = 0; i < G_N_ELEMENTS(devices); i++)
		if (matches_any(devices[i].names, driver))
			return rule_apply(&devices[i], parser, driver, settings, error);
	return check_not_lacking(driver, error) &&
	       fail_usage(error, "the device '%s' is not supported; remove it from the domain",
			  driver);
}
