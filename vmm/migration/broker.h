/* SPDX-License-Identifier: MIT */
/*
 * A process outside the sandbox that makes a migration's connections. It hands over a socket only
 * once the other end has answered as a migrating pmuvm, so a guest that has taken over the VMM
 * cannot reach anything else through it.
 */
#ifndef VMM_MIGRATION_BROKER_H
#define VMM_MIGRATION_BROKER_H

#include "vmm/error.h"

struct broker;

/* Forks, so call it before the machine has its RAM and threads. */
struct broker *broker_start(bool may_connect, bool may_listen, GError **error);
void broker_end(struct broker *broker);

/* Gives the URI at which the broker now listens, or NULL. */
char *broker_listen(struct broker *broker, const char *uri, GError **error);
/* These two give a socket, or -1. They end early when `cancel` becomes readable. */
int broker_accept(struct broker *broker, int cancel, GError **error);
int broker_connect(struct broker *broker, const char *uri, int cancel, GError **error);
/* For good, before the guest runs. */
void broker_forbid_listening(struct broker *broker);

#endif
