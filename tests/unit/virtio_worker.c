/* SPDX-License-Identifier: MIT */
/* What a guest and the machine can do to a disk while its worker waits for the host. */
#include <linux/pci_regs.h>
#include <linux/virtio_blk.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "devices/virtio/block.h"
#include "tests/unit/virtio_driver.h"

#define STATUS	   (DATA + 0x100)
#define UNANSWERED 0xff
#define NOTIFY	   (PCI_WINDOW + PCI_BAR_SIZE + VIRTIO_BAR_NOTIFY)

static struct bench *bench;
static struct driver disk;
static struct ring *ring;
static sem_t flush_began, flush_may_end;
static int ioeventfd;

/* Takes the place of libc's. */
int fdatasync(int fildes)
{
	sem_post(&flush_began);
	return sem_wait(&flush_may_end);
}

static bool assign(void *machine, uint64_t address, int fd, bool assigned)
{
	ck_assert_uint_eq(address, NOTIFY);
	ck_assert_int_eq(ioeventfd, assigned ? -1 : fd);
	ioeventfd = assigned ? fd : -1;
	return true;
}

static void set_running(bool running)
{
	disk.function->ops->set_running(disk.function, running);
}

/* The test holds the device lock at all other times. */
static void let_worker_run(void)
{
	g_mutex_unlock(&bench->lock);
	g_usleep(100);
	g_mutex_lock(&bench->lock);
}

static void await_flush(void)
{
	while (sem_trywait(&flush_began) != 0)
		let_worker_run();
}

static void submit_flush(void)
{
	const struct virtio_blk_outhdr header = { .type = VIRTIO_BLK_T_FLUSH };

	memcpy(bench->ram + DATA, &header, sizeof(header));
	bench->ram[STATUS] = UNANSWERED;
	ring->descriptors[0] = (struct vring_desc){ DATA, sizeof(header), VRING_DESC_F_NEXT, 1 };
	ring->descriptors[1] = (struct vring_desc){ STATUS, 1, VRING_DESC_F_WRITE, 0 };
	driver_submit(&disk, 0, 0);
}

static void complete_flush(void)
{
	const uint16_t before = ring->used_index;

	sem_post(&flush_may_end);
	while (ring->used_index == before)
		let_worker_run();
	ck_assert_int_eq(bench->ram[STATUS], VIRTIO_BLK_S_OK);
}

/* Each test begins with a flush in flight. */
static void set_up(void)
{
	g_autofree char *image = NULL;
	const int fd = g_file_open_tmp(NULL, &image, NULL);

	ck_assert_int_eq(ftruncate(fd, 4096), 0);
	close(fd);
	sem_init(&flush_began, 0, 0);
	sem_init(&flush_may_end, 0, 0);
	ioeventfd = -1;
	bench = bench_new();
	g_mutex_lock(&bench->lock);
	disk = bench_plug(bench, 1, raw_disk_new(image, false));
	unlink(image);
	virtio_pci_use_worker(bench->bus->slots[1], (struct ioeventfds){ assign, NULL });
	set_running(true);
	driver_prepare(&disk);
	driver_go(&disk);
	ring = driver_ring(&disk, 0);
	submit_flush();
	await_flush();
}

static void tear_down(void)
{
	g_mutex_unlock(&bench->lock);
	bench_free(bench);
}

START_TEST(a_request_ends_with_an_interrupt)
{
	ck_assert_int_eq(bench->ram[STATUS], UNANSWERED);
	ck_assert(!bench->lines[1]);
	complete_flush();
	ck_assert(bench->lines[1]);

	ring->available_index++;
	eventfd_write(ioeventfd, 1);
	await_flush();
	complete_flush();
}
END_TEST

START_TEST(a_pause_or_the_end_waits_for_one_request_and_begins_no_other)
{
	submit_flush();
	sem_post(&flush_may_end);
	if (_i)
		disk.function->ops->finish(disk.function);
	else
		set_running(false);
	ck_assert_int_eq(ring->used_index, 1);
	ck_assert_int_eq(sem_trywait(&flush_began), -1);

	set_running(true);
	await_flush();
	complete_flush();
}
END_TEST

START_TEST(a_reset_ends_after_the_request)
{
	bar_write(&disk, VIRTIO_PCI_COMMON_STATUS, 1, 0);
	bar_write(&disk, VIRTIO_PCI_COMMON_Q_USEDLO, 8, RAM_SIZE);
	bar_write(&disk, VIRTIO_PCI_COMMON_Q_SIZE, 2, 0);
	bar_write(&disk, VIRTIO_PCI_COMMON_STATUS, 1, 0);
	ck_assert_uint_ne(bar_read(&disk, VIRTIO_PCI_COMMON_STATUS, 1), 0);
	sem_post(&flush_may_end);
	while (bar_read(&disk, VIRTIO_PCI_COMMON_STATUS, 1))
		let_worker_run();
	ck_assert_int_eq(ring->used_index, 0);
	ck_assert(!bench->lines[1]);

	driver_prepare(&disk);
	driver_go(&disk);
	submit_flush();
	await_flush();
	complete_flush();
}
END_TEST

START_TEST(a_device_that_moves_goes_on_without_its_ioeventfd)
{
	const uint64_t bar = config_read(&disk, PCI_BASE_ADDRESS_0, 4);

	config_write(&disk, PCI_BASE_ADDRESS_0, 4, bar + PCI_BAR_SIZE);
	ck_assert_int_eq(ioeventfd, -1);
	complete_flush();
	submit_flush();
	await_flush();
	config_write(&disk, PCI_BASE_ADDRESS_0, 4, bar);
	ck_assert_int_ge(ioeventfd, 0);
	config_write(&disk, PCI_COMMAND, 2, 0);
	ck_assert_int_eq(ioeventfd, -1);
	complete_flush();
}
END_TEST

void unit_suite(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, a_request_ends_with_an_interrupt);
	tcase_add_loop_test(tests, a_pause_or_the_end_waits_for_one_request_and_begins_no_other, 0,
			    2);
	tcase_add_test(tests, a_reset_ends_after_the_request);
	tcase_add_test(tests, a_device_that_moves_goes_on_without_its_ioeventfd);
}
