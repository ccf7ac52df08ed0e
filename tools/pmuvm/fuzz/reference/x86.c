/* SPDX-License-Identifier: MIT */
/* The naive intel and amd PMUs, after docs/x86.md and docs/sources.md. */
#include "tools/pmuvm/fuzz/reference/reference.h"

#define FIXED	   32
#define WIDTH_MASK UINT64_C(0xffffffffffff)

/* Bit numbers */
enum {
	USR = 16,
	OS = 17,
	EDGE = 18,
	INT = 20,
	EN = 22,
	INV = 23,
	GUEST_ONLY = 40,
	HOST_ONLY = 41
};
enum {
	FIXED_OS,
	FIXED_USR,
	FIXED_PMI = 3
};
enum {
	FREEZE_LBRS = 11,
	FREEZE_PERFMON = 12,
	LBR_FRZ = 58,
	CTR_FRZ = 59
};

#define CODE_BITS     UINT64_C(0xf0000ffff)
#define QUESTION_BITS (CODE_BITS | UINT64_C(0xff870000)) /* with CMASK, INV, EDGE, OS and USR */

static bool is_amd(const struct reference *ref)
{
	return ref->shape->model == FUZZ_AMD;
}

static bool has_core_extension(const struct fuzz_shape *shape)
{
	return shape->version == 2 || shape->counters == 6;
}

static uint64_t fixed_field(const struct reference *ref, unsigned int counter)
{
	return ref->fixed_ctrl >> 4 * (counter - FIXED) & 0xf;
}

static bool interrupts(const struct reference *ref, unsigned int counter)
{
	return counter < FIXED ? bit(ref->selector[counter], INT) :
				 bit(fixed_field(ref, counter), FIXED_PMI);
}

/* Counting */

static struct reference_input fixed_input(const struct reference *ref, unsigned int counter)
{
	static const enum vpmu_event events[] = { VPMU_EVENT_INSTRUCTIONS, VPMU_EVENT_CYCLES,
						  VPMU_EVENT_REF_CYCLES };

	return (struct reference_input){ .in_kernel = bit(fixed_field(ref, counter), FIXED_OS),
					 .in_user = bit(fixed_field(ref, counter), FIXED_USR),
					 .selected = events[counter - FIXED],
					 .counted = events[counter - FIXED],
					 .cancelling = FUZZ_NO_EVENT };
}

/* AMD's HG_ONLY field: with neither bit all events count, and any other value needs EFER.SVME. */
static bool host_guest_filter_passes(const struct reference *ref, uint64_t selector)
{
	if (!bit(selector, GUEST_ONLY) && !bit(selector, HOST_ONLY))
		return true;
	return ref->svm != VPMU_SVM_OFF &&
	       bit(selector, ref->svm == VPMU_SVM_GUEST ? GUEST_ONLY : HOST_ONLY);
}

/* The table in docs/sources.md. */
static void apply_threshold(struct reference_input *input)
{
	const unsigned int cmask = input->code >> 24 & 0xff;
	const bool cycles = input->selected == VPMU_EVENT_CYCLES;

	if (bit(input->code, EDGE)) {
		input->counted = cmask <= 1 && !cycles ? input->selected : FUZZ_NO_EVENT;
	} else if (!cmask || !bit(input->code, INV)) {
		input->counted = cmask <= 1 ? input->selected : FUZZ_NO_EVENT;
	} else if (cmask > 1) {
		input->counted = VPMU_EVENT_CYCLES;
	} else if (!cycles) {
		input->counted = VPMU_EVENT_CYCLES;
		input->cancelling = input->selected;
	}
}

static struct reference_input general_input(const struct reference *ref, uint64_t selector)
{
	struct reference_input input = { .in_kernel = bit(selector, OS),
					 .in_user = bit(selector, USR),
					 .code = selector & (CODE_BITS | FUZZ_THRESHOLD_BITS),
					 .counted = FUZZ_NO_EVENT,
					 .cancelling = FUZZ_NO_EVENT };

