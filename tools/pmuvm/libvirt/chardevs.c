/* SPDX-License-Identifier: MIT */
/* QEMU's character devices: the host's ends of the monitor, the serial port and channels. */
#include <string.h>

#include "tools/pmuvm/libvirt/parser.h"
#include "tools/pmuvm/libvirt/refusals.h"

#define FD_SET_FOLDER "/dev/fdset/"

bool take_fd_set(struct parser *parser, GHashTable *settings, GError **error)
{
	char *set = settings_take(settings, "set");
	char *fd = settings_take(settings, "fd");

	if (!set || !fd)
		return fail_usage(error, "-add-fd needs set= and fd=");
	g_hash_table_insert(parser->fd_sets, set, fd);
	return true;
}

bool parse_fd(const char *text, int *fd, GError **error)
{
	guint64 number;

	if (!g_ascii_string_to_unsigned(text, 10, 0, INT_MAX, &number, NULL))
		return fail_usage(error, "'%s' names no descriptor", text);
	*fd = (int)number;
	return true;
}

static bool name_file(const struct parser *parser, const char *fd, const char *path,
		      struct file_name *name, GError **error)
{
	if (path && g_str_has_prefix(path, FD_SET_FOLDER))
		fd = g_hash_table_lookup(parser->fd_sets, path + strlen(FD_SET_FOLDER)) ?: path;
	name->fd = -1;
	name->path = path;
	return !fd || parse_fd(fd, &name->fd, error);
}

static struct chardev *add_chardev(struct parser *parser, const char *id, enum chardev_kind kind)
{
	const struct chardev chardev = { .id = id, .kind = kind, .file.fd = -1, .log.fd = -1 };
	struct chardev *copy = g_memdup2(&chardev, sizeof(chardev));

	g_ptr_array_add(parser->request->chardevs, copy);
	return copy;
}

bool take_chardev(struct parser *parser, GHashTable *settings, GError **error)
{
	static const char *const kinds[] = { "null", "pty", "file", "socket" };
	const char *backend = settings_take(settings, "backend") ?: "";
	enum chardev_kind kind = 0;

	while (kind < G_N_ELEMENTS(kinds) && !g_str_equal(backend, kinds[kind]))
		kind++;
	if (kind == G_N_ELEMENTS(kinds))
		return check_not_lacking(backend, error) &&
		       fail_usage(
			       error,
			       "a port of type '%s' is not supported; use pty, file, unix, tcp or null",
			       backend);

	struct chardev *chardev = add_chardev(parser, settings_take(settings, "id") ?: "", kind);

	chardev->host = settings_take(settings, "host");
	chardev->port = settings_take(settings, "port");
	chardev->listens = settings_take_flag(settings, "server");
	chardev->file.appends = settings_take_flag(settings, "append");
	chardev->log.appends = settings_take_flag(settings, "logappend");
	return name_file(parser, settings_take(settings, "fd"), settings_take(settings, "path"),
			 &chardev->file, error) &&
	       name_file(parser, NULL, settings_take(settings, "logfile"), &chardev->log, error);
}

struct chardev *find_chardev(const struct parser *parser, GHashTable *settings, GError **error)
{
	const GPtrArray *chardevs = parser->request->chardevs;
	const char *id = settings_take(settings, "chardev") ?: "";

	/* As -serial writes it. */
	if (g_str_has_prefix(id, "chardev:"))
		id += strlen("chardev:");
	for (guint i = 0; i < chardevs->len; i++)
		if (g_str_equal(((const struct chardev *)chardevs->pdata[i])->id, id))
			return chardevs->pdata[i];
	(void)fail_usage(error, "no -chardev has the id '%s'", id);
	return NULL;
}

bool take_monitor(struct parser *parser, GHashTable *settings, GError **error)
{
	const struct chardev *socket = find_chardev(parser, settings, error);

	parser->request->monitor = socket;
	return socket && ((socket->kind == CHARDEV_SOCKET && socket->listens &&
			   (socket->file.fd >= 0 || socket->file.path)) ||
			  fail_usage(error, "the monitor must listen on a UNIX socket"));
}

bool take_qmp(struct parser *parser, GHashTable *settings, GError **error)
{
	const char *address = settings_take(settings, "address") ?: "";
	struct chardev *socket = add_chardev(parser, "qmp", CHARDEV_SOCKET);

	if (!g_str_has_prefix(address, "unix:"))
		return fail_usage(error, "the monitor must listen on a UNIX socket");
	socket->file.path = address + strlen("unix:");
	parser->request->monitor = socket;
	return true;
}

bool take_serial(struct parser *parser, GHashTable *settings, GError **error)
{
	if (parser->request->serial)
		return fail_usage(error,
				  "there is only one serial port; remove the second <serial>");
	parser->request->serial = find_chardev(parser, settings, error);
	return parser->request->serial;
}
