/* SPDX-License-Identifier: MIT */
#include "devices/platform/flash.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

enum command {
	LOCK_BLOCK = 0x01,
	PROGRAM = 0x10,
	ERASE = 0x20,
	PROGRAM_TOO = 0x40,
	CLEAR_STATUS = 0x50,
	LOCK_SETUP = 0x60,
	READ_STATUS = 0x70,
	READ_IDENTIFIER = 0x90,
	QUERY = 0x98,
	CONFIRM = 0xd0,
	BUFFERED_PROGRAM = 0xe8,
	READ_ARRAY = 0xff,

	/* No commands, but the later steps of BUFFERED_PROGRAM. */
	BUFFER_DATA = 0x100,
	BUFFER_CONFIRM,
};

#define STATUS_READY	     0x80
#define STATUS_ERASE_ERROR   0x20
#define STATUS_PROGRAM_ERROR 0x10

#define MANUFACTURER_INTEL 0x89
#define DEVICE_CODE	   0x18
#define BUFFER_BITS	   6
#define ERASED		   0xff
#define MIXED_PAGE	   0x100

struct flash {
	struct device device;
	struct flash_contents contents;
	struct flash_geometry geometry;
	struct flash_mapping mapping;
	bool is_mapped, has_warned;
	uint32_t unsaved_start, unsaved_end;

	uint16_t mode; /* the command in progress */
	uint8_t status;
	uint32_t words_left;
};

static struct flash *to_flash(struct device *device)
{
	return container_of(device, struct flash, device);
}

static uint64_t read_array(struct device *device, uint64_t offset, uint32_t size)
{
	uint64_t value = 0;

	memcpy(&value, to_flash(device)->contents.data + offset, size);
	return value;
}

static void note_change(struct flash *flash, uint32_t offset, uint32_t size)
{
	flash->unsaved_start = flash->unsaved_end ? MIN(flash->unsaved_start, offset) : offset;
	flash->unsaved_end = MAX(flash->unsaved_end, offset + size);
}

static bool write_unsaved(struct flash *flash)
{
	while (flash->unsaved_start < flash->unsaved_end) {
		const ssize_t written = TEMP_FAILURE_RETRY(
			pwrite(flash->contents.fd, flash->contents.data + flash->unsaved_start,
			       flash->unsaved_end - flash->unsaved_start, flash->unsaved_start));

		if (written <= 0)
			return false;
		flash->unsaved_start += (uint32_t)written;
	}
	return fdatasync(flash->contents.fd) == 0;
}

/* Comes before the guest can see that a change is done. What fails is tried again the next time. */
static void save(struct device *device)
{
	struct flash *flash = to_flash(device);

	if (!flash->unsaved_end || flash->contents.fd < 0 || write_unsaved(flash)) {
		flash->unsaved_end = 0;
		return;
	}
	flash->status |= STATUS_PROGRAM_ERROR;
	if (!flash->has_warned)
		g_message(
			"cannot save the firmware's variables (%s); free some space beside their file",
			g_strerror(errno));
	flash->has_warned = true;
}

static void set_mode(struct flash *flash, uint16_t mode)
{
	flash->mode = mode;
	if (mode == READ_ARRAY)
		save(&flash->device);
	if (flash->is_mapped == (mode == READ_ARRAY))
		return;
	flash->is_mapped = !flash->is_mapped;
	flash->mapping.set(flash->mapping.machine, flash->is_mapped);
}

static uint32_t chips(const struct flash *flash)
{
	return MAX(flash->geometry.width / 2, 1);
}

static uint8_t query(const struct flash *flash, uint64_t index)
{
	const uint32_t last_block = flash->contents.size / flash->geometry.block_size - 1;
	const uint32_t block_units = flash->geometry.block_size / chips(flash) / 256;
	/* clang-format off */
	const uint8_t table[] = {
		[0x10] = 'Q', 'R', 'Y', 1, 0, 0x31,			/* Intel's commands */
		[0x1b] = 0x45, 0x55, 0, 0, 7, 7, 10, 0, 4, 4, 4, 0,	/* voltages and times */
		[0x27] = (uint8_t)g_bit_storage(flash->contents.size / chips(flash) - 1), 2, 0, BUFFER_BITS,
		[0x2c] = 1, (uint8_t)last_block, (uint8_t)(last_block >> 8),
		(uint8_t)block_units, (uint8_t)(block_units >> 8),
		[0x31] = 'P', 'R', 'I', '1', '0',
	};
	/* clang-format on */

	return index < sizeof(table) ? table[index] : 0;
}

static uint64_t flash_read(struct device *device, uint64_t offset, uint32_t size)
{
	struct flash *flash = to_flash(device);
	const uint64_t index = offset % flash->geometry.block_size / flash->geometry.width;
	const uint64_t each_chip = chips(flash) > 1 ? UINT64_C(0x0001000100010001) : 1;

	switch (flash->mode) {
	case READ_ARRAY:
		return read_array(device, offset, size);
	case READ_IDENTIFIER: /* The third word says that the block is not locked. */
		return each_chip * (index == 0 ? MANUFACTURER_INTEL : index == 1 ? DEVICE_CODE : 0);
	case QUERY:
		return each_chip * query(flash, index);
	default:
		save(device);
		return each_chip * flash->status;
	}
}

/* As in QEMU, which firmware is tested on, programming can set bits too. */
static void program(struct flash *flash, uint32_t offset, uint32_t size, uint64_t value)
{
	if (memcmp(flash->contents.data + offset, &value, size) == 0)
		return;
	memcpy(flash->contents.data + offset, &value, size);
	note_change(flash, offset, size);
}

