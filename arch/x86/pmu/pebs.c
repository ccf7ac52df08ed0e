/* SPDX-License-Identifier: MIT */
/*
 * Adaptive PEBS and the debug store (SDM volume 3B). A record describes the very instruction that
 * overflowed the counter, on every counter.
 */
#include "arch/x86/pmu/pebs.h"

#include <endian.h>

#include "arch/x86/pmu/intel.h"
#include "arch/x86/pmu/lbr.h"
#include "vpmu/source/source.h"

#define DATA_CFG_MEMORY	   VPMU_BIT(0)
#define DATA_CFG_GPRS	   VPMU_BIT(1)
#define DATA_CFG_XMMS	   VPMU_BIT(2)
#define DATA_CFG_LBRS	   VPMU_BIT(3)
#define DATA_CFG_LBR_SHIFT 24 /* of how many entries there are, less one */
#define DATA_CFG_MAX_LBRS  256
#define DATA_CFG_BITS	   (UINT64_C(0xf) | UINT64_C(0xff) << DATA_CFG_LBR_SHIFT)
#define LD_LAT_BITS	   UINT64_C(0xffff)
#define FRONTEND_BITS	   UINT64_C(0x7fff1f)

#define WORD sizeof(uint64_t)

/* The words of the debug store's management area. Those before are for branch trace. */
enum ds_word {
	DS_INDEX = 5,
	DS_MAXIMUM,
	DS_THRESHOLD,
	DS_RELOADS,
	DS_WORDS = DS_RELOADS + X86_MAX_GENERAL + MAX_FIXED
};

#define RECORD_SIZE_SHIFT   48
#define MAX_RECORD_WORDS    (4 + 4 + 18 + 32 + 3 * DATA_CFG_MAX_LBRS) /* of each group */
#define AUX_L1_HIT	    VPMU_BIT(0)
#define AUX_TLB_MISS	    VPMU_BIT(4)
#define AUX_LOCKED	    VPMU_BIT(5)
#define MAX_LATENCY	    0xffff
#define CACHE_LATENCY_SHIFT 32

_Static_assert(X86_MAX_GENERAL + MAX_FIXED <= VPMU_MAX_PRECISE_COUNTERS,
	       "each counter needs a reload");

struct record {
	size_t length;
	uint64_t words[MAX_RECORD_WORDS];
};

/* Rules */

static bool is_canonical(uint64_t address)
{
	return vpmu_lbr_canonical(address) == address;
}

static uint64_t counters_of_code(struct vpmu *pmu, uint64_t code)
{
	uint64_t counters = 0;

	for (unsigned int i = 0; i < pmu->shape.counters; i++)
		if ((x86_state(pmu)->evtsel[i] & EVTSEL_CODE) == code)
			counters |= VPMU_BIT(i);
	return counters;
}

/* What a record for these counters has beyond the basic group. */
static uint64_t groups_of(struct vpmu *pmu, uint64_t counters)
{
	const uint64_t adaptive = vpmu_x86_counters_with(pmu, EVTSEL_ADAPTIVE) |
				  fixed_counters_with(x86_state(pmu)->fixed_ctrl, FIXED_ADAPTIVE);

	return counters & adaptive ? x86_state(pmu)->pebs_data_cfg : 0;
}

void vpmu_pebs_program(struct vpmu *pmu)
{
	if (!pmu->shape.cpu)
		return;

	const struct x86_state *state = x86_state(pmu);
	struct vpmu_bank *bank = &pmu->bank;
	const bool describes_memory =
		groups_of(pmu, bank->running & state->pebs_enable) & DATA_CFG_MEMORY;

	bank->implied =
		describes_memory ? pmu->shape.events & VPMU_EVENT_BIT(VPMU_EVENT_SLOW_LOADS) : 0;
	if (describes_memory && !bank->implied)
		vpmu_source_raise(
			bank->source, VPMU_NOTICE_NO_LATENCY,
			"precise samples have data addresses, but no true latencies or sources, since this source has no slow-loads event");
	bank->source->latency_threshold = counters_of_code(pmu, CODE_LOAD_LATENCY) ?
						  (uint32_t)state->load_latency :
						  VPMU_DEFAULT_LATENCY_THRESHOLD;
}

/* Records */

static void put(struct record *record, uint64_t word)
{
	record->words[record->length++] = htole64(word);
}

