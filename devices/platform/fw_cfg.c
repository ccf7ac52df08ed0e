/* SPDX-License-Identifier: MIT */
#include "devices/platform/fw_cfg.h"

#include <glib.h>
#include <string.h>

#define PORT_SELECTOR 0
#define PORT_DMA      4
#define MMIO_SELECTOR 8
#define MMIO_DMA      16

#define MAX_ITEMS     64
#define MAX_ITEM_SIZE (1U << 20)

struct item {
	uint16_t key;
	GByteArray *bytes;
};

struct fw_cfg {
	struct device device;
	struct dma dma; /* all NULL if it has none */
	struct item items[MAX_ITEMS];
	uint32_t item_count;

	uint16_t selected;
	uint32_t position;
	uint32_t dma_address_high;
};

static struct fw_cfg *to_fw_cfg(struct device *device)
{
	return container_of(device, struct fw_cfg, device);
}

static GByteArray *find_item(const struct fw_cfg *fw_cfg, uint16_t key)
{
	for (uint32_t i = 0; i < fw_cfg->item_count; i++)
		if (fw_cfg->items[i].key == key)
			return fw_cfg->items[i].bytes;
	return NULL;
}

static void add_item(struct fw_cfg *fw_cfg, uint16_t key, const void *data, size_t size)
{
	g_assert(fw_cfg->item_count < MAX_ITEMS && size <= MAX_ITEM_SIZE);
	fw_cfg->items[fw_cfg->item_count++] =
		(struct item){ key, g_byte_array_append(g_byte_array_new(), data, (guint)size) };
}

void fw_cfg_add_number(struct device *device, uint16_t key, uint64_t value)
{
	add_item(to_fw_cfg(device), key, &value, sizeof(value));
}

void fw_cfg_add_file(struct device *device, const char *name, const void *data, size_t size)
{
	struct fw_cfg *fw_cfg = to_fw_cfg(device);
	GByteArray *directory = find_item(fw_cfg, FW_CFG_FILE_DIR);
	const uint32_t index = directory->len / sizeof(struct fw_cfg_file);
	const uint16_t key = (uint16_t)(FW_CFG_FILE_FIRST + index);
	const uint32_t count = GUINT32_TO_BE(index + 1);
	struct fw_cfg_file file = { .size = GUINT32_TO_BE((uint32_t)size),
				    .select = GUINT16_TO_BE(key) };

	g_strlcpy(file.name, name, sizeof(file.name));
	memcpy(directory->data, &count, sizeof(count));
	g_byte_array_append(directory, (const uint8_t *)&file, sizeof(file));
	add_item(fw_cfg, key, data, size);
}

static void select_item(struct fw_cfg *fw_cfg, uint16_t key)
{
	fw_cfg->selected = key;
	fw_cfg->position = 0;
}

/* Zeros follow an item's end. With no target, the bytes are skipped. */
static void take(struct fw_cfg *fw_cfg, void *target, uint32_t size)
{
	const GByteArray *item = find_item(fw_cfg, fw_cfg->selected);
	const uint32_t present =
		item && fw_cfg->position < item->len ? MIN(size, item->len - fw_cfg->position) : 0;

	if (target && present)
		memcpy(target, item->data + fw_cfg->position, present);
	if (target)
		memset((uint8_t *)target + present, 0, size - present);
	fw_cfg->position += present;
}

static bool serve_dma(struct fw_cfg *fw_cfg, const struct fw_cfg_dma_access *request)
{
	const struct dma *dma = &fw_cfg->dma;
	const uint32_t control = GUINT32_FROM_BE(request->control);
	const uint32_t length = GUINT32_FROM_BE(request->length);
	const uint64_t address = GUINT64_FROM_BE(request->address);

	if (control & FW_CFG_DMA_CTL_SELECT)
		select_item(fw_cfg, (uint16_t)(control >> 16));
	if (control & FW_CFG_DMA_CTL_READ && length) {
		void *target = dma->map(dma->machine, address, length);

		if (!target)
			return false;
		take(fw_cfg, target, length);
		dma->written(dma->machine, address, length);
	} else if (control & FW_CFG_DMA_CTL_WRITE) {
		return false;
	} else if (control & FW_CFG_DMA_CTL_SKIP) {
		take(fw_cfg, NULL, length);
	}
	return true;
}

static void run_dma(struct fw_cfg *fw_cfg, uint64_t address)
{
	const struct dma *dma = &fw_cfg->dma;
	struct fw_cfg_dma_access request;
	void *in_ram = dma->map ? dma->map(dma->machine, address, sizeof(request)) : NULL;

	fw_cfg->dma_address_high = 0;
	if (!in_ram)
		return;
	memcpy(&request, in_ram, sizeof(request));

	const uint32_t result =
		serve_dma(fw_cfg, &request) ? 0 : GUINT32_TO_BE(FW_CFG_DMA_CTL_ERROR);

	memcpy(in_ram, &result, sizeof(result));
	dma->written(dma->machine, address, sizeof(result));
}

/* The register is big-endian, and the write of its low half starts the request. */
static void write_dma_address(struct fw_cfg *fw_cfg, uint64_t offset, uint32_t size, uint64_t value)
{
	const uint32_t half = GUINT32_FROM_BE((uint32_t)value);

	if (size == sizeof(uint64_t) && !offset)
		run_dma(fw_cfg, GUINT64_FROM_BE(value));
	else if (size == sizeof(half) && !offset)
		fw_cfg->dma_address_high = half;
	else if (size == sizeof(half) && offset == sizeof(half))
		run_dma(fw_cfg, (uint64_t)fw_cfg->dma_address_high << 32 | half);
}

