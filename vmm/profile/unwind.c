/* SPDX-License-Identifier: MIT */
#include "vmm/profile/unwind.h"

#define SAVED_REGISTERS_BIT 1
#define MAX_STEPS_AHEAD	    96

struct walk {
	const struct frame_rules *rules;
	const struct cpu_view *view;
	struct call_chain *chain;
	enum vpmu_mode mode;
	uint32_t visits;
	uint64_t visited[2 * CALL_CHAIN_MAX];
};

static bool add(struct walk *walk, uint64_t address)
{
	struct call_chain *chain = walk->chain;

	if (chain->length == CALL_CHAIN_MAX)
		return false;
	chain->addresses[chain->length++] = address;
	chain->kernel_length += walk->mode == VPMU_MODE_KERNEL;
	return true;
}

/* Kernels switch stacks in either direction, so only a second visit shows a loop. */
static bool visit(struct walk *walk, uint64_t link)
{
	if (!link || (link & ~SAVED_REGISTERS_BIT) % sizeof(uint64_t) ||
	    walk->visits == G_N_ELEMENTS(walk->visited))
		return false;
	for (uint32_t i = 0; i < walk->visits; i++)
		if (walk->visited[i] == link)
			return false;
	walk->visited[walk->visits++] = link;
	return true;
}

static bool read_saved(struct walk *walk, uint64_t address, struct stopped_frame *frame)
{
	const struct frame_rules *rules = walk->rules;
	const struct cpu_view *view = walk->view;
	uint64_t status;

	if (walk->mode == VPMU_MODE_USER || !visit(walk, address + SAVED_REGISTERS_BIT) ||
	    !view_read_word(view, address + rules->saved.pc, &frame->pc) ||
	    !view_read_word(view, address + rules->saved.sp, &frame->sp) ||
	    !view_read_word(view, address + rules->saved.fp, &frame->fp) ||
	    !view_read_word(view, address + rules->saved.link, &frame->link) ||
	    !view_read_word(view, address + rules->saved.status, &status))
		return false;
	frame->mode = rules->saved_from_user(status) ? VPMU_MODE_USER : VPMU_MODE_KERNEL;
	return frame->pc;
}

/* Where the registers are that the record's caller saved, if it is entry code; or 0. */
static uint64_t saved_by_caller(const struct walk *walk, uint64_t fp,
				const struct frame_record *record)
{
	if (record->fp & SAVED_REGISTERS_BIT)
		return record->fp - SAVED_REGISTERS_BIT;
	return walk->rules->saved_by_caller ? walk->rules->saved_by_caller(walk->view, fp, record) :
					      0;
}

/*
 * Reads on from the PC, to learn whether the function's record is yet to be made, or is gone. If so
 * it gives what that would hold, and the function's own frame pointer. Every path from one place
 * finds the frame in the same state, so any one will do.
 */
static bool lacks_record(const struct walk *walk, const struct stopped_frame *frame,
			 struct frame_record *record, uint64_t *fp)
{
	struct frame_step step = { STEP_ON, .next = frame->pc };
	uint64_t link = frame->link;
	uint64_t sp = frame->sp;
	bool link_unsaved = false;

	for (uint32_t i = 0; i < MAX_STEPS_AHEAD && step.kind == STEP_ON; i++) {
		step = walk->rules->decode(walk->view, step.next);
		link_unsaved |= step.saves_link;
		if (step.link_on_stack && !link_unsaved &&
		    !view_read_word(walk->view, sp + step.link_offset, &link))
			return false;
		sp += (uint64_t)step.sp_change;
	}
	if (step.kind == STEP_SETS_FP || step.kind == STEP_RETURNS)
		*fp = sp;
	else if (!link_unsaved ||
		 !view_read_word(walk->view, frame->fp + (uint64_t)walk->rules->record_offset,
				 &record->fp))
		return false;
	record->return_address = link;
	return true;
}

/* Adds the callers of a stopped function. Returns where saved registers end them, or 0. */
static uint64_t add_callers(struct walk *walk, const struct stopped_frame *frame)
{
	const struct frame_rules *rules = walk->rules;
	struct frame_record record = { .fp = frame->fp };
	uint64_t fp = frame->fp;
	uint64_t saved;

	if ((lacks_record(walk, frame, &record, &fp) ||
	     (rules->leaf_record && rules->leaf_record(walk->view, frame, &record))) &&
	    (!record.return_address || !add(walk, record.return_address)))
		return 0;
	while (!(saved = saved_by_caller(walk, fp, &record))) {
		fp = record.fp;
		if (!visit(walk, fp) || !view_read(walk->view, fp + (uint64_t)rules->record_offset,
						   &record, sizeof(record)))
			return 0;
		if (rules->saved_around_record && walk->mode == VPMU_MODE_KERNEL)
			saved = rules->saved_around_record(walk->view, fp, &record);
		if (saved || !record.return_address || !add(walk, record.return_address))
			break;
	}
	return saved;
}

void unwind(const struct frame_rules *rules, const struct cpu_view *view, struct call_chain *chain)
{
	struct stopped_frame frame = view->frame;
	struct walk walk = { .rules = rules, .view = view, .chain = chain };
	uint64_t saved;

	chain->length = chain->kernel_length = 0;
	do {
		walk.mode = frame.mode;
		if (!add(&walk, frame.pc) || !rules || !view->has_frames)
			return;
		saved = add_callers(&walk, &frame);
	} while (saved && read_saved(&walk, saved, &frame));
}
