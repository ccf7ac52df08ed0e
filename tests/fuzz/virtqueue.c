/* SPDX-License-Identifier: MIT */
/* An input is a driver's steps on a disk, a console, a network card and an RNG that are running. */
#include <unistd.h>

#include "devices/virtio/block.h"
#include "devices/virtio/console.h"
#include "devices/virtio/net.h"
#include "devices/virtio/rng.h"
#include "tests/fuzz/target.h"
#include "tests/unit/virtio_driver.h"

#define DEVICES 4
#define QUEUES	8

enum step {
	STEP_DESCRIBE,
	STEP_SUBMIT,
	STEP_STORE,
	STEP_REGISTER,
	STEP_CONFIG,
	STEP_MIGRATE,
	STEP_COUNT
};

static char *image;
static int port_in, port_out;

/* Every frame is the same, and none goes anywhere. */
static size_t receive_frame(struct net_link *link, uint8_t *frame)
{
	memset(frame, 'f', 100);
	return 100;
}

static void send_frame(struct net_link *link, const uint8_t *frame, size_t size)
{
	g_assert_cmpuint(size, <=, NET_FRAME_LIMIT);
	g_free(g_memdup2(frame, size));
}

static void destroy_link(struct net_link *link)
{
}

/* For each device and queue: a chain of a header, a buffer and a byte of status. */
static void offer_seeds(void)
{
	for (uint8_t device = 0; device < DEVICES; device++) {
		for (uint8_t queue = 0; queue < 4; queue++) {
			const uint8_t at = (uint8_t)(device + DEVICES * queue);
			const uint8_t first = device && queue % 2 == 0 ? VRING_DESC_F_WRITE : 0;
			const uint8_t rest = device ? first : VRING_DESC_F_WRITE;
			/* clang-format off */
			const uint8_t seed[] = {
				STEP_STORE, at, 0x00, 0xa0, 8, 0, 0, 0, 0, 1, 0, 0, 0,
				STEP_DESCRIBE, at, 0, 0x00, 0xa0, 0, 16, 0, 0, first | VRING_DESC_F_NEXT, 1,
				STEP_DESCRIBE, at, 1, 0x00, 0xb0, 0, 0, 2, 0, rest | VRING_DESC_F_NEXT, 2,
				STEP_DESCRIBE, at, 2, 0x00, 0xc0, 0, 1, 0, 0, rest, 0,
				STEP_SUBMIT, at, 0,
				STEP_MIGRATE, at, 0, 0, 0,
			};
			/* clang-format on */

			offer_seed(seed, sizeof(seed));
		}
	}
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static const uint8_t sectors[8 * 512];

	quiet_messages();
	offer_seeds();
	image = g_strdup_printf("/proc/self/fd/%d", memory_file(sectors, sizeof(sectors)));
	return 0;
}

static void plug_in(struct bench *bench, struct driver drivers[DEVICES])
{
	const struct net_link link = { .send = send_frame,
				       .receive = receive_frame,
				       .destroy = destroy_link };
	struct virtio_device *devices[DEVICES] = {
		raw_disk_new(image, false),
		virtio_console_new(),
		virtio_net_new(g_memdup2(&link, sizeof(link)), (const uint8_t[NET_MAC_SIZE]){ 2 }),
		virtio_rng_new(),
	};

	port_in = memory_file("input", 5);
	port_out = memory_file("", 0);
	virtio_console_add_port(devices[1], "port", &port_in, &port_out, NULL);
	for (uint32_t i = 0; i < DEVICES; i++) {
		drivers[i] = bench_plug(bench, 1 + i, devices[i]);
		driver_prepare(&drivers[i]);
		driver_go(&drivers[i]);
	}
}

/* Three bytes reach all of RAM, and the top of the range by their sign. */
static uint64_t near_either_end(struct input *input)
{
	return (uint64_t)((int64_t)(input_number(input, 3) << 40) >> 40);
}

static void describe(struct ring *ring, struct input *input)
{
	struct vring_desc *descriptor = &ring->descriptors[input_number(input, 1) % RING_SIZE];

	descriptor->addr = near_either_end(input);
	descriptor->len = (uint32_t)near_either_end(input);
	descriptor->flags = (uint16_t)input_number(input, 1);
	descriptor->next = (uint16_t)input_number(input, 1);
}

static void store(struct bench *bench, struct input *input)
{
	const size_t address = input_number(input, 2) % RAM_SIZE;
	const struct input bytes = input_slice(input, input_number(input, 1));

	memcpy(bench->ram + address, bytes.data, MIN(bytes.size, RAM_SIZE - address));
}

static void access_register(const struct driver *driver, bool in_config, struct input *input)
{
	const uint32_t offset = input_number(input, 2) % 4096;
	const uint32_t size = 1U << input_number(input, 1) % 4;

	(in_config ? config_write : bar_write)(driver, offset, size, input_number(input, size));
	(in_config ? config_read : bar_read)(driver, offset, size);
}

/* Saves the device, changes a byte, and loads it. False if that is refused. */
static bool migrate(struct device *device, struct input *input)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	struct state_stream load = { .bytes = bytes, .loading = true };

	device->ops->set_running(device, false);
	device->ops->transfer(device, &(struct state_stream){ .bytes = bytes });

	const size_t offset = input_number(input, 2) % bytes->len;

	bytes->data[offset] ^= (uint8_t)input_number(input, 1);
	device->ops->reset(device);
	device->ops->transfer(device, &load);
	if (!load.problem)
		device->ops->set_running(device, true);
	return !load.problem;
}

static bool take_step(const struct driver drivers[DEVICES], struct input *input)
{
	const enum step step = input_number(input, 1) % STEP_COUNT;
	const uint32_t subject = (uint32_t)input_number(input, 1);
	const struct driver *driver = &drivers[subject % DEVICES];
	const uint32_t queue = subject / DEVICES % QUEUES;

	switch (step) {
	case STEP_DESCRIBE:
		describe(driver_ring(driver, queue), input);
		break;
	case STEP_SUBMIT:
		driver_submit(driver, queue, (uint16_t)input_number(input, 1));
		break;
	case STEP_STORE:
		store(driver->bench, input);
		break;
	case STEP_REGISTER:
	case STEP_CONFIG:
		access_register(driver, step == STEP_CONFIG, input);
		break;
	default:
		return migrate(driver->function, input);
	}
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = { data, size };
	struct bench *bench = bench_new();
	struct driver drivers[DEVICES];

	plug_in(bench, drivers);
	while (input.size && take_step(drivers, &input))
		continue;
	bench_free(bench);
	close(port_in);
	if (port_out >= 0)
		close(port_out);
	return 0;
}
