/* SPDX-License-Identifier: MIT */
#include "arch/x86/lapic.h"

#include <glib.h>

#include "arch/x86/cpu.h"
#include "arch/x86/layout.h"

#define APIC_ID		   0x20
#define APIC_VERSION	   0x30
#define APIC_TPR	   0x80
#define APIC_PPR	   0xa0
#define APIC_EOI	   0xb0
#define APIC_LDR	   0xd0
#define APIC_DFR	   0xe0
#define APIC_SVR	   0xf0
#define APIC_ISR	   0x100
#define APIC_TMR	   0x180
#define APIC_IRR	   0x200
#define APIC_ESR	   0x280
#define APIC_ICR_LOW	   0x300
#define APIC_ICR_HIGH	   0x310
#define APIC_LVT	   0x320
#define APIC_TIMER_INITIAL 0x380
#define APIC_TIMER_CURRENT 0x390
#define APIC_TIMER_DIVIDE  0x3e0
#define APIC_SELF_IPI	   0x3f0
#define REGISTER_STRIDE	   0x10

#define BASE_BSP     (1U << 8)
#define BASE_X2APIC  (1U << 10)
#define BASE_ENABLED (1U << 11)
#define BASE_ADDRESS UINT64_C(0xfffffff000)
#define SVR_ENABLED  (1U << 8)
#define DFR_FLAT     0xf0000000
#define VERSION	     (0x14 | (LVT_COUNT - 1) << 16)

#define LVT_WRITABLE	   0x7a7ff
#define LVT_TIMER_MODE	   (3U << 17)
#define LVT_TIMER_PERIODIC (1U << 17)
#define LVT_TIMER_DEADLINE (2U << 17)

#define DELIVERY_LOWEST	 (1U << 8)
#define DELIVERY_INIT	 (5U << 8)
#define DELIVERY_STARTUP (6U << 8)
#define DELIVERY_EXTINT	 (7U << 8)
#define ICR_RESERVED	 0xfff32000
#define ICR_BUSY	 (1U << 12)
#define ICR_ASSERT	 (1U << 14)
#define ICR_SHORTHAND	 (3U << 18)
#define ICR_SELF	 (1U << 18)
#define ICR_OTHERS	 (3U << 18)

#define FIRST_LEGAL_VECTOR 16
#define PRIORITY_CLASS	   0xf0
#define XAPIC_ID_SHIFT	   24
#define XAPIC_BROADCAST	   0xff

static uint32_t highest_vector(const uint32_t vectors[8])
{
	for (uint32_t word = 8; word--;)
		if (vectors[word])
			return word * 32 + 31 - (uint32_t)__builtin_clz(vectors[word]);
	return 0;
}

static void put_vector(uint32_t vectors[8], uint32_t vector, bool set)
{
	vectors[vector / 32] =
		(vectors[vector / 32] & ~(1U << vector % 32)) | (uint32_t)set << vector % 32;
}

bool lapic_is_enabled(const struct lapic *lapic)
{
	return lapic->base & BASE_ENABLED;
}

bool lapic_is_x2apic(const struct lapic *lapic)
{
	return lapic->base & BASE_X2APIC;
}

uint64_t lapic_address(const struct lapic *lapic)
{
	return (lapic->base & (BASE_ENABLED | BASE_X2APIC)) == BASE_ENABLED ?
		       lapic->base & BASE_ADDRESS :
		       UINT64_MAX;
}

static uint32_t logical_id(const struct lapic *lapic)
{
	return lapic_is_x2apic(lapic) ? lapic->id / 16 << 16 | 1U << lapic->id % 16 : lapic->ldr;
}

static uint32_t processor_priority(const struct lapic *lapic)
{
	return MAX(lapic->tpr, highest_vector(lapic->isr) & PRIORITY_CLASS);
}

