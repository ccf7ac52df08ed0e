/* SPDX-License-Identifier: MIT */
/* Architectural last branch records and the last event record (SDM volume 3B). */
#include "arch/x86/pmu/lbr.h"

#include "arch/x86/pmu/intel.h"
#include "arch/x86/pmu/legacy_lbr.h"

#define LBR_CTL_LBREN	   VPMU_BIT(0)
#define LBR_CTL_OS	   VPMU_BIT(1)
#define LBR_CTL_USR	   VPMU_BIT(2)
#define LBR_CTL_CALL_STACK VPMU_BIT(3)
#define LBR_CTL_KINDS	   (UINT64_C(0x7f) << 16)

#define LBR_INFO_CYC_CNT       UINT64_C(0xffff)
#define LBR_INFO_BR_TYPE_SHIFT 56
#define LBR_INFO_BR_TYPE       (UINT64_C(0xf) << LBR_INFO_BR_TYPE_SHIFT)
#define LBR_INFO_CYC_CNT_VALID VPMU_BIT(60)
#define LBR_INFO_MISPRED       VPMU_BIT(63)

#define CPUID_1C_EAX_LIP	(1U << 31)
#define CPUID_1C_EBX_CPL	(1U << 0)
#define CPUID_1C_EBX_FILTER	(1U << 1)
#define CPUID_1C_EBX_CALL_STACK (1U << 2)
#define CPUID_1C_ECX_MISPRED	(1U << 0)
#define CPUID_1C_ECX_TIMED	(1U << 1)
#define CPUID_1C_ECX_BR_TYPE	(1U << 2)

#define CALL_REL32_LENGTH   5
#define LINEAR_ADDRESS_BITS 57

/* What a PMI that has yet to get its records found. The numbers are those of saved state. */
enum lbr_at_pmi {
	AT_PMI_NOTHING,
	AT_PMI_RECORDING,
	AT_PMI_STOPPED, /* it was recording, and LBREn is clear only because of the PMI */
};

static const struct {
	uint64_t ctl_bit;
	uint64_t br_type;
} kinds[VPMU_BRANCH_KINDS] = {
	[VPMU_BRANCH_JCC] = { VPMU_BIT(16), 0 },      [VPMU_BRANCH_JMP] = { VPMU_BIT(17), 2 },
	[VPMU_BRANCH_IND_JMP] = { VPMU_BIT(18), 1 },  [VPMU_BRANCH_CALL] = { VPMU_BIT(19), 4 },
	[VPMU_BRANCH_IND_CALL] = { VPMU_BIT(20), 3 }, [VPMU_BRANCH_RET] = { VPMU_BIT(21), 5 },
	[VPMU_BRANCH_OTHER] = { VPMU_BIT(22), 8 },
};

/* Rules */

static uint64_t bits_if(const struct vpmu *pmu, uint64_t feature, uint64_t bits)
{
	return has_lbr(pmu) && pmu->shape.branch_features & feature ? bits : 0;
}

static uint64_t ctl_bits(const struct vpmu *pmu)
{
	return bits_if(pmu, VPMU_BRANCHES_RECORDS, LBR_CTL_LBREN) |
	       bits_if(pmu, VPMU_BRANCHES_PRIVILEGE_FILTER, LBR_CTL_OS | LBR_CTL_USR) |
	       bits_if(pmu, VPMU_BRANCHES_KIND_FILTER, LBR_CTL_KINDS) |
	       bits_if(pmu, VPMU_BRANCHES_CALL_STACK, LBR_CTL_CALL_STACK);
}

static uint64_t info_bits(const struct vpmu *pmu)
{
	return bits_if(pmu, VPMU_BRANCHES_TIMED, LBR_INFO_CYC_CNT | LBR_INFO_CYC_CNT_VALID) |
	       bits_if(pmu, VPMU_BRANCHES_TYPE, LBR_INFO_BR_TYPE) |
	       bits_if(pmu, VPMU_BRANCHES_MISPREDICT, LBR_INFO_MISPRED);
}

static bool is_recording(const struct x86_state *state)
{
	return state->lbr_ctl & LBR_CTL_LBREN && !(state->global_status & STATUS_LBR_FRZ);
}

