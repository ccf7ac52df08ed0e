/* SPDX-License-Identifier: MIT */
#include "vmm/profile/view.h"

#include <string.h>

bool view_read(const struct cpu_view *view, uint64_t address, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		const size_t part =
			MIN(size - done, GUEST_PAGE_SIZE - ((address + done) & GUEST_PAGE_OFFSET));
		uint64_t physical;

		if (!view->translate(view, address + done, &physical))
			return false;

		const void *ram = guest_memory_at(view->memory, physical, part);

		if (!ram)
			return false;
		memcpy((uint8_t *)data + done, ram, part);
		done += part;
	}
	return true;
}
