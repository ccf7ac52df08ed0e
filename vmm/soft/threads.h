/* SPDX-License-Identifier: MIT */
/*
 * Host threads for the vCPUs of a guest that need not repeat. Each thread has a struct soft and a
 * core of its own, and so its own TLB and translated code. The first is the engine's one thread.
 * It deals the vCPUs out, and has them all back before anything that needs the machine to be still.
 */
#ifndef VMM_SOFT_THREADS_H
#define VMM_SOFT_THREADS_H

#include "vmm/soft/soft.h"

struct soft_threads {
	uint32_t count;
	struct soft *all[SOFT_MAX_THREADS];
	atomic_bool must_gather; /* the first thread is to take all vCPUs back */
	atomic_bool was_stalled; /* the host has not run a thread for a long time */
	uint64_t modelled_at;	 /* when a vCPU last needed the timing model */
	int64_t clock_offset;	 /* from the host's monotonic clock */

	/* For each page of RAM or ROM: which threads have code there, and which may write there. */
	_Atomic uint16_t *page_users;
	_Atomic size_t code_sizes[SOFT_MAX_THREADS];
	GMutex exclusive_lock, dma_lock;
};

/* threads.c */
/* Those on which the calling thread may run. */
uint32_t soft_usable_host_cpus(void);
/* Whether soft_run_threads() may be called now. */
bool soft_may_use_threads(const struct soft *first);
/* Returns once the machine stops or pauses, or a vCPU needs the timing model. */
void soft_run_threads(struct soft *first);
void soft_gather_cpus(const struct soft *soft);
/* The caller's, if it runs vCPUs; or else the first. */
struct soft *soft_of_this_thread(const struct machine *machine);

/* requests.c */
enum soft_request_kind {
	REQUEST_NONE,
	REQUEST_PROTECT_PAGE,
	REQUEST_DROP_CODE,
	REQUEST_REMAP_ROM,
	REQUEST_HOLD,
	REQUEST_IS_HELD,
};

/* The others must do this before the thread's next instruction. It is about a page or a ROM. */
void soft_defer_request(struct soft *soft, enum soft_request_kind kind, uint64_t number);
/* Takes one of the threads' locks, whose holder may be waiting for this thread. */
void soft_lock_serving(struct soft *soft, GMutex *lock);

/* page_users.c */
/* A bit for each other thread that must do such a request. */
uint32_t soft_threads_to_ask(const struct soft *soft, enum soft_request_kind kind, uint64_t page);
void soft_protect_page(struct soft *soft, uint64_t page);
void soft_drop_code(struct soft *soft, uint64_t page);

/* scheduler.c */
void soft_apply_irq_changes(struct soft *soft);
void soft_apply_dma_writes(struct soft *soft);
/* Those of this thread's vCPUs. Returns when the next is due. */
uint64_t soft_run_timers(struct soft *soft);
/* Has soft->cpu take an interrupt, or else run up to the timer or the end of its turn. */
void soft_run_cpu(struct soft *soft, uint64_t timer);

#endif
