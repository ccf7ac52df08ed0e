/* SPDX-License-Identifier: MIT */
/* Runs one instruction: checks it, does it, counts it, and takes the traps that follow it. */
#include "arch/x86/jit/core.h"
#include "arch/x86/soft/emulate.h"

#define OPERAND_ALIGNMENT 64
#define XMM_SIZE	  16

void x86_jump(struct x86_cpu *cpu, uint64_t target)
{
	x86_require(cpu, x86_in_64_bit_mode(cpu) ? x86_is_canonical(target) :
						   target <= cpu->segments[CS].limit);
	cpu->next_rip = target;
}

enum vpmu_branch_kind x86_branch_kind(const struct x86_op *op)
{
	if (op->kind == KIND_JMP)
		return op->is_relative ? VPMU_BRANCH_JMP : VPMU_BRANCH_IND_JMP;
	if (op->kind == KIND_CALL)
		return op->is_relative ? VPMU_BRANCH_CALL : VPMU_BRANCH_IND_CALL;
	return op->kind == KIND_RET ? VPMU_BRANCH_RET : VPMU_BRANCH_JCC;
}

static bool condition_holds(uint64_t flags, uint32_t condition)
{
	const bool less = !(flags & X86_EFLAGS_SF) != !(flags & X86_EFLAGS_OF);
	const bool holds[] = { flags & X86_EFLAGS_OF,
			       flags & X86_EFLAGS_CF,
			       flags & X86_EFLAGS_ZF,
			       flags & (X86_EFLAGS_CF | X86_EFLAGS_ZF),
			       flags & X86_EFLAGS_SF,
			       flags & X86_EFLAGS_PF,
			       less,
			       less || flags & X86_EFLAGS_ZF };

	return holds[condition >> 1 & 7] != (condition & 1);
}

static void run_branch(struct x86_cpu *cpu, const struct x86_op *op)
{
	const uint64_t after = cpu->next_rip;
	const uint32_t size = op->operand_size;

	if (op->kind == KIND_RET) {
		x86_jump(cpu, x86_pop(cpu, size));
		x86_move_stack(cpu, (uint16_t)op->immediates[0]);
	} else if (op->kind != KIND_JCC || condition_holds(cpu->rflags, op->opcode)) {
		x86_jump(cpu, op->is_relative ?
				      x86_low_bytes(after + (uint64_t)op->immediates[0], size) :
				      x86_read_operand(cpu, op, 0, size));
	}
	if (op->kind == KIND_CALL)
		x86_push(cpu, size, after);
}

static uint64_t operand_offset(const struct x86_cpu *cpu, const struct x86_op *op)
{
	const uint64_t offset = x86_offset(cpu, op);

	if (!x86_is_bit_string(op))
		return offset;

	const int64_t bit = x86_sign_extend(cpu->gprs[op->fields[FIELD_REG]], op->operand_size);

	return x86_low_bytes(offset + (uint64_t)(bit >> 3 & -(int64_t)op->operand_size),
			     op->address_size);
}

/* Some have a mask that keeps elements from being stored, but not from faulting. */
static bool stores_under_mask(const struct x86_op *op)
{
	return op->stores && (op->is_masked || op->evex_last_byte & EVEX_MASK);
}

/*
 * An operand that is in a device, or in two pages, is copied. The copy has the same alignment,
 * unless it is locked: a lock across two cache lines would stall the host.
 */
static void run_on_copy(struct x86_cpu *cpu, const struct x86_op *op, const struct x86_span *span,
			uint32_t start)
{
	_Alignas(OPERAND_ALIGNMENT) uint8_t room[2 * OPERAND_ALIGNMENT] = { 0 };
	uint8_t *operand =
		room + (x86_is_atomic(op) ? 0 : (span->address - start) % OPERAND_ALIGNMENT);
	uint32_t word;

	/* An x87 store that meets an unmasked exception stores nothing, and goes on. */
	if (op->loads || stores_under_mask(op) || op->unit == UNIT_X87)
		x86_span_read(cpu, span, operand + start);
	memcpy(&word, operand, sizeof(word));
	x86_require(cpu, !x86_loads_mxcsr(op) || !(word & ~MXCSR_DEFINED));
	jit_run_copy(cpu, op, operand);
	if (op->stores)
		x86_span_write(cpu, span, operand + start);
}

