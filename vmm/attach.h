/* SPDX-License-Identifier: MIT */
/* The devices that a user asks for. Each becomes a virtio device on the board's PCI bus. */
#ifndef VMM_ATTACH_H
#define VMM_ATTACH_H

#include "devices/disk/layer.h"
#include "devices/virtio/console.h"
#include "vmm/machine.h"

enum attachment_kind {
	ATTACH_DISK,
	ATTACH_SHARE,
	ATTACH_NET_USER,
	ATTACH_NET_TAP,
	ATTACH_RNG,
	ATTACH_PORT,
	ATTACH_BALLOON,
	ATTACH_VIRTIOFSD, /* a share that another process serves; `path` is its socket */
};

/* It owns its strings and descriptors, and outlives the machine. */
struct attachment {
	enum attachment_kind kind;
	uint32_t slot;	     /* 1 to 31; 0 takes the first that is free */
	uint32_t boot_index; /* firmware tries 1 first; 0 is no place in that order */
	char *path;	     /* a disk's image, or a share's folder */
	char *name;	  /* a disk's serial, a share's tag, a tap's interface or a port's name */
	bool read_only;	  /* a disk or a share */
	bool is_optional; /* a snapshot may lack it */
	char *id;	  /* libvirt's name for the device, such as virtio-disk0; or NULL */

	/* A disk's. */
	enum disk_format format;
	bool cdrom;   /* it is read-only, whatever `read_only` says */
	bool discard; /* the guest may give blocks back, and zero them without writing */
	char *node_name, *file_node_name; /* as in struct disk_layer */
	/*
	 * If `backing_is_known`, the files beneath the image are these and no others, whatever the
	 * headers say. If not, the headers name them, and `allowed_backing` permits them.
	 */
	bool backing_is_known;
	GArray *backing;	/* of struct disk_layer, from the top down */
	char **allowed_backing; /* files and folders; or NULL */

	/* A balloon's. */
	bool deflate_on_oom, free_page_reporting;

	char *mac;	 /* a network's, as text; NULL for one made from its slot */
	char **forwards; /* a user network's, each [tcp|udp]:[ADDRESS]:PORT-[ADDRESS]:PORT; or NULL
			  */

	/*
	 * A port's descriptors, each its own (dup one to use it twice), blocking or not; -1 for
	 * none. All ports share one console device, in the first one's slot.
	 * - `in` is read only while the guest has the port open and room for more.
	 * - `out` is closed once the guest has closed the port and all that it wrote is out.
	 * - At the end of `in`, or when `out` fails, the port hangs up: Linux then reads the end of
	 *   the file, polls POLLHUP and blocks writes. So give each direction of a pipe a port.
	 */
	int in, out;
	struct port_observer observer; /* makes it a channel, which outlasts the guest's close */
	int tap; /* a tap that is already open, for the device to take; or -1 */

	uint32_t plugged_slot;
	struct virtio_device *device; /* set while the machine lives */
};

/* An empty list for machine_config.attachments, which frees its elements. */
GPtrArray *attachments_new(void);
/* Appends one that has no descriptors and is otherwise zero. */
struct attachment *attachments_add(GPtrArray *attachments, enum attachment_kind kind);
/* Puts a file beneath those that the disk has. It copies the strings. */
void attachment_add_backing(struct attachment *disk, const struct disk_layer *layer);
/* Fills `backing` from the headers, unless it is known. Opening the disk does that too. */
bool attachment_find_backing(struct attachment *disk, GError **error);

/* The machine's first of that kind, or NULL. */
struct attachment *attachments_first(const struct machine *machine, enum attachment_kind kind);

/* From the main loop, whether or not the guest runs. The size is in bytes. */
bool attachment_grow_disk(struct machine *machine, const struct attachment *disk, uint64_t size,
			  GError **error);

/*
 * While paused: syncs every disk and drops its locks, so that another process may open the image;
 * or takes every disk again, and forgets what the host had cached. A disk that is already so is
 * left alone. After a failure some may have changed, so call the other before the guest goes on.
 */
bool attachments_release_disks(struct machine *machine, GError **error);
bool attachments_acquire_disks(struct machine *machine, GError **error);

/* After machine_run(): false if a disk's last writes may not have reached its image. */
bool attachments_finish_disks(struct machine *machine, GError **error);

/* Tells the networks on taps that the guest is here, and no longer where it ran before. */
void attachments_announce(struct machine *machine);

/* Whether a share has failed to keep data that a program in the guest had taken for written. */
bool attachments_lost_writes(const struct machine *machine);

/* For boards: opens the attachments and plugs them in. */
struct pci_bus;
bool attachments_plug(struct machine *machine, struct pci_bus *bus, GError **error);
/* For attach.c. */
struct virtio_device *attachment_open_disk(struct machine *machine, struct attachment *attachment,
					   GError **error);

#endif
