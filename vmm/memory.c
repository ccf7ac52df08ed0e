/* SPDX-License-Identifier: MIT */
#include "vmm/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __SANITIZE_THREAD__
void AnnotateBenignRaceSized(const char *file, int line, const volatile void *start, size_t size,
			     const char *description);
#endif

bool guest_memory_init(struct guest_memory *memory, const struct memory_layout *layout,
		       uint64_t size, GError **error)
{
	const uint64_t low = MIN(size, layout->low_limit);
	uint8_t *host = mmap(NULL, size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (host == MAP_FAILED)
		return fail(error,
			    "cannot map %" PRIu64
			    "M of guest memory (%s); lower --memory, or raise `ulimit -v`",
			    size / MIB, g_strerror(errno));
	madvise(host, size, MADV_DONTDUMP);
	madvise(host, size, MADV_HUGEPAGE);
#ifdef __SANITIZE_THREAD__
	/* The guest orders its accesses in translated code, which TSan cannot see. */
	AnnotateBenignRaceSized(__FILE__, __LINE__, host, size, "guest RAM");
#endif
	*memory = (struct guest_memory){
		.host = host,
		.size = size,
		.regions = { { layout->base, low, host },
			     { layout->high_base, size - low, host + low } },
	};
	return true;
}

void guest_memory_clear(struct guest_memory *memory)
{
	if (memory->host)
		munmap(memory->host, memory->size);
	*memory = (struct guest_memory){ 0 };
}

bool guest_memory_write(const struct guest_memory *memory, uint64_t address, const void *data,
			uint64_t size)
{
	void *target = guest_memory_at(memory, address, size);

	if (target && size)
		memcpy(target, data, size);
	return target;
}

bool guest_page_is_zero(const uint8_t *page)
{
	return !page[0] && memcmp(page, page + 1, GUEST_PAGE_SIZE - 1) == 0;
}