static bool needs_alignment(const struct x86_op *op)
{
	switch (op->mnemonic) {
	case ZYDIS_MNEMONIC_LDDQU:
	case ZYDIS_MNEMONIC_MOVDQU:
	case ZYDIS_MNEMONIC_MOVUPD:
	case ZYDIS_MNEMONIC_MOVUPS:
	case ZYDIS_MNEMONIC_PCMPESTRI:
	case ZYDIS_MNEMONIC_PCMPESTRM:
	case ZYDIS_MNEMONIC_PCMPISTRI:
	case ZYDIS_MNEMONIC_PCMPISTRM:
		return false;
	case ZYDIS_MNEMONIC_VMOVAPD:
	case ZYDIS_MNEMONIC_VMOVAPS:
	case ZYDIS_MNEMONIC_VMOVDQA:
	case ZYDIS_MNEMONIC_VMOVDQA32:
	case ZYDIS_MNEMONIC_VMOVDQA64:
	case ZYDIS_MNEMONIC_VMOVNTDQ:
	case ZYDIS_MNEMONIC_VMOVNTDQA:
	case ZYDIS_MNEMONIC_VMOVNTPD:
	case ZYDIS_MNEMONIC_VMOVNTPS:
		return true;
	default:
		return op->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
		       op->memory_size == XMM_SIZE;
	}
}

/* The host would raise this #GP too, but only after the page fault that it outranks. */
static void check_alignment(struct x86_cpu *cpu, const struct x86_op *op)
{
	if (needs_alignment(op))
		x86_require(cpu,
			    !((x86_segment_base(cpu, op->address.segment) + x86_offset(cpu, op)) %
			      op->memory_size));
}

/* These read and write back a copy. None of them can raise an exception meanwhile. */
static bool must_exclude_others(const struct x86_op *op, const struct x86_span *span)
{
	const uint32_t size = span->parts[0].size + span->parts[1].size;

	if (x86_is_atomic(op))
		return span->address % OPERAND_ALIGNMENT + size > OPERAND_ALIGNMENT;
	return stores_under_mask(op) && op->mnemonic != ZYDIS_MNEMONIC_VCVTPS2PH && size &&
	       span->parts[0].size != op->memory_size;
}

static void run_copy(struct x86_cpu *cpu, const struct x86_op *op)
{
	uint32_t start = 0;
	uint32_t size = op->memory_size;

	if (!op->has_memory)
		return jit_run_copy(cpu, op, NULL);
	if (op->waits)
		x87_check_pending(cpu);
	if (op->is_masked)
		x86_active_bytes(cpu, op, &start, &size);
	if (size)
		check_alignment(cpu, op);

	const struct x86_span span =
		size ? x86_reach(cpu, op->address.segment, operand_offset(cpu, op) + start, size,
				 op->loads, op->stores) :
		       (struct x86_span){ 0 };
	const struct x86_span_part *whole = span.parts;

	if (must_exclude_others(op, &span)) {
		soft_begin_exclusive(cpu->soft);
		run_on_copy(cpu, op, &span, start);
		return soft_end_exclusive(cpu->soft);
	}
	if (!whole->host || whole->size != op->memory_size || x86_loads_mxcsr(op))
		return run_on_copy(cpu, op, &span, start);
	if (op->stores)
		soft_ram_written(cpu->soft, whole->physical, size);
	jit_run_copy(cpu, op, whole->host);
}

static void tell_of_level(const struct x86_cpu *cpu, const struct x86_op *op)
{
	const char *set = ZydisISASetGetString(op->isa_set);
	g_autofree char *text =
		op->level < X86_LEVELS ?
			g_strdup_printf(
				"the guest met an instruction (%s) that its CPU lacks; --cpu %s would run it",
				set, x86_level_names[op->level]) :
			g_strdup_printf(
				"a program in the guest met an instruction (%s) that no --cpu level has; build it with -march=x86-64-v3",
				set);

	/* Kernels, and their tests, probe for system instructions. */
	if (op->level < X86_LEVELS || cpu->cpl == 3)
		machine_notice(cpu->soft->machine, text);
}