static void erase(struct flash *flash, uint32_t offset)
{
	const uint32_t start = offset - offset % flash->geometry.block_size;
	const uint32_t size = MIN(flash->geometry.block_size, flash->contents.size - start);

	memset(flash->contents.data + start, ERASED, size);
	note_change(flash, start, size);
	save(&flash->device);
}

static uint16_t start_command(struct flash *flash, uint8_t command)
{
	switch (command) {
	case CLEAR_STATUS:
		flash->status = 0; /* OVMF knows flash from ROM by a status without STATUS_READY */
		return READ_ARRAY;
	case BUFFERED_PROGRAM:
		flash->status |= STATUS_READY;
		return command;
	case PROGRAM:
	case PROGRAM_TOO:
	case ERASE:
	case LOCK_SETUP:
	case READ_STATUS:
	case READ_IDENTIFIER:
	case QUERY:
		return command;
	default:
		return READ_ARRAY;
	}
}

static uint16_t end_command(struct flash *flash, bool is_well_formed)
{
	flash->status |=
		STATUS_READY | (is_well_formed ? 0 : STATUS_ERASE_ERROR | STATUS_PROGRAM_ERROR);
	return READ_STATUS;
}

/* Returns the next mode. */
static uint16_t take_write(struct flash *flash, uint32_t offset, uint32_t size, uint64_t value)
{
	const uint8_t command = (uint8_t)value;

	switch (flash->mode) {
	case PROGRAM:
	case PROGRAM_TOO:
		program(flash, offset, size, value);
		return end_command(flash, true);
	case ERASE:
		if (command == CONFIRM)
			erase(flash, offset);
		return end_command(flash, command == CONFIRM);
	case LOCK_SETUP:
		return end_command(flash, command == CONFIRM || command == LOCK_BLOCK);
	case BUFFERED_PROGRAM:
		flash->words_left = (uint16_t)value + 1U;
		return BUFFER_DATA;
	case BUFFER_DATA:
		program(flash, offset, size, value);
		return --flash->words_left ? BUFFER_DATA : BUFFER_CONFIRM;
	case BUFFER_CONFIRM:
		return end_command(flash, command == CONFIRM);
	default:
		return start_command(flash, command);
	}
}

static void flash_write(struct device *device, uint64_t offset, uint32_t size, uint64_t value)
{
	struct flash *flash = to_flash(device);

	set_mode(flash, take_write(flash, (uint32_t)offset, size, value));
}

static void flash_reset(struct device *device)
{
	set_mode(to_flash(device), READ_ARRAY);
	to_flash(device)->status = STATUS_READY;
}

/* Most pages hold one value throughout. One that is loaded unchanged is not touched. */
static void transfer_page(struct flash *flash, uint32_t offset, struct state_stream *stream)
{
	uint8_t *page = flash->contents.data + offset;
	uint16_t fill = stream->loading || memcmp(page, page + 1, FLASH_PAGE_SIZE - 1) != 0 ?
				MIXED_PAGE :
				*page;
	uint8_t loaded[FLASH_PAGE_SIZE];

	state_field(stream, fill);
	if (fill >= MIXED_PAGE)
		state_bytes(stream, stream->loading ? loaded : page, FLASH_PAGE_SIZE);
	else if (stream->loading)
		memset(loaded, fill, sizeof(loaded));
	if (stream->loading && !stream->problem && memcmp(page, loaded, sizeof(loaded)) != 0) {
		memcpy(page, loaded, sizeof(loaded));
		note_change(flash, offset, sizeof(loaded));
	}
}

static void transfer_contents(struct device *device, struct state_stream *stream)
{
	struct flash *flash = to_flash(device);
	uint32_t size = flash->contents.size;

	state_field(stream, size);
	state_require(stream, size == flash->contents.size, "firmware of another size");
	for (uint32_t offset = 0; offset < size && !stream->problem; offset += FLASH_PAGE_SIZE)
		transfer_page(flash, offset, stream);
}

/* The file gets loaded contents only once the guest runs, so a failed restore leaves it alone. */
static void flash_transfer(struct device *device, struct state_stream *stream)
{
	struct flash *flash = to_flash(device);
	uint16_t mode = flash->mode;

	if (!stream->loading)
		save(device);
	state_field(stream, mode);
	state_field(stream, flash->status);
	state_field(stream, flash->words_left);
	set_mode(flash, mode);
	transfer_contents(device, stream);
}

static void flash_set_running(struct device *device, bool running)
{
	if (running)
		save(device);
}

struct device *rom_new(struct flash_contents contents)
{
	static const struct device_ops ops = {
		.read = read_array,
		.transfer = transfer_contents,
		.section = "rom",
		.section_version = 1,
	};
	const struct flash rom = { .device = { &ops }, .contents = contents };

	return g_memdup2(&rom, sizeof(rom));
}

struct device *cfi_flash_new(struct flash_contents contents, struct flash_geometry geometry,
			     struct flash_mapping mapping)
{
	static const struct device_ops ops = {
		.read = flash_read,
		.write = flash_write,
		.reset = flash_reset,
		.transfer = flash_transfer,
		.section = "flash",
		.section_version = 1,
		.set_running = flash_set_running,
	};
	const struct flash flash = { .device = { &ops },
				     .contents = contents,
				     .geometry = geometry,
				     .mapping = mapping,
				     .is_mapped = true,
				     .mode = READ_ARRAY };

	return g_memdup2(&flash, sizeof(flash));
}
