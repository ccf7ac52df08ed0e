/* SPDX-License-Identifier: MIT */
/* What libvirt asks of a domain when it starts it, saves it, or finds it again after a restart. */
#include "tools/pmuvm/libvirt/queries.h"

#include <poll.h>
#include <unistd.h>

#include "tools/pmuvm/libvirt/settings.h"

static gpointer stay_idle(gpointer queue)
{
	g_async_queue_push(queue, GINT_TO_POINTER(gettid()));
	g_async_queue_unref(queue);
	while (poll(NULL, 0, -1))
		continue;
	return NULL;
}

static pid_t start_idle_thread(void)
{
	g_autoptr(GAsyncQueue) queue = g_async_queue_new();

	g_thread_unref(g_thread_new("idle vcpu", stay_idle, g_async_queue_ref(queue)));
	return GPOINTER_TO_INT(g_async_queue_pop(queue));
}

/*
 * libvirt shows nothing of vCPUs that share a thread, neither vcpuinfo nor statistics. So where
 * the engine runs them all on the first one's, each of the others is given one that only sleeps.
 */
static json_t *query_cpus(const struct qmp_call *call, GError **error)
{
	struct emulator *emulator = call->opaque;
	const uint32_t cpus = call->machine->config.cpus;
	json_t *list = qmp_query_cpus(call, error);

	if (!emulator->idle_threads)
		emulator->idle_threads = g_new0(pid_t, cpus);
	for (uint32_t i = call->machine->threads; i < cpus; i++) {
		emulator->idle_threads[i] = emulator->idle_threads[i] ?: start_idle_thread();
		json_object_set_new(json_array_get(list, i), "thread-id",
				    json_integer(emulator->idle_threads[i]));
	}
	return list;
}

static json_t *describe_chardev(const struct chardev *chardev, const struct serial *serial,
				bool is_open)
{
	const char *pty = serial ? serial_pty(serial) : NULL;

	return json_pack("{ss ss+ sb}", "label", chardev->id, "filename", pty ? "pty:" : "",
			 pty ?: "", "frontend-open", is_open);
}

static json_t *query_chardevs(const struct qmp_call *call, GError **error)
{
	const struct emulator *emulator = call->opaque;
	const struct request *request = &emulator->request;
	json_t *list = json_array();

	for (guint i = 0; i < request->chardevs->len; i++) {
		const struct chardev *chardev = request->chardevs->pdata[i];
		const struct serial *serial = chardev == request->serial ? emulator->serial : NULL;

		if (!chardev->port_device)
			json_array_append_new(list, describe_chardev(chardev, serial, true));
	}
	for (guint i = 0; i < emulator->channels->len; i++) {
		const struct channel *channel = emulator->channels->pdata[i];

		json_array_append_new(list, describe_chardev(channel->chardev, channel->serial,
							     channel->is_open));
	}
	return list;
}

static bool is_action(const char *event, const char *action, const char *choices, GError **error)
{
	return !action || matches_any(choices, action) ||
	       fail(error, "'%.100s' is no action for a %s; use one of: %s", action, event,
		    choices);
}

/* No device here reports a panic or is a watchdog, so those two never happen. */
static json_t *set_action(const struct qmp_call *call, GError **error)
{
	const char *reboot = NULL;
	const char *shutdown = NULL;
	const char *panic = NULL;
	const char *watchdog = NULL;

	if (!qmp_unpack(call, error, "{s?s s?s s?s s?s !}", "reboot", &reboot, "shutdown",
			&shutdown, "panic", &panic, "watchdog", &watchdog) ||
	    !is_action("reboot", reboot, "reset shutdown", error) ||
	    !is_action("shutdown", shutdown, "poweroff pause", error) ||
	    !is_action("panic", panic, "pause shutdown exit-failure none", error) ||
	    !is_action("watchdog", watchdog, "reset shutdown poweroff pause debug none inject-nmi",
		       error))
		return NULL;

	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&call->machine->state_lock);

	if (reboot)
		call->machine->config.reboots = g_str_equal(reboot, "reset");
	if (shutdown)
		call->machine->config.outlives_guest = g_str_equal(shutdown, "pause");
	return NULL;
}

const struct qmp_command domain_queries[] = {
	{ "set-action", set_action },
	{ "query-cpus-fast", query_cpus },
	{ "query-chardev", query_chardevs },
	/* pmuvm has none of QEMU's threads or jobs to list. */
	{ "query-iothreads", answer_empty_list },
	{ "query-jobs", answer_empty_list },
	{ "query-fdsets", answer_empty_list },
	{ 0 },
};
