/* SPDX-License-Identifier: MIT */
/* PCI, the transport, the queues and the disk, with good drivers and bad ones. */
#include <errno.h>
#include <linux/pci_regs.h>
#include <linux/virtio_blk.h>
#include <unistd.h>

#include "devices/virtio/block.h"
#include "devices/virtio/console.h"
#include "devices/virtio/net.h"
#include "devices/virtio/rng.h"
#include "tests/unit/virtio_driver.h"

#define NEXT	 VRING_DESC_F_NEXT
#define WRITE	 VRING_DESC_F_WRITE
#define INDIRECT VRING_DESC_F_INDIRECT

#define SECTOR	   512
#define IMAGE_SIZE (3 * SECTOR + 100)
#define HEADER	   DATA
#define STATUS	   (DATA + 0x100)
#define BUFFER	   (DATA + 0x1000)
#define TABLE	   (DATA + 0x10000)
#define UNANSWERED 0xff
#define RING	   (8 * RING_AREA) /* the disk's */

static struct bench *bench;
static struct driver disk, rng;
static char *image;

static int flushes, flush_result;

/* Takes the place of libc's. */
int fdatasync(int fildes)
{
	flushes++;
	errno = EIO;
	return flush_result;
}

static void start(const struct driver *driver)
{
	driver_prepare(driver);
	driver_go(driver);
}

static void plug_in(bool read_only)
{
	bench = bench_new();
	disk = bench_plug(bench, 1, raw_disk_new(image, read_only));
	rng = bench_plug(bench, 1 + PCI_LINES, virtio_rng_new());
}

static void set_up_disk(bool read_only)
{
	g_autofree char *contents = g_strnfill(IMAGE_SIZE, 'i');

	close(g_file_open_tmp(NULL, &image, NULL));
	ck_assert(g_file_set_contents_full(image, contents, -1, 0, 0600, NULL));
	plug_in(read_only);
	start(&disk);
	start(&rng);
}

static void tear_down(void)
{
	bench_free(bench);
	unlink(image);
	g_free(image);
}

static uint8_t request(uint32_t type, uint64_t sector, uint32_t size)
{
	const struct virtio_blk_outhdr header = { .type = type, .sector = sector };
	struct vring_desc *chain = driver_ring(&disk, 0)->descriptors;

	memcpy(bench->ram + HEADER, &header, sizeof(header));
	bench->ram[STATUS] = UNANSWERED;
	chain[0] = (struct vring_desc){ HEADER, sizeof(header), NEXT, 1 };
	chain[1] = (struct vring_desc){
		BUFFER, size,
		type == VIRTIO_BLK_T_IN || type == VIRTIO_BLK_T_GET_ID ? NEXT | WRITE : NEXT, 2
	};
	chain[2] = (struct vring_desc){ STATUS, 1, WRITE, 0 };
	driver_submit(&disk, 0, 0);
	return bench->ram[STATUS];
}

static char byte_in_image(size_t offset)
{
	g_autofree char *contents = NULL;

	ck_assert(g_file_get_contents(image, &contents, NULL, NULL));
	return contents[offset];
}

START_TEST(a_disk_reads_and_writes_within_its_size)
{
	set_up_disk(false);
	memset(bench->ram + BUFFER, 'w', 4096);
	ck_assert_int_eq(request(VIRTIO_BLK_T_OUT, 1, SECTOR), VIRTIO_BLK_S_OK);
	ck_assert_int_eq(byte_in_image(SECTOR - 1), 'i');
	ck_assert_int_eq(byte_in_image(SECTOR), 'w');
	ck_assert_int_eq(request(VIRTIO_BLK_T_IN, 3, SECTOR), VIRTIO_BLK_S_OK);
	ck_assert_mem_eq(bench->ram + BUFFER + 99, "i\0", 2);
	ck_assert_mem_eq(bench->ram + BUFFER + SECTOR - 1, "\0w", 2);
	ck_assert_mem_eq(bench->reported + BUFFER + SECTOR - 1, "\1\0", 2);
	ck_assert(bench->reported[STATUS] && !bench->reported[HEADER]);
	ck_assert(bench->reported[RING + offsetof(struct ring, used[1].len)]);
	ck_assert_int_eq(request(VIRTIO_BLK_T_OUT, 3, 2 * SECTOR), VIRTIO_BLK_S_IOERR);
	ck_assert_int_eq(request(VIRTIO_BLK_T_OUT, UINT64_C(1) << 55, SECTOR), VIRTIO_BLK_S_IOERR);
	ck_assert_int_eq(request(VIRTIO_BLK_T_IN, 0, 1), VIRTIO_BLK_S_IOERR);
	ck_assert_int_eq(request(99, 0, 0), VIRTIO_BLK_S_UNSUPP);
	ck_assert_int_eq(request(VIRTIO_BLK_T_GET_ID, 0, VIRTIO_BLK_ID_BYTES), VIRTIO_BLK_S_OK);
	ck_assert_str_eq((char *)bench->ram + BUFFER, "serial");
	tear_down();
}
END_TEST

