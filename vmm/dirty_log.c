/* SPDX-License-Identifier: MIT */
#include "vmm/dirty_log.h"

void dirty_log_mark_range(const struct guest_memory *memory, const void *host, uint64_t size)
{
	const uint64_t offset = (uintptr_t)host - (uintptr_t)memory->host;

	if (!size || offset >= memory->size)
		return;

	const uint64_t last = (offset + MIN(size, memory->size - offset) - 1) >> GUEST_PAGE_SHIFT;

	for (uint64_t page = offset >> GUEST_PAGE_SHIFT; page <= last; page++)
		memory->dirty_pages[page / PAGES_PER_WORD] |= UINT64_C(1) << page % PAGES_PER_WORD;
}

/* Devices mark pages with this lock held. */
static void replace_bitmap(struct machine *machine, _Atomic uint64_t *pages)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->device_lock);

	g_free((void *)machine->memory.dirty_pages);
	machine->memory.dirty_pages = pages;
}

bool dirty_log_start(struct machine *machine, GError **error)
{
	replace_bitmap(machine, g_malloc0_n(dirty_log_words(&machine->memory), sizeof(uint64_t)));
	return machine->config.engine->track_writes(machine, true, error);
}

bool dirty_log_take(struct machine *machine, uint64_t *pages, GError **error)
{
	if (!machine->config.engine->collect_writes(machine, error))
		return false;
	for (size_t i = 0; i < dirty_log_words(&machine->memory); i++)
		if (machine->memory.dirty_pages[i])
			pages[i] |= atomic_exchange(&machine->memory.dirty_pages[i], 0);
	return true;
}

void dirty_log_stop(struct machine *machine)
{
	if (!machine->memory.dirty_pages)
		return;
	machine->config.engine->track_writes(machine, false, NULL);
	replace_bitmap(machine, NULL);
}
