/* SPDX-License-Identifier: MIT */
#include "arch/arm/uefi.h"

#include <inttypes.h>
#include <libfdt.h>

#include "arch/arm/layout.h"
#include "devices/platform/fw_cfg.h"
#include "vmm/boot/firmware_devices.h"

#define VARIABLES_ADDRESS (FLASH_ADDRESS + FLASH_BANK_SIZE)
#define FLASH_BLOCK_SIZE  (256 * KIB)
#define FLASH_WIDTH	  4

/* With less of either, AAVMF hangs without a word. */
#define MIN_MEMORY	   (128 * MIB)
#define MIN_VARIABLES_SIZE (3 * FLASH_BLOCK_SIZE)

const struct firmware_package arm_firmware_packages[] = {
	{ "uefi", "qemu-efi-aarch64", "AAVMF/AAVMF_CODE.fd" },
	{ 0 },
};

static bool check_sizes(const struct machine_config *config, GError **error)
{
	if (config->memory_size < MIN_MEMORY)
		return fail_usage(error,
				  "UEFI on arm64 needs %" PRIu64 "M of memory; raise --memory",
				  MIN_MEMORY / MIB);
	return config->firmware->variables.size >= MIN_VARIABLES_SIZE ||
	       fail_usage(
		       error,
		       "%s needs at least %" PRIu64
		       "K of flash for its variables; use --firmware uefi, or give --firmware-vars a copy of its template",
		       config->firmware->name, MIN_VARIABLES_SIZE / KIB);
}

bool arm_add_uefi_devices(struct machine *machine, GError **error)
{
	const struct flash_geometry geometry = { FLASH_BLOCK_SIZE, FLASH_WIDTH };
	const struct dma dma = machine_dma(machine);
	const uint16_t menu_wait_ms = 0;
	struct device *fw_cfg = fw_cfg_mmio_new(&dma);

	machine_add_device(machine, &machine->mmio, FW_CFG_ADDRESS, FW_CFG_MMIO_SIZE, fw_cfg);
	/* AAVMF waits for a key for seconds, unless it is told of a menu and how long to show it.
	 */
	fw_cfg_add_number(fw_cfg, FW_CFG_BOOT_MENU, 1);
	fw_cfg_add_file(fw_cfg, "etc/boot-menu-wait", &menu_wait_ms, sizeof(menu_wait_ms));
	return check_sizes(&machine->config, error) &&
	       firmware_add_flash(machine, FLASH_ADDRESS, VARIABLES_ADDRESS, geometry, error) &&
	       firmware_describe_machine(machine, fw_cfg, error);
}

void arm_describe_uefi_devices(const struct device_tree *tree, const struct firmware *firmware)
{
	device_tree_begin_device(tree, "flash", VARIABLES_ADDRESS, firmware->variables.size);
	device_tree_strings(tree, "compatible", "cfi-flash");
	device_tree_cells(tree, "bank-width", FLASH_WIDTH);
	fdt_end_node(tree->fdt);

	device_tree_begin_device(tree, "fw-cfg", FW_CFG_ADDRESS, FW_CFG_MMIO_SIZE);
	device_tree_strings(tree, "compatible", "qemu,fw-cfg-mmio");
	fdt_property(tree->fdt, "dma-coherent", NULL, 0);
	fdt_end_node(tree->fdt);
}
