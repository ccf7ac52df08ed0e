/* SPDX-License-Identifier: MIT */
/* The naive SBI PMU, after docs/riscv.md. */
#include "tools/pmuvm/fuzz/reference/reference.h"

#define CYCLE	0
#define INSTRET 2

/* Bit numbers */
enum {
	SKIP_MATCH,
	CLEAR_VALUE,
	AUTO_START,
	UINH = 5,
	SINH,
	SNAPSHOT = 1,
	LCOFIP = 13
};

enum {
	NOT_SUPPORTED = -2,
	INVALID_PARAM = -3,
	ALREADY_STARTED = -7,
	ALREADY_STOPPED = -8,
	NO_SHMEM = -9
};

enum kind {
	ABSENT,
	FIXED,
	HPM,
	FIRMWARE
};

static enum vpmu_event fixed_event(uint64_t i)
{
	return i == CYCLE ? VPMU_EVENT_CYCLES : VPMU_EVENT_INSTRUCTIONS;
}

static enum kind kind_of(const struct reference *ref, uint64_t i)
{
	if (i == CYCLE || i == INSTRET)
		return bit(ref->shape->events, fixed_event(i)) ? FIXED : ABSENT;
	if (i < FUZZ_FIRST_HPM || i >= fuzz_sbi_counters(ref->shape))
		return ABSENT;
	return i < FUZZ_FIRST_HPM + ref->shape->counters ? HPM : FIRMWARE;
}

static void set_bit(uint64_t *word, unsigned int n, bool on)
{
	*word = (*word & ~VPMU_BIT(n)) | (uint64_t)on << n;
}

static enum vpmu_event event_of(const struct reference *ref, const struct reference_config *config)
{
	if (config->event_idx != 0x20000)
		return fuzz_event_of(ref->shape, config->event_idx);
	if (config->data < VPMU_EVENT_COUNT && bit(ref->shape->events, (unsigned int)config->data))
		return (enum vpmu_event)config->data;
	return FUZZ_NO_EVENT;
}

/* Counting */

void reference_riscv_reset(struct reference *ref)
{
	for (unsigned int i = 0; i < FUZZ_FIRST_HPM; i++)
		set_bit(&ref->enable, i, kind_of(ref, i) == FIXED);
}

static bool may_count(const struct reference *ref, unsigned int i)
{
	return bit(ref->enable, i) &&
	       !bit(ref->config[i].flags, ref->mode == VPMU_MODE_USER ? UINH : SINH);
}

struct reference_input reference_riscv_input(const struct reference *ref, unsigned int counter)
{
	const struct reference_config *config = &ref->config[counter];

	if (!bit(ref->enable, counter) || kind_of(ref, counter) == FIRMWARE)
		return (struct reference_input){ 0 };

	const enum vpmu_event event =
		counter < FUZZ_FIRST_HPM ? fixed_event(counter) : event_of(ref, config);

	return (struct reference_input){ .in_kernel = !bit(config->flags, SINH),
					 .in_user = !bit(config->flags, UINH),
					 .code = event,
					 .selected = event,
					 .counted = event,
					 .cancelling = FUZZ_NO_EVENT };
}

void reference_riscv_events(struct reference *ref, enum vpmu_event event, uint64_t n)
{
	for (uint64_t enabled = ref->enable; enabled;) {
		const unsigned int i = vpmu_take_bit(&enabled);
		const struct reference_input input = reference_riscv_input(ref, i);

		if (!reference_counts_now(ref, input) || input.counted != event)
			continue;
		ref->statistics.totals[event] += n;
		ref->count[i] += n;
		if (ref->count[i] >= n)
			continue;
		ref->statistics.overflows++;
		if (i >= FUZZ_FIRST_HPM && !bit(ref->status, i)) {
			set_bit(&ref->status, i, true);
			set_bit(&ref->sip, LCOFIP, true);
		}
	}
}

