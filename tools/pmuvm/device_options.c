/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/device_options.h"

#include <string.h>

#include "tools/pmuvm/option_entries.h"

void device_options_add(GOptionContext *context, struct device_options *options,
			const char *const *refused)
{
	const GOptionArg texts = G_OPTION_ARG_FILENAME_ARRAY;
	const GOptionEntry entries[] = {
		{ "disk", 0, 0, texts, &options->disks,
		  "A raw or qcow2 image, with ro, format=, backing=, discard=, serial= or bootindex=; may be repeated",
		  "FILE[,SETTING...]" },
		{ "cdrom", 0, 0, texts, &options->cdroms,
		  "A CD image, as a read-only disk; may be repeated", "FILE" },
		{ "share", 0, 0, texts, &options->shares,
		  "A folder for the guest to mount; may be repeated", "DIR[,tag=NAME][,ro]" },
		{ "net", 0, 0, texts, &options->nets,
		  "A network card: user[,hostfwd=RULE...] or tap,ifname=NAME", "KIND" },
		{ "rng", 0, 0, G_OPTION_ARG_NONE, &options->rng,
		  "Give the guest the host's randomness", NULL },
		{ "balloon", 0, 0, G_OPTION_ARG_NONE, &options->balloon,
		  "Let the guest give memory back to the host", NULL },
		{ 0 },
	};

	options->attachments = attachments_new();
	option_entries_add(context, entries, refused);
}

void device_options_clear(struct device_options *options)
{
	g_strfreev(options->disks);
	g_strfreev(options->cdroms);
	g_strfreev(options->shares);
	g_strfreev(options->nets);
	g_clear_pointer(&options->attachments, g_ptr_array_unref);
}

/* If the text is KEY=VALUE, keeps the value unless there is one already. */
static bool take_value(const char *text, const char *key, char **value)
{
	if (*value || !g_str_has_prefix(text, key))
		return false;
	*value = g_strdup(text + strlen(key));
	return true;
}

struct disk_settings {
	char *format, *discard, *boot_index;
	GStrvBuilder *backing;
};

static bool take_disk_setting(const char *text, struct disk_settings *settings)
{
	if (!g_str_has_prefix(text, "backing="))
		return take_value(text, "format=", &settings->format) ||
		       take_value(text, "bootindex=", &settings->boot_index) ||
		       take_value(text, "discard=", &settings->discard);
	g_strv_builder_add(settings->backing, text + strlen("backing="));
	return true;
}

/* Settings are taken off the end, so that a path may have commas in it. */
static void parse_path(const char *text, const char *name_key, struct attachment *attachment,
		       struct disk_settings *settings)
{
	attachment->path = g_strdup(text);
	for (char *comma; (comma = strrchr(attachment->path, ',')); *comma = '\0') {
		if (g_str_equal(comma + 1, "ro"))
			attachment->read_only = true;
		else if (!take_value(comma + 1, name_key, &attachment->name) &&
			 !(settings && take_disk_setting(comma + 1, settings)))
			return;
	}
}

static bool parse_boot_index(const char *text, struct attachment *disk, GError **error)
{
	guint64 index;

	if (!g_ascii_string_to_unsigned(text, 10, 1, UINT32_MAX, &index, NULL))
		return fail_usage(error, "a disk's bootindex must be a number from 1 up, not '%s'",
				  text);
	disk->boot_index = (uint32_t)index;
	return true;
}

