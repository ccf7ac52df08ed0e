/* SPDX-License-Identifier: MIT */
/*
 * A stream that is a regular file, served by FUSE. Programs ask what their stdout is: given a
 * pipe, `perf record` writes its data there. A socket would not do, as /dev/stdout cannot open one.
 * A measured command's stdin is such a file too, and is read through the engine's calls.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tools/pmuvm/exec/guest/init.h"

#define MOUNT_POINT "/dev/.stream"
#define MAX_READ    (64 * 1024)
#define MAX_WRITE   (128 * 1024)

struct server {
	int fuse;
	bool is_input;
	const struct stream_sink *_Atomic sink;
	unsigned int opens; /* that have not been released */
	struct {
		struct fuse_in_header header;
		union {
			struct fuse_read_in read;
			struct fuse_write_in write;
		};
		char data[MAX_WRITE];
	} request;
};

/* Init keeps the file's mount, so that no command has to wait for it to be taken apart. */
static struct {
	struct server *server; /* NULL until it is mounted */
	int file;
} output;

static void reply(const struct server *server, int error, const void *body, size_t size)
{
	const struct fuse_out_header header = {
		.len = (uint32_t)(sizeof(header) + size),
		.error = -error,
		.unique = server->request.header.unique,
	};
	const struct iovec parts[] = { { (void *)&header, sizeof(header) },
				       { (void *)body, size } };

	/* ENOENT says that nobody waits for it any more. */
	require(writev(server->fuse, parts, COUNT(parts)) >= 0 || errno == ENOENT,
		"serve a stream");
}

static void answer_read(struct server *server)
{
	const size_t wanted =
		server->request.read.size < MAX_READ ? server->request.read.size : MAX_READ;

	reply(server, 0, server->request.data,
	      measured_transfer(SOFT_CALL_READ_INPUT, server->request.data, wanted));
}

static void answer(struct server *server)
{
	static const struct fuse_init_out protocol = {
		.major = FUSE_KERNEL_VERSION,
		.minor = FUSE_KERNEL_MINOR_VERSION,
		.max_write = MAX_WRITE,
	};
	static const struct fuse_attr_out attributes = {
		.attr = { .ino = FUSE_ROOT_ID, .mode = S_IFREG | 0666, .nlink = 1 },
	};
	static const struct fuse_open_out opened = { .open_flags = FOPEN_DIRECT_IO | FOPEN_STREAM };
	const struct fuse_write_out written = { .size = server->request.write.size };
	const struct stream_sink *sink = server->sink;

	switch (server->request.header.opcode) {
	case FUSE_INIT:
		reply(server, 0, &protocol, sizeof(protocol));
		break;
	case FUSE_GETATTR:
	case FUSE_SETATTR:
		reply(server, 0, &attributes, sizeof(attributes));
		break;
	case FUSE_OPEN:
		server->opens++;
		reply(server, 0, &opened, sizeof(opened));
		break;
	case FUSE_RELEASE:
		reply(server, 0, NULL, 0);
		if (!--server->opens && sink)
			sink->closed(sink->opaque);
		break;
	case FUSE_READ:
		if (server->is_input)
			answer_read(server);
		else
			reply(server, ENOSYS, NULL, 0);
		break;
	case FUSE_WRITE:
		if (sink && sink->write(sink->opaque, server->request.data, written.size))
			reply(server, 0, &written, sizeof(written));
		else
			reply(server, sink ? EPIPE : EBADF, NULL, 0);
		break;
	case FUSE_FORGET:
	case FUSE_INTERRUPT:
		break;
	default:
		reply(server, ENOSYS, NULL, 0);
	}
}

/* The file system goes when the file's last user does. */
static void *serve(void *opaque)
{
	struct server *server = opaque;

	while (read(server->fuse, &server->request, sizeof(server->request)) > 0)
		answer(server);
	close(server->fuse);
	free(server);
	return NULL;
}

/* At MOUNT_POINT. */
static struct server *mount_served(bool is_input)
{
	struct server *server = calloc(1, sizeof(*server));
	char options[128];

	require(server, "serve a stream");
	server->is_input = is_input;
	server->fuse = open("/dev/fuse", O_RDWR);
	snprintf(options, sizeof(options), "fd=%d,rootmode=%o,user_id=0,group_id=0,allow_other",
		 server->fuse, S_IFREG);
	require(mknod(MOUNT_POINT, S_IFREG, 0) == 0 &&
			mount("stream", MOUNT_POINT, "fuse", 0, options) == 0,
		"mount a stream");
	start_thread(serve, server);
	return server;
}

static int open_and_detach(int access)
{
	const int file = open(MOUNT_POINT, access);

	require(file >= 0 && umount2(MOUNT_POINT, MNT_DETACH) == 0, "open a stream");
	return file;
}

void stream_file_prepare_output(void)
{
	if (output.server)
		return;
	output.server = mount_served(false);
	require(open(MOUNT_POINT, O_PATH) >= 0, "keep a stream");
	output.file = open_and_detach(O_WRONLY);
	unlink(MOUNT_POINT);
	/* Linux learns here that it need not tell the server of each close(). */
	close(dup(output.file));
}

int stream_file_open_output(const struct stream_sink *sink)
{
	stream_file_prepare_output();
	output.server->sink = sink;
	return output.file;
}

int stream_file_open_input(void)
{
	mount_served(true);
	return open_and_detach(O_RDONLY);
}
