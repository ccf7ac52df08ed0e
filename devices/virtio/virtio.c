/* SPDX-License-Identifier: MIT */
/* Split virtqueues. Whatever is checked is first copied out of guest RAM, and read only once. */
#include "devices/virtio/virtio.h"

#include <glib-unix.h>
#include <linux/virtio_config.h>
#include <linux/virtio_ring.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "devices/virtio/worker.h"

#define INTERRUPT_QUEUE	 1
#define INTERRUPT_CONFIG 2

int virtio_buffer_slice(const struct virtio_buffer *buffer, size_t offset, size_t size,
			struct iovec iov[VIRTIO_MAX_SEGMENTS])
{
	int count = 0;

	for (uint32_t i = 0; i < buffer->count && size; i++) {
		const size_t skipped = MIN(offset, buffer->iov[i].iov_len);
		const size_t taken = MIN(size, buffer->iov[i].iov_len - skipped);

		if (taken)
			iov[count++] =
				(struct iovec){ (char *)buffer->iov[i].iov_base + skipped, taken };
		offset -= skipped;
		size -= taken;
	}
	return count;
}

size_t virtio_buffer_read(const struct virtio_buffer *buffer, size_t offset, void *to, size_t size)
{
	struct iovec iov[VIRTIO_MAX_SEGMENTS];
	const int count = virtio_buffer_slice(buffer, offset, size, iov);
	size_t done = 0;

	for (int i = 0; i < count; done += iov[i++].iov_len)
		memcpy((char *)to + done, iov[i].iov_base, iov[i].iov_len);
	return done;
}

size_t virtio_buffer_write(const struct virtio_buffer *buffer, size_t offset, const void *from,
			   size_t size)
{
	struct iovec iov[VIRTIO_MAX_SEGMENTS];
	const int count = virtio_buffer_slice(buffer, offset, size, iov);
	size_t done = 0;

	for (int i = 0; i < count; done += iov[i++].iov_len)
		memcpy(iov[i].iov_base, (const char *)from + done, iov[i].iov_len);
	return done;
}

static void interrupt(struct virtio_device *device, uint8_t cause)
{
	device->interrupt_status |= cause;
	irq_line_set(&device->irq, true);
}

void virtio_stop(struct virtio_device *device, const char *problem)
{
	if (!device->reported)
		g_message("the guest gave its virtio %s %s; the device stops until it is reset",
			  device->name, problem);
	device->reported = true;
	device->status |= VIRTIO_CONFIG_S_NEEDS_RESET;
	interrupt(device, INTERRUPT_CONFIG);
}

void virtio_resume_interrupt(struct virtio_device *device)
{
	if (device->running && device->interrupt_status & INTERRUPT_CONFIG)
		irq_line_set(&device->irq, true);
}

void virtio_config_changed(struct virtio_device *device)
{
	device->config_generation++;
	if (device->status & VIRTIO_CONFIG_S_FEATURES_OK)
		device->interrupt_status |= INTERRUPT_CONFIG;
	virtio_resume_interrupt(device);
}

struct rings {
	const struct vring_desc *descriptors;
	const volatile struct vring_avail *available;
	volatile struct vring_used *used;
};

static void *map(const struct virtio_device *device, uint64_t address, uint64_t size,
		 uint64_t alignment)
{
	return address % alignment ? NULL : device->dma.map(device->dma.machine, address, size);
}

static bool is_live(const struct virtio_device *device, uint32_t index)
{
	const uint8_t live = VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK;

	return index < device->queue_count && device->queues[index].enabled && device->running &&
	       device->bus_master &&
	       (device->status & (live | VIRTIO_CONFIG_S_NEEDS_RESET)) == live;
}

