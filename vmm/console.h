/* SPDX-License-Identifier: MIT */
/* Carries the guest's serial line to and from the descriptors in the machine's configuration. */
#ifndef VMM_CONSOLE_H
#define VMM_CONSOLE_H

#include "vmm/machine.h"

struct console *console_new(struct machine *machine);
struct serial_line *console_line(struct console *console);
void console_start(struct console *console);

/* Writes out what is left and restores the terminal. Unless patient, gives up on a stuck reader. */
void console_finish(struct console *console, bool patient);
void console_free(struct console *console);

#endif