START_TEST(a_flush_reaches_the_host_and_a_failed_one_is_remembered)
{
	set_up_disk(false);
	flushes = 0;
	request(VIRTIO_BLK_T_OUT, 0, SECTOR);
	ck_assert_int_eq(flushes, 0);
	ck_assert_int_eq(request(VIRTIO_BLK_T_FLUSH, 0, 0), VIRTIO_BLK_S_OK);
	ck_assert_int_eq(flushes, 1);
	flush_result = -1;
	ck_assert_int_eq(request(VIRTIO_BLK_T_FLUSH, 0, 0), VIRTIO_BLK_S_IOERR);
	flush_result = 0;
	ck_assert_int_eq(request(VIRTIO_BLK_T_FLUSH, 0, 0), VIRTIO_BLK_S_IOERR);
	tear_down();
}
END_TEST

START_TEST(a_read_only_disk_refuses_a_driver_that_writes_anyway)
{
	set_up_disk(true);
	ck_assert_int_eq(request(VIRTIO_BLK_T_OUT, 0, SECTOR), VIRTIO_BLK_S_IOERR);
	ck_assert_int_eq(byte_in_image(0), 'i');
	tear_down();
}
END_TEST

static uint8_t range_request(uint32_t type, uint64_t sector, uint32_t count, uint32_t flags)
{
	const struct virtio_blk_discard_write_zeroes range = { sector, count, flags };

	memcpy(bench->ram + BUFFER, &range, sizeof(range));
	return request(type, 0, sizeof(range));
}

START_TEST(discards_and_zeroes_stay_within_a_writable_disk)
{
	const uint32_t type = _i ? VIRTIO_BLK_T_DISCARD : VIRTIO_BLK_T_WRITE_ZEROES;

	set_up_disk(false);
	ck_assert_int_eq(range_request(type, 3, 2, 0), VIRTIO_BLK_S_IOERR);
	ck_assert_int_eq(range_request(type, UINT64_C(1) << 55, 1, 0), VIRTIO_BLK_S_IOERR);
	ck_assert_int_eq(range_request(type, 0, UINT32_MAX, 0), VIRTIO_BLK_S_IOERR);
	ck_assert_int_eq(range_request(type, 0, 1, 2), VIRTIO_BLK_S_UNSUPP);
	ck_assert_int_eq(request(type, 0, 8), VIRTIO_BLK_S_UNSUPP);
	ck_assert_int_eq(range_request(type, 1, 1, 0), VIRTIO_BLK_S_OK);
	ck_assert_int_eq(byte_in_image(SECTOR - 1), 'i');
	ck_assert_int_eq(byte_in_image(IMAGE_SIZE - 1), 'i');
	ck_assert(_i || !byte_in_image(SECTOR));
	tear_down();
	set_up_disk(true);
	ck_assert_int_ne(range_request(type, 0, 1, 0), VIRTIO_BLK_S_OK);
	ck_assert_int_eq(byte_in_image(0), 'i');
	tear_down();
}
END_TEST