static void run_invalid(struct x86_cpu *cpu, const struct x86_op *op)
{
	x86_require(cpu, op->size <= X86_MAX_INSTRUCTION_SIZE);
	if (op->level > x86_level(cpu->soft))
		tell_of_level(cpu, op);
	x86_raise(cpu, VECTOR_UD, 0);
}

static void run_emulated(struct x86_cpu *cpu, const struct x86_op *op, struct x86_emulator emulator)
{
	if (!emulator.run ||
	    (emulator.traits & EMULATION_NEEDS_DESCRIPTORS && !x86_uses_descriptors(cpu)))
		x86_raise(cpu, VECTOR_UD, 0);
	x86_require(cpu, !cpu->cpl || !(emulator.traits & EMULATION_NEEDS_RING_0));
	emulator.run(cpu, op);
}

static void execute(struct x86_cpu *cpu, const struct x86_op *op, struct x86_emulator emulator)
{
	const uint32_t size = op->operand_size;

	if (op->unit != UNIT_NONE && op->kind != KIND_INVALID && op->kind != KIND_NOP)
		x86_check_unit(cpu, op);
	switch ((enum x86_kind)op->kind) {
	case KIND_INVALID:
		return run_invalid(cpu, op);
	case KIND_NOP:
		return;
	case KIND_COPY:
		return run_copy(cpu, op);
	case KIND_LEA:
		return x86_set_gpr(cpu, op->fields[FIELD_REG], size, x86_offset(cpu, op));
	case KIND_PUSH:
		return x86_push(cpu, size,
				op->immediate_size ? (uint64_t)op->immediates[0] :
						     x86_read_operand(cpu, op, 0, size));
	case KIND_POP:
		return x86_write_operand(cpu, op, size, x86_pop(cpu, size));
	case KIND_LEAVE:
		x86_set_gpr(cpu, RSP, x86_stack_size(cpu), cpu->gprs[RBP]);
		return x86_set_gpr(cpu, RBP, size, x86_pop(cpu, size));
	case KIND_EMULATED:
		return run_emulated(cpu, op, emulator);
	default:
		return run_branch(cpu, op);
	}
}

static void log_branch(struct soft *soft, struct logged_branch branch)
{
	x86_count_branch_kind(soft->pending, branch.kind);
	soft->branch_log[soft->logged_branches++] = branch;
	if (soft->logged_branches == BRANCH_LOG_SIZE)
		soft_read_branch_log(soft);
}

static uint64_t data_address(const struct x86_cpu *cpu, const struct x86_op *op)
{
	if (!op->has_memory || op->has_vector_index)
		return 0;
	return x86_wrap_address(cpu, x86_segment_base(cpu, op->address.segment) +
					     operand_offset(cpu, op));
}

static void model(struct soft *soft, const struct x86_op *op, const struct logged_branch *branch,
		  const struct timing_run *run)
{
	struct timing_op timed = jit_timing_op(op);

	timed.is_branch = branch;
	timed.branch = branch ? branch->kind & 7U : 0;
	if (op->mnemonic == ZYDIS_MNEMONIC_CLFLUSH)
		timing_flush_line(soft->model, run->data_address);
	timing_execute(soft->model, &timed, run);
	soft_stop_at_model_limit(soft);
}

static void retire(struct x86_cpu *cpu, const struct x86_op *op, uint32_t traits,
		   struct timing_run *run)
{
	struct soft *soft = cpu->soft;
	const bool is_near =
		(op->kind >= KIND_JCC && op->kind <= KIND_RET) || traits & EMULATION_IS_LOOP;
	const bool is_far = traits & EMULATION_IS_FAR_BRANCH && op->mnemonic != ZYDIS_MNEMONIC_INTO;

