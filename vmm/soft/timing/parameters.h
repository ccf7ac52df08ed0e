/* SPDX-License-Identifier: MIT */
/*
 * The modelled core, which lies between AMD's Zen 3 and Intel's Golden Cove. Times are in cycles.
 * docs/timing.md has this table for users. Assembly includes it too.
 */
#ifndef VMM_SOFT_TIMING_PARAMETERS_H
#define VMM_SOFT_TIMING_PARAMETERS_H

/* Stored results record it. Raise it with any change to what the model counts. */
#define TIMING_MODEL_VERSION 1

#define ISSUE_WIDTH	   6
#define WINDOW_UOPS	   256
#define FETCH_GAP_SLOTS	   3 /* that are lost at a taken branch, and at the end of a line */
#define MISPREDICT_PENALTY 15
#define FORWARDING_LATENCY 2 /* from a store to a load of the same address */
#define STACK_LATENCY	   1 /* the same at a fixed distance from the stack pointer */
#define LOCK_LATENCY	   10

#define LINE_SHIFT 6
#define L1_SETS	   64 /* 32 KiB each for data and code */
#define L1_WAYS	   8
#define L1_LATENCY 4
#define L2_SETS	   2048 /* 1 MiB */
#define L2_WAYS	   8
#define L2_LATENCY 14
#define L3_SETS	   32768 /* 32 MiB, shared */
#define L3_WAYS	   16
#define L3_LATENCY 50

#define DRAM_LATENCY 280
#define MISS_BUFFERS 16
#define STREAMS	     64 /* pages in which the prefetcher follows a run of lines */

/* From one line to the next, when many are on their way. */
#define L2_INTERVAL   4
#define L3_INTERVAL   5
#define DRAM_INTERVAL 10

/* Fetch runs ahead, and so hides part of a miss: more if the code goes straight on. */
#define JUMP_FETCH_SHARE       2
#define SEQUENTIAL_FETCH_SHARE 4

/* A line that another vCPU has modified takes this long to come, and then stays this long. */
#define TRANSFER_LATENCY 80
#define TRANSFER_HOLD	 20

#define TLB_SETS      16 /* 64 entries each for data and code */
#define TLB_WAYS      4
#define STLB_SETS     256 /* 2048 entries */
#define STLB_WAYS     8
#define STLB_LATENCY  7
#define WALK_LATENCY  40
#define WALK_INTERVAL 20

#define DIRECTION_TABLES  3 /* for the last 5, 13 and 32 taken branches */
#define DIRECTION_ENTRIES 4096
#define BIAS_ENTRIES	  65536
#define STRONG_BIAS	  12 /* a branch that has gone one way so often is taken to go on so */
#define INDIRECT_ENTRIES  4096
#define RETURN_ENTRIES	  32

#endif
