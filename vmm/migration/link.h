/* SPDX-License-Identifier: MIT */
/* The connection between the two ends of a migration. docs/formats.md describes what it carries. */
#ifndef VMM_MIGRATION_LINK_H
#define VMM_MIGRATION_LINK_H

#include "vmm/memory.h"

/* How long the other end may be silent: while the guest runs, and while it waits. */
#define LINK_TIMEOUT_MS	       30000
#define LINK_PAUSED_TIMEOUT_MS 10000

enum message_kind {
	/* From the source. */
	MESSAGE_OFFER = 1,
	MESSAGE_PAGES,
	MESSAGE_ZEROS,
	MESSAGE_ROUND_END,
	MESSAGE_STATE,
	MESSAGE_START,
	/* From the destination. */
	MESSAGE_DONE,
	MESSAGE_REFUSAL,
};

struct message {
	uint32_t kind;
	uint32_t size;	/* of the bytes that follow; for zeros, of those that they stand for */
	uint64_t value; /* an offset in RAM; for a start, whether the guest was running */
};

/* All calls block. Once one has failed, so do all later ones. */
struct link {
	int fd;
	int cancel; /* when this becomes readable, waiting ends in failure */
	int timeout_ms;
	GByteArray *unsent, *unread;
	size_t read_position;
	uint64_t bytes_sent;
	const char *problem;
};

/* The descriptor stays the caller's. */
void link_open(struct link *link, int fd, int cancel);
void link_close(struct link *link);

/* Both ends say that they are pmuvm, and which version of the stream they speak. */
bool link_greet(struct link *link, GError **error);

/* May keep the bytes until the next link_flush(). */
bool link_send(struct link *link, struct message message, const void *data);
bool link_flush(struct link *link);
bool link_read(struct link *link, void *data, size_t size);
/* The bytes that follow a message; NULL on failure. */
GByteArray *link_read_body(struct link *link, const struct message *message);

/* Waits until the descriptor has one of the events. Gives NULL, or else what went wrong. */
const char *wait_for_descriptor(int fd, short events, int cancel, int timeout_ms);

#endif
