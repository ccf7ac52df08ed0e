/* SPDX-License-Identifier: MIT */
/* The layouts are those of DMTF's DSP0134. */
#include "vmm/boot/smbios.h"

#include <string.h>

#include "vmm/memory.h"

#define MAKER	"pmuvm"
#define PRODUCT "Virtual Machine"

enum structure_type {
	TYPE_BIOS = 0,
	TYPE_SYSTEM = 1,
	TYPE_BASEBOARD = 2,
	TYPE_CHASSIS = 3,
	TYPE_PROCESSOR = 4,
	TYPE_OEM_STRINGS = 11,
	TYPE_MEMORY_ARRAY = 16,
	TYPE_MEMORY_DEVICE = 17,
	TYPE_BOOT = 32,
	TYPE_END = 127,
};

#define UUID_SIZE	      16
#define OTHER		      1
#define UNKNOWN		      2
#define NO_HANDLE	      0xffff
#define NO_ERROR_HANDLE	      0xfffe
#define BIOS_SEGMENT	      0xe800
#define BIOS_NO_FEATURE_LIST  0x08
#define BIOS_VIRTUAL_MACHINE  0x1000
#define WOKEN_BY_POWER_SWITCH 6
#define BOARD_IS_HOSTING      1
#define MOTHERBOARD	      10
#define STATE_SAFE	      3
#define CENTRAL_PROCESSOR     3
#define POPULATED_AND_ENABLED 0x41
#define USED_AS_SYSTEM_MEMORY 3
#define NO_ERROR_CORRECTION   3
#define SEE_EXTENDED_CAPACITY 0x80000000
#define SEE_EXTENDED_SIZE     0x7fff
#define FORM_DIMM	      9
#define KIND_RAM	      7

/* One structure at a time: its fields go straight into the tables, and its strings follow them. */
struct builder {
	GByteArray *tables, *strings;
	uint32_t start;
	uint8_t string_count;
};

static void put(struct builder *builder, uint32_t size, uint64_t value)
{
	g_byte_array_append(builder->tables, (const uint8_t *)&value, size);
}

/* Returns the string's number. The format has no empty string, so that is 0 too. */
static uint8_t add_string(struct builder *builder, const char *text)
{
	if (!text || !*text)
		return 0;
	g_byte_array_append(builder->strings, (const uint8_t *)text, (guint)strlen(text) + 1);
	return ++builder->string_count;
}

static void put_string(struct builder *builder, const char *text)
{
	put(builder, 1, add_string(builder, text));
}

static uint16_t handle_of(enum structure_type type)
{
	return (uint16_t)(type << 8);
}

static void begin(struct builder *builder, enum structure_type type)
{
	builder->start = builder->tables->len;
	put(builder, 2, type);
	put(builder, 2, handle_of(type));
}

static void end(struct builder *builder)
{
	GByteArray *tables = builder->tables;

	tables->data[builder->start + 1] = (uint8_t)(tables->len - builder->start);
	g_byte_array_append(tables, builder->strings->data, builder->strings->len);
	put(builder, builder->string_count ? 1 : 2, 0);
	g_byte_array_set_size(builder->strings, 0);
	builder->string_count = 0;
}

static bool is_zero(const void *data, size_t size)
{
	const uint8_t *bytes = data;

	return !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
}

bool smbios_is_default(const struct smbios *smbios)
{
	return is_zero(smbios, sizeof(*smbios));
}

/* Without this one, firmware describes itself. */
static void put_bios(struct builder *builder, const struct smbios *smbios)
{
	g_auto(GStrv) release = g_strsplit(smbios->bios.release ?: "", ".", 2);
	const bool has_release = g_strv_length(release) == 2;

	if (is_zero(&smbios->bios, sizeof(smbios->bios)))
		return;
	begin(builder, TYPE_BIOS);
	put_string(builder, smbios->bios.vendor);
	put_string(builder, smbios->bios.version);
	put(builder, 2, BIOS_SEGMENT);
	put_string(builder, smbios->bios.date);
	put(builder, 1, 0); /* the ROM's size */
	put(builder, 8, BIOS_NO_FEATURE_LIST);
	put(builder, 2, BIOS_VIRTUAL_MACHINE);
	for (size_t i = 0; i < 2; i++)
		put(builder, 1, has_release ? g_ascii_strtoull(release[i], NULL, 10) : UINT8_MAX);
	put(builder, 2, UINT16_MAX); /* there is no embedded controller */
	end(builder);
}

