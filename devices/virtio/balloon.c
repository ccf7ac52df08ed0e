/* SPDX-License-Identifier: MIT */
#include "devices/virtio/balloon.h"

#include <linux/virtio_balloon.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define QUEUE_SIZE	 128
#define BALLOON_PAGE	 (UINT64_C(1) << VIRTIO_BALLOON_PFN_SHIFT)
#define MAX_PAGES_LISTED 4096 /* in a request; Linux lists 256 */
#define CHANGE_DELAY_MS	 200

/* The queues of features that the driver declined are left out of the numbering. */
enum queue {
	INFLATE,
	DEFLATE,
	STATISTICS,
	REPORTING,
	QUEUES
};

struct balloon {
	struct virtio_device device;
	struct virtio_balloon_config config;
	void *ram;
	uint64_t ram_size;
	bool avoids_huge_pages;

	struct balloon_statistics statistics;
	bool has_read_report; /* the one in the queue, which goes back to ask for the next */
	uint32_t polling_seconds;
	guint poll_timer, change_timer;
	void (*changed)(void *opaque, uint64_t actual);
	void *opaque;
};

static struct balloon *to_balloon(struct virtio_device *device)
{
	return container_of(device, struct balloon, device);
}

/* Otherwise khugepaged fills the holes in again. The huge pages that are whole stay. */
static void avoid_huge_pages(struct balloon *balloon, bool avoids)
{
	if (avoids != balloon->avoids_huge_pages)
		madvise(balloon->ram, balloon->ram_size, avoids ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
	balloon->avoids_huge_pages = avoids;
}

/* Frees the host's pages that lie wholly inside. Shared memory needs the first advice. */
static void give_back(void *start, size_t size)
{
	const size_t page = (size_t)getpagesize();
	const size_t skipped = MIN(-(uintptr_t)start % page, size);
	const size_t whole = (size - skipped) / page * page;

	if (whole && madvise((char *)start + skipped, whole, MADV_REMOVE) < 0)
		madvise((char *)start + skipped, whole, MADV_DONTNEED);
}

static int compare_pages(const void *left, const void *right)
{
	return (*(const uint32_t *)left > *(const uint32_t *)right) -
	       (*(const uint32_t *)left < *(const uint32_t *)right);
}

static void inflate(struct balloon *balloon, const struct virtio_request *request)
{
	const struct dma *dma = &balloon->device.dma;
	uint32_t pages[MAX_PAGES_LISTED];
	const size_t count =
		virtio_buffer_read(&request->readable, 0, pages, sizeof(pages)) / sizeof(*pages);

	avoid_huge_pages(balloon, true);
	qsort(pages, count, sizeof(*pages), compare_pages);
	for (size_t first = 0, run; first < count; first += run) {
		const uint64_t address = pages[first] * BALLOON_PAGE;

		for (run = 1; first + run < count && pages[first + run] == pages[first] + run &&
			      dma->map(dma->machine, address, (run + 1) * BALLOON_PAGE);)
			run++;

		void *host = dma->map(dma->machine, address, run * BALLOON_PAGE);

		if (host) {
			give_back(host, run * BALLOON_PAGE);
			dma->written(dma->machine, address, run * BALLOON_PAGE);
		}
	}
}

static void forget_statistics(struct balloon *balloon)
{
	memset(balloon->statistics.values, 0xff, sizeof(balloon->statistics.values));
	balloon->statistics.updated = 0;
}

static void read_report(struct balloon *balloon)
{
	struct virtio_balloon_stat entries[4 * BALLOON_STATISTICS];
	struct virtio_request request;

	if (balloon->has_read_report || !virtio_pop(&balloon->device, STATISTICS, &request))
		return;

	const size_t count = virtio_buffer_read(&request.readable, 0, entries, sizeof(entries)) /
			     sizeof(*entries);

	forget_statistics(balloon);
	for (size_t i = 0; i < count; i++)
		if (entries[i].tag < BALLOON_STATISTICS)
			balloon->statistics.values[entries[i].tag] = entries[i].val;
	balloon->statistics.updated = g_get_real_time() / G_USEC_PER_SEC;
	balloon->has_read_report = true;
	virtio_unpop(&balloon->device, &request);
}

static void notify(struct virtio_device *device, uint32_t queue)
{
	struct virtio_request request;

	if (queue == STATISTICS && virtio_negotiated(device, VIRTIO_BALLOON_F_STATS_VQ)) {
		read_report(to_balloon(device));
		return;
	}
	while (virtio_pop(device, queue, &request)) {
		const bool is_free =
			queue > DEFLATE && virtio_negotiated(device, VIRTIO_BALLOON_F_REPORTING);

		if (queue == INFLATE)
			inflate(to_balloon(device), &request);
		for (uint32_t i = 0; is_free && i < request.writable.count; i++)
			give_back(request.writable.iov[i].iov_base,
				  request.writable.iov[i].iov_len);
		/* Free pages now read as zeroes, so they count as written. */
		virtio_push(device, &request, is_free ? request.writable.size : 0);
	}
}

static const char *check(const struct virtio_request *request)
{
	return request->readable.size > MAX_PAGES_LISTED * sizeof(uint32_t) ?
		       "a list of more than 4096 pages" :
		       NULL;
}

uint64_t virtio_balloon_actual(struct virtio_device *device)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(device->lock);
	const struct balloon *balloon = to_balloon(device);

	return balloon->ram_size - MIN(balloon->config.actual * BALLOON_PAGE, balloon->ram_size);
}

