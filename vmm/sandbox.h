/* SPDX-License-Identifier: MIT */
/* What pmuvm may still do once its guest runs. docs/security.md has the reasons. */
#ifndef VMM_SANDBOX_H
#define VMM_SANDBOX_H

#include "vmm/machine.h"

/*
 * Confines all threads of the process, for good, just before the machine first runs. Beyond the
 * machine's shares, files can then be made only in the given folder, which may be NULL.
 */
bool sandbox_enter(struct machine *machine, const char *writable_folder, GError **error);

#endif
