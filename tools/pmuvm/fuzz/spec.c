/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/fuzz/spec.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "tools/pmuvm/fuzz/manual.h"
#include "vpmu/fail.h"

#define MAX_ATTEMPTS	4
#define REAL_CPU_ONE_IN 3 /* cases */

static bool write_out(char spec[VPMU_MAX_SPEC], const char *wanted, struct vpmu_error *error)
{
	struct fuzz_player player;

	if (!fuzz_player_open(&player, wanted, error))
		return false;
	snprintf(spec, VPMU_MAX_SPEC, "%s", vpmu_spec(player.pmu));
	fuzz_player_close(&player);
	return true;
}

/* Copies a key and some of the names that `defaults` lists for it. */
static char *narrow(char *end, const char *defaults, const char *key, struct dice *dice)
{
	const char *name = strstr(defaults, key);
	const char *separator = "";

	if (!name)
		return end;
	end = stpcpy(end, key);
	for (name += strlen(key) - 1; *name == '=' || *name == '+';) {
		size_t length = strcspn(++name, "+,");

		if (!dice_one_in(dice, 3)) {
			end = mempcpy(stpcpy(end, separator), name, length);
			separator = "+";
		}
		name += length;
	}
	return stpcpy(end, *separator ? "" : "none");
}

static char *choose_keys(char *end, const char *defaults, struct dice *dice)
{
	static const char *const arm_versions[] = { "3p5", "3p5", "3p4", "3p1", "3" };
	static const char *const depths[] = { "32", "24", "16", "8", "8", "off" };
	struct fuzz_shape shape;

	fuzz_read_shape(&shape, defaults);
	if (shape.model == FUZZ_INTEL && !shape.cpu)
		end += sprintf(end, ",version=%u", 5 - dice_roll(dice, 4));
	else if (shape.model == FUZZ_AMD)
		end += sprintf(end, ",version=%u", 2 - dice_roll(dice, 2));
	else if (shape.model == FUZZ_ARMV8)
		end = stpcpy(stpcpy(end, ",version="), DICE_PICK(dice, arm_versions));
	if (fuzz_has_legacy_lbr(&shape))
		end = stpcpy(end, dice_one_in(dice, 6) ? ",lbr=off" : "");
	else if (shape.model == FUZZ_INTEL)
		end = stpcpy(stpcpy(end, ",lbr="), DICE_PICK(dice, depths));
	if (dice_one_in(dice, 2))
		end += sprintf(end, ",counters=%u", dice_roll(dice, fuzz_is_x86(&shape) ? 9 : 32));
	if (!fuzz_has_legacy_lbr(&shape) && dice_one_in(dice, 3))
		end = narrow(end, defaults, ",lbr-features=", dice);
	if (!dice_one_in(dice, 4))
		return end;
	if (shape.cpu)
		return end + sprintf(end, ",events=0x%" PRIx64, shape.events & dice_bits(dice));
	return narrow(end, defaults, ",events=", dice);
}

/* Adds a real CPU to the recipe's keys, if one can be had with them. */
static void choose_cpu(char spec[VPMU_MAX_SPEC], char keys[2 * VPMU_MAX_SPEC], struct dice *dice)
{
	const size_t length = strlen(keys);
	const size_t first = dice_roll(dice, fuzz_cpu_count);

	for (size_t i = 0; i < fuzz_cpu_count; i++) {
		sprintf(keys + length, ",cpu=%s", fuzz_cpus[(first + i) % fuzz_cpu_count].name);
		if (write_out(spec, keys, NULL))
			return;
	}
	keys[length] = '\0';
}

bool fuzz_choose_spec(char spec[VPMU_MAX_SPEC], const struct fuzz_recipe *recipe, struct dice *dice,
		      struct vpmu_error *error)
{
	const size_t name_length = strcspn(recipe->spec, ",");
	const bool takes_real_cpu = recipe->kinds & FUZZ_KIND(VPMU_TRACE_PRECISE);
	char keys[2 * VPMU_MAX_SPEC];
	struct fuzz_shape shape;

	if (!write_out(spec, recipe->spec, error))
		return false;
	fuzz_read_shape(&shape, spec);
	if (shape.cpu && !takes_real_cpu)
		return vpmu_fail(error, EINVAL,
				 "the fuzzer's guests know only the generic CPU; leave out cpu=");
	if (!recipe->vary_shape)
		return true;
	snprintf(keys, sizeof(keys), "%s", recipe->spec);
	if (takes_real_cpu && fuzz_is_x86(&shape) && !strcasestr(keys, ",cpu=") &&
	    dice_one_in(dice, REAL_CPU_ONE_IN))
		choose_cpu(spec, keys, dice);
	/* The recipe's keys come last, and so win. Some mixtures make no PMU. */
	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		char wanted[4 * VPMU_MAX_SPEC];
		char *end = mempcpy(wanted, keys, name_length);

		stpcpy(choose_keys(end, spec, dice), keys + name_length);
		if (write_out(spec, wanted, NULL))
			break;
	}
	return true;
}
