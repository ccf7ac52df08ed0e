/* SPDX-License-Identifier: MIT */
/* Judges one PEBS record on a real Intel CPU, with any groups and a buffer that may be bad. */
#include <endian.h>
#include <string.h>

#include "tools/pmuvm/fuzz/oracles.h"

#define PERFEVTSEL0    0x186
#define FIXED_CTR0     0x309
#define FIXED_CTR_CTRL 0x38d
#define GLOBAL_STATUS  0x38e
#define GLOBAL_CTRL    0x38f
#define PEBS_ENABLE    0x3f1
#define PEBS_DATA_CFG  0x3f2
#define A_PMC0	       0x4c1
#define DS_AREA	       0x600

#define ADAPTIVE_INSTRUCTIONS UINT64_C(0x4004300c0)
#define ADAPTIVE_FIXED_0      UINT64_C(0x100000003)
#define FIXED_0		      32
#define BUFFER_OVERFLOW	      VPMU_BIT(62)
#define WRAP		      VPMU_BIT(48)

/* The guest's RAM begins with the debug store. */
#define RAM_AT	    UINT64_C(0xffff888000000000)
#define RAM_WORDS   256
#define BUFFER_WORD 32
enum {
	DS_INDEX = 5,
	DS_MAXIMUM,
	DS_THRESHOLD,
	DS_RELOADS
};

struct ram {
	uint64_t words[RAM_WORDS];
};

static uint8_t *ram_at(struct ram *ram, uint64_t address, size_t size)
{
	const uint64_t offset = address - RAM_AT;

	return offset <= sizeof(*ram) && size <= sizeof(*ram) - offset ? (uint8_t *)ram + offset :
									 NULL;
}

static bool read_ram(void *ram, uint64_t address, void *data, size_t size)
{
	const uint8_t *bytes = ram_at(ram, address, size);

	return bytes && memcpy(data, bytes, size);
}

static bool write_ram(void *ram, uint64_t address, const void *data, size_t size)
{
	uint8_t *bytes = ram_at(ram, address, size);

	return bytes && memcpy(bytes, data, size);
}

static struct vpmu_precise_sample roll_sample(struct dice *dice)
{
	struct vpmu_precise_sample sample = { .instruction.loaded = true };

	sample.instruction.address = dice_bits(dice);
	sample.instruction.data_address = dice_bits(dice);
	sample.instruction.latency = dice_roll(dice, 60000);
	sample.instruction.data_source = dice_roll(dice, VPMU_DATA_HITM + 1);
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

/* Returns its size in bytes. The LBR is off, so its entries are zero. */
static size_t expect_record(uint64_t *words, const struct vpmu_precise_sample *sample,
			    uint64_t groups, unsigned int counter, bool has_two_latencies)
{
	static const uint64_t sources[] = { 0, 1, 2, 3, 4, 0xa, 7 };
	const struct vpmu_retired *load = &sample->instruction;
	size_t n = 1;

	words[n++] = load->address;
	words[n++] = VPMU_BIT(counter);
	words[n++] = sample->tsc;
	if (groups & 1) {
		words[n++] = load->data_address;
		words[n++] = sources[load->data_source] | (uint64_t)load->tlb_miss << 4 |
			     (uint64_t)load->locked << 5;
		words[n] = load->latency * (has_two_latencies ? UINT64_C(0x100000001) : 1);
		n += 2;
	}
	if (groups & 2) {
		words[n++] = sample->rflags;
		words[n++] = sample->rip;
		memcpy(&words[n], sample->gprs, sizeof(sample->gprs));
		n += 16;
	}
	if (groups & 4) {
		memcpy(&words[n], sample->xmm, sizeof(sample->xmm));
		n += 32;
	}
	n += groups & 8 ? 3 * ((groups >> 24) + 1) : 0;
	words[0] = (uint64_t)n * 8 << 48 | groups;
	for (size_t i = 0; i < n; i++)
		words[i] = htole64(words[i]);
	return n * 8;
}

static bool reads(struct vpmu *pmu, uint32_t reg, uint64_t expected)
{
	uint64_t value = ~expected;

	return vpmu_read(pmu, reg, &value) == VPMU_ACCESS_OK && value == expected;
}

static bool stores_rightly(const struct fuzz_player *player, bool has_two_latencies,
			   struct dice *dice)
{
	struct vpmu *pmu = player->pmu;
	const unsigned int counter = dice_one_in(dice, 4) ? FIXED_0 : dice_roll(dice, 8);
	const uint32_t count = counter == FIXED_0 ? FIXED_CTR0 : A_PMC0 + counter;
	const uint64_t kinds = dice_roll(dice, 16), groups = kinds | (uint64_t)dice_roll(dice, 32)
									     << 24;
	const uint64_t period = 2 + dice_roll(dice, 1000), overshoot = dice_roll(dice, period);
	const struct vpmu_precise_sample sample = roll_sample(dice);
	struct ram ram = { { 0 } }, expected = ram;
	const uint64_t start = RAM_AT + BUFFER_WORD * sizeof(uint64_t);
	const uint64_t end = start + expect_record(&expected.words[BUFFER_WORD], &sample, groups,
						   counter, has_two_latencies);
	const uint64_t ds_area = dice_one_in(dice, 8) ? UINT64_MAX - dice_roll(dice, 200) : RAM_AT;
	const uint64_t index = dice_one_in(dice, 8) ? UINT64_MAX - dice_roll(dice, 200) : start;
	const uint64_t maximum = end - dice_one_in(dice, 8), threshold = end + dice_roll(dice, 2);
	const bool stored = ds_area == RAM_AT && index == start && maximum == end;
	const bool interrupts = stored && threshold == end;