/* Its first three fields are little-endian. */
static void put_uuid(struct builder *builder, const char *text)
{
	static const uint8_t places[UUID_SIZE] = { 6,  4,  2,  0,  11, 9,  16, 14,
						   19, 21, 24, 26, 28, 30, 32, 34 };

	for (size_t i = 0; i < UUID_SIZE; i++)
		put(builder, 1,
		    text ? (uint8_t)(g_ascii_xdigit_value(text[places[i]]) << 4 |
				     g_ascii_xdigit_value(text[places[i] + 1])) :
			   0);
}

static void put_system(struct builder *builder, const struct smbios *smbios)
{
	begin(builder, TYPE_SYSTEM);
	put_string(builder, smbios->system.manufacturer ?: MAKER);
	put_string(builder, smbios->system.product ?: PRODUCT);
	put_string(builder, smbios->system.version);
	put_string(builder, smbios->system.serial);
	put_uuid(builder, smbios->uuid);
	put(builder, 1, WOKEN_BY_POWER_SWITCH);
	put_string(builder, smbios->system.sku);
	put_string(builder, smbios->system.family);
	end(builder);
}

static void put_baseboard(struct builder *builder, const struct smbios *smbios)
{
	if (is_zero(&smbios->baseboard, sizeof(smbios->baseboard)))
		return;
	begin(builder, TYPE_BASEBOARD);
	put_string(builder, smbios->baseboard.manufacturer ?: MAKER);
	put_string(builder, smbios->baseboard.product ?: PRODUCT);
	put_string(builder, smbios->baseboard.version);
	put_string(builder, smbios->baseboard.serial);
	put_string(builder, smbios->baseboard.asset);
	put(builder, 1, BOARD_IS_HOSTING);
	put_string(builder, smbios->baseboard.location);
	put(builder, 2, handle_of(TYPE_CHASSIS));
	put(builder, 1, MOTHERBOARD);
	put(builder, 1, 0); /* contained objects */
	end(builder);
}

static void put_chassis(struct builder *builder, const struct smbios *smbios)
{
	begin(builder, TYPE_CHASSIS);
	put_string(builder, smbios->chassis.manufacturer ?: MAKER);
	put(builder, 1, OTHER);
	put_string(builder, smbios->chassis.version);
	put_string(builder, smbios->chassis.serial);
	put_string(builder, smbios->chassis.asset);
	put(builder, 1, STATE_SAFE); /* at boot */
	put(builder, 1, STATE_SAFE); /* of the power supply */
	put(builder, 1, STATE_SAFE); /* thermal */
	put(builder, 1, UNKNOWN);    /* security */
	put(builder, 8, 0);	     /* the OEM's word, height, cords and contained elements */
	put_string(builder, smbios->chassis.sku);
	end(builder);
}

static void put_processor(struct builder *builder, uint32_t cpus)
{
	begin(builder, TYPE_PROCESSOR);
	put_string(builder, "CPU 0");
	put(builder, 1, CENTRAL_PROCESSOR);
	put(builder, 1, OTHER); /* family */
	put_string(builder, MAKER);
	put(builder, 8, 0); /* ID */
	put(builder, 8, 0); /* version, voltage and clocks */
	put(builder, 1, POPULATED_AND_ENABLED);
	put(builder, 1, OTHER); /* socket */
	for (uint32_t level = 1; level <= 3; level++)
		put(builder, 2, NO_HANDLE); /* a cache */
	put(builder, 3, 0);		    /* serial, asset and part numbers */
	put(builder, 1, cpus);		    /* cores */
	put(builder, 1, cpus);		    /* enabled cores */
	put(builder, 1, cpus);		    /* threads */
	put(builder, 2, UNKNOWN);	    /* characteristics */
	put(builder, 2, OTHER);		    /* family again */
	end(builder);
}

