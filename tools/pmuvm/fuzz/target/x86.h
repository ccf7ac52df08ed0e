/* SPDX-License-Identifier: MIT */
/* Intel's and AMD's PMUs, for their generator and their oracle. */
#ifndef TOOLS_PMUVM_FUZZ_TARGET_X86_H
#define TOOLS_PMUVM_FUZZ_TARGET_X86_H

#include "tools/pmuvm/fuzz/target/model.h"

#define IA32_LBR_CTL	 0x14ce
#define IA32_LBR_DEPTH	 0x14cf
#define IA32_LBR_FROM_IP 0x1500
#define IA32_LBR_TO_IP	 0x1600
#define IA32_LBR_INFO	 0x1200
#define LBR_EN		 0 /* a bit of IA32_LBR_CTL */
#define LBR_RECORD_MSRS	 32

#define FIRST_FIXED	 32
#define RDPMC_FIXED	 0x40000000
#define MAX_SKID	 20000 /* instructions */
#define FULL_WIDTH_WRITE 13    /* a bit of IA32_PERF_CAPABILITIES */

/* Bit numbers */
enum {
	EVTSEL_USR = 16,
	EVTSEL_OS,
	EVTSEL_INT = 20,
	EVTSEL_EN = 22
};
enum {
	FIXED_OS,
	FIXED_USR,
	FIXED_ANY_THREAD,
	FIXED_PMI
};
enum {
	FREEZE_PERFMON_ON_PMI = 12,
	CTR_FRZ = 59
};

enum x86_role {
	X86_SELECTOR,
	X86_COUNTER, /* on Intel, the full-width alias */
	X86_OLD_SELECTOR,
	X86_OLD_COUNTER,
	X86_FIXED_COUNTER,
	X86_FIXED_CTRL,
	X86_STATUS,
	X86_GLOBAL_CTRL,
	X86_STATUS_CLEAR,
	X86_STATUS_SET,
	X86_INUSE,
	X86_DEBUGCTL,
	X86_CAPABILITIES,
	X86_PCE,
	X86_LVT,
	X86_LBR_CTL,
	X86_LBR_DEPTH,
	X86_LBR_FROM,
	X86_LBR_TO,
	X86_LBR_INFO,
};

/* The code is a selector's event select and unit mask. */
enum event_class x86_event_class(const struct target_pmu *pmu, uint64_t code);
void x86_count(struct judge *judge, struct pmu_state *state, const struct work *work);
void x86_judge(struct judge *judge, struct pmu_state *state);

/* lbr.c */
void lbr_learn(struct target_pmu *pmu, const struct target_result *cpuid_leaf);
void lbr_add_random(struct builder *builder);
void lbr_judge(struct judge *judge, struct pmu_state *state, const struct target_register *reg,
	       unsigned int index);

#endif
