/* SPDX-License-Identifier: MIT */
/* The QMP commands that tune a live migration. */
#include "vmm/monitor/internal.h"

#define DEFAULT_DOWNTIME_MS 30
#define MAX_DOWNTIME_MS	    2000000

/* Events are always sent, and a guest that outruns its migration is always slowed. */
static const char *const capability_names[] = {
	[CAPABILITY_RETURN_PATH] = "return-path",
	"events",
	"auto-converge",
};

static json_t *query_capabilities(const struct qmp_call *call, GError **error)
{
	json_t *list = json_array();

	for (size_t i = 0; i < G_N_ELEMENTS(capability_names); i++)
		json_array_append_new(
			list, json_pack("{ss sb}", "capability", capability_names[i], "state",
					call->monitor->migration.capabilities >> i & 1));
	return list;
}

static bool set_capability(const json_t *setting, uint32_t *capabilities, GError **error)
{
	const char *name = json_string_value(json_object_get(setting, "capability")) ?: "";
	const uint32_t state = json_is_true(json_object_get(setting, "state"));

	for (size_t i = 0; i < G_N_ELEMENTS(capability_names); i++)
		if (g_str_equal(name, capability_names[i])) {
			*capabilities = (*capabilities & ~(1U << i)) | state << i;
			return true;
		}
	return !state || fail(error, "pmuvm cannot migrate with '%.100s'; leave it out", name);
}

static json_t *set_capabilities(const struct qmp_call *call, GError **error)
{
	uint32_t capabilities = call->monitor->migration.capabilities;
	const json_t *settings = json_object_get(call->arguments, "capabilities");

	for (size_t i = 0; i < json_array_size(settings); i++)
		if (!set_capability(json_array_get(settings, i), &capabilities, error))
			return NULL;
	call->monitor->migration.capabilities = capabilities;
	return NULL;
}

static json_t *query_parameters(const struct qmp_call *call, GError **error)
{
	const struct migration_limits *limits = &call->monitor->migration.limits;

	return json_pack("{sI sI}", "downtime-limit", (json_int_t)limits->downtime_ms,
			 "max-bandwidth", (json_int_t)limits->bytes_per_second);
}

static json_t *set_parameters(const struct qmp_call *call, GError **error)
{
	struct migration_limits *limits = &call->monitor->migration.limits;
	json_int_t downtime = (json_int_t)limits->downtime_ms;
	json_int_t bandwidth = (json_int_t)limits->bytes_per_second;

	if (!qmp_unpack(call, error, "{s?I s?I !}", "downtime-limit", &downtime, "max-bandwidth",
			&bandwidth)) {
		g_prefix_error(error, "pmuvm has only downtime-limit and max-bandwidth; ");
	} else if (downtime < 0 || downtime > MAX_DOWNTIME_MS || bandwidth < 0 ||
		   (bandwidth && bandwidth < (json_int_t)GUEST_PAGE_SIZE)) {
		(void)fail(
			error,
			"give a downtime-limit of 0 to %d ms, and a max-bandwidth of 0 (none) or at least 4096 bytes a second",
			MAX_DOWNTIME_MS);
	} else {
		limits->downtime_ms = (uint64_t)downtime;
		limits->bytes_per_second = (uint64_t)bandwidth;
	}
	return NULL;
}

void qmp_add_migration_settings(struct monitor *monitor)
{
	static const struct qmp_command commands[] = {
		{ "query-migrate-capabilities", query_capabilities },
		{ "migrate-set-capabilities", set_capabilities },
		{ "query-migrate-parameters", query_parameters },
		{ "migrate-set-parameters", set_parameters },
		{ 0 },
	};

	monitor->migration.limits.downtime_ms = DEFAULT_DOWNTIME_MS;
	monitor_add_commands(monitor, commands, NULL);
}
