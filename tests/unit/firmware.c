/* SPDX-License-Identifier: MIT */
/* fw_cfg, the flash and SMBIOS, as firmware and as a hostile guest use them. */
#include <string.h>
#include <unistd.h>

#include "devices/platform/flash.h"
#include "devices/platform/fw_cfg.h"
#include "tests/unit/device_access.h"
#include "tests/unit/unit.h"

#undef fail /* Check's, which vmm/error.h defines anew */
#include "vmm/boot/smbios.h"

#define REQUEST_AT 8
#define BUFFER_AT  64
#define BLOCK	   FLASH_PAGE_SIZE

static uint8_t ram[256];

static void *map_ram(void *unused, uint64_t address, uint64_t size)
{
	return address < sizeof(ram) && size <= sizeof(ram) - address ? ram + address : NULL;
}

static void note_write(void *unused, uint64_t address, uint64_t size)
{
	ck_assert_ptr_nonnull(map_ram(NULL, address, size));
}

static const struct dma dma = { map_ram, note_write, NULL };

/* Returns what the device has left in the control word. */
static uint32_t run_dma(struct device *ports, uint32_t control, uint32_t length, uint64_t address)
{
	struct fw_cfg_dma_access request = { GUINT32_TO_BE(control), GUINT32_TO_BE(length),
					     GUINT64_TO_BE(address) };

	memcpy(ram + REQUEST_AT, &request, sizeof(request));
	device_write(ports, 4, 4, 0);
	device_write(ports, 8, 4, GUINT32_TO_BE(REQUEST_AT));
	memcpy(&request, ram + REQUEST_AT, sizeof(request));
	return GUINT32_FROM_BE(request.control);
}

static uint32_t selecting(uint32_t key)
{
	return key << 16 | FW_CFG_DMA_CTL_SELECT;
}

START_TEST(fw_cfg_lists_and_gives_its_files)
{
	g_autoptr(TestDevice) ports = fw_cfg_ports_new(&dma);
	struct fw_cfg_file second;

	fw_cfg_add_file(ports, "first", "1", 1);
	fw_cfg_add_file(ports, "etc/second", "abcdef", 6);
	ck_assert_uint_eq(run_dma(ports, selecting(FW_CFG_FILE_DIR) | FW_CFG_DMA_CTL_READ,
				  4 + 2 * sizeof(second), BUFFER_AT),
			  0);
	ck_assert_mem_eq(ram + BUFFER_AT, "\0\0\0\2", 4);
	memcpy(&second, ram + BUFFER_AT + 4 + sizeof(second), sizeof(second));
	ck_assert_str_eq(second.name, "etc/second");
	ck_assert_uint_eq(GUINT32_FROM_BE(second.size), 6);
	ck_assert_uint_eq(run_dma(ports,
				  selecting(GUINT16_FROM_BE(second.select)) | FW_CFG_DMA_CTL_SKIP,
				  2, 0),
			  0);
	ck_assert_uint_eq(device_read(ports, 1, 1), 'c');
	ck_assert_uint_eq(run_dma(ports, FW_CFG_DMA_CTL_READ, 5, BUFFER_AT), 0);
	ck_assert_mem_eq(ram + BUFFER_AT, "def\0\0", 5);
}
END_TEST

START_TEST(fw_cfg_refuses_bad_dma)
{
	g_autoptr(TestDevice) ports = fw_cfg_ports_new(&dma);
	const uint32_t read = selecting(FW_CFG_SIGNATURE) | FW_CFG_DMA_CTL_READ;

	ck_assert_uint_eq(run_dma(ports, read, UINT32_MAX, BUFFER_AT), FW_CFG_DMA_CTL_ERROR);
	ck_assert_uint_eq(run_dma(ports, read, 4, UINT64_MAX - 1), FW_CFG_DMA_CTL_ERROR);
	ck_assert_uint_eq(run_dma(ports, FW_CFG_DMA_CTL_WRITE, 4, BUFFER_AT), FW_CFG_DMA_CTL_ERROR);
	ck_assert_uint_eq(run_dma(ports, FW_CFG_DMA_CTL_SKIP, UINT32_MAX, 0), 0);
	ck_assert_uint_eq(device_read(ports, 1, 1), 0);
	device_write(ports, 8, 4, GUINT32_TO_BE(sizeof(ram) - 1));
	ck_assert_uint_eq(run_dma(ports, read, 4, BUFFER_AT), 0);
	ck_assert_mem_eq(ram + BUFFER_AT, "QEMU", 4);
}
END_TEST

