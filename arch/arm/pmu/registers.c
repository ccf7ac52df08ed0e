/* SPDX-License-Identifier: MIT */
/* PMUv3's registers, in their AArch64 and AArch32 views. Writes to reserved bits are ignored. */
#include "arch/arm/pmu/armv8.h"

/* Which registers exist */

static bool has_counter(const struct vpmu *pmu, unsigned int index)
{
	return index < pmu->shape.counters;
}

static unsigned int selected(const struct vpmu *pmu)
{
	return (unsigned int)((const struct arm_state *)pmu->state)->pmselr;
}

static bool selects_counter(const struct vpmu *pmu, unsigned int index)
{
	return has_counter(pmu, selected(pmu));
}

static bool selects_type(const struct vpmu *pmu, unsigned int index)
{
	return arm_all_counters(pmu) & VPMU_BIT(selected(pmu));
}

static bool has_v3p1(const struct vpmu *pmu, unsigned int index)
{
	return pmu->shape.version >= ARM_PMUV3P1;
}

static bool has_v3p4(const struct vpmu *pmu, unsigned int index)
{
	return pmu->shape.version >= ARM_PMUV3P4;
}

/* Control */

static uint64_t read_pmcr(struct vpmu *pmu, unsigned int index)
{
	return arm_state(pmu)->pmcr | pmu->shape.counters << PMCR_N_SHIFT;
}

static bool write_pmcr(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	uint64_t changed = arm_state(pmu)->pmcr ^ (value & arm_pmcr_bits(pmu));
	uint64_t zeroed = (value & PMCR_P ? arm_event_counters(pmu) : 0) |
			  (value & PMCR_C ? VPMU_BIT(ARM_CYCLE_COUNTER) : 0);

	arm_state(pmu)->pmcr ^= changed;
	if (changed & (PMCR_D | PMCR_LC | PMCR_LP))
		vpmu_arm_select_all(pmu);
	vpmu_arm_run_enabled(pmu);
	while (zeroed)
		vpmu_bank_write(&pmu->bank, vpmu_take_bit(&zeroed), 0);
	return true;
}

static uint64_t read_pmcnten(struct vpmu *pmu, unsigned int index)
{
	return arm_state(pmu)->pmcnten;
}

static bool set_pmcnten(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	arm_state(pmu)->pmcnten |= value & arm_all_counters(pmu);
	vpmu_arm_run_enabled(pmu);
	return true;
}

static bool clear_pmcnten(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	arm_state(pmu)->pmcnten &= ~value;
	vpmu_arm_run_enabled(pmu);
	return true;
}

static uint64_t read_pminten(struct vpmu *pmu, unsigned int index)
{
	return arm_state(pmu)->pminten;
}

static bool set_pminten(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	arm_state(pmu)->pminten |= value & arm_all_counters(pmu);
	return true;
}

static bool clear_pminten(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	arm_state(pmu)->pminten &= ~value;
	return true;
}

static uint64_t read_pmovs(struct vpmu *pmu, unsigned int index)
{
	vpmu_bank_sync(&pmu->bank, pmu->bank.running);
	return arm_state(pmu)->pmovs;
}

static bool set_pmovs(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	arm_state(pmu)->pmovs |= value & arm_all_counters(pmu);
	return true;
}

static bool clear_pmovs(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	vpmu_bank_sync(&pmu->bank, value);
	arm_state(pmu)->pmovs &= ~value;
	return true;
}

static bool write_pmswinc(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	vpmu_bank_increment(&pmu->bank, value);
	return true;
}

static uint64_t read_pmselr(struct vpmu *pmu, unsigned int index)
{
	return selected(pmu);
}

static bool write_pmselr(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	arm_state(pmu)->pmselr = value & PMSELR_SEL;
	return true;
}

static uint64_t read_pmuserenr(struct vpmu *pmu, unsigned int index)
{
	return arm_state(pmu)->pmuserenr;
}

static bool write_pmuserenr(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	arm_state(pmu)->pmuserenr = value & PMUSERENR_BITS;
	return true;
}

/* The high halves, which AArch32 calls PMCEID2 and PMCEID3, are for events that are not offered. */
static uint64_t read_pmceid(struct vpmu *pmu, unsigned int index)
{
	return (uint32_t)(vpmu_arm_common_events(pmu) >> 32 * index);
}

static uint64_t read_zero(struct vpmu *pmu, unsigned int index)
{
	return 0;
}

/* A counter and its type. PMCCNTR and PMCCFILTR are those of ARM_CYCLE_COUNTER. */

static uint64_t read_type(struct vpmu *pmu, unsigned int index)
{
	return arm_state(pmu)->pmevtyper[index];
}

