/* SPDX-License-Identifier: MIT */
/* Runs one of the host's commands inside a VM, for `pmuvm exec` and `pmuvm measure`. */
#ifndef TOOLS_PMUVM_EXEC_EXEC_H
#define TOOLS_PMUVM_EXEC_EXEC_H

#include "tools/pmuvm/exec/job.h"
#include "tools/pmuvm/launch.h"
#include "vmm/soft/measurement.h"

/* What makes a run a measured one. Any function may be NULL. */
struct exec_measurer {
	struct measurement measurement; /* exec sets its descriptors */
	char *const *variables;		/* the command's whole environment */
	/* The machine is known, and nothing has run. It is called again if the cache was damaged.
	 */
	bool (*planned)(void *opaque, const struct machine_config *config, const struct job *job,
			GError **error);
	struct launch_hooks hooks; /* `before` follows measurement_attach(); its opaque is shared */
	/* On any thread, before the command's output is written. */
	void (*before_output)(void *opaque);

	bool ended; /* the command did, as `outcome` says, and nothing that it wrote was lost */
	struct exec_outcome outcome;
};

struct exec_options {
	struct run_options run;
	gboolean verbose;
	gboolean boot;
	struct exec_measurer *measurer; /* or NULL */
};

/* The options of run that make no sense for a guest that pmuvm makes itself. */
#define EXEC_REFUSED_OPTIONS "initrd", "restore", "incoming", "firmware", "firmware-vars", "reboot"

#define EXEC_OPTIONS_INIT                                  \
	{                                                  \
		.run.devices.discards_only_if_asked = true \
	}

/*
 * Adds exec's options to the context. They end at `--`, or at the first word that is none. Returns
 * the command. The example is for the message that there is none.
 */
char **exec_parse(GOptionContext *context, int argc, char **argv, const char *example,
		  struct exec_options *options, GError **error);

/* Returns the exit status of `pmuvm exec`, and leaves the process sandboxed. */
int exec_command(struct exec_options *options, char *const *arguments, GError **error);

#endif
