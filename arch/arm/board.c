/* SPDX-License-Identifier: MIT */
#include "arch/arm/board.h"

#include <elf.h>

#include "arch/arm/layout.h"
#include "arch/arm/profile.h"
#include "arch/arm/uefi.h"
#include "config.h"
#include "devices/irq/gicv2.h"
#include "devices/platform/vmgenid.h"
#include "devices/serial/pl011.h"
#include "vmm/console.h"

#define SHARED_PARTS                                                          \
	.linux_console = "ttyAMA0", .console_path = "/pl011@9000000",         \
	.describe = arm_describe_board, .pci_ecam = PCI_ECAM_ADDRESS,         \
	.pci_window = PCI_WINDOW_ADDRESS, .pci_window_size = PCI_WINDOW_SIZE, \
	.pci_first_line = SPI_PCI, .irq_cells = arm_irq_cells

/* A raw image goes where QEMU puts it. */
static const struct virt_board virt_64 = { EM_AARCH64, .image_magic = 0x644d5241 /* "ARM\x64" */,
					   .raw_offset = 0x80000, SHARED_PARTS };
static const struct virt_board virt_32 = { EM_ARM, .raw_offset = 0x10000, SHARED_PARTS };

static const struct virt_board *virt_of(const struct machine *machine)
{
	return arm_is_64bit(machine) ? &virt_64 : &virt_32;
}

static bool recognizes_64(const struct image *kernel)
{
	return virt_recognizes(&virt_64, kernel);
}

static bool recognizes_32(const struct image *kernel)
{
	return virt_recognizes(&virt_32, kernel);
}

static uint32_t running_cpu(void *machine)
{
	return machine_running_vcpu(machine);
}

static bool create(struct machine *machine, GError **error)
{
	struct device *gic =
		gic_new(machine->config.cpus, (struct gic_accessor){ running_cpu, machine });

	machine_add_device(machine, &machine->mmio, GIC_ADDRESS, GIC_SIZE, gic);
	machine_add_device(
		machine, &machine->mmio, PL011_ADDRESS, PL011_SIZE,
		pl011_new(console_line(machine->console), machine_irq_line(machine, SPI_PL011)));
	machine_add_device(machine, &machine->mmio, PL031_ADDRESS, RTC_SIZE,
			   pl031_new(machine_calendar(machine)));
	machine_add_device(
		machine, &machine->mmio, VMGENID_ADDRESS, VMGENID_SIZE,
		vmgenid_new(machine_irq_line(machine, SPI_VMGENID), machine->config.repeatable));
	return virt_create(virt_of(machine), machine, gic, error) &&
	       (!machine->config.firmware || arm_add_uefi_devices(machine, error));
}

static bool load(struct machine *machine, const struct boot_files *files, GError **error)
{
	if (machine->config.firmware)
		return virt_prepare_firmware(virt_of(machine), machine, FLASH_ADDRESS, error);
	return virt_load(virt_of(machine), machine, files, error);
}

#ifdef HAVE_UNICORN
#define SOFT(arch) (&(arch))
#else
#define SOFT(arch) NULL
#endif

static const char *const pmu_models[] = { "armv8", NULL };

const struct board arm64_board = {
	.name = "arm64",
	.pmu_models = pmu_models,
	.memory = { .base = RAM_ADDRESS, .low_limit = UINT64_MAX, .devices_size = RAM_ADDRESS },
	.max_memory = 512 * GIB,
	.max_cpus = GIC_MAX_CPUS,
	.firmware = arm_firmware_packages,
	.recognizes = recognizes_64,
	.create = create,
	.load = load,
	.profile = &arm64_profile_arch,
	.soft = SOFT(arm64_soft_isa),
};

const struct board arm32_board = {
	.name = "arm",
	.pmu_models = pmu_models,
	.memory = { .base = RAM_ADDRESS, .low_limit = UINT64_MAX, .devices_size = RAM_ADDRESS },
	.max_memory = 2 * GIB,
	.max_cpus = GIC_MAX_CPUS,
	.recognizes = recognizes_32,
	.create = create,
	.load = load,
	.profile = &arm32_profile_arch,
	.soft = SOFT(arm32_soft_isa),
};