/* The events of plain stores say only whether they hit. */
static uint64_t source_bits(struct vpmu *pmu, const struct vpmu_retired *instruction)
{
	static const uint8_t codes[] = {
		[VPMU_DATA_L1] = 0x1, [VPMU_DATA_FILL_BUFFER] = 0x2, [VPMU_DATA_L2] = 0x3,
		[VPMU_DATA_L3] = 0x4, [VPMU_DATA_HITM] = 0x7,	     [VPMU_DATA_DRAM] = 0xa,
	};
	const unsigned int source = instruction->data_source;

	if (!instruction->loaded &&
	    !(x86_state(pmu)->pebs_due & counters_of_code(pmu, CODE_STORE_SAMPLE)))
		return source == VPMU_DATA_L1 ? AUX_L1_HIT : 0;
	return source < VPMU_ARRAY_SIZE(codes) ? codes[source] : 0;
}

static void put_memory_group(struct record *record, struct vpmu *pmu,
			     const struct vpmu_retired *given)
{
	const struct vpmu_retired access =
		given->loaded || given->stored ? *given : (struct vpmu_retired){ 0 };
	const uint64_t latency = vpmu_min(access.latency, MAX_LATENCY);

	put(record, access.data_address);
	put(record, source_bits(pmu, &access) | (access.tlb_miss ? AUX_TLB_MISS : 0) |
			    (access.locked ? AUX_LOCKED : 0));
	put(record, is_sunny_cove(pmu) ? latency : latency << CACHE_LATENCY_SHIFT | latency);
	put(record, 0); /* about transactions */
}

static void put_gpr_group(struct record *record, const struct vpmu_precise_sample *sample)
{
	put(record, sample->rflags);
	put(record, sample->rip);
	for (size_t i = 0; i < VPMU_ARRAY_SIZE(sample->gprs); i++)
		put(record, sample->gprs[i]);
}

static void put_xmm_group(struct record *record, const struct vpmu_precise_sample *sample)
{
	for (size_t i = 0; i < VPMU_ARRAY_SIZE(sample->xmm); i++) {
		put(record, sample->xmm[i][0]);
		put(record, sample->xmm[i][1]);
	}
}

static void put_lbr_group(struct record *record, struct vpmu_ring *ring, uint64_t entries)
{
	for (unsigned int age = 0; age < entries; age++) {
		const struct vpmu_record branch = age < ring->depth ? *vpmu_ring_record(ring, age) :
								      (struct vpmu_record){ 0 };

		put(record, branch.from);
		put(record, branch.to);
		put(record, branch.info);
	}
}

static void make_record(struct record *record, struct vpmu *pmu,
			const struct vpmu_precise_sample *sample)
{
	const uint64_t counters = x86_state(pmu)->pebs_due;
	const uint64_t groups = groups_of(pmu, counters);

	record->length = 1;
	put(record, sample->instruction.address);
	put(record, counters);
	put(record, sample->tsc);
	if (groups & DATA_CFG_MEMORY)
		put_memory_group(record, pmu, &sample->instruction);
	if (groups & DATA_CFG_GPRS)
		put_gpr_group(record, sample);
	if (groups & DATA_CFG_XMMS)
		put_xmm_group(record, sample);
	if (groups & DATA_CFG_LBRS)
		put_lbr_group(record, &pmu->ring, (groups >> DATA_CFG_LBR_SHIFT) + 1);
	record->words[0] = htole64((uint64_t)(record->length * WORD) << RECORD_SIZE_SHIFT | groups);
}

bool vpmu_pebs_due(const struct vpmu *pmu)
{
	return ((const struct x86_state *)pmu->state)->pebs_due;
}

static bool read_ds_area(const struct vpmu_memory *memory, uint64_t address, uint64_t ds[DS_WORDS])
{
	if (address > UINT64_MAX - DS_WORDS * WORD ||
	    !memory->read(memory->opaque, address, ds, DS_WORDS * WORD))
		return false;
	for (size_t i = 0; i < DS_WORDS; i++)
		ds[i] = le64toh(ds[i]);
	return true;
}

