/* SPDX-License-Identifier: MIT */
/* What the monitor's files share. */
#ifndef VMM_MONITOR_INTERNAL_H
#define VMM_MONITOR_INTERNAL_H

#include "vmm/monitor/monitor.h"

struct qmp_client {
	struct monitor *monitor;
	int fd;
	guint reader, writer, stall_timer;
	GByteArray *input, *output;
	bool negotiated;

	/* How far the unfinished message has been scanned. */
	uint32_t depth;
	bool in_string, escaped, discarding;
};

struct monitor {
	struct machine *machine;
	int listener;
	guint accepter;
	char *path; /* of a socket that the monitor made */
	GPtrArray *clients;
	GHashTable *commands;
	int received_fd; /* the last that came with a message, or -1 */
	GHashTable *named_fds;
	void *control;
};

/* connection.c */
void qmp_send(struct qmp_client *client, json_t *message);
void qmp_send_error(struct qmp_client *client, const char *class, const char *description,
		    json_t *id);
void qmp_free_client(gpointer opaque);

/* dispatch.c */
void qmp_greet(struct qmp_client *client);
void qmp_dispatch(struct qmp_client *client, const uint8_t *text, size_t size);

/* control.c and stats.c */
void qmp_add_control_commands(struct monitor *monitor);
extern const struct qmp_command qmp_stats_commands[];

#endif
