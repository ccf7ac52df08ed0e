/* SPDX-License-Identifier: MIT */
/*
 * One section of a snapshot, being saved or loaded. The same function does both, by naming its
 * fields in order. What it names is part of the snapshot format: little-endian, with fixed-width
 * types and no pointers. Fields may only be added at the end, where an older file gives zeroes.
 * Loaded values are untrusted, so check each one that is an index or a size.
 */
#ifndef DEVICES_STATE_H
#define DEVICES_STATE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct state_stream {
	GByteArray *bytes;
	bool loading;
	size_t position;
	const char *problem; /* the first, or NULL */
};

void state_bytes(struct state_stream *stream, void *data, size_t size);

#define state_field(stream, field) state_bytes(stream, &(field), sizeof(field))

void state_flag(struct state_stream *stream, bool *flag);

/* A part with a length of its own, so that fields can later be added at its end. */
void state_section(struct state_stream *stream,
		   void (*transfer)(void *opaque, struct state_stream *stream), void *opaque);

/* Loading replaces the string, which g_free() releases. NULL is kept as NULL. */
void state_string(struct state_stream *stream, char **text);

/* Fails the save or load unless `holds`. The problem is a constant phrase, such as "a bad queue
 * size". */
bool state_require(struct state_stream *stream, bool holds, const char *problem);

#endif