	ram.words[DS_INDEX] = htole64(index);
	ram.words[DS_MAXIMUM] = htole64(maximum);
	ram.words[DS_THRESHOLD] = htole64(threshold);
	ram.words[DS_RELOADS + (counter == FIXED_0 ? 8 : counter)] = htole64(WRAP - period);
	memcpy(&expected, &ram, stored ? BUFFER_WORD * sizeof(uint64_t) : sizeof(ram));
	expected.words[DS_INDEX] = htole64(stored ? end : index);

	vpmu_write(pmu, DS_AREA, ds_area);
	vpmu_write(pmu, PEBS_DATA_CFG, groups);
	vpmu_write(pmu, PEBS_ENABLE, VPMU_BIT(counter));
	vpmu_write(pmu, GLOBAL_CTRL, VPMU_BIT(counter));
	vpmu_write(pmu, count, WRAP - 1);
	vpmu_write(pmu, counter == FIXED_0 ? FIXED_CTR_CTRL : PERFEVTSEL0 + counter,
		   counter == FIXED_0 ? ADAPTIVE_FIXED_0 : ADAPTIVE_INSTRUCTIONS);
	if (vpmu_precise_due(pmu) || !(vpmu_source_selected(player->source) &
				       VPMU_EVENT_BIT(VPMU_EVENT_SLOW_LOADS)) != !(groups & 1))
		return false;
	vpmu_source_count(player->source, VPMU_EVENT_INSTRUCTIONS, 1 + overshoot);
	if (!vpmu_precise_due(pmu))
		return false;
	vpmu_store_precise(pmu, &sample, &(const struct vpmu_memory){ read_ram, write_ram, &ram });
	return !vpmu_precise_due(pmu) && memcmp(&ram, &expected, sizeof(ram)) == 0 &&
	       reads(pmu, count, (stored ? WRAP - period : 0) + overshoot) &&
	       reads(pmu, GLOBAL_STATUS,
		     stored ? interrupts * BUFFER_OVERFLOW : VPMU_BIT(counter)) &&
	       vpmu_interrupt(pmu) == interrupts && !vpmu_source_notice(player->source) == stored;
}

bool fuzz_precise_sample_is_right(struct dice *dice)
{
	const struct vpmu_source_config config = { .size = sizeof(config),
						   .events = vpmu_low_bits(VPMU_EVENT_COUNT) };
	struct fuzz_player player = { .source = vpmu_source_open(&config, NULL) };
	const bool is_ice_lake = dice_one_in(dice, 2);
	bool right;

	player.pmu = player.source ? vpmu_create(is_ice_lake ? "intel,cpu=icelake" :
							       "intel,cpu=sapphirerapids",
						 player.source, NULL) :
				     NULL;
	right = player.pmu && stores_rightly(&player, !is_ice_lake, dice);
	fuzz_player_close(&player);
	return right;
}
