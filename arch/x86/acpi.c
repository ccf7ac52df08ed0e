/* SPDX-License-Identifier: MIT */
#include "arch/x86/acpi.h"

#include <string.h>

#include "arch/x86/layout.h"
#include "devices/platform/acpi_pm.h"
#include "devices/platform/cmos.h"
#include "devices/platform/fw_cfg.h"
#include "devices/platform/table_loader.h"

#define PACKED		__attribute__((packed))
#define TABLE_ALIGNMENT 64
#define OEM_ID		"PMUVM "

#define FADT_WBINVD	   (1 << 0)
#define FADT_SLP_BUTTON	   (1 << 5) /* set: there is none */
#define FADT_RESET_REG_SUP (1 << 10)
#define BOOT_ARCH_NO_VGA   (1 << 2)
#define BOOT_ARCH_NO_RTC   (1 << 5)
#define SPACE_SYSTEM_IO	   1
#define NO_C_STATE	   0xfff

#define TABLES_FILE    "etc/acpi/tables"
#define RSDP_FILE      "etc/acpi/rsdp"
#define RSDP_ALIGNMENT 16

#define MADT_HAS_PICS	   1
#define MADT_LOCAL_APIC	   0
#define MADT_IO_APIC	   1
#define MADT_OVERRIDE	   2
#define LOCAL_APIC_ENABLED 1
#define IRQ_LEVEL_AND_HIGH 0xd

extern const uint8_t x86_dsdt[], x86_dsdt_end[], x86_firmware_dsdt[], x86_firmware_dsdt_end[];

struct rsdp {
	char signature[8];
	uint8_t checksum;
	char oem_id[6];
	uint8_t revision;
	uint32_t rsdt_address;
	uint32_t length;
	uint64_t xsdt_address;
	uint8_t extended_checksum;
	uint8_t reserved[3];
} PACKED;

struct table_header {
	char signature[4];
	uint32_t length;
	uint8_t revision;
	uint8_t checksum;
	char oem_id[6];
	char oem_table_id[8];
	uint32_t oem_revision;
	char creator_id[4];
	uint32_t creator_revision;
} PACKED;

struct facs {
	char signature[4];
	uint32_t length;
	uint8_t unused[56];
} PACKED;

/* Revision 3, after the header. */
struct fadt {
	uint32_t firmware_ctrl, dsdt;
	uint8_t unused1[2];
	uint16_t sci_int;
	uint8_t unused2[8];
	uint32_t pm1a_evt_blk, pm1b_evt_blk, pm1a_cnt_blk;
	uint8_t unused3[20];
	uint8_t pm1_evt_len, pm1_cnt_len;
	uint8_t unused4[6];
	uint16_t p_lvl2_lat, p_lvl3_lat;
	uint8_t unused5[8];
	uint8_t century;
	uint16_t iapc_boot_arch;
	uint8_t reserved;
	uint32_t flags;
	struct {
		uint8_t space, bit_width, bit_offset, access_size;
		uint64_t address;
	} PACKED reset_reg;
	uint8_t reset_value;
	uint8_t unused6[115];
} PACKED;

struct madt_local_apic {
	uint8_t type, length, processor_uid, apic_id;
	uint32_t flags;
} PACKED;

struct madt {
	uint32_t local_apic_address, flags;
	struct {
		uint8_t type, length, id, reserved;
		uint32_t address, first_gsi;
	} PACKED io_apic;
	struct {
		uint8_t type, length, bus, source;
		uint32_t gsi;
		uint16_t flags;
	} PACKED sci;
	struct madt_local_apic cpus[UINT8_MAX];
} PACKED;

/* With firmware the base is 0, and the loader's commands add the real one and fill in checksums. */
struct table_area {
	GByteArray *bytes;
	uint32_t base;
	GByteArray *loader; /* NULL without firmware */
};

static uint8_t checksum(const void *data, size_t size)
{
	uint8_t sum = 0;

	for (size_t i = 0; i < size; i++)
		sum -= ((const uint8_t *)data)[i];
	return sum;
}

static void append(struct table_area *area, const void *data, size_t size)
{
	g_byte_array_append(area->bytes, data, (guint)size);
}

static uint32_t place(struct table_area *area, const void *data, size_t size)
{
	while (area->bytes->len % TABLE_ALIGNMENT)
		append(area, "", 1);
	append(area, data, size);
	return area->base + area->bytes->len - (uint32_t)size;
}

