/* SPDX-License-Identifier: MIT */
/*
 * Notes of large files that have been read whole and found intact, so that the next run need not.
 * A note lapses when its file changes in any way, and when the host restarts, since a crash may
 * have lost writes. A note that is lost or damaged costs only another check.
 */
#ifndef TOOLS_PMUVM_EXEC_CHECKED_H
#define TOOLS_PMUVM_EXEC_CHECKED_H

#include <stdbool.h>

/* `notes` is the path of the file that keeps them. */
bool checked_is_unchanged(const char *notes, int file);
void checked_note(const char *notes, int file);

#endif
