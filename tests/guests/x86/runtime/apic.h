/* SPDX-License-Identifier: MIT */
/* The calling CPU's local APIC, in either mode. */
#ifndef GUEST_X86_APIC_H
#define GUEST_X86_APIC_H

#include "tests/guests/runtime/guest.h"

#define APIC_TPR	   0x080
#define APIC_EOI	   0x0b0
#define APIC_LDR	   0x0d0
#define APIC_ISR	   0x100
#define APIC_IRR	   0x200
#define APIC_LVT_TIMER	   0x320
#define APIC_LVTPC	   0x340
#define APIC_TIMER_INITIAL 0x380
#define APIC_TIMER_CURRENT 0x390
#define APIC_TIMER_DIVIDE  0x3e0

#define APIC_DM_NMI	0x400
#define APIC_DM_INIT	0x500
#define APIC_DM_STARTUP 0x600
#define APIC_LVT_MASKED 0x10000

#define APIC_LOGICAL   0x800
#define APIC_TO_SELF   0x40000
#define APIC_TO_OTHERS 0xc0000

#define APIC_TIMER_PERIODIC 0x20000
#define APIC_TIMER_DEADLINE 0x40000
#define APIC_DIVIDE_BY_1    0xb

/* Enables it in xAPIC mode, with the 8259s masked. */
void apic_init(void);
void apic_enter_x2apic(void);

uint32_t apic_read(uint32_t reg);
void apic_write(uint32_t reg, uint32_t value);
void apic_send_ipi(uint32_t apic_id, uint32_t command);

#endif
