/* SPDX-License-Identifier: MIT */
/*
 * The soft engine. The vCPUs take turns on one thread, and a core runs each against a budget that
 * ends no later than the next overflow or timer. A cycle takes a nanosecond of guest time, which
 * vCPUs that work side by side share. threads.h says how a guest may get more threads.
 */
#ifndef VMM_SOFT_SOFT_H
#define VMM_SOFT_SOFT_H

#include "vmm/soft/isa.h"
#include "vmm/soft/simulation.h"
#include "vmm/soft/timing/timing.h"

#define SOFT_CLOCK_HZ	1000000000
#define BRANCH_LOG_SIZE 1024
#define SOFT_IRQ_LINES	64
#define NS_PER_US	1000
/* A longer step of the clock is a pause, which the guest's watchdogs must not take for a hang. */
#define SOFT_PAUSE_NS SOFT_CLOCK_HZ

#define SOFT_PHYSICAL_BITS 40

#define SOFT_EVENT(name)    VPMU_EVENT_BIT(VPMU_EVENT_##name)
#define SOFT_ACCESS_EVENTS  (SOFT_EVENT(LOADS) | SOFT_EVENT(STORES) | SOFT_EVENT(MEM_ACCESS))
#define SOFT_CACHE_EVENTS   (SOFT_EVENT(CACHE_REFERENCES) | SOFT_EVENT(CACHE_MISSES))
#define SOFT_KIND_EVENTS    (SOFT_EVENT(COND_BRANCHES) | SOFT_EVENT(CALLS) | SOFT_EVENT(RETURNS))
#define SOFT_OUTCOME_EVENTS (SOFT_EVENT(TAKEN_BRANCHES) | SOFT_EVENT(BRANCH_MISSES))
/* Those that only the timing model has, and all that it gives. */
#define SOFT_TIMING_EVENTS                                          \
	(SOFT_EVENT(STALLS_FRONTEND) | SOFT_EVENT(STALLS_BACKEND) | \
	 ((VPMU_EVENT_BIT(VPMU_EVENT_SLOTS_BACKEND + 1) - 1) & ~VPMU_BASIC_EVENTS))
#define SOFT_MODELLED_EVENTS                                                                    \
	(SOFT_TIMING_EVENTS | SOFT_EVENT(CYCLES) | SOFT_EVENT(REF_CYCLES) | SOFT_CACHE_EVENTS | \
	 SOFT_EVENT(BRANCH_MISSES))

struct soft_cpu {
	struct soft *soft; /* of the thread that runs it */
	struct vcpu *vcpu;
	bool waiting;		 /* halted, or not yet started */
	uint64_t pmi_due;	 /* when a delayed PMI arrives; 0 if there is none */
	bool is_spinning;	 /* its last turn ended at a spin-loop hint */
	bool is_working;	 /* neither waiting nor spinning, when the scheduler last ran */
	uint64_t own_time;	 /* how far it has run, at one cycle a nanosecond */
	uint64_t last_branch_at; /* in its own time */
	bool is_modelled;	 /* its counters need the timing model */
	struct predictor predictor;
	struct data_cache cache;
	void *arch;
};

/* A branch instruction that has run, taken or not. */
struct logged_branch {
	uint64_t after, to;
	int32_t left;		    /* of the budget, once it had retired */
	uint32_t retired, branches; /* since the last flush, with this one; for call_tracer.c */
	uint8_t size;
	uint8_t kind; /* an enum vpmu_branch_kind */
	bool missed;
};

struct dma_write {
	uint64_t address, size;
};

/* A run of reads of a clock, each soon after the last. */
struct polling {
	uint64_t first, last;
	uint32_t reads;
	uint32_t delay; /* that the scheduler is yet to let pass */
};

/* How the running vCPU's cycles move the clock. */
struct clock_rate {
	uint32_t sharers;   /* this many cycles make a nanosecond */
	uint32_t remainder; /* cycles since the last whole one */
	bool runs_alone;    /* no other is working, so the clock keeps up with its own time */
	uint64_t lag;	    /* if so, how far its own time is behind the clock */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): fields are grouped by their file. */
struct soft {
	int32_t left; /* cycles of the budget */
	uint32_t logged_branches;

	struct machine *machine;
	const struct soft_isa *isa;
	struct soft_cpu *cpus;
	struct soft_cpu *cpu; /* the running one */
	void *arch;

