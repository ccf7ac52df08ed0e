/* SPDX-License-Identifier: MIT */
/* The naive intel and amd PMUs, after docs/x86.md and docs/sources.md. */
#include "tools/pmuvm/fuzz/reference/reference.h"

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
	LBR_FRZ = 58
};

#define QUESTION_BITS UINT64_C(0xff870000) /* beside the code: CMASK, INV, EDGE, OS and USR */

static bool is_amd(const struct reference *ref)
{
	return ref->shape->model == FUZZ_AMD;
}

static bool has_core_extension(const struct fuzz_shape *shape)
{
	return shape->version == 2 || shape->counters == 6;
}

static uint64_t code_bits(const struct reference *ref)
{
	return is_amd(ref) ? UINT64_C(0xf0000ffff) : 0xffff;
}

bool reference_x86_interrupts(const struct reference *ref, unsigned int counter)
{
	if (!bit(ref->shape->all_counters, counter))
		return false;
	return counter < REFERENCE_FIXED ? bit(ref->selector[counter], INT) :
					   bit(reference_fixed_field(ref, counter), FIXED_PMI);
}

/* Counting */

/* Only a real CPU has a fixed counter whose event is not offered. */
static struct reference_input fixed_input(const struct reference *ref, unsigned int counter,
					  enum vpmu_event event)
{
	const uint64_t field = reference_fixed_field(ref, counter);

	if (!bit(ref->shape->events, event))
		event = FUZZ_NO_EVENT;
	return (struct reference_input){ .in_kernel = bit(field, FIXED_OS),
					 .in_user = bit(field, FIXED_USR),
					 .code = (counter - REFERENCE_FIXED + 1) * UINT64_C(0x100),
					 .selected = event,
					 .counted = event,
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
					 .code = selector & (code_bits(ref) | FUZZ_THRESHOLD_BITS),
					 .selected = FUZZ_NO_EVENT,
					 .counted = FUZZ_NO_EVENT,
					 .cancelling = FUZZ_NO_EVENT };

	if (!bit(selector, EN) || !host_guest_filter_passes(ref, selector))
		return (struct reference_input){ 0 };
	if (ref->shape->cpu && reference_cpu_select(ref, selector, &input))
		return input;
	input.selected = fuzz_event_of(ref->shape, selector & code_bits(ref));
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
	static const enum vpmu_event fixed[] = { VPMU_EVENT_INSTRUCTIONS, VPMU_EVENT_CYCLES,
						 VPMU_EVENT_REF_CYCLES, VPMU_EVENT_SLOTS };

	if (counter >= REFERENCE_METRICS && reference_cpu_counts_metrics(ref))
		return fixed_input(ref, REFERENCE_SLOTS,
				   VPMU_EVENT_SLOTS_RETIRING + counter - REFERENCE_METRICS);
	if (!bit(ref->enable & ref->shape->all_counters, counter) ||
	    bit(ref->status, REFERENCE_CTR_FRZ))
		return (struct reference_input){ 0 };
	return counter < REFERENCE_FIXED ?
		       general_input(ref, ref->selector[counter]) :
		       fixed_input(ref, counter, fixed[counter - REFERENCE_FIXED]);
}

static uint64_t events_to_overflow(const struct reference *ref, unsigned int counter)
{
	return vpmu_saturating_add(REFERENCE_X86_MAX - ref->count[counter] + 1,
				   ref->cycles_to_cancel[counter]);
}

uint64_t reference_x86_share_of_sum(const struct reference *ref, enum vpmu_event event)
{
	uint64_t least = UINT64_MAX;

	for (unsigned int i = 0; i < ref->shape->counters; i++) {
		const struct reference_input input = reference_x86_input(ref, i);
		const uint64_t terms = (uint64_t)__builtin_popcountll(input.added);

		if (reference_counts_now(ref, input) && bit(input.added, event))
			least = vpmu_min(least, events_to_overflow(ref, i) / terms ?: 1);
	}
	return least;
}

