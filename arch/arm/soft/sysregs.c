/* SPDX-License-Identifier: MIT */
/* The system registers that pmuvm answers for: the PMU's, the timers', identity, and paging. */
#include "arch/arm/soft/soft.h"

#define NO_ENCODING UINT32_MAX

#define MPIDR_RES1 (1U << 31)
/* Implementer 0 is for software, and has none of the errata that a guest would work around. */
#define MIDR_SOFTWARE 0x000f0000
/* AArch64 only, at EL0 and EL1; FP and SIMD; no speculation to defend against (CSV2, CSV3). */
#define PFR0_VALUE 0x1100000000000011
/* 40-bit physical addresses, 16-bit ASIDs, and all three granules. */
#define MMFR0_VALUE 0x100022

enum kind {
	TIMER,
	PAGING,
	CONSTANT,
	MPIDR,
	DEBUG_FEATURES
};

#define PAGING_FIELD(name)	.kind = PAGING, .value = offsetof(struct arm_paging, name)
#define TIMER_FIELD(reg, which) .kind = TIMER, .value = (reg), .timer = (which)

static const struct row {
	uint32_t a64, a32;
	enum kind kind;
	enum arm_timer timer;
	uint64_t value;
} rows[] = {
	{ SYSREG(3, 3, 14, 0, 2), CP15_64(1, 14), TIMER_FIELD(CNTCT, TIMER_VIRTUAL) },
	{ SYSREG(3, 3, 14, 0, 1), CP15_64(0, 14), TIMER_FIELD(CNTCT, TIMER_PHYSICAL) },
	{ SYSREG(3, 3, 14, 0, 0), CP15(0, 14, 0, 0), TIMER_FIELD(CNTFRQ, 0) },
	{ SYSREG(3, 0, 14, 1, 0), CP15(0, 14, 1, 0), TIMER_FIELD(CNTKCTL, 0) },
	{ SYSREG(3, 3, 14, 2, 0), CP15(0, 14, 2, 0), TIMER_FIELD(CNT_TVAL, TIMER_PHYSICAL) },
	{ SYSREG(3, 3, 14, 2, 1), CP15(0, 14, 2, 1), TIMER_FIELD(CNT_CTL, TIMER_PHYSICAL) },
	{ SYSREG(3, 3, 14, 2, 2), CP15_64(2, 14), TIMER_FIELD(CNT_CVAL, TIMER_PHYSICAL) },
	{ SYSREG(3, 3, 14, 3, 0), CP15(0, 14, 3, 0), TIMER_FIELD(CNT_TVAL, TIMER_VIRTUAL) },
	{ SYSREG(3, 3, 14, 3, 1), CP15(0, 14, 3, 1), TIMER_FIELD(CNT_CTL, TIMER_VIRTUAL) },
	{ SYSREG(3, 3, 14, 3, 2), CP15_64(3, 14), TIMER_FIELD(CNT_CVAL, TIMER_VIRTUAL) },
	{ SCTLR_EL1, SCTLR, PAGING_FIELD(sctlr) },
	{ SYSREG(3, 0, 2, 0, 0), CP15(0, 2, 0, 0), PAGING_FIELD(ttbr[0]) },
	{ SYSREG(3, 0, 2, 0, 0), CP15_64(0, 2), PAGING_FIELD(ttbr[0]) },
	{ SYSREG(3, 0, 2, 0, 1), CP15(0, 2, 0, 1), PAGING_FIELD(ttbr[1]) },
	{ SYSREG(3, 0, 2, 0, 1), CP15_64(1, 2), PAGING_FIELD(ttbr[1]) },
	{ SYSREG(3, 0, 2, 0, 2), CP15(0, 2, 0, 2), PAGING_FIELD(tcr) },
	{ NO_ENCODING, CP15(0, 3, 0, 0), PAGING_FIELD(dacr) },
	{ SYSREG(3, 0, 0, 0, 0), CP15(0, 0, 0, 0), CONSTANT, .value = MIDR_SOFTWARE },
	{ SYSREG(3, 0, 0, 0, 5), CP15(0, 0, 0, 5), .kind = MPIDR },
	{ SYSREG(3, 0, 0, 4, 0), NO_ENCODING, CONSTANT, .value = PFR0_VALUE },
	{ SYSREG(3, 0, 0, 7, 0), NO_ENCODING, CONSTANT, .value = MMFR0_VALUE },
	{ VPMU_ARM_ID_AA64DFR0_EL1, VPMU_ARM_ID_DFR0, .kind = DEBUG_FEATURES },
};