START_TEST(a_guest_cannot_turn_its_raw_disk_into_qcow2)
{
	close(g_file_open_tmp("XXXXXX.qcow2", &image, NULL));
	ck_assert_int_eq(truncate(image, IMAGE_SIZE), 0);

	const struct disk_config config = { .layers = &(struct disk_layer){ .path = image },
					    .layer_count = 1 };

	bench = bench_new();
	disk = bench_plug(bench, 1, virtio_block_new(disk_open(&config, NULL), NULL, false));
	start(&disk);
	memcpy(bench->ram + BUFFER, "QFI\xfb", sizeof("QFI\xfb"));
	ck_assert_int_eq(request(VIRTIO_BLK_T_OUT, 0, SECTOR), VIRTIO_BLK_S_IOERR);
	ck_assert_int_eq(byte_in_image(0), 0);
	ck_assert_int_eq(request(VIRTIO_BLK_T_OUT, 1, SECTOR), VIRTIO_BLK_S_OK);
	bench->ram[BUFFER] = 'q';
	ck_assert_int_eq(request(VIRTIO_BLK_T_OUT, 0, SECTOR), VIRTIO_BLK_S_OK);
	ck_assert_int_eq(byte_in_image(0), 'q');
	tear_down();
}
END_TEST

START_TEST(a_disk_has_one_holder_and_can_change_hands)
{
	close(g_file_open_tmp(NULL, &image, NULL));
	ck_assert_int_eq(truncate(image, SECTOR), 0);

	struct disk_config config = { .layers = &(struct disk_layer){ .path = image },
				      .layer_count = 1 };
	struct disk *source = disk_open(&config, NULL);

	config.starts_released = true;

	struct disk *destination = disk_open(&config, NULL);

	ck_assert(!disk_acquire(destination, NULL));
	ck_assert(disk_grow(source, UINT64_C(3) * SECTOR, NULL));
	flushes = 0;
	ck_assert(disk_release(source, NULL));
	ck_assert_int_eq(flushes, 1);
	ck_assert(disk_acquire(destination, NULL));
	ck_assert_uint_eq(disk_sectors(destination), 3);
	ck_assert(!disk_acquire(source, NULL));
	disk_close(destination);
	ck_assert(disk_acquire(source, NULL));
	disk_close(source);
	unlink(image);
	g_free(image);
}
END_TEST

START_TEST(a_shared_line_is_high_while_either_device_wants_it)
{
	set_up_disk(false);
	ck_assert(!bench->lines[1]);
	request(VIRTIO_BLK_T_IN, 0, SECTOR);
	driver_offer(&rng, 0, BUFFER, 16, WRITE);
	ck_assert_int_eq(bar_read(&disk, VIRTIO_BAR_ISR, 1), 1);
	ck_assert(bench->lines[1] && !bench->lines[0]);
	config_write(&rng, PCI_COMMAND + 1, 1, PCI_COMMAND_INTX_DISABLE >> 8);
	ck_assert(!bench->lines[1]);
	config_write(&rng, PCI_COMMAND + 1, 1, 0);
	ck_assert(bench->lines[1]);
	rng.function->ops->reset(rng.function);
	ck_assert(!bench->lines[1]);
	tear_down();
}
END_TEST

START_TEST(a_paused_request_survives_a_snapshot)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	struct state_stream saving = { .bytes = bytes };
	struct state_stream loading = { .bytes = bytes, .loading = true };
	struct state_stream foreign = loading;

	set_up_disk(false);
	config_write(&disk, PCI_BASE_ADDRESS_0, 4, PCI_WINDOW + 0x100000);
	request(VIRTIO_BLK_T_FLUSH, 0, 0);
	disk.function->ops->set_running(disk.function, false);
	ck_assert_int_eq(request(VIRTIO_BLK_T_IN, 0, SECTOR), UNANSWERED);
	disk.function->ops->transfer(disk.function, &saving);

	g_autofree void *ram = g_memdup2(bench->ram, RAM_SIZE);

	bench_free(bench);
	plug_in(false);
	memcpy(bench->ram, ram, RAM_SIZE);
	disk.function->ops->transfer(disk.function, &loading);
	ck_assert_ptr_null(loading.problem);
	disk.function->ops->set_running(disk.function, true);
	ck_assert_int_eq(bench->ram[BUFFER], 'i');
	ck_assert_int_eq(driver_ring(&disk, 0)->used_index, 2);
	ck_assert_int_eq(config_read(&disk, PCI_BASE_ADDRESS_0, 4), PCI_WINDOW + 0x100000);
	ck_assert_int_eq(request(VIRTIO_BLK_T_IN, 0, SECTOR), VIRTIO_BLK_S_OK);
	rng.function->ops->transfer(rng.function, &foreign);
	ck_assert_ptr_nonnull(foreign.problem);
	tear_down();
}
END_TEST

