/* SPDX-License-Identifier: MIT */
/* Guest RAM. Every guest address becomes a host pointer through guest_memory_at() alone. */
#ifndef VMM_MEMORY_H
#define VMM_MEMORY_H

#include <stdint.h>

#include "vmm/error.h"

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

#define GUEST_PAGE_SHIFT  12
#define GUEST_PAGE_SIZE	  (UINT64_C(1) << GUEST_PAGE_SHIFT)
#define GUEST_PAGE_OFFSET (GUEST_PAGE_SIZE - 1)

#define GUEST_MEMORY_MAX_REGIONS 2

struct memory_region {
	uint64_t base;
	uint64_t size;
	uint8_t *host;
};

/* Firmware's chips, which a guest reads like RAM while they are mapped. Its writes go to the bus.
 */
enum guest_rom {
	ROM_CODE,
	ROM_VARIABLES,
	GUEST_ROMS
};

/* One host mapping, which the guest sees as regions. Unused regions have size 0. */
struct guest_memory {
	uint8_t *host;
	uint64_t size;
	struct memory_region regions[GUEST_MEMORY_MAX_REGIONS];
	struct memory_region roms[GUEST_ROMS]; /* the firmware owns these */
	_Atomic bool rom_is_mapped[GUEST_ROMS];
	_Atomic uint64_t *dirty_pages; /* see dirty_log.h; NULL unless a migration is under way */
};

/* RAM starts at `base`. What is more than `low_limit` bytes continues at `high_base`. */
struct memory_layout {
	uint64_t base;
	uint64_t low_limit;
	uint64_t high_base;
	uint64_t devices_base, devices_size; /* where all devices are; none is in the last page */
};

bool guest_memory_init(struct guest_memory *memory, const struct memory_layout *layout,
		       uint64_t size, GError **error);
void guest_memory_clear(struct guest_memory *memory);

/* The host's view of `size` bytes at a guest-physical address, or NULL unless all are RAM. */
static inline void *guest_memory_at(const struct guest_memory *memory, uint64_t address,
				    uint64_t size)
{
	for (uint32_t i = 0; i < GUEST_MEMORY_MAX_REGIONS; i++) {
		const struct memory_region *region = &memory->regions[i];
		const uint64_t offset = address - region->base;

		if (offset < region->size && size <= region->size - offset)
			return region->host + offset;
	}
	return NULL;
}

/* The host's view of a byte of a mapped ROM, or NULL. */
static inline uint8_t *guest_rom_at(const struct guest_memory *memory, uint64_t address)
{
	for (enum guest_rom rom = 0; rom < GUEST_ROMS; rom++)
		if (memory->rom_is_mapped[rom] &&
		    address - memory->roms[rom].base < memory->roms[rom].size)
			return memory->roms[rom].host + (address - memory->roms[rom].base);
	return NULL;
}

/* Numbers the bytes of RAM, and after them those of the ROMs, up to guest_memory_places(). */
static inline uint64_t guest_memory_place(const struct guest_memory *memory, const uint8_t *host)
{
	const uint64_t in_ram = (uintptr_t)host - (uintptr_t)memory->host;

	if (in_ram < memory->size)
		return in_ram;

	const struct memory_region *code = &memory->roms[ROM_CODE];
	const uint64_t in_code = (uintptr_t)host - (uintptr_t)code->host;

	return memory->size +
	       (in_code < code->size ?
			in_code :
			code->size + (uint64_t)(host - memory->roms[ROM_VARIABLES].host));
}

static inline const uint8_t *guest_memory_at_place(const struct guest_memory *memory,
						   uint64_t place)
{
	const struct memory_region *code = &memory->roms[ROM_CODE];

	if (place < memory->size)
		return memory->host + place;
	place -= memory->size;
	return place < code->size ? code->host + place :
				    memory->roms[ROM_VARIABLES].host + (place - code->size);
}

static inline uint64_t guest_memory_places(const struct guest_memory *memory)
{
	return memory->size + memory->roms[ROM_CODE].size + memory->roms[ROM_VARIABLES].size;
}

/* False, with nothing written, unless all of the target is RAM. */
bool guest_memory_write(const struct guest_memory *memory, uint64_t address, const void *data,
			uint64_t size);

bool guest_page_is_zero(const uint8_t *page);

/* The alignment is a power of two. */
static inline uint64_t align_down(uint64_t value, uint64_t alignment)
{
	return value & ~(alignment - 1);
}

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
	return align_down(value + alignment - 1, alignment);
}

#endif