	if (!bit(selector, EN) || !host_guest_filter_passes(ref, selector))
		return (struct reference_input){ 0 };
	input.selected = fuzz_event_of(ref->shape, selector & CODE_BITS);
	if (ref->emulating)
		input.counted = fuzz_has_threshold(input.code) ? FUZZ_NO_EVENT : input.selected;
	else if (ref->source == VPMU_SOURCE_PERF &&
		 (ref->raw_events || input.selected != FUZZ_NO_EVENT))
		input.counted = fuzz_raw_event(ref->shape, input.code);
	else if (input.selected != FUZZ_NO_EVENT)
		apply_threshold(&input);
	return input;
}

struct reference_input reference_x86_input(const struct reference *ref, unsigned int counter)
{
	if (!bit(ref->enable, counter) || bit(ref->status, CTR_FRZ))
		return (struct reference_input){ 0 };
	return counter < FIXED ? general_input(ref, ref->selector[counter]) :
				 fixed_input(ref, counter);
}

void reference_x86_raise_pmi(struct reference *ref)
{
	const bool streamlined = ref->shape->version >= 4;
	const bool stops_lbr = bit(ref->debugctl, FREEZE_LBRS) && !streamlined;

	ref->pmi = true;
	ref->pmi_due = false;
	if (reference_lbr_is_enabled(ref))
		ref->lbr_at_pmi = stops_lbr ? LBR_WAS_STOPPED_BY_PMI : LBR_WAS_RECORDING;
	if (bit(ref->debugctl, FREEZE_PERFMON) && streamlined)
		ref->status |= VPMU_BIT(CTR_FRZ);
	if (bit(ref->debugctl, FREEZE_PERFMON) && !streamlined)
		ref->enable = 0;
	if (bit(ref->debugctl, FREEZE_LBRS) && streamlined)
		ref->status |= VPMU_BIT(LBR_FRZ);
	if (stops_lbr) {
		ref->lbr_ctl &= ~UINT64_C(1);
		ref->debugctl &= ~UINT64_C(1);
	}
}

static void count_at_once(struct reference *ref, enum vpmu_event event, uint64_t n)
{
	for (uint64_t enabled = ref->enable; enabled;) {
		const unsigned int i = vpmu_take_bit(&enabled);
		const struct reference_input input = reference_x86_input(ref, i);
		uint64_t *to_cancel = &ref->cycles_to_cancel[i];

		if (!reference_counts_now(ref, input))
			continue;
		if (input.cancelling == event)
			*to_cancel = vpmu_saturating_add(*to_cancel, n);
		if (input.counted != event)
			continue;

		const uint64_t added = n > *to_cancel ? n - *to_cancel : 0;

		*to_cancel -= n - added;
		ref->statistics.totals[input.selected] += added;
		if (added > WIDTH_MASK - ref->count[i]) {
			ref->statistics.overflows++;
			ref->status |= VPMU_BIT(i);
			ref->pmi_due |= interrupts(ref, i);
		}
		ref->count[i] = (ref->count[i] + added) & WIDTH_MASK;
	}
	if (ref->pmi_due && ref->source == VPMU_SOURCE_EXACT)
		reference_x86_raise_pmi(ref);
}

/* The first PMI may freeze the counters. If it does not, no later one will. */
void reference_x86_events(struct reference *ref, enum vpmu_event event, uint64_t n)
{
	uint64_t to_pmi = n;

	for (uint64_t enabled = n > 1 ? ref->enable : 0; enabled;) {
		const unsigned int i = vpmu_take_bit(&enabled);
		const struct reference_input input = reference_x86_input(ref, i);

		if (reference_counts_now(ref, input) && input.counted == event &&
		    interrupts(ref, i))
			to_pmi =
				vpmu_min(to_pmi, vpmu_saturating_add(WIDTH_MASK - ref->count[i] + 1,
								     ref->cycles_to_cancel[i]));
	}
	count_at_once(ref, event, to_pmi);
	if (n > to_pmi)
		count_at_once(ref, event, n - to_pmi);
}

