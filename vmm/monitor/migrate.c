/* SPDX-License-Identifier: MIT */
/* The QMP commands and events that move a machine: to a snapshot, or live to another pmuvm. */
#include <fcntl.h>
#include <glib-unix.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "vmm/attach.h"
#include "vmm/files.h"
#include "vmm/migration/address.h"
#include "vmm/monitor/internal.h"
#include "vmm/snapshot.h"
#include "vmm/snapshot_file.h"

#define FILE_SCHEME "file:"
#define FD_SCHEME   "fd:"

/* Exactly one is set. */
struct endpoint {
	const char *path, *socket;
	int fd;
};

static void set_status(struct monitor *monitor, const char *status)
{
	monitor->migration.status = status;
	monitor_emit(monitor, "MIGRATION", json_pack("{ss}", "status", status));
}

static bool is_under_way(const struct qmp_migration *migration)
{
	return migration->streaming || (migration->live && !migration->ended_at);
}

bool qmp_check_guest_is_free(const struct monitor *monitor, GError **error)
{
	const struct qmp_migration *migration = &monitor->migration;

	if (migration->live && migration_holds_guest(migration->live))
		return fail(error, "the guest is being handed over; wait, or send migrate_cancel");
	return !migration->streaming ||
	       fail(error,
		    "a snapshot is still on its way through a pipe; wait for it, or send quit");
}

/* libvirt hands a snapshot to a new process as an inherited descriptor, and gives its number. */
static int take_fd(struct monitor *monitor, const char *name)
{
	guint64 number;

	if (monitor->machine->awaits_snapshot &&
	    g_ascii_string_to_unsigned(name, 10, STDERR_FILENO + 1, INT_MAX, &number, NULL))
		return (int)number;
	return monitor_take_fd(monitor, name);
}

static bool parse_uri(struct monitor *monitor, const char *uri, struct endpoint *endpoint,
		      GError **error)
{
	*endpoint = (struct endpoint){ .fd = -1 };
	if (!qmp_check_guest_is_free(monitor, error))
		return false;
	if (is_under_way(&monitor->migration))
		return fail(error, "a migration is under way; wait for it, or send migrate_cancel");
	if (address_names_socket(uri)) {
		endpoint->socket = uri;
		return address_check(uri, error) &&
		       (monitor->migration.broker ||
			fail(error, "this VM cannot make connections; migrate it through libvirt"));
	}
	if (g_str_has_prefix(uri, FILE_SCHEME))
		endpoint->path = uri + strlen(FILE_SCHEME);
	if (g_str_has_prefix(uri, FD_SCHEME))
		endpoint->fd = take_fd(monitor, uri + strlen(FD_SCHEME));
	if (endpoint->fd >= 0)
		g_unix_set_fd_nonblocking(endpoint->fd, TRUE, NULL);
	return endpoint->path || endpoint->fd >= 0 ||
	       fail(error,
		    "'%s' is none of tcp:HOST:PORT, unix:PATH, file:PATH and the fd:NAME of a descriptor from getfd",
		    uri);
}

/* A descriptor takes a snapshot, unless the client says that its other end will answer. */
static bool is_live(const struct monitor *monitor, const struct endpoint *endpoint)
{
	struct stat status;

	return endpoint->socket ||
	       (monitor->migration.capabilities >> CAPABILITY_RETURN_PATH & 1 &&
		endpoint->fd >= 0 && fstat(endpoint->fd, &status) == 0 && S_ISSOCK(status.st_mode));
}

static bool stop_guest(void *monitor)
{
	return qmp_stop_guest(monitor);
}

static bool start_guest(void *monitor, GError **error)
{
	return qmp_start_guest(monitor, error);
}

static void end_live(struct monitor *monitor, const GError *error)
{
	struct qmp_migration *migration = &monitor->migration;

	migration->ended_at = g_get_monotonic_time();
	if (error && g_str_equal(migration->status, "cancelling")) {
		set_status(monitor, "cancelled");
		return;
	}
	migration->problem = error ? g_utf8_make_valid(error->message, -1) : NULL;
	set_status(monitor, error ? "failed" : "completed");
}

static void sent(void *opaque, const GError *error)
{
	struct monitor *monitor = opaque;

	monitor->has_left = !error;
	end_live(monitor, error);
	if (error && monitor->migration.problem)
		g_message("the migration failed: %s", error->message);
}

static void received(void *opaque, const GError *error)
{
	struct monitor *monitor = opaque;

	monitor->has_run = true;
	end_live(monitor, error);
	if (error)
		machine_fail(monitor->machine, g_error_copy(error));
}

static void forget_last(struct qmp_migration *migration)
{
	g_clear_pointer(&migration->live, migration_free);
	g_clear_pointer(&migration->problem, g_free);
	migration->began_at = g_get_monotonic_time();
	migration->ended_at = 0;
}

static void begin_live(struct monitor *monitor, const struct endpoint *endpoint, bool sends)
{
	struct qmp_migration *migration = &monitor->migration;
	const struct migration_setup setup = {
		.machine = monitor->machine,
		.observer = { stop_guest, start_guest, sends ? sent : received, monitor },
		.limits = &migration->limits,
		.fd = endpoint->fd,
		.broker = migration->broker,
		.uri = sends ? endpoint->socket : NULL,
	};

	forget_last(migration);
	migration->sends = sends;
	set_status(monitor, "setup");
	migration->live = sends ? migration_send(&setup) : migration_receive(&setup);
	set_status(monitor, "active");
}

