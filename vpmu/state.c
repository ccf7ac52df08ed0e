/* SPDX-License-Identifier: MIT */
/* Saved state, as docs/formats.md lays it out: little-endian 64-bit words, in sections. */
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "vpmu/fail.h"
#include "vpmu/model.h"
#include "vpmu/source/source.h"
#include "vpmu/trace/record.h"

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
	SECTION_BRANCHES,
	SECTION_DIVIDERS,
	SECTION_SVM,	  /* only while SVM is on */
	SECTION_CPU,	  /* only for a real CPU: its signature */
	SECTION_RING_TOP, /* only if the guest sees it */
	SECTION_COUNT
};
enum shape_word {
	SHAPE_MODEL,
	SHAPE_VERSION,
	SHAPE_COUNTERS,
	SHAPE_EVENTS,
	SHAPE_BRANCH_DEPTH, /* from here on, only with branch records */
	SHAPE_BRANCH_FEATURES,
	SHAPE_WORDS
};
enum counter_word {
	COUNTER_VALUE,
	COUNTER_DEBT,
	COUNTER_WORDS
};
enum branches_word {
	BRANCHES_DEPTH,
	BRANCHES_CYCLES,
	BRANCHES_RECORDS /* the one before the last interrupt, then the ring from its newest */
};

#define RECORD_WORDS	  (sizeof(struct vpmu_record) / WORD)
#define MAX_SECTION_WORDS (VPMU_MAX_COUNTERS * COUNTER_WORDS)

_Static_assert(BRANCHES_RECORDS + (1 + VPMU_RING_SLOTS) * RECORD_WORDS <= MAX_SECTION_WORDS,
	       "the ring must fit in a section");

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

static struct vpmu_record *saved_record(struct vpmu_ring *ring, unsigned int index)
{
	return index ? vpmu_ring_record(ring, index - 1) : &ring->before_interrupt;
}

/* Returns the section's length, which does not depend on the depth that the guest chose. */
static size_t capture_ring(struct vpmu *pmu, uint64_t *words)
{
	if (!pmu->shape.branch_depth)
		return 0;
	words[BRANCHES_DEPTH] = pmu->ring.depth;
	words[BRANCHES_CYCLES] = pmu->ring.cycles;
	for (unsigned int i = 0; i <= pmu->ring.depth; i++)
		memcpy(&words[BRANCHES_RECORDS + i * RECORD_WORDS], saved_record(&pmu->ring, i),
		       sizeof(struct vpmu_record));
	return BRANCHES_RECORDS + (1 + pmu->shape.branch_depth) * RECORD_WORDS;
}

static bool ring_is_valid(const struct vpmu *pmu, const uint64_t *words)
{
	if (!pmu->shape.branch_depth)
		return true;
	if (!vpmu_ring_depth_is_valid(words[BRANCHES_DEPTH], pmu->shape.branch_depth))
		return false;
	if (pmu->ring.format.shows_top && words[BRANCHES_DEPTH] != VPMU_RING_SLOTS)
		return false;
	for (size_t i = BRANCHES_RECORDS + (1 + words[BRANCHES_DEPTH]) * RECORD_WORDS;
	     i < MAX_SECTION_WORDS; i++)
		if (words[i])
			return false;
	return words[BRANCHES_CYCLES] <= pmu->ring.format.max_cycles;
}

static bool records_have_reserved_bits(const struct vpmu_ring_format *format, const uint64_t *words)
{
	const size_t first_info = BRANCHES_RECORDS + offsetof(struct vpmu_record, info) / WORD;
	uint64_t defined = format->mispredict_bits | format->max_cycles;

	for (unsigned int kind = 0; kind < VPMU_BRANCH_KINDS; kind++)
		defined |= format->kind_bits[kind];
	for (size_t i = first_info; i < MAX_SECTION_WORDS; i += RECORD_WORDS)
		if (words[i] & ~defined)
			return true;
	return false;
}

static void restore_ring(struct vpmu_ring *ring, const uint64_t *words, uint64_t top)
{
	vpmu_ring_reset(ring, (unsigned int)words[BRANCHES_DEPTH]);
	ring->top = (unsigned int)top;
	ring->cycles = words[BRANCHES_CYCLES];
	for (unsigned int i = 0; i <= ring->depth; i++)
		memcpy(saved_record(ring, i), &words[BRANCHES_RECORDS + i * RECORD_WORDS],
		       sizeof(struct vpmu_record));
}

