/* SPDX-License-Identifier: MIT */
/* An instruction as the timing model sees it. */
#ifndef VMM_SOFT_TIMING_OP_H
#define VMM_SOFT_TIMING_OP_H

#include <stdbool.h>
#include <stdint.h>

/* Whatever becomes ready at some time. General registers come first. */
enum timing_register {
	TIMING_FLAGS = 16,
	TIMING_X87,
	TIMING_MASKS,
	TIMING_LOCK, /* one locked instruction follows another */
	/* Words at a constant distance from the stack pointer, which are renamed like registers. */
	TIMING_STACK,
	TIMING_VECTORS = TIMING_STACK + 20,

	/* Execution units, which are ready when they can take another operation. */
	UNIT_MULTIPLIER = TIMING_VECTORS + 16,
	UNIT_DIVIDER,
	UNIT_VECTOR_ALU,
	UNIT_SHUFFLE,
	UNIT_FLOAT_ADD,
	UNIT_FLOAT_MULTIPLY,
	UNIT_FLOAT_DIVIDE,

	TIMING_NOTHING, /* ends a list */
	TIMING_REGISTERS
};

enum timing_access {
	TIMING_LOADS = 1,
	TIMING_STORES = 2,
	TIMING_PREFETCHES = 4,
};

struct timing_op {
	uint8_t address_sources[2], sources[4], targets[3];
	uint8_t uops;
	uint8_t latency;   /* in cycles, after any load */
	uint8_t unit;	   /* or TIMING_NOTHING */
	uint8_t occupancy; /* of the unit, in slots */
	uint8_t size;
	uint8_t access : 3;
	bool serializes : 1; /* nothing after it starts until it has retired */
	bool is_branch : 1;
	uint8_t branch : 3; /* an enum vpmu_branch_kind */
};

/* One run of it. Addresses are linear. */
struct timing_run {
	uint64_t address;
	uint64_t data_address;
	uint64_t next_address;
};

#endif
