/* SPDX-License-Identifier: MIT */
/* The balloon, on private and on shared RAM. */
#include <linux/virtio_balloon.h>
#include <sys/mman.h>
#include <unistd.h>

#include "devices/virtio/balloon.h"
#include "tests/unit/virtio_driver.h"

#define PAGE  4096
#define SPAN  0x10000 /* whole pages on any host */
#define LIST  DATA
#define GIVEN 0x200000

enum {
	INFLATE,
	DEFLATE,
	STATISTICS,
	REPORTING
};

static struct bench *bench;
static struct virtio_device *balloon;
static struct driver driver;

static void set_up(bool shared)
{
	bench = bench_new();
	g_free(bench->ram);
	bench->ram = mmap(NULL, RAM_SIZE, PROT_READ | PROT_WRITE,
			  MAP_ANONYMOUS | (shared ? MAP_SHARED : MAP_PRIVATE), -1, 0);
	memset(bench->ram + GIVEN - SPAN, 'x', (size_t)3 * SPAN);
	balloon = virtio_balloon_new(&(struct balloon_config){ bench->ram, RAM_SIZE, true, true });
	driver = bench_plug(bench, 1, balloon);
	driver_prepare(&driver);
	driver_go(&driver);
}

static void tear_down(void)
{
	munmap(g_steal_pointer(&bench->ram), RAM_SIZE);
	bench_free(bench);
}

static void check_only_the_span_is_gone(void)
{
	unsigned char resident[SPAN / PAGE];

	ck_assert_int_eq(mincore(bench->ram + GIVEN, SPAN, resident), 0);
	ck_assert(!(resident[0] & 1) && !(resident[SPAN / getpagesize() - 1] & 1));
	ck_assert_mem_eq(bench->ram + GIVEN - 1, "x\0", 2);
	ck_assert_mem_eq(bench->ram + GIVEN + SPAN - 1, "\0x", 2);
	ck_assert_mem_eq(bench->reported + GIVEN - 1, "\0\1", 2);
	ck_assert_mem_eq(bench->reported + GIVEN + SPAN - 1, "\1\0", 2);
}

START_TEST(inflating_frees_the_listed_pages_that_are_ram)
{
	uint32_t pages[SPAN / PAGE + 3] = { UINT32_MAX, RAM_SIZE / PAGE, RAM_SIZE / PAGE - 1 };

	set_up(_i);
	for (uint32_t i = 0; i < SPAN / PAGE; i++)
		pages[3 + i] = (GIVEN + SPAN) / PAGE - 1 - i;
	memcpy(bench->ram + LIST, pages, sizeof(pages));
	driver_offer(&driver, DEFLATE, LIST, sizeof(pages), 0);
	ck_assert_int_eq(bench->ram[GIVEN], 'x');
	driver_offer(&driver, INFLATE, LIST, sizeof(pages), 0);
	check_only_the_span_is_gone();
	driver_offer(&driver, INFLATE, LIST, SPAN, 0);
	ck_assert(driver_stopped(&driver));
	tear_down();
}
END_TEST

START_TEST(reported_pages_are_freed)
{
	set_up(_i);
	driver_offer(&driver, REPORTING, GIVEN, SPAN, VRING_DESC_F_WRITE);
	check_only_the_span_is_gone();
	tear_down();
}
END_TEST

START_TEST(a_new_target_waits_for_a_pause_to_end)
{
	set_up(false);
	driver.function->ops->set_running(driver.function, false);
	virtio_balloon_set_target(balloon, RAM_SIZE - 3 * PAGE);
	ck_assert(!bench->lines[1]);
	driver.function->ops->set_running(driver.function, true);
	ck_assert(bench->lines[1]);
	ck_assert_uint_eq(bar_read(&driver, VIRTIO_BAR_CONFIG, 4), 3);
	bar_write(&driver, VIRTIO_BAR_CONFIG + offsetof(struct virtio_balloon_config, actual), 4,
		  UINT32_MAX);
	ck_assert_uint_eq(virtio_balloon_actual(balloon), 0);
	driver_prepare(&driver);
	ck_assert_uint_eq(virtio_balloon_actual(balloon), RAM_SIZE);
	tear_down();
}
END_TEST

START_TEST(a_statistic_is_unknown_until_it_is_reported)
{
	const struct virtio_balloon_stat report[] = { { UINT16_MAX, 1 },
						      { VIRTIO_BALLOON_S_MEMFREE, 7 } };

	set_up(false);
	memcpy(bench->ram + LIST, report, sizeof(report));
	driver_offer(&driver, STATISTICS, LIST, sizeof(report), 0);
	ck_assert_uint_eq(virtio_balloon_statistics(balloon).values[VIRTIO_BALLOON_S_MEMFREE], 7);
	ck_assert_uint_eq(virtio_balloon_statistics(balloon).values[VIRTIO_BALLOON_S_MEMTOT],
			  BALLOON_UNKNOWN);
	ck_assert_int_eq(driver_ring(&driver, STATISTICS)->used_index, 0);
	virtio_balloon_set_polling(balloon, 1);
	ck_assert_int_eq(driver_ring(&driver, STATISTICS)->used_index, 1);
	tear_down();
}
END_TEST

void unit_suite(TCase *tests)
{
	tcase_add_loop_test(tests, inflating_frees_the_listed_pages_that_are_ram, 0, 2);
	tcase_add_loop_test(tests, reported_pages_are_freed, 0, 2);
	tcase_add_test(tests, a_new_target_waits_for_a_pause_to_end);
	tcase_add_test(tests, a_statistic_is_unknown_until_it_is_reported);
}
