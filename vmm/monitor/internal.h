/* SPDX-License-Identifier: MIT */
/* What the monitor's files share. */
#ifndef VMM_MONITOR_INTERNAL_H
#define VMM_MONITOR_INTERNAL_H

#include "vmm/migration/migration.h"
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

enum {
	CAPABILITY_RETURN_PATH
};

struct qmp_migration {
	const char *status; /* the last one's, or NULL */
	char *problem;	    /* why that failed, if it was live */
	bool streaming;	    /* other clients are served while a snapshot waits for a pipe */
	struct migration *live;
	bool sends;
	int64_t began_at, ended_at;
	struct migration_limits limits;
	uint32_t capabilities;
	struct broker *broker; /* or NULL */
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
	bool has_run;
	bool has_left; /* the guest was saved or sent, and has not run here since */
	struct qmp_migration migration;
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
/* Says whether the guest was running. */
bool qmp_stop_guest(struct monitor *monitor);
bool qmp_start_guest(struct monitor *monitor, GError **error);
extern const struct qmp_command qmp_stats_commands[];

/* block.c and balloon.c */
extern const struct qmp_command qmp_block_commands[], qmp_balloon_commands[];
void qmp_observe_balloon(struct monitor *monitor, bool observes);
/* migrate.c and migrate_settings.c */
extern const struct qmp_command qmp_migrate_commands[];
void qmp_add_migration_settings(struct monitor *monitor);
/* Fails while the guest's state is being written out, and so must not change. */
bool qmp_check_guest_is_free(const struct monitor *monitor, GError **error);
void qmp_end_migration(struct monitor *monitor);

#endif
