/* SPDX-License-Identifier: MIT */
/*
 * What a virtio 1 device implements and calls. Everything here needs the device lock, which ops
 * are called with. A request is pushed or put back before the lock is released, or else is a
 * worker's, which a pause waits for. So none is ever in flight in a snapshot. Like the guests, the
 * host is little-endian.
 */
#ifndef DEVICES_VIRTIO_VIRTIO_H
#define DEVICES_VIRTIO_VIRTIO_H

#include <sys/uio.h>

#include "devices/device.h"

#define VIRTIO_MAX_QUEUES   64
#define VIRTIO_MAX_SEGMENTS 1024 /* IOV_MAX, and the largest queue */

/* A constructor's error is one line: the cause, then the cure. The code is pmuvm's exit status. */
#define virtio_fail(error, ...) \
	(g_set_error(error, g_quark_from_static_string("pmuvm-error"), 125, __VA_ARGS__), false)

/* Pieces of guest RAM, none empty, and less than 4 GiB in all. The guest may change the bytes. */
struct virtio_buffer {
	struct iovec *iov;
	uint32_t count;
	size_t size;
};

/* Both copy as much as the buffer has after `offset`, and say how much that was. */
size_t virtio_buffer_read(const struct virtio_buffer *buffer, size_t offset, void *to, size_t size);
size_t virtio_buffer_write(const struct virtio_buffer *buffer, size_t offset, const void *from,
			   size_t size);
/* Describes up to `size` bytes after `offset` in `iov`, for readv() and its kin. Gives the count.
 */
int virtio_buffer_slice(const struct virtio_buffer *buffer, size_t offset, size_t size,
			struct iovec iov[VIRTIO_MAX_SEGMENTS]);

struct virtio_request {
	struct virtio_buffer readable, writable;

	/* The rest is the queue's. */
	uint32_t queue;
	uint16_t head;
	struct iovec segments[VIRTIO_MAX_SEGMENTS];
	uint64_t addresses[VIRTIO_MAX_SEGMENTS];
};

struct virtio_device;

/* A device has either `notify` or `serve`. The rest may be NULL. */
struct virtio_ops {
	/* The queue may have requests. Also called for each queue when the machine resumes. */
	void (*notify)(struct virtio_device *device, uint32_t queue);
	/*
	 * Does one request, which may wait for the host, and says how many bytes it wrote. A worker
	 * calls it without the device lock, but never while another op runs.
	 */
	size_t (*serve)(struct virtio_device *device, const struct virtio_request *request);
	/* What is wrong with a request, as a phrase for virtio_stop(); or NULL. */
	const char *(*check)(const struct virtio_request *request);
	/* The driver writes to the configuration, at any offset. */
	void (*write_config)(struct virtio_device *device, uint64_t offset, uint32_t size,
			     uint64_t value);
	/* At power-on, and whenever the driver asks. A worker may call it like `serve`. */
	void (*reset)(struct virtio_device *device);
	/* The device's own state; the queues and the features are taken care of. */
	void (*transfer)(struct virtio_device *device, struct state_stream *stream);
	/* Releases what the device holds beyond its own allocation. */
	void (*destroy)(struct virtio_device *device);
};

struct virtio_queue {
	uint64_t descriptors, available, used;
	uint16_t size, enabled;
	uint16_t next_available, next_used;
	uint16_t announced; /* the available index when the driver last notified */
};

/* The first member of a device's one zeroed allocation, which g_free() releases. */
struct virtio_device {
	const struct virtio_ops *ops;
	const char *name;  /* for messages, such as "disk" */
	uint16_t id;	   /* VIRTIO_ID_* */
	uint64_t features; /* of the device type; those of the transport are added */
	uint32_t queue_count;
	uint16_t queue_size; /* the largest: a power of two */
	const void *config;  /* the guest changes it only through `write_config` */
	uint32_t config_size;

	/* The rest is the transport's. A main-loop callback takes `lock` itself. */
	GMutex *lock;
	struct virtio_worker *worker; /* or NULL */
	struct dma dma;
	struct irq_line irq;
	bool running, bus_master, reported;
	uint8_t status, interrupt_status, config_generation;
	uint64_t driver_features;
	struct virtio_queue queues[VIRTIO_MAX_QUEUES];
};

/*
 * Takes the next request, all of which is RAM. False if there is none, the machine is paused or
 * the device is not live. A malformed queue stops the device.
 */
bool virtio_pop(struct virtio_device *device, uint32_t queue, struct virtio_request *request);
/* Completes it, having written no more than the first `written` writable bytes, and interrupts. */
void virtio_push(struct virtio_device *device, const struct virtio_request *request,
		 size_t written);
/* Puts back the request that its queue gave last, for the next pop to take again. */
void virtio_unpop(struct virtio_device *device, const struct virtio_request *request);

/* Stops the device until its driver resets it. The problem is a phrase, such as "a short header".
 */
void virtio_stop(struct virtio_device *device, const char *problem);

/* Tells the driver to read the configuration again; if the machine is paused, once it resumes. */
void virtio_config_changed(struct virtio_device *device);

static inline bool virtio_negotiated(const struct virtio_device *device, uint32_t feature)
{
	return device->driver_features >> feature & 1;
}

/* Notifies a queue once, from the main loop, when a host descriptor is ready. It starts zeroed. */
struct virtio_watch {
	struct virtio_device *device;
	uint32_t queue;
	guint source;
};

void virtio_watch_start(struct virtio_watch *watch, struct virtio_device *device, uint32_t queue,
			int fd, GIOCondition condition);
void virtio_watch_cancel(struct virtio_watch *watch);

/* For transports: the driver has added to a queue, which need not exist. */
void virtio_notify(struct virtio_device *device, uint32_t queue);
/* Raises the interrupt that a pause held back. */
void virtio_resume_interrupt(struct virtio_device *device);
/* Lets virtio_pop() take what the queue has now. False if it may not be used. */
bool virtio_announce(struct virtio_device *device, uint32_t queue);
/* With a request in flight, the reset ends after it. Only then does the status read as 0. */
void virtio_reset(struct virtio_device *device);
/* The part of a reset that is not the device's own. */
void virtio_reset_queues(struct virtio_device *device);
void virtio_free(struct virtio_device *device);

#endif
