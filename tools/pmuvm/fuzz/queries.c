/* SPDX-License-Identifier: MIT */
/* Judges what a VMM may ask of a PMU and its exact source between two operations. */
#include <inttypes.h>
#include <string.h>

#include "tools/pmuvm/fuzz/oracles.h"

/* The deepest ring, the branch that gives its oldest record the cycles, and a change of mode. */
#define BRANCH_WINDOW (REFERENCE_RECORDS + 2)

#define MAX_NOTICES (FUZZ_NAMED_EVENTS + 8)

static bool branch_queries_agree(const struct fuzz_player *player, const struct reference *ref)
{
	const bool records = reference_lbr_is_enabled(ref) || ref->refilling;
	const struct reference_record *oldest =
		ref->lbr_depth ? &ref->records[ref->lbr_depth - 1] : NULL;

	/* With no LBR, a refill must start nothing. */
	if (!oldest)
		vpmu_branches_begin_refill(player->pmu);
	for (enum vpmu_mode mode = VPMU_MODE_KERNEL; mode <= VPMU_MODE_USER; mode++)
		if (vpmu_branches_records_mode(player->pmu, mode) !=
		    (oldest && reference_lbr_records_mode(ref, mode)))
			return false;
	return vpmu_branches_wanted(player->pmu) == reference_lbr_wants_refill(ref) &&
	       vpmu_branches_full(player->pmu) == (!oldest || oldest->from || oldest->to) &&
	       vpmu_source_records_branches(player->source) == records &&
	       vpmu_source_branch_step(player->source) ==
		       (records && fuzz_has_legacy_lbr(ref->shape) ? REFERENCE_RECORDS : 1) &&
	       vpmu_source_branch_window(player->source) ==
		       (records && reference_lbr_may_skip_a_kind(ref) ? SIZE_MAX : BRANCH_WINDOW);
}

static bool budget_is_right(const struct vpmu_source *source, const struct reference *ref,
			    enum vpmu_event event)
{
	const uint64_t budget = vpmu_source_budget(source, event);
	const uint64_t share =
		ref->shape->cpu ? reference_x86_share_of_sum(ref, event) : UINT64_MAX;

	return budget && budget <= share && !reference_would_overflow(ref, event, budget - 1) &&
	       (budget == share || reference_would_overflow(ref, event, budget));
}

/* The notices that the last operation raised. */
struct inbox {
	const char *notices[MAX_NOTICES];
	size_t count;
};

static bool take_notice(struct inbox *inbox, const char *words)
{
	for (size_t i = 0; i < inbox->count; i++) {
		if (strstr(inbox->notices[i], words)) {
			inbox->notices[i] = inbox->notices[--inbox->count];
			return true;
		}
	}
	return false;
}

/* A counter runs whose event is unavailable. If a notice about that is owed, is it there? */
static bool is_told_of(struct inbox *inbox, struct fuzz_notices *notices, uint64_t code)
{
	char words[40] = "go unnamed";

	for (size_t i = 0; i < notices->count; i++)
		if (notices->codes[i] == code || i == FUZZ_NAMED_EVENTS)
			return true;
	if (notices->count < FUZZ_NAMED_EVENTS)
		snprintf(words, sizeof(words), "event 0x%" PRIx64 ",", code);
	notices->codes[notices->count++] = code;
	return take_notice(inbox, words);
}

static bool is_told_once(struct inbox *inbox, bool *told, bool has_cause, const char *words)
{
	if (*told || !has_cause)
		return true;
	*told = true;
	return take_notice(inbox, words);
}

static bool cpu_notices_are_given(struct inbox *inbox, const struct reference *ref,
				  struct fuzz_notices *notices)
{
	return is_told_once(inbox, &notices->level_2,
			    reference_cpu_counts_metrics(ref) &&
				    ref->shape->cpu->core == FUZZ_GOLDEN_COVE,
			    "level 2") &&
	       is_told_once(inbox, &notices->no_latency,
			    reference_cpu_samples_memory(ref) &&
				    !bit(ref->shape->events, VPMU_EVENT_SLOW_LOADS),
			    "no true latencies") &&
	       is_told_once(inbox, &notices->lost_sample, ref->lost_a_sample, "loses precise");
}

static enum fuzz_oracle judge_inputs(struct vpmu_source *source, const struct reference *ref,
				     struct fuzz_notices *notices)
{
	struct inbox inbox = { .count = 0 };
	uint64_t selected = 0;

