/* SPDX-License-Identifier: MIT */
/* The ACPI tables: the only way in which a cloud kernel finds its APICs. */
#ifndef ARCH_X86_ACPI_H
#define ARCH_X86_ACPI_H

#include "vmm/memory.h"

void x86_write_acpi_tables(const struct guest_memory *memory, uint32_t cpus);

#endif
