/* SPDX-License-Identifier: MIT */
/* Counts blocks as they start, and takes back what did not run. */
#include "vmm/soft/unicorn/core.h"

/* No tally field can overflow in a budget and one more block. */
#define MAX_BUDGET 60000

/* Of one instruction. */
#define MAX_OPERANDS	     4
#define MAX_CACHE_REFERENCES 128

/* Guests switch counters at every context switch, and changing the hook costs all translations. */
#define CACHE_HOOK_LINGER 200000000

static uint64_t tallied(const struct soft *soft, enum tally_field field)
{
	return unicorn_of(soft)->tally >> field * TALLY_BITS & ((1U << TALLY_BITS) - 1);
}

void soft_collect_tally(struct soft *soft)
{
	soft->pending[VPMU_EVENT_BRANCHES] += tallied(soft, TALLY_BRANCHES);
	soft->pending[VPMU_EVENT_COND_BRANCHES] += tallied(soft, TALLY_COND_BRANCHES);
	soft->pending[VPMU_EVENT_CALLS] += tallied(soft, TALLY_CALLS);
	soft->pending[VPMU_EVENT_RETURNS] += tallied(soft, TALLY_RETURNS);
	unicorn_of(soft)->tally = 0;
	unicorn_of(soft)->must_flush_counts = false;
}

void soft_plan(struct soft *soft)
{
	const uint64_t to_deadline = soft_cycles_until(soft, soft->deadline);
	const uint64_t to_overflow =
		soft_cycles_to_overflow(soft, MAX_OPERANDS, MAX_CACHE_REFERENCES);

	soft->granted = soft->left = (int32_t)MIN(MIN(to_deadline, to_overflow), MAX_BUDGET);
}

/* A branch is the last of its block, so only other events can overflow before the end. */
uint32_t soft_safe_prefix(const struct soft *soft, const struct block *block)
{
	const uint32_t limit = (uint32_t)MIN(block->count, soft_instruction_limit(soft));

	if (!soft_needs_details(soft))
		return limit;

	const uint64_t cache = MIN(soft_budget_of(soft, VPMU_EVENT_CACHE_REFERENCES),
				   soft_budget_of(soft, VPMU_EVENT_CACHE_MISSES));
	const uint64_t accesses = MIN(soft_budget_of(soft, VPMU_EVENT_MEM_ACCESS),
				      MAX(cache / MAX_CACHE_REFERENCES, 1));
	uint64_t loads = 0;
	uint64_t stores = 0;

	for (uint32_t i = 0; i < limit; i++) {
		loads += block->instructions[i].loads;
		stores += block->instructions[i].stores;
		if (loads >= soft_budget_of(soft, VPMU_EVENT_LOADS) ||
		    stores >= soft_budget_of(soft, VPMU_EVENT_STORES) || loads + stores >= accesses)
			return i + 1;
	}
	return limit;
}

void soft_count_block(struct soft *soft, const struct block *block)
{
	soft->left -= block->count;
	unicorn_of(soft)->tally += block->tally;
	if (soft_needs_details(soft)) {
		soft->pending[VPMU_EVENT_LOADS] += block->loads;
		soft->pending[VPMU_EVENT_STORES] += block->stores;
	}
}

void soft_take_back(struct soft *soft, uint64_t pc)
{
	struct unicorn *core = unicorn_of(soft);
	const struct block *block = core->block;

	if (!block || pc - core->block_pc >= block->size)
		return;

	uint64_t address = core->block_pc;

	for (uint32_t i = 0; i < block->count; address += block->instructions[i++].size) {
		if (address + block->instructions[i].size <= pc)
			continue;
		soft->left++;
		if (soft_needs_details(soft)) {
			soft->pending[VPMU_EVENT_LOADS] -= block->instructions[i].loads;
			soft->pending[VPMU_EVENT_STORES] -= block->instructions[i].stores;
		}
	}
	core->tally -= block->tally;
	core->block = NULL;
}

void soft_finish_block(struct soft *soft, uint64_t pc)
{
	struct unicorn *core = unicorn_of(soft);
	const struct block *block = core->block;

	if (!block)
		return;

	const struct soft_instruction *last = &block->last;
	const uint64_t after =
		core->block_pc + (last->handling == SOFT_TRAPPED ? last->size : block->size);

	if (last->is_branch && soft_watches_branches(soft))
		soft_log_exit(soft, after, pc);
	if (soft->logged_branches >= BRANCH_LOG_SIZE - 1)
		soft_read_branch_log(soft);
	core->block = NULL;
	if (last->handling == SOFT_SYSTEM) {
		unicorn_isa_of(soft)->after_system(soft, last->operation);
		core->must_flush_counts = true;
	}
}

static void on_memory_access(uc_engine *uc, uc_mem_type type, uint64_t address, int size,
			     int64_t value, void *opaque)
{
	struct soft *soft = opaque;
	const uint64_t physical = address - unicorn_of(soft)->code.ram_offset;

	if (soft->selected & SOFT_CACHE_EVENTS &&
	    guest_memory_at(&soft->machine->memory, physical, 1))
		soft_count_access(soft, physical, type == UC_MEM_READ ? SOFT_READ : SOFT_WRITE);
}

void soft_update_cache_hook(struct soft *soft)
{
	struct unicorn *core = unicorn_of(soft);

	if (soft->selected & SOFT_CACHE_EVENTS) {
		core->cache_used_at = soft->clock;
		if (core->cache_hook)
			return;
		uc_hook_add(core->uc, &core->cache_hook, UC_HOOK_MEM_READ | UC_HOOK_MEM_WRITE,
			    on_memory_access, soft, 1, 0);
	} else {
		if (!core->cache_hook || soft->clock - core->cache_used_at < CACHE_HOOK_LINGER)
			return;
		uc_hook_del(core->uc, core->cache_hook);
		core->cache_hook = 0;
	}
	soft_blocks_flush(soft);
}
