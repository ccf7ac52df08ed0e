/* SPDX-License-Identifier: MIT */
/* A PC without firmware: APICs, ACPI, a serial port, and a kernel loaded straight into RAM. */
#ifndef ARCH_X86_BOARD_H
#define ARCH_X86_BOARD_H

#include "vmm/machine.h"

extern const struct board x86_board;

/* How the first vCPU starts: in protected or long mode, with flat segments from the boot GDT. */
struct x86_entry {
	uint64_t cr0, cr3, cr4, efer;
	uint64_t code_descriptor;
	uint64_t rip, rax, rbx, rsi;
};

#define BOOT_GDT_LIMIT (BOOT_DS + 7)

static inline const struct x86_entry *x86_entry_of(const struct machine *machine)
{
	return machine->board_data;
}

#endif
