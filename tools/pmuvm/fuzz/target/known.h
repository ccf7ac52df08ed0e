/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_PMUVM_FUZZ_TARGET_KNOWN_H
#define TOOLS_PMUVM_FUZZ_TARGET_KNOWN_H

#include "vmm/error.h"

/* Adds the IDs in a user's file of known findings. Letter case does not matter in them. */
bool known_findings_read(GPtrArray *ids, const char *path, GError **error);
bool known_findings_include(const GPtrArray *ids, const char *id);

#endif