START_TEST(fw_cfg_takes_its_files_along_in_a_snapshot)
{
	g_autoptr(TestDevice) saved = fw_cfg_mmio_new(&dma);
	g_autoptr(TestDevice) loaded = fw_cfg_mmio_new(&dma);

	fw_cfg_add_file(saved, "file", "abcdef", 6);
	device_write(saved, 8, 2, GUINT16_TO_BE(FW_CFG_FILE_FIRST));
	ck_assert_uint_eq(device_read(saved, 0, 2), 'a' | 'b' << 8);
	ck_assert_pstr_eq(device_copy_state(saved, loaded), NULL);
	ck_assert_uint_eq(device_read(loaded, 0, 8), 0x66656463);
}
END_TEST

START_TEST(fw_cfg_loads_version_1)
{
	g_autoptr(TestDevice) ports = fw_cfg_ports_new(NULL);
	g_autoptr(GByteArray) bytes =
		g_byte_array_append(g_byte_array_new(), (const uint8_t *)"MU\0\0\0\0\0", 8);
	struct state_stream stream = { .bytes = bytes, .loading = true, .version = 1 };

	ports->ops->transfer(ports, &stream);
	ck_assert_pstr_eq(stream.problem, NULL);
	ck_assert_uint_eq(device_read(ports, 1, 1), 'M');
	ck_assert_uint_eq(device_read(ports, 1, 1), 'U');
}
END_TEST

struct chip {
	uint8_t data[2 * BLOCK];
	int fd;
	bool is_mapped;
};

static void set_mapped(void *chip, bool mapped)
{
	((struct chip *)chip)->is_mapped = mapped;
}

static struct device *new_flash(struct chip *chip, uint32_t width)
{
	g_autofree char *path = NULL;

	*chip = (struct chip){ .fd = g_file_open_tmp(NULL, &path, NULL), .is_mapped = true };
	ck_assert_int_eq(ftruncate(chip->fd, sizeof(chip->data)), 0);
	unlink(path);
	return cfi_flash_new((struct flash_contents){ chip->data, sizeof(chip->data), chip->fd },
			     (struct flash_geometry){ BLOCK, width },
			     (struct flash_mapping){ set_mapped, chip });
}

static uint8_t byte_in_file(const struct chip *chip, uint32_t offset)
{
	uint8_t byte = 0;

	ck_assert_int_eq(pread(chip->fd, &byte, 1, offset), 1);
	return byte;
}

START_TEST(flash_writes_through_to_its_file)
{
	struct chip chip;
	g_autoptr(TestDevice) flash = new_flash(&chip, 1);

	device_write(flash, BLOCK + 9, 1, 0x20);
	device_write(flash, BLOCK + 9, 1, 0xd0);
	ck_assert_uint_eq(byte_in_file(&chip, BLOCK - 1), 0);
	ck_assert_uint_eq(byte_in_file(&chip, BLOCK), 0xff);
	ck_assert_uint_eq(byte_in_file(&chip, 2 * BLOCK - 1), 0xff);
	device_write(flash, BLOCK, 1, 0x10);
	device_write(flash, BLOCK, 1, 0x5a);
	ck_assert(!chip.is_mapped);
	device_write(flash, BLOCK, 1, 0xff);
	ck_assert(chip.is_mapped);
	ck_assert_uint_eq(byte_in_file(&chip, BLOCK), 0x5a);
}
END_TEST

START_TEST(wide_flash_programs_a_buffer_and_answers_for_both_chips)
{
	struct chip chip;
	g_autoptr(TestDevice) flash = new_flash(&chip, 4);

	device_write(flash, 0, 4, 0x00980098);
	ck_assert_uint_eq(device_read(flash, 0x40, 4), 'Q' << 16 | 'Q');
	device_write(flash, 0, 4, 0x00e800e8);
	device_write(flash, 0, 4, 0x00010001);
	device_write(flash, 0, 4, 0xffffffff);
	device_write(flash, 4, 4, 0x11223344);
	device_write(flash, 0, 4, 0x00d000d0);
	ck_assert_uint_eq(device_read(flash, 0, 4), 0x00800080);
	ck_assert_uint_eq(byte_in_file(&chip, 7), 0x11);
}
END_TEST

START_TEST(flash_reports_a_write_that_its_file_refuses)
{
	struct chip chip;
	g_autoptr(TestDevice) flash = new_flash(&chip, 1);

	close(chip.fd);
	device_write(flash, 0, 1, 0x10);
	device_write(flash, 0, 1, 1);
	ck_assert_uint_eq(device_read(flash, 0, 1), 0x90);
}
END_TEST