static void initialize(struct lapic *lapic)
{
	*lapic = (struct lapic){
		.base = lapic->base,
		.id = lapic->id,
		.dfr = UINT32_MAX,
		.svr = LVT_VECTOR,
		.awaits_sipi = !(lapic->base & BASE_BSP),
	};
	for (enum lapic_lvt lvt = 0; lvt < LVT_COUNT; lvt++)
		lapic->lvt[lvt] = LVT_MASKED;
}

void lapic_reset(struct lapic *lapic, uint32_t id)
{
	lapic->base = LAPIC_ADDRESS | BASE_ENABLED | (id ? 0 : BASE_BSP);
	lapic->id = id;
	initialize(lapic);
}

void lapic_transfer(void *opaque, struct state_stream *stream)
{
	struct lapic *lapic = opaque;

	state_field(stream, lapic->base);
	state_field(stream, lapic->id);
	state_field(stream, lapic->ldr);
	state_field(stream, lapic->dfr);
	state_field(stream, lapic->svr);
	state_field(stream, lapic->tpr);
	state_field(stream, lapic->irr);
	state_field(stream, lapic->isr);
	state_field(stream, lapic->tmr);
	state_field(stream, lapic->lvt);
	state_field(stream, lapic->icr_low);
	state_field(stream, lapic->icr_high);
	state_field(stream, lapic->timer_initial);
	state_field(stream, lapic->timer_divide);
	state_field(stream, lapic->timer_due);
	state_flag(stream, &lapic->nmi_pending);
	state_flag(stream, &lapic->awaits_sipi);
	state_flag(stream, &lapic->sipi_pending);
	state_field(stream, lapic->sipi_vector);
}

static void accept(struct lapic *lapic, uint32_t command)
{
	const uint8_t vector = command & LVT_VECTOR;

	if (!lapic_is_enabled(lapic))
		return;
	switch (command & LVT_DELIVERY) {
	case LVT_DELIVERY_FIXED:
	case DELIVERY_LOWEST:
		if (vector < FIRST_LEGAL_VECTOR || !(lapic->svr & SVR_ENABLED))
			break;
		put_vector(lapic->irr, vector, true);
		put_vector(lapic->tmr, vector, command & APIC_LEVEL_TRIGGERED);
		break;
	case LVT_DELIVERY_NMI:
		lapic->nmi_pending = !lapic->awaits_sipi;
		break;
	case DELIVERY_INIT:
		initialize(lapic);
		break;
	case DELIVERY_STARTUP:
		if (!lapic->awaits_sipi)
			break;
		lapic->awaits_sipi = false;
		lapic->sipi_pending = true;
		lapic->sipi_vector = vector;
		break;
	default:
		break;
	}
}

static void post(struct posted_messages *posted, uint32_t command)
{
	const uint8_t vector = command & LVT_VECTOR;

	switch (command & LVT_DELIVERY) {
	case LVT_DELIVERY_FIXED:
	case DELIVERY_LOWEST:
		put_vector(posted->vectors, vector, true);
		put_vector(posted->level_triggered, vector, command & APIC_LEVEL_TRIGGERED);
		break;
	case LVT_DELIVERY_NMI:
		posted->nmi = true;
		break;
	case DELIVERY_INIT:
		*posted = (struct posted_messages){ .init = true };
		break;
	case DELIVERY_STARTUP:
		posted->startup_vector = posted->startup ? posted->startup_vector : vector;
		posted->startup = true;
		break;
	default:
		break;
	}
}

void lapic_take_posted(struct lapic *lapic)
{
	struct posted_messages posted = lapic->posted;

	lapic->posted = (struct posted_messages){ 0 };
	if (posted.init)
		accept(lapic, DELIVERY_INIT);
	if (posted.startup)
		accept(lapic, DELIVERY_STARTUP | posted.startup_vector);
	if (posted.nmi)
		accept(lapic, LVT_DELIVERY_NMI);
	for (uint32_t vector; (vector = highest_vector(posted.vectors));) {
		const bool is_level = posted.level_triggered[vector / 32] >> vector % 32 & 1;

		accept(lapic, vector | (is_level ? APIC_LEVEL_TRIGGERED : 0));
		put_vector(posted.vectors, vector, false);
	}
}

