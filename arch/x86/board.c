/* SPDX-License-Identifier: MIT */
#include "arch/x86/board.h"

#include "arch/x86/acpi.h"
#include "arch/x86/boot.h"
#include "arch/x86/layout.h"
#include "arch/x86/options.h"
#include "arch/x86/pc.h"
#include "arch/x86/profile.h"
#include "arch/x86/soft/isa.h"
#include "config.h"
#include "devices/pci.h"
#include "devices/platform/acpi_pm.h"
#include "devices/platform/fw_cfg.h"
#include "devices/platform/power_port.h"
#include "devices/platform/vmgenid.h"
#include "devices/serial/uart16550.h"
#include "vmm/attach.h"
#include "vmm/console.h"

#ifdef __x86_64__
#include "arch/x86/kvm/kvm.h"
#endif

#define KEYBOARD_PULSE_RESET 0xfe
#define XAPIC_MAX_CPUS	     254

static struct pci_bus *add_pci(struct machine *machine)
{
	const bool has_firmware = machine->config.firmware;
	const uint32_t base = has_firmware ? x86_pc_window_base(machine) : PCI_WINDOW_ADDRESS;
	struct pci_bus *pci = pci_bus_new(base, machine_irq_line(machine, IRQ_PCI), PCI_LINES);

	pci->window_size = has_firmware ? IOAPIC_ADDRESS - base : 0;
	machine_add_device(machine, &machine->mmio, base, pci->window_size ?: PCI_WINDOW_SIZE,
			   &pci->device);
	machine_add_device(machine, &machine->ports, PORT_PCI_CONFIG, PCI_CONFIG_PORTS_SIZE,
			   pci_config_ports_new(pci));
	return pci;
}

/* Bare-metal test suites read these items too. */
static struct device *add_fw_cfg(struct machine *machine)
{
	const struct dma dma = machine_dma(machine);
	const bool has_dma = machine->config.firmware;
	struct device *fw_cfg = fw_cfg_ports_new(has_dma ? &dma : NULL);

	fw_cfg_add_number(fw_cfg, FW_CFG_RAM_SIZE, machine->memory.regions[0].size);
	fw_cfg_add_number(fw_cfg, FW_CFG_NB_CPUS, machine->config.cpus);
	fw_cfg_add_number(fw_cfg, FW_CFG_MAX_CPUS, machine->config.cpus);
	machine_add_device(machine, &machine->ports, PORT_FW_CFG,
			   has_dma ? FW_CFG_DMA_PORTS_SIZE : FW_CFG_PORTS_SIZE, fw_cfg);
	return fw_cfg;
}

static bool create(struct machine *machine, GError **error)
{
	const struct power_switch power = machine_power_switch(machine);
	struct bus *ports = &machine->ports;
	struct x86_board_data *data = g_new0(struct x86_board_data, 1);

	machine->board_data = data;
	if (!machine->config.engine->has_irqchip)
		data->apics = x86_add_apics(machine);
	machine_add_device(
		machine, ports, PORT_COM1, UART16550_SIZE,
		uart16550_new(console_line(machine->console), machine_irq_line(machine, IRQ_COM1)));
	machine->power_button = acpi_pm_new(power, machine_irq_line(machine, IRQ_SCI));
	machine_add_device(machine, ports, PORT_ACPI_PM, ACPI_PM_SIZE, machine->power_button);

	struct device *fw_cfg = add_fw_cfg(machine);

	machine_add_device(machine, ports, PORT_DEBUG_EXIT, sizeof(uint32_t),
			   debug_exit_port_new(power));
	machine_add_device(machine, ports, PORT_RESET_CONTROL, 1,
			   reset_port_new(power, RESET_CONTROL_CPU, RESET_CONTROL_CPU));
	machine_add_device(machine, ports, PORT_KEYBOARD_COMMAND, 1,
			   reset_port_new(power, UINT8_MAX, KEYBOARD_PULSE_RESET));
	machine_add_device(
		machine, &machine->mmio, VMGENID_ADDRESS, VMGENID_SIZE,
		vmgenid_new(machine_irq_line(machine, IRQ_VMGENID), machine->config.repeatable));

	/* The reset port lies among PCI's, and gets its accesses by being mapped first. */
	struct pci_bus *pci = add_pci(machine);

	return attachments_plug(machine, pci, error) &&
	       (!machine->config.firmware || x86_pc_create(machine, pci, fw_cfg, error));
}

/* Where a kernel searches for what a BIOS has left. */
static bool write_smbios(const struct machine *machine, GError **error)
{
	const struct machine_config *config = &machine->config;
	const uint64_t address = SMBIOS_ADDRESS + sizeof(struct smbios_anchor);
	g_autoptr(GByteArray) tables =
		smbios_make_tables(&config->smbios, config->cpus, config->memory_size, error);

	if (!tables)
		return false;

	const struct smbios_anchor anchor = smbios_make_anchor(tables, address);

	guest_memory_write(&machine->memory, SMBIOS_ADDRESS, &anchor, sizeof(anchor));
	return guest_memory_write(&machine->memory, address, tables->data, tables->len);
}

static bool load(struct machine *machine, const struct boot_files *files, GError **error)
{
	struct x86_board_data *data = machine->board_data;

	if (machine->config.firmware) {
		x86_pc_load(machine);
		return true;
	}
	x86_write_acpi_tables(&machine->memory, machine->config.cpus);
	return (smbios_is_default(&machine->config.smbios) || write_smbios(machine, error)) &&
	       x86_load_kernel(&machine->memory, files, &data->entry, error);
}

const struct board x86_board = {
	.name = "x86_64",
	.pmu_models = (const char *const[]){ "intel", "amd", NULL },
	.memory = { .low_limit = MMIO_HOLE_START,
		    .high_base = 4 * GIB,
		    .devices_base = MMIO_HOLE_START,
		    .devices_size = 4 * GIB - MMIO_HOLE_START },
	.max_memory = 512 * GIB,
	.max_cpus = XAPIC_MAX_CPUS,
	.firmware = x86_firmware_packages,
	.recognizes = x86_recognizes_kernel,
	.create = create,
	.load = load,
	.transfer_options = x86_transfer_machine_options,
	.has_engine_pmu = x86_has_kvm_pmu,
	.profile = &x86_profile_arch,
#ifdef __x86_64__
	.kvm = &x86_kvm_arch,
	.soft = &x86_soft_isa,
#endif
};
