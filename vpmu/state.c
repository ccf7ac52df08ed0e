/* SPDX-License-Identifier: MIT */
/* Saved state, as docs/formats.md lays it out: little-endian 64-bit words, in sections. */
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "vpmu/error.h"
#include "vpmu/model.h"
#include "vpmu/source.h"

#define MAGIC	       UINT64_C(0x54415453554d5056) /* "VPMUSTAT" */
#define FORMAT_VERSION 1
#define WORD	       sizeof(uint64_t)

enum header_word {
	HEADER_MAGIC,
	HEADER_VERSION,
	HEADER_WORDS
};
enum section {
	SECTION_END,
	SECTION_SHAPE,
	SECTION_REGISTERS,
	SECTION_COUNTERS,
	SECTION_COUNT
};
enum shape_word {
	SHAPE_MODEL,
	SHAPE_VERSION,
	SHAPE_COUNTERS,
	SHAPE_EVENTS,
	SHAPE_WORDS
};
enum counter_word {
	COUNTER_VALUE,
	COUNTER_DEBT,
	COUNTER_WORDS
};

#define MAX_SECTION_WORDS (VPMU_MAX_COUNTERS * COUNTER_WORDS)

struct image {
	struct {
		size_t length;
		uint64_t words[MAX_SECTION_WORDS];
	} sections[SECTION_COUNT];
};

static void put_word(uint8_t **cursor, uint64_t word)
{
	word = htole64(word);
	memcpy(*cursor, &word, WORD);
	*cursor += WORD;
}

static uint64_t get_word(const uint8_t **cursor)
{
	uint64_t word;

	memcpy(&word, *cursor, WORD);
	*cursor += WORD;
	return le64toh(word);
}

/* The name's first 8 characters. */
static uint64_t model_tag(const struct vpmu_model *model)
{
	uint64_t tag = 0;

	memcpy(&tag, model->name, strnlen(model->name, WORD));
	return le64toh(tag);
}

static void capture(const struct vpmu *pmu, struct image *image)
{
	uint64_t *shape = image->sections[SECTION_SHAPE].words;
	uint64_t *counters = image->sections[SECTION_COUNTERS].words;
	size_t length = 0;

	image->sections[SECTION_END].length = 0;

	shape[SHAPE_MODEL] = model_tag(pmu->model);
	shape[SHAPE_VERSION] = pmu->shape.version;
	shape[SHAPE_COUNTERS] = pmu->shape.counters;
	shape[SHAPE_EVENTS] = pmu->shape.events;
	image->sections[SECTION_SHAPE].length = SHAPE_WORDS;

	memcpy(image->sections[SECTION_REGISTERS].words, pmu->state, sizeof(pmu->state));
	image->sections[SECTION_REGISTERS].length = pmu->model->state_words;

	for (unsigned int i = 0; i < VPMU_MAX_COUNTERS; i++) {
		if (!pmu->bank.counters[i].mask)
			continue;
		counters[length + COUNTER_VALUE] = pmu->bank.counters[i].value;
		counters[length + COUNTER_DEBT] = pmu->bank.counters[i].debt;
		length += COUNTER_WORDS;
	}
	image->sections[SECTION_COUNTERS].length = length;
}

size_t vpmu_save(struct vpmu *pmu, void *buffer, size_t size)
{
	size_t needed = HEADER_WORDS * WORD;
	uint8_t *cursor = buffer;
	struct image image;

	vpmu_bank_sync(&pmu->bank, pmu->bank.running);
	vpmu_source_settle(pmu->bank.source);
	capture(pmu, &image);
	for (enum section tag = 0; tag < SECTION_COUNT; tag++)
		needed += (1 + image.sections[tag].length) * WORD;
	if (needed > size)
		return needed;

	put_word(&cursor, MAGIC);
	put_word(&cursor, FORMAT_VERSION);
	for (enum section tag = SECTION_SHAPE; tag < SECTION_COUNT; tag++) {
		put_word(&cursor, (uint64_t)image.sections[tag].length << 32 | tag);
		for (size_t i = 0; i < image.sections[tag].length; i++)
			put_word(&cursor, image.sections[tag].words[i]);
	}
	put_word(&cursor, SECTION_END);
	return needed;
}