void vpmu_pebs_store(struct vpmu *pmu, const struct vpmu_precise_sample *sample,
		     const struct vpmu_memory *memory, struct vpmu_precise_result *result)
{
	const struct x86_state *state = x86_state(pmu);
	struct record record;
	uint64_t ds[DS_WORDS];

	if (!read_ds_area(memory, state->ds_area, ds))
		return;
	make_record(&record, pmu, sample);

	const size_t size = record.length * WORD;
	const uint64_t end = ds[DS_INDEX] + size;
	const uint64_t new_index = htole64(end);

	if (end < size || end > ds[DS_MAXIMUM] ||
	    !memory->write(memory->opaque, ds[DS_INDEX], record.words, size) ||
	    !memory->write(memory->opaque, state->ds_area + DS_INDEX * WORD, &new_index, WORD))
		return;
	result->outcome = end >= ds[DS_THRESHOLD] ? VPMU_PRECISE_THRESHOLD : VPMU_PRECISE_STORED;
	for (uint64_t left = state->pebs_due; left;) {
		const unsigned int counter = vpmu_take_bit(&left);

		result->reloads[result->reload_count++] =
			ds[DS_RELOADS + (counter < FIRST_FIXED ?
						 counter :
						 X86_MAX_GENERAL + counter - FIRST_FIXED)];
	}
}

/* The events after the overflow, such as the rest of an instruction's cycles, are the next
 * period's. */
static void reload(struct vpmu_bank *bank, unsigned int counter, uint64_t value)
{
	const uint64_t room = ~value & vpmu_low_bits(X86_COUNTER_WIDTH);
	const uint64_t overshoot = vpmu_bank_read(bank, counter);

	vpmu_bank_write(bank, counter, value + vpmu_min(overshoot, room));
}

/* Without a record the counters go on from zero, and their overflows stay in the status. */
void vpmu_pebs_reload(struct vpmu *pmu, const struct vpmu_precise_result *result)
{
	struct x86_state *state = x86_state(pmu);
	uint64_t due = state->pebs_due;

	state->pebs_due = 0;
	if (result->outcome == VPMU_PRECISE_LOST)
		return;
	state->global_status &= ~(due & ~interrupting_counters(pmu));
	for (size_t i = 0; due; i++)
		reload(&pmu->bank, vpmu_take_bit(&due), result->reloads[i]);
}

/* Registers */

static bool set(struct vpmu *pmu, uint64_t *reg, uint64_t value, bool is_valid)
{
	if (is_valid) {
		*reg = value;
		vpmu_pebs_program(pmu);
	}
	return is_valid;
}

uint64_t vpmu_pebs_read_enable(struct vpmu *pmu, unsigned int index)
{
	return x86_state(pmu)->pebs_enable;
}

bool vpmu_pebs_write_enable(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	return set(pmu, &x86_state(pmu)->pebs_enable, value, !(value & ~all_counters(pmu)));
}

uint64_t vpmu_pebs_read_data_cfg(struct vpmu *pmu, unsigned int index)
{
	return x86_state(pmu)->pebs_data_cfg;
}

bool vpmu_pebs_write_data_cfg(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	return set(pmu, &x86_state(pmu)->pebs_data_cfg, value, !(value & ~DATA_CFG_BITS));
}

uint64_t vpmu_pebs_read_latency(struct vpmu *pmu, unsigned int index)
{
	return x86_state(pmu)->load_latency;
}

bool vpmu_pebs_write_latency(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	return set(pmu, &x86_state(pmu)->load_latency, value, !(value & ~LD_LAT_BITS));
}

uint64_t vpmu_pebs_read_frontend(struct vpmu *pmu, unsigned int index)
{
	return x86_state(pmu)->pebs_frontend;
}

bool vpmu_pebs_write_frontend(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	return set(pmu, &x86_state(pmu)->pebs_frontend, value, !(value & ~FRONTEND_BITS));
}

uint64_t vpmu_pebs_read_ds_area(struct vpmu *pmu, unsigned int index)
{
	return x86_state(pmu)->ds_area;
}

bool vpmu_pebs_write_ds_area(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	return set(pmu, &x86_state(pmu)->ds_area, value, is_canonical(value));
}

/* Enumeration and saved state */

void vpmu_pebs_cpuid(const struct vpmu *pmu, uint32_t leaf, uint32_t regs[4])
{
	if (leaf == 1 && pmu->shape.cpu) {
		regs[CPUID_ECX] |= CPUID_1_ECX_DTES64;
		regs[CPUID_EDX] |= CPUID_1_EDX_DS;
	}
}

bool vpmu_pebs_state_is_valid(const struct vpmu *pmu, const struct x86_state *state)
{
	return !((state->pebs_enable | state->pebs_due) & ~all_counters(pmu)) &&
	       !(state->pebs_data_cfg & ~DATA_CFG_BITS) && !(state->load_latency & ~LD_LAT_BITS) &&
	       !(state->pebs_frontend & ~FRONTEND_BITS) && is_canonical(state->ds_area);
}
