/* SPDX-License-Identifier: MIT */
/* The architectural LBR's registers, and a PMI handler's part in using them. */
#ifndef GUEST_X86_LBR_H
#define GUEST_X86_LBR_H

#include "tests/guests/x86/runtime/pmu.h"

#define IA32_DEBUGCTL	   0x1d9
#define IA32_LBR_CTL	   0x14ce
#define IA32_LBR_DEPTH	   0x14cf
#define IA32_LBR_0_FROM_IP 0x1500
#define IA32_LBR_0_TO_IP   0x1600

#define CPUID_LBR		    0x1c
#define DEBUGCTL_FREEZE_LBRS_ON_PMI BIT(11)
#define LBR_CTL_EN		    BIT(0)
#define LBR_CTL_OS		    BIT(1)
#define LBR_CTL_USR		    BIT(2)
#define LBR_CTL_ALL_KINDS	    (UINT64_C(0x7f) << 16)

static inline void lbr_start(unsigned int depth, uint64_t rings)
{
	wrmsr(IA32_LBR_DEPTH, depth);
	wrmsr(IA32_DEBUGCTL, DEBUGCTL_FREEZE_LBRS_ON_PMI);
	wrmsr(IA32_LBR_CTL, LBR_CTL_EN | LBR_CTL_ALL_KINDS | rings);
}

static inline unsigned int lbr_count_records(unsigned int depth)
{
	unsigned int count = 0;

	while (count < depth && rdmsr(IA32_LBR_0_FROM_IP + count))
		count++;
	return count;
}

#endif
