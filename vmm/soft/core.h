/* SPDX-License-Identifier: MIT */
/*
 * The seam between the soft engine and a CPU core. The engine owns time, turns and the PMU. A core
 * owns translated code and the TLB, and runs one vCPU up to the limits that the engine gives it.
 */
#ifndef VMM_SOFT_CORE_H
#define VMM_SOFT_CORE_H

#include "vmm/machine.h"

struct soft;
struct soft_cpu;

enum soft_access {
	SOFT_READ,
	SOFT_WRITE,
	SOFT_FETCH
};

struct soft_core {
	size_t size; /* of the core's own structure, which begins with a struct soft */

	/* Maps the memory for code, which the sandbox forbids later. Calls the instruction set's.
	 */
	bool (*create)(struct soft *soft, GError **error);
	/* Forgets all code and registers. The instruction set's reset follows. */
	void (*reset)(struct soft *soft);
	/* Makes this vCPU's registers the live ones. soft->cpu is still the last vCPU. */
	void (*select)(struct soft *soft, struct soft_cpu *next);
	/*
	 * Runs soft->cpu within soft_cycles_to_overflow(), until soft->deadline or something else
	 * that the scheduler must see. On return its registers are exact and its counts flushed.
	 */
	void (*run)(struct soft *soft);
	/* Adds the events that it has counted on its own to soft->pending, or logs them. May be
	 * NULL. */
	void (*collect)(struct soft *soft);
	/* soft->must_leave has been set, perhaps in the middle of a block. May be NULL. */
	void (*hurry)(struct soft *soft);
	/* Something other than the vCPU's own stores has changed this RAM. */
	void (*ram_written)(struct soft *soft, uint64_t address, uint64_t size);
	/* A number that no other page, or other contents of this one, has had; or 0. May be NULL.
	 */
	uint64_t (*code_version)(const struct soft *soft, uint64_t physical);
	/* As in struct engine. NULL if no board of this core has firmware. */
	void (*rom_remapped)(struct soft *soft, enum guest_rom rom);
	/* Takes back every right to write that the TLB holds, for the dirty log. */
	void (*protect_ram)(struct soft *soft);
	/* For threads.h. A core that lacks these three keeps its vCPUs on one thread. */
	void (*protect_page)(struct soft *soft, const uint8_t *host);
	void (*drop_code)(struct soft *soft, const uint8_t *host);
	void (*flush_tlb)(struct soft *soft);
	/* Also after a create that failed. */
	void (*destroy)(struct soft *soft);
};

#endif