/* Registers */

static bool exists(const struct reference *ref, const struct reference_access *access)
{
	const struct fuzz_shape *shape = ref->shape;

	switch (access->role) {
	case ROLE_ABSENT:
		return false;
	case ROLE_COUNTER:
	case ROLE_SELECTOR:
		return access->index < shape->counters &&
		       (!is_amd(ref) || access->old_view || has_core_extension(shape));
	case ROLE_FIXED_COUNTER:
		return bit(shape->all_counters, FIXED + access->index);
	case ROLE_STATUS_SET:
	case ROLE_INUSE:
		return shape->version >= (is_amd(ref) ? 2 : 4);
	default:
		return shape->version >= 2;
	}
}

static uint64_t in_use(const struct reference *ref)
{
	uint64_t bits = 0;

	for (unsigned int i = 0; i < REFERENCE_COUNTERS; i++) {
		if (i < FIXED ? ref->selector[i] & 0xff : fixed_field(ref, i) & 3)
			bits |= VPMU_BIT(i);
		if (interrupts(ref, i))
			bits |= VPMU_BIT(63);
	}
	return bits;
}

/* Where reserved bits do not fault, what a write means. */
static uint64_t without_ignored_bits(const struct reference *ref,
				     const struct reference_access *access)
{
	const enum fuzz_role role = access->role;

	if (is_amd(ref) && role != ROLE_SELECTOR && role != ROLE_ENABLE)
		return access->value & ref->shape->bits[role];
	if (role == ROLE_COUNTER && access->old_view)
		return (access->value & UINT32_MAX) |
		       (bit(access->value, 31) ? UINT64_C(0xffff) << 32 : 0);
	return access->value;
}

static bool perform(struct reference *ref, struct reference_access *access)
{
	const unsigned int index = access->index;

	switch (access->role) {
	case ROLE_COUNTER:
		load_or_store(&ref->count[index], access, UINT64_MAX);
		return true;
	case ROLE_FIXED_COUNTER:
		load_or_store(&ref->count[FIXED + index], access, UINT64_MAX);
		return true;
	case ROLE_SELECTOR:
		if (access->write && (access->value ^ ref->selector[index]) & QUESTION_BITS)
			ref->cycles_to_cancel[index] = 0;
		load_or_store(&ref->selector[index], access, UINT64_MAX);
		return true;
	case ROLE_ENABLE:
		load_or_store(&ref->enable, access, UINT64_MAX);
		return true;
	case ROLE_FIXED_CTRL:
		load_or_store(&ref->fixed_ctrl, access, UINT64_MAX);
		return true;
	case ROLE_DEBUGCTL:
		load_or_store(&ref->debugctl, access,
			      ref->shape->lbr_depth ? ~UINT64_C(1) : UINT64_MAX);
		return true;
	case ROLE_STATUS_CLEAR:
		ref->status &= ~access->value;
		if (access->value & ref->shape->all_counters)
			ref->lbr_at_pmi = LBR_WAS_OFF;
		return true;
	case ROLE_STATUS_SET:
		ref->status |= access->value;
		return true;
	case ROLE_STATUS:
		access->value = ref->status;
		return !access->write;
	case ROLE_INUSE:
		access->value = in_use(ref);
		return !access->write;
	default:
		access->value = ref->shape->lbr_depth ? 0x203f : 0x2000; /* the capabilities */
		return !access->write;
	}
}

enum vpmu_access reference_x86_access(struct reference *ref, struct reference_access *access)
{
	if (access->role >= ROLE_LBR_CTL)
		return reference_lbr_access(ref, access) ? VPMU_ACCESS_OK : VPMU_ACCESS_FAULT;
	access->value = access->write ? without_ignored_bits(ref, access) : 0;
	if (!exists(ref, access) || access->value & ~ref->shape->bits[access->role])
		return VPMU_ACCESS_FAULT;
	return perform(ref, access) ? VPMU_ACCESS_OK : VPMU_ACCESS_FAULT;
}

