/* SPDX-License-Identifier: MIT */
/*
 * What the boards that are like QEMU's virt share: a kernel that is ELF, a Linux Image or raw, a
 * device tree, and PCI with memory-mapped configuration.
 */
#ifndef VMM_BOOT_VIRT_BOARD_H
#define VMM_BOOT_VIRT_BOARD_H

#include "vmm/boot/device_tree.h"

#define VIRT_PCI_LINES	   4
#define VIRT_MAX_IRQ_CELLS 4

struct virt_board {
	uint16_t elf_machine;
	uint32_t image_magic; /* of Linux's header; 0 if there is none */
	uint64_t raw_offset;  /* in RAM, of an image with no header */
	const char *linux_console, *console_path;
	void (*describe)(const struct device_tree *tree, const struct machine *machine);

	uint32_t pci_ecam, pci_window, pci_window_size;
	uint32_t pci_first_line;
	/* How the tree names an interrupt line, from its controller's phandle on. Returns the
	 * length. */
	uint32_t (*irq_cells)(uint32_t line, uint32_t cells[VIRT_MAX_IRQ_CELLS]);
};

struct virt_entry {
	uint64_t pc;
	uint64_t device_tree;
};

struct virt_board_data {
	struct virt_entry entry;
	struct device *irqchip; /* the GIC or the PLIC */
};

static inline const struct virt_entry *virt_entry_of(const struct machine *machine)
{
	return &((const struct virt_board_data *)machine->board_data)->entry;
}

static inline struct device *virt_irqchip_of(const struct machine *machine)
{
	return ((const struct virt_board_data *)machine->board_data)->irqchip;
}

/* The shared parts of a board's functions of these names. */
bool virt_recognizes(const struct virt_board *virt, const struct image *kernel);
bool virt_create(const struct virt_board *virt, struct machine *machine, struct device *irqchip,
		 GError **error);
bool virt_load(const struct virt_board *virt, struct machine *machine,
	       const struct boot_files *files, GError **error);
/* In place of virt_load(): firmware starts at `entry`, and finds its tree at the start of RAM. */
bool virt_prepare_firmware(const struct virt_board *virt, struct machine *machine, uint64_t entry,
			   GError **error);

#endif
