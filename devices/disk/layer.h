/* SPDX-License-Identifier: MIT */
/* One file of a disk: its image, or a backing file beneath that. */
#ifndef DEVICES_DISK_LAYER_H
#define DEVICES_DISK_LAYER_H

enum disk_format {
	DISK_FORMAT_UNSTATED, /* the file's name decides */
	DISK_FORMAT_RAW,
	DISK_FORMAT_QCOW2,
};

struct disk_layer {
	char *path;
	enum disk_format format;
	char *node_name, *file_node_name; /* what libvirt calls the image and its file; or NULL */
};

#endif
