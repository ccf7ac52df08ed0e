/* SPDX-License-Identifier: MIT */
#include "devices/state.h"

#include <string.h>

#define NULL_STRING UINT32_MAX

static size_t unread(const struct state_stream *stream)
{
	return stream->bytes->len - stream->position;
}

void state_bytes(struct state_stream *stream, void *data, size_t size)
{
	if (!stream->loading) {
		g_byte_array_append(stream->bytes, data, (guint)size);
		return;
	}

	const size_t present = MIN(size, unread(stream));

	memset(data, 0, size);
	if (present)
		memcpy(data, stream->bytes->data + stream->position, present);
	stream->position += present;
}

void state_string(struct state_stream *stream, char **text)
{
	uint32_t length = *text ? (uint32_t)strlen(*text) : NULL_STRING;

	state_field(stream, length);
	if (stream->loading) {
		g_clear_pointer(text, g_free);
		if (length != NULL_STRING &&
		    state_require(stream, length <= unread(stream), "a bad string"))
			*text = g_malloc0(length + 1);
	}
	if (*text)
		state_bytes(stream, *text, length);
}

bool state_require(struct state_stream *stream, bool holds, const char *problem)
{
	if (!holds && !stream->problem)
		stream->problem = problem;
	return holds;
}
