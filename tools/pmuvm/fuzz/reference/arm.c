/* SPDX-License-Identifier: MIT */
/* The naive PMUv3, after docs/arm.md. */
#include "tools/pmuvm/fuzz/reference/reference.h"

#define CYCLE_COUNTER 31
#define SW_INCR	      0x00
#define CPU_CYCLES    0x11
#define CHAIN	      0x1e

/* Bit numbers */
enum {
	PMCR_E,
	PMCR_P,
	PMCR_C,
	PMCR_D,
	PMCR_LC = 6,
	PMCR_LP,
	PMCR_N = 11
};
enum {
	USER_EN,
	USER_SW,
	USER_CR,
	USER_ER
};
enum {
	NOT_EL0 = 30,
	NOT_EL1
};

/* Counting */

static bool may_count(const struct reference *ref, unsigned int i)
{
	return bit(ref->pmcr, PMCR_E) && bit(ref->enable, i) &&
	       !bit(ref->selector[i], ref->mode == VPMU_MODE_USER ? NOT_EL0 : NOT_EL1);
}

static uint64_t code_of(const struct reference *ref, unsigned int i)
{
	return ref->selector[i] & 0xffff;
}

struct reference_input reference_arm_input(const struct reference *ref, unsigned int counter)
{
	const uint64_t code = counter == CYCLE_COUNTER ? CPU_CYCLES : code_of(ref, counter);

	if (!bit(ref->pmcr, PMCR_E) || !bit(ref->enable, counter) || code == SW_INCR ||
	    code == CHAIN)
		return (struct reference_input){ 0 };

	const enum vpmu_event event = fuzz_event_of(ref->shape, code);

	return (struct reference_input){ .in_kernel = !bit(ref->selector[counter], NOT_EL1),
					 .in_user = !bit(ref->selector[counter], NOT_EL0),
					 .code = code,
					 .selected = event,
					 .counted = event,
					 .cancelling = FUZZ_NO_EVENT };
}

/* Returns how often the counter overflowed. */
static uint64_t add(struct reference *ref, unsigned int i, uint64_t n)
{
	const uint64_t before = ref->count[i];
	uint64_t overflows = (n >> 32) + (((before & UINT32_MAX) + (n & UINT32_MAX)) >> 32);

	if (bit(ref->pmcr, i == CYCLE_COUNTER ? PMCR_LC : PMCR_LP))
		overflows = before + n < before;
	ref->count[i] =
		(before + n) & ref->shape->bits[i == CYCLE_COUNTER ? ROLE_PMCCNTR : ROLE_COUNTER];
	if (overflows) {
		ref->statistics.overflows++;
		ref->status |= VPMU_BIT(i);
	}
	return overflows;
}

static void add_and_chain(struct reference *ref, unsigned int i, uint64_t n)
{
	const uint64_t overflows = add(ref, i, n);

	if (i % 2 == 0 && !bit(ref->pmcr, PMCR_LP) && code_of(ref, i + 1) == CHAIN &&
	    may_count(ref, i + 1))
		add(ref, i + 1, overflows);
}

static uint64_t divide_by_64(struct reference *ref, uint64_t n)
{
	const unsigned int held = ref->divider + n % 64;

	ref->divider = held % 64;
	return n / 64 + held / 64;
}

void reference_arm_events(struct reference *ref, enum vpmu_event event, uint64_t n)
{
	for (uint64_t enabled = ref->enable; enabled;) {
		const unsigned int i = vpmu_take_bit(&enabled);
		const struct reference_input input = reference_arm_input(ref, i);
		const bool divided =
			i == CYCLE_COUNTER && bit(ref->pmcr, PMCR_D) && !bit(ref->pmcr, PMCR_LC);

		if (!reference_counts_now(ref, input) || input.counted != event)
			continue;
		ref->statistics.totals[event] += n;
		add_and_chain(ref, i, divided ? divide_by_64(ref, n) : n);
	}
}

/* Who may make an access */

static bool exists(const struct reference *ref, const struct reference_access *access)
{
	const struct fuzz_shape *shape = ref->shape;

	switch (access->role) {
	case ROLE_COUNTER:
	case ROLE_SELECTOR:
		return access->index < shape->counters;
	case ROLE_PMSWINC:
		return access->write;
	case ROLE_PMCEID:
		return !access->write;
	case ROLE_PMCEID_HIGH:
		return !access->write && shape->version >= 1;
	case ROLE_PMMIR:
		return !access->write && shape->version >= 4;
	default:
		return true;
	}
}

static enum vpmu_access at_el0(const struct reference *ref, const struct reference_access *access)
{
	unsigned int other_enable = USER_EN;

