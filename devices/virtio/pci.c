/* SPDX-License-Identifier: MIT */
#include "devices/virtio/pci.h"

#include <linux/pci_regs.h>
#include <linux/virtio_config.h>
#include <linux/virtio_ids.h>
#include <linux/virtio_pci.h>
#include <linux/virtio_ring.h>
#include <string.h>

#include "devices/virtio/worker.h"

#define VENDOR_VIRTIO	    0x1af4
#define FIRST_MODERN_DEVICE 0x1040
#define CLASS_STORAGE	    0x0180
#define CLASS_ETHERNET	    0x0200
#define CLASS_COMMUNICATION 0x0780
#define CLASS_OTHER	    0x00ff
#define REGION_SIZE	    0x1000

#define TRANSPORT_FEATURES \
	(UINT64_C(1) << VIRTIO_F_VERSION_1 | UINT64_C(1) << VIRTIO_RING_F_INDIRECT_DESC)

struct selectors {
	uint32_t device_features, driver_features;
	uint16_t queue;
};

struct virtio_pci {
	struct pci_function function;
	struct virtio_device *virtio;
	struct selectors selected;
	struct ioeventfds ioeventfds;
	uint32_t ioeventfd_bar; /* 0 while there is no ioeventfd */
};

static struct virtio_pci *to_transport(struct device *device)
{
	return container_of(device, struct virtio_pci, function.device);
}

static uint64_t offered_features(const struct virtio_device *virtio)
{
	return virtio->features | TRANSPORT_FEATURES;
}

static uint32_t half(uint64_t value, uint32_t which)
{
	return which < 2 ? (uint32_t)(value >> 32 * which) : 0;
}

static void set_half(uint64_t *whole, uint32_t which, uint32_t value)
{
	if (which < 2)
		*whole ^= (uint64_t)(half(*whole, which) ^ value) << 32 * which;
}

static struct virtio_queue *selected_queue(const struct virtio_pci *pci)
{
	return pci->selected.queue < pci->virtio->queue_count ?
		       &pci->virtio->queues[pci->selected.queue] :
		       NULL;
}

static uint64_t read_bytes(const void *data, size_t data_size, uint64_t offset, uint32_t size)
{
	uint64_t value = 0;

	if (offset < data_size)
		memcpy(&value, (const char *)data + offset, MIN(size, data_size - offset));
	return value;
}

static uint64_t read_common(const struct virtio_pci *pci, uint64_t offset, uint32_t size)
{
	const struct virtio_device *virtio = pci->virtio;
	const struct virtio_queue *queue = selected_queue(pci) ?: &(struct virtio_queue){ 0 };
	const struct virtio_pci_common_cfg common = {
		.device_feature_select = pci->selected.device_features,
		.device_feature = half(offered_features(virtio), pci->selected.device_features),
		.guest_feature_select = pci->selected.driver_features,
		.guest_feature = half(virtio->driver_features, pci->selected.driver_features),
		.msix_config = VIRTIO_MSI_NO_VECTOR,
		.num_queues = (uint16_t)virtio->queue_count,
		.device_status = virtio->status,
		.config_generation = virtio->config_generation,
		.queue_select = pci->selected.queue,
		.queue_size = queue->size,
		.queue_msix_vector = VIRTIO_MSI_NO_VECTOR,
		.queue_enable = queue->enabled,
		.queue_desc_lo = half(queue->descriptors, 0),
		.queue_desc_hi = half(queue->descriptors, 1),
		.queue_avail_lo = half(queue->available, 0),
		.queue_avail_hi = half(queue->available, 1),
		.queue_used_lo = half(queue->used, 0),
		.queue_used_hi = half(queue->used, 1),
	};

	return read_bytes(&common, sizeof(common), offset, size);
}

static uint8_t take_interrupt_status(struct virtio_pci *pci)
{
	const uint8_t status = pci->virtio->interrupt_status;

	pci->virtio->interrupt_status = 0;
	pci_set_interrupt(&pci->function, false);
	return status;
}

static uint64_t bar_read(struct device *device, uint64_t offset, uint32_t size)
{
	struct virtio_pci *pci = to_transport(device);

	if (offset < VIRTIO_BAR_ISR)
		return read_common(pci, offset, size);
	if (offset == VIRTIO_BAR_ISR)
		return take_interrupt_status(pci);
	return read_bytes(pci->virtio->config, pci->virtio->config_size, offset - VIRTIO_BAR_CONFIG,
			  size);
}

static void notify_all(struct virtio_device *virtio)
{
	for (uint32_t i = 0; i < virtio->queue_count; i++)
		virtio_notify(virtio, i);
}

static void reset_virtio(struct virtio_pci *pci)
{
	pci->selected = (struct selectors){ 0 };
	virtio_reset(pci->virtio);
}

static bool features_are_acceptable(const struct virtio_device *virtio)
{
	return virtio_negotiated(virtio, VIRTIO_F_VERSION_1) &&
	       !(virtio->driver_features & ~offered_features(virtio));
}