static const struct row *find_row(uint32_t number)
{
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
		if (rows[i].a64 == number || rows[i].a32 == number)
			return &rows[i];
	return NULL;
}

/* CRn 9 from CRm 12 on, and CRn 14 from CRm 8 on; and in AArch32 the 64-bit PMCCNTR. */
static bool is_pmu_register(uint32_t number)
{
	const uint32_t crn = number >> 7 & 0xf;
	const uint32_t crm = number >> 3 & 0xf;

	return number == CP15_64(0, 9) || (number >= SYSREG(3, 0, 0, 0, 0) &&
					   ((crn == 9 && crm >= 12) || (crn == 14 && crm >= 8)));
}

bool arm_traps_register(uint32_t number)
{
	return is_pmu_register(number) || find_row(number);
}

static enum vpmu_access access_pmu(struct soft *soft, uint32_t number, bool is_write,
				   uint64_t *value)
{
	struct vpmu *pmu = soft->cpu->vcpu->pmu;

	if (!pmu)
		return VPMU_ACCESS_FAULT;
	return is_write ? vpmu_write(pmu, number, *value) : vpmu_read(pmu, number, value);
}

/* Unicorn cuts a block with a WFI of its own, which must not trap in EL0. */
static void write_paging(struct soft *soft, uint32_t number, uint64_t *field, uint64_t value)
{
	const struct arm_soft *arm = arm_soft(soft);
	const uint64_t forced = field == &arm_cpu(soft->cpu)->paging.sctlr ? SCTLR_NTWI : 0;

	*field = value;
	(arm->is_64bit ? arm64_set_sysreg : arm32_set_cp15)(&arm->unicorn, number, value | forced);
	soft_tlb_flush(soft);
}

static uint64_t *paging_field(const struct soft *soft, const struct row *row)
{
	return G_STRUCT_MEMBER_P(&arm_cpu(soft->cpu)->paging, row->value);
}

void arm_reload_paging(struct soft *soft)
{
	for (const struct row *row = rows; row < rows + G_N_ELEMENTS(rows); row++) {
		const uint32_t number = arm_soft(soft)->is_64bit ? row->a64 : row->a32;

		if (row->kind == PAGING && number != NO_ENCODING) {
			uint64_t *field = paging_field(soft, row);

			write_paging(soft, number, field, *field);
		}
	}
}

static uint64_t debug_features(const struct soft *soft, uint32_t number)
{
	const struct arm_soft *arm = arm_soft(soft);
	const uint64_t value =
		(arm->is_64bit ? arm64_get_sysreg : arm32_get_cp15)(&arm->unicorn, number);

	return vpmu_arm_id(soft->cpu->vcpu->pmu, number, value);
}

enum vpmu_access arm_access_register(struct soft *soft, uint32_t number, bool is_write,
				     uint64_t *value)
{
	const struct row *row = find_row(number);

	if (!row)
		return access_pmu(soft, number, is_write, value);
	if (row->kind == TIMER)
		return arm_access_timer(soft, row->value, row->timer, is_write, value);
	if (arm_in_el0(soft) || (is_write && row->kind != PAGING))
		return VPMU_ACCESS_FAULT;
	if (row->kind == PAGING) {
		uint64_t *field = paging_field(soft, row);

		if (is_write)
			write_paging(soft, number, field, *value);
		*value = *field;
	} else {
		*value = row->kind == MPIDR    ? MPIDR_RES1 | soft->cpu->vcpu->index :
			 row->kind == CONSTANT ? row->value :
						 debug_features(soft, number);
	}
	return VPMU_ACCESS_OK;
}