/* As in QEMU, the VM stays paused after a save, and goes on after one that failed. */
static void save(struct monitor *monitor, const struct endpoint *to, GError **error)
{
	struct machine *machine = monitor->machine;
	const bool was_running = qmp_stop_guest(monitor);

	forget_last(&monitor->migration);
	monitor->migration.streaming = true;
	monitor->has_left = attachments_release_disks(machine, error) &&
			    (to->path ? snapshot_save_file(machine, to->path, error) :
					files_check_descriptor(to->fd, "the snapshot", error) &&
						snapshot_save(machine, to->fd, error));
	monitor->migration.streaming = false;
	if (to->fd >= 0)
		close(to->fd);
	set_status(monitor, monitor->has_left ? "completed" : "failed");
	if (!monitor->has_left && was_running && machine->state != RUN_STATE_STOPPED)
		qmp_start_guest(monitor, NULL);
}

static json_t *migrate(const struct qmp_call *call, GError **error)
{
	struct endpoint to;
	const char *uri;

	if (call->machine->awaits_snapshot)
		(void)fail(error, "this VM has no guest yet; send migrate-incoming first");
	else if (!qmp_unpack(call, error, "{ss}", "uri", &uri) ||
		 !parse_uri(call->monitor, uri, &to, error))
		return NULL;
	else if (is_live(call->monitor, &to))
		begin_live(call->monitor, &to, true);
	else
		save(call->monitor, &to, error);
	return NULL;
}

static bool load(struct monitor *monitor, const struct endpoint *from, GError **error)
{
	struct machine *machine = monitor->machine;

	monitor->migration.streaming = true;

	struct snapshot_reader *reader = snapshot_open_incoming(
		machine,
		from->path ? open(from->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : from->fd,
		from->path ?: "stream", error);
	const bool loaded = reader && snapshot_load(reader, machine, error) &&
			    attachments_acquire_disks(machine, error);

	g_clear_pointer(&reader, snapshot_close);
	if (monitor->migration.broker)
		broker_forbid_listening(monitor->migration.broker);
	machine->awaits_snapshot = !loaded;
	monitor->has_run = true;
	monitor->migration.streaming = false;
	set_status(monitor, loaded ? "completed" : "failed");
	if (!loaded && machine->state != RUN_STATE_STOPPED)
		machine_fail(machine, g_error_copy(*error));
	return loaded;
}

bool monitor_migrate_incoming(struct monitor *monitor, const char *uri, GError **error)
{
	struct endpoint from;

	if (!monitor->machine->awaits_snapshot)
		return fail(error,
			    "this VM is not waiting for a guest; start one with --incoming defer");
	if (!parse_uri(monitor, uri, &from, error))
		return false;
	if (!is_live(monitor, &from))
		return load(monitor, &from, error);
	if (from.socket) {
		g_autofree char *place = broker_listen(monitor->migration.broker, uri, error);

		if (!place)
			return false;
		g_message("waiting for a VM on %s", place);
	}
	begin_live(monitor, &from, false);
	return true;
}

static json_t *migrate_incoming(const struct qmp_call *call, GError **error)
{
	const char *uri;

	if (qmp_unpack(call, error, "{ss}", "uri", &uri))
		monitor_migrate_incoming(call->monitor, uri, error);
	return NULL;
}

static json_t *migrate_cancel(const struct qmp_call *call, GError **error)
{
	struct qmp_migration *migration = &call->monitor->migration;

	if (migration->live && migration->sends && is_under_way(migration)) {
		set_status(call->monitor, "cancelling");
		migration_cancel(migration->live);
	}
	return NULL;
}

static json_t *describe_progress(const struct qmp_call *call, const struct qmp_migration *migration)
{
	const struct migration_progress *progress = migration_progress(migration->live);
	const json_int_t took_us =
		(migration->ended_at ?: g_get_monotonic_time()) - migration->began_at;
	json_t *status = json_pack(
		"{sI sI s{sI sI sI sI sI sI sI sI sf}}", "total-time", took_us / 1000,
		"cpu-throttle-percentage", (json_int_t)progress->held_percent, "ram", "total",
		(json_int_t)call->machine->config.memory_size, "transferred",
		(json_int_t)progress->bytes_sent, "remaining", (json_int_t)progress->bytes_left,
		"normal", (json_int_t)progress->data_pages, "normal-bytes",
		(json_int_t)progress->data_pages * (json_int_t)GUEST_PAGE_SIZE, "duplicate",
		(json_int_t)progress->zero_pages, "dirty-sync-count", (json_int_t)progress->rounds,
		"page-size", (json_int_t)GUEST_PAGE_SIZE, "mbps",
		(double)progress->bytes_sent * CHAR_BIT / (double)MAX(took_us, 1));

	if (g_str_equal(migration->status, "completed"))
		json_object_set_new(status, "downtime",
				    json_integer((json_int_t)(progress->downtime_us + 999) / 1000));
	return status;
}

static json_t *query_migrate(const struct qmp_call *call, GError **error)
{
	const struct qmp_migration *migration = &call->monitor->migration;
	json_t *status = json_pack("{ss* ss*}", "status",
				   migration->streaming ? "active" : migration->status,
				   "error-desc", migration->problem);

	if (migration->live && migration->sends)
		json_object_update_new(status, describe_progress(call, migration));
	return status;
}

const struct qmp_command qmp_migrate_commands[] = {
	{ "migrate", migrate },
	{ "migrate-incoming", migrate_incoming },
	{ "migrate_cancel", migrate_cancel },
	{ "query-migrate", query_migrate },
	{ 0 },
};

void monitor_use_broker(struct monitor *monitor, struct broker *broker)
{
	monitor->migration.broker = broker;
}

void qmp_end_migration(struct monitor *monitor)
{
	forget_last(&monitor->migration);
}