static void keep_message(const char *domain, GLogLevelFlags level, const char *text, gpointer kept)
{
	g_string_append(kept, text);
}

static void check_only_the_disk_stops(uint16_t head, const char *problem)
{
	g_autoptr(GString) messages = g_string_new("");

	g_log_set_default_handler(keep_message, messages);
	driver_go(&disk);
	driver_submit(&disk, 0, head);
	ck_assert_msg(strstr(messages->str, problem), "'%s' for %s", messages->str, problem);
	ck_assert(driver_stopped(&disk));
	ck_assert_int_eq(request(VIRTIO_BLK_T_IN, 0, SECTOR), UNANSWERED);
	driver_offer(&rng, 0, BUFFER, 16, WRITE);
	ck_assert_int_eq(last_used(driver_ring(&rng, 0))->len, 16);
	start(&disk);
	ck_assert_int_eq(request(VIRTIO_BLK_T_IN, 0, SECTOR), VIRTIO_BLK_S_OK);
	g_log_set_default_handler(g_log_default_handler, NULL);
	tear_down();
}

static const struct {
	const char *problem;
	struct vring_desc chain[3];
} bad_chains[] = {
	{ "loops", { { DATA, 16, NEXT, 0 } } },
	{ "loops", { { DATA, 0, NEXT, 1 }, { DATA, 0, NEXT, 0 } } },
	{ "outside its table", { { DATA, 16, NEXT, RING_SIZE } } },
	{ "outside RAM", { { RAM_SIZE, 16, 0, 0 } } },
	{ "outside RAM", { { RAM_SIZE - 15, 16, WRITE, 0 } } },
	{ "outside RAM", { { UINT64_MAX - 7, 16, 0, 0 } } },
	{ "outside RAM", { { DATA, UINT32_MAX, WRITE, 0 } } },
	{ "4 GiB", { { 0, RAM_SIZE, NEXT, 0 } } },
	{ "16 MiB", { { 0, RAM_SIZE, NEXT, 1 }, { STATUS, 1, WRITE, 0 } } },
	{ "after a writable", { { DATA, 16, NEXT | WRITE, 1 }, { DATA, 16, 0, 0 } } },
	{ "no header", { { DATA, 15, NEXT, 1 }, { STATUS, 1, WRITE, 0 } } },
	{ "no status", { { DATA, 16, 0, 0 } } },
	{ "indirect", { { RING, 16, INDIRECT, 0 } } },
	{ "indirect", { { TABLE, 17, INDIRECT, 0 } } },
	{ "indirect", { { RAM_SIZE - 16, 32, INDIRECT, 0 } } },
	{ "outside its table", { { TABLE, 0, INDIRECT, 0 } } },
	{ "loops", { { RING + 16, 16, INDIRECT, 0 }, { DATA, 1, NEXT, 0 } } },
};

START_TEST(a_bad_chain_stops_only_its_device)
{
	set_up_disk(false);
	driver_prepare(&disk);
	memcpy(driver_ring(&disk, 0)->descriptors, bad_chains[_i].chain,
	       sizeof(bad_chains[_i].chain));
	check_only_the_disk_stops(0, bad_chains[_i].problem);
}
END_TEST