struct fuzz_answer reference_x86_rdpmc(const struct reference *ref, uint32_t ecx)
{
	for (unsigned int i = 0; i < REFERENCE_COUNTERS; i++)
		if (bit(ref->shape->all_counters, i) &&
		    ecx == (i < FIXED ? i : 0x40000000 + i - FIXED))
			return (struct fuzz_answer){ .access = VPMU_ACCESS_OK,
						     .value = ref->count[i] };
	return (struct fuzz_answer){ .access = VPMU_ACCESS_FAULT };
}

/* CPUID */

enum {
	EAX,
	EBX,
	ECX,
	EDX
};

static void perfmon_leaf(const struct fuzz_shape *shape, uint32_t regs[4])
{
	static const enum vpmu_event events[] = {
		VPMU_EVENT_CYCLES,	     VPMU_EVENT_INSTRUCTIONS, VPMU_EVENT_REF_CYCLES,
		VPMU_EVENT_CACHE_REFERENCES, VPMU_EVENT_CACHE_MISSES, VPMU_EVENT_BRANCHES,
		VPMU_EVENT_BRANCH_MISSES,
	};

	regs[EAX] = 0x07300000 + (shape->counters << 8) + shape->version;
	for (unsigned int i = 0; i < VPMU_ARRAY_SIZE(events); i++)
		regs[EBX] |= (uint32_t)!bit(shape->events, events[i]) << i;
	regs[EDX] = 48 << 5;
	for (unsigned int i = FIXED; bit(shape->all_counters, i); i++)
		regs[EDX]++;
	if (shape->version == 5) {
		regs[ECX] = (uint32_t)(shape->all_counters >> FIXED);
		regs[EDX] |= 1U << 15;
	}
}

uint32_t reference_x86_cpuid(const struct fuzz_shape *shape, const struct fuzz_op *op)
{
	const bool intel = shape->model == FUZZ_INTEL;
	uint32_t regs[4] = { 0 };

	if (intel && op->target == 1)
		regs[ECX] = 1U << 15;
	if (intel && op->target == 0xa)
		perfmon_leaf(shape, regs);
	if (shape->lbr_depth && op->target == 7 && op->subleaf == 0)
		regs[EDX] = 1U << 19;
	if (shape->lbr_depth && op->target == 0x1c) {
		regs[EAX] = 0x80000000 + (1U << shape->lbr_depth / 8) - 1;
		regs[EBX] = shape->lbr_features >> 1 & 7;
		regs[ECX] = shape->lbr_features >> 4 & 7;
	}
	if (!intel && op->target == 0x80000001 && shape->counters != 4 && shape->counters != 5)
		regs[ECX] = 1U << 23;
	if (!intel && op->target == 0x80000022 && shape->version == 2) {
		regs[EAX] = 1;
		regs[EBX] = shape->counters;
	}
	return regs[op->cpuid_register];
}

uint32_t reference_x86_cpuid_bits(const struct fuzz_op *op)
{
	uint32_t regs[4] = { 0 };

	if (op->target == 0xa || op->target == 0x1c || op->target == 0x23 ||
	    op->target == 0x8000001b || op->target == 0x80000022)
		return UINT32_MAX;
	if (op->target == 1) {
		regs[ECX] = 1U << 2 | 1U << 4 | 1U << 15;
		regs[EDX] = 1U << 21;
	}
	if (op->target == 7 && op->subleaf == 0) {
		regs[ECX] = 1U << 24;
		regs[EDX] = 1U << 19;
	}
	if (op->target == 7 && op->subleaf == 1)
		regs[EAX] = 1U << 8;
	if (op->target == 0x80000001)
		regs[ECX] = 1U << 10 | 1U << 23 | 1U << 24 | 1U << 27 | 1U << 28;
	if (op->target == 0x80000008)
		regs[EBX] = 1U << 1 | 1U << 31;
	return regs[op->cpuid_register];
}