static void deliver(const struct apic_bus *bus, struct lapic *lapic, uint32_t command)
{
	if (!bus->posted)
		return accept(lapic, command);
	post(&lapic->posted, command);
	bus->posted(bus->owner, (uint32_t)(lapic - bus->lapics));
}

static bool is_addressed(const struct lapic *lapic, struct apic_message message)
{
	const uint32_t wanted = message.destination;
	const uint32_t ldr = logical_id(lapic);

	if (wanted == UINT32_MAX || (wanted == XAPIC_BROADCAST && !lapic_is_x2apic(lapic)))
		return true;
	if (!(message.command & APIC_LOGICAL))
		return wanted == lapic->id;
	if (lapic_is_x2apic(lapic))
		return wanted >> 16 == ldr >> 16 && wanted & ldr & 0xffff;
	if ((lapic->dfr & DFR_FLAT) == DFR_FLAT)
		return wanted & ldr >> XAPIC_ID_SHIFT;
	return wanted >> 4 == ldr >> 28 && wanted & ldr >> XAPIC_ID_SHIFT & 0xf;
}

void apic_bus_send(const struct apic_bus *bus, struct apic_message message)
{
	for (uint32_t i = 0; i < bus->count; i++) {
		if (!is_addressed(&bus->lapics[i], message))
			continue;
		deliver(bus, &bus->lapics[i], message.command);
		if ((message.command & LVT_DELIVERY) == DELIVERY_LOWEST)
			return;
	}
}

static void send_ipi(const struct apic_bus *bus, struct lapic *sender)
{
	const uint32_t shorthand = sender->icr_low & ICR_SHORTHAND;
	const uint32_t command = sender->icr_low & ~APIC_LEVEL_TRIGGERED;
	const uint32_t destination =
		sender->icr_high >> (lapic_is_x2apic(sender) ? 0 : XAPIC_ID_SHIFT);

	if ((command & LVT_DELIVERY) == DELIVERY_INIT &&
	    (sender->icr_low & (APIC_LEVEL_TRIGGERED | ICR_ASSERT)) == APIC_LEVEL_TRIGGERED)
		return; /* a de-assertion */
	if (!shorthand)
		return apic_bus_send(bus, (struct apic_message){ command, destination });
	for (struct lapic *lapic = bus->lapics; lapic < bus->lapics + bus->count; lapic++)
		if (shorthand != (lapic == sender ? ICR_OTHERS : ICR_SELF))
			deliver(bus, lapic, command);
}

static void end_interrupt(const struct apic_bus *bus, struct lapic *lapic)
{
	const uint32_t vector = highest_vector(lapic->isr);

	put_vector(lapic->isr, vector, false);
	if (lapic->tmr[vector / 32] >> vector % 32 & 1)
		bus->end_of_interrupt(bus->opaque, (uint8_t)vector);
}

bool lapic_accepts_extint(const struct lapic *lapic)
{
	return !lapic_is_enabled(lapic) ||
	       (lapic->lvt[LVT_LINT0] & (LVT_MASKED | LVT_DELIVERY)) == DELIVERY_EXTINT;
}

bool lapic_has_interrupt(const struct lapic *lapic)
{
	const uint32_t requested = highest_vector(lapic->irr);

	return requested &&
	       (requested & PRIORITY_CLASS) > (processor_priority(lapic) & PRIORITY_CLASS);
}

uint8_t lapic_acknowledge(struct lapic *lapic)
{
	const uint32_t vector = highest_vector(lapic->irr);

	put_vector(lapic->irr, vector, false);
	put_vector(lapic->isr, vector, true);
	return (uint8_t)vector;
}

