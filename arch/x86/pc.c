/* SPDX-License-Identifier: MIT */
#include "arch/x86/pc.h"

#include <asm/e820.h>
#include <inttypes.h>
#include <linux/pci_regs.h>

#include "arch/x86/acpi.h"
#include "arch/x86/boot.h"
#include "arch/x86/layout.h"
#include "devices/irq/i8259.h"
#include "devices/platform/acpi_pm.h"
#include "devices/platform/cmos.h"
#include "devices/platform/fw_cfg.h"
#include "devices/platform/i8254.h"
#include "devices/platform/power_port.h"
#include "vmm/boot/firmware_devices.h"

#define SHADOW_SIZE	     (256 * KIB)
#define BIOS_MIN_MEMORY	     (8 * MIB)
#define UEFI_MIN_MEMORY	     (128 * MIB)
#define KVM_PAGES_SIZE	     (4 * GUEST_PAGE_SIZE)
#define CMOS_UNIT	     (64 * KIB)
#define CMOS_MEMORY_FROM_16M 0x34
#define CMOS_MEMORY_FROM_4G  0x5b
#define CMOS_OTHER_CPUS	     0x5f

#define VENDOR_INTEL	   0x8086
#define I440FX		   0x1237
#define PIIX3_ISA	   0x7000
#define PIIX4_POWER	   0x7113
#define CLASS_HOST_BRIDGE  0x0600
#define CLASS_ISA_BRIDGE   0x0601
#define CLASS_OTHER_BRIDGE 0x0680
#define MULTI_FUNCTION	   0x80
#define I440FX_PAM0	   0x59
#define PAM_IS_RAM	   0x30
#define PIIX4_PMBA	   0x40
#define PIIX4_PMREGMISC	   0x80

#define WORD_AT(offset, value) [offset] = (value)&0xff, [(offset) + 1] = (value) >> 8
/* SeaBIOS reads fw_cfg only on a machine with QEMU's subsystem IDs. */
#define IDENTITY(device, class)                                                             \
	WORD_AT(PCI_VENDOR_ID, VENDOR_INTEL), WORD_AT(PCI_DEVICE_ID, device),               \
		WORD_AT(PCI_CLASS_DEVICE, class), WORD_AT(PCI_SUBSYSTEM_VENDOR_ID, 0x1af4), \
		WORD_AT(PCI_SUBSYSTEM_ID, 0x1100),                                          \
		[PCI_COMMAND] = PCI_COMMAND_IO | PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER

const struct firmware_package x86_firmware_packages[] = {
	{ "bios", "seabios", "seabios/bios-256k.bin" },
	{ "uefi", "ovmf", "OVMF/OVMF_CODE_4M.fd" },
	{ 0 },
};

/*
 * As much of an i440FX as firmware asks for, with slots 1 to 31 left free. OVMF finds its serial
 * console behind an ISA bridge, and reads the PM timer's port from 00:01.3. No scan of the bus
 * finds that function, since slot 1 never says that it has several.
 */
static const struct pci_fixed_function chipset[] = {
	{ 0,
	  0,
	  { IDENTITY(I440FX, CLASS_HOST_BRIDGE), [PCI_HEADER_TYPE] = MULTI_FUNCTION,
	    [I440FX_PAM0] = PAM_IS_RAM } },
	{ 0, 1, { IDENTITY(PIIX3_ISA, CLASS_ISA_BRIDGE) } },
	{ 1,
	  3,
	  { IDENTITY(PIIX4_POWER, CLASS_OTHER_BRIDGE),
	    WORD_AT(PIIX4_PMBA, PORT_ACPI_PM | PCI_BASE_ADDRESS_SPACE_IO),
	    [PIIX4_PMREGMISC] = 1 } },
};

uint32_t x86_pc_window_base(const struct machine *machine)
{
	return machine->memory.regions[0].size <= 2 * GIB ? (uint32_t)(2 * GIB) : MMIO_HOLE_START;
}

/* The variables lie just below the code. */
static bool add_flash(struct machine *machine, GError **error)
{
	const struct firmware *firmware = machine->config.firmware;
	const uint64_t code_address = 4 * GIB - firmware->code.size;
	const uint64_t min_memory = firmware->variables.size ? UEFI_MIN_MEMORY : BIOS_MIN_MEMORY;

	if (firmware->code.size + firmware->variables.size > FIRMWARE_MAX_SIZE)
		return fail(error,
			    "%s is over the limit of %" PRIu64
			    "M for x86 firmware; use --firmware bios or uefi",
			    firmware->name, FIRMWARE_MAX_SIZE / MIB);
	if (machine->memory.size < min_memory)
		return fail_usage(error,
				  "%s cannot start in so little memory; give --memory %" PRIu64
				  "M or more",
				  firmware->name, min_memory / MIB);
	return firmware_add_flash(
		machine, code_address, code_address - firmware->variables.size,
		(struct flash_geometry){ .block_size = FLASH_PAGE_SIZE, .width = 1 }, error);
}