static void write_status(struct virtio_pci *pci, uint8_t status)
{
	struct virtio_device *virtio = pci->virtio;
	const bool starts = status & ~virtio->status & VIRTIO_CONFIG_S_DRIVER_OK;

	if (!status) {
		reset_virtio(pci);
		return;
	}
	if (!features_are_acceptable(virtio))
		status &= (uint8_t)~VIRTIO_CONFIG_S_FEATURES_OK;
	virtio->status |= status;
	if (starts)
		notify_all(virtio);
}

static void write_queue(struct virtio_queue *queue, uint64_t offset, uint32_t value)
{
	const uint32_t which = offset / 4 % 2;

	switch (offset) {
	case VIRTIO_PCI_COMMON_Q_SIZE:
		queue->size = (uint16_t)value;
		break;
	case VIRTIO_PCI_COMMON_Q_ENABLE:
		queue->enabled = value & 1;
		break;
	case VIRTIO_PCI_COMMON_Q_DESCLO:
	case VIRTIO_PCI_COMMON_Q_DESCHI:
		set_half(&queue->descriptors, which, value);
		break;
	case VIRTIO_PCI_COMMON_Q_AVAILLO:
	case VIRTIO_PCI_COMMON_Q_AVAILHI:
		set_half(&queue->available, which, value);
		break;
	case VIRTIO_PCI_COMMON_Q_USEDLO:
	case VIRTIO_PCI_COMMON_Q_USEDHI:
		set_half(&queue->used, which, value);
		break;
	default:
		break;
	}
}

static void write_common(struct virtio_pci *pci, uint64_t offset, uint32_t value)
{
	struct virtio_queue *queue = selected_queue(pci);

	switch (offset) {
	case VIRTIO_PCI_COMMON_DFSELECT:
		pci->selected.device_features = value;
		break;
	case VIRTIO_PCI_COMMON_GFSELECT:
		pci->selected.driver_features = value;
		break;
	case VIRTIO_PCI_COMMON_GF:
		if (!(pci->virtio->status & VIRTIO_CONFIG_S_FEATURES_OK))
			set_half(&pci->virtio->driver_features, pci->selected.driver_features,
				 value);
		break;
	case VIRTIO_PCI_COMMON_STATUS:
		write_status(pci, (uint8_t)value);
		break;
	case VIRTIO_PCI_COMMON_Q_SELECT:
		pci->selected.queue = (uint16_t)value;
		break;
	default:
		if (queue && !queue->enabled)
			write_queue(queue, offset, value);
	}
}

static void bar_write(struct device *device, uint64_t offset, uint32_t size, uint64_t value)
{
	struct virtio_pci *pci = to_transport(device);

	if (offset == VIRTIO_BAR_NOTIFY) {
		virtio_notify(pci->virtio, (uint16_t)value);
		return;
	}
	if (offset >= VIRTIO_BAR_CONFIG && pci->virtio->ops->write_config) {
		pci->virtio->ops->write_config(pci->virtio, offset - VIRTIO_BAR_CONFIG, size,
					       value);
		return;
	}
	write_common(pci, offset, half(value, 0));
	if (size == sizeof(uint64_t))
		write_common(pci, offset + sizeof(uint32_t), half(value, 1));
}

static void reset(struct device *device)
{
	reset_virtio(to_transport(device));
	pci_function_reset(&to_transport(device)->function);
}

/* A queue is checked at each use, so a loaded one needs no check here. */
static void transfer_queue(struct virtio_queue *queue, struct state_stream *stream)
{
	state_field(stream, queue->descriptors);
	state_field(stream, queue->available);
	state_field(stream, queue->used);
	state_field(stream, queue->size);
	state_field(stream, queue->enabled);
	state_field(stream, queue->next_available);
	state_field(stream, queue->next_used);
	state_field(stream, queue->announced);
}

static void transfer(struct device *device, struct state_stream *stream)
{
	struct virtio_pci *pci = to_transport(device);
	struct virtio_device *virtio = pci->virtio;
	uint32_t queue_count = virtio->queue_count;

	pci_function_transfer(&pci->function, stream);
	virtio->bus_master = pci->function.config[PCI_COMMAND] & PCI_COMMAND_MASTER;
	state_field(stream, pci->selected.device_features);
	state_field(stream, pci->selected.driver_features);
	state_field(stream, pci->selected.queue);
	state_field(stream, virtio->status);
	state_field(stream, virtio->interrupt_status);
	state_field(stream, virtio->driver_features);
	state_field(stream, queue_count);
	state_require(stream, queue_count == virtio->queue_count,
		      "a virtio device with another number of queues");
	for (uint32_t i = 0; i < virtio->queue_count; i++)
		transfer_queue(&virtio->queues[i], stream);
	if (virtio->ops->transfer && !stream->problem)
		virtio->ops->transfer(virtio, stream);
}

static bool assign_ioeventfd(const struct virtio_pci *pci, uint32_t bar, bool assigned)
{
	return pci->ioeventfds.assign(pci->ioeventfds.machine, bar + VIRTIO_BAR_NOTIFY,
				      pci->virtio->worker->eventfd, assigned);
}