static size_t capture_dividers(const struct vpmu_bank *bank, uint64_t *words)
{
	size_t length = 0;

	for (uint64_t left = bank->dividers; left;)
		words[length++] = bank->counters[vpmu_take_bit(&left)].phase;
	return length;
}

static void capture(struct vpmu *pmu, struct image *image)
{
	uint64_t *shape = image->sections[SECTION_SHAPE].words;
	uint64_t *counters = image->sections[SECTION_COUNTERS].words;
	size_t length = 0;

	memset(image, 0, sizeof(*image));

	shape[SHAPE_MODEL] = model_tag(pmu->model);
	shape[SHAPE_VERSION] = pmu->shape.version;
	shape[SHAPE_COUNTERS] = pmu->shape.counters;
	shape[SHAPE_EVENTS] = pmu->shape.events;
	shape[SHAPE_BRANCH_DEPTH] = pmu->shape.branch_depth;
	shape[SHAPE_BRANCH_FEATURES] = pmu->shape.branch_features;
	image->sections[SECTION_SHAPE].length =
		pmu->shape.branch_depth ? SHAPE_WORDS : SHAPE_BRANCH_DEPTH;

	memcpy(image->sections[SECTION_REGISTERS].words, pmu->state, sizeof(pmu->state));
	image->sections[SECTION_REGISTERS].length = pmu->state_words;

	for (unsigned int i = 0; i < VPMU_MAX_COUNTERS; i++) {
		if (!pmu->bank.counters[i].mask)
			continue;
		counters[length + COUNTER_VALUE] = pmu->bank.counters[i].value;
		counters[length + COUNTER_DEBT] = pmu->bank.counters[i].debt;
		length += COUNTER_WORDS;
	}
	image->sections[SECTION_COUNTERS].length = length;

	image->sections[SECTION_BRANCHES].length =
		capture_ring(pmu, image->sections[SECTION_BRANCHES].words);
	image->sections[SECTION_DIVIDERS].length =
		capture_dividers(&pmu->bank, image->sections[SECTION_DIVIDERS].words);

	image->sections[SECTION_SVM].words[0] = pmu->svm;
	image->sections[SECTION_SVM].length = pmu->svm != VPMU_SVM_OFF;

	if (pmu->ring.format.shows_top) {
		image->sections[SECTION_RING_TOP].words[0] = pmu->ring.top;
		image->sections[SECTION_RING_TOP].length = 1;
	}
	if (pmu->shape.cpu) {
		image->sections[SECTION_CPU].words[0] = pmu->shape.cpu->signature;
		image->sections[SECTION_CPU].length = 1;
	}
}