static bool damaged(struct vpmu_error *error, const char *how)
{
	return vpmu_fail(error, EBADMSG, "the saved PMU state %s; restore from an intact copy",
			 how);
}

static bool parse(const uint8_t *cursor, size_t size, struct image *image, struct vpmu_error *error)
{
	size_t left = size / WORD;
	uint64_t version;

	if (left < HEADER_WORDS || get_word(&cursor) != MAGIC)
		return vpmu_fail(error, EBADMSG,
				 "not saved PMU state; pass what vpmu_save() wrote");
	version = get_word(&cursor);
	if (version != FORMAT_VERSION)
		return vpmu_fail(error, ENOTSUP,
				 "saved PMU state of version %" PRIu64 " needs a newer libvpmu",
				 version);

	for (left -= HEADER_WORDS; left;) {
		uint64_t head = get_word(&cursor);
		uint32_t tag = (uint32_t)head;
		size_t length = head >> 32;

		left--;
		if (head == SECTION_END)
			return (!left && size % WORD == 0) || damaged(error, "runs past its end");
		if (tag >= SECTION_COUNT)
			return vpmu_fail(error, ENOTSUP,
					 "section %u of the saved PMU state needs a newer libvpmu",
					 tag);
		if (length > left)
			break;
		if (tag == SECTION_END || !length || length > MAX_SECTION_WORDS ||
		    image->sections[tag].length)
			return damaged(error, "has a malformed section");
		image->sections[tag].length = length;
		for (size_t i = 0; i < length; i++)
			image->sections[tag].words[i] = get_word(&cursor);
		left -= length;
	}
	return damaged(error, "is cut short");
}

static bool validate(const struct vpmu *pmu, const struct image *image, struct vpmu_error *error)
{
	const uint64_t *shape = image->sections[SECTION_SHAPE].words;
	const uint64_t *counter = image->sections[SECTION_COUNTERS].words;
	struct image own;

	capture(pmu, &own);
	if (memcmp(shape, own.sections[SECTION_SHAPE].words, SHAPE_WORDS * WORD) != 0) {
		uint64_t name = htole64(shape[SHAPE_MODEL]);

		return vpmu_fail(error, EINVAL,
				 "the state was saved from another PMU (%.8s, version %" PRIu64
				 ", %" PRIu64 " counters, event set 0x%" PRIx64
				 "); restore it into one of the same specification",
				 (const char *)&name, shape[SHAPE_VERSION], shape[SHAPE_COUNTERS],
				 shape[SHAPE_EVENTS]);
	}
	for (enum section tag = 0; tag < SECTION_COUNT; tag++)
		if (image->sections[tag].length != own.sections[tag].length)
			return damaged(error, "has a section missing or of the wrong length");
	if (!pmu->model->state_is_valid(pmu, image->sections[SECTION_REGISTERS].words))
		return damaged(error, "has a reserved bit set");
	for (unsigned int i = 0; i < VPMU_MAX_COUNTERS; i++) {
		if (!pmu->bank.counters[i].mask)
			continue;
		if (counter[COUNTER_VALUE] & ~pmu->bank.counters[i].mask)
			return damaged(error, "has a count wider than its counter");
		counter += COUNTER_WORDS;
	}
	return true;
}

bool vpmu_restore(struct vpmu *pmu, const void *buffer, size_t size, struct vpmu_error *error)
{
	struct image image = { 0 };
	const uint64_t *counter = image.sections[SECTION_COUNTERS].words;

	if (!parse(buffer, size, &image, error) || !validate(pmu, &image, error))
		return false;

	vpmu_bank_reset(&pmu->bank);
	memcpy(pmu->state, image.sections[SECTION_REGISTERS].words, sizeof(pmu->state));
	pmu->model->program(pmu);
	for (unsigned int i = 0; i < VPMU_MAX_COUNTERS; i++) {
		if (!pmu->bank.counters[i].mask)
			continue;
		pmu->bank.counters[i].value = counter[COUNTER_VALUE];
		pmu->bank.counters[i].debt = counter[COUNTER_DEBT];
		counter += COUNTER_WORDS;
	}
	vpmu_source_settle(pmu->bank.source);
	return true;
}
