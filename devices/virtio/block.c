/* SPDX-License-Identifier: MIT */
#include "devices/virtio/block.h"

#include <errno.h>
#include <linux/virtio_blk.h>
#include <string.h>

#include "devices/disk/qcow2_header.h"
#include "devices/virtio/worker.h"

#define QUEUE_SIZE   256
#define SEGMENT_SIZE 65536
/* More than the limits in the configuration add up to. It bounds how long a request takes. */
#define REQUEST_LIMIT ((size_t)QUEUE_SIZE * SEGMENT_SIZE)
/* Zeroes may have to be written, and discards never are. */
#define MAX_ZEROED_SECTORS    (REQUEST_LIMIT / DISK_SECTOR_SIZE)
#define MAX_DISCARDED_SECTORS ((1U << 30) / DISK_SECTOR_SIZE)
#define DISCARD_GRAIN_SECTORS 8

#define HEADER_SIZE sizeof(struct virtio_blk_outhdr)

struct block {
	struct virtio_device device;
	struct virtio_blk_config config;
	char serial[VIRTIO_BLK_ID_BYTES];
	struct disk *disk;
	bool failure_reported;
	GMutex statistics_lock;
	struct block_statistics statistics;
};

/* A request, once it is out of the guest's reach. */
struct command {
	uint32_t type, flags;
	enum block_operation operation;
	uint64_t sector, size;
};

static struct block *to_block(struct virtio_device *device)
{
	return container_of(device, struct block, device);
}

/* The bytes are checked in a copy, since the guest can change its own. */
static int write_first_sector(struct disk *disk, const struct virtio_buffer *from, size_t size)
{
	g_autofree void *copy = g_malloc(size);

	virtio_buffer_read(from, HEADER_SIZE, copy, size);
	if (memcmp(copy, QCOW2_MAGIC, strlen(QCOW2_MAGIC)) == 0)
		return EPERM;
	return disk->ops->write(disk, &(struct iovec){ copy, size }, 1, 0);
}

/* Gives 0 or an errno. */
static int perform(struct disk *disk, const struct command *command,
		   const struct virtio_request *request)
{
	const uint64_t offset = command->sector * DISK_SECTOR_SIZE;
	struct iovec iov[VIRTIO_MAX_SEGMENTS];

	if (command->type == VIRTIO_BLK_T_FLUSH)
		return disk_flush(disk);
	if (!command->size)
		return 0;
	switch (command->type) {
	case VIRTIO_BLK_T_IN:
		return disk->ops->read(
			disk, iov, virtio_buffer_slice(&request->writable, 0, command->size, iov),
			offset);
	case VIRTIO_BLK_T_OUT:
		if (!offset && disk->refuses_qcow2_header)
			return write_first_sector(disk, &request->readable, command->size);
		return disk->ops->write(
			disk, iov,
			virtio_buffer_slice(&request->readable, HEADER_SIZE, command->size, iov),
			offset);
	case VIRTIO_BLK_T_DISCARD:
		return disk->ops->discard(disk, offset, command->size);
	default:
		return disk->ops->zero(disk, offset, command->size, command->flags);
	}
}

static uint8_t execute(struct block *block, const struct command *command,
		       const struct virtio_request *request)
{
	static const char *const actions[] = { "read", "write to", "flush", "discard from" };
	const uint64_t capacity = block->config.capacity;
	const bool changes =
		command->operation == BLOCK_WRITE || command->operation == BLOCK_DISCARD;
	struct disk *disk = block->disk;

	if (command->size % DISK_SECTOR_SIZE || command->sector > capacity ||
	    command->size / DISK_SECTOR_SIZE > capacity - command->sector ||
	    (changes && disk->read_only))
		return VIRTIO_BLK_S_IOERR;

	int cause = disk->held ? perform(disk, command, request) : ENOLCK;

	/* A driver that cannot flush takes each write to be on the disk. */
	if (!cause && changes && !virtio_negotiated(&block->device, VIRTIO_BLK_F_FLUSH))
		cause = disk_flush(disk);
	if (!cause)
		return VIRTIO_BLK_S_OK;
	if (!block->failure_reported)
		g_message("cannot %s the disk %s (%s); the guest gets an I/O error",
			  actions[command->operation], disk->files->path, g_strerror(cause));
	block->failure_reported = true;
	return VIRTIO_BLK_S_IOERR;
}

