/* SPDX-License-Identifier: MIT */
/* What the soft engine asks of an instruction set: its registers, interrupts and timers. */
#ifndef VMM_SOFT_ISA_H
#define VMM_SOFT_ISA_H

#include "vmm/soft/core.h"

enum soft_interrupt {
	SOFT_INTERRUPT_NONE,
	SOFT_INTERRUPT_MASKED, /* one is waiting for the guest to unmask it */
	SOFT_INTERRUPT_READY,
};

#define SOFT_NEVER UINT64_MAX

struct soft_place {
	uint64_t address_space, sp, pc;
};

/* A call without a soft_cpu is about the running vCPU. */
struct soft_isa {
	const struct soft_core *core;
	const void *core_ops; /* what that core asks of the instruction set */
	uint64_t events;      /* those that this instruction set has */
	bool pmi_is_edge;     /* and not a level */
	const struct view_ops *view_ops;

	/* Sets the engine's and the vCPUs' `arch` to what g_free() releases. */
	bool (*create)(struct soft *soft, GError **error);
	void (*reset)(struct soft *soft);
	/* As sections of its own, with no field outside them. */
	void (*transfer_cpu)(struct soft *soft, struct state_stream *stream);
	enum vpmu_mode (*mode)(const struct soft *soft);

	enum soft_interrupt (*interrupt)(const struct soft *soft);
	void (*take_interrupt)(struct soft *soft);
	bool (*wakes)(const struct soft_cpu *cpu); /* whether a waiting vCPU has cause to run */
	/* Takes what vcpu_pmu_interrupt() has just said. */
	void (*set_pmu_interrupt)(struct soft_cpu *cpu, bool level);
	/* Calls vpmu_store_precise() about soft->retired; or NULL if no PMU of this set has that.
	 */
	void (*store_precise)(struct soft *soft);
	void (*set_irq)(struct soft *soft, uint32_t number, bool level);
	/* Fires the vCPU's timers that are due, and returns when the next one is. */
	uint64_t (*run_timers)(struct soft_cpu *cpu, uint64_t now);
	/* For the timing model: 0 if the address is not mapped. NULL if the core has no such model.
	 */
	uint64_t (*physical_address)(const struct soft *soft, uint64_t address);
	/* What tells the running process from others; never 0. NULL if it takes no calls (calls.h).
	 */
	uint64_t (*address_space)(const struct soft *soft);
	/* For tracing calls, with the core's code_version(); or NULL. */
	struct soft_place (*place)(const struct soft *soft);
	/* Tells the guest that its clock has jumped over a pause; or NULL. */
	void (*tell_paused)(struct soft *soft);
	/* For threads.h: soft->is_parallel has changed, and with it each vCPU's `soft`. */
	void (*threads_changed)(struct soft *first);
	/* Gives this thread's vCPUs the interrupts for which it was woken. */
	void (*take_posted_interrupts)(struct soft *soft);
};

#endif
