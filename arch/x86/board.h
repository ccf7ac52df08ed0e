/* SPDX-License-Identifier: MIT */
/* A PC with APICs, ACPI and a serial port. It boots a kernel straight from RAM, or firmware. */
#ifndef ARCH_X86_BOARD_H
#define ARCH_X86_BOARD_H

#include "arch/x86/apics.h"

extern const struct board x86_board;

/* How the first vCPU starts: in protected or long mode, with flat segments from the boot GDT. */
struct x86_entry {
	uint64_t cr0, cr3, cr4, efer;
	uint64_t code_descriptor;
	uint64_t rip, rax, rbx, rsi;
};

#define BOOT_GDT_LIMIT (BOOT_DS + 7)

struct x86_board_data {
	struct x86_entry entry;
	struct x86_apics *apics;   /* NULL if the engine has its own */
	struct device *pit, *cmos; /* with firmware; the first as the APICs */
};

static inline const struct x86_entry *x86_entry_of(const struct machine *machine)
{
	return &((const struct x86_board_data *)machine->board_data)->entry;
}

static inline struct x86_apics *x86_apics_of(const struct machine *machine)
{
	return ((const struct x86_board_data *)machine->board_data)->apics;
}

/*
 * KVM's own PMU must be off for RDPMC to fault. KVM_PMU_CAP_DISABLE came in 5.18, but kvm-amd kept
 * its counters until 6.9.
 */
#define X86_KVM_OLDEST_HOST "Linux 5.18 or later on an Intel host, and 6.9 or later on an AMD one"

#endif