	/* Between the scheduler and the core. */
	uint64_t next_timer, deadline; /* the second may also be the end of the turn */
	bool mid_block;		       /* not every register is up to date */
	bool must_leave;	       /* something has changed that the scheduler must see */
	bool interrupt_masked;

	/* events.c */
	int32_t granted; /* what `left` was when counts were last flushed */
	enum vpmu_mode mode;
	/* Not yet flushed. Each cycle is an instruction too, so those start from minus the others.
	 */
	uint64_t pending[VPMU_EVENT_COUNT];
	uint64_t selected;
	bool records_branches;
	uint64_t clock;		     /* when counts were last flushed */
	struct vpmu_retired retired; /* the last instruction that was stepped */

	struct measuring *measuring; /* or NULL */

	/* modelled.c */
	struct timing timing;
	struct timing_core *model; /* the running vCPU's in its mode; NULL while timing is flat */
	uint64_t unseen_instructions;
	bool clock_is_modelled;
	bool is_behind_model; /* the rest of the budget has been modelled already */

	/* call_tracer.c */
	struct call_tracer *call_tracer; /* or NULL */
	bool traces_calls;		 /* until the next flush */

	/* clock.c: the moment at which the clock read 0. */
	bool is_booting;       /* so the clock may stay behind the host's */
	uint64_t date_at_zero; /* nanoseconds since 1970 */
	int64_t host_at_zero;  /* the host's monotonic clock, in microseconds */

	/* turns.c */
	struct clock_rate rate;
	uint64_t turn_ends;

	/* scheduler.c */
	struct polling polling;
	uint64_t random_state;
	_Atomic uint64_t irq_levels, irq_rises, irq_changes;
	GArray *dma_writes; /* of struct dma_write, under the device lock */
	atomic_bool has_dma_writes;
	GMutex idle_lock;
	GCond idle_ended;

	/* threads.c and requests.c */
	struct soft_threads *threads; /* NULL if this is the only one */
	uint32_t thread;
	bool is_parallel; /* the vCPUs are dealt out */
	atomic_bool is_woken, has_requests;
	_Atomic uint64_t requests[SOFT_MAX_THREADS]; /* one from each thread */
	GArray *deferred;			     /* of uint64_t: its own, yet to be sent */
	GMutex core_lock;

	struct logged_branch branch_log[BRANCH_LOG_SIZE];
};

/* threads.c */
uint64_t soft_threads_now(const struct soft *soft);
/* From any thread: something has happened that this one's scheduler must see. */
void soft_wake(struct soft *soft);

/* requests.c. In each of these, the core may lose code and rights to write. */
/* Between instructions, if there are threads: sends this one's requests, and serves the others'. */
void soft_synchronize(struct soft *soft);
/* No other vCPU runs between these two. */
void soft_begin_exclusive(struct soft *soft);
void soft_end_exclusive(struct soft *soft);

/* page_users.c */
/* Whether the TLB may let this page be written. */
bool soft_claim_write(struct soft *soft, const uint8_t *host);
/* Whether its code may be translated. If not, try again after soft_synchronize(). */
bool soft_claim_code(struct soft *soft, const uint8_t *host);
void soft_release_code(struct soft *soft, const uint8_t *host);
/* Something other than translated code writes to this RAM, before the next soft_synchronize(). */
void soft_ram_written(struct soft *soft, uint64_t address, uint64_t size);
/* How much of all threads' memory for code this one may use, now that it uses so much. */
size_t soft_code_budget(struct soft *soft, size_t used, size_t total);

/* Whether another thread is waiting for this one to reach its scheduler. */
static inline bool soft_is_wanted(const struct soft *soft)
{
	return soft->is_parallel && (soft->has_requests || soft->is_woken);
}

/* For interrupt controllers and timers that other vCPUs reach. NULL while no other thread runs. */
static inline GMutexLocker *soft_lock_devices(const struct soft *soft)
{
	return soft->is_parallel ? g_mutex_locker_new(&soft->machine->device_lock) : NULL;
}

/* What the clock reads this many of the running vCPU's cycles after the last flush. */
static inline uint64_t soft_time_after(const struct soft *soft, uint64_t cycles)
{
	const uint64_t shared = soft->clock + (soft->rate.remainder + cycles) / soft->rate.sharers;

	return soft->rate.runs_alone ? MAX(shared, soft->clock - soft->rate.lag + cycles) : shared;
}