	switch (access->role) {
	case ROLE_PMINTENSET:
	case ROLE_PMINTENCLR:
	case ROLE_PMMIR:
		return VPMU_ACCESS_FAULT;
	case ROLE_PMUSERENR:
		return access->write ? VPMU_ACCESS_FAULT : VPMU_ACCESS_OK;
	case ROLE_PMSWINC:
		other_enable = USER_SW;
		break;
	case ROLE_PMSELR:
		other_enable = USER_ER;
		break;
	case ROLE_COUNTER:
		other_enable = access->write ? USER_EN : USER_ER;
		break;
	case ROLE_PMCCNTR:
		other_enable = access->write ? USER_EN : USER_CR;
		break;
	default:
		break;
	}
	return bit(ref->pmuserenr, USER_EN) || bit(ref->pmuserenr, other_enable) ? VPMU_ACCESS_OK :
										   VPMU_ACCESS_TRAP;
}

/* Registers */

static void access_counter(struct reference *ref, unsigned int i, struct reference_access *access)
{
	if (access->write && access->old_view)
		access->value = (uint32_t)access->value | (ref->count[i] >> 32 << 32);
	if (access->write && i == CYCLE_COUNTER)
		ref->divider = 0;
	load_or_store(&ref->count[i], access, ref->shape->bits[access->role]);
	if (access->old_view)
		access->value = (uint32_t)access->value;
}

static void access_pmcr(struct reference *ref, struct reference_access *access)
{
	if (!access->write) {
		access->value = ref->pmcr | ref->shape->counters << PMCR_N;
		return;
	}
	ref->pmcr = access->value & ref->shape->bits[ROLE_PMCR] & 0xf9;
	for (unsigned int i = 0; i <= CYCLE_COUNTER; i++)
		if (bit(access->value, i == CYCLE_COUNTER ? PMCR_C : PMCR_P))
			ref->count[i] = 0;
	if (bit(access->value, PMCR_C))
		ref->divider = 0;
}

static void set_or_clear(uint64_t *reg, struct reference_access *access, uint64_t bits, bool set)
{
	access->value = set ? *reg | access->value : *reg & ~access->value;
	load_or_store(reg, access, bits);
}

static void software_increment(struct reference *ref, uint64_t counters)
{
	for (unsigned int i = 0; i < ref->shape->counters; i++)
		if (bit(counters, i) && code_of(ref, i) == SW_INCR && may_count(ref, i))
			add_and_chain(ref, i, 1);
}

static uint64_t common_events(const struct fuzz_shape *shape, unsigned int first)
{
	uint64_t bits = 0;

	for (unsigned int code = first; code < first + 32; code++)
		if (code == SW_INCR || code == CHAIN || fuzz_event_of(shape, code) != FUZZ_NO_EVENT)
			bits |= VPMU_BIT(code - first);
	return bits;
}

static void perform(struct reference *ref, struct reference_access *access)
{
	const enum fuzz_role role = access->role;
	const uint64_t bits = ref->shape->bits[role];

	switch (role) {
	case ROLE_COUNTER:
	case ROLE_PMCCNTR:
		access_counter(ref, role == ROLE_COUNTER ? access->index : CYCLE_COUNTER, access);
		break;
	case ROLE_SELECTOR:
		load_or_store(&ref->selector[access->index], access, bits);
		break;
	case ROLE_PMCCFILTR:
		load_or_store(&ref->selector[CYCLE_COUNTER], access, bits);
		break;
	case ROLE_PMCR:
		access_pmcr(ref, access);
		break;
	case ROLE_ENABLE:
	case ROLE_DISABLE:
		set_or_clear(&ref->enable, access, bits, role == ROLE_ENABLE);
		break;
	case ROLE_STATUS_SET:
	case ROLE_STATUS_CLEAR:
		set_or_clear(&ref->status, access, bits, role == ROLE_STATUS_SET);
		break;
	case ROLE_PMINTENSET:
	case ROLE_PMINTENCLR:
		set_or_clear(&ref->pminten, access, bits, role == ROLE_PMINTENSET);
		break;
	case ROLE_PMSWINC:
		software_increment(ref, access->value);
		break;
	case ROLE_PMSELR:
		load_or_store(&ref->pmselr, access, bits);
		break;
	case ROLE_PMUSERENR:
		load_or_store(&ref->pmuserenr, access, bits);
		break;
	case ROLE_PMCEID:
		access->value = common_events(ref->shape, 32 * access->index);
		break;
	default:
		access->value = 0;
		break;
	}
}

enum vpmu_access reference_arm_access(struct reference *ref, struct reference_access *access)
{
	enum vpmu_access outcome = VPMU_ACCESS_OK;

	if (access->role == ROLE_PMXEVTYPER && ref->pmselr == CYCLE_COUNTER) {
		access->role = ROLE_PMCCFILTR;
	} else if (access->role == ROLE_PMXEVTYPER || access->role == ROLE_PMXEVCNTR) {
		access->role = access->role == ROLE_PMXEVTYPER ? ROLE_SELECTOR : ROLE_COUNTER;
		access->index = (unsigned int)ref->pmselr;
	}
	if (!exists(ref, access))
		return VPMU_ACCESS_FAULT;
	if (ref->mode == VPMU_MODE_USER)
		outcome = at_el0(ref, access);
	if (outcome == VPMU_ACCESS_OK)
		perform(ref, access);
	return outcome;
}
