/* SPDX-License-Identifier: MIT */
/*
 * The last branch records of Skylake to Ice Lake (SDM volume 3B). A record stays in its registers,
 * and the top of the stack says which is the newest.
 */
#include "arch/x86/pmu/legacy_lbr.h"

#include "arch/x86/pmu/intel.h"
#include "arch/x86/pmu/lbr.h"

/* Each bit but the last leaves some branches out. */
#define SELECT_NO_KERNEL  VPMU_BIT(0)
#define SELECT_NO_USER	  VPMU_BIT(1)
#define SELECT_CALL_STACK VPMU_BIT(9)
#define SELECT_BITS	  UINT64_C(0x3ff)

#define INFO_CYCLES  UINT64_C(0xffff)
#define INFO_MISPRED VPMU_BIT(63)

static const uint8_t select_bit_of_kind[VPMU_BRANCH_KINDS] = {
	[VPMU_BRANCH_JCC] = 2,	 [VPMU_BRANCH_CALL] = 3,    [VPMU_BRANCH_IND_CALL] = 4,
	[VPMU_BRANCH_RET] = 5,	 [VPMU_BRANCH_IND_JMP] = 6, [VPMU_BRANCH_JMP] = 7,
	[VPMU_BRANCH_OTHER] = 8,
};

/* The stack grows up and the ring down. So this turns a place in either into one in the other. */
static unsigned int mirrored(uint64_t place)
{
	return (unsigned int)(-place % VPMU_RING_SLOTS);
}

static struct vpmu_record *record_at(struct vpmu *pmu, unsigned int index)
{
	return &pmu->ring.slots[mirrored(index)];
}

void vpmu_legacy_lbr_init(struct vpmu *pmu)
{
	pmu->ring.format.mispredict_bits = INFO_MISPRED;
	pmu->ring.format.max_cycles = INFO_CYCLES;
	pmu->ring.format.shows_top = true;
}

void vpmu_legacy_lbr_program(struct vpmu *pmu)
{
	const struct x86_state *state = x86_state(pmu);
	struct vpmu_ring_filter filter = {
		.modes = (state->lbr_select & SELECT_NO_USER ? 0 : VPMU_MODE_BIT(VPMU_MODE_USER)) |
			 (state->lbr_select & SELECT_NO_KERNEL ? 0 :
								 VPMU_MODE_BIT(VPMU_MODE_KERNEL)),
		.call_stack = state->lbr_select & SELECT_CALL_STACK,
	};

	for (unsigned int kind = 0; kind < VPMU_BRANCH_KINDS; kind++)
		if (!(state->lbr_select & VPMU_BIT(select_bit_of_kind[kind])))
			filter.kinds |= 1U << kind;
	pmu->ring.filter = filter;
	vpmu_ring_run(&pmu->ring,
		      state->debugctl & DEBUGCTL_LBR && !(state->global_status & STATUS_LBR_FRZ));
}

bool vpmu_legacy_lbr_state_is_valid(const struct vpmu *pmu, const struct x86_state *state)
{
	return !(state->lbr_select & ~(has_legacy_lbr(pmu, 0) ? SELECT_BITS : 0));
}

/* Registers */

uint64_t vpmu_legacy_lbr_read_select(struct vpmu *pmu, unsigned int index)
{
	return x86_state(pmu)->lbr_select;
}

bool vpmu_legacy_lbr_write_select(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	if (value & ~SELECT_BITS)
		return false;
	x86_state(pmu)->lbr_select = value;
	vpmu_legacy_lbr_program(pmu);
	return true;
}

uint64_t vpmu_legacy_lbr_read_tos(struct vpmu *pmu, unsigned int index)
{
	return mirrored(pmu->ring.top);
}

bool vpmu_legacy_lbr_write_tos(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	if (value >= VPMU_RING_SLOTS)
		return false;
	pmu->ring.top = mirrored(value);
	return true;
}

uint64_t vpmu_legacy_lbr_read_from(struct vpmu *pmu, unsigned int index)
{
	return record_at(pmu, index)->from;
}

bool vpmu_legacy_lbr_write_from(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	record_at(pmu, index)->from = vpmu_lbr_canonical(value);
	return true;
}

uint64_t vpmu_legacy_lbr_read_to(struct vpmu *pmu, unsigned int index)
{
	return record_at(pmu, index)->to;
}

bool vpmu_legacy_lbr_write_to(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	record_at(pmu, index)->to = vpmu_lbr_canonical(value);
	return true;
}

uint64_t vpmu_legacy_lbr_read_info(struct vpmu *pmu, unsigned int index)
{
	return record_at(pmu, index)->info;
}

bool vpmu_legacy_lbr_write_info(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	record_at(pmu, index)->info = value & (INFO_MISPRED | INFO_CYCLES);
	return true;
}
