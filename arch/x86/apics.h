/* SPDX-License-Identifier: MIT */
/* The board's local APICs and I/O APIC, for an engine that has none of its own. */
#ifndef ARCH_X86_APICS_H
#define ARCH_X86_APICS_H

#include "arch/x86/lapic.h"
#include "vmm/machine.h"

struct x86_apics {
	struct device window; /* in which each vCPU sees its own APIC */
	struct machine *machine;
	struct device *ioapic;
	struct device *pic; /* NULL without firmware */
	struct apic_bus bus;
	struct lapic lapics[];
};

/* The machine owns the result. */
struct x86_apics *x86_add_apics(struct machine *machine);
/* Drives an input of the I/O APIC, and of the PIC if there is one. It takes the x86_apics. */
void x86_apics_set_input(void *opaque, uint32_t number, bool level);

#endif
