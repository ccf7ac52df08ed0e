/* SPDX-License-Identifier: MIT */
/* The user's terminal, which is raw while a guest has it. A process has at most one. */
#ifndef VMM_TERMINAL_H
#define VMM_TERMINAL_H

#include <stdbool.h>

/*
 * Makes the descriptor raw if it is a terminal with this process in its foreground, and says
 * whether it did. A signal that kills the process restores the terminal first.
 */
bool terminal_make_raw(int fd);
void terminal_restore(void);
/* Has that also turn the wrapping of long lines back on, which SeaBIOS turns off. */
void terminal_restore_wrapping_too(void);

#endif
