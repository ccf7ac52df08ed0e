/* SPDX-License-Identifier: MIT */
/* Slows a guest that writes to RAM faster than it can be sent, by holding its vCPUs again and
 * again. */
#ifndef VMM_MIGRATION_THROTTLE_H
#define VMM_MIGRATION_THROTTLE_H

#include "vmm/machine.h"

/* All on the main thread. */
struct throttle *throttle_new(struct machine *machine);
/* Lets the guest run for this much less of the time. Gives the percentage for which it is held. */
uint32_t throttle_tighten(struct throttle *throttle, double factor);
void throttle_free(struct throttle *throttle);

#endif
