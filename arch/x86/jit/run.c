/* SPDX-License-Identifier: MIT */
/* Runs one vCPU up to its limits: in blocks where it can, and otherwise an instruction at a time.
 */
#include "arch/x86/jit/jit.h"

#define MAX_CYCLES 1000000
/* In instructions, each of which may take hundreds of cycles. */
#define MAX_MODELLED_RUN 100000

#define NO_BLOCKS UINT32_MAX

static bool is_flat(const struct x86_segment *segment)
{
	const uint16_t kind = segment->attributes & (SEGMENT_PRESENT | SEGMENT_CODE |
						     SEGMENT_EXPANDS_DOWN | SEGMENT_WRITABLE);

	return !segment->base && segment->limit == UINT32_MAX &&
	       kind == (SEGMENT_PRESENT | SEGMENT_WRITABLE);
}

static bool is_flat_32_bit(const struct x86_cpu *cpu)
{
	const struct x86_segment *segments = cpu->segments;

	return segments[CS].attributes & segments[SS].attributes & SEGMENT_BIG &&
	       !segments[CS].base && segments[CS].limit == UINT32_MAX && is_flat(&segments[SS]) &&
	       is_flat(&segments[DS]) && is_flat(&segments[ES]);
}

/* A kernel seldom uses the vector state, and its many exits are cheaper without it. */
static uint32_t unit_bits(const struct x86_cpu *cpu)
{
	const enum x86_unit unit =
		cpu->cpl || jit_of(cpu->soft)->kernel_uses_fpu ? x86_usable_unit(cpu) : UNIT_NONE;

	return unit < UNIT_SSE ? 0 : (unit - UNIT_SSE + 1) << MODE_UNIT_SHIFT;
}

static uint32_t block_mode(const struct x86_cpu *cpu)
{
	const struct soft *soft = cpu->soft;
	const bool is_64_bit = x86_in_64_bit_mode(cpu);

	if (cpu->rflags & (X86_EFLAGS_TF | X86_EFLAGS_RF | X86_EFLAGS_VM) || cpu->shadow ||
	    x86_checks_alignment(cpu) || cpu->cpl == 1 || cpu->cpl == 2 ||
	    !(is_64_bit || is_flat_32_bit(cpu)))
		return NO_BLOCKS;
	/* Of all that a hypervisor can intercept, blocks hold only this. */
	if (cpu->svm.in_guest && vmcb_intercepts(&cpu->svm.control, VMEXIT_PUSHF))
		return NO_BLOCKS;
	return x86_privilege(cpu) | unit_bits(cpu) | (is_64_bit ? 0 : MODE_32_BIT) |
	       (soft_watches_branches(soft) || soft->selected & SOFT_KIND_EVENTS ?
			MODE_LOGS_BRANCHES :
			0) |
	       (soft->traces_calls ? MODE_TRACES_CALLS : 0) |
	       (soft_needs_details(soft) ? MODE_LOGS_ACCESSES : 0) |
	       (soft->model ? MODE_TIMED : 0) |
	       (soft->model && soft->model->has_limits ? MODE_UNDOABLE : 0) |
	       (cpu->dr7 & DR7_ENABLES ? MODE_KEEPS_FLAGS : 0);
}

/* A lone vCPU cannot tell where its turn ends, nor can one that runs by the host's clock. */
static uint64_t cycles_to_exact_deadline(const struct soft *soft)
{
	const bool only_ends_turn = soft->deadline == soft->turn_ends &&
				    (soft->machine->config.cpus == 1 || soft->is_parallel);

	return MAX(soft_cycles_until(soft, only_ends_turn ? soft->next_timer : soft->deadline), 1);
}

/*
 * Sets the budget, and says whether to stop exactly at its end. That takes steps, so it is done
 * only where the guest could tell: then no result depends on how code happens to be cut into
 * blocks.
 */
static bool plan(struct soft *soft)
{
	const uint64_t to_event =
		soft_cycles_to_overflow(soft, X86_MAX_BLOCK_ACCESSES, X86_MAX_BLOCK_ACCESSES);
	const uint64_t to_overflow = MIN(MAX(to_event, 1), soft_cycles_to_pmi(soft));
	const uint64_t to_deadline = MAX(soft_cycles_until(soft, soft->deadline), 1);
	const uint64_t exact_limit = MIN(to_overflow, cycles_to_exact_deadline(soft));
	const uint64_t loose_limit = MIN(to_deadline, MAX_CYCLES) + BLOCK_MARGIN;

	soft->granted = soft->left = (int32_t)MIN(exact_limit, loose_limit);
	return exact_limit <= loose_limit;
}

/* The model stops the vCPU exactly at its own limits, and at the deadline if it drives the clock.
 */
static bool plan_modelled(struct soft *soft)
{
	const uint64_t to_event =
		soft_cycles_to_overflow(soft, X86_MAX_BLOCK_ACCESSES, X86_MAX_BLOCK_ACCESSES);

	if (!soft->clock_is_modelled) {
		soft_limit_model(soft, UINT64_MAX);
		return plan(soft);
	}
	soft_limit_model(soft, MIN(cycles_to_exact_deadline(soft), soft_cycles_to_pmi(soft)));
	soft->granted = soft->left = (int32_t)CLAMP(to_event, 1, MAX_MODELLED_RUN);
	return to_event <= MAX_MODELLED_RUN;
}

static void step(struct x86_cpu *cpu)
{
	struct soft *soft = cpu->soft;
	struct jit *jit = jit_of(soft);
	const struct x86_op *op = x86_step(cpu);

	if (op->kind == KIND_EMULATED)
		jit->kernel_uses_fpu = false;
	else if (op->unit != UNIT_NONE)
		jit->kernel_uses_fpu = true;
	jit->junk_flags &= ~op->flags_written;
	if (soft->threads)
		soft_synchronize(soft);
	if (soft->interrupt_masked && soft->isa->interrupt(soft) == SOFT_INTERRUPT_READY)
		soft->must_leave = true;
}

/* After a block has stopped with flags that are not true, steps go on until they are. */
static void run_budget(struct x86_cpu *cpu)
{
	struct soft *soft = cpu->soft;
	const struct jit *jit = jit_of(soft);

	while (soft->left > 0 &&
	       (jit->junk_flags || soft->is_behind_model ||
		(!soft->must_leave && (jit->is_exact || soft->left >= BLOCK_MARGIN)))) {
		const uint32_t mode =
			jit->junk_flags || soft->left < BLOCK_MARGIN ? NO_BLOCKS : block_mode(cpu);

		if (mode == NO_BLOCKS || jit_run_blocks(cpu, mode))
			step(cpu);
		if (soft_is_wanted(soft))
			soft->must_leave = true;
	}
}

void jit_run(struct soft *soft)
{
	struct x86_cpu *cpu = x86_cpu(soft->cpu);
	jmp_buf fault_exit;

	jit_catch_traps(jit_of(soft));
	cpu->fault_exit = &fault_exit;
	if (setjmp(fault_exit)) {
		x86_take_fault(cpu);
	} else {
		jit_of(soft)->is_exact = soft->model ? plan_modelled(soft) : plan(soft);
		run_budget(cpu);
	}
	soft->is_behind_model = false;
	jit_of(soft)->junk_flags = 0;
	soft_flush_counts(soft);
}
