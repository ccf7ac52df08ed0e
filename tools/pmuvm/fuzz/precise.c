/* SPDX-License-Identifier: MIT */
/* Judges one PEBS record on a real Intel CPU, with any groups and a buffer that may be bad. */
#include <endian.h>
#include <string.h>

#include "tools/pmuvm/fuzz/oracles.h"

#define PERFEVTSEL0    0x186
#define DEBUGCTL       0x1d9
#define FIXED_CTR0     0x309
#define FIXED_CTR_CTRL 0x38d
#define GLOBAL_STATUS  0x38e
#define GLOBAL_CTRL    0x38f
#define PEBS_ENABLE    0x3f1
#define PEBS_DATA_CFG  0x3f2
#define A_PMC0	       0x4c1
#define DS_AREA	       0x600
#define LBR_CTL	       0x14ce

#define ADAPTIVE_INSTRUCTIONS UINT64_C(0x4004300c0)
#define ADAPTIVE_STORES	      UINT64_C(0x4004302cd) /* Golden Cove's mem-stores */
#define ADAPTIVE_FIXED_0      UINT64_C(0x100000003)
#define ALL_BRANCHES	      0x7f0007
#define FIXED_0		      32
#define BUFFER_OVERFLOW	      VPMU_BIT(62)
#define WRAP		      VPMU_BIT(48)

/* The guest's RAM begins with the debug store. */
#define RAM_AT	    UINT64_C(0xffff888000000000)
#define RAM_WORDS   1024
#define BUFFER_WORD 32
#define BUFFER_AT   (RAM_AT + BUFFER_WORD * sizeof(uint64_t))
enum {
	DS_INDEX = 5,
	DS_MAXIMUM,
	DS_THRESHOLD,
	DS_RELOADS
};

struct ram {
	uint64_t words[RAM_WORDS];
	uint64_t wrapping_reads;
};

/* One or two counters, which overflow together. */
struct scene {
	bool is_ice_lake;
	bool samples_stores;
	uint64_t counters, groups, period, overshoot;
	struct vpmu_precise_sample sample;
};

static uint8_t *ram_at(struct ram *ram, uint64_t address, size_t size)
{
	const uint64_t offset = address - RAM_AT;

	return offset <= sizeof(ram->words) && size <= sizeof(ram->words) - offset ?
		       (uint8_t *)ram->words + offset :
		       NULL;
}

/* One that fails leaves a good debug store behind, which must not be used. */
static bool read_ram(void *opaque, uint64_t address, void *data, size_t size)
{
	struct ram *ram = opaque;
	const uint8_t *bytes = ram_at(ram, address, size);

	ram->wrapping_reads += size - 1 > UINT64_MAX - address;
	memcpy(data, bytes ?: (const uint8_t *)ram->words, vpmu_min(size, sizeof(ram->words)));
	return bytes;
}

static bool write_ram(void *ram, uint64_t address, const void *data, size_t size)
{
	uint8_t *bytes = ram_at(ram, address, size);

	return bytes && memcpy(bytes, data, size);
}

static struct vpmu_precise_sample roll_sample(struct dice *dice)
{
	struct vpmu_precise_sample sample = { .instruction.loaded = dice_one_in(dice, 2) };

	sample.instruction.stored = !dice_one_in(dice, 4);
	sample.instruction.address = dice_bits(dice);
	sample.instruction.data_address = dice_bits(dice);
	sample.instruction.latency = 2 * dice_roll(dice, 60000);
	sample.instruction.data_source = dice_roll(dice, VPMU_DATA_HITM + 2);
	sample.instruction.tlb_miss = dice_one_in(dice, 2);
	sample.instruction.locked = dice_one_in(dice, 2);
	sample.tsc = dice_bits(dice);
	sample.rflags = dice_bits(dice);
	sample.rip = dice_bits(dice);
	for (size_t i = 0; i < 16; i++) {
		sample.gprs[i] = dice_bits(dice);
		sample.xmm[i][0] = dice_bits(dice);
		sample.xmm[i][1] = dice_bits(dice);
	}
	return sample;
}

static struct scene roll_scene(struct dice *dice)
{
	struct scene scene = { .is_ice_lake = dice_one_in(dice, 2) };

