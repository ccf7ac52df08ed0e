/* SPDX-License-Identifier: MIT */
/* The local APIC, in xAPIC and x2APIC mode, as a state machine. Its timer ticks once a nanosecond.
 */
#ifndef ARCH_X86_LAPIC_H
#define ARCH_X86_LAPIC_H

#include "devices/state.h"

#define LAPIC_SIZE 0x1000

enum lapic_lvt {
	LVT_TIMER,
	LVT_THERMAL,
	LVT_PERFORMANCE,
	LVT_LINT0,
	LVT_LINT1,
	LVT_ERROR,
	LVT_COUNT
};

/* An interrupt on its way to APICs: the low half of an ICR or a redirection entry, and for whom. */
struct apic_message {
	uint32_t command;
	uint32_t destination;
};

#define APIC_LOGICAL	     (1U << 11)
#define APIC_LEVEL_TRIGGERED (1U << 15)

struct apic_bus {
	struct lapic *lapics;
	uint32_t count;
	void (*end_of_interrupt)(void *opaque, uint8_t vector); /* a level-triggered one */
	void *opaque;
	/* While this is set, messages are only posted, and it wakes the APIC's own thread. */
	void (*posted)(void *owner, uint32_t index);
	void *owner;
};

/* What has been sent to an APIC, in the order in which it is taken. */
struct posted_messages {
	bool init, startup, nmi;
	uint8_t startup_vector;
	uint32_t vectors[8], level_triggered[8];
};

struct lapic {
	uint64_t base;
	uint32_t id, ldr, dfr, svr, tpr;
	uint32_t irr[8], isr[8], tmr[8];
	uint32_t lvt[LVT_COUNT];
	uint32_t icr_low, icr_high;
	uint32_t timer_initial, timer_divide;
	uint64_t timer_due; /* 0 while the timer is stopped */

	/* For the vCPU to take. */
	bool nmi_pending;
	bool awaits_sipi;
	bool sipi_pending;
	uint8_t sipi_vector;

	struct posted_messages posted;
};

void lapic_reset(struct lapic *lapic, uint32_t id);
/* A state_transfer for a struct lapic. */
void lapic_transfer(void *opaque, struct state_stream *stream);
void apic_bus_send(const struct apic_bus *bus, struct apic_message message);
void lapic_take_posted(struct lapic *lapic);

/* By the register's offset in xAPIC mode. False if the access would fault in x2APIC mode. */
bool lapic_read(const struct lapic *lapic, uint32_t offset, uint64_t now, uint64_t *value);
bool lapic_write(const struct apic_bus *bus, struct lapic *lapic, uint32_t offset, uint64_t now,
		 uint64_t value);
bool lapic_set_base(struct lapic *lapic, uint64_t base);
/* Where its registers are in memory, or UINT64_MAX while they are not. */
uint64_t lapic_address(const struct lapic *lapic);
bool lapic_is_enabled(const struct lapic *lapic);
bool lapic_is_x2apic(const struct lapic *lapic);
uint64_t lapic_get_deadline(const struct lapic *lapic);
void lapic_set_deadline(struct lapic *lapic, uint64_t deadline);

/* Fires the timer if it is due. Returns when it next is, or UINT64_MAX. */
uint64_t lapic_run_timer(struct lapic *lapic, uint64_t now);
/* An Intel PMI sets LVTPC's mask bit; an AMD one does not. */
void lapic_raise_pmi(struct lapic *lapic, bool sets_mask);

/* Whether the PIC's interrupts get through to the CPU. */
bool lapic_accepts_extint(const struct lapic *lapic);
bool lapic_has_interrupt(const struct lapic *lapic);
uint8_t lapic_acknowledge(struct lapic *lapic);

#endif