void lapic_raise_pmi(struct lapic *lapic, bool sets_mask)
{
	uint32_t *lvt = &lapic->lvt[LVT_PERFORMANCE];
	const uint32_t delivery = *lvt & (LVT_MASKED | LVT_DELIVERY);

	if (delivery != LVT_DELIVERY_FIXED && delivery != LVT_DELIVERY_NMI)
		return;
	accept(lapic, *lvt & (LVT_DELIVERY | LVT_VECTOR));
	if (sets_mask)
		*lvt |= LVT_MASKED;
}

static uint32_t timer_shift(const struct lapic *lapic)
{
	return ((lapic->timer_divide & 3) + (lapic->timer_divide >> 1 & 4) + 1) % 8;
}

static uint32_t timer_mode(const struct lapic *lapic)
{
	return lapic->lvt[LVT_TIMER] & LVT_TIMER_MODE;
}

static uint32_t timer_current(const struct lapic *lapic, uint64_t now)
{
	if (timer_mode(lapic) == LVT_TIMER_DEADLINE || lapic->timer_due <= now)
		return 0;
	return (uint32_t)((lapic->timer_due - now) >> timer_shift(lapic));
}

uint64_t lapic_run_timer(struct lapic *lapic, uint64_t now)
{
	if (lapic->timer_due && lapic->timer_due <= now) {
		const uint64_t period = (uint64_t)lapic->timer_initial << timer_shift(lapic);

		if (!(lapic->lvt[LVT_TIMER] & LVT_MASKED))
			accept(lapic, lapic->lvt[LVT_TIMER] & LVT_VECTOR);
		lapic->timer_due = timer_mode(lapic) == LVT_TIMER_PERIODIC && period ?
					   now + period - (now - lapic->timer_due) % period :
					   0;
	}
	return lapic->timer_due ?: UINT64_MAX;
}

uint64_t lapic_get_deadline(const struct lapic *lapic)
{
	return timer_mode(lapic) == LVT_TIMER_DEADLINE ? lapic->timer_due : 0;
}

void lapic_set_deadline(struct lapic *lapic, uint64_t deadline)
{
	if (timer_mode(lapic) == LVT_TIMER_DEADLINE)
		lapic->timer_due = deadline;
}

/* x2APIC mode is entered only from xAPIC mode, and left only by disabling. */
bool lapic_set_base(struct lapic *lapic, uint64_t base)
{
	const uint64_t mode = base & (BASE_ENABLED | BASE_X2APIC);

	if (base & ~(mode | BASE_BSP | BASE_ADDRESS) || mode == BASE_X2APIC ||
	    (mode == BASE_ENABLED && lapic_is_x2apic(lapic)) ||
	    (mode & BASE_X2APIC && !lapic_is_enabled(lapic)))
		return false;
	lapic->base = (base & BASE_ADDRESS) | mode | (lapic->base & BASE_BSP);
	if (!mode) {
		initialize(lapic);
		lapic->awaits_sipi = false;
	}
	return true;
}

static bool in_array(uint32_t offset, uint32_t first, uint32_t count, uint32_t *index)
{
	*index = (offset - first) / REGISTER_STRIDE;
	return *index < count;
}