/* A guest from a snapshot may have the features though this disk does not offer them. */
static uint8_t decode_range(const struct block *block, const struct virtio_request *request,
			    struct command *command)
{
	const bool zeroes = command->type == VIRTIO_BLK_T_WRITE_ZEROES;
	struct virtio_blk_discard_write_zeroes range;

	if (!virtio_negotiated(&block->device,
			       zeroes ? VIRTIO_BLK_F_WRITE_ZEROES : VIRTIO_BLK_F_DISCARD) ||
	    request->readable.size != HEADER_SIZE + sizeof(range))
		return VIRTIO_BLK_S_UNSUPP;
	virtio_buffer_read(&request->readable, HEADER_SIZE, &range, sizeof(range));
	if (range.flags & ~(zeroes ? VIRTIO_BLK_WRITE_ZEROES_FLAG_UNMAP : 0U))
		return VIRTIO_BLK_S_UNSUPP;
	if (range.num_sectors > (zeroes ? MAX_ZEROED_SECTORS : MAX_DISCARDED_SECTORS))
		return VIRTIO_BLK_S_IOERR;

	const bool discards = block->device.features & 1U << VIRTIO_BLK_F_DISCARD;

	command->operation = zeroes ? BLOCK_WRITE : BLOCK_DISCARD;
	command->sector = range.sector;
	command->size = zeroes || discards ? (uint64_t)range.num_sectors * DISK_SECTOR_SIZE : 0;
	command->flags = discards ? range.flags : 0;
	return VIRTIO_BLK_S_OK;
}

static uint8_t decode(const struct block *block, const struct virtio_request *request,
		      struct command *command)
{
	switch (command->type) {
	case VIRTIO_BLK_T_IN:
		command->operation = BLOCK_READ;
		command->size = request->writable.size - 1;
		return VIRTIO_BLK_S_OK;
	case VIRTIO_BLK_T_OUT:
		command->operation = BLOCK_WRITE;
		command->size = request->readable.size - HEADER_SIZE;
		return VIRTIO_BLK_S_OK;
	case VIRTIO_BLK_T_FLUSH:
		command->operation = BLOCK_FLUSH;
		command->sector = 0;
		return VIRTIO_BLK_S_OK;
	case VIRTIO_BLK_T_DISCARD:
	case VIRTIO_BLK_T_WRITE_ZEROES:
		return decode_range(block, request, command);
	default:
		return VIRTIO_BLK_S_UNSUPP;
	}
}

static void account(struct block *block, const struct command *command, uint8_t status,
		    int64_t microseconds)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&block->statistics_lock);
	struct block_statistics *statistics = &block->statistics;

	if (status != VIRTIO_BLK_S_OK) {
		statistics->of[command->operation].failed++;
		return;
	}
	statistics->of[command->operation].done++;
	statistics->of[command->operation].bytes += command->size;
	statistics->of[command->operation].host_ns += (uint64_t)microseconds * 1000;
	if (command->operation == BLOCK_WRITE)
		statistics->highest_written =
			MAX(statistics->highest_written,
			    command->sector * DISK_SECTOR_SIZE + command->size);
}

static uint8_t answer(struct block *block, const struct virtio_request *request)
{
	struct virtio_blk_outhdr header;

	virtio_buffer_read(&request->readable, 0, &header, sizeof(header));
	if (header.type == VIRTIO_BLK_T_GET_ID) {
		virtio_buffer_write(&request->writable, 0, block->serial,
				    MIN(request->writable.size - 1, sizeof(block->serial)));
		return VIRTIO_BLK_S_OK;
	}

	struct command command = { .type = header.type, .sector = header.sector };
	uint8_t status = decode(block, request, &command);
	const int64_t start = g_get_monotonic_time();

	if (status != VIRTIO_BLK_S_OK)
		return status;
	status = execute(block, &command, request);
	account(block, &command, status, g_get_monotonic_time() - start);
	return status;
}

