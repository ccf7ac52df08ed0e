/* SPDX-License-Identifier: MIT */
/* Decodes each block once, and finds it again by its page's number, its offset and its size. */
#include <string.h>

#include "vmm/soft/soft.h"

#define ARENA_SIZE	 (64 * MIB)
#define MAX_BLOCK_BYTES	 (GUEST_PAGE_SIZE + 32)
#define MAX_BLOCK_RECORD (sizeof(struct block) + sizeof(struct block_entry) * MAX_BLOCK_BYTES + 8)
#define LOOK_AHEAD	 16 /* Unicorn may end a block inside an instruction that it does not know */
#define LAST_CODE_NUMBER (UINT32_MAX / 2)

static uint64_t block_key(uint32_t code, uint64_t pc, uint32_t size)
{
	return (uint64_t)code << BLOCK_PAGE_SHIFT | size << GUEST_PAGE_SHIFT |
	       (pc & GUEST_PAGE_OFFSET);
}

static uint32_t block_slot(uint64_t key)
{
	return (uint32_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BLOCK_TABLE_BITS));
}

static size_t page_count(const struct soft *soft)
{
	return soft->machine->memory.size >> GUEST_PAGE_SHIFT;
}

static void empty(struct soft *soft)
{
	struct code_cache *code = &soft->code;

	g_free(code->pages);
	code->pages = g_new0(struct ram_page, page_count(soft));
	code->arena_used = 0;
	code->last_code = 0;
	code->has_mixed_pages = false;
	memset(code->map, 0, sizeof(code->map));
	memset(code->recent, 0, sizeof(code->recent));
	memset(code->table, 0, sizeof(code->table));
}

void soft_blocks_init(struct soft *soft)
{
	soft->code.arena = g_malloc(ARENA_SIZE);
	empty(soft);
}

void soft_blocks_clear(struct soft *soft)
{
	g_free(soft->code.arena);
	g_free(soft->code.pages);
}

void soft_blocks_flush(struct soft *soft)
{
	empty(soft);
	uc_ctl_flush_tb(soft->uc);
	soft_tlb_flush(soft);
}

bool soft_blocks_full(const struct soft *soft)
{
	return soft->code.arena_used > ARENA_SIZE - MAX_BLOCK_RECORD ||
	       soft->code.last_code > LAST_CODE_NUMBER;
}

static uint64_t tally_of(const struct soft_instruction *instruction)
{
	static const uint64_t by_kind[] = {
		[VPMU_BRANCH_JCC] = UINT64_C(1) << TALLY_COND_BRANCHES * TALLY_BITS,
		[VPMU_BRANCH_CALL] = UINT64_C(1) << TALLY_CALLS * TALLY_BITS,
		[VPMU_BRANCH_IND_CALL] = UINT64_C(1) << TALLY_CALLS * TALLY_BITS,
		[VPMU_BRANCH_RET] = UINT64_C(1) << TALLY_RETURNS * TALLY_BITS,
		[VPMU_BRANCH_OTHER] = 0,
	};

	if (!instruction->is_branch)
		return 0;
	return by_kind[instruction->branch] + (UINT64_C(1) << TALLY_BRANCHES * TALLY_BITS);
}

static void decode(const struct soft *soft, struct block *block, const uint8_t *code,
		   size_t available)
{
	struct soft_instruction *last = &block->last;
	size_t offset = 0;

	do {
		soft->ops->decode(soft, code + offset, available - offset, block->detailed, last);
		block->instructions[block->count++] =
			(struct block_entry){ last->size, last->loads, last->stores };
		block->loads += last->loads;
		block->stores += last->stores;
		if (last->handling == SOFT_LEADS && !offset)
			last->handling = SOFT_PLAIN;
		offset += last->size;
	} while (offset < block->size && last->handling != SOFT_TRAPPED &&
		 last->handling != SOFT_LEADS);
	block->tally = tally_of(last);
}

/* Takes the block out of its chain. */
static struct block *unlink_block(struct code_cache *cache, uint64_t key)
{
	struct block **link = &cache->table[block_slot(key)];

	while (*link && (*link)->key != key)
		link = &(*link)->next;

