/* SPDX-License-Identifier: MIT */
/* The model-specific LBR, as the part of the intel model that intel.c and lbr.c call. */
#ifndef ARCH_X86_PMU_LEGACY_LBR_H
#define ARCH_X86_PMU_LEGACY_LBR_H

#include "vpmu/model.h"

#define MSR_LBR_SELECT		 0x1c8
#define MSR_LASTBRANCH_TOS	 0x1c9
#define MSR_LASTBRANCH_0_FROM_IP 0x680
#define MSR_LASTBRANCH_0_TO_IP	 0x6c0
#define MSR_LBR_INFO_0		 0xdc0

struct x86_state;

void vpmu_legacy_lbr_init(struct vpmu *pmu);
bool vpmu_legacy_lbr_state_is_valid(const struct vpmu *pmu, const struct x86_state *state);

/* Programs the ring from MSR_LBR_SELECT, IA32_DEBUGCTL and the freeze bit of the global status. */
void vpmu_legacy_lbr_program(struct vpmu *pmu);

/* Register handlers */
uint64_t vpmu_legacy_lbr_read_select(struct vpmu *pmu, unsigned int index);
bool vpmu_legacy_lbr_write_select(struct vpmu *pmu, unsigned int index, uint64_t value);
uint64_t vpmu_legacy_lbr_read_tos(struct vpmu *pmu, unsigned int index);
bool vpmu_legacy_lbr_write_tos(struct vpmu *pmu, unsigned int index, uint64_t value);
uint64_t vpmu_legacy_lbr_read_from(struct vpmu *pmu, unsigned int index);
bool vpmu_legacy_lbr_write_from(struct vpmu *pmu, unsigned int index, uint64_t value);
uint64_t vpmu_legacy_lbr_read_to(struct vpmu *pmu, unsigned int index);
bool vpmu_legacy_lbr_write_to(struct vpmu *pmu, unsigned int index, uint64_t value);
uint64_t vpmu_legacy_lbr_read_info(struct vpmu *pmu, unsigned int index);
bool vpmu_legacy_lbr_write_info(struct vpmu *pmu, unsigned int index, uint64_t value);

#endif
