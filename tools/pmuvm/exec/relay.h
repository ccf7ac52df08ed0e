/* SPDX-License-Identifier: MIT */
/* The host's side of a running command: its streams, its signals and its end. */
#ifndef TOOLS_PMUVM_EXEC_RELAY_H
#define TOOLS_PMUVM_EXEC_RELAY_H

#include "tools/pmuvm/exec/job.h"
#include "vmm/machine.h"

struct relay_report {
	bool ended;		     /* whether the guest said how the command ended */
	struct exec_outcome outcome; /* if so */
	int output_errno;	     /* why some of its output could not be written, or 0 */
	char *log; /* the last lines of the guest's console; the caller frees it */
};

/* Gives the machine its ports and its console. With `verbose`, that also goes to stderr. */
struct relay *relay_new(struct job *job, struct machine_config *config, int jit_copier,
			bool verbose, GError **error);

/* The host's end of the guest's message port. */
int relay_messages(const struct relay *relay);
/* The other end, for a measured guest, which has no ports. */
int relay_guests_end(const struct relay *relay);

/* Has the function, which may be NULL, called before each write of the command's output. */
void relay_announce_output(struct relay *relay, void (*announce)(void *opaque), void *opaque);

/*
 * Call it before any other thread starts: it takes over the process's signals. A guest that is
 * `ready` has said so already, before its snapshot.
 */
void relay_prepare(struct relay *relay, bool ready);

/* The machine that it stops when the command has ended. Give NULL before that is freed. */
void relay_set_machine(struct relay *relay, struct machine *machine);

/* Starts its threads. It suits launch_hooks.confined. */
void relay_start(void *opaque);

/*
 * Once the machine has stopped. Restores the terminal. If `patient`, it first writes out all that
 * the guest sent, and frees the relay; if not, the process is about to exit and a writer may be
 * stuck.
 */
struct relay_report relay_finish(struct relay *relay, bool patient);

#endif