	while (inbox.count < MAX_NOTICES &&
	       (inbox.notices[inbox.count] = vpmu_source_notice(source)))
		inbox.count++;
	for (uint64_t enabled = reference_enabled(ref); enabled;) {
		const struct reference_input input = reference_input(ref, vpmu_take_bit(&enabled));

		if (!input.in_kernel && !input.in_user)
			continue;
		selected |= reference_counted(input) | reference_cancelling(input);
		if (input.selected == FUZZ_NO_EVENT && !input.added &&
		    !is_told_of(&inbox, notices, input.code))
			return ORACLE_NOTICES;
	}
	if (!cpu_notices_are_given(&inbox, ref, notices) || inbox.count)
		return ORACLE_NOTICES;
	if (reference_cpu_samples_memory(ref))
		selected |= ref->shape->events & VPMU_EVENT_BIT(VPMU_EVENT_SLOW_LOADS);
	if (vpmu_source_latency_threshold(source) != reference_cpu_latency_threshold(ref))
		return ORACLE_SELECTED;
	return vpmu_source_selected(source) == (selected & ~VPMU_EVENT_BIT(FUZZ_NO_EVENT)) ?
		       ORACLE_NONE :
		       ORACLE_SELECTED;
}

static bool statistics_agree(const struct vpmu *pmu, const struct reference *ref)
{
	for (enum vpmu_event event = 0; event < VPMU_EVENT_COUNT; event++)
		if (vpmu_total(pmu, event) != ref->statistics.totals[event])
			return false;
	return !vpmu_total(pmu, VPMU_EVENT_COUNT) &&
	       vpmu_accesses(pmu) == ref->statistics.accesses &&
	       vpmu_interrupts_raised(pmu) == ref->statistics.interrupts;
}

struct listing {
	struct reference kernel; /* a copy, to read from */
	uint32_t listed[FUZZ_MAX_FAMILIES];
	bool is_wrong;
};

static struct fuzz_answer read_reference(struct listing *listing, uint32_t reg)
{
	return reference_play(&listing->kernel,
			      &(struct fuzz_op){ .kind = VPMU_TRACE_READ, .target = reg });
}

static void visit_register(void *opaque, const char *name, uint32_t reg, uint64_t value)
{
	struct listing *listing = opaque;
	const struct fuzz_shape *shape = listing->kernel.shape;
	unsigned int index;
	const struct fuzz_family *family = fuzz_find_register(shape, reg, &index);

	if (family && *name &&
	    fuzz_answers_agree(read_reference(listing, reg),
			       (struct fuzz_answer){ .value = value }))
		listing->listed[family - shape->families] |= 1U << index;
	else
		listing->is_wrong = true;
}

static bool register_list_agrees(struct vpmu *pmu, const struct reference *ref)
{
	struct listing listing = { .kernel = *ref };

	listing.kernel.mode = VPMU_MODE_KERNEL;
	vpmu_list_registers(pmu, visit_register, &listing);
	for (size_t i = 0; i < ref->shape->family_count; i++) {
		const struct fuzz_family *family = &ref->shape->families[i];

		for (unsigned int n = 0; n < family->count; n++)
			if (!bit(listing.listed[i], n) &&
			    read_reference(&listing, family->first + n * family->stride).access ==
				    VPMU_ACCESS_OK)
				return false;
	}
	return !listing.is_wrong;
}

/* Mostly one that is being counted. */
static enum vpmu_event choose_event(const struct vpmu_source *source, struct dice *dice)
{
	const enum vpmu_event any = dice_roll(dice, VPMU_EVENT_COUNT);
	const uint64_t selected = vpmu_source_selected(source);

	if (!selected || dice_one_in(dice, 4))
		return any;
	return __builtin_ctzll(selected & ~vpmu_low_bits(any) ?: selected);
}

enum fuzz_oracle fuzz_judge_queries(const struct fuzz_player *player, const struct reference *ref,
				    struct fuzz_notices *notices, struct dice *dice)
{
	const enum fuzz_oracle oracle = judge_inputs(player->source, ref, notices);
	const enum vpmu_event event = choose_event(player->source, dice);

	if (oracle)
		return oracle;
	if (!branch_queries_agree(player, ref))
		return ORACLE_BRANCH_QUERIES;
	if (vpmu_scounteren(player->pmu) != ref->scounteren)
		return ORACLE_REGISTER_LIST;
	if (dice_one_in(dice, 16) && !budget_is_right(player->source, ref, event))
		return ORACLE_BUDGET;
	if (dice_one_in(dice, 16) && !statistics_agree(player->pmu, ref))
		return ORACLE_STATISTICS;
	if (dice_one_in(dice, 1024) && !register_list_agrees(player->pmu, ref))
		return ORACLE_REGISTER_LIST;
	return dice_one_in(dice, 512) ? fuzz_judge_saved_state(player, ref, dice) : ORACLE_NONE;
}
