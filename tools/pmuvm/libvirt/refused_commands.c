/* SPDX-License-Identifier: MIT */
/* The QMP commands by which libvirt begins what pmuvm cannot do. It shows the user each error. */
#include "tools/pmuvm/libvirt/queries.h"

#define REFUSAL(name, text)                                              \
	static json_t *name(const struct qmp_call *call, GError **error) \
	{                                                                \
		(void)fail(error, text);                                 \
		return NULL;                                             \
	}

REFUSAL(refuse_hotplug, "pmuvm has no hotplug; change the domain with --config, and restart it")
REFUSAL(refuse_new_image,
	"pmuvm has no hotplug, disk snapshots, backups, block jobs or <transient> disks; work on the disks while the domain is off")
REFUSAL(refuse_change_of_cd,
	"pmuvm cannot change a CD; change the domain with --config, and restart it")
REFUSAL(refuse_snapshot,
	"pmuvm has no snapshots inside an image, and no human monitor; use virsh save, or shut the domain down first")
REFUSAL(refuse_throttle, "pmuvm cannot throttle a disk; remove <iotune>")
REFUSAL(refuse_link, "pmuvm cannot unplug a network's cable; remove <link>, or set the tap down")
REFUSAL(refuse_screen, "pmuvm has no screen or keyboard; use virsh console")
REFUSAL(refuse_nmi, "pmuvm cannot inject an NMI; use the guest's /proc/sysrq-trigger")
REFUSAL(refuse_threshold, "pmuvm has no write threshold; poll virsh domblkinfo")
REFUSAL(refuse_wakeup, "pmuvm never suspends a guest to RAM; for a paused one, use virsh resume")
REFUSAL(refuse_dump, "pmuvm cannot dump a guest's memory; use virsh save")

const struct qmp_command refused_commands[] = {
	{ "device_add", refuse_hotplug },
	{ "device_del", refuse_hotplug },
	{ "netdev_add", refuse_hotplug },
	{ "chardev-add", refuse_hotplug },
	{ "object-add", refuse_hotplug },
	{ "add-fd", refuse_hotplug },
	{ "blockdev-add", refuse_new_image },
	{ "blockdev-mirror", refuse_new_image },
	{ "block-commit", refuse_new_image },
	{ "block-stream", refuse_new_image },
	{ "transaction", refuse_new_image },
	{ "blockdev-open-tray", refuse_change_of_cd },
	{ "blockdev-remove-medium", refuse_change_of_cd },
	{ "human-monitor-command", refuse_snapshot },
	{ "snapshot-save", refuse_snapshot },
	{ "block_set_io_throttle", refuse_throttle },
	{ "set_link", refuse_link },
	{ "screendump", refuse_screen },
	{ "query-display-options", refuse_screen },
	{ "send-key", refuse_screen },
	{ "inject-nmi", refuse_nmi },
	{ "block-set-write-threshold", refuse_threshold },
	{ "system_wakeup", refuse_wakeup },
	{ "dump-guest-memory", refuse_dump },
	{ "memsave", refuse_dump },
	{ "pmemsave", refuse_dump },
	{ 0 },
};
