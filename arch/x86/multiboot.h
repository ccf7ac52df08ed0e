/* SPDX-License-Identifier: MIT */
/* Multiboot 0.6.96's magic numbers. Assembly includes this too. */
#ifndef ARCH_X86_MULTIBOOT_H
#define ARCH_X86_MULTIBOOT_H

#define MULTIBOOT_HEADER_MAGIC	 0x1badb002
#define MULTIBOOT_LOADER_MAGIC	 0x2badb002
#define MULTIBOOT_ADDRESS_FIELDS (1 << 16)

#endif
