/* SPDX-License-Identifier: MIT */
/* All that a PMU's registers learn from the guest's memory when a precise sample is stored. */
#ifndef VPMU_PRECISE_H
#define VPMU_PRECISE_H

#include "vpmu/vpmu.h"

#define VPMU_MAX_PRECISE_COUNTERS 12

enum vpmu_precise_outcome {
	VPMU_PRECISE_LOST,
	VPMU_PRECISE_STORED,
	VPMU_PRECISE_THRESHOLD, /* stored, and the buffer is full enough to interrupt */
};

struct vpmu_precise_result {
	enum vpmu_precise_outcome outcome;
	uint32_t reload_count;
	uint64_t reloads[VPMU_MAX_PRECISE_COUNTERS]; /* for the sample's counters, lowest first */
};

/* The second half of vpmu_store_precise(), which is all that a trace replays. */
void vpmu_finish_precise(struct vpmu *pmu, const struct vpmu_precise_result *result);

#endif