/* A field of the table's body holds the address of another table. */
static void link_table(const struct table_area *area, uint32_t table, size_t offset, uint8_t size)
{
	if (area->loader)
		table_loader_add_pointer(area->loader, TABLES_FILE,
					 (uint32_t)(table + sizeof(struct table_header) + offset),
					 size, TABLES_FILE);
}

/* Follows the table's links. */
static uint32_t seal_table(const struct table_area *area, uint32_t table)
{
	struct table_header *header = (void *)(area->bytes->data + table - area->base);

	header->checksum = 0;
	if (area->loader)
		table_loader_add_checksum(area->loader, TABLES_FILE,
					  table + offsetof(struct table_header, checksum), table,
					  header->length);
	else
		header->checksum = checksum(header, header->length);
	return table;
}

static uint32_t place_table(struct table_area *area, const char *signature, uint8_t revision,
			    const void *body, size_t size)
{
	struct table_header header = {
		.length = (uint32_t)(sizeof(header) + size),
		.revision = revision,
		.oem_id = OEM_ID,
		.oem_table_id = "PMUVM   ",
		.creator_id = "PMVM",
	};

	memcpy(header.signature, signature, sizeof(header.signature));

	const uint32_t address = place(area, &header, sizeof(header));

	append(area, body, size);
	return address;
}

/* The window's base depends on the size of RAM, so it is patched into the bus's resources. */
static uint32_t place_firmware_dsdt(struct table_area *area, uint32_t window_base)
{
	const size_t size = (uintptr_t)x86_firmware_dsdt_end - (uintptr_t)x86_firmware_dsdt;
	const uint32_t compiled[] = { PCI_WINDOW_ADDRESS, PCI_WINDOW_ADDRESS + PCI_WINDOW_SIZE - 1,
				      0, PCI_WINDOW_SIZE };
	const uint32_t wanted[] = { window_base, IOAPIC_ADDRESS - 1, 0,
				    IOAPIC_ADDRESS - window_base };
	const uint32_t table = place(area, x86_firmware_dsdt, size);
	void *range = memmem(area->bytes->data + table, size, compiled, sizeof(compiled));

	g_assert(range);
	memcpy(range, wanted, sizeof(wanted));
	return seal_table(area, table);
}

/* The PM timer is firmware's alone: kernels have kvmclock, and would spend time checking it. */
static uint32_t place_fadt(struct table_area *area, uint32_t window_base)
{
	const struct facs facs = { .signature = "FACS", .length = sizeof(facs) };
	struct fadt fadt = {
		.sci_int = IRQ_SCI,
		.pm1a_evt_blk = PORT_ACPI_PM + ACPI_PM1_EVENT_OFFSET,
		.pm1a_cnt_blk = PORT_ACPI_PM + ACPI_PM1_CONTROL_OFFSET,
		.pm1_evt_len = ACPI_PM1_EVENT_SIZE,
		.pm1_cnt_len = ACPI_PM1_CONTROL_SIZE,
		.p_lvl2_lat = NO_C_STATE,
		.p_lvl3_lat = NO_C_STATE,
		.century = area->loader ? CMOS_CENTURY : 0,
		.iapc_boot_arch = BOOT_ARCH_NO_VGA | (area->loader ? 0 : BOOT_ARCH_NO_RTC),
		.flags = FADT_WBINVD | FADT_SLP_BUTTON | FADT_RESET_REG_SUP,
		.reset_reg = { .space = SPACE_SYSTEM_IO,
			       .bit_width = 8,
			       .address = PORT_RESET_CONTROL },
		.reset_value = RESET_CONTROL_CPU,
	};

	G_STATIC_ASSERT(sizeof(struct table_header) + sizeof(fadt) == 244);
	fadt.firmware_ctrl = place(area, &facs, sizeof(facs));
	fadt.dsdt = area->loader ?
			    place_firmware_dsdt(area, window_base) :
			    place(area, x86_dsdt, (uintptr_t)x86_dsdt_end - (uintptr_t)x86_dsdt);

	const uint32_t table = place_table(area, "FACP", 3, &fadt, sizeof(fadt));

	link_table(area, table, offsetof(struct fadt, firmware_ctrl), sizeof(fadt.firmware_ctrl));
	link_table(area, table, offsetof(struct fadt, dsdt), sizeof(fadt.dsdt));
	return seal_table(area, table);
}

