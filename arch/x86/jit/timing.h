/* SPDX-License-Identifier: MIT */
/*
 * Blocks under the timing model. A block only logs a record of each run: its addresses, its
 * branches, and the bytes that it overwrites. The model reads the log afterwards. If it reaches a
 * limit on the way, all of the log is undone, and run again up to exactly that instruction. While
 * it has no limit, blocks lack MODE_UNDOABLE and log no such bytes.
 */
#ifndef ARCH_X86_JIT_TIMING_H
#define ARCH_X86_JIT_TIMING_H

#include "arch/x86/jit/frame.h"
#include "arch/x86/soft/cpu.h"
#include "vmm/soft/timing/core.h"

#define MAX_TIMED_BLOCKS (1 << 18)
#define MAX_TIMED_OPS	 (1 << 21)
/* Of instructions between two readings of the log. Each side runs longer on warm caches. */
#define MAX_TIMED_BUDGET 16000

#define MAX_UNDONE_SIZE 64
#define MAX_RECORD_SIZE ((size_t)MAX_BLOCK_OPS * (5 * sizeof(uint64_t) + MAX_UNDONE_SIZE))
/* A block that is cut short may log a record and run no instruction. */
#define TIMING_LOG_SIZE (2 * MAX_RECORD_SIZE * MAX_TIMED_BUDGET)

/* Slots are places in a record, counted back from its end. */
struct timed_op {
	struct timing_op op;
	uint8_t undone_size;  /* or 0 */
	uint16_t offset;      /* in the page */
	int16_t address_slot; /* the operand lies at `displacement` from this address */
	int16_t displacement;
	int16_t undo_slot;	   /* the host's address, and after it the old bytes */
	uint8_t undo_displacement; /* from that address */
	int16_t branch_slot;	   /* whether it was taken, or an indirect one's target */
	int32_t target;		   /* a direct one's, from the page's start */
};

struct __attribute__((aligned(32))) timed_block {
	const uint8_t *code;  /* that models a whole record; `leave` until it has run often */
	const uint8_t *leave; /* what a record names if the block was left half-way */
	const struct timed_op *ops;
	uint32_t page;
	uint16_t record_size;
	uint8_t op_count, runs;
};

struct record_header {
	uint32_t code;	 /* the address of a timed_block's `code` or `leave` */
	uint32_t budget; /* before the block */
};

struct checkpoint {
	uint8_t fpu[sizeof(struct x86_fpu)];
	uint64_t gprs[X86_GPRS];
	uint64_t rip, rflags, budget;
};

struct jit;
struct builder;
struct site;

struct jit_timing {
	struct timed_op *ops;
	uint32_t block_count, op_count;
	uint8_t *log;
	const uint8_t *routines; /* their copy in the buffer */
	struct checkpoint *checkpoint;
	bool compiles; /* false only to test that it changes nothing */
};

/* timing_log.c: what a block of MODE_TIMED adds to its code. None changes a flag. */
void emit_record_start(struct builder *builder);
/* With the guest's address in REG_ADDRESS. */
void emit_record_address(struct builder *builder);
/* With the host's address of the instruction's operand, before that is written. */
void emit_record_store(struct builder *builder, int32_t displacement, uint32_t size);
/* With an indirect branch's target in REG_ADDRESS. */
void emit_record_branch(struct builder *builder);
/* For LOOP and JRCXZ: first as not taken, and then on the way to the target as taken. */
void emit_record_loop(struct builder *builder, bool taken);
void finish_record(struct builder *builder);
/* For the running block, which is to go on in another from this site. */
void emit_record_cut(struct jit *jit, const struct site *site);

/* timing_code.c */
/* After the buffer has been emptied. */
void jit_timing_flush(struct jit *jit);
void jit_timing_compile(struct jit *jit, struct timed_block *block);

/* timing_run.c */
void jit_timing_checkpoint(struct x86_cpu *cpu, bool with_fpu);
/* Makes the last record say that its block was left at this site. Gives what the record now names.
 */
uint32_t jit_timing_cut(const struct jit *jit, const struct site *site);
/* Gives 0; or else puts the vCPU back at the checkpoint, and gives the instructions to run again.
 */
uint32_t jit_timing_read_log(struct x86_cpu *cpu, bool with_fpu);

/* timing_routines.S: runs compiled records until one leaves, and gives that one. */
uint8_t *timing_run_records(struct timing_core *core, const uint8_t *record, uint64_t *uops);

#endif
