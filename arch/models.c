/* SPDX-License-Identifier: MIT */
/* Every PMU model, by name. */
#include "arch/arm/pmu/armv8.h"
#include "arch/riscv/pmu/riscv.h"
#include "arch/x86/pmu/x86.h"

const struct vpmu_model *const vpmu_models[] = {
	&vpmu_intel_model, &vpmu_amd_model, &vpmu_armv8_model, &vpmu_riscv_model, NULL,
};
