/* SPDX-License-Identifier: MIT */
/*
 * The events that a real CPU has beyond those of events.c, under the names that perf gives them.
 * Nothing runs on a wrong path, so whatever is issued retires. There is one NUMA node.
 */
#include "arch/x86/pmu/intel.h"

#define E(name) VPMU_EVENT_BIT(VPMU_EVENT_##name)

#define NEVER	   0
#define L1D_MISSES (E(L1D_LOAD_MISSES) | E(L1D_STORE_MISSES))
#define STALLS	   (E(STALLS_FRONTEND) | E(STALLS_BACKEND))

#define CMASK(n)	 ((uint64_t)(n) << EVTSEL_CMASK_SHIFT)
#define CYCLES_WITH_NONE (CMASK(1) | EVTSEL_INV)

/* These have a bit that no selector's code has. */
#define OFFCORE(response) (VPMU_BIT(62) | (response))
#define MEM_LOADS_AUX	  VPMU_BIT(63)

#define CODE_MEM_LOADS_AUX 0x8203

/* clang-format off */
static const struct x86_core_event intel_rows[] = {
	{ 0x023c, E(CYCLES), 0 },                           /* cpu_clk_unhalted.one_thread_active */
	{ 0x02ec, E(CYCLES), 0 },                           /* cpu_clk_unhalted.distributed */
	{ 0x083c, E(REF_CYCLES), 0 },                       /* cpu_clk_unhalted.ref_distributed */
	{ 0x10c4, E(BRANCHES), E(TAKEN_BRANCHES) },         /* br_inst_retired.cond_ntaken */
	/* br_inst_retired.cond_taken */
	{ 0x01c4, E(COND_BRANCHES) | E(TAKEN_BRANCHES), E(BRANCHES) },

	{ 0x01a4, E(SLOTS), 0 },                            /* topdown.slots_p */
	{ 0x02a4, E(SLOTS_BACKEND), 0 },                    /* topdown.backend_bound_slots */
	{ 0x08a4, E(SLOTS_BAD_SPECULATION), 0 },            /* topdown.br_mispredict_slots */
	{ 0x019c, E(SLOTS_FRONTEND), 0 },                   /* idq_uops_not_delivered.core */
	{ 0x02c2, E(SLOTS_RETIRING), 0 },                   /* uops_retired.slots */
	{ 0x01b1, E(SLOTS_RETIRING), 0 },                   /* uops_executed.thread */
	{ 0x04a3 | CMASK(4), STALLS, 0 },                   /* cycle_activity.stalls_total */
	{ 0x01b1 | CYCLES_WITH_NONE, STALLS, 0 },           /* uops_executed.stall_cycles */
	{ 0x02c2 | CYCLES_WITH_NONE, STALLS, 0 },           /* uops_retired.stall_cycles */

	{ 0x01d1, E(LOADS), E(L1D_LOAD_MISSES) },           /* mem_load_retired.l1_hit */
	{ 0x08d1, E(L1D_LOAD_MISSES), 0 },                  /* mem_load_retired.l1_miss */
	{ 0x02d1, E(L1D_LOAD_MISSES), E(L2_LOAD_MISSES) },  /* mem_load_retired.l2_hit */
	{ 0x10d1, E(L2_LOAD_MISSES), 0 },                   /* mem_load_retired.l2_miss */
	{ 0x04d1, E(L2_LOAD_MISSES), E(LLC_LOAD_MISSES) },  /* mem_load_retired.l3_hit */
	{ 0x20d1, E(LLC_LOAD_MISSES), 0 },                  /* mem_load_retired.l3_miss */
	{ 0x04d2, E(HITM_LOADS), 0 },                       /* mem_load_l3_hit_retired.xsnp_hitm */
	/* mem_load_l3_miss_retired.local_dram */
	{ 0x01d3, E(LLC_LOAD_MISSES), 0 },
	{ 0x11d0, E(DTLB_LOAD_MISSES), 0 },                 /* mem_inst_retired.stlb_miss_loads */
	{ 0x12d0, E(DTLB_STORE_MISSES), 0 },                /* mem_inst_retired.stlb_miss_stores */
	{ CODE_LOAD_LATENCY, E(SLOW_LOADS), 0 },            /* mem-loads */

	{ 0x0151, L1D_MISSES, 0 },                          /* l1d.replacement */
	{ 0xe124, E(L1D_LOAD_MISSES), 0 },                  /* l2_rqsts.all_demand_data_rd */
	{ 0xc124, E(L1D_LOAD_MISSES), E(L2_LOAD_MISSES) },  /* l2_rqsts.demand_data_rd_hit */
	{ 0x2124, E(L2_LOAD_MISSES), 0 },                   /* l2_rqsts.demand_data_rd_miss */
	{ 0xe224, E(L1D_STORE_MISSES), 0 },                 /* l2_rqsts.all_rfo */
	{ 0xc224, E(L1D_STORE_MISSES), E(L2_STORE_MISSES) }, /* l2_rqsts.rfo_hit */
	{ 0x2224, E(L2_STORE_MISSES), 0 },                  /* l2_rqsts.rfo_miss */
	{ 0xe424, E(L1I_MISSES), 0 },                       /* l2_rqsts.all_code_rd */
	{ 0xe724, L1D_MISSES | E(L1I_MISSES), 0 },          /* l2_rqsts.all_demand_references */
	{ 0xff24, L1D_MISSES | E(L1I_MISSES), 0 },          /* l2_rqsts.references */
	{ 0x3f24, E(CACHE_REFERENCES), 0 },                 /* l2_rqsts.miss */
	{ 0xf024, E(PREFETCHES), 0 },                       /* l2_rqsts.all_hwpf */

	{ OFFCORE(0x10001), E(L2_LOAD_MISSES), 0 },         /* ocr.demand_data_rd.any_response */
	{ OFFCORE(0x3fbfc00001), E(LLC_LOAD_MISSES), 0 },   /* ocr.demand_data_rd.l3_miss */
	{ OFFCORE(0x10002), E(L2_STORE_MISSES), 0 },        /* ocr.demand_rfo.any_response */
	{ OFFCORE(0x3fbfc00002), E(LLC_STORE_MISSES), 0 },  /* ocr.demand_rfo.l3_miss */
	/* Those two as the servers have them, and Golden Cove's LLC-stores and LLC-store-misses. */
	{ OFFCORE(0x3f3ffc0002), E(L2_STORE_MISSES), 0 },
	{ OFFCORE(0x3f3fc00002), E(LLC_STORE_MISSES), 0 },
	/* ocr.demand_data_rd.l3_hit.snoop_hitm */
	{ OFFCORE(0x10003c0001), E(HITM_LOADS), 0 },
};

