/* SPDX-License-Identifier: MIT */
/* The URIs that name a migration's socket: tcp:HOST:PORT and unix:PATH. */
#ifndef VMM_MIGRATION_ADDRESS_H
#define VMM_MIGRATION_ADDRESS_H

#include "vmm/error.h"

/* Whether it starts like one. */
bool address_names_socket(const char *uri);
/* Checks its form, and looks nothing up. */
bool address_check(const char *uri, GError **error);

/* These two give a socket, or -1. Connecting ends early when `cancel` becomes readable. */
int address_connect(const char *uri, int cancel, GError **error);
int address_listen(const char *uri, GError **error);
/* A listener's URI, with the port that it got. */
char *address_of_listener(const char *uri, int listener);
/* Removes a Unix socket's file. */
void address_stop_listening(const char *uri, int listener);

#endif
