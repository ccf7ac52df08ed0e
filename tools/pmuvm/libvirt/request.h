/* SPDX-License-Identifier: MIT */
/* What libvirt asks for with QEMU's command line, in the terms of `pmuvm run`. */
#ifndef TOOLS_PMUVM_LIBVIRT_REQUEST_H
#define TOOLS_PMUVM_LIBVIRT_REQUEST_H

#include "tools/pmuvm/run_options.h"

/* A domain sets run's option NAME by a fw_cfg entry called this and NAME. No guest sees it. */
#define DOMAIN_OPTION_PREFIX "opt/pmuvm/"

/* One of the pmuvm-system programs. */
struct target {
	const char *name;     /* QEMU's */
	const char *board;    /* pmuvm's */
	const char *machines; /* patterns */
	const char *const
		*cpus; /* models that stand for the engine's CPU; the first is the default */
	const char *cpu_type_suffix;
};

enum chardev_kind {
	CHARDEV_NULL,
	CHARDEV_PTY,
	CHARDEV_FILE,
	CHARDEV_SOCKET,
};

/* By a descriptor that the process inherits, or else by a path; or neither. */
struct file_name {
	int fd;
	const char *path;
	bool appends;
};

/* The host's end of a serial port, a channel or the monitor. */
struct chardev {
	const char *id;
	enum chardev_kind kind;
	struct file_name file;	 /* also a UNIX socket's */
	const char *host, *port; /* a TCP socket's */
	bool listens;
	struct file_name log;
	struct attachment *port_device; /* if it is a channel's */
};

struct request {
	const struct target *target;
	struct run_options options; /* its strings are borrowed */
	bool probes;		    /* there is no machine: libvirt asks what the emulator can do */
	bool starts_paused, reboots, outlives_guest, awaits_snapshot;
	bool dumps_memory;
	bool daemonizes;
	const char *pid_file;
	const char *cpu_features; /* that libvirt is told of, separated by spaces */
	const char *balloon_type; /* QEMU's name for its device; or NULL */
	GArray *unused_fds;	  /* of int: inherited, and to be closed */
	GPtrArray *oem_strings;
	GPtrArray *chardevs;
	const struct chardev *monitor, *serial; /* each may be NULL */
	GPtrArray *left_out;			/* of text, for the log */
	GStringChunk *strings;
};

/* The target that a program's name ends in, as pmuvm-system-x86_64 does; or NULL. */
const struct target *target_of_program(const char *name);
/* NULL for a board that libvirt cannot run. */
const struct target *target_of_board(const struct board *board);
bool target_is_x86(const struct target *target);

/*
 * Takes the arguments after the program's name, and fails at the first that would change the guest
 * and is not supported. It finds the monitor even then. It looks at nothing else and opens nothing.
 */
bool request_parse(struct request *request, const struct target *target,
		   const char *const *arguments, GError **error);
/* Also after request_parse() has failed. */
void request_clear(struct request *request);

#endif
