/* SPDX-License-Identifier: MIT */
/* A line on the terminal that shows how far a long measurement has come. */
#ifndef TOOLS_PMUVM_MEASURE_PROGRESS_H
#define TOOLS_PMUVM_MEASURE_PROGRESS_H

#include "vmm/soft/measurement.h"

struct progress {
	const struct measurement *measurement;
	uint64_t expected; /* the baseline's instructions, or 0 */

	guint timer;
	int64_t began_us;
	GMutex lock; /* guards what follows */
	int64_t quiet_until_us;
	bool is_shown;
};

/* From the main thread. It does nothing unless stderr is a terminal, with pmuvm in the foreground.
 */
void progress_start(struct progress *progress);
void progress_stop(struct progress *progress);
/* From any thread: takes the line away for a while, since other output is coming. */
void progress_hide(struct progress *progress);

#endif
