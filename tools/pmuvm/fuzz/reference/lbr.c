/* SPDX-License-Identifier: MIT */
/* The naive LBR, after docs/x86.md and, for Ice Lake's, docs/x86-cpus.md: an array that shifts. */
#include <string.h>

#include "tools/pmuvm/fuzz/reference/reference.h"

/* Bit numbers */
enum {
	LBREN,
	OS,
	USR,
	CALL_STACK,
	FIRST_KIND = 16
};
enum {
	LBR_FRZ = 58,
	CYC_CNT_VALID = 60,
	MISPRED = 63
};

#define MAX_CYCLES 65535

/* Ice Lake's registers, as the bits of IA32_LBR_CTL that would mean the same. */
static uint64_t control(const struct reference *ref)
{
	static const unsigned int left_out_by_bit[] = {
		OS,
		USR,
		FIRST_KIND + VPMU_BRANCH_JCC,
		FIRST_KIND + VPMU_BRANCH_CALL,
		FIRST_KIND + VPMU_BRANCH_IND_CALL,
		FIRST_KIND + VPMU_BRANCH_RET,
		FIRST_KIND + VPMU_BRANCH_IND_JMP,
		FIRST_KIND + VPMU_BRANCH_JMP,
		FIRST_KIND + VPMU_BRANCH_OTHER,
	};

	if (!fuzz_has_legacy_lbr(ref->shape))
		return ref->lbr_ctl;

	uint64_t ctl = (ref->debugctl & 1) | (ref->lbr_select >> 9) << CALL_STACK;

	for (unsigned int i = 0; i < VPMU_ARRAY_SIZE(left_out_by_bit); i++)
		ctl |= (uint64_t)!bit(ref->lbr_select, i) << left_out_by_bit[i];
	return ctl;
}

bool reference_lbr_records_mode(const struct reference *ref, enum vpmu_mode mode)
{
	return !(ref->shape->lbr_features & VPMU_BRANCHES_PRIVILEGE_FILTER) ||
	       bit(control(ref), mode == VPMU_MODE_USER ? USR : OS);
}

static bool records_kind(const struct reference *ref, enum vpmu_branch_kind kind)
{
	return !(ref->shape->lbr_features & VPMU_BRANCHES_KIND_FILTER) ||
	       bit(control(ref), FIRST_KIND + kind);
}

bool reference_lbr_may_skip_a_kind(const struct reference *ref)
{
	for (enum vpmu_branch_kind kind = 0; kind <= VPMU_BRANCH_OTHER; kind++)
		if (!records_kind(ref, kind))
			return true;
	return bit(control(ref), CALL_STACK);
}

bool reference_lbr_is_enabled(const struct reference *ref)
{
	return bit(control(ref), LBREN) && !bit(ref->status, LBR_FRZ);
}

bool reference_lbr_wants_refill(const struct reference *ref)
{
	return ref->lbr_at_pmi == LBR_WAS_RECORDING ? bit(ref->lbr_ctl, LBREN) :
						      ref->lbr_at_pmi == LBR_WAS_STOPPED_BY_PMI;
}

static void empty(struct reference *ref)
{
	memset(ref->records, 0, sizeof(ref->records));
	ref->lbr_cycles = 0;
}

void reference_lbr_refill(struct reference *ref, bool begin)
{
	if (begin)
		empty(ref);
	else if (ref->refilling)
		ref->lbr_at_pmi = LBR_WAS_OFF;
	ref->refilling = begin && ref->lbr_depth;
}

