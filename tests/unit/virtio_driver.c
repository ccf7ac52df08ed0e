/* SPDX-License-Identifier: MIT */
#include "tests/unit/virtio_driver.h"

#include <linux/pci_regs.h>

#include "devices/virtio/block.h"

#define QUEUES_PER_SLOT 8

static void *map(void *bench, uint64_t address, uint64_t size)
{
	return address < RAM_SIZE && size <= RAM_SIZE - address ?
		       ((struct bench *)bench)->ram + address :
		       NULL;
}

static void written(void *bench, uint64_t address, uint64_t size)
{
	g_assert(map(bench, address, size));
	memset(((struct bench *)bench)->reported + address, 1, size);
}

static void set_line(void *bench, uint32_t number, bool level)
{
	((struct bench *)bench)->lines[number] = level;
}

struct bench *bench_new(void)
{
	struct bench *bench = g_new0(struct bench, 1);

	bench->ram = g_malloc0(RAM_SIZE);
	bench->reported = g_malloc0(RAM_SIZE);
	bench->bus = pci_bus_new(PCI_WINDOW, (struct irq_line){ set_line, bench, 0 }, PCI_LINES);
	bench->ecam = pci_ecam_new(bench->bus);
	return bench;
}

void bench_free(struct bench *bench)
{
	for (uint32_t slot = 1; slot < PCI_SLOTS; slot++) {
		struct pci_function *function = bench->bus->slots[slot];

		if (function)
			function->device.ops->destroy(&function->device);
		g_free(function);
	}
	g_free(bench->ecam);
	g_free(bench->bus);
	g_free(bench->reported);
	g_free(bench->ram);
	g_free(bench);
}

struct driver bench_plug(struct bench *bench, uint32_t slot, struct virtio_device *device)
{
	struct pci_function *function =
		virtio_pci_new(device, (struct dma){ map, written, bench }, &bench->lock);

	pci_plug(bench->bus, slot, function);
	function->device.ops->reset(&function->device);
	return (struct driver){ bench, slot, &function->device };
}

uint64_t config_read(const struct driver *driver, uint32_t offset, uint32_t size)
{
	return driver->bench->ecam->ops->read(driver->bench->ecam, driver->slot << 15 | offset,
					      size);
}

void config_write(const struct driver *driver, uint32_t offset, uint32_t size, uint64_t value)
{
	driver->bench->ecam->ops->write(driver->bench->ecam, driver->slot << 15 | offset, size,
					value);
}

static uint64_t in_window(const struct driver *driver, uint32_t offset)
{
	return config_read(driver, PCI_BASE_ADDRESS_0, 4) - PCI_WINDOW + offset;
}

uint64_t bar_read(const struct driver *driver, uint32_t offset, uint32_t size)
{
	struct device *window = &driver->bench->bus->device;

	return window->ops->read(window, in_window(driver, offset), size);
}

void bar_write(const struct driver *driver, uint32_t offset, uint32_t size, uint64_t value)
{
	struct device *window = &driver->bench->bus->device;

	window->ops->write(window, in_window(driver, offset), size, value);
}

static uint64_t ring_address(const struct driver *driver, uint32_t queue)
{
	return ((uint64_t)driver->slot * QUEUES_PER_SLOT + queue) * RING_AREA;
}

struct ring *driver_ring(const struct driver *driver, uint32_t queue)
{
	return map(driver->bench, ring_address(driver, queue), sizeof(struct ring));
}

void driver_prepare(const struct driver *driver)
{
	config_write(driver, PCI_COMMAND, 2, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
	bar_write(driver, VIRTIO_PCI_COMMON_STATUS, 1, 0);
	for (uint32_t half = 0; half < 2; half++) {
		bar_write(driver, VIRTIO_PCI_COMMON_DFSELECT, 4, half);
		bar_write(driver, VIRTIO_PCI_COMMON_GFSELECT, 4, half);
		bar_write(driver, VIRTIO_PCI_COMMON_GF, 4,
			  bar_read(driver, VIRTIO_PCI_COMMON_DF, 4));
	}
	bar_write(driver, VIRTIO_PCI_COMMON_STATUS, 1, VIRTIO_CONFIG_S_FEATURES_OK);
	for (uint32_t queue = 0; queue < bar_read(driver, VIRTIO_PCI_COMMON_NUMQ, 2); queue++) {
		const uint64_t ring = ring_address(driver, queue);

		*driver_ring(driver, queue) = (struct ring){ 0 };
		bar_write(driver, VIRTIO_PCI_COMMON_Q_SELECT, 2, queue);
		bar_write(driver, VIRTIO_PCI_COMMON_Q_SIZE, 2, RING_SIZE);
		bar_write(driver, VIRTIO_PCI_COMMON_Q_DESCLO, 8, ring);
		bar_write(driver, VIRTIO_PCI_COMMON_Q_AVAILLO, 8,
			  ring + offsetof(struct ring, available_flags));
		bar_write(driver, VIRTIO_PCI_COMMON_Q_USEDLO, 8,
			  ring + offsetof(struct ring, used_flags));
	}
}

void driver_go(const struct driver *driver)
{
	for (uint32_t queue = 0; queue < bar_read(driver, VIRTIO_PCI_COMMON_NUMQ, 2); queue++) {
		bar_write(driver, VIRTIO_PCI_COMMON_Q_SELECT, 2, queue);
		bar_write(driver, VIRTIO_PCI_COMMON_Q_ENABLE, 2, 1);
	}
	bar_write(driver, VIRTIO_PCI_COMMON_STATUS, 1,
		  VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK);
}

bool driver_stopped(const struct driver *driver)
{
	return bar_read(driver, VIRTIO_PCI_COMMON_STATUS, 1) & VIRTIO_CONFIG_S_NEEDS_RESET;
}

void driver_submit(const struct driver *driver, uint32_t queue, uint16_t head)
{
	struct ring *ring = driver_ring(driver, queue);

	ring->available[ring->available_index++ % RING_SIZE] = head;
	bar_write(driver, VIRTIO_BAR_NOTIFY, 2, queue);
}

void driver_offer(const struct driver *driver, uint32_t queue, uint64_t address, uint32_t size,
		  uint16_t flags)
{
	struct ring *ring = driver_ring(driver, queue);
	const uint16_t head = ring->available_index % RING_SIZE;

	ring->descriptors[head] = (struct vring_desc){ address, size, flags, 0 };
	driver_submit(driver, queue, head);
}

const struct vring_used_elem *last_used(const struct ring *ring)
{
	return &ring->used[(uint16_t)(ring->used_index - 1) % RING_SIZE];
}

struct virtio_device *raw_disk_new(const char *path, bool read_only)
{
	const struct disk_layer layer = { .path = (char *)path, .format = DISK_FORMAT_RAW };
	const struct disk_config config = { .layers = &layer,
					    .layer_count = 1,
					    .read_only = read_only };

	return virtio_block_new(disk_open(&config, NULL), "serial", true);
}
