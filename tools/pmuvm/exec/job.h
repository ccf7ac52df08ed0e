/* SPDX-License-Identifier: MIT */
/* What the guest is to run: the command, and all that it would inherit from its caller. */
#ifndef TOOLS_PMUVM_EXEC_JOB_H
#define TOOLS_PMUVM_EXEC_JOB_H

#include <glib.h>

#include "tools/pmuvm/exec/protocol.h"

struct job {
	char *const *arguments;
	char *folder;
	GArray *groups; /* of gid_t */
	GArray *shares; /* of struct exec_share, parents first */
	struct exec_settings settings;
	int terminal; /* a standard descriptor that is the command's terminal, or -1 */
	bool is_fixed;
	char *const *variables; /* if so */
};

/* Call it before any descriptor is opened: it stands /dev/null in for a closed standard one. */
void job_init(struct job *job, char *const *arguments);

/*
 * For a measurement: puts fixed values in place of all that the command would inherit, but for the
 * user and groups. The guest has the current folder at EXEC_FIXED_FOLDER.
 */
void job_fix(struct job *job, char *const *variables);

/* Attaches the folders that the job needs. The guest sets up what the user attached too. */
bool job_attach(struct job *job, GPtrArray *attachments, GError **error);

/* Whether the command has the keyboard, so that the host's terminal must be raw. */
bool job_is_interactive(const struct job *job);

/* Has a guest do, before its snapshot, all that any job with these attachments needs. */
bool job_prepare(const GPtrArray *attachments, int guest);
bool job_send(struct job *job, int guest);
void job_clear(struct job *job);

#endif