static const struct {
	const char *problem;
	uint32_t offset, value;
} bad_queues[] = {
	{ "queue size", VIRTIO_PCI_COMMON_Q_SIZE, 0 },
	{ "queue size", VIRTIO_PCI_COMMON_Q_SIZE, 7 },
	{ "queue size", VIRTIO_PCI_COMMON_Q_SIZE, 0x8000 },
	{ "outside RAM", VIRTIO_PCI_COMMON_Q_DESCLO, RAM_SIZE - 16 },
	{ "outside RAM", VIRTIO_PCI_COMMON_Q_AVAILLO, RAM_SIZE - 18 },
	{ "outside RAM", VIRTIO_PCI_COMMON_Q_USEDLO, RAM_SIZE - 64 },
	{ "outside RAM", VIRTIO_PCI_COMMON_Q_USEDHI, UINT32_MAX },
	{ "misaligned", VIRTIO_PCI_COMMON_Q_AVAILLO, DATA + 1 },
};

START_TEST(a_bad_queue_stops_only_its_device)
{
	set_up_disk(false);
	driver_prepare(&disk);
	bar_write(&disk, bad_queues[_i].offset, 4, bad_queues[_i].value);
	check_only_the_disk_stops(0, bad_queues[_i].problem);
}
END_TEST

START_TEST(a_bad_ring_stops_only_its_device)
{
	set_up_disk(false);
	driver_prepare(&disk);
	check_only_the_disk_stops(RING_SIZE, "outside its table");
	set_up_disk(false);
	driver_prepare(&disk);
	driver_ring(&disk, 0)->available_index = RING_SIZE + 1;
	check_only_the_disk_stops(0, "more requests");
}
END_TEST

/* The request reads a sector over its own ring, which then offers it once more. */
START_TEST(a_queue_cannot_feed_itself)
{
	const uint16_t two_requests[] = { 0, 2, 0, 0 };

	set_up_disk(false);
	memcpy(bench->ram + BUFFER, two_requests, sizeof(two_requests));
	request(VIRTIO_BLK_T_OUT, 0, SECTOR);
	driver_prepare(&disk);
	bar_write(&disk, VIRTIO_PCI_COMMON_Q_AVAILLO, 4, BUFFER);
	memset(bench->ram + BUFFER, 0, SECTOR);
	driver_go(&disk);
	bench->ram[BUFFER + offsetof(struct vring_avail, idx)] = 1;
	ck_assert_int_eq(request(VIRTIO_BLK_T_IN, 0, SECTOR), VIRTIO_BLK_S_OK);
	ck_assert_mem_eq(bench->ram + BUFFER, two_requests, sizeof(two_requests));
	ck_assert_int_eq(driver_ring(&disk, 0)->used_index, 1);
	tear_down();
}
END_TEST

static void scribble(GRand *random, const struct driver *driver)
{
	const uint32_t queue = g_rand_int_range(random, 0, 4);
	const uint32_t size = 1U << g_rand_int_range(random, 0, 4);
	const uint32_t edge = g_rand_int_range(random, 0, 8) ? DATA : RAM_SIZE - 64;
	const uint64_t value = g_rand_int(random) >> g_rand_int_range(random, 0, 32);

	driver_ring(driver, queue)->descriptors[g_rand_int_range(random, 0, RING_SIZE)] =
		(struct vring_desc){ edge + g_rand_int_range(random, 0, 64),
				     g_rand_int_range(random, 0, 80),
				     (uint16_t)(g_rand_int_range(random, 0, 33) / 8),
				     (uint16_t)g_rand_int_range(random, 0, RING_SIZE) };
	bench->ram[DATA + g_rand_int_range(random, 0, 128)] = (uint8_t)(value % 8);
	switch (g_rand_int_range(random, 0, 32)) {
	case 0:
		config_write(driver, g_rand_int_range(random, 0x14, 0x108), size, value);
		break;
	case 1:
		bar_write(driver, g_rand_int_range(random, 0, 0x40), size, value);
		break;
	case 2:
		bar_read(driver, g_rand_int_range(random, 0, PCI_BAR_SIZE) & 0x307f, size);
		break;
	case 3:
		start(driver);
		break;
	default:
		driver_submit(driver, queue, (uint16_t)g_rand_int_range(random, 0, RING_SIZE));
	}
}

