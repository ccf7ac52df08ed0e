/* SPDX-License-Identifier: MIT */
/* What the x86 board has only when it boots firmware: the flash, a chipset, and the legacy devices.
 */
#ifndef ARCH_X86_PC_H
#define ARCH_X86_PC_H

#include "arch/x86/board.h"
#include "devices/pci.h"

extern const struct firmware_package x86_firmware_packages[];

/* Firmware places BARs from here up to the I/O APIC. */
uint32_t x86_pc_window_base(const struct machine *machine);

/* Follows the rest of the board. */
bool x86_pc_create(struct machine *machine, struct pci_bus *pci, struct device *fw_cfg,
		   GError **error);
void x86_pc_load(const struct machine *machine);

/* For an engine without an irqchip, on its thread: fires what is due, and returns when the next is.
 */
uint64_t x86_pc_run_timers(const struct machine *machine, uint64_t now);

#endif
