/* SPDX-License-Identifier: MIT */
#include "vmm/soft/call_stacks.h"

#include <string.h>

/* Nothing tells of a thread's end, so the one that has waited longest is taken to have ended. */
#define MAX_PARKED 4096
/* How far after a trapping instruction its thread may go on. */
#define MAX_TRAP_SIZE 16

static guint hash_place(gconstpointer key)
{
	const struct soft_place *place = key;

	return (guint)((place->address_space ^ place->sp) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static gboolean is_same_stack(gconstpointer first, gconstpointer second)
{
	const struct soft_place *a = first;
	const struct soft_place *b = second;

	return a->address_space == b->address_space && a->sp == b->sp;
}

static bool continues(const struct soft_place *before, const struct soft_place *now)
{
	return before->sp == now->sp && now->pc - before->pc < MAX_TRAP_SIZE;
}

void call_stacks_init(struct call_stacks *stacks, struct call_tree *tree)
{
	stacks->tree = tree;
	stacks->parked = g_hash_table_new(hash_place, is_same_stack);
}

static uint32_t top_context(const struct call_stack *stack)
{
	return stack->depth ? stack->frames[stack->depth - 1].context : CALL_TREE_ROOT;
}

static void push(struct call_tree *tree, struct call_stack *stack, uint32_t function, bool is_call)
{
	const uint32_t node = call_tree_callee(tree, top_context(stack), function);

	if (stack->depth == stack->room) {
		stack->room = 2 * stack->room ?: 16;
		stack->frames = g_renew(struct call_frame, stack->frames, stack->room);
	}

	struct call_frame *frame = &stack->frames[stack->depth++];

	frame->node = node;
	frame->context = tree->nodes[node].context;
	frame->function = function;
	memcpy(frame->entered, stack->spent, sizeof(frame->entered));
	tree->nodes[node].calls += is_call;
}

static void pop_to(struct call_tree *tree, struct call_stack *stack, uint32_t depth)
{
	while (stack->depth > depth) {
		const struct call_frame *frame = &stack->frames[--stack->depth];

		for (enum cost cost = 0; cost < COSTS; cost++)
			tree->nodes[frame->node].inclusive[cost] +=
				stack->spent[cost] - frame->entered[cost];
	}
}

static void pop(struct call_tree *tree, struct call_stack *stack)
{
	pop_to(tree, stack, MAX(stack->depth, 1) - 1);
}

static bool unwind_to(struct call_tree *tree, struct call_stack *stack, uint32_t function)
{
	uint32_t depth = stack->depth;

	while (depth && stack->frames[depth - 1].function != function)
		depth--;
	if (!depth)
		return false;
	pop_to(tree, stack, depth);
	stack->excess = 0;
	return true;
}

/* A jump to another function takes the place of the one that jumped, as it does on the real stack.
 */
void call_stacks_arrive(const struct call_stacks *stacks, enum arrival arrival, uint32_t function)
{
	struct call_tree *tree = stacks->tree;
	struct call_stack *stack = stacks->running;

	if (arrival == ARRIVAL_CALL) {
		if (stack->depth < MAX_CALL_DEPTH)
			return push(tree, stack, function, true);
		stack->excess++;
	} else if (arrival == ARRIVAL_RETURN && stack->excess) {
		stack->excess--;
	} else if (arrival == ARRIVAL_RETURN) {
		pop(tree, stack);
		if (unwind_to(tree, stack, function))
			return;
	} else if ((stack->depth && stack->frames[stack->depth - 1].function == function) ||
		   (arrival == ARRIVAL_UNWIND && unwind_to(tree, stack, function))) {
		return;
	}
	pop(tree, stack);
	push(tree, stack, function, arrival == ARRIVAL_CALL || arrival == ARRIVAL_JUMP);
}

static void end_stack(const struct call_stacks *stacks, struct call_stack *stack)
{
	pop_to(stacks->tree, stack, 0);
	g_free(stack->frames);
	g_free(stack);
}

static struct call_stack *unpark(struct call_stacks *stacks, struct call_stack *stack)
{
	g_hash_table_remove(stacks->parked, &stack->place);
	g_queue_unlink(&stacks->by_age, &stack->link);
	return stack;
}

static void park(struct call_stacks *stacks, struct call_stack *stack)
{
	struct call_stack *ended = g_hash_table_lookup(stacks->parked, &stack->place);

	if (!ended && stacks->by_age.length == MAX_PARKED)
		ended = stacks->by_age.head->data;
	if (ended)
		end_stack(stacks, unpark(stacks, ended));
	g_hash_table_insert(stacks->parked, &stack->place, stack);
	g_queue_push_tail_link(&stacks->by_age, &stack->link);
}

static struct fork_point *fork_point_of(struct call_stacks *stacks, uint64_t sp)
{
	return &stacks->forks[hash_place(&(struct soft_place){ .sp = sp }) % FORK_ENTRIES];
}

void call_stacks_note_trap(struct call_stacks *stacks)
{
	const struct call_stack *stack = stacks->running;

	*fork_point_of(stacks, stack->place.sp) =
		(struct fork_point){ stack->place, top_context(stack) };
}

/* A forked process starts with its parent's calls. A thread or signal handler starts with none. */
static struct call_stack *start_stack(struct call_stacks *stacks, const struct soft_place *place)
{
	const struct fork_point *fork = fork_point_of(stacks, place->sp);
	const struct call_node *nodes = stacks->tree->nodes;
	struct call_stack *stack = g_new0(struct call_stack, 1);
	uint32_t functions[MAX_CALL_DEPTH];
	uint32_t count = 0;

	stack->link.data = stack;
	if (continues(&fork->place, place))
		for (uint32_t node = fork->context; node && count < MAX_CALL_DEPTH;
		     node = nodes[node].parent)
			functions[count++] = nodes[node].function;
	while (count)
		push(stacks->tree, stack, functions[--count], false);
	return stack;
}

/* The kernel gives a thread back the stack pointer that it took, and that tells threads apart. */
void call_stacks_resume(struct call_stacks *stacks, struct soft_place place)
{
	struct call_stack *stack = stacks->running;

	if (!stack || !is_same_stack(&stack->place, &place) || !continues(&stack->place, &place)) {
		if (stack)
			park(stacks, stack);
		stack = g_hash_table_lookup(stacks->parked, &place);
		stack = stack && continues(&stack->place, &place) ? unpark(stacks, stack) :
								    start_stack(stacks, &place);
	}
	stack->place = place;
	stacks->running = stack;
}

void call_stacks_clear(struct call_stacks *stacks)
{
	if (stacks->running)
		end_stack(stacks, stacks->running);
	while (stacks->by_age.head)
		end_stack(stacks, unpark(stacks, stacks->by_age.head->data));
	g_hash_table_unref(stacks->parked);
}
