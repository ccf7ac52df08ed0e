/* SPDX-License-Identifier: MIT */
/*
 * Cached snapshots of guests that have booted and wait for a command. The soft engine takes seconds
 * to boot Linux. Such a guest has not yet seen the host's files, so it suits any command.
 */
#ifndef TOOLS_PMUVM_EXEC_BOOTED_H
#define TOOLS_PMUVM_EXEC_BOOTED_H

#include "tools/pmuvm/run_options.h"

struct booted {
	char *path;	       /* NULL if such a guest always boots */
	int file;	       /* or -1 */
	int lock;	       /* or -1 */
	struct ram_image *ram; /* or NULL */
};

#define BOOTED_NONE ((struct booted){ .file = -1, .lock = -1 })

/*
 * Opens the snapshot for this plan, and waits for it if another run is making it. If there is none,
 * other runs wait for this one, until booted_make() or booted_clear(). A plan that has not read
 * its kernel is known by that file alone, so its modules must never change without it.
 */
bool booted_find(struct booted *booted, const struct run_plan *plan, const char *kernel);

/*
 * Has a child process make it, so that the first run resumes like every other and counts the same.
 * If that fails, the guest can still boot. `messages` is the host's end of its message port.
 */
#define BOOTED_MEASURED (-1) /* in place of that: the guest has no port, and stops itself */
void booted_make(struct booted *booted, struct run_plan *plan, int messages);

/* Gives it to the plan, unless it is damaged. Some damage shows only when it is loaded. */
bool booted_read(struct booted *booted, struct run_plan *plan);

/* Removes a damaged snapshot, unless another run has replaced it already. */
void booted_drop(const struct booted *booted);

void booted_clear(struct booted *booted);

#endif