static const struct x86_core_event sunny_cove_rows[] = {
	{ 0x010e, E(SLOTS_RETIRING), 0 },                   /* uops_issued.any */
	{ 0x100d, NEVER, 0 },                               /* int_misc.uop_dropping */
	{ 0x010d | CMASK(1) | EVTSEL_EDGE, E(BRANCH_MISSES), 0 }, /* int_misc.clears_count */
	/* idq_uops_not_delivered.cycles_0_uops_deliv.core */
	{ 0x019c | CMASK(5), E(STALLS_FRONTEND), 0 },
	/* icache_64b.iftag_hit and iftag_miss */
	{ 0x0383, E(L1I_FETCHES), 0 },
	{ 0x0183, E(L1I_FETCHES), E(L1I_MISSES) },          /* icache_64b.iftag_hit */
	{ 0x0283, E(L1I_MISSES), 0 },                       /* icache_64b.iftag_miss */
	{ 0x01b0, E(L2_LOAD_MISSES), 0 },                   /* offcore_requests.demand_data_rd */
	{ 0x0e08, E(DTLB_LOAD_MISSES), 0 },                 /* dtlb_load_misses.walk_completed */
	{ 0x0e49, E(DTLB_STORE_MISSES), 0 },                /* dtlb_store_misses.walk_completed */
	{ 0x2085, E(ITLB_RELOADS), 0 },                     /* itlb_misses.stlb_hit */
	{ 0x0e85, E(ITLB_MISSES), 0 },                      /* itlb_misses.walk_completed */
	{ OFFCORE(0x3fc0010001), E(L2_LOAD_MISSES), 0 },    /* LLC-loads */
	{ OFFCORE(0x3ffc020001), E(LLC_LOAD_MISSES), 0 },   /* LLC-load-misses */
	{ OFFCORE(0x3fc0010002), E(L2_STORE_MISSES), 0 },   /* LLC-stores */
	{ OFFCORE(0x3ffc020002), E(LLC_STORE_MISSES), 0 },  /* LLC-store-misses */
	{ OFFCORE(0x1fc4000001), E(LLC_LOAD_MISSES), 0 },   /* node-loads */
	{ OFFCORE(0x1fc4000002), E(LLC_STORE_MISSES), 0 },  /* node-stores */
	{ OFFCORE(0x1ff8000001), NEVER, 0 },                /* node-load-misses */
	{ OFFCORE(0x1ff8000002), NEVER, 0 },                /* node-store-misses */
};

