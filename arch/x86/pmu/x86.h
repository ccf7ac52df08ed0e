/* SPDX-License-Identifier: MIT */
/* What Intel's and AMD's PMUs have in common: event selectors, global control and status, the PMI.
 */
#ifndef ARCH_X86_PMU_X86_H
#define ARCH_X86_PMU_X86_H

#include "vpmu/model.h"

#define X86_MAX_GENERAL	  8
#define X86_COUNTER_WIDTH 48

#define EVTSEL_EVENT	   UINT64_C(0xff)
#define EVTSEL_UMASK	   UINT64_C(0xff00)
#define EVTSEL_USR	   VPMU_BIT(16)
#define EVTSEL_OS	   VPMU_BIT(17)
#define EVTSEL_EDGE	   VPMU_BIT(18)
#define EVTSEL_PC	   VPMU_BIT(19)
#define EVTSEL_INT	   VPMU_BIT(20)
#define EVTSEL_ANY	   VPMU_BIT(21) /* Intel */
#define EVTSEL_EN	   VPMU_BIT(22)
#define EVTSEL_INV	   VPMU_BIT(23)
#define EVTSEL_CMASK_SHIFT 24
#define EVTSEL_CMASK	   (UINT64_C(0xff) << EVTSEL_CMASK_SHIFT)
#define EVTSEL_EVENT_HIGH  (UINT64_C(0xf) << 32) /* AMD */
#define EVTSEL_ADAPTIVE	   VPMU_BIT(34)		 /* Intel */
#define EVTSEL_CODE	   (EVTSEL_EVENT | EVTSEL_UMASK)

#define EVTSEL_COMMON_BITS                                                                \
	(EVTSEL_EVENT | EVTSEL_UMASK | EVTSEL_USR | EVTSEL_OS | EVTSEL_EDGE | EVTSEL_PC | \
	 EVTSEL_INT | EVTSEL_EN | EVTSEL_INV | EVTSEL_CMASK)

enum {
	CPUID_EAX,
	CPUID_EBX,
	CPUID_ECX,
	CPUID_EDX
};

#define CPUID_1_ECX_DTES64		(1U << 2)
#define CPUID_1_EDX_DS			(1U << 21)
#define CPUID_1_ECX_PDCM		(1U << 15)
#define CPUID_7_0_EDX_ARCH_LBR		(1U << 19)
#define CPUID_80000001_ECX_PERFCTR_CORE (1U << 23)
#define CPUID_LEAF_ARCH_PERFMON		0xa
#define CPUID_LEAF_ARCH_LBR		0x1c
#define CPUID_LEAF_AMD_FEATURES		0x80000001
#define CPUID_LEAF_AMD_PERFMON		0x80000022

/*
 * The order is that of saved state. A counter's index in the bank is its bit in the global
 * registers. A model that lacks those registers keeps them as they are at reset.
 */
struct x86_state {
	uint64_t pmi; /* 1 from a PMI until the VMM takes it */
	uint64_t global_ctrl;
	uint64_t global_status;
	uint64_t evtsel[X86_MAX_GENERAL];
	uint64_t fixed_ctrl; /* Intel's, from here on */
	uint64_t debugctl;
	uint64_t lbr_ctl;	 /* only with an LBR, from here on */
	uint64_t lbr_at_pmi;	 /* an enum lbr_at_pmi */
	uint64_t offcore_rsp[2]; /* only for a real CPU, from here on */
	uint64_t load_latency;
	uint64_t pebs_frontend;
	uint64_t pebs_enable;
	uint64_t pebs_data_cfg;
	uint64_t ds_area;
	uint64_t lbr_select;
	uint64_t pebs_due; /* the counters whose overflow awaits its record */
};

#define X86_WORDS_BEFORE(member) (offsetof(struct x86_state, member) / sizeof(uint64_t))

/* A row of a vendor's event table, which is also its allow-list for raw host events. */
struct x86_event {
	uint64_t code;	       /* the event select and unit mask bits */
	enum vpmu_event event; /* VPMU_EVENT_NONE if only the vendor's hardware can count it */
};

/* An event of a real CPU, as a sum of the source's. A sum of nothing never happens. */
struct x86_core_event {
	uint64_t code; /* with the bits of its threshold */
	uint64_t added, subtracted;
};

/* The `core` of a struct vpmu_cpu. Its events come before those of its vendor. */
struct x86_core {
	const struct x86_core_event *rows;
	size_t count;
	const struct x86_core *base; /* has further rows; or NULL */
	/* The row's code for a selector, whose own is `code`. NULL if those are the same. */
	uint64_t (*code_of)(struct vpmu *pmu, uint64_t evtsel, uint64_t code);
};

struct x86_events {
	enum vpmu_vendor vendor;
	const struct x86_event *rows;
	size_t count;
};

extern const struct x86_events vpmu_intel_events;
extern const struct x86_events vpmu_amd_events;
extern const struct x86_core vpmu_sunny_cove, vpmu_golden_cove, vpmu_zen_3;
extern const struct vpmu_model vpmu_intel_model;
extern const struct vpmu_model vpmu_amd_model;

static inline struct x86_state *x86_state(struct vpmu *pmu)
{
	return (struct x86_state *)pmu->state;
}

static inline uint64_t x86_general_counters(const struct vpmu *pmu)
{
	return vpmu_low_bits(pmu->shape.counters);
}

uint64_t vpmu_x86_event_set(const struct x86_events *events);

uint64_t vpmu_x86_cpu_events(const struct vpmu_cpu *cpu);

/* Points a general counter at what its event selector says. */
void vpmu_x86_select(struct vpmu *pmu, const struct x86_events *events, unsigned int index);

/* Changes an event selector. The counter is left stopped, for the model to run if it is enabled. */
void vpmu_x86_set_evtsel(struct vpmu *pmu, const struct x86_events *events, unsigned int index,
			 uint64_t value);

/* The general counters whose event selector has this bit set. */
uint64_t vpmu_x86_counters_with(struct vpmu *pmu, uint64_t evtsel_bit);

/* Checks the PMI and the event selectors of saved state. */
bool vpmu_x86_state_is_valid(const struct vpmu *pmu, const struct x86_state *state,
			     uint64_t evtsel_bits);

/* Clears every bit that tells of a monitoring feature, for a model to set its own. */
void vpmu_x86_clear_cpuid(uint32_t leaf, uint32_t subleaf, uint32_t regs[4]);
void vpmu_x86_present_cpu(const struct vpmu *pmu, uint32_t leaf, uint32_t regs[4]);

/* Operations and register handlers that serve both models as they are. */
void vpmu_x86_reset(struct vpmu *pmu);
bool vpmu_x86_interrupt(struct vpmu *pmu);
bool vpmu_x86_has_general(const struct vpmu *pmu, unsigned int index);
uint64_t vpmu_x86_read_general(struct vpmu *pmu, unsigned int index);
uint64_t vpmu_x86_read_evtsel(struct vpmu *pmu, unsigned int index);
uint64_t vpmu_x86_read_global_ctrl(struct vpmu *pmu, unsigned int index);
uint64_t vpmu_x86_read_global_status(struct vpmu *pmu, unsigned int index);
uint64_t vpmu_x86_read_zero(struct vpmu *pmu, unsigned int index);

#endif
