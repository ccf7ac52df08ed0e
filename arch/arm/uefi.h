/* SPDX-License-Identifier: MIT */
/* What the arm64 board has only when it boots UEFI: flash and fw_cfg, where AAVMF expects them. */
#ifndef ARCH_ARM_UEFI_H
#define ARCH_ARM_UEFI_H

#include "vmm/boot/device_tree.h"

extern const struct firmware_package arm_firmware_packages[];

/* It follows virt_create(). */
bool arm_add_uefi_devices(struct machine *machine, GError **error);
void arm_describe_uefi_devices(const struct device_tree *tree, const struct firmware *firmware);

#endif
