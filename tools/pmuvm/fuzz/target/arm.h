/* SPDX-License-Identifier: MIT */
/* PMUv3 in AArch64, for its generator and its oracle. */
#ifndef TOOLS_PMUVM_FUZZ_TARGET_ARM_H
#define TOOLS_PMUVM_FUZZ_TARGET_ARM_H

#include "tools/pmuvm/fuzz/target/model.h"

#define CYCLE_COUNTER 31

/* ID_AA64DFR0_EL1.PMUVer */
#define PMUV3P4 5
#define PMUV3P5 6

/* Bit numbers */
enum {
	PMCR_E,
	PMCR_P,
	PMCR_C,
	PMCR_D,
	PMCR_LC = 6,
	PMCR_LP
};
enum {
	PMUSERENR_EN,
	PMUSERENR_SW,
	PMUSERENR_CR,
	PMUSERENR_ER
};
enum {
	PMEVTYPER_U = 30,
	PMEVTYPER_P
};

enum arm_event {
	SW_INCR = 0x00,
	INST_RETIRED = 0x08,
	CPU_CYCLES = 0x11,
	CHAIN = 0x1e,
	BR_RETIRED = 0x21,
	COMMON_EVENTS = 0x40 /* how many PMCEID0_EL0 and PMCEID1_EL0 describe */
};

enum arm_role {
	PMCR,
	PMCNTENSET,
	PMCNTENCLR,
	PMOVSCLR,
	PMSWINC,
	PMSELR,
	PMCEID,
	PMCCNTR,
	PMXEVTYPER,
	PMXEVCNTR,
	PMUSERENR,
	PMINTENSET,
	PMINTENCLR,
	PMOVSSET,
	PMMIR,
	PMCCFILTR,
	PMEVCNTR,
	PMEVTYPER,
	ARM_ROLES
};

enum event_class arm_event_class(const struct target_pmu *pmu, uint64_t code);
void arm_count(struct judge *judge, struct pmu_state *state, const struct work *work);
void arm_judge(struct judge *judge, struct pmu_state *state);

#endif