static bool map_rings(struct virtio_device *device, uint32_t index, struct rings *rings)
{
	const struct virtio_queue *queue = &device->queues[index];
	const size_t size = queue->size;

	if (!size || size > device->queue_size || size & (size - 1)) {
		virtio_stop(device, "a bad queue size");
		return false;
	}
	rings->descriptors = map(device, queue->descriptors, size * sizeof(struct vring_desc),
				 VRING_DESC_ALIGN_SIZE);
	rings->available =
		map(device, queue->available, sizeof(struct vring_avail) + size * sizeof(uint16_t),
		    VRING_AVAIL_ALIGN_SIZE);
	rings->used = map(device, queue->used,
			  sizeof(struct vring_used) + size * sizeof(struct vring_used_elem),
			  VRING_USED_ALIGN_SIZE);
	if (rings->descriptors && rings->available && rings->used)
		return true;
	virtio_stop(device, "a queue that is misaligned or outside RAM");
	return false;
}

/*
 * Requests count only once they are announced. A guest that keeps adding them, from another vCPU
 * or by the device's own DMA, thus cannot keep a device in its loop.
 */
bool virtio_announce(struct virtio_device *device, uint32_t queue)
{
	struct rings rings;

	if (!is_live(device, queue) || !map_rings(device, queue, &rings))
		return false;
	device->queues[queue].announced = rings.available->idx;
	atomic_thread_fence(memory_order_acquire);
	return true;
}

static void serve_inline(struct virtio_device *device, uint32_t queue)
{
	struct virtio_request request;

	while (virtio_pop(device, queue, &request))
		virtio_push(device, &request, device->ops->serve(device, &request));
}

void virtio_notify(struct virtio_device *device, uint32_t queue)
{
	if (device->worker)
		eventfd_write(device->worker->eventfd, 1);
	else if (virtio_announce(device, queue))
		(device->ops->notify ?: serve_inline)(device, queue);
}

void virtio_reset_queues(struct virtio_device *device)
{
	device->interrupt_status = 0;
	irq_line_set(&device->irq, false);
	device->status = 0;
	device->driver_features = 0;
	for (uint32_t i = 0; i < device->queue_count; i++)
		device->queues[i] = (struct virtio_queue){ .size = device->queue_size };
}

void virtio_reset(struct virtio_device *device)
{
	if (device->worker && device->worker->busy) {
		device->worker->reset_pending = true;
		return;
	}
	virtio_reset_queues(device);
	if (device->ops->reset)
		device->ops->reset(device);
}

/* This and the next give the problem, or NULL. */
static const char *add_segment(const struct virtio_device *device, struct virtio_request *request,
			       const struct vring_desc *descriptor)
{
	struct virtio_buffer *readable = &request->readable;
	struct virtio_buffer *writable = &request->writable;
	struct virtio_buffer *buffer = descriptor->flags & VRING_DESC_F_WRITE ? writable : readable;
	const uint32_t count = readable->count + writable->count;

	if (!descriptor->len)
		return NULL;

	void *host = map(device, descriptor->addr, descriptor->len, 1);

	if (!host)
		return "a buffer outside RAM";
	if (buffer == readable && writable->count)
		return "a readable buffer after a writable one";
	if (readable->size + writable->size + descriptor->len > UINT32_MAX)
		return "a request of 4 GiB or more";
	request->segments[count] = (struct iovec){ host, descriptor->len };
	request->addresses[count] = descriptor->addr;
	buffer->count++;
	buffer->size += descriptor->len;
	return NULL;
}

static const char *follow_chain(const struct virtio_device *device, struct virtio_request *request,
				const void *table, uint32_t table_size)
{
	uint32_t next = request->head;
	bool indirect = false;

	for (uint32_t segments = 0; segments < VIRTIO_MAX_SEGMENTS;) {
		struct vring_desc descriptor;

		if (next >= table_size)
			return "a descriptor index outside its table";
		memcpy(&descriptor, (const char *)table + next * sizeof(descriptor),
		       sizeof(descriptor));
		atomic_signal_fence(memory_order_seq_cst);
		if (descriptor.flags & VRING_DESC_F_INDIRECT) {
			table = map(device, descriptor.addr, descriptor.len, 1);
			if (indirect || !table || descriptor.len % sizeof(descriptor))
				return "a bad indirect table";
			table_size = descriptor.len / sizeof(descriptor);
			next = 0;
			indirect = true;
			continue;
		}

		const char *problem = add_segment(device, request, &descriptor);

		if (problem || !(descriptor.flags & VRING_DESC_F_NEXT))
			return problem;
		next = descriptor.next;
		segments++;
	}
	return "a descriptor chain that loops or is too long";
}

