/* SPDX-License-Identifier: MIT */
/*
 * query-qmp-schema. libvirt looks here for the commands, and in their arguments for kinds of
 * network, port, display and I/O. Any other argument that it found would make it ask for more.
 */
#include "tools/pmuvm/libvirt/queries.h"

#define UNLISTED "Unlisted"

static void add_union(json_t *schema, const char *name, const char *words, const char *type)
{
	g_auto(GStrv) cases = g_strsplit(words, " ", 0);
	json_t *variants = json_array();

	for (char **each = cases; *each; each++)
		json_array_append_new(variants, json_pack("{ss ss}", "case", *each, "type", type));
	json_array_append_new(schema,
			      json_pack("{ss ss s[] ss so}", "name", name, "meta-type", "object",
					"members", "tag", "type", "variants", variants));
}

static void add_object(json_t *schema, const char *name, const char *member, const char *type)
{
	json_array_append_new(schema, json_pack("{ss ss s[{ss ss}]}", "name", name, "meta-type",
						"object", "members", "name", member, "type", type));
}

/* Each of these has one type for its arguments and its result. */
static bool has_type(const char *command)
{
	static const char *const commands[] = { "netdev_add", "chardev-add", "blockdev-add",
						"query-display-options", NULL };

	return g_strv_contains(commands, command);
}

json_t *query_schema(const struct qmp_call *call, GError **error)
{
	json_t *schema = qmp_query_commands(call, error);
	json_t *command;
	size_t i;

	json_array_foreach(schema, i, command)
	{
		const char *name = json_string_value(json_object_get(command, "name"));
		g_autofree char *type =
			has_type(name) ? g_strconcat(name, "-type", NULL) : g_strdup(UNLISTED);

		json_object_update_new(command, json_pack("{ss ss ss}", "meta-type", "command",
							  "arg-type", type, "ret-type", type));
	}
	add_union(schema, UNLISTED, "", UNLISTED);
	add_union(schema, "netdev_add-type", "user", UNLISTED);
	add_object(schema, "chardev-add-type", "backend", "ChardevBackend");
	add_union(schema, "ChardevBackend", "qemu-vdagent", UNLISTED);
	add_union(schema, "query-display-options-type", "sdl egl-headless dbus", UNLISTED);
	add_union(schema, "blockdev-add-type", "file", "BlockdevOptionsFile");
	add_object(schema, "BlockdevOptionsFile", "aio", "BlockdevAioOptions");
	json_array_append_new(schema, json_pack("{ss ss s[s]}", "name", "BlockdevAioOptions",
						"meta-type", "enum", "values", "io_uring"));
	return schema;
}
