/* SPDX-License-Identifier: MIT */
/* QEMU's firmware configuration device: numbered items and named files, which a guest only reads.
 */
#ifndef DEVICES_PLATFORM_FW_CFG_H
#define DEVICES_PLATFORM_FW_CFG_H

#include <linux/qemu_fw_cfg.h>

#include "devices/device.h"

#define FW_CFG_PORTS_SIZE     2
#define FW_CFG_DMA_PORTS_SIZE 12
#define FW_CFG_MMIO_SIZE      0x18

/* Each has the signature, the ID and an empty directory. Without DMA, the ports are the first two.
 */
struct device *fw_cfg_ports_new(const struct dma *dma);
struct device *fw_cfg_mmio_new(const struct dma *dma);

/* They copy the data. A number is little-endian, and a name shorter than FW_CFG_MAX_FILE_PATH. */
void fw_cfg_add_number(struct device *device, uint16_t key, uint64_t value);
void fw_cfg_add_file(struct device *device, const char *name, const void *data, size_t size);

#endif
