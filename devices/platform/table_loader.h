/* SPDX-License-Identifier: MIT */
/* Writes the commands by which firmware puts fw_cfg's files into RAM, and links them together. */
#ifndef DEVICES_PLATFORM_TABLE_LOADER_H
#define DEVICES_PLATFORM_TABLE_LOADER_H

#include <glib.h>
#include <stdint.h>

#define TABLE_LOADER_FILE "etc/table-loader"

enum table_zone {
	TABLE_ZONE_HIGH = 1,
	TABLE_ZONE_BIOS = 2, /* from 0xf0000 */
};

/* Comes before any other command that names the file. */
void table_loader_allocate(GByteArray *commands, const char *file, uint32_t alignment,
			   enum table_zone zone);
/* Adds the target's address to a number in the file. */
void table_loader_add_pointer(GByteArray *commands, const char *file, uint32_t offset, uint8_t size,
			      const char *target);
/* Sets the byte at `offset`, which must be 0, so that the range adds up to 0. */
void table_loader_add_checksum(GByteArray *commands, const char *file, uint32_t offset,
			       uint32_t start, uint32_t length);

#endif
