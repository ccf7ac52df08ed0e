/* SPDX-License-Identifier: MIT */
/* Processor event-based sampling, as the part of the intel model that intel.c calls. */
#ifndef ARCH_X86_PMU_PEBS_H
#define ARCH_X86_PMU_PEBS_H

#include "vpmu/model.h"

#define IA32_PEBS_ENABLE  0x3f1
#define MSR_PEBS_DATA_CFG 0x3f2
#define MSR_PEBS_LD_LAT	  0x3f6
#define MSR_PEBS_FRONTEND 0x3f7
#define IA32_DS_AREA	  0x600

struct x86_state;

void vpmu_pebs_cpuid(const struct vpmu *pmu, uint32_t leaf, uint32_t regs[4]);
bool vpmu_pebs_state_is_valid(const struct vpmu *pmu, const struct x86_state *state);

/* Tells the source what the running counters' records need. */
void vpmu_pebs_program(struct vpmu *pmu);

bool vpmu_pebs_due(const struct vpmu *pmu);
void vpmu_pebs_store(struct vpmu *pmu, const struct vpmu_precise_sample *sample,
		     const struct vpmu_memory *memory, struct vpmu_precise_result *result);
/* Ends the overflows that the sample was for. */
void vpmu_pebs_reload(struct vpmu *pmu, const struct vpmu_precise_result *result);

/* Register handlers */
uint64_t vpmu_pebs_read_enable(struct vpmu *pmu, unsigned int index);
bool vpmu_pebs_write_enable(struct vpmu *pmu, unsigned int index, uint64_t value);
uint64_t vpmu_pebs_read_data_cfg(struct vpmu *pmu, unsigned int index);
bool vpmu_pebs_write_data_cfg(struct vpmu *pmu, unsigned int index, uint64_t value);
uint64_t vpmu_pebs_read_latency(struct vpmu *pmu, unsigned int index);
bool vpmu_pebs_write_latency(struct vpmu *pmu, unsigned int index, uint64_t value);
uint64_t vpmu_pebs_read_frontend(struct vpmu *pmu, unsigned int index);
bool vpmu_pebs_write_frontend(struct vpmu *pmu, unsigned int index, uint64_t value);
uint64_t vpmu_pebs_read_ds_area(struct vpmu *pmu, unsigned int index);
bool vpmu_pebs_write_ds_area(struct vpmu *pmu, unsigned int index, uint64_t value);

#endif
