/* SPDX-License-Identifier: MIT */
/* For boards: the devices that every machine with firmware has. */
#ifndef VMM_BOOT_FIRMWARE_DEVICES_H
#define VMM_BOOT_FIRMWARE_DEVICES_H

#include "vmm/machine.h"

/* Maps the firmware's code, and its variables if it has any. */
bool firmware_add_flash(struct machine *machine, uint64_t code_address, uint64_t variables_address,
			struct flash_geometry geometry, GError **error);

/* Gives fw_cfg the SMBIOS tables and the boot order. It follows attachments_plug(). */
bool firmware_describe_machine(const struct machine *machine, struct device *fw_cfg,
			       GError **error);

#endif
