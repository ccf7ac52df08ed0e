/* SPDX-License-Identifier: MIT */
/*
 * Live migration by pre-copy: RAM is sent in rounds while the guest runs, and the guest pauses only
 * for the last. Each end works on a thread of its own. All of this interface is the main thread's.
 */
#ifndef VMM_MIGRATION_MIGRATION_H
#define VMM_MIGRATION_MIGRATION_H

#include "vmm/machine.h"
#include "vmm/migration/broker.h"

/* They may change while a migration is under way. */
struct migration_limits {
	_Atomic uint64_t downtime_ms;
	_Atomic uint64_t bytes_per_second; /* 0 for no limit */
};

struct migration_progress {
	_Atomic uint64_t bytes_sent, bytes_left;
	_Atomic uint64_t data_pages, zero_pages;
	_Atomic uint64_t rounds;
	_Atomic uint64_t held_percent; /* of the time, so that the guest writes less than is sent */
	_Atomic uint64_t downtime_us;
};

struct migration_observer {
	bool (*stop_guest)(void *opaque); /* says whether it was running */
	bool (*start_guest)(void *opaque, GError **error);
	/* The error is NULL after a success. The migration may now be freed. */
	void (*ended)(void *opaque, const GError *error);
	void *opaque;
};

struct migration_setup {
	struct machine *machine;
	struct migration_observer observer;
	const struct migration_limits *limits;
	/* Either a connected socket, which the migration takes, or -1 and the broker. */
	int fd;
	struct broker *broker;
	const char *uri; /* the destination's; an incoming migration's broker listens already */
};

struct migration;

/* After a success the guest is paused. After a failure it goes on, if it cannot be elsewhere. */
struct migration *migration_send(const struct migration_setup *setup);
/* Into a machine that awaits a snapshot. After a failure the machine must not run. */
struct migration *migration_receive(const struct migration_setup *setup);

const struct migration_progress *migration_progress(const struct migration *migration);
/* Whether the source has paused the guest to hand it over. */
bool migration_holds_guest(const struct migration *migration);
/* Makes it fail soon, unless the guest has been handed over. */
void migration_cancel(struct migration *migration);
/* One that has not ended is cancelled, and its observer hears no more. */
void migration_free(struct migration *migration);

#endif
