/* SPDX-License-Identifier: MIT */
/* What a real x86 CPU adds to the naive PMU, after docs/x86-cpus.md. */
#include "tools/pmuvm/fuzz/reference/reference.h"

#define LOAD_LATENCY		  0x01cd
#define DEFAULT_LATENCY_THRESHOLD 30
#define WHOLE			  255

/* Bit numbers */
enum {
	MEMORY_GROUP = 0,
	EN = 22,
	OVF_BUFFER = 62
};

/* Events */

static const struct fuzz_cpu_event *find_event(const struct reference *ref, uint64_t selector,
					       uint64_t response)
{
	for (size_t i = 0; i < fuzz_cpu_event_count; i++) {
		const struct fuzz_cpu_event *event = &fuzz_cpu_events[i];

		if (event->selector == selector && event->response == response &&
		    event->cores & ref->shape->cpu->core)
			return event;
	}
	return NULL;
}

static const struct fuzz_cpu_event *event_selected(const struct reference *ref, uint64_t selector,
						   uint64_t code)
{
	if (ref->shape->model == FUZZ_AMD)
		return find_event(ref, code, 0);
	for (unsigned int i = 0; i < VPMU_ARRAY_SIZE(ref->offcore); i++)
		if (code == fuzz_offcore_code(ref->shape->cpu, i))
			return find_event(ref, 0, ref->offcore[i]);
	return find_event(ref, code, 0) ?: find_event(ref, code | (selector & FUZZ_ADAPTIVE), 0);
}

bool reference_cpu_select(const struct reference *ref, uint64_t selector,
			  struct reference_input *input)
{
	const struct fuzz_cpu_event *event = event_selected(ref, selector, input->code);

	if (!event)
		return find_event(ref, input->code & ~FUZZ_THRESHOLD_BITS, 0);
	if ((event->added | event->subtracted) & ~ref->shape->events)
		return true;
	if (!event->added) {
		*input = (struct reference_input){ 0 };
	} else if (event->subtracted || __builtin_popcountll(event->added) > 1) {
		input->added = event->added;
		input->subtracted = event->subtracted;
	} else {
		input->selected = input->counted = __builtin_ctzll(event->added);
	}
	return true;
}

/* Top-down */

static uint64_t running_counters(const struct reference *ref)
{
	uint64_t running = 0;

	for (uint64_t left = ref->enable & ref->shape->all_counters; left;) {
		const unsigned int i = vpmu_take_bit(&left);

		if (i < REFERENCE_FIXED ? bit(ref->selector[i], EN) :
					  reference_fixed_field(ref, i) & 3)
			running |= VPMU_BIT(i);
	}
	return bit(ref->status, REFERENCE_CTR_FRZ) ? 0 : running;
}

bool reference_cpu_counts_metrics(const struct reference *ref)
{
	return fuzz_is_real_intel(ref->shape) && bit(ref->enable, REFERENCE_METRICS) &&
	       bit(running_counters(ref), REFERENCE_SLOTS);
}

/* A byte is the step from one rounded running total to the next. */
uint64_t reference_cpu_metrics(const struct reference *ref)
{
	uint64_t total[REFERENCE_SLOT_KINDS + 1] = { 0 }, metrics = 0, below = 0;

	for (unsigned int i = 0; i < REFERENCE_SLOT_KINDS; i++)
		total[i + 1] = total[i] + ref->count[REFERENCE_METRICS + i];

	const uint64_t all = total[REFERENCE_SLOT_KINDS];

	for (unsigned int i = 0; all && i < REFERENCE_SLOT_KINDS; i++) {
		const uint64_t scaled = total[i + 1] * WHOLE;
		const uint64_t rounded = scaled / all + (2 * (scaled % all) >= all);

		metrics += (rounded - below) << 8 * i;
		below = rounded;
	}
	/* Level 2's branch mispredictions are all of the bad speculation. */
	if (ref->shape->cpu->core == FUZZ_GOLDEN_COVE)
		metrics += (metrics & 0xff00) << 32;
	return metrics;
}

static void access_metrics(struct reference *ref, struct reference_access *access)
{
	for (unsigned int i = 0; access->write && i < REFERENCE_SLOT_KINDS; i++)
		ref->count[REFERENCE_METRICS + i] =
			ref->count[REFERENCE_SLOTS] * (uint8_t)(access->value >> 8 * i) / WHOLE;
	access->value = reference_cpu_metrics(ref);
}

/* Precise samples */

bool reference_cpu_samples_memory(const struct reference *ref)
{
	if (!bit(ref->pebs_data_cfg, MEMORY_GROUP))
		return false;
	for (uint64_t left = running_counters(ref) & ref->pebs_enable; left;) {
		const unsigned int i = vpmu_take_bit(&left);

		if (i < REFERENCE_FIXED ? ref->selector[i] & FUZZ_ADAPTIVE :
					  bit(ref->fixed_ctrl, 32 + 4 * (i - REFERENCE_FIXED)))
			return true;
	}
	return false;
}

uint64_t reference_cpu_latency_threshold(const struct reference *ref)
{
	for (unsigned int i = 0; fuzz_is_real_intel(ref->shape) && i < ref->shape->counters; i++)
		if ((uint16_t)ref->selector[i] == LOAD_LATENCY)
			return ref->load_latency;
	return DEFAULT_LATENCY_THRESHOLD;
}

/* The events past the overflow go to the next period, but never end it. */
bool reference_cpu_precise(struct reference *ref, const struct fuzz_op *op)
{
	uint64_t due = ref->pebs_due;

	if (!due)
		return false;
	ref->pebs_due = 0;
	if (op->target == VPMU_PRECISE_LOST) {
		ref->lost_a_sample = true;
		return true;
	}
	for (unsigned int n = 0; due; n++) {
		const unsigned int i = vpmu_take_bit(&due);

		ref->count[i] = vpmu_min((fuzz_reload(op, n) & REFERENCE_X86_MAX) + ref->count[i],
					 REFERENCE_X86_MAX);
		if (!reference_x86_interrupts(ref, i))
			ref->status &= ~VPMU_BIT(i);
	}
	if (op->target == VPMU_PRECISE_THRESHOLD) {
		ref->status |= VPMU_BIT(OVF_BUFFER);
		reference_x86_raise_pmi(ref);
	}
	return true;
}

/* Registers */

bool reference_cpu_access(struct reference *ref, struct reference_access *access)
{
	uint64_t *const plain[] = {
		[ROLE_OFFCORE] = &ref->offcore[access->index],
		[ROLE_PEBS_ENABLE] = &ref->pebs_enable,
		[ROLE_PEBS_DATA_CFG] = &ref->pebs_data_cfg,
		[ROLE_PEBS_LD_LAT] = &ref->load_latency,
		[ROLE_PEBS_FRONTEND] = &ref->pebs_frontend,
		[ROLE_DS_AREA] = &ref->ds_area,
	};

	if (!ref->shape->cpu)
		return false;
	if (access->role == ROLE_METRICS) {
		access_metrics(ref, access);
		return true;
	}
	if (access->write &&
	    (access->role == ROLE_DS_AREA ? !reference_is_canonical(access->value) :
					    access->value & ~ref->shape->bits[access->role]))
		return false;
	load_or_store(plain[access->role], access, UINT64_MAX);
	return true;
}
