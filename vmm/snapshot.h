/* SPDX-License-Identifier: MIT */
/* A whole VM in one stream. docs/formats.md describes it. */
#ifndef VMM_SNAPSHOT_H
#define VMM_SNAPSHOT_H

#include "vmm/machine.h"

/* What a machine must be like to take a snapshot. The PMU is NULL if it had none. */
struct snapshot_shape {
	char *board, *engine, *pmu;
	uint64_t memory_size;
	uint32_t cpus, source_kind;
	uint32_t skid;
	char *repeatable; /* "on" or "off"; NULL if the file does not say */
};

struct snapshot_reader;

/*
 * The machine is paused. The descriptor stays open, and may be a pipe. While one that does not
 * block is full, the main loop runs, and the save fails if that stops the machine.
 */
bool snapshot_save(struct machine *machine, int fd, GError **error);
/* Loading such a snapshot leaves RAM as it is. */
bool snapshot_save_without_ram(struct machine *machine, int fd, GError **error);

/* Saves a snapshot's first part, or requires a loaded one to be this machine's. */
void snapshot_transfer_configuration(struct machine *machine, struct state_stream *stream);

/* Reads as far as the shape. Takes the descriptor; the name is for messages. */
struct snapshot_reader *snapshot_open(int fd, const char *name, GError **error);
struct snapshot_reader *snapshot_open_file(const char *path, GError **error);
/* For a machine whose main loop must go on while a pipe is empty, as in snapshot_save(). */
struct snapshot_reader *snapshot_open_incoming(struct machine *machine, int fd, const char *name,
					       GError **error);
const struct snapshot_shape *snapshot_shape(const struct snapshot_reader *reader);
/* From which the board's section of options can be loaded, until the reader is closed. */
struct state_stream snapshot_options(const struct snapshot_reader *reader);
/* Into a machine that is new. After a failure the machine must not run. */
bool snapshot_load(struct snapshot_reader *reader, struct machine *machine, GError **error);
void snapshot_close(struct snapshot_reader *reader);

#endif