static bool write_type(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	arm_state(pmu)->pmevtyper[index] = value & arm_pmevtyper_bits(pmu, index);
	vpmu_arm_select(pmu, index);
	return true;
}

static uint64_t read_count(struct vpmu *pmu, unsigned int index)
{
	return vpmu_bank_read(&pmu->bank, index);
}

static bool write_count(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	vpmu_bank_write(&pmu->bank, index, value);
	return true;
}

static uint64_t read_low(struct vpmu *pmu, unsigned int index)
{
	return (uint32_t)read_count(pmu, index);
}

static bool write_low(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	return write_count(pmu, index,
			   (read_count(pmu, index) & ~vpmu_low_bits(32)) | (uint32_t)value);
}

static uint64_t read_selected_type(struct vpmu *pmu, unsigned int index)
{
	return read_type(pmu, selected(pmu));
}

static bool write_selected_type(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	return write_type(pmu, selected(pmu), value);
}

static uint64_t read_selected(struct vpmu *pmu, unsigned int index)
{
	return read_count(pmu, selected(pmu));
}

static bool write_selected(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	return write_count(pmu, selected(pmu), value);
}

static uint64_t read_selected_low(struct vpmu *pmu, unsigned int index)
{
	return read_low(pmu, selected(pmu));
}

static bool write_selected_low(struct vpmu *pmu, unsigned int index, uint64_t value)
{
	return write_low(pmu, selected(pmu), value);
}

#define EL0(crn, crm, op2)  VPMU_ARM_SYSREG(3, 3, crn, crm, op2)
#define EL1(crn, crm, op2)  VPMU_ARM_SYSREG(3, 0, crn, crm, op2)
#define CP15(crn, crm, op2) VPMU_ARM_CP15(0, crn, crm, op2)

/* The bits of PMUSERENR that let EL0 in. */
#define EN    PMUSERENR_EN
#define EN_SW (PMUSERENR_EN | PMUSERENR_SW)
#define EN_CR (PMUSERENR_EN | PMUSERENR_CR)
#define EN_ER (PMUSERENR_EN | PMUSERENR_ER)

