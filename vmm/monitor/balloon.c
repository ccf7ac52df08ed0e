/* SPDX-License-Identifier: MIT */
/* The QMP commands and the event of the memory balloon. */
#include "devices/virtio/balloon.h"

#include "vmm/attach.h"
#include "vmm/monitor/internal.h"

static struct virtio_device *find_balloon(const struct machine *machine, GError **error)
{
	const struct attachment *balloon = attachments_first(machine, ATTACH_BALLOON);

	if (!balloon)
		(void)fail(error, "this VM has no balloon; start it with --balloon");
	return balloon ? balloon->device : NULL;
}

static json_t *query_balloon(const struct qmp_call *call, GError **error)
{
	struct virtio_device *balloon = find_balloon(call->machine, error);

	return balloon ? json_pack("{sI}", "actual", (json_int_t)virtio_balloon_actual(balloon)) :
			 NULL;
}

static json_t *set_balloon(const struct qmp_call *call, GError **error)
{
	struct virtio_device *balloon = find_balloon(call->machine, error);
	json_int_t size;

	if (!balloon || !qmp_unpack(call, error, "{sI}", "value", &size))
		return NULL;
	if (size > 0)
		virtio_balloon_set_target(balloon, (uint64_t)size);
	else
		(void)fail(error, "the value is the bytes that the guest keeps; give more than 0");
	return NULL;
}

/* As in QEMU, what the guest has not reported is -1. */
json_t *qmp_balloon_statistics(struct virtio_device *balloon)
{
	static const char *const names[] = {
		"stat-swap-in",		 "stat-swap-out",    "stat-major-faults",
		"stat-minor-faults",	 "stat-free-memory", "stat-total-memory",
		"stat-available-memory", "stat-disk-caches", "stat-htlb-pgalloc",
		"stat-htlb-pgfail",
	};
	const struct balloon_statistics statistics = virtio_balloon_statistics(balloon);
	json_t *values = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		json_object_set_new(values, names[i],
				    json_integer(statistics.values[i] > INT64_MAX ?
							 -1 :
							 (json_int_t)statistics.values[i]));
	return json_pack("{so sI}", "stats", values, "last-update", (json_int_t)statistics.updated);
}

static json_t *query_statistics(const struct qmp_call *call, GError **error)
{
	struct virtio_device *balloon = find_balloon(call->machine, error);
	json_int_t seconds = balloon ? virtio_balloon_polling(balloon) : 0;

	if (!balloon || !qmp_unpack(call, error, "{s?I}", "polling-interval", &seconds))
		return NULL;
	if (seconds < 0 || seconds > UINT32_MAX) {
		(void)fail(error, "the polling interval is in seconds; give 0 to %u", UINT32_MAX);
		return NULL;
	}
	if (seconds != virtio_balloon_polling(balloon))
		virtio_balloon_set_polling(balloon, (uint32_t)seconds);
	return qmp_balloon_statistics(balloon);
}

static void announce(void *monitor, uint64_t actual)
{
	monitor_emit(monitor, "BALLOON_CHANGE", json_pack("{sI}", "actual", (json_int_t)actual));
}

void qmp_observe_balloon(struct monitor *monitor, bool observes)
{
	struct virtio_device *balloon =
		monitor->machine ? find_balloon(monitor->machine, NULL) : NULL;

	if (balloon)
		virtio_balloon_observe(balloon, observes ? announce : NULL, monitor);
}

const struct qmp_command qmp_balloon_commands[] = {
	{ "balloon", set_balloon },
	{ "query-balloon", query_balloon },
	{ "query-balloon-stats", query_statistics },
	{ 0 },
};
