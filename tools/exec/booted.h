/* SPDX-License-Identifier: MIT */
/*
 * Cached snapshots of guests that have booted and wait for a command. The soft engine takes seconds
 * to boot Linux. Such a guest has not yet seen the host's files, so it suits any command.
 */
#ifndef TOOLS_EXEC_BOOTED_H
#define TOOLS_EXEC_BOOTED_H

#include "tools/run_options.h"

/* Where the snapshot for this plan belongs, or NULL if such a guest always boots. */
char *booted_path(const struct run_plan *plan);

/*
 * Opens the snapshot. If there is none, a child process first makes it, so that the first run
 * resumes like every other and counts the same. NULL if that fails: the guest can still boot.
 * `messages` is the host's end of the guest's message port.
 */
struct snapshot_reader *booted_open(const char *path, struct run_plan *plan, int messages);

#endif
