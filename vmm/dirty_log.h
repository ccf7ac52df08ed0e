/* SPDX-License-Identifier: MIT */
/*
 * Which pages of RAM have been written while a migration is under way. Whatever writes to RAM
 * behind the engine's back marks the pages afterwards.
 */
#ifndef VMM_DIRTY_LOG_H
#define VMM_DIRTY_LOG_H

#include "vmm/machine.h"

#define PAGES_PER_WORD 64

static inline size_t dirty_log_words(const struct guest_memory *memory)
{
	return align_up(memory->size >> GUEST_PAGE_SHIFT, PAGES_PER_WORD) / PAGES_PER_WORD;
}

/* From any thread. What is not RAM is ignored. */
void dirty_log_mark_range(const struct guest_memory *memory, const void *host, uint64_t size);

static inline void dirty_log_mark(const struct guest_memory *memory, const void *host,
				  uint64_t size)
{
	if (G_UNLIKELY(memory->dirty_pages))
		dirty_log_mark_range(memory, host, size);
}

/*
 * For a software TLB: whether the page may be entered as writable. An access that writes marks it,
 * and the right lasts until the next dirty_log_take().
 */
static inline bool dirty_log_lets_write(const struct guest_memory *memory, const uint8_t *host,
					bool writes)
{
	const uint64_t offset = (uintptr_t)host - (uintptr_t)memory->host;
	const uint64_t page = offset >> GUEST_PAGE_SHIFT;

	if (G_LIKELY(!memory->dirty_pages) || offset >= memory->size)
		return true;
	if (writes)
		dirty_log_mark_range(memory, host, 1);
	return memory->dirty_pages[page / PAGES_PER_WORD] >> page % PAGES_PER_WORD & 1;
}

/* These three are for the main thread, while the vCPUs are paused. */
bool dirty_log_start(struct machine *machine, GError **error);
/* Moves the marks into a bitmap of dirty_log_words(), which keeps those that it has. */
bool dirty_log_take(struct machine *machine, uint64_t *pages, GError **error);
void dirty_log_stop(struct machine *machine);

#endif
