/* SPDX-License-Identifier: MIT */
/* The few properties of QEMU's object tree that libvirt reads and writes. */
#include <string.h>

#include "devices/virtio/balloon.h"
#include "tools/pmuvm/libvirt/queries.h"
#include "tools/pmuvm/libvirt/settings.h"

#define DEVICES_PATH	 "/machine/peripheral"
#define POLLING_PROPERTY "guest-stats-polling-interval"

static const struct request *request_of(const struct qmp_call *call)
{
	return &((const struct emulator *)call->opaque)->request;
}

/* The balloon, if this is its path. */
static struct virtio_device *balloon_at(const struct qmp_call *call, const char *path)
{
	const struct attachment *balloon = attachments_first(call->machine, ATTACH_BALLOON);

	return balloon && g_str_has_prefix(path, DEVICES_PATH "/") &&
			       g_strcmp0(path + strlen(DEVICES_PATH "/"), balloon->id) == 0 ?
		       balloon->device :
		       NULL;
}

static void add_properties(json_t *list, const char *words, const char *type)
{
	g_auto(GStrv) names = g_strsplit(words, " ", 0);

	for (char **name = names; *name; name++)
		json_array_append_new(list, json_pack("{ss ss}", "name", *name, "type", type));
}

/* libvirt records a vCPU's features, and holds a restore to them. */
static json_t *list_properties(const struct qmp_call *call, GError **error)
{
	const char *path;

	if (!qmp_unpack(call, error, "{ss}", "path", &path))
		return NULL;

	const struct attachment *balloon = attachments_first(call->machine, ATTACH_BALLOON);
	json_t *list = json_array();

	if (balloon && g_str_equal(path, DEVICES_PATH))
		json_array_append_new(list,
				      json_pack("{ss ss++}", "name", balloon->id ?: "", "type",
						"child<", request_of(call)->balloon_type, ">"));
	if (balloon_at(call, path)) {
		add_properties(list, POLLING_PROPERTY, "int");
		add_properties(list, "guest-stats", "guest statistics");
	}
	if (g_str_has_prefix(path, "/machine/unattached/device["))
		add_properties(list, request_of(call)->cpu_features, "bool");
	return list;
}

static json_t *get_property(const struct qmp_call *call, GError **error)
{
	const char *path;
	const char *name;

	if (!qmp_unpack(call, error, "{ss ss}", "path", &path, "property", &name))
		return NULL;

	struct virtio_device *balloon = balloon_at(call, path);

	if (balloon && g_str_equal(name, "guest-stats"))
		return qmp_balloon_statistics(balloon);
	if (balloon && g_str_equal(name, POLLING_PROPERTY))
		return json_integer(virtio_balloon_polling(balloon));
	if (g_str_equal(name, "unavailable-features"))
		return json_array();
	if (g_str_equal(name, "migratable") || matches_any(request_of(call)->cpu_features, name))
		return json_true();
	(void)fail(error, "pmuvm has no property '%.100s'", name);
	return NULL;
}

static json_t *set_property(const struct qmp_call *call, GError **error)
{
	const char *path;
	const char *name;
	json_t *value;

	if (!qmp_unpack(call, error, "{ss ss so}", "path", &path, "property", &name, "value",
			&value))
		return NULL;

	struct virtio_device *balloon = balloon_at(call, path);
	const json_int_t seconds = json_is_integer(value) ? json_integer_value(value) : -1;

	if (!balloon || !g_str_equal(name, POLLING_PROPERTY))
		(void)fail(error, "pmuvm cannot set the property '%.100s'", name);
	else if (seconds < 0 || seconds > INT32_MAX)
		(void)fail(error, "the period is out of range; give seconds, from 0 to %d",
			   INT32_MAX);
	else
		virtio_balloon_set_polling(balloon, (uint32_t)seconds);
	return NULL;
}

const struct qmp_command property_queries[] = {
	{ "qom-list", list_properties },
	{ "qom-get", get_property },
	{ "qom-set", set_property },
	{ 0 },
};