static uint32_t place_madt(struct table_area *area, uint32_t cpus)
{
	struct madt madt = {
		.local_apic_address = LAPIC_ADDRESS,
		.flags = area->loader ? MADT_HAS_PICS : 0,
		.io_apic = { MADT_IO_APIC, sizeof(madt.io_apic), .address = IOAPIC_ADDRESS },
		.sci = { MADT_OVERRIDE, sizeof(madt.sci), 0, IRQ_SCI, IRQ_SCI, IRQ_LEVEL_AND_HIGH },
	};

	for (uint32_t i = 0; i < cpus; i++)
		madt.cpus[i] =
			(struct madt_local_apic){ MADT_LOCAL_APIC, sizeof(madt.cpus[i]), (uint8_t)i,
						  (uint8_t)i, LOCAL_APIC_ENABLED };
	return seal_table(area,
			  place_table(area, "APIC", 1, &madt,
				      offsetof(struct madt, cpus) + cpus * sizeof(madt.cpus[0])));
}

static uint32_t place_root(struct table_area *area, const char *signature, const void *entries,
			   size_t size, uint8_t entry_size)
{
	const uint32_t table = place_table(area, signature, 1, entries, size);

	for (size_t offset = 0; offset < size; offset += entry_size)
		link_table(area, table, offset, entry_size);
	return seal_table(area, table);
}

/* The result has no checksums yet. */
static struct rsdp place_tables(struct table_area *area, uint32_t cpus, uint32_t window_base)
{
	struct rsdp rsdp = { "RSD PTR ", .oem_id = OEM_ID, .revision = 2, .length = sizeof(rsdp) };
	const uint32_t fadt = place_fadt(area, window_base);
	const uint32_t madt = place_madt(area, cpus);
	const uint32_t rsdt[] = { fadt, madt };
	const uint64_t xsdt[] = { fadt, madt };

	rsdp.rsdt_address = place_root(area, "RSDT", rsdt, sizeof(rsdt), sizeof(rsdt[0]));
	rsdp.xsdt_address = place_root(area, "XSDT", xsdt, sizeof(xsdt), sizeof(xsdt[0]));
	return rsdp;
}

void x86_write_acpi_tables(const struct guest_memory *memory, uint32_t cpus)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	struct table_area area = { .bytes = bytes, .base = ACPI_TABLES_ADDRESS + TABLE_ALIGNMENT };
	struct rsdp rsdp = place_tables(&area, cpus, PCI_WINDOW_ADDRESS);

	rsdp.checksum = checksum(&rsdp, offsetof(struct rsdp, length));
	rsdp.extended_checksum = checksum(&rsdp, sizeof(rsdp));
	guest_memory_write(memory, ACPI_TABLES_ADDRESS, &rsdp, sizeof(rsdp));
	guest_memory_write(memory, area.base, bytes->data, bytes->len);
}

void x86_offer_acpi_tables(struct device *fw_cfg, uint32_t cpus, uint32_t pci_window_base)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	g_autoptr(GByteArray) loader = g_byte_array_new();
	struct table_area area = { .bytes = bytes, .loader = loader };

	table_loader_allocate(loader, RSDP_FILE, RSDP_ALIGNMENT, TABLE_ZONE_BIOS);
	table_loader_allocate(loader, TABLES_FILE, TABLE_ALIGNMENT, TABLE_ZONE_HIGH);

	const struct rsdp rsdp = place_tables(&area, cpus, pci_window_base);

	table_loader_add_pointer(loader, RSDP_FILE, offsetof(struct rsdp, rsdt_address),
				 sizeof(rsdp.rsdt_address), TABLES_FILE);
	table_loader_add_pointer(loader, RSDP_FILE, offsetof(struct rsdp, xsdt_address),
				 sizeof(rsdp.xsdt_address), TABLES_FILE);
	table_loader_add_checksum(loader, RSDP_FILE, offsetof(struct rsdp, checksum), 0,
				  offsetof(struct rsdp, length));
	table_loader_add_checksum(loader, RSDP_FILE, offsetof(struct rsdp, extended_checksum), 0,
				  sizeof(rsdp));
	fw_cfg_add_file(fw_cfg, RSDP_FILE, &rsdp, sizeof(rsdp));
	fw_cfg_add_file(fw_cfg, TABLES_FILE, bytes->data, bytes->len);
	fw_cfg_add_file(fw_cfg, TABLE_LOADER_FILE, loader->data, loader->len);
}
