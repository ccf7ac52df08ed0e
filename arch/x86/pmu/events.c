/* SPDX-License-Identifier: MIT */
/*
 * The event codes that a guest may select, as (unit mask << 8 | event select). Nothing else reaches
 * the host's hardware: each of these counts the work of its own thread only.
 */
#include "arch/x86/pmu/x86.h"

static const struct x86_event intel_rows[] = {
	/* The architectural events. */
	{ 0x003c, VPMU_EVENT_CYCLES },	       { 0x00c0, VPMU_EVENT_INSTRUCTIONS },
	{ 0x013c, VPMU_EVENT_REF_CYCLES },     { 0x4f2e, VPMU_EVENT_CACHE_REFERENCES },
	{ 0x412e, VPMU_EVENT_CACHE_MISSES },   { 0x00c4, VPMU_EVENT_BRANCHES },
	{ 0x00c5, VPMU_EVENT_BRANCH_MISSES },

	{ 0x01c4, VPMU_EVENT_COND_BRANCHES },  /* BR_INST_RETIRED.CONDITIONAL, before Ice Lake */
	{ 0x11c4, VPMU_EVENT_COND_BRANCHES },  /* BR_INST_RETIRED.COND */
	{ 0x02c4, VPMU_EVENT_CALLS },	       /* BR_INST_RETIRED.NEAR_CALL */
	{ 0x08c4, VPMU_EVENT_RETURNS },	       /* BR_INST_RETIRED.NEAR_RETURN */
	{ 0x20c4, VPMU_EVENT_TAKEN_BRANCHES }, /* BR_INST_RETIRED.NEAR_TAKEN */
	{ 0x81d0, VPMU_EVENT_LOADS },	       /* MEM_INST_RETIRED.ALL_LOADS */
	{ 0x82d0, VPMU_EVENT_STORES },	       /* MEM_INST_RETIRED.ALL_STORES */
	{ 0x83d0, VPMU_EVENT_MEM_ACCESS },     /* MEM_INST_RETIRED.ANY */

	{ 0x010e, VPMU_EVENT_NONE }, /* UOPS_ISSUED.ANY */
	{ 0x02c2, VPMU_EVENT_NONE }, /* UOPS_RETIRED.SLOTS */
	{ 0x01d1, VPMU_EVENT_NONE }, /* MEM_LOAD_RETIRED.L1_HIT */
	{ 0x08d1, VPMU_EVENT_NONE }, /* MEM_LOAD_RETIRED.L1_MISS */
};

static const struct x86_event amd_rows[] = {
	{ 0x0076, VPMU_EVENT_CYCLES },
	{ 0x00c0, VPMU_EVENT_INSTRUCTIONS },
	{ 0x100000120, VPMU_EVENT_REF_CYCLES }, /* ls_not_halted_p0_cyc, from Zen 4 */
	{ 0xff60, VPMU_EVENT_CACHE_REFERENCES },
	{ 0x0964, VPMU_EVENT_CACHE_MISSES },
	{ 0x077d, VPMU_EVENT_CACHE_REFERENCES }, /* before Zen */
	{ 0x077e, VPMU_EVENT_CACHE_MISSES },	 /* before Zen */
	{ 0x00c2, VPMU_EVENT_BRANCHES },
	{ 0x00c3, VPMU_EVENT_BRANCH_MISSES },

	{ 0x00d1, VPMU_EVENT_COND_BRANCHES },  /* ex_ret_cond */
	{ 0x00c4, VPMU_EVENT_TAKEN_BRANCHES }, /* ex_ret_brn_tkn */
	{ 0x00c8, VPMU_EVENT_RETURNS },	       /* ex_ret_near_ret */
	{ 0x0129, VPMU_EVENT_LOADS },	       /* ls_dispatch.ld_dispatch */
	{ 0x0229, VPMU_EVENT_STORES },	       /* ls_dispatch.store_dispatch */
	{ 0x0329, VPMU_EVENT_MEM_ACCESS },     /* both */
	{ 0x0729, VPMU_EVENT_MEM_ACCESS },     /* both, and ld_st_dispatch */

	{ 0x00c1, VPMU_EVENT_NONE }, /* ex_ret_ops */
	{ 0x00c5, VPMU_EVENT_NONE }, /* ex_ret_brn_tkn_misp */
	{ 0x00c9, VPMU_EVENT_NONE }, /* ex_ret_near_ret_mispred */
	{ 0x00a9, VPMU_EVENT_NONE }, /* de_op_queue_empty: Linux's stalled-cycles-frontend */
};

const struct x86_events vpmu_intel_events = { VPMU_VENDOR_INTEL, intel_rows,
					      VPMU_ARRAY_SIZE(intel_rows) };
const struct x86_events vpmu_amd_events = { VPMU_VENDOR_AMD, amd_rows, VPMU_ARRAY_SIZE(amd_rows) };