void reference_x86_raise_pmi(struct reference *ref)
{
	const bool streamlined = ref->shape->version >= 4;
	const bool stops_lbr = bit(ref->debugctl, FREEZE_LBRS) && !streamlined;

	ref->pmi = true;
	ref->pmi_due = false;
	if (reference_lbr_is_enabled(ref) && fuzz_has_arch_lbr(ref->shape))
		ref->lbr_at_pmi = stops_lbr ? LBR_WAS_STOPPED_BY_PMI : LBR_WAS_RECORDING;
	if (bit(ref->debugctl, FREEZE_PERFMON) && streamlined)
		ref->status |= VPMU_BIT(REFERENCE_CTR_FRZ);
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
	for (uint64_t enabled = reference_enabled(ref); enabled;) {
		const unsigned int i = vpmu_take_bit(&enabled);
		const struct reference_input input = reference_x86_input(ref, i);
		uint64_t *to_cancel = &ref->cycles_to_cancel[i];

		if (!reference_counts_now(ref, input))
			continue;
		if (bit(reference_cancelling(input), event))
			*to_cancel = vpmu_saturating_add(*to_cancel, n);
		if (!bit(reference_counted(input), event))
			continue;

		const uint64_t added = n > *to_cancel ? n - *to_cancel : 0;

		*to_cancel -= n - added;
		ref->statistics.totals[input.selected] += added;
		if (added > REFERENCE_X86_MAX - ref->count[i]) {
			ref->statistics.overflows++;
			ref->status |= VPMU_BIT(i) & ref->shape->all_counters;
			ref->pebs_due |= VPMU_BIT(i) & ref->pebs_enable;
			ref->pmi_due |= reference_x86_interrupts(ref, i);
		}
		ref->count[i] = (ref->count[i] + added) & REFERENCE_X86_MAX;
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

		if (reference_counts_now(ref, input) && bit(reference_counted(input), event) &&
		    reference_x86_interrupts(ref, i))
			to_pmi = vpmu_min(to_pmi, events_to_overflow(ref, i));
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
	case ROLE_COUNTER:
	case ROLE_SELECTOR:
		return access->index < shape->counters &&
		       (!is_amd(ref) || access->old_view || has_core_extension(shape));
	case ROLE_FIXED_COUNTER:
		return bit(shape->all_counters, REFERENCE_FIXED + access->index);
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

	for (unsigned int i = 0; i <= REFERENCE_SLOTS; i++) {
		if (i < REFERENCE_FIXED ? ref->selector[i] & 0xff :
					  reference_fixed_field(ref, i) & 3)
			bits |= VPMU_BIT(i);
		if (reference_x86_interrupts(ref, i))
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

static uint64_t capabilities(const struct fuzz_shape *shape)
{
	const uint64_t lbr_format = fuzz_has_legacy_lbr(shape) ? 5 : 0x3f;

	return (shape->cpu ? 0xf4c0 : 0x2000) | (shape->lbr_depth ? lbr_format : 0);
}

static bool perform(struct reference *ref, struct reference_access *access)
{
	const unsigned int index = access->index;

	switch (access->role) {
	case ROLE_COUNTER:
		load_or_store(&ref->count[index], access, UINT64_MAX);
		return true;
	case ROLE_FIXED_COUNTER:
		load_or_store(&ref->count[REFERENCE_FIXED + index], access, UINT64_MAX);
		return true;
	case ROLE_SELECTOR:
		if (access->write &&
		    (access->value ^ ref->selector[index]) & (code_bits(ref) | QUESTION_BITS))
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
			      fuzz_has_arch_lbr(ref->shape) ? ~UINT64_C(1) : UINT64_MAX);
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
		access->value = capabilities(ref->shape);
		return !access->write;
	}
}

enum vpmu_access reference_x86_access(struct reference *ref, struct reference_access *access)
{
	if (access->role >= ROLE_LBR_SELECT)
		return reference_lbr_access(ref, access) ? VPMU_ACCESS_OK : VPMU_ACCESS_FAULT;
	if (access->role >= ROLE_OFFCORE)
		return reference_cpu_access(ref, access) ? VPMU_ACCESS_OK : VPMU_ACCESS_FAULT;
	access->value = access->write ? without_ignored_bits(ref, access) : 0;
	if (!exists(ref, access) || access->value & ~ref->shape->bits[access->role])
		return VPMU_ACCESS_FAULT;
	return perform(ref, access) ? VPMU_ACCESS_OK : VPMU_ACCESS_FAULT;
}

struct fuzz_answer reference_x86_rdpmc(const struct reference *ref, uint32_t ecx)
{
	if (ecx == 0x20000000 && fuzz_is_real_intel(ref->shape))
		return (struct fuzz_answer){ .access = VPMU_ACCESS_OK,
					     .value = reference_cpu_metrics(ref) };
	for (unsigned int i = 0; i < REFERENCE_COUNTERS; i++)
		if (bit(ref->shape->all_counters, i) &&
		    ecx == (i < REFERENCE_FIXED ? i : 0x40000000 + i - REFERENCE_FIXED))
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
		VPMU_EVENT_BRANCH_MISSES,    VPMU_EVENT_SLOTS,
	};
	const unsigned int event_count = shape->cpu ? 8 : 7;

	regs[EAX] = (event_count << 24) + 0x300000 + (shape->counters << 8) + shape->version;
	for (unsigned int i = 0; i < event_count; i++)
		regs[EBX] |= (uint32_t)!bit(shape->events, events[i]) << i;
	regs[EDX] = 48 << 5;
	for (unsigned int i = REFERENCE_FIXED; bit(shape->all_counters, i); i++)
		regs[EDX]++;
	if (shape->version == 5) {
		regs[ECX] = (uint32_t)(shape->all_counters >> REFERENCE_FIXED);
		regs[EDX] |= 1U << 15;
	}
}

uint32_t reference_x86_cpuid(const struct fuzz_shape *shape, const struct fuzz_op *op)
{
	const bool intel = shape->model == FUZZ_INTEL;
	uint32_t regs[4] = { 0 };

	if (intel && op->target == 1)
		regs[ECX] = 1U << 15;
	if (shape->cpu && op->target == 1)
		regs[EAX] = shape->cpu->signature;
	if (fuzz_is_real_intel(shape) && op->target == 1) {
		regs[ECX] |= 1U << 2;
		regs[EDX] = 1U << 21;
	}
	if (intel && op->target == 0xa)
		perfmon_leaf(shape, regs);
	if (fuzz_has_arch_lbr(shape) && op->target == 7 && op->subleaf == 0)
		regs[EDX] = 1U << 19;
	if (fuzz_has_arch_lbr(shape) && op->target == 0x1c) {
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

uint32_t reference_x86_cpuid_bits(const struct fuzz_shape *shape, const struct fuzz_op *op)
{
	uint32_t regs[4] = { 0 };

	if (op->target == 0xa || op->target == 0x1c || op->target == 0x23 ||
	    op->target == 0x8000001b || op->target == 0x80000022)
		return UINT32_MAX;
	if (op->target == 1) {
		regs[EAX] = shape->cpu ? UINT32_MAX : 0;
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
