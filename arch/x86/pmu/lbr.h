/* SPDX-License-Identifier: MIT */
/* Architectural LBR, as the part of the intel model that intel.c calls. */
#ifndef ARCH_X86_PMU_LBR_H
#define ARCH_X86_PMU_LBR_H

#include "vpmu/model.h"

#define IA32_LER_FROM_IP   0x1dd
#define IA32_LER_TO_IP	   0x1de
#define IA32_LER_INFO	   0x1e0
#define IA32_LBR_0_INFO	   0x1200
#define IA32_LBR_CTL	   0x14ce
#define IA32_LBR_DEPTH	   0x14cf
#define IA32_LBR_0_FROM_IP 0x1500
#define IA32_LBR_0_TO_IP   0x1600

struct x86_state;

void vpmu_lbr_init(struct vpmu *pmu);
void vpmu_lbr_cpuid(const struct vpmu *pmu, uint32_t leaf, uint32_t subleaf, uint32_t regs[4]);
bool vpmu_lbr_state_is_valid(const struct vpmu *pmu, const struct x86_state *state);

/* A write's bits above the linear address are ignored. */
uint64_t vpmu_lbr_canonical(uint64_t address);

/* Programs the ring from IA32_LBR_CTL and the freeze bit of the global status. */
void vpmu_lbr_program(struct vpmu *pmu);

/* Notes whether the LBR was recording at a PMI, and freezes it if DEBUGCTL says so. */
void vpmu_lbr_on_pmi(struct vpmu *pmu);
bool vpmu_lbr_pmi_wants_records(const struct vpmu *pmu);
void vpmu_lbr_forget_pmi(struct vpmu *pmu);

/* Register handlers */
bool vpmu_lbr_exists(const struct vpmu *pmu, unsigned int index);
bool vpmu_lbr_has_record(const struct vpmu *pmu, unsigned int index);
uint64_t vpmu_lbr_read_ctl(struct vpmu *pmu, unsigned int index);
bool vpmu_lbr_write_ctl(struct vpmu *pmu, unsigned int index, uint64_t value);
uint64_t vpmu_lbr_read_depth(struct vpmu *pmu, unsigned int index);
bool vpmu_lbr_write_depth(struct vpmu *pmu, unsigned int index, uint64_t value);
uint64_t vpmu_lbr_read_from(struct vpmu *pmu, unsigned int index);
bool vpmu_lbr_write_from(struct vpmu *pmu, unsigned int index, uint64_t value);
uint64_t vpmu_lbr_read_to(struct vpmu *pmu, unsigned int index);
bool vpmu_lbr_write_to(struct vpmu *pmu, unsigned int index, uint64_t value);
uint64_t vpmu_lbr_read_info(struct vpmu *pmu, unsigned int index);
bool vpmu_lbr_write_info(struct vpmu *pmu, unsigned int index, uint64_t value);
uint64_t vpmu_ler_read_from(struct vpmu *pmu, unsigned int index);
bool vpmu_ler_write_from(struct vpmu *pmu, unsigned int index, uint64_t value);
uint64_t vpmu_ler_read_to(struct vpmu *pmu, unsigned int index);
bool vpmu_ler_write_to(struct vpmu *pmu, unsigned int index, uint64_t value);
uint64_t vpmu_ler_read_info(struct vpmu *pmu, unsigned int index);
bool vpmu_ler_write_info(struct vpmu *pmu, unsigned int index, uint64_t value);

#endif
