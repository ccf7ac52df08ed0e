/* SPDX-License-Identifier: MIT */
/* The settings that a count depends on. Results with different ones cannot be compared. */
#ifndef TOOLS_PMUVM_MEASURE_SETTINGS_H
#define TOOLS_PMUVM_MEASURE_SETTINGS_H

#include <jansson.h>

#include "vmm/machine.h"

/* A result's `settings`. The region may be NULL. */
json_t *settings_describe(const struct machine_config *config, const char *region, uint64_t events);

/* Fails with the first difference. The names are for that message. */
bool settings_match(const json_t *old, const char *old_name, const json_t *new,
		    const char *new_name, GError **error);

#endif
