/* SPDX-License-Identifier: MIT */
/* A guest's driver for the unit tests. It reaches devices only through PCI and its RAM. */
#ifndef TESTS_UNIT_VIRTIO_DRIVER_H
#define TESTS_UNIT_VIRTIO_DRIVER_H

#include <linux/virtio_config.h>
#include <linux/virtio_pci.h>
#include <linux/virtio_ring.h>

#include "devices/virtio/pci.h"
#include "tests/unit/unit.h"

#ifndef RAM_SIZE
#define RAM_SIZE 0x1000000
#endif
#define RING_SIZE  8
#define RING_AREA  0x400 /* a queue's, from address 0 on */
#define DATA	   0x100000
#define PCI_WINDOW 0xc0000000
#define PCI_LINES  2

struct bench {
	uint8_t *ram;
	uint8_t *reported; /* not 0 for each byte of RAM that a device said it wrote */
	GMutex lock;
	struct pci_bus *bus;
	struct device *ecam;
	bool lines[PCI_LINES];
};

struct driver {
	struct bench *bench;
	uint32_t slot;
	struct device *function;
};

struct ring {
	struct vring_desc descriptors[RING_SIZE];
	uint16_t available_flags, available_index, available[RING_SIZE];
	uint16_t used_flags, used_index;
	struct vring_used_elem used[RING_SIZE];
};

struct bench *bench_new(void);
void bench_free(struct bench *bench);
struct driver bench_plug(struct bench *bench, uint32_t slot, struct virtio_device *device);
/* It offers discards, and has the serial "serial". */
struct virtio_device *raw_disk_new(const char *path, bool read_only);

uint64_t config_read(const struct driver *driver, uint32_t offset, uint32_t size);
void config_write(const struct driver *driver, uint32_t offset, uint32_t size, uint64_t value);
uint64_t bar_read(const struct driver *driver, uint32_t offset, uint32_t size);
void bar_write(const struct driver *driver, uint32_t offset, uint32_t size, uint64_t value);

/* Starting is these two. The first resets, takes every feature and lays out every queue. */
void driver_prepare(const struct driver *driver);
void driver_go(const struct driver *driver);
bool driver_stopped(const struct driver *driver);

struct ring *driver_ring(const struct driver *driver, uint32_t queue);
/* Offers the chain that starts at a descriptor, and notifies. */
void driver_submit(const struct driver *driver, uint32_t queue, uint16_t head);
/* The same for one buffer. */
void driver_offer(const struct driver *driver, uint32_t queue, uint64_t address, uint32_t size,
		  uint16_t flags);
const struct vring_used_elem *last_used(const struct ring *ring);

#endif
