/* SPDX-License-Identifier: MIT */
/*
 * A measured command's variables and arguments. Where they name the current folder by its path,
 * they get the path that it has in the guest, so that every checkout gives the same.
 */
#ifndef TOOLS_PMUVM_MEASURE_ENVIRONMENT_H
#define TOOLS_PMUVM_MEASURE_ENVIRONMENT_H

#include "vmm/error.h"

/* Each addition is NAME=VALUE or NAME; the list may be NULL. Their order makes no difference. */
char **environment_make(char *const *additions, GError **error);

/*
 * A copy of the command. If the caller's PATH leads to another program than the fixed one does, as
 * in a Python virtual environment, the copy names the caller's program by its path.
 */
char **environment_fix_command(char *const *command, char *const *additions);

#endif
