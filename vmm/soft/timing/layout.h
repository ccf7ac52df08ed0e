/* SPDX-License-Identifier: MIT */
/* Sizes and places in struct timing_core, for assembly that does the model's common cases. */
#ifndef VMM_SOFT_TIMING_LAYOUT_H
#define VMM_SOFT_TIMING_LAYOUT_H

#include "vmm/soft/timing/parameters.h"

/* The window remembers a time for each group of uops, in a ring that is twice its size. */
#define WINDOW_GROUP_SHIFT 5
#define WINDOW_GROUPS	   (2 * WINDOW_UOPS >> WINDOW_GROUP_SHIFT)
#define WINDOW_AHEAD	   2 /* groups that are written at once, to cover those until the next time */

#define STORE_SLOT_BITS	      11
#define STORE_SLOT_MULTIPLIER 0x61c88647
#define DATA_HINTS	      65536
#define CODE_HINTS	      16384
#define OUTCOMES	      16384

/* An entry of a direction table: a tag, whether it has beaten the bias, and a counter. */
#define TAG_MASK     0xfff0
#define USEFUL	     8
#define COUNTER_MASK 7
#define WEAKLY_TAKEN 4

/* A hash of the address and the history gives an entry's index and its tag. */
#define ADDRESS_MULTIPLIER  0x5bd1e995
#define HASH_MULTIPLIER	    0x9e3779b97f4a7c15
#define INDEX_SHIFT	    52
#define TAG_SHIFT	    36
#define SHORT_HISTORY_BITS  10
#define MIDDLE_HISTORY_BITS 26

#define LINE_TAG      0
#define LINE_USED_AT  8
#define LINE_READY_AT 16
#define LINE_WRITES   24
#define LINE_SIZE     40

#define CORE_DISPATCHED	  512
#define CORE_RETIRED	  520
#define CORE_HISTORY	  528
#define CORE_FETCHED_AT	  536
#define CORE_RETURN_TOP	  552
#define CORE_MISSED	  556
#define CORE_OUTCOME_HEAD 560
#define CORE_WINDOW	  568
#define CORE_RETURNS	  (CORE_WINDOW + 8 * (WINDOW_GROUPS + WINDOW_AHEAD))
#define CORE_STORED_AT	  (CORE_RETURNS + 4 * RETURN_ENTRIES)
#define CORE_BIAS	  (CORE_STORED_AT + (8 << STORE_SLOT_BITS))
#define CORE_DATA_LINES	  (CORE_BIAS + BIAS_ENTRIES)
#define CORE_DATA_HINTS	  (CORE_DATA_LINES + L1_SETS * L1_WAYS * LINE_SIZE)
#define CORE_CODE_HINTS	  (CORE_DATA_HINTS + 2 * DATA_HINTS)
#define CORE_OUTCOMES	  (CORE_CODE_HINTS + 8 * CODE_HINTS)
#define CORE_DIRECTIONS	  (CORE_OUTCOMES + 8 * OUTCOMES)

#endif