static void put_oem_strings(struct builder *builder, const GPtrArray *strings)
{
	if (!strings || !strings->len)
		return;
	begin(builder, TYPE_OEM_STRINGS);
	for (guint i = 0; i < strings->len; i++)
		add_string(builder, strings->pdata[i]);
	put(builder, 1, builder->string_count);
	end(builder);
}

static void put_memory(struct builder *builder, uint64_t size)
{
	const uint64_t mebibytes = size / MIB;

	begin(builder, TYPE_MEMORY_ARRAY);
	put(builder, 1, OTHER); /* location */
	put(builder, 1, USED_AS_SYSTEM_MEMORY);
	put(builder, 1, NO_ERROR_CORRECTION);
	put(builder, 4, MIN(size / KIB, SEE_EXTENDED_CAPACITY));
	put(builder, 2, NO_ERROR_HANDLE);
	put(builder, 2, 1); /* devices */
	put(builder, 8, size / KIB < SEE_EXTENDED_CAPACITY ? 0 : size);
	end(builder);

	begin(builder, TYPE_MEMORY_DEVICE);
	put(builder, 2, handle_of(TYPE_MEMORY_ARRAY));
	put(builder, 2, NO_ERROR_HANDLE);
	put(builder, 4, UINT32_MAX); /* its widths are unknown */
	put(builder, 2, MIN(mebibytes, SEE_EXTENDED_SIZE));
	put(builder, 1, FORM_DIMM);
	put(builder, 1, 0); /* set */
	put_string(builder, "DIMM 0");
	put_string(builder, NULL); /* bank */
	put(builder, 1, KIND_RAM);
	put(builder, 2, 1 << OTHER); /* detail */
	put(builder, 2, 0);	     /* speed */
	put_string(builder, MAKER);
	put(builder, 4, 0); /* serial, asset and part numbers, and rank */
	put(builder, 4, mebibytes < SEE_EXTENDED_SIZE ? 0 : mebibytes);
	put(builder, 8, 0); /* speed and voltages */
	end(builder);
}

GByteArray *smbios_make_tables(const struct smbios *smbios, uint32_t cpus, uint64_t memory_size,
			       GError **error)
{
	g_autoptr(GByteArray) tables = g_byte_array_new();
	g_autoptr(GByteArray) strings = g_byte_array_new();
	struct builder builder = { .tables = tables, .strings = strings };

	if (smbios->uuid && !g_uuid_string_is_valid(smbios->uuid)) {
		(void)fail_usage(
			error,
			"'%s' is not a UUID; write it like 5f0c1e2a-7b3d-4c8e-9a41-d2e6f8a0b3c7",
			smbios->uuid);
		return NULL;
	}
	put_bios(&builder, smbios);
	put_system(&builder, smbios);
	put_baseboard(&builder, smbios);
	put_chassis(&builder, smbios);
	put_processor(&builder, cpus);
	put_oem_strings(&builder, smbios->oem_strings);
	put_memory(&builder, memory_size);
	begin(&builder, TYPE_BOOT);
	put(&builder, 7, 0); /* no errors */
	end(&builder);
	begin(&builder, TYPE_END);
	end(&builder);
	if (tables->len <= SMBIOS_MAX_SIZE &&
	    (!smbios->oem_strings || smbios->oem_strings->len <= UINT8_MAX))
		return g_steal_pointer(&tables);
	(void)fail_usage(
		error,
		"SMBIOS holds at most %d bytes and %d OEM strings; give fewer or shorter strings",
		SMBIOS_MAX_SIZE, UINT8_MAX);
	return NULL;
}

struct smbios_anchor smbios_make_anchor(const GByteArray *tables, uint64_t address)
{
	struct smbios_anchor anchor = {
		{ '_', 'S', 'M', '3', '_' }, .length = sizeof(anchor), .major = 3, .revision = 1,
		.tables_size = tables->len,  .tables_address = address
	};
	uint8_t sum = 0;

	for (size_t i = 0; i < sizeof(anchor); i++)
		sum -= ((const uint8_t *)&anchor)[i];
	anchor.checksum = sum;
	return anchor;
}