/* clang-format off */
const struct vpmu_register vpmu_arm_registers[] = {
	{ "PMCR_EL0", EL0(9, 12, 0),
	  .read = read_pmcr, .write = write_pmcr, .user_read = EN, .user_write = EN },
	{ "PMCNTENSET_EL0", EL0(9, 12, 1),
	  .read = read_pmcnten, .write = set_pmcnten, .user_read = EN, .user_write = EN },
	{ "PMCNTENCLR_EL0", EL0(9, 12, 2),
	  .read = read_pmcnten, .write = clear_pmcnten, .user_read = EN, .user_write = EN },
	{ "PMOVSCLR_EL0", EL0(9, 12, 3),
	  .read = read_pmovs, .write = clear_pmovs, .user_read = EN, .user_write = EN },
	{ "PMSWINC_EL0", EL0(9, 12, 4),
	  .write = write_pmswinc, .user_write = EN_SW },
	{ "PMSELR_EL0", EL0(9, 12, 5),
	  .read = read_pmselr, .write = write_pmselr, .user_read = EN_ER, .user_write = EN_ER },
	{ "PMCEID#_EL0", EL0(9, 12, 6), 2,
	  .read = read_pmceid, .user_read = EN },
	{ "PMCCNTR_EL0", EL0(9, 13, 0), .first_index = ARM_CYCLE_COUNTER,
	  .read = read_count, .write = write_count, .user_read = EN_CR, .user_write = EN },
	{ "PMXEVTYPER_EL0", EL0(9, 13, 1), .present = selects_type,
	  .read = read_selected_type, .write = write_selected_type,
	  .user_read = EN, .user_write = EN },
	{ "PMXEVCNTR_EL0", EL0(9, 13, 2), .present = selects_counter,
	  .read = read_selected, .write = write_selected, .user_read = EN_ER, .user_write = EN },
	{ "PMUSERENR_EL0", EL0(9, 14, 0),
	  .read = read_pmuserenr, .write = write_pmuserenr, .user_read = ARM_EL0_ALWAYS },
	{ "PMINTENSET_EL1", EL1(9, 14, 1),
	  .read = read_pminten, .write = set_pminten },
	{ "PMINTENCLR_EL1", EL1(9, 14, 2),
	  .read = read_pminten, .write = clear_pminten },
	{ "PMOVSSET_EL0", EL0(9, 14, 3),
	  .read = read_pmovs, .write = set_pmovs, .user_read = EN, .user_write = EN },
	{ "PMMIR_EL1", EL1(9, 14, 6), .present = has_v3p4,
	  .read = read_zero },
	{ "PMEVCNTR#_EL0", EL0(14, 8, 0), ARM_MAX_COUNTERS, .present = has_counter,
	  .read = read_count, .write = write_count, .user_read = EN_ER, .user_write = EN },
	{ "PMEVTYPER#_EL0", EL0(14, 12, 0), ARM_MAX_COUNTERS, .present = has_counter,
	  .read = read_type, .write = write_type, .user_read = EN, .user_write = EN },
	{ "PMCCFILTR_EL0", EL0(14, 15, 7), .first_index = ARM_CYCLE_COUNTER,
	  .read = read_type, .write = write_type, .user_read = EN, .user_write = EN },

	/* AArch32 */
	{ "PMCR", CP15(9, 12, 0),
	  .read = read_pmcr, .write = write_pmcr, .user_read = EN, .user_write = EN },
	{ "PMCNTENSET", CP15(9, 12, 1),
	  .read = read_pmcnten, .write = set_pmcnten, .user_read = EN, .user_write = EN },
	{ "PMCNTENCLR", CP15(9, 12, 2),
	  .read = read_pmcnten, .write = clear_pmcnten, .user_read = EN, .user_write = EN },
	{ "PMOVSR", CP15(9, 12, 3),
	  .read = read_pmovs, .write = clear_pmovs, .user_read = EN, .user_write = EN },
	{ "PMSWINC", CP15(9, 12, 4),
	  .write = write_pmswinc, .user_write = EN_SW },
	{ "PMSELR", CP15(9, 12, 5),
	  .read = read_pmselr, .write = write_pmselr, .user_read = EN_ER, .user_write = EN_ER },
	{ "PMCEID#", CP15(9, 12, 6), 2,
	  .read = read_pmceid, .user_read = EN },
	{ "PMCCNTR", CP15(9, 13, 0), .first_index = ARM_CYCLE_COUNTER,
	  .read = read_low, .write = write_low, .user_read = EN_CR, .user_write = EN },
	{ "PMXEVTYPER", CP15(9, 13, 1), .present = selects_type,
	  .read = read_selected_type, .write = write_selected_type,
	  .user_read = EN, .user_write = EN },
	{ "PMXEVCNTR", CP15(9, 13, 2), .present = selects_counter,
	  .read = read_selected_low, .write = write_selected_low,
	  .user_read = EN_ER, .user_write = EN },
	{ "PMUSERENR", CP15(9, 14, 0),
	  .read = read_pmuserenr, .write = write_pmuserenr, .user_read = ARM_EL0_ALWAYS },
	{ "PMINTENSET", CP15(9, 14, 1),
	  .read = read_pminten, .write = set_pminten },
	{ "PMINTENCLR", CP15(9, 14, 2),
	  .read = read_pminten, .write = clear_pminten },
	{ "PMOVSSET", CP15(9, 14, 3),
	  .read = read_pmovs, .write = set_pmovs, .user_read = EN, .user_write = EN },
	{ "PMCEID2", CP15(9, 14, 4), .present = has_v3p1,
	  .read = read_zero, .user_read = EN },
	{ "PMCEID3", CP15(9, 14, 5), .present = has_v3p1,
	  .read = read_zero, .user_read = EN },
	{ "PMMIR", CP15(9, 14, 6), .present = has_v3p4,
	  .read = read_zero },
	{ "PMEVCNTR#", CP15(14, 8, 0), ARM_MAX_COUNTERS, .present = has_counter,
	  .read = read_low, .write = write_low, .user_read = EN_ER, .user_write = EN },
	{ "PMEVTYPER#", CP15(14, 12, 0), ARM_MAX_COUNTERS, .present = has_counter,
	  .read = read_type, .write = write_type, .user_read = EN, .user_write = EN },
	{ "PMCCFILTR", CP15(14, 15, 7), .first_index = ARM_CYCLE_COUNTER,
	  .read = read_type, .write = write_type, .user_read = EN, .user_write = EN },
	{ "PMCCNTR64", VPMU_ARM_CP15_64(0, 9), .first_index = ARM_CYCLE_COUNTER,
	  .read = read_count, .write = write_count, .user_read = EN_CR, .user_write = EN },
};
/* clang-format on */

const struct vpmu_register_range vpmu_arm_ranges[] = {
	{ EL1(9, 14, 1), 6 },	   { EL0(9, 12, 0), 3 * 8 },  { EL0(14, 8, 0), 8 * 8 },
	{ CP15(9, 12, 0), 3 * 8 }, { CP15(14, 8, 0), 8 * 8 }, { VPMU_ARM_CP15_64(0, 9), 1 },
};

_Static_assert(VPMU_ARRAY_SIZE(vpmu_arm_registers) == ARM_REGISTER_ROWS, "update the count");
_Static_assert(VPMU_ARRAY_SIZE(vpmu_arm_ranges) == ARM_REGISTER_RANGES, "update the count");