void reference_lbr_branch(struct reference *ref, const struct vpmu_branch *branch)
{
	static const uint64_t types[] = { 0, 2, 1, 4, 3, 5, 8 };
	struct reference_record *records = ref->records;
	const size_t all_but_one = (ref->lbr_depth - 1) * sizeof(*records);

	if (!reference_lbr_is_enabled(ref) && !ref->refilling)
		return;
	ref->lbr_cycles =
		vpmu_min(ref->lbr_cycles + vpmu_min(branch->cycles, MAX_CYCLES), MAX_CYCLES);
	if (branch->interrupt)
		ref->last_event = records[0];
	if (!records_kind(ref, branch->kind) || !reference_lbr_records_mode(ref, branch->to_mode))
		return;
	if (bit(control(ref), CALL_STACK) && branch->kind == VPMU_BRANCH_RET) {
		memmove(records, records + 1, all_but_one);
		records[ref->lbr_depth - 1] = (struct reference_record){ 0 };
		ref->lbr_tos = (ref->lbr_tos - 1) % REFERENCE_RECORDS;
		return;
	}
	if (bit(control(ref), CALL_STACK) && branch->kind == VPMU_BRANCH_CALL &&
	    branch->to == branch->from + 5)
		return;
	memmove(records + 1, records, all_but_one);
	ref->lbr_tos = (ref->lbr_tos + 1) % REFERENCE_RECORDS;
	records[0].from = reference_lbr_records_mode(ref, ref->mode) ? branch->from : UINT64_MAX;
	records[0].to = branch->to;
	records[0].info = ref->lbr_cycles | types[branch->kind] << 56 | VPMU_BIT(CYC_CNT_VALID) |
			  (uint64_t)branch->mispredicted << MISPRED;
	ref->lbr_cycles = 0;
}

static bool access_depth(struct reference *ref, struct reference_access *access)
{
	if (access->write) {
		if (!access->value || access->value % 8 || access->value > ref->shape->lbr_depth)
			return false;
		empty(ref);
	}
	load_or_store(&ref->lbr_depth, access, UINT64_MAX);
	return true;
}

static void access_address(uint64_t *address, struct reference_access *access)
{
	load_or_store(address, access, vpmu_low_bits(57));
	if (access->write && bit(access->value, 56))
		*address |= ~vpmu_low_bits(57);
}

/* Each record stays in its registers, and so gets another age. */
static void move_top(struct reference *ref, uint64_t tos)
{
	struct reference_record old[REFERENCE_RECORDS];

	memcpy(old, ref->records, sizeof(old));
	for (unsigned int age = 0; age < REFERENCE_RECORDS; age++)
		ref->records[(age + tos - ref->lbr_tos) % REFERENCE_RECORDS] = old[age];
	ref->lbr_tos = tos;
}

bool reference_lbr_access(struct reference *ref, struct reference_access *access)
{
	const uint64_t bits = ref->shape->bits[access->role];
	const uint64_t age = access->old_view ? (ref->lbr_tos - access->index) % REFERENCE_RECORDS :
						access->index;
	struct reference_record *record =
		access->role >= ROLE_LER_FROM ? &ref->last_event : &ref->records[age];

	if (age >= ref->lbr_depth || access->old_view != fuzz_has_legacy_lbr(ref->shape))
		return false;
	if (access->write && access->value & ~bits && access->role <= ROLE_LBR_CTL)
		return false;
	switch (access->role) {
	case ROLE_LBR_SELECT:
		load_or_store(&ref->lbr_select, access, bits);
		return true;
	case ROLE_LBR_TOS:
		if (access->write)
			move_top(ref, access->value);
		access->value = ref->lbr_tos;
		return true;
	case ROLE_LBR_CTL:
		if (access->write && ref->lbr_at_pmi == LBR_WAS_STOPPED_BY_PMI)
			ref->lbr_at_pmi = LBR_WAS_RECORDING;
		load_or_store(&ref->lbr_ctl, access, bits);
		return true;
	case ROLE_LBR_DEPTH:
		return access_depth(ref, access);
	case ROLE_LBR_FROM:
	case ROLE_LER_FROM:
		access_address(&record->from, access);
		return true;
	case ROLE_LBR_TO:
	case ROLE_LER_TO:
		access_address(&record->to, access);
		return true;
	default:
		load_or_store(&record->info, access, UINT64_MAX);
		access->value &= bits;
		return true;
	}
}
