/* SPDX-License-Identifier: MIT */
/* What the two ends of a migration share. */
#ifndef VMM_MIGRATION_INTERNAL_H
#define VMM_MIGRATION_INTERNAL_H

#include "vmm/migration/link.h"
#include "vmm/migration/migration.h"

typedef bool migration_step(struct migration *migration, void *opaque, GError **error);

struct migration {
	struct migration_setup setup;
	struct migration_progress progress;
	atomic_bool holds_guest;
	struct link link;
	char *uri;
	int cancel; /* an eventfd */
	GThread *thread;
	migration_step *run;
	struct throttle *throttle;

	GMutex lock; /* guards what follows */
	GCond step_done;
	guint waker; /* of the main loop, for a step or for the end */
	migration_step *step;
	void *step_opaque;
	GError **step_error;
	bool step_result;
	bool abandoned;
	GError *error;
};

/* Starts the thread, which calls `run`. */
struct migration *migration_start(const struct migration_setup *setup, migration_step *run);

/* These are for that thread. */
bool migration_open_link(struct migration *migration, GError **error);
/* Has the main thread take a step, and waits for it. */
bool migration_on_main(struct migration *migration, migration_step *step, void *opaque,
		       GError **error);
/* Sets the error for a link that has failed. */
bool migration_fail_link(const struct migration *migration, GError **error);

/* offer.c, on the main thread. What a destination must match, while the vCPUs are paused. */
GByteArray *migration_make_offer(struct machine *machine, GError **error);
bool migration_check_offer(struct machine *machine, GByteArray *offer, GError **error);

#endif