uint64_t vpmu_lbr_canonical(uint64_t address)
{
	unsigned int unused = 64 - LINEAR_ADDRESS_BITS;

	return (uint64_t)((int64_t)(address << unused) >> unused);
}

/* From the registers to the ring */

void vpmu_lbr_init(struct vpmu *pmu)
{
	struct vpmu_ring_format *format = &pmu->ring.format;
	uint64_t offered = info_bits(pmu);

	for (unsigned int kind = 0; kind < VPMU_BRANCH_KINDS; kind++)
		format->kind_bits[kind] = offered & (kinds[kind].br_type << LBR_INFO_BR_TYPE_SHIFT |
						     LBR_INFO_CYC_CNT_VALID);
	format->mispredict_bits = offered & LBR_INFO_MISPRED;
	format->max_cycles = offered & LBR_INFO_CYC_CNT;
	format->call_length = CALL_REL32_LENGTH;
	if (has_legacy_lbr(pmu, 0))
		vpmu_legacy_lbr_init(pmu);
}

void vpmu_lbr_program(struct vpmu *pmu)
{
	const struct x86_state *state = x86_state(pmu);
	/* A filter that is not offered lets everything through. */
	uint64_t passes = state->lbr_ctl | ~ctl_bits(pmu);
	struct vpmu_ring_filter filter = {
		.modes = (passes & LBR_CTL_USR ? VPMU_MODE_BIT(VPMU_MODE_USER) : 0) |
			 (passes & LBR_CTL_OS ? VPMU_MODE_BIT(VPMU_MODE_KERNEL) : 0),
		.call_stack = state->lbr_ctl & LBR_CTL_CALL_STACK,
	};

	if (has_legacy_lbr(pmu, 0))
		vpmu_legacy_lbr_program(pmu);
	if (!has_lbr(pmu))
		return;
	for (unsigned int kind = 0; kind < VPMU_BRANCH_KINDS; kind++)
		if (passes & kinds[kind].ctl_bit)
			filter.kinds |= 1U << kind;
	pmu->ring.filter = filter;
	vpmu_ring_run(&pmu->ring, is_recording(state));
}

/* The PMI */

void vpmu_lbr_on_pmi(struct vpmu *pmu)
{
	struct x86_state *state = x86_state(pmu);

	if (is_recording(state))
		state->lbr_at_pmi = AT_PMI_RECORDING;
	if (!(state->debugctl & DEBUGCTL_FREEZE_LBRS_ON_PMI))
		return;
	if (has_streamlined_freeze(pmu)) {
		state->global_status |= STATUS_LBR_FRZ;
	} else {
		if (is_recording(state))
			state->lbr_at_pmi = AT_PMI_STOPPED;
		state->lbr_ctl &= ~LBR_CTL_LBREN;
		state->debugctl &= ~DEBUGCTL_LBR;
	}
	vpmu_lbr_program(pmu);
}

/* While a VMM holds the PMI back, the guest may turn the LBR off, and on again. */
bool vpmu_lbr_pmi_wants_records(const struct vpmu *pmu)
{
	const struct x86_state *state = (const struct x86_state *)pmu->state;

	return state->lbr_at_pmi == AT_PMI_STOPPED ||
	       (state->lbr_at_pmi == AT_PMI_RECORDING && state->lbr_ctl & LBR_CTL_LBREN);
}

void vpmu_lbr_forget_pmi(struct vpmu *pmu)
{
	x86_state(pmu)->lbr_at_pmi = AT_PMI_NOTHING;
}

/* Registers */

bool vpmu_lbr_exists(const struct vpmu *pmu, unsigned int index)
{
	return has_lbr(pmu);
}

bool vpmu_lbr_has_record(const struct vpmu *pmu, unsigned int index)
{
	return has_lbr(pmu) && index < pmu->ring.depth;
}

uint64_t vpmu_lbr_read_ctl(struct vpmu *pmu, unsigned int index)
{
	return x86_state(pmu)->lbr_ctl;
}

bool vpmu_lbr_write_ctl(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	struct x86_state *state = x86_state(pmu);

	if (value & ~ctl_bits(pmu))
		return false;
	state->lbr_ctl = value;
	if (state->lbr_at_pmi == AT_PMI_STOPPED)
		state->lbr_at_pmi = AT_PMI_RECORDING;
	vpmu_lbr_program(pmu);
	return true;
}

