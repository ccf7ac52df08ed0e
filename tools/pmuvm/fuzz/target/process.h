/* SPDX-License-Identifier: MIT */
/* The user's command, which boots a kernel and prints its serial output. */
#ifndef TOOLS_PMUVM_FUZZ_TARGET_PROCESS_H
#define TOOLS_PMUVM_FUZZ_TARGET_PROCESS_H

#include "vmm/error.h"

struct target_command {
	char **words; /* with the kernel's path in place */
	char *folder, *kernel;
};

/* From here on, signals that end a program only set target_stop_signal(). */
bool target_command_open(struct target_command *command, const char *text, GError **error);
void target_command_close(struct target_command *command);
int target_stop_signal(void);

enum line_kind {
	LINE_NOISE,
	LINE_PROGRESS, /* it restarts the timeout */
	LINE_LAST,
};

typedef enum line_kind line_handler(const char *line, void *context);

struct process_end {
	enum {
		END_BY_HANDLER,
		END_BY_ITSELF,
		END_BY_TIMEOUT,
		END_BY_USER
	} reason;
	int wait_status;    /* if it ended by itself */
	double longest_gap; /* in seconds, before any line that was progress */
	char *last_words;   /* the last lines of noise; the caller frees them */
};

/* When it returns, no process of the command is left. It fails only if none could be started. */
bool target_command_run(const struct target_command *command, GBytes *kernel, double timeout,
			line_handler *handler, void *context, struct process_end *end,
			GError **error);

#endif