START_TEST(restored_flash_reaches_its_file_only_once_the_guest_runs)
{
	struct chip first;
	struct chip second;
	g_autoptr(TestDevice) saved = new_flash(&first, 1);
	g_autoptr(TestDevice) loaded = new_flash(&second, 1);

	first.data[3] = 7;
	memset(first.data + BLOCK, 0xff, BLOCK);
	device_write(saved, 0, 1, 0x70);
	ck_assert_pstr_eq(device_copy_state(saved, loaded), NULL);
	ck_assert_mem_eq(first.data, second.data, sizeof(first.data));
	ck_assert(!second.is_mapped);
	ck_assert_uint_eq(byte_in_file(&second, 3), 0);
	loaded->ops->set_running(loaded, true);
	ck_assert_uint_eq(byte_in_file(&second, 3), 7);
}
END_TEST

START_TEST(random_accesses_stay_inside_the_devices)
{
	struct chip chip = { 0 };
	g_autoptr(TestDevice) unbacked =
		cfi_flash_new((struct flash_contents){ chip.data, BLOCK, -1 },
			      (struct flash_geometry){ 64 * BLOCK, 4 },
			      (struct flash_mapping){ set_mapped, &chip });
	g_autoptr(TestDevice) ports = fw_cfg_ports_new(&dma);
	static const uint8_t zeros[BLOCK];

	device_access_at_random(unbacked, BLOCK);
	device_access_at_random(ports, FW_CFG_DMA_PORTS_SIZE);
	ck_assert_mem_eq(chip.data + BLOCK, zeros, BLOCK);
}
END_TEST

/* A structure's string, by the offset of the field that holds its number. */
static const char *smbios_string(const GByteArray *tables, uint8_t type, uint32_t number_at)
{
	const uint8_t *structure = tables->data;

	while (structure[0] != type) {
		const uint8_t *strings = structure + structure[1];
		const size_t left = tables->len - (size_t)(strings - tables->data);

		structure = (const uint8_t *)memmem(strings, left, "\0", 2) + 2;
	}

	const char *text = (const char *)structure + structure[1];

	for (uint8_t i = 1; i < structure[number_at]; i++)
		text += strlen(text) + 1;
	return structure[number_at] ? text : NULL;
}

START_TEST(smbios_holds_the_uuid_and_the_strings)
{
	g_autoptr(GPtrArray) oem = g_ptr_array_new();
	const struct smbios smbios = {
		.uuid = "00112233-4455-6677-8899-AABBCCDDEEFF",
		.system = { .version = "", .serial = "ds=nocloud", .family = "family" },
		.baseboard.location = "left",
		.chassis.sku = "sku",
		.oem_strings = oem,
	};

	g_ptr_array_add(oem, (char *)"one");
	g_ptr_array_add(oem, (char *)"two");

	g_autoptr(GByteArray) tables = smbios_make_tables(&smbios, 1, 1 << 30, NULL);

	ck_assert_mem_eq(tables->data + 8,
			 "\x33\x22\x11\x00\x55\x44\x77\x66\x88\x99\xaa\xbb\xcc\xdd\xee\xff", 16);
	ck_assert_pstr_eq(smbios_string(tables, 1, 0x06), NULL);
	ck_assert_pstr_eq(smbios_string(tables, 1, 0x07), "ds=nocloud");
	ck_assert_pstr_eq(smbios_string(tables, 1, 0x1a), "family");
	ck_assert_pstr_eq(smbios_string(tables, 2, 0x0a), "left");
	ck_assert_pstr_eq(smbios_string(tables, 3, 0x15), "sku");
	ck_assert_pstr_eq(smbios_string(tables, 11, 0x04), "two");
	ck_assert_pstr_eq(smbios_string(tables, 17, 0x17), "pmuvm");
}
END_TEST

START_TEST(smbios_refuses_too_much_text)
{
	g_autofree char *text = g_strnfill(SMBIOS_MAX_SIZE, 'x');

	ck_assert_ptr_null(
		smbios_make_tables(&(struct smbios){ .system.serial = text }, 1, 0, NULL));
}
END_TEST

void unit_suite(TCase *tests)
{
	tcase_add_test(tests, fw_cfg_lists_and_gives_its_files);
	tcase_add_test(tests, fw_cfg_refuses_bad_dma);
	tcase_add_test(tests, fw_cfg_takes_its_files_along_in_a_snapshot);
	tcase_add_test(tests, fw_cfg_loads_version_1);
	tcase_add_test(tests, flash_writes_through_to_its_file);
	tcase_add_test(tests, wide_flash_programs_a_buffer_and_answers_for_both_chips);
	tcase_add_test(tests, flash_reports_a_write_that_its_file_refuses);
	tcase_add_test(tests, restored_flash_reaches_its_file_only_once_the_guest_runs);
	tcase_add_test(tests, random_accesses_stay_inside_the_devices);
	tcase_add_test(tests, smbios_holds_the_uuid_and_the_strings);
	tcase_add_test(tests, smbios_refuses_too_much_text);
}