static const struct x86_core_event golden_cove_rows[] = {
	{ 0x04c4, E(BRANCHES), 0 },                         /* branch-loads */
	{ 0x04c5, E(BRANCH_MISSES), 0 },                    /* branch-load-misses */
	{ 0x04a4, E(SLOTS_BAD_SPECULATION), 0 },            /* topdown.bad_spec_slots */
	{ 0x01ae, E(SLOTS_RETIRING), 0 },                   /* uops_issued.any */
	{ 0x10ad, NEVER, 0 },                               /* int_misc.uop_dropping */
	/* idq_uops_not_delivered.cycles_0_uops_deliv.core */
	{ 0x019c | CMASK(6), E(STALLS_FRONTEND), 0 },
	{ CODE_STORE_SAMPLE, E(STORES), 0 },                /* mem-stores */
	{ MEM_LOADS_AUX, NEVER, 0 },                        /* mem-loads-aux */
	{ 0x0121, E(L2_LOAD_MISSES), 0 },                   /* offcore_requests.demand_data_rd */
	{ 0x0e12, E(DTLB_LOAD_MISSES), 0 },                 /* dtlb_load_misses.walk_completed */
	{ 0x0e13, E(DTLB_STORE_MISSES), 0 },                /* dtlb_store_misses.walk_completed */
	{ 0x2011, E(ITLB_RELOADS), 0 },                     /* itlb_misses.stlb_hit */
	{ 0x0e11, E(ITLB_MISSES), 0 },                      /* itlb_misses.walk_completed */
	{ OFFCORE(0x10c000001), E(LLC_LOAD_MISSES), 0 },    /* node-loads */
	{ OFFCORE(0x3fb3000001), NEVER, 0 },                /* node-load-misses */
};

static const struct x86_core_event zen_rows[] = {
	{ 0x00c1, E(SLOTS_RETIRING), 0 },                   /* ex_ret_ops */
	{ 0x0825, NEVER, 0 },                               /* speculative locks, which rr asks about */
	{ 0x0287, E(STALLS_FRONTEND), 0 },                  /* stalled-cycles-frontend */
	{ 0x00a9, E(STALLS_FRONTEND), 0 },                  /* the same, in later kernels */
	{ 0x0187, E(STALLS_BACKEND), 0 },                   /* stalled-cycles-backend */
	/* L1-dcache-loads, which has stores too */
	{ 0x0040, E(MEM_ACCESS), 0 },
	{ 0xc860, L1D_MISSES, 0 },                          /* L1-dcache-load-misses, likewise */
	{ 0xff5a, E(PREFETCHES), 0 },                       /* L1-dcache-prefetches */
	{ 0x0080, E(L1I_FETCHES), 0 },                      /* L1-icache-loads */
	{ 0x0081, E(L1I_MISSES), 0 },                       /* L1-icache-load-misses */
	{ 0x0084, E(ITLB_RELOADS), 0 },                     /* iTLB-loads */
	{ 0xff85, E(ITLB_MISSES), 0 },                      /* iTLB-load-misses */
	{ 0xf045, E(DTLB_LOAD_MISSES) | E(DTLB_STORE_MISSES), 0 }, /* dTLB-load-misses */
};
/* clang-format on */

static uint64_t sunny_cove_code(struct vpmu *pmu, uint64_t evtsel, uint64_t code)
{
	if (code == 0x01b7 || code == 0x01bb)
		return OFFCORE(x86_state(pmu)->offcore_rsp[code == 0x01bb]);
	return code;
}

static uint64_t golden_cove_code(struct vpmu *pmu, uint64_t evtsel, uint64_t code)
{
	if (code == 0x012a || code == 0x012b)
		return OFFCORE(x86_state(pmu)->offcore_rsp[code == 0x012b]);
	/* The companion of mem-loads has the code of ld_blocks.store_forward, but is precise. */
	return code == CODE_MEM_LOADS_AUX && evtsel & EVTSEL_ADAPTIVE ? MEM_LOADS_AUX : code;
}

static const struct x86_core intel_core = { .rows = intel_rows,
					    .count = VPMU_ARRAY_SIZE(intel_rows) };

const struct x86_core vpmu_sunny_cove = {
	.rows = sunny_cove_rows,
	.count = VPMU_ARRAY_SIZE(sunny_cove_rows),
	.base = &intel_core,
	.code_of = sunny_cove_code,
};

const struct x86_core vpmu_golden_cove = {
	.rows = golden_cove_rows,
	.count = VPMU_ARRAY_SIZE(golden_cove_rows),
	.base = &intel_core,
	.code_of = golden_cove_code,
};

const struct x86_core vpmu_zen_3 = { .rows = zen_rows, .count = VPMU_ARRAY_SIZE(zen_rows) };
