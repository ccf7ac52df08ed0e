/* SPDX-License-Identifier: MIT */
#include "arch/arm/board.h"

#include <elf.h>

#include "arch/arm/device_tree.h"
#include "arch/arm/layout.h"
#include "arch/arm/profile.h"
#include "arch/arm/soft/cpu.h"
#include "config.h"
#include "devices/gicv2.h"
#include "devices/pci.h"
#include "devices/pl011.h"
#include "vmm/attach.h"
#include "vmm/console.h"
#include "vmm/device_tree.h"

#define IMAGE_MAGIC 0x644d5241 /* "ARM\x64" */

/* Where QEMU puts an image that has no header. */
#define RAW_OFFSET_64 0x80000
#define RAW_OFFSET_32 0x10000

/* Documentation/arch/arm64/booting.rst */
struct image_header {
	uint32_t code[2];
	uint64_t text_offset, image_size, flags, reserved[3];
	uint32_t magic;
};

static bool read_image_header(const struct image *kernel, struct image_header *header)
{
	return image_peek(kernel, 0, header,
			  offsetof(struct image_header, magic) + sizeof(header->magic)) &&
	       header->magic == IMAGE_MAGIC;
}

static bool recognizes_64(const struct image *kernel)
{
	struct image_header header;

	return read_image_header(kernel, &header) || image_elf_machine(kernel) == EM_AARCH64;
}

static bool recognizes_32(const struct image *kernel)
{
	return image_elf_machine(kernel) == EM_ARM;
}

static void add_pci(struct machine *machine)
{
	struct pci_bus *pci =
		pci_bus_new(PCI_WINDOW_ADDRESS, machine_irq_line(machine, SPI_PCI), PCI_LINES);

	machine_add_device(machine, &machine->mmio, PCI_WINDOW_ADDRESS, PCI_WINDOW_SIZE,
			   &pci->device);
	machine_add_device(machine, &machine->mmio, PCI_ECAM_ADDRESS, PCI_ECAM_SIZE,
			   pci_ecam_new(pci));
	attachments_plug(machine, pci);
}

static void create(struct machine *machine)
{
	machine->board_data = g_new0(struct arm_entry, 1);
	machine_add_device(
		machine, &machine->mmio, PL011_ADDRESS, PL011_SIZE,
		pl011_new(console_line(machine->console), machine_irq_line(machine, SPI_PL011)));
	add_pci(machine);
}

static bool load_kernel(const struct machine *machine, const struct image *kernel,
			struct loaded_kernel *loaded, GError **error)
{
	struct image_header header;

	if (image_elf_machine(kernel) == (arm_is_64bit(machine) ? EM_AARCH64 : EM_ARM))
		return image_load_elf(kernel, &machine->memory, RAM_ADDRESS, loaded, error);
	if (!read_image_header(kernel, &header) || !header.image_size)
		header = (struct image_header){ .text_offset = arm_is_64bit(machine) ?
								       RAW_OFFSET_64 :
								       RAW_OFFSET_32 };
	return image_load_flat(kernel, &machine->memory, RAM_ADDRESS + header.text_offset,
			       header.image_size, loaded, error);
}

static bool load(struct machine *machine, const struct boot_files *files, GError **error)
{
	struct arm_entry *entry = machine->board_data;
	struct loaded_kernel loaded;
	struct device_tree tree;

	if (!load_kernel(machine, files->kernel, &loaded, error) ||
	    !device_tree_begin(&tree, machine, files, &loaded, error))
		return false;

	/* A bare-metal guest takes its command line as its own arguments. */
	g_autofree char *command_line = image_is_linux(files->kernel) ?
						linux_command_line(files, "ttyAMA0") :
						g_strdup(files->command_line);

	arm_describe_board(&tree, machine);
	*entry = (struct arm_entry){ loaded.entry, tree.address };
	return device_tree_finish(&tree, command_line, ARM_CONSOLE_PATH, error);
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
	.recognizes = recognizes_64,
	.create = create,
	.load = load,
	.profile = &arm64_profile_arch,
	.soft = SOFT(arm64_soft_arch),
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
	.soft = SOFT(arm32_soft_arch),
};