	scene.samples_stores = !scene.is_ice_lake && dice_one_in(dice, 2);
	for (uint32_t n = 1 + dice_roll(dice, 2); n; n--)
		scene.counters |= VPMU_BIT(!scene.samples_stores && dice_one_in(dice, 4) ?
						   FIXED_0 :
						   dice_roll(dice, 8));
	scene.groups = dice_roll(dice, 16);
	scene.groups |= (uint64_t)(dice_one_in(dice, 4) ? 255 : dice_roll(dice, 40)) << 24;
	scene.period = 2 + dice_roll(dice, 1000);
	scene.overshoot = dice_roll(dice, scene.period);
	scene.sample = roll_sample(dice);
	return scene;
}

/* Of a store, only mem-stores says more than whether it hit the L1. */
static void expect_memory_group(uint64_t words[3], const struct scene *scene)
{
	static const uint64_t sources[] = { 0, 1, 2, 3, 4, 0xa, 7, 0 };
	const struct vpmu_retired *access = &scene->sample.instruction;

	if (!access->loaded && !access->stored)
		return;
	words[0] = access->data_address;
	words[1] = access->loaded || scene->samples_stores ? sources[access->data_source] :
							     access->data_source == VPMU_DATA_L1;
	words[1] |= (uint64_t)access->tlb_miss << 4 | (uint64_t)access->locked << 5;
	words[2] = vpmu_min(access->latency, UINT16_MAX) *
		   (scene->is_ice_lake ? 1 : UINT64_C(0x100000001));
}

/* The nth branch of a ring's worth goes from n to n + 1, in n cycles. */
static void take_branches(const struct fuzz_player *player, const struct scene *scene)
{
	vpmu_write(player->pmu, scene->is_ice_lake ? DEBUGCTL : LBR_CTL,
		   scene->is_ice_lake ? 1 : ALL_BRANCHES);
	for (uint64_t n = 1; n <= REFERENCE_RECORDS; n++)
		vpmu_source_branch(player->source,
				   &(struct vpmu_branch){ .from = n, .to = n + 1, .cycles = n });
}

/* Returns how many words it has. Entries past the ring's depth are zero. */
static size_t expect_branch_group(uint64_t *words, const struct scene *scene)
{
	const size_t entries = (scene->groups >> 24) + 1;

	for (size_t age = 0; age < vpmu_min(entries, REFERENCE_RECORDS); age++) {
		const uint64_t n = REFERENCE_RECORDS - age;

		words[3 * age] = n;
		words[3 * age + 1] = n + 1;
		words[3 * age + 2] = n | (uint64_t)!scene->is_ice_lake << 60;
	}
	return 3 * entries;
}

/* Returns its size in bytes. */
static size_t expect_record(uint64_t *words, const struct scene *scene)
{
	const struct vpmu_precise_sample *sample = &scene->sample;
	size_t n = 1;

	words[n++] = sample->instruction.address;
	words[n++] = scene->counters;
	words[n++] = sample->tsc;
	if (scene->groups & 1) {
		expect_memory_group(&words[n], scene);
		n += 4;
	}
	if (scene->groups & 2) {
		words[n++] = sample->rflags;
		words[n++] = sample->rip;
		memcpy(&words[n], sample->gprs, sizeof(sample->gprs));
		n += 16;
	}
	if (scene->groups & 4) {
		memcpy(&words[n], sample->xmm, sizeof(sample->xmm));
		n += 32;
	}
	if (scene->groups & 8)
		n += expect_branch_group(&words[n], scene);
	words[0] = (uint64_t)n * 8 << 48 | scene->groups;
	for (size_t i = 0; i < n; i++)
		words[i] = htole64(words[i]);
	return n * 8;
}

static bool reads(struct vpmu *pmu, uint32_t reg, uint64_t expected)
{
	uint64_t value = ~expected;

	return vpmu_read(pmu, reg, &value) == VPMU_ACCESS_OK && value == expected;
}

static uint32_t count_register(unsigned int counter)
{
	return counter == FIXED_0 ? FIXED_CTR0 : A_PMC0 + counter;
}

/* Each counter has its own. */
static uint64_t reload_of(const struct scene *scene, unsigned int counter)
{
	return WRAP - scene->period - counter;
}