static uint64_t read_dma_signature(uint64_t offset)
{
	return GUINT64_TO_BE(FW_CFG_DMA_SIGNATURE) >> offset * 8;
}

static uint64_t read_data(struct device *device, uint32_t size)
{
	uint64_t value = 0;

	take(to_fw_cfg(device), &value, size);
	return value;
}

static uint64_t ports_read(struct device *device, uint64_t offset, uint32_t size)
{
	return offset < PORT_DMA ? read_data(device, 1) : read_dma_signature(offset - PORT_DMA);
}

static void ports_write(struct device *device, uint64_t offset, uint32_t size, uint64_t value)
{
	if (offset == PORT_SELECTOR)
		select_item(to_fw_cfg(device), (uint16_t)value);
	else if (offset >= PORT_DMA)
		write_dma_address(to_fw_cfg(device), offset - PORT_DMA, size, value);
}

static uint64_t mmio_read(struct device *device, uint64_t offset, uint32_t size)
{
	if (offset >= MMIO_DMA)
		return read_dma_signature(offset - MMIO_DMA);
	return offset < MMIO_SELECTOR ? read_data(device, size) : 0;
}

static void mmio_write(struct device *device, uint64_t offset, uint32_t size, uint64_t value)
{
	if (offset == MMIO_SELECTOR)
		select_item(to_fw_cfg(device), GUINT16_FROM_BE((uint16_t)value));
	else if (offset >= MMIO_DMA)
		write_dma_address(to_fw_cfg(device), offset - MMIO_DMA, size, value);
}

static void reset(struct device *device)
{
	select_item(to_fw_cfg(device), FW_CFG_INVALID);
	to_fw_cfg(device)->dma_address_high = 0;
}

static void drop_items(struct device *device)
{
	struct fw_cfg *fw_cfg = to_fw_cfg(device);

	while (fw_cfg->item_count)
		g_byte_array_unref(fw_cfg->items[--fw_cfg->item_count].bytes);
}

/* Version 1 holds only what is left of the selected number, which gets a key of its own. */
static void load_version_1(struct fw_cfg *fw_cfg, struct state_stream *stream)
{
	uint64_t unread = 0;

	state_field(stream, unread);
	if (unread &&
	    state_require(stream, fw_cfg->item_count < MAX_ITEMS, "too many fw_cfg items")) {
		fw_cfg_add_number(&fw_cfg->device, FW_CFG_INVALID - 1, unread);
		select_item(fw_cfg, FW_CFG_INVALID - 1);
	}
}

/* The items are state too: firmware may be halfway through them, and reads them at each boot. */
static void transfer(struct device *device, struct state_stream *stream)
{
	struct fw_cfg *fw_cfg = to_fw_cfg(device);
	uint32_t count = fw_cfg->item_count;

	if (stream->version == 1)
		return load_version_1(fw_cfg, stream);
	state_field(stream, fw_cfg->selected);
	state_field(stream, fw_cfg->position);
	state_field(stream, fw_cfg->dma_address_high);
	state_field(stream, count);
	if (!state_require(stream, count <= MAX_ITEMS, "too many fw_cfg items"))
		return;
	if (stream->loading)
		drop_items(device);
	for (uint32_t i = 0; i < count && !stream->problem; i++) {
		if (stream->loading)
			add_item(fw_cfg, FW_CFG_INVALID, NULL, 0);

		struct item *item = &fw_cfg->items[i];
		uint32_t size = item->bytes->len;

		state_field(stream, item->key);
		state_field(stream, size);
		if (state_require(stream, size <= MAX_ITEM_SIZE, "an oversized fw_cfg item") &&
		    size)
			state_bytes(stream, g_byte_array_set_size(item->bytes, size)->data, size);
	}
}

static struct device *fw_cfg_new(const struct device_ops *ops, const struct dma *dma)
{
	struct fw_cfg *fw_cfg = g_new0(struct fw_cfg, 1);

	fw_cfg->device.ops = ops;
	fw_cfg->dma = dma ? *dma : (struct dma){ 0 };
	add_item(fw_cfg, FW_CFG_SIGNATURE, "QEMU", FW_CFG_SIG_SIZE);
	add_item(fw_cfg, FW_CFG_FILE_DIR, &(uint32_t){ 0 }, sizeof(uint32_t));
	fw_cfg_add_number(&fw_cfg->device, FW_CFG_ID,
			  FW_CFG_VERSION | (dma ? FW_CFG_VERSION_DMA : 0));
	return &fw_cfg->device;
}

#define SHARED_OPS                                                                       \
	.reset = reset, .transfer = transfer, .section = "fw-cfg", .section_version = 2, \
	.destroy = drop_items

struct device *fw_cfg_ports_new(const struct dma *dma)
{
	static const struct device_ops ops = { .read = ports_read,
					       .write = ports_write,
					       SHARED_OPS };

	return fw_cfg_new(&ops, dma);
}

struct device *fw_cfg_mmio_new(const struct dma *dma)
{
	static const struct device_ops ops = { .read = mmio_read, .write = mmio_write, SHARED_OPS };

	return fw_cfg_new(&ops, dma);
}