bool virtio_pop(struct virtio_device *device, uint32_t index, struct virtio_request *request)
{
	struct rings rings;

	if (!is_live(device, index) || !map_rings(device, index, &rings))
		return false;

	struct virtio_queue *queue = &device->queues[index];
	const uint16_t waiting = queue->announced - queue->next_available;

	if (!waiting)
		return false;
	request->queue = index;
	request->head = rings.available->ring[queue->next_available % queue->size];
	request->readable = request->writable = (struct virtio_buffer){ .iov = request->segments };

	const char *problem = waiting > queue->size ?
				      "more requests than its queue holds" :
				      follow_chain(device, request, rings.descriptors, queue->size);

	if (problem) {
		virtio_stop(device, problem);
		return false;
	}
	request->writable.iov += request->readable.count;
	queue->next_available++;
	problem = device->ops->check ? device->ops->check(request) : NULL;
	if (problem)
		virtio_stop(device, problem);
	return !problem;
}

void virtio_unpop(struct virtio_device *device, const struct virtio_request *request)
{
	device->queues[request->queue].next_available--;
}

static void report_written(const struct dma *dma, const struct virtio_request *request,
			   size_t written)
{
	for (uint32_t i = request->readable.count; written; i++) {
		const size_t size = MIN(written, request->segments[i].iov_len);

		dma->written(dma->machine, request->addresses[i], size);
		written -= size;
	}
}

void virtio_push(struct virtio_device *device, const struct virtio_request *request, size_t written)
{
	struct virtio_queue *queue = &device->queues[request->queue];
	const struct dma *dma = &device->dma;
	struct rings rings;

	written = MIN(written, request->writable.size);
	report_written(dma, request, written);
	/* A request that has begun ends, even if a pause or the loss of bus mastering came since.
	 */
	if (device->status & VIRTIO_CONFIG_S_NEEDS_RESET ||
	    !map_rings(device, request->queue, &rings))
		return;

	const size_t place = queue->next_used++ % queue->size;

	rings.used->ring[place].id = request->head;
	rings.used->ring[place].len = (uint32_t)written;
	atomic_thread_fence(memory_order_release);
	rings.used->idx = queue->next_used;
	dma->written(dma->machine, queue->used,
		     sizeof(struct vring_used) + (place + 1) * sizeof(struct vring_used_elem));
	/* The driver turns interrupts on and then looks at the index; this is the mirror image. */
	atomic_thread_fence(memory_order_seq_cst);
	if (!(rings.available->flags & VRING_AVAIL_F_NO_INTERRUPT))
		interrupt(device, INTERRUPT_QUEUE);
}

static gboolean on_ready(gint fd, GIOCondition condition, gpointer opaque)
{
	struct virtio_watch *watch = opaque;
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(watch->device->lock);

	/* A vCPU may have cancelled it, and even started another, while this waited for the lock.
	 */
	if (g_source_is_destroyed(g_main_current_source()))
		return G_SOURCE_REMOVE;
	watch->source = 0;
	virtio_notify(watch->device, watch->queue);
	return G_SOURCE_REMOVE;
}

void virtio_watch_start(struct virtio_watch *watch, struct virtio_device *device, uint32_t queue,
			int fd, GIOCondition condition)
{
	if (watch->source)
		return;
	/* Such a late on_ready() reads it before it has the lock. */
	if (!watch->device)
		watch->device = device;
	watch->queue = queue;
	watch->source = g_unix_fd_add(fd, condition | G_IO_HUP | G_IO_ERR, on_ready, watch);
}

void virtio_watch_cancel(struct virtio_watch *watch)
{
	g_clear_handle_id(&watch->source, g_source_remove);
}

void virtio_free(struct virtio_device *device)
{
	if (device->worker)
		virtio_worker_free(device);
	if (device->ops->destroy)
		device->ops->destroy(device);
	g_free(device);
}
