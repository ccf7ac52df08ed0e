/* SPDX-License-Identifier: MIT */
/* General counters on either vendor's PMU. The numbers are the manuals', not pmuvm's headers'. */
#ifndef GUEST_X86_PMU_H
#define GUEST_X86_PMU_H

#include "tests/guests/x86/runtime/cpu.h"

#define IA32_PMC0		  0xc1
#define IA32_PERFEVTSEL0	  0x186
#define IA32_FIXED_CTR0		  0x309
#define IA32_FIXED_CTR_CTRL	  0x38d
#define IA32_PERF_GLOBAL_STATUS	  0x38e
#define IA32_PERF_GLOBAL_CTRL	  0x38f
#define IA32_PERF_GLOBAL_OVF_CTRL 0x390

#define AMD_LEGACY_PERF_CTL0  0xc0010000
#define AMD_LEGACY_PERF_CTR0  0xc0010004
#define AMD_PERF_CTL0	      0xc0010200
#define AMD_PERF_CTR0	      0xc0010201
#define AMD_GLOBAL_STATUS     0xc0000300
#define AMD_GLOBAL_CTL	      0xc0000301
#define AMD_GLOBAL_STATUS_CLR 0xc0000302

#define CPUID_PERFMON		 0xa
#define CPUID_EXT_MAX		 0x80000000
#define CPUID_EXT_FEATURES	 0x80000001
#define CPUID_EXT_PERFCTR_CORE	 BIT(23) /* ECX */
#define CPUID_EXT_PERFMON	 0x80000022
#define CPUID_EXT_PERFMON_V2	 BIT(0) /* EAX */
#define EVENT_INTEL_CORE_CYCLES	 0x3c
#define EVENT_AMD_CYCLES_NO_HALT 0x76
#define EVENT_INSTRUCTIONS	 0xc0
#define EVENT_INTEL_BRANCHES	 0xc4
#define EVENT_AMD_BRANCHES	 0xc2

#define EVTSEL_USR   BIT(16)
#define EVTSEL_OS    BIT(17)
#define EVTSEL_INT   BIT(20)
#define EVTSEL_EN    BIT(22)
#define EVTSEL_RINGS (EVTSEL_USR | EVTSEL_OS)

/* Intel's fixed counter 1 counts cycles. CPUID says whether it exists. */
#define FIXED_CYCLES	    1
#define FIXED_RINGS(n)	    (UINT64_C(3) << 4 * (n))
#define FIXED_PMI(n)	    (UINT64_C(8) << 4 * (n))
#define FIXED_GLOBAL_BIT(n) BIT(32 + (n))
#define RDPMC_FIXED	    (UINT32_C(1) << 30)

struct pmu {
	bool is_intel;
	unsigned int counters;	 /* 0 if CPUID shows no PMU */
	uint32_t fixed_counters; /* a bit for each */
	uint64_t counter_mask;
	uint64_t cycles_event;
	uint32_t first_select, first_counter, stride;
	uint32_t global_control, global_status, global_clear; /* 0 before AMD's PerfMonV2 */
};

extern struct pmu pmu;

/* Fills `pmu` in from CPUID, and touches no PMU register. */
void pmu_detect(void);

/* The same, but names the model on the console, and ends the guest if there is none. */
void pmu_require(void);

static inline uint32_t select_msr(unsigned int counter)
{
	return pmu.first_select + pmu.stride * counter;
}

static inline uint32_t counter_msr(unsigned int counter)
{
	return pmu.first_counter + pmu.stride * counter;
}

uint64_t counter_read(unsigned int counter);

/* Intel sign-extends from bit 31, so values and periods stay below that. */
void counter_write(unsigned int counter, uint64_t value);
void counter_set_period(unsigned int counter, uint64_t period);
bool counter_has_wrapped(unsigned int counter);
/* Waits for that, as eventually() does. */
bool counter_wraps(unsigned int counter);

/* Counts cycles with these EVTSEL flags, enabled globally too. */
void counter_start(unsigned int counter, uint64_t flags);
void counter_stop(unsigned int counter);

/* Returns and clears the global status; 0 where there is none. */
uint64_t pmu_acknowledge(void);

#endif
