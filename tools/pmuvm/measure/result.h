/* SPDX-License-Identifier: MIT */
/* A measurement's result. It is held as the JSON that docs/formats.md describes. */
#ifndef TOOLS_PMUVM_MEASURE_RESULT_H
#define TOOLS_PMUVM_MEASURE_RESULT_H

#include <jansson.h>

#include "vmm/soft/measurement.h"

#define RESULT_FORMAT  "pmuvm-measure"
#define RESULT_VERSION 1

/* The modes that a figure covers. */
enum modes {
	MODES_USER = 1 << VPMU_MODE_USER,
	MODES_KERNEL = 1 << VPMU_MODE_KERNEL,
	MODES_BOTH = MODES_USER | MODES_KERNEL,
};

/* With no event twice. */
struct event_order {
	uint32_t count;
	enum vpmu_event events[VPMU_EVENT_COUNT];
	uint64_t bits;
};

void event_order_add(struct event_order *order, enum vpmu_event event);

/* A result that has no counts yet. It takes the settings. */
json_t *result_new(char *const *command, char *const *variables, json_t *settings);
void result_add_counts(json_t *result, const struct measurement *measurement,
		       const struct event_order *order, const char *kernel_release);
char *result_text(const json_t *result);

/* What it returns has the members and types of the format, and names that are safe to print. */
json_t *result_read(const char *path, GError **error);

/* The `events` of a region, or with NULL of the totals. NULL if there is no such region. */
json_t *result_events(const json_t *result, const char *region);
/* False if the event was not counted. */
bool result_count(const json_t *events, const char *event, enum modes modes, uint64_t *count);

#endif
