/* SPDX-License-Identifier: MIT */
/* Between machine.c and run_state.c. */
#ifndef VMM_RUN_STATE_H
#define VMM_RUN_STATE_H

#include "vmm/machine.h"

bool machine_start_threads(struct machine *machine, GError **error);
void machine_end_threads(struct machine *machine);
/* Whether machine_fail() has left one. */
bool machine_take_error(struct machine *machine, GError **error);

#endif