void reference_riscv_firmware_event(struct reference *ref, uint32_t code)
{
	for (unsigned int i = 0; i < REFERENCE_SBI_COUNTERS; i++)
		if (kind_of(ref, i) == FIRMWARE && may_count(ref, i) &&
		    ref->config[i].event_idx == UINT64_C(0xf0000) + code)
			ref->count[i]++;
}

/* CSRs */

enum vpmu_access reference_riscv_access(struct reference *ref, struct reference_access *access)
{
	const bool user = ref->mode == VPMU_MODE_USER;

	if (access->role == ROLE_COUNTER || access->role == ROLE_CYCLE ||
	    access->role == ROLE_INSTRET) {
		unsigned int i = FUZZ_FIRST_HPM + access->index;

		if (access->role != ROLE_COUNTER)
			i = access->role == ROLE_CYCLE ? CYCLE : INSTRET;
		if (access->write || (kind_of(ref, i) != FIXED && kind_of(ref, i) != HPM) ||
		    (user && !bit(ref->scounteren, i)))
			return VPMU_ACCESS_FAULT;
		access->value = ref->count[i];
	} else if (user || (access->role == ROLE_STATUS && access->write)) {
		return VPMU_ACCESS_FAULT;
	} else if (access->role == ROLE_STATUS) {
		access->value = ref->status;
	} else {
		load_or_store(access->role == ROLE_SIP ? &ref->sip : &ref->scounteren, access,
			      ref->shape->bits[access->role]);
	}
	return VPMU_ACCESS_OK;
}

/* Calls */

/* Lists the set's counters, lowest first. Returns how many, or 0 for a bad set. */
static unsigned int list_set(const struct reference *ref, const uint64_t *arguments,
			     unsigned int *list)
{
	const uint64_t base = arguments[0];
	unsigned int length = 0;

	for (unsigned int n = 0; n < 64; n++) {
		if (!bit(arguments[1], n))
			continue;
		if (base + n < base || base + n >= fuzz_sbi_counters(ref->shape))
			return 0;
		if (kind_of(ref, base + n) != ABSENT)
			list[length++] = (unsigned int)base + n;
	}
	return length;
}

static bool can_count(const struct reference *ref, unsigned int i,
		      const struct reference_config *config)
{
	if (kind_of(ref, i) == FIRMWARE)
		return config->event_idx >= 0xf0004 && config->event_idx <= 0xf000d;
	if (kind_of(ref, i) == HPM)
		return event_of(ref, config) != FUZZ_NO_EVENT;
	return event_of(ref, config) == fixed_event(i) && !bit(config->flags, UINH) &&
	       !bit(config->flags, SINH);
}

static struct fuzz_answer config_matching(struct reference *ref, const uint64_t *arguments)
{
	const struct reference_config config = { true, arguments[2], arguments[3], arguments[4] };
	const bool skip = bit(config.flags, SKIP_MATCH);
	unsigned int list[64], chosen = REFERENCE_SBI_COUNTERS;
	const unsigned int length = list_set(ref, arguments, list);

	if (!length || config.flags > 0xff)
		return (struct fuzz_answer){ .sbi_error = INVALID_PARAM };
	for (unsigned int n = 0; n < (skip ? 1 : length); n++)
		if (can_count(ref, list[n], &config) && (skip || !ref->config[list[n]].in_use) &&
		    (chosen == REFERENCE_SBI_COUNTERS || kind_of(ref, chosen) == FIXED))
			chosen = list[n];
	if (chosen == REFERENCE_SBI_COUNTERS)
		return (struct fuzz_answer){ .sbi_error = NOT_SUPPORTED };
	ref->config[chosen] = config;
	set_bit(&ref->status, chosen, false);
	if (bit(config.flags, CLEAR_VALUE))
		ref->count[chosen] = 0;
	if (bit(config.flags, AUTO_START))
		set_bit(&ref->enable, chosen, true);
	return (struct fuzz_answer){ .value = chosen };
}

