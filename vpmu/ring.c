/* SPDX-License-Identifier: MIT */
#include "vpmu/ring.h"

#include <string.h>

#include "vpmu/model.h"
#include "vpmu/source/source.h"
#include "vpmu/trace/record.h"

/* A source lists only the rings that record, so that a branch costs nothing more. */
static void relist(struct vpmu_ring *ring)
{
	struct vpmu_ring **link = &ring->source->rings;

	while (*link && *link != ring)
		link = &(*link)->next;
	if (*link)
		*link = ring->next;
	if (ring->running || ring->refilling) {
		ring->next = *link;
		*link = ring;
	}
}

void vpmu_ring_run(struct vpmu_ring *ring, bool running)
{
	ring->running = running;
	relist(ring);
}

void vpmu_ring_clear(struct vpmu_ring *ring, unsigned int depth)
{
	memset(ring->slots, 0, sizeof(ring->slots));
	ring->depth = depth;
	ring->cycles = 0;
}

void vpmu_ring_reset(struct vpmu_ring *ring, unsigned int depth)
{
	ring->top = 0;
	ring->refilling = false;
	ring->before_interrupt = (struct vpmu_record){ 0 };
	vpmu_ring_run(ring, false);
	vpmu_ring_clear(ring, depth);
}

static inline bool records_mode(const struct vpmu_ring *ring, enum vpmu_mode mode)
{
	return ring->filter.modes & VPMU_MODE_BIT(mode == VPMU_MODE_USER);
}

/* A call to the next instruction only fetches its own address, and no return will match it. */
static inline bool is_zero_length_call(const struct vpmu_ring *ring,
				       const struct vpmu_branch *branch)
{
	return branch->kind == VPMU_BRANCH_CALL &&
	       branch->to - branch->from == ring->format.call_length;
}

static inline void push(struct vpmu_ring *ring, const struct vpmu_branch *branch,
			enum vpmu_mode from_mode)
{
	const struct vpmu_ring_format *format = &ring->format;

	ring->top = (ring->top - 1) % VPMU_RING_SLOTS;
	ring->slots[ring->top] = (struct vpmu_record){
		.from = records_mode(ring, from_mode) ? branch->from : VPMU_RING_HIDDEN,
		.to = branch->to,
		.info = format->kind_bits[branch->kind] | ring->cycles |
			format->mispredict_bits * branch->mispredicted,
	};
	ring->cycles = 0;
}

static inline void pop(struct vpmu_ring *ring)
{
	ring->top = (ring->top + 1) % VPMU_RING_SLOTS;
	*vpmu_ring_record(ring, ring->depth - 1) = (struct vpmu_record){ 0 };
}

static inline bool passes(const struct vpmu_ring *ring, const struct vpmu_branch *branch)
{
	return (unsigned int)branch->kind < VPMU_BRANCH_KINDS &&
	       ring->filter.kinds & VPMU_BIT(branch->kind) && records_mode(ring, branch->to_mode);
}

static inline void take(struct vpmu_ring *ring, const struct vpmu_branch *branch,
			enum vpmu_mode from_mode)
{
	ring->cycles += vpmu_min(branch->cycles, ring->format.max_cycles - ring->cycles);
	if (branch->interrupt)
		ring->before_interrupt = ring->slots[ring->top];
	if (!passes(ring, branch))
		return;
	if (ring->filter.call_stack && branch->kind == VPMU_BRANCH_RET)
		pop(ring);
	else if (!ring->filter.call_stack || !is_zero_length_call(ring, branch))
		push(ring, branch, from_mode);
}

void vpmu_source_branch(struct vpmu_source *source, const struct vpmu_branch *branch)
{
	if ((unsigned int)branch->kind >= VPMU_BRANCH_KINDS)
		return;
	if (source->recorder)
		vpmu_record_branch(source, branch);
	for (struct vpmu_ring *ring = source->rings; ring; ring = ring->next)
		take(ring, branch, source->mode);
}

size_t vpmu_source_branch_window(const struct vpmu_source *source)
{
	for (const struct vpmu_ring *ring = source->rings; ring; ring = ring->next)
		if (ring->filter.call_stack ||
		    ring->filter.kinds != VPMU_BIT(VPMU_BRANCH_KINDS) - 1)
			return SIZE_MAX;
	/* The one before the oldest gives that its cycles, and the newest may leave the mode. */
	return VPMU_RING_SLOTS + 2;
}

/* Only whole turns of the ring leave its top where it was. */
size_t vpmu_source_branch_step(const struct vpmu_source *source)
{
	for (const struct vpmu_ring *ring = source->rings; ring; ring = ring->next)
		if (ring->format.shows_top)
			return VPMU_RING_SLOTS;
	return 1;
}

bool vpmu_source_records_branches(const struct vpmu_source *source)
{
	return source->rings;
}

uint64_t vpmu_branches_features(const struct vpmu *pmu)
{
	return pmu->shape.branch_features;
}

bool vpmu_branches_wanted(const struct vpmu *pmu)
{
	return pmu->shape.branch_depth && pmu->model->branches_wanted(pmu);
}

void vpmu_branches_begin_refill(struct vpmu *pmu)
{
	if (!pmu->shape.branch_depth)
		return;
	vpmu_record_operation(pmu, "refill begin");
	vpmu_ring_clear(&pmu->ring, pmu->ring.depth);
	pmu->ring.refilling = true;
	relist(&pmu->ring);
}

bool vpmu_branches_records_mode(const struct vpmu *pmu, enum vpmu_mode mode)
{
	return records_mode(&pmu->ring, mode);
}

bool vpmu_branches_full(const struct vpmu *pmu)
{
	const struct vpmu_ring *ring = &pmu->ring;
	const struct vpmu_record *oldest =
		&ring->slots[(ring->top + ring->depth - 1) % VPMU_RING_SLOTS];

	return !ring->depth || oldest->from || oldest->to;
}

void vpmu_branches_end_refill(struct vpmu *pmu)
{
	if (!pmu->ring.refilling)
		return;
	vpmu_record_operation(pmu, "refill end");
	pmu->ring.refilling = false;
	relist(&pmu->ring);
	pmu->model->branches_refilled(pmu);
}
