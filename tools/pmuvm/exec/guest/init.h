/* SPDX-License-Identifier: MIT */
/* The parts of the first process of a `pmuvm exec` guest. */
#ifndef TOOLS_PMUVM_EXEC_GUEST_INIT_H
#define TOOLS_PMUVM_EXEC_GUEST_INIT_H

#include "tools/pmuvm/exec/protocol.h"
#include "vmm/soft/calls.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

struct job {
	char **arguments; /* NULL-terminated, as the variables are */
	char **variables;
	char *folder;
	gid_t *groups;
	size_t group_count;
	struct exec_settings settings;
	bool is_measured;
};

/*
 * Unless `ok`, tells the console what could not be done and why, and powers off. The host then
 * shows that line.
 */
void require(bool ok, const char *format, ...) __attribute__((format(printf, 2, 3)));

void start_thread(void *(*run)(void *), void *opaque);

/* measured.c */
bool is_measured(void);
/* Takes the place of opening the ports. A snapshot resumes inside it. */
void measured_connect(void);
void measured_fix_seed(void);
size_t measured_call(enum soft_call call, const void *buffer, size_t size);
/* Makes as many calls as the size needs, and returns the bytes that they moved. */
size_t measured_transfer(enum soft_call call, const void *buffer, size_t size);

/* system.c */
void system_start_drivers(void);
int system_open_port(const char *name);
/* Work that saves every later command time, and so pays only before a snapshot. */
void system_prepare(void);
void system_open_perf(void);
void system_configure(const struct exec_settings *settings);
/* From now on, for the next function. */
int system_open_log(void);
uint8_t system_troubles(int log);

/* mounts.c */
void mount_kernel_folders(void);
/* The overlay's two folders, which no path reaches once it is the root. */
struct layers {
	int host, written;
};
struct layers mount_host_root(bool with_fixed_parents);
/* Whether a folder of the upper layer is only a place that init has mounted something on. */
bool is_kernel_folder(const char *path);
/* Before its path is known. mount_share() then only has to move it there. */
void mount_share_aside(const struct exec_share *share);
void mount_share(const struct exec_share *share);

/* written.c: sends the host any JIT's symbol files, and sums up what else will be lost. */
void written_collect(const struct job *job, struct layers layers, int host,
		     struct exec_discards *discards);

/* network.c */
void network_start_loopback(void);
/* Sets up the interface of `--net user`. */
void network_join(void);

/* stream_file.c */
struct stream_sink {
	/* False makes the write fail with EPIPE. */
	bool (*write)(void *opaque, const void *data, size_t size);
	void (*closed)(void *opaque);
	void *opaque;
};
/* Mounts the file for the next function, which then need not. */
void stream_file_prepare_output(void);
/* A regular file whose bytes go to the sink, on another thread. There is only one. */
int stream_file_open_output(const struct stream_sink *sink);
/* One that reads a measured command's input from the host, and only when it is asked to. */
int stream_file_open_input(void);

/* streams.c */
struct streams;
struct streams *streams_new(const struct job *job, int host);
/* In the command's process, once it leads a session. */
void streams_adopt(const struct streams *streams);
void streams_start(struct streams *streams);
void streams_resize(const struct streams *streams, const struct winsize *window);
void streams_reader_gone(struct streams *streams, int number);
/* Waits, for at most that long, until every writer has closed the outputs. */
void streams_linger(struct streams *streams, int seconds);
/* Returns when the outputs have ended and the host has all of them. */
void streams_finish(struct streams *streams);

/* command.c */
pid_t command_start(const struct job *job, const struct streams *streams);
/* Reaps orphans too. Sets the outcome's status and signal. */
void command_wait(pid_t command, struct exec_outcome *outcome);

#endif
