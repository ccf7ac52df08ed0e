/* SPDX-License-Identifier: MIT */
/* What timing_code.c and timing_routines.S agree on. */
#ifndef ARCH_X86_JIT_TIMING_ROUTINES_H
#define ARCH_X86_JIT_TIMING_ROUTINES_H

/* So that one byte of displacement reaches the times of the first 32 registers. */
#define CORE_POINTER_SHIFT 128
/* Above the uops, their register counts lines that were begun. */
#define LINES_SHIFT 24

#define ROUTINE_ALIGNMENT  64
#define ROUTINE_SIZE	   320
#define ROUTINE_LOAD	   0
#define ROUTINE_STORE	   1
#define ROUTINE_FETCH	   2
#define ROUTINE_TAKEN	   3
#define ROUTINE_NOT_TAKEN  4
#define ROUTINE_INDIRECT   5
#define ROUTINE_MISPREDICT 6
#define ROUTINE_OUTCOME	   7
#define ROUTINE_LEAVE	   8
#define ROUTINES	   9

#ifndef __ASSEMBLER__
#include <stdint.h>

extern const char timing_routines[ROUTINES * ROUTINE_SIZE];

/* Code that is copied to where it is used. */
struct timing_fragment {
	uint8_t size;
	uint8_t code[];
};

extern const struct timing_fragment timing_find_load, timing_hit_load, timing_find_store,
	timing_hit_store, timing_begin_line, timing_push_return, timing_pop_return;
#endif

#endif
