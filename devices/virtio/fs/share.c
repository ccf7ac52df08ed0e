/* SPDX-License-Identifier: MIT */
#include "devices/virtio/fs/share.h"

#include <linux/virtio_ids.h>
#include <string.h>

struct share_device {
	struct virtio_device virtio;
	struct virtio_fs_config config;
	struct share *share;
};

static struct share *share_of(struct virtio_device *device)
{
	return container_of(device, struct share_device, virtio)->share;
}

bool share_device_lost_writes(struct virtio_device *device)
{
	return share_lost_writes(share_of(device));
}

void share_device_number_in_order(struct virtio_device *device)
{
	share_number_in_order(share_of(device));
}

void share_device_observe(struct virtio_device *device, const struct share_observer *observer)
{
	share_observe(share_of(device), observer);
}

static size_t serve(struct virtio_device *device, const struct virtio_request *request)
{
	return share_serve(share_of(device), &request->readable, &request->writable);
}

static void reset(struct virtio_device *device)
{
	share_reset(share_of(device));
}

static void transfer(struct virtio_device *device, struct state_stream *stream)
{
	share_transfer(share_of(device), stream);
}

static void destroy(struct virtio_device *device)
{
	share_close(share_of(device));
}

static const struct virtio_ops share_ops = {
	.serve = serve,
	.reset = reset,
	.transfer = transfer,
	.destroy = destroy,
};

bool share_configure(struct virtio_fs_config *config, const char *tag, GError **error)
{
	if (!*tag || strlen(tag) > sizeof(config->tag) || strchr(tag, '\n'))
		return virtio_fail(error,
				   "'%s' cannot be a share's tag; give one line of 1 to %zu bytes",
				   tag, sizeof(config->tag));
	*config = (struct virtio_fs_config){ .num_request_queues = SHARE_QUEUES - 1 };
	memcpy(config->tag, tag, strlen(tag));
	return true;
}

struct virtio_device *share_new(const char *path, const char *tag, bool read_only, GError **error)
{
	const struct share_config config = { path, read_only, SHARE_MAX_NODES, SHARE_MAX_HANDLES };
	struct virtio_fs_config named;
	struct share *share =
		share_configure(&named, tag, error) ? share_open(&config, error) : NULL;

	if (!share)
		return NULL;

	struct share_device *device = g_new0(struct share_device, 1);

	device->share = share;
	device->config = named;
	device->virtio = (struct virtio_device){
		.ops = &share_ops,
		.name = "share",
		.id = VIRTIO_ID_FS,
		.queue_count = SHARE_QUEUES,
		.queue_size = SHARE_QUEUE_SIZE,
		.config = &device->config,
		.config_size = sizeof(device->config),
	};
	return &device->virtio;
}
