/* SPDX-License-Identifier: MIT */
#include "vmm/boot/device_tree.h"

#include <inttypes.h>
#include <libfdt.h>

#include "devices/entropy.h"

#define TREE_SIZE	   (64 * KIB)
#define COMMAND_LINE_LIMIT 2047 /* Linux's, on arm64 */
#define SEED_SIZE	   64

void device_tree_begin_at(struct device_tree *tree, const struct machine *machine, uint64_t address)
{
	*tree = (struct device_tree){ .fdt = guest_memory_at(&machine->memory, address, TREE_SIZE),
				      .ram = &machine->memory.regions[0],
				      .address = address,
				      .repeatable = machine->config.repeatable };
	fdt_create(tree->fdt, TREE_SIZE);
	fdt_finish_reservemap(tree->fdt);
	fdt_begin_node(tree->fdt, "");
	device_tree_cells(tree, "#address-cells", 2);
	device_tree_cells(tree, "#size-cells", 2);
}

bool device_tree_begin(struct device_tree *tree, const struct machine *machine,
		       const struct boot_files *files, const struct loaded_kernel *kernel,
		       GError **error)
{
	const struct memory_region *ram = &machine->memory.regions[0];
	const uint64_t address = align_down(ram->base + MIN(ram->size, GIB), TREE_SIZE) - TREE_SIZE;

	if (address < kernel->end)
		return fail(error,
			    "the kernel %s leaves no room for the device tree; raise --memory",
			    files->kernel->name);
	device_tree_begin_at(tree, machine, address);
	if (files->initrd) {
		if (!image_load_initrd(files->initrd, &machine->memory, kernel->end, tree->address,
				       &tree->initrd_start, error))
			return false;
		tree->initrd_end = tree->initrd_start + files->initrd->size;
	}
	return true;
}

void device_tree_add_cells(const struct device_tree *tree, const char *name, const uint32_t *cells,
			   size_t count)
{
	void *place;

	if (fdt_property_placeholder(tree->fdt, name, (int)(count * sizeof(fdt32_t)), &place) == 0)
		for (size_t i = 0; i < count; i++)
			fdt32_st((fdt32_t *)place + i, cells[i]);
}

void device_tree_begin_device(const struct device_tree *tree, const char *name, uint64_t address,
			      uint64_t size)
{
	g_autofree char *unit = g_strdup_printf("%s@%" PRIx64, name, address);

	fdt_begin_node(tree->fdt, unit);
	device_tree_cells(tree, "reg", (uint32_t)(address >> 32), (uint32_t)address,
			  (uint32_t)(size >> 32), (uint32_t)size);
}

bool device_tree_finish(struct device_tree *tree, const char *command_line,
			const char *console_path, GError **error)
{
	/* It keeps Linux from waiting for entropy, which a repeatable guest never gets. */
	uint8_t seed[SEED_SIZE] = "pmuvm";

	if (!tree->repeatable)
		host_entropy(seed, sizeof(seed));
	if (command_line && strlen(command_line) > COMMAND_LINE_LIMIT)
		return fail_usage(
			error,
			"the kernel command line has %zu bytes and the limit is %d; shorten --append",
			strlen(command_line), COMMAND_LINE_LIMIT);
	device_tree_begin_device(tree, "memory", tree->ram->base, tree->ram->size);
	device_tree_strings(tree, "device_type", "memory");
	fdt_end_node(tree->fdt);

	fdt_begin_node(tree->fdt, "chosen");
	fdt_property(tree->fdt, "stdout-path", console_path, (int)strlen(console_path) + 1);
	fdt_property(tree->fdt, "rng-seed", seed, sizeof(seed));
	if (command_line)
		fdt_property(tree->fdt, "bootargs", command_line, (int)strlen(command_line) + 1);
	if (tree->initrd_start) {
		fdt_property_u64(tree->fdt, "linux,initrd-start", tree->initrd_start);
		fdt_property_u64(tree->fdt, "linux,initrd-end", tree->initrd_end);
	}
	fdt_end_node(tree->fdt);
	fdt_end_node(tree->fdt);
	/* Only space can run out, and then every later step fails too. */
	return fdt_finish(tree->fdt) == 0 ||
	       fail(error, "the device tree is too large; use fewer devices");
}
