/* SPDX-License-Identifier: MIT */
/*
 * What translated code shares with C. Assembly includes this too.
 *
 * Thirteen of the guest's general registers, its arithmetic flags and its vector state stay in the
 * host's own. R9 holds the budget, R10 the address of an access, and R11 is scratch; the guest's
 * three are spilled to the frame. RSP is the guest's, so translated code never pushes or calls.
 */
#ifndef ARCH_X86_JIT_FRAME_H
#define ARCH_X86_JIT_FRAME_H

#define FRAME_SPILLED	 0
#define FRAME_BUDGET	 32
#define FRAME_ADDRESS	 40
#define FRAME_HOST_RSP	 48
#define FRAME_GPRS	 56
#define FRAME_FPU	 64
#define FRAME_XSAVE_MASK 72
#define FRAME_FLAGS	 76

#ifndef __ASSEMBLER__

#include <stddef.h>
#include <stdint.h>

#define MAX_BLOCK_OPS 32

#define REG_BUDGET  9
#define REG_ADDRESS 10
#define REG_SCRATCH 11

#define FIRST_SPILLED 9
#define SPILLED_GPRS  3
/* A fourth, which stands in for the register that holds a bit string's offset. */
#define BIT_OFFSET_SLOT 3

/* The budget's upper part is instructions that may still run; its lower part, branches that ran. */
#define BUDGET_SHIFT 18

struct jit_frame {
	uint64_t spilled[SPILLED_GPRS + 1];
	uint64_t budget, address;
	uint64_t host_rsp;
	uint64_t *gprs;
	void *fpu;	     /* NULL if the code uses none */
	uint32_t xsave_mask; /* 0 for FXSAVE */
	uint32_t flags;	     /* the host's at entry and exit, as LAHF and SETO AL leave them */

	uint32_t saved_flags; /* in that form, while a check has changed the host's */
	uint32_t site;	      /* where the code left, or last jumped through the table */
	uint64_t scratch, temporary, borrowed;
	uint64_t system_flags; /* RFLAGS without the arithmetic ones */
	uint64_t fs_base, gs_base;
	uint32_t sti_exits;
	uint64_t branch_cursor, access_cursor, timing_cursor;
	uint64_t checked[MAX_BLOCK_OPS]; /* what each shared check of the running block has found */
};

_Static_assert(offsetof(struct jit_frame, budget) == FRAME_BUDGET, "as native.S has it");
_Static_assert(offsetof(struct jit_frame, flags) == FRAME_FLAGS, "as native.S has it");

/* native.S */
void jit_enter(struct jit_frame *frame, const void *code);
/* Translated code jumps here, with the frame in R10. */
extern const char jit_exit[];

#endif
#endif
