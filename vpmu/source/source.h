/* SPDX-License-Identifier: MIT */
/* What the three sources have in common, and what a bank asks of one. */
#ifndef VPMU_SOURCE_SOURCE_H
#define VPMU_SOURCE_SOURCE_H

#include "vpmu/bank.h"

struct vpmu_host;
struct vpmu_perf_event;
struct vpmu_recorder;
struct vpmu_ring;

#define VPMU_MAX_UNAVAILABLE 16

/* As `perf mem` has it. */
#define VPMU_DEFAULT_LATENCY_THRESHOLD 30

enum vpmu_notice {
	VPMU_NOTICE_UNAVAILABLE, /* and one after it for each further event */
	VPMU_NOTICE_MORE_UNAVAILABLE = VPMU_NOTICE_UNAVAILABLE + VPMU_MAX_UNAVAILABLE,
	VPMU_NOTICE_LOST,
	VPMU_NOTICE_REFUSED,
	VPMU_NOTICE_CHURN,
	VPMU_NOTICE_GAPS,
	VPMU_NOTICE_THROTTLED,
	VPMU_NOTICE_LATE,
	VPMU_NOTICE_PRECISE_LOST,
	VPMU_NOTICE_NO_LATENCY,
	VPMU_NOTICE_TOPDOWN,
	VPMU_NOTICE_COUNT
};

/*
 * A step is one register access, or one poll. A source reads the host at most once a step for each
 * counter, and leaves the programming of its signal to the step's end. Only `start` is required.
 */
struct vpmu_source_ops {
	/* Prepares to feed a counter; false if there is nothing to feed it with. */
	bool (*start)(struct vpmu_source *source, struct vpmu_counter *counter);
	/* Adds to the counter what has happened since its last reading. */
	void (*collect)(struct vpmu_source *source, struct vpmu_counter *counter);
	void (*stop)(struct vpmu_source *source, struct vpmu_counter *counter);
	/* Ends a step. */
	void (*commit)(struct vpmu_source *source, bool polled);
	/* Gives back to the host whatever stopped counters still hold. */
	void (*release_idle)(struct vpmu_source *source);
	void (*close)(struct vpmu_source *source);
};

/* The first member of each source's own structure. */
struct vpmu_source {
	struct vpmu_counter *fed; /* the counters being fed, of every bank */
	struct vpmu_bank *banks;
	struct vpmu_ring *rings; /* those that record now */
	enum vpmu_mode mode;
	uint64_t selected;
	uint32_t latency_threshold;
	struct vpmu_recorder *recorder; /* or NULL */

	const struct vpmu_source_ops *ops;
	struct vpmu_source_config config;
	const char *description;
	uint64_t events;
	unsigned int counters; /* how many the host can run at once; 0 for any number */
	unsigned int counters_beside_fixed; /* the same, while it also runs those of Intel's */

	uint64_t step; /* the number of the present step, from 1 */
	bool uncommitted;
	bool outside_guest;
	bool stepping;

	uint64_t unavailable_codes[VPMU_MAX_UNAVAILABLE];
	uint32_t unavailable_count;
	uint64_t notices_raised;
	uint64_t notices_given;
	char notices[VPMU_NOTICE_COUNT][200];
};

/* As vpmu_source_open(), with the system calls that `host` makes. */
struct vpmu_source *vpmu_source_open_on(const struct vpmu_host *host,
					const struct vpmu_source_config *config,
					struct vpmu_error *error);

/* For banks. */
bool vpmu_source_start(struct vpmu_source *source, struct vpmu_counter *counter);
void vpmu_source_collect(struct vpmu_source *source, struct vpmu_counter *counter);
void vpmu_source_collect_all(struct vpmu_source *source);
void vpmu_source_stop(struct vpmu_source *source, struct vpmu_counter *counter);
void vpmu_source_release_idle(struct vpmu_source *source);
void vpmu_source_commit(struct vpmu_source *source);
/* A counter that had gone `overshoot` past its overflow has been given a new value. */
void vpmu_source_note_rearming(struct vpmu_source *source, struct vpmu_counter *counter,
			       uint64_t overshoot);

/* For meters on the perf source. The event is NULL unless it has a ring of samples. */
uint64_t vpmu_perf_min_period(const struct vpmu_source *source,
			      const struct vpmu_selector *selector);
bool vpmu_perf_is_counting(const struct vpmu_counter *counter);
struct vpmu_perf_event *vpmu_perf_event_of(const struct vpmu_counter *counter);

/* For sources. */
struct vpmu_source *vpmu_source_new(size_t size, const struct vpmu_source_ops *ops,
				    const struct vpmu_source_config *config,
				    struct vpmu_error *error);
/* As vpmu_counter_add(), for what the host has counted. */
bool vpmu_source_add_reading(struct vpmu_counter *counter, uint64_t n);
void vpmu_source_report(struct vpmu_source *source);
void vpmu_source_raise(struct vpmu_source *source, enum vpmu_notice notice, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void vpmu_source_raise_unavailable(struct vpmu_source *source, const struct vpmu_counter *counter);

static inline bool vpmu_source_mode_counts(const struct vpmu_source *source,
					   const struct vpmu_counter *counter)
{
	return counter->selector.modes & VPMU_MODE_BIT(source->mode);
}

/* The exact source's `start`: sets `counted` and `excluded`. The clock source shares it. */
bool vpmu_exact_start(struct vpmu_source *source, struct vpmu_counter *counter);

struct vpmu_source *vpmu_exact_open(const struct vpmu_source_config *config,
				    struct vpmu_error *error);
struct vpmu_source *vpmu_perf_open(const struct vpmu_host *host,
				   const struct vpmu_source_config *config,
				   struct vpmu_error *error);
struct vpmu_source *vpmu_clock_open(const struct vpmu_host *host,
				    const struct vpmu_source_config *config,
				    struct vpmu_error *error);

#endif
