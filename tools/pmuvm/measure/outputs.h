/* SPDX-License-Identifier: MIT */
/*
 * The files that a measurement writes at its end. The sandbox lets pmuvm write only where the guest
 * may, so a process from before the sandbox writes them. A file is replaced whole or not at all.
 */
#ifndef TOOLS_PMUVM_MEASURE_OUTPUTS_H
#define TOOLS_PMUVM_MEASURE_OUTPUTS_H

#include <sys/types.h>

#include "vmm/error.h"

struct outputs {
	GPtrArray *paths;
	int socket;
	pid_t writer; /* or 0 */
};

/* Checks that the file can be written, and leaves it alone. The path is borrowed, and may be NULL.
 */
bool outputs_add(struct outputs *outputs, const char *path, const char *role, GError **error);
/* After the last outputs_add(), and before any thread starts. */
bool outputs_start(struct outputs *outputs, GError **error);
/* The path is the pointer that was added. With NULL it does nothing. */
bool outputs_write(const struct outputs *outputs, const char *path, const char *text,
		   GError **error);
void outputs_clear(struct outputs *outputs);

#endif