static const char *check(const struct virtio_request *request)
{
	const size_t in = request->readable.size;
	const size_t out = request->writable.size;

	if (in < HEADER_SIZE || !out)
		return "a request with no header or no status";
	return in + out > REQUEST_LIMIT ? "a request of more than 16 MiB" : NULL;
}

static size_t serve(struct virtio_device *device, const struct virtio_request *request)
{
	const uint8_t status = answer(to_block(device), request);

	virtio_buffer_write(&request->writable, request->writable.size - 1, &status, 1);
	return request->writable.size;
}

static void transfer(struct virtio_device *device, struct state_stream *stream)
{
	struct block *block = to_block(device);

	/* The source of a migration may have grown the image since this process opened it. */
	if (stream->loading && !block->disk->held && disk_measure(block->disk, NULL))
		block->config.capacity = disk_sectors(block->disk);

	uint64_t capacity = block->config.capacity;

	state_field(stream, capacity);
	state_require(stream, capacity == block->config.capacity, "a disk of another size");
}

static void destroy(struct virtio_device *device)
{
	disk_close(to_block(device)->disk);
}

struct virtio_device *virtio_block_new(struct disk *disk, const char *serial, bool discards)
{
	static const struct virtio_ops ops = {
		.serve = serve,
		.check = check,
		.transfer = transfer,
		.destroy = destroy,
	};
	struct block *block = g_new0(struct block, 1);

	block->device = (struct virtio_device){
		.ops = &ops,
		.name = "disk",
		.id = VIRTIO_ID_BLOCK,
		.features = 1U << VIRTIO_BLK_F_SIZE_MAX | 1U << VIRTIO_BLK_F_SEG_MAX |
			    1U << VIRTIO_BLK_F_FLUSH |
			    (disk->read_only ? 1U << VIRTIO_BLK_F_RO : 0),
		.queue_count = 1,
		.queue_size = QUEUE_SIZE,
		.config = &block->config,
		.config_size = sizeof(block->config),
	};
	block->config = (struct virtio_blk_config){
		.capacity = disk_sectors(disk),
		.size_max = SEGMENT_SIZE,
		.seg_max = QUEUE_SIZE - 2,
		.max_discard_sectors = MAX_DISCARDED_SECTORS,
		.max_discard_seg = 1,
		.discard_sector_alignment = DISCARD_GRAIN_SECTORS,
		.max_write_zeroes_sectors = MAX_ZEROED_SECTORS,
		.max_write_zeroes_seg = 1,
		.write_zeroes_may_unmap = true,
	};
	if (discards && !disk->read_only)
		block->device.features |=
			1U << VIRTIO_BLK_F_DISCARD | 1U << VIRTIO_BLK_F_WRITE_ZEROES;
	block->disk = disk;
	if (serial)
		memcpy(block->serial, serial, strnlen(serial, sizeof(block->serial)));
	return &block->device;
}

struct disk *virtio_block_disk(struct virtio_device *device)
{
	return to_block(device)->disk;
}

struct block_statistics virtio_block_statistics(struct virtio_device *device)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&to_block(device)->statistics_lock);

	return to_block(device)->statistics;
}

static void announce_growth(struct block *block)
{
	if (disk_sectors(block->disk) <= block->config.capacity)
		return;
	block->config.capacity = disk_sectors(block->disk);
	virtio_config_changed(&block->device);
}

bool virtio_block_grow(struct virtio_device *device, uint64_t size, GError **error)
{
	const bool was_running = device->running;

	if (device->worker)
		virtio_worker_pause(device);

	const bool grown = disk_grow(to_block(device)->disk, size, error);

	device->running = was_running;
	announce_growth(to_block(device));
	if (device->worker)
		virtio_notify(device, 0);
	return grown;
}

bool virtio_block_acquire(struct virtio_device *device, GError **error)
{
	struct block *block = to_block(device);

	if (!disk_acquire(block->disk, error))
		return false;
	if (disk_sectors(block->disk) < block->config.capacity) {
		disk_release(block->disk, NULL);
		return virtio_fail(
			error,
			"the disk %s is smaller than the guest's; name the image that the guest had",
			block->disk->files->path);
	}
	announce_growth(block);
	return true;
}
