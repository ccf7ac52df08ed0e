/* SPDX-License-Identifier: MIT */
/*
 * Reads the branches that blocks have logged. The engine gets those that it must see one by one;
 * all earlier ones are only counted and predicted, which is much quicker.
 */
#include "arch/x86/jit/jit.h"

struct reader {
	struct soft *soft;
	const struct branch_log *log;
	const struct site *sites;
	const struct code_page *pages;
	uint64_t address_mask;
};

static uint32_t was_taken(const struct branch_entry *entry)
{
	return entry->site / SITE_MARK;
}

static bool is_conditional(const struct branch_entry *entry)
{
	return G_LIKELY(!(entry->site & SITE_UNCONDITIONAL));
}

static const struct site *site_of(const struct reader *reader, const struct branch_entry *entry)
{
	return &reader->sites[entry->site % SITE_UNCONDITIONAL];
}

static uint64_t target_of(const struct reader *reader, const struct branch_entry *entry)
{
	return reader->log->targets[entry - reader->log->entries];
}

static uint64_t address_after(const struct reader *reader, const struct site *site)
{
	return (reader->pages[site->page].address + site->offset + site->size) &
	       reader->address_mask;
}

/* It avoids a jump that the host would mispredict as the guest did. */
static uint64_t destination(const struct reader *reader, const struct branch_entry *entry)
{
	const struct site *site = site_of(reader, entry);
	const int64_t distance =
		(int64_t)(site->operand - site->offset - site->size) * was_taken(entry);

	if (site->branch == VPMU_BRANCH_JCC || site->branch == VPMU_BRANCH_JMP ||
	    site->branch == VPMU_BRANCH_CALL)
		return (address_after(reader, site) + (uint64_t)distance) & reader->address_mask;
	return target_of(reader, entry);
}

static void hand_over(const struct reader *reader, const struct branch_entry *entry,
		      int32_t held_back)
{
	struct soft *soft = reader->soft;
	const struct site *site = site_of(reader, entry);
	const int32_t left = held_back + (int32_t)(entry->budget >> BUDGET_SHIFT);
	struct logged_branch *branch = &soft->branch_log[soft->logged_branches];

	branch->after = address_after(reader, site);
	branch->to = destination(reader, entry);
	branch->left = left;
	branch->retired = soft_retired(soft, left);
	branch->branches =
		(uint32_t)soft->pending[VPMU_EVENT_BRANCHES] + (entry->budget & MAX_BUDGET);
	branch->size = site->size;
	branch->kind = site->branch;
	x86_count_branch_kind(soft->pending, site->branch);
	if (++soft->logged_branches == BRANCH_LOG_SIZE)
		soft_read_branch_log(soft);
}

static void count(const struct reader *reader, const struct branch_entry *entry,
		  const struct branch_entry *end)
{
	uint64_t *pending = reader->soft->pending;
	uint64_t conditional = 0;
	uint64_t taken = 0;

	for (; entry < end; entry++) {
		if (is_conditional(entry))
			conditional++;
		else
			x86_count_branch_kind(pending, site_of(reader, entry)->branch);
		taken += was_taken(entry);
	}
	pending[VPMU_EVENT_COND_BRANCHES] += conditional;
	pending[VPMU_EVENT_TAKEN_BRANCHES] += taken;
}

/* The predictor of directions looks at no more of an address than its offset in the page. */
static inline __attribute__((always_inline)) uint64_t predict(const struct reader *shared,
							      const struct branch_entry *entry,
							      const struct branch_entry *end)
{
	G_STATIC_ASSERT(GUEST_PAGE_SIZE % PREDICTOR_ENTRIES == 0);
	const struct reader reader = *shared;
	struct predictor *predictor = &reader.soft->cpu->predictor;
	uint32_t history = predictor->history;
	uint64_t misses = 0;

	for (; entry < end; entry++) {
		if (is_conditional(entry)) {
			misses += predictor_misses_direction(predictor, &history,
							     entry->end_in_page, was_taken(entry));
		} else {
			const struct site *site = site_of(&reader, entry);

			misses += predictor_misses_target(predictor, site->branch,
							  address_after(&reader, site),
							  target_of(&reader, entry));
		}
	}
	predictor->history = history;
	return misses;
}

static const struct branch_entry *go_back(const struct branch_entry *log,
					  const struct branch_entry *entry, size_t taken)
{
	while (taken && entry > log)
		taken -= was_taken(--entry);
	return entry;
}

/* If any are left out, so is all of the engine's own log. */
static const struct branch_entry *first_to_hand_over(const struct soft *soft,
						     const struct branch_entry *log,
						     const struct branch_entry *end)
{
	const size_t window = soft_branch_window(soft);
	const struct branch_entry *first = window == SIZE_MAX ? log : go_back(log, end, window);
	const size_t step = first > log ? soft_branch_step(soft) : 1;

	if (step == 1)
		return first;

	size_t left_out = soft_taken_branches(soft);

	for (const struct branch_entry *entry = log; entry < first; entry++)
		left_out += was_taken(entry);
	return go_back(log, first, left_out % step);
}

void jit_read_branch_log(struct jit *jit, uint32_t mode, int32_t held_back)
{
	struct soft *soft = &jit->soft;
	const struct reader reader = { soft, jit->branch_log, jit->sites, jit->low->pages,
				       mode & MODE_32_BIT ? UINT32_MAX : UINT64_MAX };
	const struct branch_entry *end =
		(const struct branch_entry *)(uintptr_t)jit->low->frame.branch_cursor;
	const struct branch_entry *log = jit->branch_log->entries;
	const struct branch_entry *entry = first_to_hand_over(soft, log, end);

	if (entry > log) {
		soft_skip_branch_log(soft);
		if (soft->selected & (SOFT_KIND_EVENTS | SOFT_EVENT(TAKEN_BRANCHES)))
			count(&reader, log, entry);
		/* The copy that adds up no misses is quicker. */
		if (soft_unmodelled_events(soft) & SOFT_EVENT(BRANCH_MISSES))
			soft->pending[VPMU_EVENT_BRANCH_MISSES] += predict(&reader, log, entry);
		else if (soft_predicts_branches(soft))
			predict(&reader, log, entry);
	}
	for (; entry < end; entry++)
		hand_over(&reader, entry, held_back);
	/* Before the model's ring has lost their times. */
	if (mode & MODE_TRACES_CALLS)
		soft_read_branch_log(soft);
	jit->low->frame.branch_cursor = (uintptr_t)log;
}