static void preset_number(struct device *cmos, uint8_t index, uint8_t size, uint64_t value)
{
	for (uint8_t i = 0; i < size; i++)
		cmos_preset(cmos, index + i, (uint8_t)(value >> 8 * i));
}

/* The engine's own thread runs these timers, so it may drive the interrupt controllers at once. */
static struct irq_line timer_line(struct machine *machine, uint32_t number)
{
	struct x86_apics *apics = x86_apics_of(machine);

	return apics ? (struct irq_line){ x86_apics_set_input, apics, number } :
		       machine_irq_line(machine, number);
}

static void add_cmos(struct machine *machine, struct x86_board_data *data)
{
	const struct memory_region *regions = machine->memory.regions;

	data->cmos = cmos_new(machine_calendar(machine), timer_line(machine, IRQ_CMOS));
	preset_number(data->cmos, CMOS_MEMORY_FROM_16M, 2,
		      (MAX(regions[0].size, 16 * MIB) - 16 * MIB) / CMOS_UNIT);
	preset_number(data->cmos, CMOS_MEMORY_FROM_4G, 3, regions[1].size / CMOS_UNIT);
	preset_number(data->cmos, CMOS_OTHER_CPUS, 1, machine->config.cpus - 1);
	if (!data->apics)
		cmos_use_main_loop(data->cmos, &machine->device_lock);
	machine_add_device(machine, &machine->ports, PORT_CMOS, CMOS_PORTS_SIZE, data->cmos);
}

static void add_pic_and_pit(struct machine *machine, struct x86_board_data *data)
{
	data->apics->pic = i8259_new();
	data->pit = i8254_new(machine_timebase(machine), timer_line(machine, IRQ_PIT));
	i8259_map(data->apics->pic, &machine->ports);
	i8254_map(data->pit, &machine->ports);
	g_ptr_array_add(machine->devices, data->apics->pic);
	g_ptr_array_add(machine->devices, data->pit);
}

static void describe_board(const struct machine *machine, struct device *fw_cfg)
{
	const struct memory_region *regions = machine->memory.regions;
	const struct e820_range map[] = {
		{ FIRMWARE_KVM_PAGES, KVM_PAGES_SIZE, E820_RESERVED },
		{ regions[0].base, regions[0].size, E820_RAM },
		{ regions[1].base, regions[1].size, E820_RAM },
	};

	fw_cfg_add_file(fw_cfg, "etc/e820", map,
			sizeof(map) - (regions[1].size ? 0 : sizeof(map[0])));
	x86_offer_acpi_tables(fw_cfg, machine->config.cpus, x86_pc_window_base(machine));
	/* SeaBIOS uses the serial port, shows no menu, and does not reboot when nothing boots. */
	fw_cfg_add_number(fw_cfg, FW_CFG_NOGRAPHIC, true);
	fw_cfg_add_number(fw_cfg, FW_CFG_BOOT_MENU, false);
	fw_cfg_add_file(fw_cfg, "etc/boot-fail-wait", &(uint32_t){ UINT32_MAX }, sizeof(uint32_t));
}

bool x86_pc_create(struct machine *machine, struct pci_bus *pci, struct device *fw_cfg,
		   GError **error)
{
	struct x86_board_data *data = machine->board_data;

	pci->chipset = chipset;
	pci->chipset_count = G_N_ELEMENTS(chipset);
	add_cmos(machine, data);
	if (data->apics)
		add_pic_and_pit(machine, data);
	machine_add_device(machine, &machine->ports, PORT_ACPI_PM + ACPI_PM_TIMER_OFFSET,
			   ACPI_PM_TIMER_SIZE, acpi_pm_timer_new(machine_timebase(machine)));
	machine_add_device(machine, &machine->ports, PORT_OVMF_PM1_CONTROL, ACPI_PM1_CONTROL_SIZE,
			   sleep_port_new(machine_power_switch(machine)));
	describe_board(machine, fw_cfg);
	return add_flash(machine, error) && firmware_describe_machine(machine, fw_cfg, error);
}

/* A BIOS runs from a copy of itself that ends at 1M. Here that is plain RAM. */
void x86_pc_load(const struct machine *machine)
{
	const struct flash_contents *code = &machine->config.firmware->code;
	const uint64_t size = MIN(code->size, SHADOW_SIZE);

	guest_memory_write(&machine->memory, HIGH_RAM_START - size, code->data + code->size - size,
			   size);
}

uint64_t x86_pc_run_timers(const struct machine *machine, uint64_t now)
{
	const struct x86_board_data *data = machine->board_data;
	const uint64_t pit_due = i8254_run_timer(data->pit, now);
	const uint64_t cmos_wait = cmos_run_timer(data->cmos);

	return cmos_wait == TIMER_NEVER ? pit_due : MIN(pit_due, now + cmos_wait);
}
