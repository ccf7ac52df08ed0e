/* SPDX-License-Identifier: MIT */
/* Console ports, between a driver and pipes. */
#include <fcntl.h>
#include <linux/virtio_console.h>
#include <signal.h>
#include <unistd.h>

#include "devices/virtio/console.h"
#include "tests/unit/virtio_driver.h"

enum queue {
	CONTROL_IN = 2,
	CONTROL_OUT,
	INPUT,
	OUTPUT
};

#define PORT	  1
#define MESSAGE	  DATA
#define ANSWER	  (DATA + 0x100)
#define BUFFER	  (DATA + 0x1000)
#define PAGE	  4096
#define LONG_SIZE (6 << 20)

static struct virtio_device *device;
static struct driver console;
static uint8_t *ram;
static int to_guest[2], from_guest[2];

static void tell(uint16_t event, uint16_t value)
{
	const struct virtio_console_control message = { PORT, event, value };

	memcpy(ram + MESSAGE, &message, sizeof(message));
	driver_offer(&console, CONTROL_OUT, MESSAGE, sizeof(message), 0);
}

static void expect(uint32_t id, uint16_t event, uint16_t value)
{
	const struct virtio_console_control message = { id, event, value };

	memset(ram + ANSWER, 0, 64);
	driver_offer(&console, CONTROL_IN, ANSWER, 64, VRING_DESC_F_WRITE);
	ck_assert_msg(memcmp(ram + ANSWER, &message, sizeof(message)) == 0, "no event %d", event);
}

static void run_main_loop(void)
{
	while (g_main_context_iteration(NULL, FALSE))
		continue;
}

static void set_up(void)
{
	static int none = -1;

	ck_assert(pipe(to_guest) == 0 && pipe(from_guest) == 0);
	device = virtio_console_new();
	virtio_console_add_port(device, "first", &none, &none, NULL);
	virtio_console_add_port(device, "second", &to_guest[0], &from_guest[1], NULL);
	console = bench_plug(bench_new(), 1, device);
	ram = console.bench->ram;
	driver_prepare(&console);
	driver_go(&console);
	tell(VIRTIO_CONSOLE_DEVICE_READY, 1);
	expect(0, VIRTIO_CONSOLE_PORT_ADD, 0);
	expect(PORT, VIRTIO_CONSOLE_PORT_ADD, 0);
	tell(VIRTIO_CONSOLE_PORT_READY, 1);
	expect(PORT, VIRTIO_CONSOLE_PORT_OPEN, 1);
	expect(PORT, VIRTIO_CONSOLE_PORT_NAME, 1);
	ck_assert_str_eq((char *)ram + ANSWER + sizeof(struct virtio_console_control), "second");
}

static void tear_down(void)
{
	bench_free(console.bench);
}

START_TEST(input_waits_for_the_guest_and_then_ends)
{
	const struct ring *ring = driver_ring(&console, INPUT);

	ck_assert_int_eq(write(to_guest[1], "abc", 3), 3);
	driver_offer(&console, INPUT, BUFFER, 2, VRING_DESC_F_WRITE);
	ck_assert_int_eq(ring->used_index, 0);
	tell(VIRTIO_CONSOLE_PORT_OPEN, 1);
	for (uint32_t i = 2; i < 5; i++)
		driver_offer(&console, INPUT, BUFFER + i, 1, VRING_DESC_F_WRITE);
	ck_assert_str_eq((char *)ram + BUFFER, "abc");

	console.function->ops->set_running(console.function, false);
	ck_assert_int_eq(write(to_guest[1], "d", 1), 1);
	run_main_loop();
	ck_assert_str_eq((char *)ram + BUFFER, "abc");
	console.function->ops->set_running(console.function, true);
	ck_assert_str_eq((char *)ram + BUFFER, "abcd");

	close(to_guest[1]);
	run_main_loop();
	expect(PORT, VIRTIO_CONSOLE_PORT_OPEN, 0);
}
END_TEST

START_TEST(a_driver_that_fills_its_queue_gets_input_in_batches)
{
	const struct ring *ring = driver_ring(&console, INPUT);
	uint32_t offered = 0;

	ck_assert_int_eq(write(to_guest[1], "abcdefghijklmnop", 16), 16);
	tell(VIRTIO_CONSOLE_PORT_OPEN, 0);
	while (offered < RING_SIZE)
		driver_offer(&console, INPUT, BUFFER + offered++, 1, VRING_DESC_F_WRITE);
	tell(VIRTIO_CONSOLE_PORT_OPEN, 1);
	while (offered < RING_SIZE + RING_SIZE / 2) {
		ck_assert_int_eq(ring->used_index, RING_SIZE);
		driver_offer(&console, INPUT, BUFFER + offered++, 1, VRING_DESC_F_WRITE);
	}
	ck_assert_str_eq((char *)ram + BUFFER, "abcdefghijkl");
}
END_TEST

static void send_long_output(void)
{
	for (uint32_t i = 0; i < LONG_SIZE; i++)
		ram[BUFFER + i] = (uint8_t)(i % 251);
	tell(VIRTIO_CONSOLE_PORT_OPEN, 1);
	driver_offer(&console, OUTPUT, BUFFER, LONG_SIZE - 1, 0);
	driver_offer(&console, OUTPUT, BUFFER + LONG_SIZE - 1, 1, 0);
	tell(VIRTIO_CONSOLE_PORT_OPEN, 0);
	ck_assert_int_eq(driver_ring(&console, OUTPUT)->used_index, 0);
}

static void read_long_output(void)
{
	uint8_t page[PAGE];
	size_t total = 0;

	for (ssize_t size; (size = read(from_guest[0], page, sizeof(page))) > 0; total += size) {
		g_assert(memcmp(page, ram + BUFFER + total, size) == 0);
		run_main_loop();
	}
	g_assert(total == LONG_SIZE);
}

START_TEST(output_waits_for_its_reader_and_then_ends)
{
	send_long_output();
	read_long_output();
	ck_assert_int_eq(driver_ring(&console, OUTPUT)->used_index, 2);
}
END_TEST

START_TEST(a_reader_that_leaves_hangs_the_port_up)
{
	ck_assert(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
	send_long_output();
	close(from_guest[0]);
	run_main_loop();
	ck_assert_int_eq(driver_ring(&console, OUTPUT)->used_index, 2);
	expect(PORT, VIRTIO_CONSOLE_PORT_OPEN, 0);
}
END_TEST

void unit_suite(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, input_waits_for_the_guest_and_then_ends);
	tcase_add_test(tests, a_driver_that_fills_its_queue_gets_input_in_batches);
	tcase_add_test(tests, output_waits_for_its_reader_and_then_ends);
	tcase_add_test(tests, a_reader_that_leaves_hangs_the_port_up);
}