static gboolean announce_change(gpointer opaque)
{
	struct balloon *balloon = opaque;

	g_mutex_lock(balloon->device.lock);
	balloon->change_timer = 0;
	g_mutex_unlock(balloon->device.lock);
	if (balloon->changed)
		balloon->changed(balloon->opaque, virtio_balloon_actual(&balloon->device));
	return G_SOURCE_REMOVE;
}

static void set_actual(struct balloon *balloon, uint32_t pages)
{
	if (pages != balloon->config.actual && !balloon->change_timer)
		balloon->change_timer = g_timeout_add(CHANGE_DELAY_MS, announce_change, balloon);
	balloon->config.actual = pages;
	avoid_huge_pages(balloon, pages);
}

static void write_config(struct virtio_device *device, uint64_t offset, uint32_t size,
			 uint64_t value)
{
	if (offset == offsetof(struct virtio_balloon_config, actual) && size == sizeof(uint32_t))
		set_actual(to_balloon(device), (uint32_t)value);
}

/* The target outlasts a reboot. */
static void reset(struct virtio_device *device)
{
	set_actual(to_balloon(device), 0);
	forget_statistics(to_balloon(device));
	to_balloon(device)->has_read_report = false;
}

/* The guest's last report is still in its queue, and is read again from there. */
static void transfer(struct virtio_device *device, struct state_stream *stream)
{
	struct balloon *balloon = to_balloon(device);
	uint32_t actual = balloon->config.actual;

	state_field(stream, balloon->config.num_pages);
	state_field(stream, actual);
	set_actual(balloon, actual);
}

static void destroy(struct virtio_device *device)
{
	g_clear_handle_id(&to_balloon(device)->poll_timer, g_source_remove);
	g_clear_handle_id(&to_balloon(device)->change_timer, g_source_remove);
}

struct virtio_device *virtio_balloon_new(const struct balloon_config *config)
{
	static const struct virtio_ops ops = {
		.notify = notify,
		.check = check,
		.write_config = write_config,
		.reset = reset,
		.transfer = transfer,
		.destroy = destroy,
	};
	struct balloon *balloon = g_new0(struct balloon, 1);

	balloon->device = (struct virtio_device){
		.ops = &ops,
		.name = "balloon",
		.id = VIRTIO_ID_BALLOON,
		.features = 1U << VIRTIO_BALLOON_F_STATS_VQ |
			    (config->deflate_on_oom ? 1U << VIRTIO_BALLOON_F_DEFLATE_ON_OOM : 0) |
			    (config->free_page_reporting ? 1U << VIRTIO_BALLOON_F_REPORTING : 0),
		.queue_count = QUEUES,
		.queue_size = QUEUE_SIZE,
		.config = &balloon->config,
		.config_size = sizeof(balloon->config),
	};
	balloon->ram = config->ram;
	balloon->ram_size = config->ram_size;
	forget_statistics(balloon);
	return &balloon->device;
}

void virtio_balloon_set_target(struct virtio_device *device, uint64_t size)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(device->lock);
	struct balloon *balloon = to_balloon(device);
	const uint64_t pages = (balloon->ram_size - MIN(size, balloon->ram_size)) / BALLOON_PAGE;

	balloon->config.num_pages = (uint32_t)MIN(pages, UINT32_MAX);
	virtio_config_changed(device);
}

void virtio_balloon_observe(struct virtio_device *device,
			    void (*changed)(void *opaque, uint64_t actual), void *opaque)
{
	to_balloon(device)->changed = changed;
	to_balloon(device)->opaque = opaque;
}

static gboolean ask_for_report(gpointer opaque)
{
	struct balloon *balloon = opaque;
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(balloon->device.lock);
	struct virtio_request request;

	if (balloon->has_read_report && virtio_pop(&balloon->device, STATISTICS, &request)) {
		balloon->has_read_report = false;
		virtio_push(&balloon->device, &request, 0);
	}
	return G_SOURCE_CONTINUE;
}

void virtio_balloon_set_polling(struct virtio_device *device, uint32_t seconds)
{
	struct balloon *balloon = to_balloon(device);

	balloon->polling_seconds = seconds;
	g_clear_handle_id(&balloon->poll_timer, g_source_remove);
	if (!seconds)
		return;
	balloon->poll_timer =
		g_timeout_add(MIN(seconds, G_MAXUINT / 1000) * 1000, ask_for_report, balloon);
	ask_for_report(balloon);
}

uint32_t virtio_balloon_polling(struct virtio_device *device)
{
	return to_balloon(device)->polling_seconds;
}

struct balloon_statistics virtio_balloon_statistics(struct virtio_device *device)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(device->lock);

	return to_balloon(device)->statistics;
}
