/* SPDX-License-Identifier: MIT */
/* The monitor: QEMU's QMP on a UNIX socket. Everything here runs on the main thread. */
#ifndef VMM_MONITOR_MONITOR_H
#define VMM_MONITOR_MONITOR_H

#include <jansson.h>

#include "vmm/machine.h"

/* The QEMU whose protocol this follows. libvirt refuses one that is more than about 3 years old. */
#define QEMU_MAJOR 10
#define QEMU_MINOR 0

struct monitor;

struct qmp_call {
	struct monitor *monitor;
	struct machine *machine; /* NULL if the monitor has none */
	void *opaque;		 /* what the command's table was added with */
	json_t *arguments;	 /* always an object */
};

struct qmp_command {
	const char *name;
	/* Returns the result, or NULL with the error set. NULL alone stands for an empty object. */
	json_t *(*run)(const struct qmp_call *call, GError **error);
};

/* With a machine, it has the commands of docs/monitor.md, and tells of what the machine does. */
struct monitor *monitor_new(struct machine *machine);
void monitor_free(struct monitor *monitor);

/* The table ends with a NULL name, and overrides earlier ones. */
void monitor_add_commands(struct monitor *monitor, const struct qmp_command *table, void *opaque);
/* A monitor that has no machine lists these, and refuses them. */
void monitor_add_machine_commands(struct monitor *monitor, const struct qmp_command *table,
				  void *opaque);

bool monitor_listen(struct monitor *monitor, const char *path, GError **error);
/* These two take the descriptor: a listening socket, or a connected one. */
void monitor_adopt_listener(struct monitor *monitor, int fd);
void monitor_adopt_client(struct monitor *monitor, int fd);

/* The broker makes the connections for tcp: and unix:, and must outlive the monitor. */
struct broker;
void monitor_use_broker(struct monitor *monitor, struct broker *broker);
/* As the command migrate-incoming. */
bool monitor_migrate_incoming(struct monitor *monitor, const char *uri, GError **error);

/* Takes the data, which may be NULL. */
void monitor_emit(struct monitor *monitor, const char *event, json_t *data);

/* For commands: json_unpack() on the arguments. */
bool qmp_unpack(const struct qmp_call *call, GError **error, const char *format, ...);
/* The descriptor that `getfd` named, which the caller then owns, or -1. */
int monitor_take_fd(struct monitor *monitor, const char *name);
/* query-cpus-fast, for a table that overrides it. */
json_t *qmp_query_cpus(const struct qmp_call *call, GError **error);
/* What QEMU has as a balloon's property guest-stats. */
struct virtio_device;
json_t *qmp_balloon_statistics(struct virtio_device *balloon);
/* query-commands: an object with the "name" of each. */
json_t *qmp_query_commands(const struct qmp_call *call, GError **error);

#endif
