/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/fuzz/reference/state.h"

#include <endian.h>
#include <string.h>

#define RECORD_WORDS 3

enum {
	SHAPE = 1,
	REGISTERS,
	COUNTERS,
	BRANCHES,
	DIVIDERS,
	SVM,
	CPU,
	RING_TOP
};

/* Returns the word's index. */
static size_t put(struct reference_state *state, uint64_t word, uint64_t free_bits)
{
	state->words[state->length] = word;
	state->free_bits[state->length] = free_bits;
	return state->length++;
}

static void put_text(struct reference_state *state, const char text[8])
{
	uint64_t word;

	memcpy(&word, text, sizeof(word));
	put(state, le64toh(word), 0);
}

static void put_shape(const struct reference *ref, struct reference_state *state)
{
	static const char names[][8] = { [FUZZ_INTEL] = "intel",
					 [FUZZ_AMD] = "amd",
					 [FUZZ_ARMV8] = "armv8",
					 [FUZZ_RISCV] = "riscv" };
	const struct fuzz_shape *shape = ref->shape;

	put_text(state, names[shape->model]);
	put(state, shape->model == FUZZ_ARMV8 ? fuzz_arm_pmuver(shape) : shape->version, 0);
	put(state, shape->counters, 0);
	put(state, shape->events, 0);
	if (shape->lbr_depth) {
		put(state, shape->lbr_depth, 0);
		put(state, shape->lbr_features | VPMU_BRANCHES_RECORDS, 0);
	}
}

static void put_x86_registers(const struct reference *ref, struct reference_state *state)
{
	const struct fuzz_shape *shape = ref->shape;
	const bool global = shape->version >= 2;

	put(state, ref->pmi, 1);
	put(state, ref->enable, global ? shape->bits[ROLE_ENABLE] : 0);
	put(state, global ? ref->status : 0, global ? shape->bits[ROLE_STATUS] : 0);
	for (unsigned int i = 0; i < 8; i++)
		put(state, ref->selector[i], i < shape->counters ? shape->bits[ROLE_SELECTOR] : 0);
	if (shape->model == FUZZ_AMD)
		return;
	put(state, ref->fixed_ctrl, shape->bits[ROLE_FIXED_CTRL]);
	put(state, ref->debugctl, shape->bits[ROLE_DEBUGCTL] - fuzz_has_arch_lbr(shape));
	if (!shape->lbr_depth && !shape->cpu)
		return;
	put(state, ref->lbr_ctl, shape->bits[ROLE_LBR_CTL]);
	state->at.lbr_at_pmi = put(state, ref->lbr_at_pmi, 0);
	if (!shape->cpu)
		return;
	for (size_t i = 0; i < VPMU_ARRAY_SIZE(ref->offcore); i++)
		put(state, ref->offcore[i], shape->bits[ROLE_OFFCORE]);
	put(state, ref->load_latency, shape->bits[ROLE_PEBS_LD_LAT]);
	put(state, ref->pebs_frontend, shape->bits[ROLE_PEBS_FRONTEND]);
	put(state, ref->pebs_enable, shape->all_counters);
	put(state, ref->pebs_data_cfg, shape->bits[ROLE_PEBS_DATA_CFG]);
	state->at.ds_area = put(state, ref->ds_area, 0);
	put(state, ref->lbr_select, shape->bits[ROLE_LBR_SELECT]);
	put(state, ref->pebs_due, shape->all_counters);
}

static void put_arm_registers(const struct reference *ref, struct reference_state *state)
{
	const struct fuzz_shape *shape = ref->shape;

	put(state, ref->pmcr, shape->bits[ROLE_PMCR] & 0xf9);
	put(state, ref->enable, shape->all_counters);
	put(state, ref->pminten, shape->all_counters);
	put(state, ref->status, shape->all_counters);
	put(state, ref->pmselr, shape->bits[ROLE_PMSELR]);
	put(state, ref->pmuserenr, shape->bits[ROLE_PMUSERENR]);
	for (unsigned int i = 0; i < 31; i++)
		put(state, ref->selector[i], i < shape->counters ? shape->bits[ROLE_SELECTOR] : 0);
	put(state, ref->selector[31], shape->bits[ROLE_PMCCFILTR]);
}

static void put_riscv_registers(const struct reference *ref, struct reference_state *state)
{
	uint64_t may_run = 0;

	for (unsigned int i = 0; i < REFERENCE_SBI_COUNTERS; i++)
		if (ref->config[i].in_use ||
		    (i < FUZZ_FIRST_HPM && reference_riscv_has_counter(ref, i)))
			may_run |= VPMU_BIT(i);
	put(state, ref->scounteren, ref->shape->bits[ROLE_SCOUNTEREN]);
	put(state, ref->sip, ref->shape->bits[ROLE_SIP]);
	put(state, ref->status, may_run & ref->shape->all_counters);
	put(state, ref->enable, may_run);
	state->at.configs = state->length;
	for (unsigned int i = 0; i < REFERENCE_SBI_COUNTERS; i++)
		put(state, reference_riscv_saved_config(ref, i), 0);
}