/* The fewest cycles after the last flush at which the clock reads this time; 0 if it has. */
static inline uint64_t soft_cycles_until(const struct soft *soft, uint64_t time)
{
	uint64_t shared;

	if (time <= soft->clock)
		return 0;
	if (__builtin_mul_overflow(time - soft->clock, soft->rate.sharers, &shared))
		shared = SOFT_NEVER;
	shared -= soft->rate.remainder;
	return soft->rate.runs_alone ? MIN(shared, time - soft->clock + soft->rate.lag) : shared;
}

/* The running vCPU has spent these cycles. */
static inline void soft_advance_clock(struct soft *soft, uint64_t cycles)
{
	const uint64_t time = soft_time_after(soft, cycles);

	if (soft->rate.runs_alone)
		soft->rate.lag += time - soft->clock - cycles;
	soft->clock = time;
	soft->rate.remainder = (uint32_t)((soft->rate.remainder + cycles) % soft->rate.sharers);
	soft->cpu->own_time += cycles;
}

/* Since counts were last flushed. */
static inline uint64_t soft_modelled_cycles(const struct soft *soft)
{
	return soft->model->retired / ISSUE_WIDTH - soft->model->collected[VPMU_EVENT_CYCLES];
}

static inline uint64_t soft_now(const struct soft *soft)
{
	if (soft->is_parallel)
		return soft_threads_now(soft);
	return soft_time_after(soft, soft->clock_is_modelled ?
					     soft_modelled_cycles(soft) :
					     (uint64_t)(soft->granted - soft->left));
}

/* Instructions since counts were last flushed, when this much of the budget is left. */
static inline uint32_t soft_retired(const struct soft *soft, int32_t left)
{
	return (uint32_t)(soft->granted - left) + (uint32_t)soft->pending[VPMU_EVENT_INSTRUCTIONS];
}

/* The selected events that the core must count itself. */
static inline uint64_t soft_unmodelled_events(const struct soft *soft)
{
	return soft->model ? soft->selected & ~SOFT_MODELLED_EVENTS : soft->selected;
}

/* Whether a core must count loads and stores. */
static inline bool soft_needs_details(const struct soft *soft)
{
	return soft_unmodelled_events(soft) & (SOFT_ACCESS_EVENTS | SOFT_CACHE_EVENTS);
}

/* Whether it must log branches. */
static inline bool soft_watches_branches(const struct soft *soft)
{
	return soft_unmodelled_events(soft) & SOFT_OUTCOME_EVENTS || soft->records_branches;
}

/* Whether the predictor of flat timing must see them. */
static inline bool soft_predicts_branches(const struct soft *soft)
{
	return !soft->model &&
	       (soft->records_branches || soft->selected & SOFT_EVENT(BRANCH_MISSES));
}

static inline bool soft_must_model(const struct soft *soft)
{
	return soft->model && !soft->is_behind_model;
}

/* Leaves the running vCPU only this much more of its budget. */
static inline void soft_cut_budget(struct soft *soft, int32_t left)
{
	soft->granted -= soft->left - left;
	soft->left = left;
}

static inline void soft_stop_at_model_limit(struct soft *soft)
{
	if (soft->left > 0 && timing_has_reached_limit(soft->model))
		soft_cut_budget(soft, 0);
}

/* Makes the running vCPU return to the scheduler before its next block. */
static inline void soft_request_leave(struct soft *soft)
{
	soft->must_leave = true;
	if (soft->isa->core->hurry)
		soft->isa->core->hurry(soft);
}

/* The guest is at work, so its reads of a clock until now were no wait. */
static inline void soft_end_polling(struct soft *soft)
{
	soft->polling.reads = 0;
}

/* events.c */

/* Hands what has been counted to the PMU, and the PMU's interrupt to the vCPU. */
void soft_flush_counts(struct soft *soft);
/*
 * After soft_flush_counts(): cycles in which no counter can overflow but at the end, if an
 * instruction has at most this many operands in memory, and makes this many cache references.
 */
uint64_t soft_cycles_to_overflow(const struct soft *soft, uint32_t operands, uint32_t references);
/* The same moment: how many of this event make a counter overflow. */
uint64_t soft_budget_of(const struct soft *soft, enum vpmu_event event);
/* And how many instructions may run before an overflow of them or of cycles, or a delayed PMI. */
uint64_t soft_instruction_limit(const struct soft *soft);
/* For cores, while cache events are selected: the vCPU has accessed this RAM. */
void soft_count_access(struct soft *soft, uint64_t physical, enum soft_access access);

