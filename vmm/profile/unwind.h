/* SPDX-License-Identifier: MIT */
/* Walks a guest's frame pointers, across its interrupts. An instruction set gives only rules. */
#ifndef VMM_PROFILE_UNWIND_H
#define VMM_PROFILE_UNWIND_H

#include "vmm/profile/view.h"

#define CALL_CHAIN_MAX 127 /* as perf's default */

/* The innermost comes first. */
struct call_chain {
	uint32_t length;
	uint32_t kernel_length; /* the rest is user code */
	uint64_t addresses[CALL_CHAIN_MAX];
};

/* What a function with a frame saves: always these two words, in this order. */
struct frame_record {
	uint64_t fp, return_address;
};

/* What one instruction does, as far as frames care. */
struct frame_step {
	enum {
		STEP_ON,       /* to `next` */
		STEP_SETS_FP,  /* the prologue's */
		STEP_LOADS_FP, /* the epilogue's */
		STEP_RETURNS,
		STEP_LEAVES, /* a call, or a jump to who knows where */
	} kind;
	uint64_t next;
	int64_t sp_change;  /* for STEP_SETS_FP, from the stack pointer to the frame pointer */
	bool link_on_stack; /* the return address is at `link_offset` above the stack pointer */
	uint32_t link_offset;
	bool saves_link; /* a compiler may put this after STEP_SETS_FP */
};

struct frame_rules {
	int32_t record_offset; /* from the frame pointer */

	/* Offsets in the registers that an exception's entry code saves: Linux's pt_regs. */
	struct {
		uint16_t pc, sp, fp, link, status;
	} saved;
	bool (*saved_from_user)(uint64_t status);

	struct frame_step (*decode)(const struct cpu_view *view, uint64_t pc);
	/* Where a leaf saves less than a whole record: completes it, if this is one. Or NULL. */
	bool (*leaf_record)(const struct cpu_view *view, const struct stopped_frame *frame,
			    struct frame_record *record);

	/*
	 * For entry code that does not set the frame pointer's low bit; both may be NULL. They give
	 * the address of the saved registers, if the record at `fp` is among them, or if it returns
	 * into entry code. Otherwise they give 0.
	 */
	uint64_t (*saved_around_record)(const struct cpu_view *view, uint64_t fp,
					const struct frame_record *record);
	uint64_t (*saved_by_caller)(const struct cpu_view *view, uint64_t fp,
				    const struct frame_record *record);
};

/* Ends where the stack is unmapped, corrupt or looping. */
void unwind(const struct frame_rules *rules, const struct cpu_view *view, struct call_chain *chain);

#endif
