/* SPDX-License-Identifier: MIT */
#include "vmm/boot/firmware_devices.h"

#include "devices/platform/fw_cfg.h"
#include "vmm/attach.h"

static bool map_rom(struct machine *machine, enum guest_rom rom, bool mapped, GError **error)
{
	machine->memory.rom_is_mapped[rom] = mapped;
	return machine->config.engine->rom_remapped(machine, rom, error);
}

static void map_variables(void *machine, bool mapped)
{
	GError *error = NULL;

	if (!map_rom(machine, ROM_VARIABLES, mapped, &error))
		machine_fail(machine, error);
}

static bool add_chip(struct machine *machine, enum guest_rom rom, uint64_t address,
		     struct device *chip, GError **error)
{
	machine->memory.roms[rom].base = address;
	machine_add_device(machine, &machine->mmio, address, machine->memory.roms[rom].size, chip);
	return map_rom(machine, rom, true, error);
}

bool firmware_add_flash(struct machine *machine, uint64_t code_address, uint64_t variables_address,
			struct flash_geometry geometry, GError **error)
{
	const struct firmware *firmware = machine->config.firmware;
	const struct flash_mapping mapping = { map_variables, machine };

	return add_chip(machine, ROM_CODE, code_address, rom_new(firmware->code), error) &&
	       (!firmware->variables.size ||
		add_chip(machine, ROM_VARIABLES, variables_address,
			 cfi_flash_new(firmware->variables, geometry, mapping), error));
}

static gint by_boot_index(gconstpointer first, gconstpointer second)
{
	const uint32_t a = ((const struct attachment *)first)->boot_index;
	const uint32_t b = ((const struct attachment *)second)->boot_index;

	return (a > b) - (a < b);
}

/* Open Firmware's paths, one a line, as QEMU writes them for every architecture. */
static void add_boot_order(const GPtrArray *attachments, struct device *fw_cfg)
{
	g_autoptr(GString) paths = g_string_new(NULL);
	g_autoptr(GSList) bootable = NULL;

	for (guint i = 0; attachments && i < attachments->len; i++)
		if (((const struct attachment *)attachments->pdata[i])->boot_index)
			bootable = g_slist_append(bootable, attachments->pdata[i]);
	bootable = g_slist_sort(bootable, by_boot_index);
	for (const GSList *each = bootable; each; each = each->next) {
		const struct attachment *attachment = each->data;
		const bool is_disk = attachment->kind == ATTACH_DISK;

		g_string_append_printf(paths, "%s/pci@i0cf8/%s@%x/%s", paths->len ? "\n" : "",
				       is_disk ? "scsi" : "ethernet", attachment->plugged_slot,
				       is_disk ? "disk@0,0" : "ethernet-phy@0");
	}
	if (paths->len)
		fw_cfg_add_file(fw_cfg, "bootorder", paths->str, paths->len + 1);
}

bool firmware_describe_machine(const struct machine *machine, struct device *fw_cfg, GError **error)
{
	const struct machine_config *config = &machine->config;
	g_autoptr(GByteArray) tables =
		smbios_make_tables(&config->smbios, config->cpus, config->memory_size, error);

	if (!tables)
		return false;

	const struct smbios_anchor anchor = smbios_make_anchor(tables, 0);

	fw_cfg_add_file(fw_cfg, "etc/smbios/smbios-anchor", &anchor, sizeof(anchor));
	fw_cfg_add_file(fw_cfg, "etc/smbios/smbios-tables", tables->data, tables->len);
	add_boot_order(config->attachments, fw_cfg);
	return true;
}