uint64_t vpmu_lbr_read_depth(struct vpmu *pmu, unsigned int index)
{
	return pmu->ring.depth;
}

bool vpmu_lbr_write_depth(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	if (!vpmu_ring_depth_is_valid(value, pmu->shape.branch_depth))
		return false;
	vpmu_ring_clear(&pmu->ring, (unsigned int)value);
	return true;
}

uint64_t vpmu_lbr_read_from(struct vpmu *pmu, unsigned int index)
{
	return vpmu_ring_record(&pmu->ring, index)->from;
}

bool vpmu_lbr_write_from(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	vpmu_ring_record(&pmu->ring, index)->from = vpmu_lbr_canonical(value);
	return true;
}

uint64_t vpmu_lbr_read_to(struct vpmu *pmu, unsigned int index)
{
	return vpmu_ring_record(&pmu->ring, index)->to;
}

bool vpmu_lbr_write_to(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	vpmu_ring_record(&pmu->ring, index)->to = vpmu_lbr_canonical(value);
	return true;
}

uint64_t vpmu_lbr_read_info(struct vpmu *pmu, unsigned int index)
{
	return vpmu_ring_record(&pmu->ring, index)->info;
}

/* The other bits are undefined rather than reserved, so they do not fault. */
bool vpmu_lbr_write_info(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	vpmu_ring_record(&pmu->ring, index)->info = value & info_bits(pmu);
	return true;
}

uint64_t vpmu_ler_read_from(struct vpmu *pmu, unsigned int index)
{
	return pmu->ring.before_interrupt.from;
}

bool vpmu_ler_write_from(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	pmu->ring.before_interrupt.from = vpmu_lbr_canonical(value);
	return true;
}

uint64_t vpmu_ler_read_to(struct vpmu *pmu, unsigned int index)
{
	return pmu->ring.before_interrupt.to;
}

bool vpmu_ler_write_to(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	pmu->ring.before_interrupt.to = vpmu_lbr_canonical(value);
	return true;
}

/* The last event record has no cycle count. */
uint64_t vpmu_ler_read_info(struct vpmu *pmu, unsigned int index)
{
	return pmu->ring.before_interrupt.info & (LBR_INFO_BR_TYPE | LBR_INFO_MISPRED);
}

bool vpmu_ler_write_info(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	pmu->ring.before_interrupt.info = value & info_bits(pmu);
	return true;
}

/* Enumeration and saved state */

/* Records survive every C-state, so the bit for deep C-state reset stays clear. */
void vpmu_lbr_cpuid(const struct vpmu *pmu, uint32_t leaf, uint32_t subleaf, uint32_t regs[4])
{
	if (!has_lbr(pmu))
		return;
	if (leaf == 7 && subleaf == 0)
		regs[CPUID_EDX] |= CPUID_7_0_EDX_ARCH_LBR;
	if (leaf != CPUID_LEAF_ARCH_LBR)
		return;
	regs[CPUID_EAX] = CPUID_1C_EAX_LIP |
			  (uint32_t)vpmu_low_bits(pmu->shape.branch_depth / VPMU_RING_DEPTH_STEP);
	regs[CPUID_EBX] =
		(uint32_t)(bits_if(pmu, VPMU_BRANCHES_PRIVILEGE_FILTER, CPUID_1C_EBX_CPL) |
			   bits_if(pmu, VPMU_BRANCHES_KIND_FILTER, CPUID_1C_EBX_FILTER) |
			   bits_if(pmu, VPMU_BRANCHES_CALL_STACK, CPUID_1C_EBX_CALL_STACK));
	regs[CPUID_ECX] = (uint32_t)(bits_if(pmu, VPMU_BRANCHES_MISPREDICT, CPUID_1C_ECX_MISPRED) |
				     bits_if(pmu, VPMU_BRANCHES_TIMED, CPUID_1C_ECX_TIMED) |
				     bits_if(pmu, VPMU_BRANCHES_TYPE, CPUID_1C_ECX_BR_TYPE));
}

bool vpmu_lbr_state_is_valid(const struct vpmu *pmu, const struct x86_state *state)
{
	return !(state->lbr_ctl & ~ctl_bits(pmu)) && state->lbr_at_pmi <= AT_PMI_STOPPED;
}