/*
 * Only where a reset or firmware places the BAR, so a hostile guest cannot lay it over the board's
 * devices. Anywhere else a notification exits to bar_write(), which wakes the worker all the same.
 */
static void update_ioeventfd(struct pci_function *function)
{
	struct virtio_pci *pci = to_transport(&function->device);
	const uint32_t bar = pci_placed_bar(function);

	if (!pci->virtio->worker || bar == pci->ioeventfd_bar)
		return;
	if (pci->ioeventfd_bar && assign_ioeventfd(pci, pci->ioeventfd_bar, false))
		pci->ioeventfd_bar = 0;
	if (bar && !pci->ioeventfd_bar && assign_ioeventfd(pci, bar, true))
		pci->ioeventfd_bar = bar;
}

static void finish(struct device *device)
{
	struct virtio_device *virtio = to_transport(device)->virtio;

	if (virtio->worker)
		virtio_worker_pause(virtio);
}

static void set_running(struct device *device, bool running)
{
	struct virtio_pci *pci = to_transport(device);
	struct virtio_device *virtio = pci->virtio;

	virtio->running = running;
	if (!running) {
		finish(device);
		return;
	}
	/* No sooner than this, since Landlock binds only the threads that start after it. */
	if (pci->ioeventfds.assign && virtio->ops->serve && !virtio->worker)
		virtio_worker_start(virtio);
	update_ioeventfd(&pci->function);
	virtio_resume_interrupt(virtio);
	notify_all(virtio);
}

static void destroy(struct device *device)
{
	virtio_free(to_transport(device)->virtio);
}

static void set_bus_master(struct pci_function *function, bool enabled)
{
	struct virtio_device *virtio = to_transport(&function->device)->virtio;

	virtio->bus_master = enabled;
	notify_all(virtio);
}

static void set_interrupt(void *function, uint32_t number, bool level)
{
	pci_set_interrupt(function, level);
}

/* The notify capability's multiplier stays 0, so all queues share one address. */
static void add_capabilities(uint8_t *config, bool has_device_config)
{
	static const struct virtio_pci_cap regions[] = {
		{ .cfg_type = VIRTIO_PCI_CAP_COMMON_CFG, .offset = VIRTIO_BAR_COMMON },
		{ .cfg_type = VIRTIO_PCI_CAP_ISR_CFG, .offset = VIRTIO_BAR_ISR },
		{ .cfg_type = VIRTIO_PCI_CAP_NOTIFY_CFG, .offset = VIRTIO_BAR_NOTIFY },
		{ .cfg_type = VIRTIO_PCI_CAP_DEVICE_CFG, .offset = VIRTIO_BAR_CONFIG },
	};
	uint8_t link = PCI_CAPABILITY_LIST;
	uint8_t place = PCI_STD_HEADER_SIZEOF;

	config[PCI_STATUS] = PCI_STATUS_CAP_LIST;
	for (size_t i = 0; i < G_N_ELEMENTS(regions) - !has_device_config; i++) {
		struct virtio_pci_cap capability = regions[i];

		capability.cap_vndr = PCI_CAP_ID_VNDR;
		capability.cap_len = sizeof(struct virtio_pci_notify_cap);
		capability.length = REGION_SIZE;
		memcpy(config + place, &capability, sizeof(capability));
		config[link] = place;
		link = place + PCI_CAP_LIST_NEXT;
		place += capability.cap_len;
	}
}

static uint32_t class_of(const struct virtio_device *virtio)
{
	switch (virtio->id) {
	case VIRTIO_ID_NET:
		return CLASS_ETHERNET;
	case VIRTIO_ID_BLOCK:
	case VIRTIO_ID_FS:
		return CLASS_STORAGE;
	case VIRTIO_ID_CONSOLE:
		return CLASS_COMMUNICATION;
	default:
		return CLASS_OTHER;
	}
}

struct pci_function *virtio_pci_new(struct virtio_device *device, struct dma dma, GMutex *lock)
{
	static const struct device_ops ops = {
		.read = bar_read,
		.write = bar_write,
		.reset = reset,
		.transfer = transfer,
		.section = "virtio-pci",
		.section_version = 1,
		.destroy = destroy,
		.set_running = set_running,
		.finish = finish,
	};
	struct virtio_pci *pci = g_new0(struct virtio_pci, 1);

	pci->virtio = device;
	pci->function.device.ops = &ops;
	pci->function.set_bus_master = set_bus_master;
	pci->function.config_written = update_ioeventfd;
	pci_identify(&pci->function, VENDOR_VIRTIO, FIRST_MODERN_DEVICE + device->id,
		     class_of(device));
	add_capabilities(pci->function.config, device->config_size);
	device->lock = lock;
	device->dma = dma;
	device->irq = (struct irq_line){ .set = set_interrupt, .chip = &pci->function };
	device->running = true;
	return &pci->function;
}

void virtio_pci_use_worker(struct pci_function *function, struct ioeventfds ioeventfds)
{
	to_transport(&function->device)->ioeventfds = ioeventfds;
}