static bool parse_disk(const char *text, bool cdrom, const struct device_options *options,
		       GError **error)
{
	struct attachment *disk = attachments_add(options->attachments, ATTACH_DISK);
	g_autoptr(GStrvBuilder) backing = g_strv_builder_new();
	struct disk_settings settings = { .backing = backing };

	parse_path(text, "serial=", disk, &settings);

	g_autofree char *format = settings.format;
	g_autofree char *discard = settings.discard;
	g_autofree char *boot_index = settings.boot_index;

	disk->cdrom = cdrom;
	disk->read_only |= cdrom;
	disk->allowed_backing = g_strv_builder_end(backing);
	disk->discard = discard ? g_str_equal(discard, "on") : !options->discards_only_if_asked;
	if (discard && !disk->discard && !g_str_equal(discard, "off"))
		return fail_usage(error, "a disk's discard must be on or off, not '%s'", discard);
	if (boot_index && !parse_boot_index(boot_index, disk, error))
		return false;
	if (!format)
		return true;
	disk->format =
		g_ascii_strcasecmp(format, "qcow2") == 0 ? DISK_FORMAT_QCOW2 : DISK_FORMAT_RAW;
	return disk->format == DISK_FORMAT_QCOW2 || g_ascii_strcasecmp(format, "raw") == 0 ||
	       fail_usage(
		       error,
		       "a disk's format must be raw or qcow2, not '%s'; convert %s with 'qemu-img convert -O raw'",
		       format, disk->path);
}

static bool parse_share(const char *text, uint32_t index, GPtrArray *attachments, GError **error)
{
	struct attachment *share = attachments_add(attachments, ATTACH_SHARE);

	parse_path(text, "tag=", share, NULL);
	if (!share->name)
		share->name = g_strdup_printf("share%u", index);
	for (guint i = 0; i + 1 < attachments->len; i++) {
		const struct attachment *other = attachments->pdata[i];

		if (other->kind == ATTACH_SHARE && g_str_equal(other->name, share->name))
			return fail_usage(error, "two shares have the tag '%s'; give each its own",
					  share->name);
	}
	return true;
}

static bool parse_net(const char *text, GPtrArray *attachments, GError **error)
{
	g_auto(GStrv) fields = g_strsplit(text, ",", 0);
	g_autoptr(GStrvBuilder) forwards = g_strv_builder_new();
	const bool tap = g_strcmp0(fields[0], "tap") == 0;

	if (g_str_equal(text, "none"))
		return true;
	if (!tap && g_strcmp0(fields[0], "user") != 0)
		return fail_usage(error, "unknown --net '%s'; choose one of: user, tap, none",
				  text);

	struct attachment *net =
		attachments_add(attachments, tap ? ATTACH_NET_TAP : ATTACH_NET_USER);

	for (char **field = fields + 1; *field; field++) {
		g_autofree char *rule = NULL;

		if (!tap && take_value(*field, "hostfwd=", &rule))
			g_strv_builder_add(forwards, rule);
		else if (!take_value(*field, "mac=", &net->mac) &&
			 !(tap && take_value(*field, "ifname=", &net->name)))
			return fail_usage(error, "--net %s cannot take '%s'; it takes mac= and %s",
					  fields[0], *field, tap ? "ifname=" : "hostfwd=");
	}
	net->forwards = g_strv_builder_end(forwards);
	return !tap || net->name || fail_usage(error, "--net tap needs a name; add ,ifname=NAME");
}

bool device_options_parse(const struct device_options *options, GError **error)
{
	GPtrArray *attachments = options->attachments;

	for (char **disk = options->disks; disk && *disk; disk++)
		if (!parse_disk(*disk, false, options, error))
			return false;
	for (char **cdrom = options->cdroms; cdrom && *cdrom; cdrom++)
		if (!parse_disk(*cdrom, true, options, error))
			return false;
	for (uint32_t i = 0; options->shares && options->shares[i]; i++)
		if (!parse_share(options->shares[i], i, attachments, error))
			return false;
	for (char **net = options->nets; net && *net; net++)
		if (!parse_net(*net, attachments, error))
			return false;
	if (options->rng)
		attachments_add(attachments, ATTACH_RNG);
	if (options->balloon) {
		struct attachment *balloon = attachments_add(attachments, ATTACH_BALLOON);

		balloon->deflate_on_oom = balloon->free_page_reporting = true;
	}
	return true;
}
