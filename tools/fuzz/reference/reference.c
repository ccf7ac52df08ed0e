/* SPDX-License-Identifier: MIT */
#include "tools/fuzz/reference/reference.h"

static bool is_arm(const struct reference *ref)
{
	return ref->shape->model == FUZZ_ARMV8;
}

static void reset(struct reference *ref)
{
	const struct fuzz_shape *shape = ref->shape;

	*ref = (struct reference){ .shape = shape,
				   .mode = ref->mode,
				   .lbr_depth = shape->lbr_depth };
	if (!is_arm(ref))
		ref->enable = vpmu_low_bits(shape->counters);
}

void reference_start(struct reference *ref, const struct fuzz_shape *shape)
{
	ref->shape = shape;
	ref->mode = VPMU_MODE_KERNEL;
	reset(ref);
}

static struct fuzz_answer access_register(struct reference *ref, const struct fuzz_op *op)
{
	struct reference_access access = { .write = op->kind == VPMU_TRACE_WRITE,
					   .value = op->value };
	const struct fuzz_family *family =
		fuzz_find_register(ref->shape, op->target, &access.index);
	enum vpmu_access outcome;

	if (!family)
		return (struct fuzz_answer){ VPMU_ACCESS_NOT_PMU, 0 };
	access.role = family->role;
	access.old_view = family->old_view;
	outcome = is_arm(ref) ? reference_arm_access(ref, &access) :
				reference_x86_access(ref, &access);
	return (struct fuzz_answer){ outcome, outcome == VPMU_ACCESS_OK && !access.write ?
						      access.value :
						      0 };
}

static bool interrupt(struct reference *ref)
{
	const bool pmi = ref->pmi;

	ref->pmi = false;
	return is_arm(ref) ? bit(ref->pmcr, 0) && ref->status & ref->pminten : pmi;
}

struct fuzz_answer reference_play(struct reference *ref, const struct fuzz_op *op)
{
	struct fuzz_answer answer = { VPMU_ACCESS_OK, 0 };

	switch (op->kind) {
	case VPMU_TRACE_WRITE:
	case VPMU_TRACE_READ:
		return access_register(ref, op);
	case VPMU_TRACE_RDPMC:
		return reference_x86_rdpmc(ref, op->target);
	case VPMU_TRACE_CPUID:
		answer.value = reference_x86_cpuid(ref->shape, op);
		break;
	case VPMU_TRACE_MODE:
		ref->mode = op->target;
		break;
	case VPMU_TRACE_BRANCH:
		reference_lbr_branch(ref, &op->branch);
		ref->mode = op->branch.to_mode;
		break;
	case VPMU_TRACE_COUNT:
		for (uint64_t n = 0; n < op->value; n++)
			(is_arm(ref) ? reference_arm_event : reference_x86_event)(ref, op->target);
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
