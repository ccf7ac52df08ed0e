/* SPDX-License-Identifier: MIT */
#include "vmm/boot/virt_board.h"

#include <libfdt.h>

#include "devices/pci.h"
#include "vmm/attach.h"

#define PCI_SPACE_IO	 0x01000000
#define PCI_IO_SIZE	 0x10000
#define PCI_SPACE_MEMORY 0x02000000
#define PCI_SLOT_SHIFT	 11
#define PCI_INTA	 1
#define PCI_RANGE_CELLS	 7
#define PCI_PIN_CELLS	 4

/* Linux's Documentation/arch/arm64/booting.rst; RISC-V's header has these fields in their places.
 */
struct image_header {
	uint32_t code[2];
	uint64_t text_offset, image_size, flags, reserved[3];
	uint32_t magic;
};

static bool read_image_header(const struct virt_board *virt, const struct image *kernel,
			      struct image_header *header)
{
	return image_peek(kernel, 0, header,
			  offsetof(struct image_header, magic) + sizeof(header->magic)) &&
	       virt->image_magic && header->magic == virt->image_magic;
}

bool virt_recognizes(const struct virt_board *virt, const struct image *kernel)
{
	struct image_header header;

	return read_image_header(virt, kernel, &header) ||
	       image_elf_machine(kernel) == virt->elf_machine;
}

bool virt_create(const struct virt_board *virt, struct machine *machine, struct device *irqchip,
		 GError **error)
{
	struct pci_bus *pci = pci_bus_new(
		virt->pci_window, machine_irq_line(machine, virt->pci_first_line), VIRT_PCI_LINES);
	struct virt_board_data *data = g_new0(struct virt_board_data, 1);

	data->irqchip = irqchip;
	machine->board_data = data;
	machine_add_device(machine, &machine->mmio, virt->pci_window, virt->pci_window_size,
			   &pci->device);
	machine_add_device(machine, &machine->mmio, virt->pci_ecam, PCI_ECAM_SIZE,
			   pci_ecam_new(pci));
	return attachments_plug(machine, pci, error);
}

/* No device has ports, but UEFI takes no host bridge without them. They follow the window. */
static void describe_pci_ranges(const struct virt_board *virt, const struct device_tree *tree,
				bool has_ports)
{
	const uint32_t window = virt->pci_window, size = virt->pci_window_size;
	const uint32_t ranges[][PCI_RANGE_CELLS] = {
		{ PCI_SPACE_MEMORY, 0, window, 0, window, 0, size },
		{ PCI_SPACE_IO, 0, 0, 0, window + size, 0, PCI_IO_SIZE },
	};

	device_tree_add_cells(tree, "ranges", (const uint32_t *)ranges,
			      has_ports ? 2 * PCI_RANGE_CELLS : PCI_RANGE_CELLS);
}

static void describe_pci(const struct virt_board *virt, const struct device_tree *tree,
			 bool has_ports)
{
	uint32_t routes[VIRT_PCI_LINES * (PCI_PIN_CELLS + VIRT_MAX_IRQ_CELLS)] = { 0 };
	uint32_t length = 0;

	for (uint32_t slot = 0; slot < VIRT_PCI_LINES; slot++) {
		routes[length] = slot << PCI_SLOT_SHIFT;
		length += PCI_PIN_CELLS;
		routes[length - 1] = PCI_INTA;
		length += virt->irq_cells(virt->pci_first_line + slot, routes + length);
	}
	device_tree_begin_device(tree, "pcie", virt->pci_ecam, PCI_ECAM_SIZE);
	device_tree_strings(tree, "compatible", "pci-host-ecam-generic");
	device_tree_strings(tree, "device_type", "pci");
	device_tree_cells(tree, "#address-cells", 3);
	device_tree_cells(tree, "#size-cells", 2);
	device_tree_cells(tree, "#interrupt-cells", 1);
	device_tree_cells(tree, "bus-range", 0, 0);
	describe_pci_ranges(virt, tree, has_ports);
	device_tree_cells(tree, "interrupt-map-mask", (VIRT_PCI_LINES - 1) << PCI_SLOT_SHIFT, 0, 0,
			  7);
	device_tree_add_cells(tree, "interrupt-map", routes, length);
	fdt_property(tree->fdt, "dma-coherent", NULL, 0);
	fdt_end_node(tree->fdt);
}

static void describe(const struct virt_board *virt, const struct device_tree *tree,
		     const struct machine *machine)
{
	device_tree_strings(tree, "model", "pmuvm");
	virt->describe(tree, machine);
	describe_pci(virt, tree, machine->config.firmware);
}

static bool load_kernel(const struct virt_board *virt, const struct guest_memory *memory,
			const struct image *kernel, struct loaded_kernel *loaded, GError **error)
{
	const uint64_t ram = memory->regions[0].base;
	struct image_header header;

	if (image_elf_machine(kernel) == virt->elf_machine)
		return image_load_elf(kernel, memory, ram, loaded, error);
	if (!read_image_header(virt, kernel, &header) || !header.image_size)
		header = (struct image_header){ .text_offset = virt->raw_offset };
	return image_load_flat(kernel, memory, ram + header.text_offset, header.image_size, loaded,
			       error);
}

bool virt_load(const struct virt_board *virt, struct machine *machine,
	       const struct boot_files *files, GError **error)
{
	struct virt_board_data *data = machine->board_data;
	struct loaded_kernel loaded;
	struct device_tree tree;

	if (!load_kernel(virt, &machine->memory, files->kernel, &loaded, error) ||
	    !device_tree_begin(&tree, machine, files, &loaded, error))
		return false;

	/* A bare-metal guest takes its command line as its own arguments. */
	g_autofree char *command_line = image_is_linux(files->kernel) ?
						linux_command_line(files, virt->linux_console) :
						g_strdup(files->command_line);

	describe(virt, &tree, machine);
	data->entry = (struct virt_entry){ loaded.entry, tree.address };
	return device_tree_finish(&tree, command_line, virt->console_path, error);
}

bool virt_prepare_firmware(const struct virt_board *virt, struct machine *machine, uint64_t entry,
			   GError **error)
{
	struct virt_board_data *data = machine->board_data;
	struct device_tree tree;

	device_tree_begin_at(&tree, machine, machine->memory.regions[0].base);
	describe(virt, &tree, machine);
	data->entry = (struct virt_entry){ entry, tree.address };
	return device_tree_finish(&tree, NULL, virt->console_path, error);
}
