/* SPDX-License-Identifier: MIT */
/*
 * The part of a device tree that is the same on every board. A kernel's tree and initrd go at the
 * top of the first gibibyte of RAM. Addresses and sizes take two cells.
 */
#ifndef VMM_BOOT_DEVICE_TREE_H
#define VMM_BOOT_DEVICE_TREE_H

#include "vmm/machine.h"

struct device_tree {
	void *fdt; /* in guest RAM, for libfdt's sequential writers */
	const struct memory_region *ram;
	uint64_t address;
	uint64_t initrd_start, initrd_end;
	bool repeatable;
};

/* Opens the root node, with 64K of RAM from this address. The board then adds what it has. */
void device_tree_begin_at(struct device_tree *tree, const struct machine *machine,
			  uint64_t address);
/* The same for a kernel, with the initrd loaded. */
bool device_tree_begin(struct device_tree *tree, const struct machine *machine,
		       const struct boot_files *files, const struct loaded_kernel *kernel,
		       GError **error);
/* Adds the memory and /chosen. The command line may be NULL. */
bool device_tree_finish(struct device_tree *tree, const char *command_line,
			const char *console_path, GError **error);

/* Opens the node NAME@ADDRESS with its `reg`. */
void device_tree_begin_device(const struct device_tree *tree, const char *name, uint64_t address,
			      uint64_t size);
void device_tree_add_cells(const struct device_tree *tree, const char *name, const uint32_t *cells,
			   size_t count);

#define device_tree_cells(tree, name, ...)                                   \
	device_tree_add_cells(tree, name, (const uint32_t[]){ __VA_ARGS__ }, \
			      G_N_ELEMENTS(((const uint32_t[]){ __VA_ARGS__ })))
/* One literal, with \0 between its strings. */
#define device_tree_strings(tree, name, literal) \
	fdt_property((tree)->fdt, name, literal, sizeof(literal))

#endif