size_t vpmu_save(struct vpmu *pmu, void *buffer, size_t size)
{
	size_t needed = (HEADER_WORDS + 1) * WORD; /* and SECTION_END */
	uint8_t *cursor = buffer;
	struct image image;

	vpmu_bank_sync(&pmu->bank, pmu->bank.running);
	vpmu_source_commit(pmu->bank.source);
	capture(pmu, &image);
	for (enum section tag = 0; tag < SECTION_COUNT; tag++)
		if (image.sections[tag].length)
			needed += (1 + image.sections[tag].length) * WORD;
	if (needed > size)
		return needed;

	put_word(&cursor, MAGIC);
	put_word(&cursor, FORMAT_VERSION);
	for (enum section tag = SECTION_SHAPE; tag < SECTION_COUNT; tag++) {
		if (!image.sections[tag].length)
			continue;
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

static bool svm_is_valid(const struct vpmu *pmu, const struct image *image)
{
	const uint64_t svm = image->sections[SECTION_SVM].words[0];

	return image->sections[SECTION_SVM].length == (svm != VPMU_SVM_OFF) &&
	       svm <= (pmu->model->svm_changed ? VPMU_SVM_GUEST : VPMU_SVM_OFF);
}

#define ANOTHER_PMU "the state was saved from another PMU; restore it into one made from "

/* Whether the model has the CPU with this signature, which is 0 for the generic one. */
static bool find_cpu(const struct vpmu_model *model, uint64_t signature,
		     const struct vpmu_cpu **cpu)
{
	*cpu = NULL;
	for (size_t i = 0; i < model->cpu_count; i++)
		if (model->cpus[i].signature == signature)
			*cpu = &model->cpus[i];
	return *cpu || !signature;
}

static bool refuse_shape(const uint64_t *words, uint64_t signature, struct vpmu_error *error)
{
	struct vpmu_shape shape = {
		.version = (uint32_t)words[SHAPE_VERSION],
		.counters = (uint32_t)words[SHAPE_COUNTERS],
		.events = words[SHAPE_EVENTS],
		.branch_depth = (uint32_t)words[SHAPE_BRANCH_DEPTH],
		.branch_features = words[SHAPE_BRANCH_FEATURES],
	};
	const bool is_whole = (words[SHAPE_VERSION] | words[SHAPE_COUNTERS] |
			       words[SHAPE_BRANCH_DEPTH]) <= UINT32_MAX;
	char spec[sizeof(error->message) - sizeof(ANOTHER_PMU) + 1];

	for (size_t i = 0; is_whole && vpmu_models[i]; i++)
		if (model_tag(vpmu_models[i]) == words[SHAPE_MODEL] &&
		    find_cpu(vpmu_models[i], signature, &shape.cpu) &&
		    vpmu_write_spec(vpmu_models[i], &shape, spec, sizeof(spec)))
			return vpmu_fail(error, EINVAL, ANOTHER_PMU "%s", spec);
	return vpmu_fail(error, EINVAL,
			 "the state was saved from a PMU that this libvpmu does not have; use a "
			 "newer one, or restore from an intact copy");
}

static bool validate(struct vpmu *pmu, const struct image *image, struct vpmu_error *error)
{
	const uint64_t *shape = image->sections[SECTION_SHAPE].words;
	const uint64_t *counter = image->sections[SECTION_COUNTERS].words;
	const uint64_t signature = image->sections[SECTION_CPU].words[0];
	struct image own;

	capture(pmu, &own);
	if (memcmp(shape, own.sections[SECTION_SHAPE].words, SHAPE_WORDS * WORD) != 0 ||
	    signature != own.sections[SECTION_CPU].words[0])
		return refuse_shape(shape, signature, error);
	for (enum section tag = 0; tag < SECTION_COUNT; tag++)
		if (tag != SECTION_SVM && image->sections[tag].length != own.sections[tag].length)
			return damaged(error, "has a section missing or of the wrong length");
	if (!pmu->model->state_is_valid(pmu, image->sections[SECTION_REGISTERS].words) ||
	    records_have_reserved_bits(&pmu->ring.format, image->sections[SECTION_BRANCHES].words))
		return damaged(error, "has a reserved bit set");
	if (!svm_is_valid(pmu, image))
		return damaged(error, "has an SVM state that this model lacks");
	if (!ring_is_valid(pmu, image->sections[SECTION_BRANCHES].words) ||
	    image->sections[SECTION_RING_TOP].words[0] >= VPMU_RING_SLOTS)
		return damaged(error, "has branch records that do not fit their ring");
	for (size_t i = 0; i < image->sections[SECTION_DIVIDERS].length; i++)
		if (image->sections[SECTION_DIVIDERS].words[i] >= VPMU_MAX_DIVIDER)
			return damaged(error, "has an overfull divider");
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
	const uint64_t *phase = image.sections[SECTION_DIVIDERS].words;

	if (!parse(buffer, size, &image, error) || !validate(pmu, &image, error))
		return false;

	vpmu_record_operation(pmu, "# The trace ends here, where saved state was restored.");
	vpmu_trace_stop(pmu);
	vpmu_bank_reset(&pmu->bank);
	restore_ring(&pmu->ring, image.sections[SECTION_BRANCHES].words,
		     image.sections[SECTION_RING_TOP].words[0]);
	memcpy(pmu->state, image.sections[SECTION_REGISTERS].words, sizeof(pmu->state));
	pmu->svm = image.sections[SECTION_SVM].words[0];
	pmu->model->program(pmu);
	for (unsigned int i = 0; i < VPMU_MAX_COUNTERS; i++) {
		if (!pmu->bank.counters[i].mask)
			continue;
		pmu->bank.counters[i].value = counter[COUNTER_VALUE];
		pmu->bank.counters[i].debt = counter[COUNTER_DEBT];
		if (pmu->bank.dividers & VPMU_BIT(i))
			pmu->bank.counters[i].phase = *phase++;
		counter += COUNTER_WORDS;
	}
	vpmu_source_commit(pmu->bank.source);
	return true;
}
