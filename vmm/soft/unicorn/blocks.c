/* SPDX-License-Identifier: MIT */
/* Decodes the block of each translation, once. */
#include <string.h>
#include <sys/mman.h>

#include "vmm/soft/unicorn/core.h"

#define ARENA_SIZE	 (16 * MIB)
#define MAX_BLOCK_BYTES	 (GUEST_PAGE_SIZE + 32)
#define MAX_BLOCK_RECORD (sizeof(struct block) + sizeof(struct block_entry) * MAX_BLOCK_BYTES + 8)
#define LOOK_AHEAD	 16 /* Unicorn may end a block inside an instruction that it does not know */

/* Unicorn starts over by itself when its buffer is full, so that must not happen. */
#define USABLE_BUFFER (TRANSLATION_BUFFER_SIZE / 8 * 7)

#define TALLY(field) (UINT64_C(1) << (field)*TALLY_BITS)

static void empty(struct soft *soft)
{
	struct code_cache *code = &unicorn_of(soft)->code;

	g_free(code->pages);
	g_free(code->sites);
	code->pages = g_new0(struct ram_page,
			     guest_memory_places(&soft->machine->memory) >> GUEST_PAGE_SHIFT);
	code->sites = g_new0(struct site, SITES);
	/* With small pages, the hook would often miss in the host's TLB. */
	madvise((void *)align_down((uintptr_t)code->sites, GUEST_PAGE_SIZE),
		SITES * sizeof(struct site), MADV_HUGEPAGE);
	code->arena_used = 0;
	code->first_caller = 0;
	code->full = false;
}

void soft_blocks_init(struct soft *soft)
{
	static const uint64_t by_kind[VPMU_BRANCH_OTHER + 1] = {
		[VPMU_BRANCH_JCC] = TALLY(TALLY_COND_BRANCHES),
		[VPMU_BRANCH_CALL] = TALLY(TALLY_CALLS),
		[VPMU_BRANCH_IND_CALL] = TALLY(TALLY_CALLS),
		[VPMU_BRANCH_RET] = TALLY(TALLY_RETURNS),
	};

	for (size_t kind = 0; kind < G_N_ELEMENTS(by_kind); kind++)
		unicorn_of(soft)->code.tallies[1 + kind] = TALLY(TALLY_BRANCHES) + by_kind[kind];
	unicorn_of(soft)->code.arena = g_malloc(ARENA_SIZE);
	empty(soft);
}

void soft_blocks_clear(struct soft *soft)
{
	struct unicorn *core = unicorn_of(soft);

	g_free(core->code.arena);
	g_free(core->code.pages);
	g_free(core->code.sites);
}

void soft_blocks_flush(struct soft *soft)
{
	empty(soft);
	uc_ctl_flush_tb(unicorn_of(soft)->uc);
	soft_tlb_flush(soft);
}

static uint16_t tally_index(const struct soft_instruction *last)
{
	return last->is_branch ? (uint16_t)(1 + last->branch) : 0;
}

static void decode(const struct soft *soft, struct block *block, const uint8_t *code,
		   size_t available)
{
	struct soft_instruction *last = &block->last;
	size_t offset = 0;

	do {
		unicorn_isa_of(soft)->decode(soft, code + offset, available - offset,
					     block->detailed, last);
		block->instructions[block->count++] =
			(struct block_entry){ last->size, last->loads, last->stores };
		block->loads += last->loads;
		block->stores += last->stores;
		offset += last->size;
	} while (offset < block->size && last->handling != SOFT_TRAPPED);
	block->tally = unicorn_of(soft)->code.tallies[tally_index(last)];
	block->may_restart =
		block->count == 1 && (block->pages[0]->mixed || block->pages[1]->mixed);
}

static const struct block *add_block(struct soft *soft, uint64_t pc, uint32_t size, bool detailed)
{
	struct unicorn *core = unicorn_of(soft);
	const size_t in_page = GUEST_PAGE_SIZE - (pc & GUEST_PAGE_OFFSET);
	struct block *block = (struct block *)(void *)(core->code.arena + core->code.arena_used);
	size_t available = in_page;
	uint8_t joined[MAX_BLOCK_BYTES + LOOK_AHEAD];

	*block = (struct block){ .size = (uint16_t)size, .detailed = detailed };

	const uint8_t *code = soft_code_at(soft, pc, &block->pages[0]);

	if (!code || size > MAX_BLOCK_BYTES)
		return NULL;
	block->pages[1] = block->pages[0];
	if (size > in_page) {
		const uint8_t *rest = soft_code_at(soft, pc + in_page, &block->pages[1]);

		if (!rest)
			return NULL;
		available = MIN(size + LOOK_AHEAD, in_page + GUEST_PAGE_SIZE);
		memcpy(joined, code, in_page);
		memcpy(joined + in_page, rest, available - in_page);
		code = joined;
	}
	decode(soft, block, code, available);
	core->code.arena_used += align_up(
		sizeof(*block) + block->count * sizeof(block->instructions[0]), sizeof(uint64_t));
	return block;
}

static bool is_plain(const struct block *block)
{
	return block->last.handling == SOFT_PLAIN && !block->may_restart;
}

const struct block *soft_block_get(struct soft *soft, uintptr_t caller, uint64_t pc, uint32_t size,
				   bool detailed)
{
	struct code_cache *code = &unicorn_of(soft)->code;
	struct site *site = site_of(code, caller);

	code->full |= code->translated && site->block;
	code->translated = false;
	if (!code->full && site->block && (site->block->detailed || !detailed))
		return site->block;
	code->first_caller = code->first_caller ?: caller;
	code->full |= (intptr_t)(caller - code->first_caller) > USABLE_BUFFER ||
		      code->arena_used > ARENA_SIZE - MAX_BLOCK_RECORD;

	const struct block *block = code->full ? NULL : add_block(soft, pc, size, detailed);

	if (block)
		*site = (struct site){
			block,
			block->count + (is_plain(block) ? 0 : NEEDS_ATTENTION),
			tally_index(&block->last),
		};
	return block;
}
