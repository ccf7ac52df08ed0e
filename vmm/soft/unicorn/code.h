/* SPDX-License-Identifier: MIT */
/*
 * The decoded block that goes with each of Unicorn's translations, and which pages hold code.
 *
 * A translation calls the block hook from its own host code, so the hook's return address names it
 * for as long as Unicorn keeps it. Code that changes is translated anew, at a new address. A new
 * translation at an old address shows that Unicorn has dropped them all.
 *
 * Unicorn misses writes to translated code that come through a mapping which is not executable,
 * or from a device. So a page that holds code is never writable in its TLB: the first write drops
 * the page's translations. Only a page where code and data mix is left to Unicorn's own checks.
 */
#ifndef VMM_SOFT_UNICORN_CODE_H
#define VMM_SOFT_UNICORN_CODE_H

#include "vmm/soft/unicorn/isa.h"

/* Unicorn's buffer of translations. With their records, pmuvm stays under 128 MiB beside RAM. */
#define TRANSLATION_BUFFER_SIZE (64U << 20)
/* No two translations are closer than this, since each has a header and starts a cache line. */
#define SITE_SHIFT 8
#define SITES	   (TRANSLATION_BUFFER_SIZE >> SITE_SHIFT)

#define CODE_MAP_SIZE	  4096
#define LARGE_PAGE_FILTER 4096

/* More than any budget, so that one comparison sends a block down the slow path. */
#define NEEDS_ATTENTION (1 << 24)

/* Four counts of 16 bits in one word, so that a block adds them all at once. */
enum tally_field {
	TALLY_BRANCHES,
	TALLY_COND_BRANCHES,
	TALLY_CALLS,
	TALLY_RETURNS
};
#define TALLY_BITS 16

struct ram_page {
	uint16_t written_epoch; /* the TLB's, when the page was last made writable */
	uint8_t rewrites;
	bool holds_code : 1;
	bool mixed : 1;
};

struct block {
	uint64_t tally;			 /* what the last instruction adds */
	const struct ram_page *pages[2]; /* of its first and last bytes */
	uint16_t size;
	uint16_t count; /* instructions, up to one that needs a cut before it */
	uint16_t loads, stores;
	bool detailed;
	bool may_restart; /* Unicorn may use it to go on after a store into the running block */
	struct soft_instruction last;
	struct block_entry {
		uint8_t size, loads, stores;
	} instructions[];
};

/* All that the block hook needs of a translation. It is zero until that first runs. */
struct site {
	const struct block *block;
	uint32_t cost;	/* the instructions, plus NEEDS_ATTENTION unless the block is plain */
	uint32_t tally; /* its place in `tallies` */
};

/* Mirrors the executable entries of Unicorn's TLB, which a guest's tables may have left behind. */
struct code_mapping {
	uint64_t page;
	const uint8_t *host; /* NULL if the entry is empty */
};

struct code_cache {
	struct site *sites;
	uint64_t tallies[1 + VPMU_BRANCH_OTHER + 1]; /* of no branch, then of each kind */
	uintptr_t first_caller;
	bool translated; /* the next block to run is a new translation */
	bool full;
	uint8_t *arena;
	size_t arena_used;

	struct ram_page *pages;
	uint64_t ram_offset; /* from a guest's physical address to Unicorn's */
	uint16_t tlb_epoch;
	uint64_t fills, extra_growth_fills, grown_at;
	uint64_t alias_target; /* what every fetch maps to, while `aliasing` */
	bool aliasing;
	/* By virtual address: where Unicorn's TLB may hold a piece of a large page. */
	uint64_t large_pages[LARGE_PAGE_FILTER / 64];
	struct code_mapping map[CODE_MAP_SIZE];
};

static inline struct site *site_of(const struct code_cache *code, uintptr_t caller)
{
	return &code->sites[caller >> SITE_SHIFT & (SITES - 1)];
}

/* Its upper bits are the good ones. */
static inline uint64_t hash_address(uint64_t address)
{
	return address * UINT64_C(0x9e3779b97f4a7c15);
}

/* tlb.c */
void soft_tlb_flush(struct soft *soft);
/* Unicorn has dropped this address's small page. It holds a large one as many of those. */
void soft_tlb_page_flushed(struct soft *soft, uint64_t address);
bool soft_tlb_fill(uc_engine *uc, uint64_t address, uc_mem_type type, uc_tlb_entry *entry,
		   void *opaque);
/* Where the running code's address is in RAM, and its page. NULL if it is not known as code. */
const uint8_t *soft_code_at(struct soft *soft, uint64_t address, const struct ram_page **page);
/* Drops the translations of a range of RAM that a device has written. */
void soft_forget_range(struct soft *soft, uint64_t address, uint64_t size);

/* blocks.c */
void soft_blocks_init(struct soft *soft);
void soft_blocks_clear(struct soft *soft);
/* Forgets every block and translation. Not from inside a hook. */
void soft_blocks_flush(struct soft *soft);
/* NULL if Unicorn is running code that is stale, or if the cache is full: flush and start over. */
const struct block *soft_block_get(struct soft *soft, uintptr_t caller, uint64_t pc, uint32_t size,
				   bool detailed);

#endif