/* modelled.c. The first three are for soft_flush_counts(). */
/* Puts in the model's counts, and gives its cycles. */
uint64_t soft_collect_modelled(struct soft *soft, uint64_t *counts);
void soft_note_unmodelled(struct soft *soft, uint64_t instructions);
void soft_choose_model(struct soft *soft);
bool soft_is_any_modelled(const struct soft *soft);
/* Has the model stop at the next overflow of its events, or after this many cycles. */
void soft_limit_model(const struct soft *soft, uint64_t cycles);

/* branches.c. A core adds to the log, and has it read when it is full. */
void soft_read_branch_log(struct soft *soft);
/* How many of the latest taken branches the log needs, or SIZE_MAX for all. */
size_t soft_branch_window(const struct soft *soft);
/* The number of taken branches that get no record must be a multiple of this. */
size_t soft_branch_step(const struct soft *soft);
/* Of those in the log. */
size_t soft_taken_branches(const struct soft *soft);
/* Empties the log without making records, for a core that has a whole window of later branches. */
void soft_skip_branch_log(struct soft *soft);
/* After soft_flush_counts(): the vCPU has gone from one address to a handler. */
void soft_count_exception(struct soft *soft, uint64_t from, uint64_t to);

/* call_tracer.c, while soft->traces_calls. Each flush ends a run and begins one. */
void soft_trace_branches(struct soft *soft);
/* A jump for which this holds need not be logged. The first address must be that of mapped code. */
bool soft_in_one_function(struct soft *soft, uint64_t from, uint64_t to);
/* An instruction that is no branch has retired. The core must step one that may leave a function.
 */
void soft_trace_step(struct soft *soft, uint64_t from, uint64_t to);
void soft_end_traced_run(struct soft *soft, uint64_t instructions, uint64_t cycles);
void soft_begin_traced_run(struct soft *soft);

/* skid.c */
/* Takes what vcpu_pmu_interrupt() has just said of the running vCPU. */
void soft_pass_pmi(struct soft *soft, bool raised);
/* How far the running vCPU may go before a delayed PMI. Counts must be flushed. */
uint64_t soft_cycles_to_pmi(const struct soft *soft);
/* As run_timers() of struct soft_isa. */
uint64_t soft_run_skid_timer(struct soft_cpu *cpu, uint64_t now);

/* engine.c */
bool soft_reset(struct machine *machine, GError **error);

/* state.c */
void soft_transfer(struct machine *machine, struct state_stream *stream);

/* turns.c */
bool soft_can_run(const struct soft_cpu *cpu);
void soft_switch_to(struct soft *soft, struct soft_cpu *cpu);
/* False if time has passed instead, at most until the timer, so that timers must run first. */
bool soft_choose_cpu(struct soft *soft, uint64_t timer);
/* The guest is spinning: lets time pass, and another vCPU run. */
void soft_yield(struct soft *soft);
/* Moves the clock up without any cycles. */
void soft_skip_clock_to(struct soft *soft, uint64_t time);

/* scheduler.c */
void soft_run(struct vcpu *vcpu);
void soft_dma_written(struct machine *machine, uint64_t address, uint64_t size);
void soft_kick(struct vcpu *vcpu);
void soft_set_irq(struct machine *machine, uint32_t number, bool level);
/* The guest has read a clock. If it is waiting on that, time passes without its cycles. */
void soft_clock_polled(struct soft *soft);
/* The same in every run of a repeatable guest, and otherwise the host's. */
uint64_t soft_random(struct soft *soft);

/* For architectures: a device access by the running vCPU. */
uint64_t soft_bus_read(struct soft *soft, const struct bus *bus, uint64_t address, uint32_t size);
void soft_bus_write(struct soft *soft, const struct bus *bus, uint64_t address, uint32_t size,
		    uint64_t value);
/* Writes to RAM, within one page, and tells the core. False if it is not RAM. */
bool soft_write_physical(struct soft *soft, uint64_t address, const void *data, size_t size);

/* clock.c */
uint64_t soft_date(const struct machine *machine);
void soft_restart_clock(struct soft *soft);
void soft_transfer_date(struct soft *soft, struct state_stream *stream);
/* Between turns. It does nothing to a repeatable guest. */
void soft_follow_host_clock(struct soft *soft);
/* While every vCPU waits. */
void soft_sleep_until(struct soft *soft, uint64_t timer);

#endif
