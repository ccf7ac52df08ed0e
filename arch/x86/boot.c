/* SPDX-License-Identifier: MIT */
/* Picks the boot protocol, and sets up what all of them share. */
#include "arch/x86/boot.h"

#include <asm/e820.h>
#include <elf.h>
#include <string.h>

#include "arch/x86/cpu.h"
#include "arch/x86/layout.h"

#define ENTRIES_PER_TABLE 512
#define MAPPED_GIBIBYTES  4

uint8_t x86_memory_map(const struct guest_memory *memory, struct e820_range map[E820_MAX_RANGES])
{
	const struct memory_region *high = &memory->regions[1];

	map[0] = (struct e820_range){ 0, LOW_RAM_END, E820_RAM };
	map[1] = (struct e820_range){ LOW_RAM_END, HIGH_RAM_START - LOW_RAM_END, E820_RESERVED };
	map[2] = (struct e820_range){ HIGH_RAM_START, memory->regions[0].size - HIGH_RAM_START,
				      E820_RAM };
	map[3] = (struct e820_range){ high->base, high->size, E820_RAM };
	return high->size ? 4 : 3;
}

bool x86_write_command_line(const struct guest_memory *memory, const char *text, uint32_t limit,
			    GError **error)
{
	const size_t length = strlen(text);

	limit = MIN(limit, COMMAND_LINE_LIMIT - 1);
	if (length > limit)
		return fail_usage(
			error,
			"the kernel command line has %zu bytes and this kernel takes %u; shorten --append",
			length, limit);
	return guest_memory_write(memory, COMMAND_LINE_ADDRESS, text, length + 1);
}

static void enable_long_mode(const struct guest_memory *memory, struct x86_entry *entry)
{
	const uint64_t size = (2 + MAPPED_GIBIBYTES) * GUEST_PAGE_SIZE;
	uint64_t *pml4 = memset(guest_memory_at(memory, BOOT_PAGE_TABLES_ADDRESS, size), 0, size);
	uint64_t *pdpt = pml4 + ENTRIES_PER_TABLE;
	uint64_t *directories = pdpt + ENTRIES_PER_TABLE;
	const uint64_t flags = PTE_PRESENT | PTE_WRITABLE;

	pml4[0] = (BOOT_PAGE_TABLES_ADDRESS + GUEST_PAGE_SIZE) | flags;
	for (uint64_t i = 0; i < MAPPED_GIBIBYTES; i++)
		pdpt[i] = (BOOT_PAGE_TABLES_ADDRESS + (2 + i) * GUEST_PAGE_SIZE) | flags;
	for (uint64_t address = 0; address < MAPPED_GIBIBYTES * GIB; address += 2 * MIB)
		*directories++ = address | flags | PTE_LARGE;

	entry->cr0 |= X86_CR0_PG;
	entry->cr3 = BOOT_PAGE_TABLES_ADDRESS;
	entry->cr4 = X86_CR4_PAE;
	entry->efer = EFER_LME | EFER_LMA;
	entry->code_descriptor = DESCRIPTOR_CODE64;
}

static void write_gdt(const struct guest_memory *memory, const struct x86_entry *entry)
{
	const uint64_t gdt[] = { [BOOT_CS / 8] = entry->code_descriptor,
				 [BOOT_DS / 8] = DESCRIPTOR_DATA };

	guest_memory_write(memory, BOOT_GDT_ADDRESS, gdt, sizeof(gdt));
}

bool x86_recognizes_kernel(const struct image *kernel)
{
	return is_bzimage(kernel) || is_multiboot(kernel) || image_elf_machine(kernel) == EM_X86_64;
}

bool x86_load_kernel(const struct guest_memory *memory, const struct boot_files *files,
		     struct x86_entry *entry, GError **error)
{
	bool loaded;

	*entry = (struct x86_entry){ .cr0 = X86_CR0_PE | X86_CR0_ET,
				     .code_descriptor = DESCRIPTOR_CODE32 };
	if (is_bzimage(files->kernel)) {
		loaded = load_bzimage(memory, files, entry, error);
	} else if (is_multiboot(files->kernel)) {
		loaded = load_multiboot(memory, files, entry, error);
	} else if (image_elf_machine(files->kernel) == EM_X86_64) {
		enable_long_mode(memory, entry);
		loaded = load_vmlinux(memory, files, entry, error);
	} else {
		return fail(
			error,
			"%s is truncated or is no x86 kernel; give a bzImage, an ELF vmlinux or a multiboot image",
			files->kernel->name);
	}
	write_gdt(memory, entry);
	return loaded;
}