	struct block *block = *link;

	if (block)
		*link = block->next;
	return block;
}

static const struct block *link_block(struct code_cache *cache, struct block *block)
{
	block->next = cache->table[block_slot(block->key)];
	cache->table[block_slot(block->key)] = block;
	return block;
}

/* The number of the page of code at a virtual address, or 0. */
static uint32_t code_number(struct soft *soft, uint64_t address)
{
	const struct code_mapping *mapping = code_mapping_of(&soft->code, address);
	const struct ram_page *page;

	if (mapping->code && mapping->page == address >> GUEST_PAGE_SHIFT)
		return mapping->code;
	return soft_code_at(soft, address, &page) ? page->code : 0;
}

static const struct block *add_block(struct soft *soft, uint64_t pc, uint32_t size, bool detailed)
{
	const size_t in_page = GUEST_PAGE_SIZE - (pc & GUEST_PAGE_OFFSET);
	const struct ram_page *first;
	const struct ram_page *second = NULL;
	const uint8_t *code = soft_code_at(soft, pc, &first);
	size_t available = in_page;
	uint8_t joined[MAX_BLOCK_BYTES + LOOK_AHEAD];

	if (!code || size > MAX_BLOCK_BYTES || soft_blocks_full(soft))
		return NULL;
	if (size > in_page) {
		const uint8_t *rest = soft_code_at(soft, pc + in_page, &second);

		if (!rest)
			return NULL;
		available = MIN(size + LOOK_AHEAD, in_page + GUEST_PAGE_SIZE);
		memcpy(joined, code, in_page);
		memcpy(joined + in_page, rest, available - in_page);
		code = joined;
	}

	struct block *block = (struct block *)(void *)(soft->code.arena + soft->code.arena_used);

	*block = (struct block){
		.key = block_key(first->code, pc, size),
		.size = (uint16_t)size,
		.second = second ? second->code : 0,
		.detailed = detailed,
		.mixed = first->mixed || (second && second->mixed),
	};
	decode(soft, block, code, available);
	soft->code.arena_used += align_up(
		sizeof(*block) + block->count * sizeof(block->instructions[0]), sizeof(uint64_t));
	return link_block(&soft->code, block);
}

static const struct block *find_or_add(struct soft *soft, uint64_t pc, uint32_t size, bool detailed)
{
	const uint64_t key = block_key(code_number(soft, pc), pc, size);
	struct block *block = unlink_block(&soft->code, key);

	if (block && (block->detailed || !detailed) &&
	    (!block->second || block->second == code_number(soft, pc + size - 1)))
		return link_block(&soft->code, block);
	return add_block(soft, pc, size, detailed);
}

static void make_recent(struct code_cache *code, uint64_t pc, const struct block *block)
{
	struct code_mapping *mapping = code_mapping_of(code, pc);

	if (mapping->block_count < LISTED_BLOCKS)
		code->block_offsets[mapping - code->map][mapping->block_count] =
			pc & GUEST_PAGE_OFFSET;
	mapping->block_count = MIN(mapping->block_count, LISTED_BLOCKS) + 1;
	*recent_block_of(code, pc) = (struct recent_block){
		pc,
		block->tally,
		block,
		block->size,
		block->count + (block->last.handling == SOFT_PLAIN ? 0 : NEEDS_ATTENTION),
	};
}

const struct block *soft_block_get(struct soft *soft, uint64_t pc, uint32_t size, bool detailed)
{
	const struct block *block = find_or_add(soft, pc, size, detailed);

	if (block && !block->second && !block->mixed)
		make_recent(&soft->code, pc, block);
	return block;
}

/* On a mixed page, a new translation is the only sign that code may have changed. */
void soft_block_translated(uc_engine *uc, uc_tb *block, uc_tb *previous, void *opaque)
{
	struct soft *soft = opaque;

	if (!soft->code.has_mixed_pages)
		return;

	const uint64_t key = block_key(code_number(soft, block->pc), block->pc, block->size);
	struct block *known = unlink_block(&soft->code, key);

	if (known && !known->mixed)
		link_block(&soft->code, known);
}
