/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/measure/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define UPDATE_MS 250
#define QUIET_US  (INT64_C(2) * G_USEC_PER_SEC)

/*
 * The line starts at the cursor, which then goes back there. So a line that the command has not
 * finished stays as it is. Wrapping is off meanwhile, since it could scroll.
 */
#define SHOW  "\0337\033[?7l%s\033[K\033[?7h\0338"
#define ERASE "\033[K"

static gboolean update(gpointer opaque)
{
	struct progress *progress = opaque;
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&progress->lock);
	const int64_t now = g_get_monotonic_time();
	const uint64_t done = progress->measurement->progress;

	if (now < progress->quiet_until_us || tcgetpgrp(STDERR_FILENO) != getpgrp())
		return G_SOURCE_CONTINUE;

	g_autoptr(GString) line = g_string_new(NULL);

	g_string_printf(line, "pmuvm: %" PRId64 " s, %" PRIu64 " million instructions",
			(now - progress->began_us) / G_USEC_PER_SEC, done / 1000000);
	if (progress->expected)
		g_string_append_printf(line, ", %.0f%% of the baseline's",
				       100.0 * (double)done / (double)progress->expected);
	fprintf(stderr, SHOW, line->str);
	progress->is_shown = true;
	return G_SOURCE_CONTINUE;
}

void progress_start(struct progress *progress)
{
	progress->began_us = g_get_monotonic_time();
	progress->quiet_until_us = progress->began_us + QUIET_US;
	if (isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0)
		progress->timer = g_timeout_add(UPDATE_MS, update, progress);
}

void progress_hide(struct progress *progress)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&progress->lock);

	if (progress->is_shown)
		fputs(ERASE, stderr);
	progress->is_shown = false;
	progress->quiet_until_us = g_get_monotonic_time() + QUIET_US;
}

void progress_stop(struct progress *progress)
{
	g_clear_handle_id(&progress->timer, g_source_remove);
	progress_hide(progress);
}
