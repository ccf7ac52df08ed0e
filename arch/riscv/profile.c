/* SPDX-License-Identifier: MIT */
/* RISC-V's frames and registers, for profiling. */
#include "arch/riscv/board.h"
#include "arch/riscv/decode.h"
#include "vmm/profile/unwind.h"

#define WORD(n)		((n)*UINT64_C(8))
#define ENTRY_CODE_SIZE 2048
#define STACK_ALIGNMENT 16
#define MAX_FRAME_SIZE	MIB

static struct riscv_instruction instruction_at(const struct cpu_view *view, uint64_t pc)
{
	uint32_t code = 0;

	if (!view_read(view, pc, &code, 2) ||
	    !view_read(view, pc, &code, riscv_instruction_size(code)))
		code = 0;
	return riscv_decode(code);
}

static bool is_return(const struct riscv_instruction *instruction)
{
	return instruction->operation == RISCV_JALR && instruction->rd == ZERO &&
	       instruction->rs1 == RA;
}

/* Linux knows its entry code by two symbols. Here it is what follows stvec and ends in SRET. */
static bool is_entry_code(const struct cpu_view *view, uint64_t address)
{
	while (view->trap_entry && address - view->trap_entry < ENTRY_CODE_SIZE) {
		const struct riscv_instruction instruction = instruction_at(view, address);

		if (instruction.operation == RISCV_SRET || is_return(&instruction))
			return instruction.operation == RISCV_SRET;
		address += instruction.size;
	}
	return false;
}

static struct frame_step decode(const struct cpu_view *view, uint64_t pc)
{
	const struct riscv_instruction in = instruction_at(view, pc);
	const bool on_stack = in.rs1 == SP;
	struct frame_step step = { STEP_ON, .next = pc + in.size };

	if (in.operation == RISCV_ADDI && on_stack && (in.rd == SP || in.rd == S0)) {
		step.kind = in.rd == SP ? STEP_ON : in.immediate & 1 ? STEP_LEAVES : STEP_SETS_FP;
		step.sp_change = in.immediate;
	} else if (in.operation == RISCV_LD && on_stack) {
		step.kind = in.rd == S0 ? STEP_LOADS_FP : STEP_ON;
		step.link_on_stack = in.rd == RA;
		step.link_offset = (uint32_t)in.immediate;
	} else if (in.operation == RISCV_SD) {
		step.saves_link = on_stack && in.rs2 == RA && !is_entry_code(view, pc);
	} else if (in.operation == RISCV_JAL && in.rd == ZERO) {
		step.next = pc + (uint64_t)in.immediate;
	} else if (in.operation == RISCV_JALR && in.rd == ZERO && (in.rs1 == RA || in.rs1 == T1)) {
		step.kind = STEP_RETURNS; /* by T1 it is a tail call */
	} else if (in.operation == RISCV_JAL || in.operation == RISCV_JALR ||
		   in.operation == RISCV_SRET || in.operation == RISCV_ILLEGAL) {
		step.kind = STEP_LEAVES;
	}
	return step;
}

static bool follows_call(const struct cpu_view *view, uint64_t address)
{
	for (uint8_t size = 2; size <= 4; size += 2) {
		const struct riscv_instruction in = instruction_at(view, address - size);

		if (in.size == size && in.rd == RA &&
		    (in.operation == RISCV_JAL || in.operation == RISCV_JALR))
			return true;
	}
	return false;
}

/* A leaf saves only the frame pointer, where others have the return address. */
static bool leaf_record(const struct cpu_view *view, const struct stopped_frame *frame,
			struct frame_record *record)
{
	uint64_t word;

	if (frame->fp & 1 || is_entry_code(view, frame->pc) ||
	    !view_read_word(view, frame->fp - WORD(1), &word) || word == frame->link)
		return false;

	const bool is_near_frame = word % STACK_ALIGNMENT == 0 && word - frame->fp < MAX_FRAME_SIZE;

	if (!(word & 1) && word && !is_entry_code(view, frame->link) &&
	    (!is_near_frame || follows_call(view, word)))
		return false;
	*record = (struct frame_record){ word, frame->link };
	return true;
}

/* Entry code calls with the stack pointer at the saved registers, and that is the callee's fp. */
static uint64_t saved_by_caller(const struct cpu_view *view, uint64_t fp,
				const struct frame_record *record)
{
	return is_entry_code(view, record->return_address) ? fp : 0;
}

static bool saved_from_user(uint64_t sstatus)
{
	return !(sstatus & SSTATUS_SPP);
}

static const struct frame_rules frames = {
	.record_offset = -(int32_t)sizeof(struct frame_record),
	.saved = { .pc = 0, .link = WORD(RA), .sp = WORD(SP), .fp = WORD(S0), .status = WORD(32) },
	.saved_from_user = saved_from_user,
	.decode = decode,
	.leaf_record = leaf_record,
	.saved_by_caller = saved_by_caller,
};

#define GENERAL(name, first, count, number)                                              \
	{                                                                                \
		name, "general", first, count, 1, number, RISCV_REGISTER_GENERAL, number \
	}

static const struct register_family registers[] = {
	{ "pc", "general", 0, 0, 1, 0, RISCV_REGISTER_PC, 0 },
	GENERAL("ra", 0, 0, 1),
	GENERAL("sp", 0, 0, 2),
	GENERAL("gp", 0, 0, 3),
	GENERAL("tp", 0, 0, 4),
	GENERAL("t", 0, 3, 5),
	GENERAL("s", 0, 2, 8),
	GENERAL("a", 0, 8, 10),
	GENERAL("s", 2, 10, 18),
	GENERAL("t", 3, 4, 28),
	{ "f", "float", 0, 32, 1, UNKNOWN_TO_PERF, RISCV_REGISTER_FLOAT, 0 },
	{ 0 },
};

const struct profile_arch riscv64_profile_arch = { .machine = "riscv64",
						   .frames = &frames,
						   .registers = registers };
