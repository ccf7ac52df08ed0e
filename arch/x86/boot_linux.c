/* SPDX-License-Identifier: MIT */
/* Linux's x86 boot protocol (Documentation/arch/x86/boot.rst). */
#include "arch/x86/boot.h"

#include <asm/bootparam.h>
#include <string.h>

#include "arch/x86/layout.h"

#define HEADER_OFFSET	   offsetof(struct boot_params, hdr)
#define HEADER_MAGIC	   0x53726448 /* "HdrS" */
#define BOOT_FLAG	   0xaa55
#define PROTOCOL_INIT_SIZE 0x020a /* the first with pref_address and init_size */
#define LOADER_UNDEFINED   0xff
#define SECTOR_SIZE	   512
#define PARAGRAPH_SIZE	   16

/* A vmlinux has no header to say these. */
#define VMLINUX_COMMAND_LINE_SIZE 2047
#define VMLINUX_INITRD_MAX	  0x7fffffff

static bool write_boot_params(const struct guest_memory *memory, const struct boot_files *files,
			      const struct setup_header *header, uint64_t kernel_end,
			      struct x86_entry *entry, GError **error)
{
	g_autofree char *command_line = linux_command_line(files, "ttyS0");
	struct boot_params params = { .hdr = *header, .acpi_rsdp_addr = ACPI_TABLES_ADDRESS };
	struct e820_range map[E820_MAX_RANGES];

	if (!x86_write_command_line(memory, command_line, header->cmdline_size, error))
		return false;
	if (files->initrd) {
		const uint64_t limit =
			MIN(memory->regions[0].size, header->initrd_addr_max + UINT64_C(1));
		uint64_t address;

		if (!image_load_initrd(files->initrd, memory, kernel_end, limit, &address, error))
			return false;
		params.hdr.ramdisk_image = (uint32_t)address;
		params.hdr.ramdisk_size = (uint32_t)files->initrd->size;
	}
	params.hdr.type_of_loader = LOADER_UNDEFINED;
	params.hdr.cmd_line_ptr = COMMAND_LINE_ADDRESS;
	params.e820_entries = x86_memory_map(memory, map);
	memcpy(params.e820_table, map, params.e820_entries * sizeof(map[0]));
	entry->rsi = BOOT_PARAMS_ADDRESS;
	return guest_memory_write(memory, BOOT_PARAMS_ADDRESS, &params, sizeof(params));
}

static bool read_header(const struct image *kernel, struct setup_header *header)
{
	return image_peek(kernel, HEADER_OFFSET, header, sizeof(*header)) &&
	       header->header == HEADER_MAGIC && header->boot_flag == BOOT_FLAG;
}

bool is_bzimage(const struct image *kernel)
{
	struct setup_header header;

	return read_header(kernel, &header);
}

bool load_bzimage(const struct guest_memory *memory, const struct boot_files *files,
		  struct x86_entry *entry, GError **error)
{
	const struct image *kernel = files->kernel;
	struct setup_header header;

	if (!read_header(kernel, &header) || header.version < PROTOCOL_INIT_SIZE ||
	    !(header.loadflags & LOADED_HIGH) || header.pref_address < HIGH_RAM_START ||
	    header.pref_address >= MMIO_HOLE_START)
		return fail(
			error,
			"the boot header of %s is too old or damaged; use Linux 2.6.31 or later",
			kernel->name);

	const uint64_t offset = (uint64_t)((header.setup_sects ?: 4) + 1) * SECTOR_SIZE;
	const uint64_t stated_size = (uint64_t)header.syssize * PARAGRAPH_SIZE;
	const uint64_t present = kernel->size - MIN(offset, kernel->size);
	/* The stated size is rounded up to a paragraph, and a signature may follow it. */
	const uint64_t size =
		stated_size < present + PARAGRAPH_SIZE ? MIN(present, stated_size) : stated_size;
	const uint64_t address = header.relocatable_kernel ? header.pref_address : HIGH_RAM_START;
	const uint64_t end = header.pref_address + MAX(header.init_size, size);

	if (!image_load_segment(kernel, offset, size, memory, address, end - address, error))
		return false;
	header.code32_start = (uint32_t)address;
	entry->rip = address;
	return write_boot_params(memory, files, &header, end, entry, error);
}

bool load_vmlinux(const struct guest_memory *memory, const struct boot_files *files,
		  struct x86_entry *entry, GError **error)
{
	const struct setup_header header = {
		.boot_flag = BOOT_FLAG,
		.header = HEADER_MAGIC,
		.version = PROTOCOL_INIT_SIZE,
		.loadflags = LOADED_HIGH,
		.cmdline_size = VMLINUX_COMMAND_LINE_SIZE,
		.initrd_addr_max = VMLINUX_INITRD_MAX,
	};
	struct loaded_kernel loaded;

	if (!image_load_elf(files->kernel, memory, HIGH_RAM_START, &loaded, error))
		return false;
	entry->rip = loaded.entry;
	return write_boot_params(memory, files, &header, loaded.end, entry, error);
}
