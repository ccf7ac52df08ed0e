/* SPDX-License-Identifier: MIT */
/* The calling CPU's local APIC, in either mode. */
#ifndef GUEST_X86_APIC_H
#define GUEST_X86_APIC_H

#include "tests/guests/runtime/guest.h"

#define APIC_EOI   0x0b0
#define APIC_LVTPC 0x340

#define APIC_DM_NMI	0x400
#define APIC_DM_INIT	0x500
#define APIC_DM_STARTUP 0x600
#define APIC_LVT_MASKED 0x10000

/* Enables it in xAPIC mode, with the 8259s masked. */
void apic_init(void);
void apic_enter_x2apic(void);

void apic_write(uint32_t reg, uint32_t value);
void apic_send_ipi(uint32_t apic_id, uint32_t command);

#endif
