/* SPDX-License-Identifier: MIT */
/* The ACPI tables: the only way in which a cloud kernel finds its APICs. */
#ifndef ARCH_X86_ACPI_H
#define ARCH_X86_ACPI_H

#include "devices/device.h"
#include "vmm/memory.h"

/* For a kernel that is booted directly. */
void x86_write_acpi_tables(const struct guest_memory *memory, uint32_t cpus);
/* For firmware, which places them itself. They also describe the legacy devices. */
void x86_offer_acpi_tables(struct device *fw_cfg, uint32_t cpus, uint32_t pci_window_base);

#endif