bool lapic_read(const struct lapic *lapic, uint32_t offset, uint64_t now, uint64_t *value)
{
	const bool x2apic = lapic_is_x2apic(lapic);
	uint32_t index;

	*value = 0;
	if (in_array(offset, APIC_ISR, 8, &index))
		*value = lapic->isr[index];
	else if (in_array(offset, APIC_TMR, 8, &index))
		*value = lapic->tmr[index];
	else if (in_array(offset, APIC_IRR, 8, &index))
		*value = lapic->irr[index];
	else if (in_array(offset, APIC_LVT, LVT_COUNT, &index))
		*value = lapic->lvt[index];
	else if (offset == APIC_ID)
		*value = lapic->id << (x2apic ? 0 : XAPIC_ID_SHIFT);
	else if (offset == APIC_VERSION)
		*value = VERSION;
	else if (offset == APIC_TPR)
		*value = lapic->tpr;
	else if (offset == APIC_PPR)
		*value = processor_priority(lapic);
	else if (offset == APIC_LDR)
		*value = logical_id(lapic);
	else if (offset == APIC_DFR && !x2apic)
		*value = lapic->dfr;
	else if (offset == APIC_SVR)
		*value = lapic->svr;
	else if (offset == APIC_ICR_LOW)
		*value = lapic->icr_low | (x2apic ? (uint64_t)lapic->icr_high << 32 : 0);
	else if (offset == APIC_ICR_HIGH && !x2apic)
		*value = lapic->icr_high;
	else if (offset == APIC_TIMER_INITIAL)
		*value = lapic->timer_initial;
	else if (offset == APIC_TIMER_CURRENT)
		*value = timer_current(lapic, now);
	else if (offset == APIC_TIMER_DIVIDE)
		*value = lapic->timer_divide;
	else
		return offset == APIC_ESR;
	return true;
}

static void write_lvt(struct lapic *lapic, enum lapic_lvt lvt, uint32_t value)
{
	if (lvt == LVT_TIMER && (value ^ lapic->lvt[lvt]) & LVT_TIMER_DEADLINE)
		lapic->timer_due = 0;
	lapic->lvt[lvt] = (value & LVT_WRITABLE) | (lapic->svr & SVR_ENABLED ? 0 : LVT_MASKED);
}

static uint64_t x2apic_reserved_bits(uint32_t offset)
{
	switch (offset) {
	case APIC_ICR_LOW:
		return ICR_RESERVED;
	case APIC_EOI:
	case APIC_ESR:
		return UINT64_MAX;
	case APIC_TPR:
	case APIC_SELF_IPI:
		return ~(uint64_t)UINT8_MAX;
	default:
		return ~(uint64_t)UINT32_MAX;
	}
}

bool lapic_write(const struct apic_bus *bus, struct lapic *lapic, uint32_t offset, uint64_t now,
		 uint64_t value)
{
	const bool x2apic = lapic_is_x2apic(lapic);
	const uint32_t low = (uint32_t)value;
	uint32_t index;

	if (x2apic && value & x2apic_reserved_bits(offset))
		return false;
	if (in_array(offset, APIC_LVT, LVT_COUNT, &index)) {
		write_lvt(lapic, index, low);
	} else if (offset == APIC_EOI) {
		end_interrupt(bus, lapic);
	} else if (offset == APIC_TPR) {
		lapic->tpr = low & 0xff;
	} else if (offset == APIC_LDR && !x2apic) {
		lapic->ldr = low & 0xff000000;
	} else if (offset == APIC_DFR && !x2apic) {
		lapic->dfr = low | ~DFR_FLAT;
	} else if (offset == APIC_SVR) {
		lapic->svr = low & (SVR_ENABLED | LVT_VECTOR);
		for (enum lapic_lvt lvt = 0; lvt < LVT_COUNT; lvt++)
			write_lvt(lapic, lvt, lapic->lvt[lvt]);
	} else if (offset == APIC_ICR_LOW) {
		lapic->icr_low = low & ~ICR_BUSY;
		if (x2apic)
			lapic->icr_high = (uint32_t)(value >> 32);
		send_ipi(bus, lapic);
	} else if (offset == APIC_ICR_HIGH && !x2apic) {
		lapic->icr_high = low;
	} else if (offset == APIC_TIMER_INITIAL) {
		if (timer_mode(lapic) == LVT_TIMER_DEADLINE)
			return true;
		lapic->timer_initial = low;
		lapic->timer_due = low ? now + ((uint64_t)low << timer_shift(lapic)) : 0;
	} else if (offset == APIC_TIMER_DIVIDE) {
		lapic->timer_divide = low & 0xb;
	} else if (offset == APIC_SELF_IPI && x2apic) {
		accept(lapic, low & LVT_VECTOR);
	} else {
		return offset == APIC_ESR;
	}
	return true;
}