/* Returns whether the sample came due, and not before. */
static bool overflow(const struct fuzz_player *player, const struct scene *scene)
{
	struct vpmu *pmu = player->pmu;

	vpmu_write(pmu, PEBS_DATA_CFG, scene->groups);
	vpmu_write(pmu, PEBS_ENABLE, scene->counters);
	vpmu_write(pmu, GLOBAL_CTRL, scene->counters);
	for (uint64_t left = scene->counters; left;) {
		const unsigned int counter = vpmu_take_bit(&left);

		vpmu_write(pmu, count_register(counter), WRAP - 1);
		if (counter == FIXED_0)
			vpmu_write(pmu, FIXED_CTR_CTRL, ADAPTIVE_FIXED_0);
		else
			vpmu_write(pmu, PERFEVTSEL0 + counter,
				   scene->samples_stores ? ADAPTIVE_STORES : ADAPTIVE_INSTRUCTIONS);
	}
	if (vpmu_precise_due(pmu))
		return false;
	vpmu_source_count(player->source,
			  scene->samples_stores ? VPMU_EVENT_STORES : VPMU_EVENT_INSTRUCTIONS,
			  1 + scene->overshoot);
	return vpmu_precise_due(pmu);
}

static bool counters_are_right(struct vpmu *pmu, const struct scene *scene, bool stored)
{
	for (uint64_t left = scene->counters; left;) {
		const unsigned int counter = vpmu_take_bit(&left);

		if (!reads(pmu, count_register(counter),
			   (stored ? reload_of(scene, counter) : 0) + scene->overshoot))
			return false;
	}
	return true;
}

static bool stores_rightly(const struct fuzz_player *player, const struct scene *scene,
			   struct dice *dice)
{
	struct vpmu *pmu = player->pmu;
	struct ram ram = { .wrapping_reads = 0 }, expected = ram;
	const uint64_t end = BUFFER_AT + expect_record(&expected.words[BUFFER_WORD], scene);
	const uint64_t ds_area = dice_one_in(dice, 8) ? UINT64_MAX - dice_roll(dice, 200) : RAM_AT;
	const uint64_t index = dice_one_in(dice, 8) ? UINT64_MAX - dice_roll(dice, 200) : BUFFER_AT;
	const uint64_t maximum = end - dice_one_in(dice, 8), threshold = end + dice_roll(dice, 2);
	const bool stored = ds_area == RAM_AT && index == BUFFER_AT && maximum == end;
	const bool interrupts = stored && threshold == end;

	ram.words[DS_INDEX] = htole64(index);
	ram.words[DS_MAXIMUM] = htole64(maximum);
	ram.words[DS_THRESHOLD] = htole64(threshold);
	for (unsigned int i = 0; i <= 8; i++)
		ram.words[DS_RELOADS + i] = htole64(reload_of(scene, i == 8 ? FIXED_0 : i));
	memcpy(&expected, &ram, stored ? BUFFER_WORD * sizeof(uint64_t) : sizeof(ram));
	expected.words[DS_INDEX] = htole64(stored ? end : index);

	vpmu_write(pmu, DS_AREA, ds_area);
	take_branches(player, scene);
	if (!overflow(player, scene))
		return false;
	vpmu_store_precise(pmu, &scene->sample,
			   &(const struct vpmu_memory){ read_ram, write_ram, &ram });
	return !vpmu_precise_due(pmu) && memcmp(&ram, &expected, sizeof(ram)) == 0 &&
	       counters_are_right(pmu, scene, stored) &&
	       reads(pmu, GLOBAL_STATUS, stored ? interrupts * BUFFER_OVERFLOW : scene->counters) &&
	       vpmu_interrupt(pmu) == interrupts && !vpmu_source_notice(player->source) == stored;
}

bool fuzz_precise_sample_is_right(struct dice *dice)
{
	const struct scene scene = roll_scene(dice);
	struct fuzz_player player;

	if (!fuzz_player_open(&player,
			      scene.is_ice_lake ? "intel,cpu=icelake" : "intel,cpu=sapphirerapids",
			      NULL))
		return false;

	const bool right = stores_rightly(&player, &scene, dice);

	fuzz_player_close(&player);
	return right;
}