	cpu->rip = cpu->next_rip;
	soft->left--;
	run->next_address = x86_pc(cpu);

	const struct logged_branch branch = { run->address + op->size,
					      run->next_address,
					      soft->left,
					      soft_retired(soft, soft->left),
					      (uint32_t)soft->pending[VPMU_EVENT_BRANCHES] + 1,
					      op->size,
					      .kind = (uint8_t)(is_near ? x86_branch_kind(op) :
									  VPMU_BRANCH_OTHER) };

	if (soft_must_model(soft))
		model(soft, op, is_near || is_far ? &branch : NULL, run);
	if (!is_near && !is_far) {
		if (soft->traces_calls)
			soft_trace_step(soft, run->address, run->next_address);
		return;
	}
	soft->pending[VPMU_EVENT_BRANCHES]++;
	log_branch(soft, branch);
}

static void check_breakpoints(struct x86_cpu *cpu)
{
	/* A trap that a #VMEXIT, or a task switch for an event, has left. */
	if (cpu->debug_hits && cpu->shadow != SHADOW_SS)
		x86_raise_event(cpu, x86_debug_exception(cpu, cpu->debug_hits));
	if (!(cpu->dr7 & DR7_ENABLES) || cpu->rflags & X86_EFLAGS_RF || cpu->shadow == SHADOW_SS)
		return;

	const uint32_t hits = x86_debug_hits(cpu, x86_pc(cpu), 1, SOFT_FETCH);

	if (hits)
		x86_raise_event(cpu, x86_debug_exception(cpu, hits));
}

static void take_traps(struct x86_cpu *cpu)
{
	cpu->debug_hits |= cpu->traps_afterwards ? DR6_BS : 0;
	if (!cpu->debug_hits || cpu->shadow == SHADOW_SS)
		return;
	cpu->soft->cpu->waiting = false;
	cpu->soft->must_leave = true;
	soft_flush_counts(cpu->soft);
	x86_deliver(cpu, x86_debug_exception(cpu, cpu->debug_hits));
}

const struct x86_op *x86_step(struct x86_cpu *cpu)
{
	struct timing_run run = { .address = x86_pc(cpu) };
	const bool was_in_ss_shadow = cpu->shadow == SHADOW_SS;

	x86_mark_rollback(cpu);
	check_breakpoints(cpu);

	const struct x86_op *op = jit_fetch(cpu);
	const struct x86_emulator emulator =
		op->kind == KIND_EMULATED ? x86_emulator_of(op) : (struct x86_emulator){ 0 };

	if ((op->kind == KIND_EMULATED || op->mnemonic == ZYDIS_MNEMONIC_RSM) &&
	    svm_exit_on_instruction(cpu, op))
		return op;
	if (emulator.traits & EMULATION_SYNCS) {
		soft_flush_counts(cpu->soft);
		cpu->soft->must_leave = true;
		x86_mark_rollback(cpu);
	}
	cpu->next_rip = x86_wrap_address(cpu, cpu->rip + op->size);
	cpu->traps_afterwards = cpu->rflags & X86_EFLAGS_TF;
	cpu->is_unfinished = false;
	cpu->rflags &= ~(uint64_t)X86_EFLAGS_RF;
	cpu->next_shadow = SHADOW_NONE;
	if (cpu->soft->model)
		run.data_address = data_address(cpu, op);
	cpu->soft->retired =
		(struct vpmu_retired){ .address = run.address, .locked = x86_is_atomic(op) };
	execute(cpu, op, emulator);
	if (!cpu->is_unfinished)
		retire(cpu, op, emulator.traits, &run);
	/* A run of loads of SS must not keep interrupts out for ever. */
	cpu->shadow =
		was_in_ss_shadow && cpu->next_shadow == SHADOW_SS ? SHADOW_NONE : cpu->next_shadow;
	take_traps(cpu);
	return op;
}

void x86_take_fault(struct x86_cpu *cpu)
{
	x86_roll_back(cpu);
	soft_flush_counts(cpu->soft);
	x86_deliver(cpu, cpu->fault);
}
