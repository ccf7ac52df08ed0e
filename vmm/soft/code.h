/* SPDX-License-Identifier: MIT */
/*
 * The decoded blocks that go with Unicorn's translated ones, and which pages of RAM hold code.
 *
 * Unicorn misses writes to translated code that come through a mapping which is not executable,
 * or from a device. So a page that holds code is never writable in its TLB: the first write drops
 * the page's translations. Only a page where code and data mix is left to Unicorn's own checks.
 */
#ifndef VMM_SOFT_CODE_H
#define VMM_SOFT_CODE_H

#include "vmm/soft/arch.h"

#define CODE_MAP_SIZE	 4096
#define LISTED_BLOCKS	 120
#define BLOCK_TABLE_BITS 17
#define RECENT_BLOCKS	 8192
#define BLOCK_PAGE_SHIFT (GUEST_PAGE_SHIFT + 13)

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

struct block {
	uint64_t key;	/* the page's number as code, the size, and the offset in the page */
	uint64_t tally; /* what the last instruction adds */
	uint16_t size;
	uint16_t count;	 /* instructions, up to one that needs a cut before it */
	uint32_t second; /* the code number of the page that the block runs on into, or 0 */
	bool detailed;
	bool mixed;
	uint16_t loads, stores;
	struct soft_instruction last;
	struct block *next;
	struct block_entry {
		uint8_t size, loads, stores;
	} instructions[];
};

struct ram_page {
	uint32_t code;		/* not 0 while the page holds code; never the same number twice */
	uint16_t written_epoch; /* the TLB's, when the page was last made writable */
	uint8_t rewrites;
	bool mixed;
};

/* Mirrors the executable entries of Unicorn's TLB. */
struct code_mapping {
	uint64_t page;
	uint32_t code;	      /* 0 if the entry is empty */
	uint32_t block_count; /* recent ones, which go when the entry changes; may pass the list */
};

/* All that the block hook needs of a block that cannot change, found by virtual address alone. */
struct recent_block {
	uint64_t pc;
	uint64_t tally;
	const struct block *block;
	uint32_t size; /* 0 if the entry is empty */
	int32_t cost;  /* the instructions, plus NEEDS_ATTENTION unless the block is plain */
};

struct code_cache {
	_Alignas(32) struct recent_block recent[RECENT_BLOCKS];
	struct code_mapping map[CODE_MAP_SIZE];
	uint16_t block_offsets[CODE_MAP_SIZE][LISTED_BLOCKS];
	struct block *table[1 << BLOCK_TABLE_BITS];
	struct ram_page *pages;
	uint8_t *arena;
	size_t arena_used;
	uint32_t last_code;
	uint16_t tlb_epoch;
	uint64_t alias_target; /* what every fetch maps to, while `aliasing` */
	bool aliasing;
	bool has_mixed_pages;
};

static inline struct code_mapping *code_mapping_of(struct code_cache *code, uint64_t pc)
{
	return &code->map[pc >> GUEST_PAGE_SHIFT & (CODE_MAP_SIZE - 1)];
}

static inline struct recent_block *recent_block_of(struct code_cache *code, uint64_t pc)
{
	return &code->recent[(pc >> 1 ^ pc >> 14) & (RECENT_BLOCKS - 1)];
}

/* tlb.c */
void soft_tlb_flush(struct soft *soft);
bool soft_tlb_fill(uc_engine *uc, uint64_t address, uc_mem_type type, uc_tlb_entry *entry,
		   void *opaque);
/* Where the running code's address is in RAM, and its page. NULL if it is not known as code. */
const uint8_t *soft_code_at(struct soft *soft, uint64_t address, const struct ram_page **page);
/* Drops the translations of a range of RAM that a device has written. */
void soft_forget_range(struct soft *soft, uint64_t address, uint64_t size);
/* Writes to RAM behind Unicorn's back, within one page. False if it is not RAM. */
bool soft_write_physical(struct soft *soft, uint64_t address, const void *data, size_t size);

/* blocks.c */
void soft_blocks_init(struct soft *soft);
void soft_blocks_clear(struct soft *soft);
/* Forgets every block and translation. Not from inside a hook. */
void soft_blocks_flush(struct soft *soft);
/* NULL if Unicorn is running code that is stale, or if the cache is full: flush and start over. */
const struct block *soft_block_get(struct soft *soft, uint64_t pc, uint32_t size, bool detailed);
bool soft_blocks_full(const struct soft *soft);
void soft_block_translated(uc_engine *uc, uc_tb *block, uc_tb *previous, void *opaque);

#endif