static void put_registers(const struct reference *ref, struct reference_state *state)
{
	state->registers = state->length;
	if (fuzz_is_x86(ref->shape))
		put_x86_registers(ref, state);
	else if (ref->shape->model == FUZZ_ARMV8)
		put_arm_registers(ref, state);
	else
		put_riscv_registers(ref, state);
	state->registers_end = state->length;
}

static bool has_counter(const struct reference *ref, unsigned int counter)
{
	if (counter >= REFERENCE_METRICS)
		return fuzz_is_real_intel(ref->shape);
	return ref->shape->model == FUZZ_RISCV ? reference_riscv_has_counter(ref, counter) :
						 bit(ref->shape->all_counters, counter);
}

static void put_counters(const struct reference *ref, struct reference_state *state)
{
	const struct fuzz_shape *shape = ref->shape;

	for (unsigned int i = 0; i < REFERENCE_COUNTERS; i++) {
		if (!has_counter(ref, i))
			continue;
		put(state, ref->count[i],
		    shape->bits[shape->model == FUZZ_ARMV8 && i == 31 ? ROLE_PMCCNTR :
									ROLE_COUNTER]);
		put(state, ref->cycles_to_cancel[i], UINT64_MAX);
	}
}

static void put_branches(const struct reference *ref, struct reference_state *state)
{
	const uint64_t info_bits = ref->shape->bits[ROLE_LBR_INFO];

	if (!ref->lbr_depth)
		return;
	state->at.lbr_depth = put(state, ref->lbr_depth, 0);
	put(state, ref->lbr_cycles & info_bits, info_bits & 0xffff);
	for (unsigned int i = 0; i <= ref->shape->lbr_depth; i++) {
		const struct reference_record *record = i ? &ref->records[i - 1] : &ref->last_event;
		const uint64_t free_bits = i <= ref->lbr_depth ? UINT64_MAX : 0;

		put(state, record->from, free_bits);
		put(state, record->to, free_bits);
		put(state, record->info & info_bits, free_bits & info_bits);
	}
}

static void put_dividers(const struct reference *ref, struct reference_state *state)
{
	if (ref->shape->model == FUZZ_ARMV8)
		put(state, ref->divider, 63);
}

static void put_svm(const struct reference *ref, struct reference_state *state)
{
	if (ref->svm != VPMU_SVM_OFF)
		state->at.svm = put(state, ref->svm, 0);
}

static void put_cpu(const struct reference *ref, struct reference_state *state)
{
	if (ref->shape->cpu)
		put(state, ref->shape->cpu->signature, 0);
}

static void put_ring_top(const struct reference *ref, struct reference_state *state)
{
	if (fuzz_has_legacy_lbr(ref->shape))
		put(state, -ref->lbr_tos % REFERENCE_RECORDS, REFERENCE_RECORDS - 1);
}

void reference_save(const struct reference *ref, struct reference_state *state)
{
	static void (*const sections[])(const struct reference *ref,
					struct reference_state *state) = {
		[SHAPE] = put_shape,	   [REGISTERS] = put_registers, [COUNTERS] = put_counters,
		[BRANCHES] = put_branches, [DIVIDERS] = put_dividers,	[SVM] = put_svm,
		[CPU] = put_cpu,	   [RING_TOP] = put_ring_top,
	};

	state->length = 0;
	state->at = (struct reference_landmarks){ 0 };
	put_text(state, "VPMUSTAT");
	put(state, 1, 0);
	for (uint64_t tag = SHAPE; tag < VPMU_ARRAY_SIZE(sections); tag++) {
		const size_t head = put(state, tag, 0);

		sections[tag](ref, state);
		state->words[head] |= (uint64_t)(state->length - head - 1) << 32;
		if (state->length == head + 1)
			state->length = head;
	}
	put(state, 0, 0);
}

/* The records past it must be zero. The depth is followed by the cycles and the last event. */
static bool depth_is_valid(const struct reference *ref, const struct reference_state *state,
			   uint64_t depth)
{
	const uint64_t *records = &state->words[state->at.lbr_depth + 2 + RECORD_WORDS];

	if (fuzz_has_legacy_lbr(ref->shape))
		return depth == REFERENCE_RECORDS;
	if (!depth || depth % 8 || depth > ref->shape->lbr_depth)
		return false;
	for (size_t i = depth * RECORD_WORDS; i < (size_t)ref->shape->lbr_depth * RECORD_WORDS; i++)
		if (records[i])
			return false;
	return true;
}

bool reference_state_may_hold(const struct reference *ref, const struct reference_state *state,
			      size_t index, uint64_t value)
{
	if (index && index == state->at.lbr_at_pmi)
		return value <= LBR_WAS_STOPPED_BY_PMI;
	if (index && index == state->at.svm)
		return value == VPMU_SVM_HOST || value == VPMU_SVM_GUEST;
	if (index && index == state->at.ds_area)
		return reference_is_canonical(value);
	if (index && index == state->at.lbr_depth)
		return depth_is_valid(ref, state, value);
	if (state->at.configs && index - state->at.configs < REFERENCE_SBI_COUNTERS)
		return reference_riscv_config_is_valid(
			ref, (unsigned int)(index - state->at.configs), value);
	return !((value ^ state->words[index]) & ~state->free_bits[index]);
}
