/* SPDX-License-Identifier: MIT */
/* Judges what vpmu_save() writes, and which changes to that vpmu_restore() takes. */
#include <endian.h>

#include "tools/pmuvm/fuzz/oracles.h"
#include "tools/pmuvm/fuzz/reference/state.h"

#define CHANGES 16

static size_t size_of(const struct reference_state *state)
{
	return state->length * sizeof(uint64_t);
}

static bool saves_as(struct vpmu *pmu, const struct reference_state *state)
{
	uint64_t words[REFERENCE_STATE_WORDS];

	words[0] = 0;
	if (vpmu_save(pmu, words, size_of(state) - 1) != size_of(state) || words[0] ||
	    vpmu_save(pmu, words, size_of(state)) != size_of(state))
		return false;
	for (size_t i = 0; i < state->length; i++)
		if (le64toh(words[i]) != state->words[i])
			return false;
	return true;
}

static bool restore(struct vpmu *pmu, const struct reference_state *state)
{
	uint64_t words[REFERENCE_STATE_WORDS];

	for (size_t i = 0; i < state->length; i++)
		words[i] = htole64(state->words[i]);
	return vpmu_restore(pmu, words, size_of(state), NULL);
}

/* Mostly a register, and of those mostly the first few, which have the most rules. */
static size_t choose_word(const struct reference_state *state, struct dice *dice)
{
	if (dice_one_in(dice, 4))
		return dice_roll(dice, state->length);
	return state->registers +
	       dice_roll(dice, dice_one_in(dice, 3) ? 8 : state->registers_end - state->registers);
}

static uint64_t change_word(uint64_t word, struct dice *dice)
{
	switch (dice_roll(dice, 6)) {
	case 0:
		return dice_roll(dice, 4);
	case 1:
		return vpmu_low_bits(dice_roll(dice, 65));
	case 2: /* a RISC-V counter's configuration */
		return dice_roll(dice, 20) << 8 | 1;
	case 3:
		return word ^ VPMU_BIT(dice_roll(dice, 8));
	default:
		return word ^ VPMU_BIT(dice_roll(dice, 64));
	}
}

/* Good state is taken whole. Bad state leaves the PMU with the last that was taken. */
static bool judges_changes(struct vpmu *pmu, const struct reference *ref,
			   const struct reference_state *state, struct dice *dice)
{
	struct reference_state changed = *state, taken = *state;

	if (!restore(pmu, state))
		return false;
	for (int i = 0; i < CHANGES; i++) {
		const size_t index = choose_word(state, dice);
		const uint64_t value = change_word(state->words[index], dice);
		const bool valid = reference_state_may_hold(ref, state, index, value);

		changed.words[index] = value;
		if (valid)
			taken = changed;
		if (restore(pmu, &changed) != valid ||
		    ((valid || i == CHANGES - 1) && !saves_as(pmu, &taken)))
			return false;
		changed.words[index] = state->words[index];
	}
	return true;
}

enum fuzz_oracle fuzz_judge_saved_state(const struct fuzz_player *player,
					const struct reference *ref, struct dice *dice)
{
	struct reference_state state;
	struct fuzz_player other;
	bool right;

	reference_save(ref, &state);
	if (!saves_as(player->pmu, &state))
		return ORACLE_SAVED_STATE;
	if (!fuzz_player_open(&other, vpmu_spec(player->pmu), NULL))
		return ORACLE_SPECIFICATION;
	right = judges_changes(other.pmu, ref, &state, dice);
	fuzz_player_close(&other);
	/* The case goes on from its own state, restored in place, unless that would end a refill.
	 */
	return right && (ref->refilling || restore(player->pmu, &state)) ? ORACLE_NONE :
									   ORACLE_RESTORE;
}
