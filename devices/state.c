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

void state_flag(struct state_stream *stream, bool *flag)
{
	uint8_t byte = *flag;

	state_field(stream, byte);
	*flag = byte;
}

void state_section(struct state_stream *stream,
		   void (*transfer)(void *opaque, struct state_stream *stream), void *opaque)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	struct state_stream inner = { .bytes = bytes, .loading = stream->loading };

	if (!stream->loading && !stream->problem)
		transfer(opaque, &inner);

	uint32_t size = bytes->len;

	state_field(stream, size);
	if (!state_require(stream, !stream->loading || size <= unread(stream), "a bad section"))
		return;
	if (size)
		state_bytes(stream, g_byte_array_set_size(bytes, size)->data, size);
	if (stream->loading && !stream->problem)
		transfer(opaque, &inner);
	state_require(stream, !inner.problem, inner.problem);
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