static int start(struct reference *ref, unsigned int i, const uint64_t *arguments)
{
	if (kind_of(ref, i) != FIXED && !ref->config[i].in_use)
		return INVALID_PARAM;
	if (bit(ref->enable, i))
		return ALREADY_STARTED;
	if (bit(arguments[2], 0))
		ref->count[i] = arguments[3];
	if (!bit(ref->sip, LCOFIP))
		set_bit(&ref->status, i, false);
	set_bit(&ref->enable, i, true);
	return 0;
}

static int stop(struct reference *ref, unsigned int i, const uint64_t *arguments)
{
	const bool ran = bit(ref->enable, i);

	set_bit(&ref->enable, i, false);
	if (bit(arguments[2], 0)) {
		ref->config[i] = (struct reference_config){ 0 };
		set_bit(&ref->status, i, false);
	}
	return ran ? 0 : ALREADY_STOPPED;
}

static int start_or_stop(struct reference *ref, bool starts, const uint64_t *arguments)
{
	unsigned int list[64];
	const unsigned int length = list_set(ref, arguments, list);
	int worst = 0;

	if (!length || arguments[2] > 3)
		return INVALID_PARAM;
	if (bit(arguments[2], SNAPSHOT))
		return NO_SHMEM;
	for (unsigned int n = 0; n < length; n++) {
		const int error = (starts ? start : stop)(ref, list[n], arguments);

		if (error && worst != INVALID_PARAM)
			worst = error;
	}
	return worst;
}

struct fuzz_answer reference_riscv_sbi(struct reference *ref, const struct fuzz_op *op)
{
	const uint64_t i = op->arguments[0];
	const enum kind kind = kind_of(ref, i);

	switch (op->value) {
	case 0:
		return (struct fuzz_answer){ .value = fuzz_sbi_counters(ref->shape) };
	case 1:
		if (kind == ABSENT)
			return (struct fuzz_answer){ .sbi_error = INVALID_PARAM };
		return (struct fuzz_answer){ .value = kind == FIRMWARE ? 0x800000000003f000 :
									 0x3fc00 + i };
	case 2:
		return config_matching(ref, op->arguments);
	case 3:
	case 4:
		return (struct fuzz_answer){ .sbi_error = start_or_stop(ref, op->value == 3,
									op->arguments) };
	case 5:
	case 6:
		if (kind != FIRMWARE)
			return (struct fuzz_answer){ .sbi_error = INVALID_PARAM };
		return (struct fuzz_answer){ .value = op->value == 5 ? ref->count[i] : 0 };
	default:
		return (struct fuzz_answer){ .sbi_error = NOT_SUPPORTED };
	}
}

/* Saved state */

bool reference_riscv_has_counter(const struct reference *ref, unsigned int counter)
{
	return kind_of(ref, counter) != ABSENT;
}

uint64_t reference_riscv_saved_config(const struct reference *ref, unsigned int counter)
{
	const struct reference_config *config = &ref->config[counter];
	const uint64_t code = kind_of(ref, counter) == FIRMWARE ? config->event_idx & 0xffff :
								  event_of(ref, config);

	return config->in_use ? code << 8 | (config->flags & 0x60) | 1 : 0;
}

bool reference_riscv_config_is_valid(const struct reference *ref, unsigned int counter,
				     uint64_t word)
{
	const enum kind kind = kind_of(ref, counter);
	const struct reference_config config = { true, word & 0x60,
						 kind == FIRMWARE ?
							 FUZZ_SBI_FIRMWARE_EVENT + (word >> 8) :
							 FUZZ_SBI_RAW_EVENT,
						 word >> 8 };

	if (!word)
		return !bit(ref->status, counter) && (kind == FIXED || !bit(ref->enable, counter));
	return kind != ABSENT && (word & 0x9f) == 1 && can_count(ref, counter, &config);
}
