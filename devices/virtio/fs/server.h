/* SPDX-License-Identifier: MIT */
/* A FUSE server for one folder. It knows no transport, and serves one request at a time. */
#ifndef DEVICES_VIRTIO_FS_SERVER_H
#define DEVICES_VIRTIO_FS_SERVER_H

#include "devices/virtio/virtio.h"

#define SHARE_MAX_NODES	   (1U << 20)
#define SHARE_MAX_HANDLES  16384U
#define SHARE_MAX_TRANSFER (1U << 20) /* bytes in one read or write */

struct share_config {
	const char *path;
	bool read_only;
	uint32_t max_nodes, max_handles;
};

/* Is shown what the guest reads, on the thread that serves it. */
struct share_observer {
	/* A regular file, for reading. The result goes to read(), which NULL turns off. */
	void *(*opened)(void *opaque, const char *path, int fd);
	void (*read)(void *opaque, void *file, uint64_t offset, const struct iovec *iov,
		     size_t size);
	void *opaque;
};

struct share;

/* Also raises the process's soft limit of descriptors to the hard one. */
struct share *share_open(const struct share_config *config, GError **error);
void share_close(struct share *share);

/* Takes any bytes at all. Gives the size of the reply: 0 if none is due, or none fits. */
size_t share_serve(struct share *share, const struct virtio_buffer *request,
		   const struct virtio_buffer *reply);

/* Whether a write has failed that the guest's program had taken for done. The user was told. */
bool share_lost_writes(const struct share *share);

/* Numbers files in the order in which the guest meets them, so that any copy looks alike. */
void share_number_in_order(struct share *share);
/* Before the guest runs. The observer must last as long as the share serves. */
void share_observe(struct share *share, const struct share_observer *observer);

/* Forgets all that the guest has looked up or opened. */
void share_reset(struct share *share);
void share_transfer(struct share *share, struct state_stream *stream);

#endif
