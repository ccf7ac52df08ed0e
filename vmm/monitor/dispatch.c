/* SPDX-License-Identifier: MIT */
/* QMP itself: the greeting, requests and their answers, events, and the commands that need no
 * machine. */
#include <unistd.h>

#include "config.h"
#include "vmm/monitor/internal.h"

#define MAX_NAMED_FDS 64

struct entry {
	const struct qmp_command *command;
	void *opaque;
	bool needs_machine;
};

static json_t *query_version(const struct qmp_call *call, GError **error)
{
	return json_pack("{s{si si si} ss}", "qemu", "major", QEMU_MAJOR, "minor", QEMU_MINOR,
			 "micro", 0, "package", PACKAGE_STRING);
}

json_t *qmp_query_commands(const struct qmp_call *call, GError **error)
{
	g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(call->monitor->commands),
					     (GCompareFunc)g_strcmp0);
	json_t *list = json_array();

	for (const GList *name = names; name; name = name->next)
		json_array_append_new(list, json_pack("{ss}", "name", name->data));
	return list;
}

static json_t *negotiate(const struct qmp_call *call, GError **error)
{
	return NULL;
}

int monitor_take_fd(struct monitor *monitor, const char *name)
{
	g_autofree gpointer key = NULL;
	gpointer fd;

	return g_hash_table_steal_extended(monitor->named_fds, name, &key, &fd) ?
		       GPOINTER_TO_INT(fd) :
		       -1;
}

static json_t *get_fd(const struct qmp_call *call, GError **error)
{
	struct monitor *monitor = call->monitor;
	const char *name;

	if (!qmp_unpack(call, error, "{ss}", "fdname", &name))
		return NULL;
	if (monitor->received_fd < 0 || g_hash_table_size(monitor->named_fds) >= MAX_NAMED_FDS) {
		(void)fail(error, "send one descriptor with this message, and keep at most %d",
			   MAX_NAMED_FDS);
		return NULL;
	}
	g_hash_table_insert(monitor->named_fds, g_strdup(name),
			    GINT_TO_POINTER(monitor->received_fd));
	monitor->received_fd = -1;
	return NULL;
}

static json_t *close_fd(const struct qmp_call *call, GError **error)
{
	const char *name;

	if (qmp_unpack(call, error, "{ss}", "fdname", &name) &&
	    !g_hash_table_remove(call->monitor->named_fds, name))
		(void)fail(error, "there is no descriptor named '%s'", name);
	return NULL;
}

static const struct qmp_command basic_commands[] = {
	{ "qmp_capabilities", negotiate },
	{ "query-version", query_version },
	{ "query-commands", qmp_query_commands },
	{ "getfd", get_fd },
	{ "closefd", close_fd },
	{ 0 },
};

bool qmp_unpack(const struct qmp_call *call, GError **error, const char *format, ...)
{
	json_error_t cause;
	va_list targets;

	va_start(targets, format);

	const int result = json_vunpack_ex(call->arguments, &cause, 0, format, targets);

	va_end(targets);
	return result == 0 || fail(error, "bad arguments: %s", cause.text);
}

void qmp_greet(struct qmp_client *client)
{
	qmp_send(client, json_pack("{s{so s[]}}", "QMP", "version", query_version(NULL, NULL),
				   "capabilities"));
}

static void run(struct qmp_client *client, const char *name, json_t *arguments, json_t *id)
{
	struct monitor *monitor = client->monitor;
	const struct entry *entry = g_hash_table_lookup(monitor->commands, name);
	g_autoptr(GError) error = NULL;

	if (client->negotiated == (entry && entry->command->run == negotiate))
		return qmp_send_error(client, "CommandNotFound",
				      "send qmp_capabilities first, and only once", id);
	if (!entry) {
		g_autofree char *text =
			g_strdup_printf("The command %.100s has not been found", name);

		return qmp_send_error(client, "CommandNotFound", text, id);
	}
	if (entry->needs_machine && !monitor->machine)
		return qmp_send_error(client, "GenericError", "this monitor has no machine", id);

	json_t *result = entry->command->run(
		&(struct qmp_call){ monitor, monitor->machine, entry->opaque, arguments }, &error);

	client->negotiated = true;
	if (error)
		qmp_send_error(client, "GenericError", error->message, id);
	else
		qmp_send(client,
			 json_pack("{so sO*}", "return", result ?: json_object(), "id", id));
}

