/* SPDX-License-Identifier: MIT */
/* SMBIOS 3.0 tables, from which a guest learns its UUID, maker and serial numbers. */
#ifndef VMM_BOOT_SMBIOS_H
#define VMM_BOOT_SMBIOS_H

#include "vmm/error.h"

#include <stdint.h>

#define SMBIOS_MAX_SIZE 0xf000

/* It borrows its strings. Any may be NULL, and all zeros are the defaults. */
struct smbios {
	const char *uuid; /* as text */
	struct {
		const char *vendor, *version, *date;
		const char *release; /* MAJOR.MINOR */
	} bios;
	struct {
		const char *manufacturer, *product, *version, *serial, *sku, *family;
	} system;
	struct {
		const char *manufacturer, *product, *version, *serial, *asset, *location;
	} baseboard;
	struct {
		const char *manufacturer, *version, *serial, *asset, *sku;
	} chassis;
	const GPtrArray *oem_strings;
};

struct smbios_anchor {
	char signature[5];
	uint8_t checksum, length, major, minor, document_revision, revision, reserved;
	uint32_t tables_size;
	uint64_t tables_address;
};

/* Whether nothing has been set. */
bool smbios_is_default(const struct smbios *smbios);

/* NULL for a bad UUID or too much text. */
GByteArray *smbios_make_tables(const struct smbios *smbios, uint32_t cpus, uint64_t memory_size,
			       GError **error);
/* Firmware fills in the address by itself. */
struct smbios_anchor smbios_make_anchor(const GByteArray *tables, uint64_t address);

#endif