static void send_nowhere(struct net_link *link, const uint8_t *frame, size_t size)
{
	g_assert(size <= NET_FRAME_LIMIT);
}

static size_t receive_junk(struct net_link *link, uint8_t *frame)
{
	return 20;
}

static void destroy_link(struct net_link *link)
{
}

static GByteArray *last_frame;

static void keep_frame(struct net_link *link, const uint8_t *frame, size_t size)
{
	last_frame = g_byte_array_append(g_byte_array_new(), frame, (guint)size);
}

/* The bytes are RFC 903's. */
START_TEST(a_card_announces_its_address)
{
	const struct net_link link = { keep_frame, receive_junk, destroy_link, NULL };
	const uint8_t mac[NET_MAC_SIZE] = { 2, 3, 4, 5, 6, 7 };
	struct virtio_device *card = virtio_net_new(g_memdup2(&link, sizeof(link)), mac);

	virtio_net_announce(card);
	ck_assert_uint_eq(last_frame->len, 60);
	ck_assert_mem_eq(last_frame->data,
			 "\xff\xff\xff\xff\xff\xff\2\3\4\5\6\7\x80\x35\0\1\x08\0\6\4\0\3"
			 "\2\3\4\5\6\7\0\0\0\0\2\3\4\5\6\7\0\0\0\0",
			 42);
	g_byte_array_unref(last_frame);
	card->ops->destroy(card);
	g_free(card);
}
END_TEST

START_TEST(random_drivers_leave_every_device_usable)
{
	const struct net_link link = { send_nowhere, receive_junk, destroy_link, NULL };
	const uint8_t mac[NET_MAC_SIZE] = { 2 };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GString) messages = g_string_new("");
	struct virtio_device *console = virtio_console_new();
	int none = -1;

	set_up_disk(false);
	g_log_set_default_handler(keep_message, messages);
	virtio_console_add_port(console, "port", &none, &none, NULL);

	const struct driver drivers[] = {
		disk,
		rng,
		bench_plug(bench, 4, console),
		bench_plug(bench, 5, virtio_net_new(g_memdup2(&link, sizeof(link)), mac)),
	};

	for (size_t i = 0; i < 400000; i++)
		scribble(random, &drivers[i % G_N_ELEMENTS(drivers)]);
	for (size_t i = 0; i < G_N_ELEMENTS(drivers); i++) {
		start(&drivers[i]);
		ck_assert(!driver_stopped(&drivers[i]));
	}
	ck_assert_int_eq(request(VIRTIO_BLK_T_IN, 0, SECTOR), VIRTIO_BLK_S_OK);
	ck_assert_msg(messages->len < 1000, "the guest floods the log");
	g_log_set_default_handler(g_log_default_handler, NULL);
	tear_down();
}
END_TEST

void unit_suite(TCase *tests)
{
	tcase_add_test(tests, a_disk_reads_and_writes_within_its_size);
	tcase_add_test(tests, a_flush_reaches_the_host_and_a_failed_one_is_remembered);
	tcase_add_test(tests, a_read_only_disk_refuses_a_driver_that_writes_anyway);
	tcase_add_loop_test(tests, discards_and_zeroes_stay_within_a_writable_disk, 0, 2);
	tcase_add_test(tests, a_guest_cannot_turn_its_raw_disk_into_qcow2);
	tcase_add_test(tests, a_disk_has_one_holder_and_can_change_hands);
	tcase_add_test(tests, a_shared_line_is_high_while_either_device_wants_it);
	tcase_add_test(tests, a_paused_request_survives_a_snapshot);
	tcase_add_loop_test(tests, a_bad_chain_stops_only_its_device, 0, G_N_ELEMENTS(bad_chains));
	tcase_add_loop_test(tests, a_bad_queue_stops_only_its_device, 0, G_N_ELEMENTS(bad_queues));
	tcase_add_test(tests, a_bad_ring_stops_only_its_device);
	tcase_add_test(tests, a_queue_cannot_feed_itself);
	tcase_add_test(tests, a_card_announces_its_address);
	tcase_add_test(tests, random_drivers_leave_every_device_usable);
}
