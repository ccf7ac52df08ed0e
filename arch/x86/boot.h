/* SPDX-License-Identifier: MIT */
/* Loads bzImage, ELF and multiboot kernels. RAM is at least 2M. */
#ifndef ARCH_X86_BOOT_H
#define ARCH_X86_BOOT_H

#include "arch/x86/board.h"

bool x86_recognizes_kernel(const struct image *kernel);
bool x86_load_kernel(const struct guest_memory *memory, const struct boot_files *files,
		     struct x86_entry *entry, GError **error);

/* Between boot.c and the boot protocols. */

#define E820_MAX_RANGES 4

struct e820_range {
	uint64_t address;
	uint64_t size;
	uint32_t type;
} __attribute__((packed));

uint8_t x86_memory_map(const struct guest_memory *memory, struct e820_range map[E820_MAX_RANGES]);
bool x86_write_command_line(const struct guest_memory *memory, const char *text, uint32_t limit,
			    GError **error);

bool is_bzimage(const struct image *kernel);
bool load_bzimage(const struct guest_memory *memory, const struct boot_files *files,
		  struct x86_entry *entry, GError **error);
bool load_vmlinux(const struct guest_memory *memory, const struct boot_files *files,
		  struct x86_entry *entry, GError **error);
bool is_multiboot(const struct image *kernel);
bool load_multiboot(const struct guest_memory *memory, const struct boot_files *files,
		    struct x86_entry *entry, GError **error);

#endif
