/* SPDX-License-Identifier: MIT */
/*
 * The call stacks of the guest's threads, as their branches imply them. A mistake about a stack
 * moves costs between a function's callers, but never from one function to another.
 */
#ifndef VMM_SOFT_CALL_STACKS_H
#define VMM_SOFT_CALL_STACKS_H

#include "vmm/profile/call_tree.h"
#include "vmm/soft/isa.h"

#define FORK_ENTRIES 1024

enum arrival {
	ARRIVAL_JUMP,
	ARRIVAL_CALL,
	ARRIVAL_RETURN,
	ARRIVAL_UNWIND, /* an indirect jump into a function's middle, as longjmp() and throw make */
};

struct call_frame {
	uint32_t node, context, function;
	uint64_t entered[COSTS]; /* what its thread had spent by then */
};

struct call_stack {
	struct soft_place place; /* where it last was between two runs */
	enum arrival arrival;	 /* how it came to the instruction that it is yet to run */
	uint64_t spent[COSTS];
	uint64_t excess; /* of calls beyond MAX_CALL_DEPTH, which share the top frame */
	uint32_t depth, room;
	struct call_frame *frames;
	GList link;
};

struct call_stacks {
	struct call_tree *tree;
	struct call_stack *running; /* or NULL */
	GHashTable *parked;
	GQueue by_age;
	struct fork_point {
		struct soft_place place;
		uint32_t context;
	} forks[FORK_ENTRIES];
};

void call_stacks_init(struct call_stacks *stacks, struct call_tree *tree);
/* Ends every call that is still under way. */
void call_stacks_clear(struct call_stacks *stacks);

/* Makes the thread that goes on here the running one. */
void call_stacks_resume(struct call_stacks *stacks, struct soft_place place);
/* The running thread has entered the kernel, from which a copy of it may return. */
void call_stacks_note_trap(struct call_stacks *stacks);
void call_stacks_arrive(const struct call_stacks *stacks, enum arrival arrival, uint32_t function);

#endif
