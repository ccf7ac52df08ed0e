/* SPDX-License-Identifier: MIT */
/* Carries the guest's serial line to and from the descriptors in the machine's configuration. */
#ifndef VMM_CONSOLE_H
#define VMM_CONSOLE_H

#include "vmm/machine.h"

struct console *console_new(struct machine *machine);
struct serial_line *console_line(struct console *console);
void console_start(struct console *console);

/* How long a reader may hold pmuvm up before anything else is attended to. */
#define CONSOLE_GRACE_MS 200

/*
 * Ends input and restores the terminal. True if all output is written within this time; if not,
 * the main loop is woken when it is.
 */
bool console_drain(struct console *console, uint32_t timeout_ms);
/* The same, to the end, but gives up on a reader that takes nothing for the grace. */
void console_finish(struct console *console);
void console_free(struct console *console);

#endif
