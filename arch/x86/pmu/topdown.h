/* SPDX-License-Identifier: MIT */
/* IA32_PERF_METRICS, as the part of the intel model that intel.c calls. */
#ifndef ARCH_X86_PMU_TOPDOWN_H
#define ARCH_X86_PMU_TOPDOWN_H

#include "vpmu/model.h"

#define IA32_PERF_METRICS 0x329

void vpmu_topdown_init(struct vpmu *pmu);
/* After a change of IA32_FIXED_CTR_CTRL. */
void vpmu_topdown_select(struct vpmu *pmu);
/* The bank's hidden counters that must run beside these. */
uint64_t vpmu_topdown_counters(struct vpmu *pmu, uint64_t enabled);

uint64_t vpmu_topdown_read(struct vpmu *pmu, unsigned int index);
bool vpmu_topdown_write(struct vpmu *pmu, unsigned int index, uint64_t value);

#endif