void qmp_dispatch(struct qmp_client *client, const uint8_t *text, size_t size)
{
	json_error_t cause;
	json_auto_t *request = json_loadb((const char *)text, size, JSON_REJECT_DUPLICATES, &cause);
	json_auto_t *none = json_object();
	const char *name = json_string_value(json_object_get(request, "execute"));
	json_t *arguments = json_object_get(request, "arguments") ?: none;
	json_t *id = json_object_get(request, "id");

	if (!request) {
		g_autofree char *why = g_strconcat("JSON parse error: ", cause.text, NULL);

		qmp_send_error(client, "GenericError", why, NULL);
	} else if (!name || !json_is_object(arguments)) {
		qmp_send_error(
			client, "GenericError",
			"a request is an object with 'execute', a string, and perhaps 'arguments', an object",
			id);
	} else {
		run(client, name, arguments, id);
	}
}

void monitor_emit(struct monitor *monitor, const char *event, json_t *data)
{
	const json_int_t now = g_get_real_time();
	json_auto_t *message =
		json_pack("{ss so* s{sI sI}}", "event", event, "data", data, "timestamp", "seconds",
			  now / G_USEC_PER_SEC, "microseconds", now % G_USEC_PER_SEC);

	for (guint i = 0; i < monitor->clients->len; i++) {
		struct qmp_client *client = monitor->clients->pdata[i];

		if (client->negotiated)
			qmp_send(client, json_incref(message));
	}
}

static void add_commands(struct monitor *monitor, const struct qmp_command *table, void *opaque,
			 bool need_machine)
{
	for (; table->name; table++)
		g_hash_table_insert(monitor->commands, (gpointer)table->name,
				    g_memdup2(&(struct entry){ table, opaque, need_machine },
					      sizeof(struct entry)));
}

void monitor_add_commands(struct monitor *monitor, const struct qmp_command *table, void *opaque)
{
	add_commands(monitor, table, opaque, false);
}

void monitor_add_machine_commands(struct monitor *monitor, const struct qmp_command *table,
				  void *opaque)
{
	add_commands(monitor, table, opaque, true);
}

static void close_named_fd(gpointer fd)
{
	close(GPOINTER_TO_INT(fd));
}

struct monitor *monitor_new(struct machine *machine)
{
	struct monitor *monitor = g_new(struct monitor, 1);

	*monitor = (struct monitor){
		.machine = machine,
		.listener = -1,
		.received_fd = -1,
		.clients = g_ptr_array_new_with_free_func(qmp_free_client),
		.commands = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
		.named_fds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_named_fd),
	};
	monitor_add_commands(monitor, basic_commands, NULL);
	qmp_add_control_commands(monitor);
	qmp_add_migration_settings(monitor);
	monitor_add_machine_commands(monitor, qmp_migrate_commands, NULL);
	monitor_add_machine_commands(monitor, qmp_stats_commands, NULL);
	monitor_add_machine_commands(monitor, qmp_block_commands, NULL);
	monitor_add_machine_commands(monitor, qmp_balloon_commands, NULL);
	qmp_observe_balloon(monitor, true);
	return monitor;
}

void monitor_free(struct monitor *monitor)
{
	qmp_end_migration(monitor);
	if (monitor->machine)
		monitor->machine->observer = (struct machine_observer){ 0 };
	qmp_observe_balloon(monitor, false);
	g_clear_handle_id(&monitor->accepter, g_source_remove);
	if (monitor->path)
		unlink(monitor->path);
	if (monitor->listener >= 0)
		close(monitor->listener);
	if (monitor->received_fd >= 0)
		close(monitor->received_fd);
	g_ptr_array_unref(monitor->clients);
	g_hash_table_unref(monitor->commands);
	g_hash_table_unref(monitor->named_fds);
	g_free(monitor->path);
	g_free(monitor);
}
