/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/fuzz/reference/reference.h"

#define MAX_SINGLE_EVENTS 8 /* more are added in one go */

static const struct {
	enum vpmu_access (*access)(struct reference *ref, struct reference_access *access);
	struct reference_input (*input)(const struct reference *ref, unsigned int counter);
	void (*events)(struct reference *ref, enum vpmu_event event, uint64_t n);
} models[] = {
	[FUZZ_INTEL] = { reference_x86_access, reference_x86_input, reference_x86_events },
	[FUZZ_AMD] = { reference_x86_access, reference_x86_input, reference_x86_events },
	[FUZZ_ARMV8] = { reference_arm_access, reference_arm_input, reference_arm_events },
	[FUZZ_RISCV] = { reference_riscv_access, reference_riscv_input, reference_riscv_events },
};

static void reset(struct reference *ref)
{
	const struct fuzz_shape *shape = ref->shape;

	*ref = (struct reference){ .shape = shape,
				   .source = ref->source,
				   .raw_events = ref->raw_events,
				   .statistics = ref->statistics,
				   .mode = ref->mode,
				   .lbr_depth = shape->lbr_depth };
	if (fuzz_is_x86(shape))
		ref->enable = vpmu_low_bits(shape->counters);
	else if (shape->model == FUZZ_RISCV)
		reference_riscv_reset(ref);
}

void reference_start(struct reference *ref, const struct fuzz_shape *shape)
{
	*ref = (struct reference){ .shape = shape };
	reset(ref);
}

uint64_t reference_enabled(const struct reference *ref)
{
	if (!reference_cpu_counts_metrics(ref))
		return ref->enable;
	return ref->enable | vpmu_low_bits(REFERENCE_SLOT_KINDS) << REFERENCE_METRICS;
}

struct reference_input reference_input(const struct reference *ref, unsigned int counter)
{
	return models[ref->shape->model].input(ref, counter);
}

static void count(struct reference *ref, enum vpmu_event event, uint64_t n)
{
	const uint64_t stride = n > MAX_SINGLE_EVENTS ? n : 1;

	for (; n; n -= stride)
		models[ref->shape->model].events(ref, event, stride);
}

bool reference_would_overflow(const struct reference *ref, enum vpmu_event event, uint64_t n)
{
	struct reference copy = *ref;

	count(&copy, event, n);
	return copy.statistics.overflows != ref->statistics.overflows;
}

static struct fuzz_answer access_register(struct reference *ref, const struct fuzz_op *op)
{
	struct reference_access access = { .write = op->kind == VPMU_TRACE_WRITE,
					   .value = op->value };
	const struct fuzz_family *family =
		fuzz_find_register(ref->shape, op->target, &access.index);
	enum vpmu_access outcome;

	if (!family)
		return (struct fuzz_answer){ .access = VPMU_ACCESS_NOT_PMU };
	access.role = family->role;
	access.old_view = family->old_view;
	outcome = models[ref->shape->model].access(ref, &access);
	return (struct fuzz_answer){ .access = outcome,
				     .value = outcome == VPMU_ACCESS_OK && !access.write ?
						      access.value :
						      0 };
}

static bool interrupt(struct reference *ref)
{
	bool level = ref->pmi;

	ref->pmi = false;
	if (ref->shape->model == FUZZ_ARMV8)
		level = bit(ref->pmcr, 0) && ref->status & ref->pminten;
	else if (ref->shape->model == FUZZ_RISCV)
		level = ref->sip;
	ref->statistics.interrupts += level && (fuzz_is_x86(ref->shape) || !ref->statistics.level);
	ref->statistics.level = level;
	return level;
}

struct fuzz_answer reference_play(struct reference *ref, const struct fuzz_op *op)
{
	struct fuzz_answer answer = { .access = VPMU_ACCESS_OK };

	ref->statistics.accesses += op->kind == VPMU_TRACE_WRITE || op->kind == VPMU_TRACE_READ ||
				    op->kind == VPMU_TRACE_RDPMC || op->kind == VPMU_TRACE_SBI;
	switch (op->kind) {
	case VPMU_TRACE_WRITE:
	case VPMU_TRACE_READ:
		return access_register(ref, op);
	case VPMU_TRACE_RDPMC:
		return reference_x86_rdpmc(ref, op->target);
	case VPMU_TRACE_CPUID:
		answer.value = reference_x86_cpuid(ref->shape, op);
		break;
	case VPMU_TRACE_SBI:
		return reference_riscv_sbi(ref, op);
	case VPMU_TRACE_SBI_EVENT:
		reference_riscv_firmware_event(ref, op->target);
		break;
	case VPMU_TRACE_MODE:
		ref->mode = op->target;
		break;
	case VPMU_TRACE_SVM:
		ref->svm = op->target;
		break;
	case VPMU_TRACE_BRANCH:
		reference_lbr_branch(ref, &op->branch);
		ref->mode = op->branch.to_mode;
		break;
	case VPMU_TRACE_COUNT:
		count(ref, op->target, op->value);
		break;
	case VPMU_TRACE_REFILL:
		reference_lbr_refill(ref, !op->target);
		break;
	case VPMU_TRACE_MIGRATE: /* to a new PMU */
		ref->statistics = (struct reference_statistics){ 0 };
		ref->refilling = false;
		break;
	case VPMU_TRACE_PRECISE:
		answer.value = reference_cpu_precise(ref, op);
		break;
	case VPMU_TRACE_IRQ:
		answer.value = interrupt(ref);
		break;
	case VPMU_TRACE_RESET:
		reset(ref);
		break;
	default:
		break;
	}
	return answer;
}
