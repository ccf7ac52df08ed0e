/* SPDX-License-Identifier: MIT */
/* The monitor's sockets: clients, their buffers, and where one JSON message ends. */
#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <string.h>
#include <unistd.h>

#include "vmm/monitor/internal.h"
#include "vmm/unix_socket.h"

#define MAX_CLIENTS	  16
#define MAX_MESSAGE	  MIB
#define MAX_UNREAD_OUTPUT (16 * MIB)
#define STALL_SECONDS	  3

static gboolean flush(gint fd, GIOCondition condition, gpointer opaque)
{
	struct qmp_client *client = opaque;
	const ssize_t sent =
		send(fd, client->output->data, client->output->len, MSG_NOSIGNAL | MSG_DONTWAIT);
	const bool broken =
		(sent < 0 && errno != EAGAIN) || client->output->len > MAX_UNREAD_OUTPUT;

	/* The reader then sees the end, and lets the client go. */
	if (broken)
		shutdown(fd, SHUT_RDWR);
	g_byte_array_remove_range(client->output, 0,
				  broken ? client->output->len : (guint)MAX(sent, 0));
	if (!client->output->len)
		g_clear_handle_id(&client->writer, g_source_remove);
	else if (!client->writer)
		client->writer = g_unix_fd_add(fd, G_IO_OUT, flush, client);
	return G_SOURCE_CONTINUE;
}

/* Takes the message. */
void qmp_send(struct qmp_client *client, json_t *message)
{
	g_autofree char *text = json_dumps(message, 0);

	json_decref(message);
	g_byte_array_append(client->output, (const uint8_t *)text, (guint)strlen(text));
	g_byte_array_append(client->output, (const uint8_t *)"\r\n", 2);
	flush(client->fd, G_IO_OUT, client);
}

void qmp_send_error(struct qmp_client *client, const char *class, const char *description,
		    json_t *id)
{
	g_autofree char *text = g_utf8_make_valid(description, -1);

	qmp_send(client,
		 json_pack("{s{ss ss} sO*}", "error", "class", class, "desc", text, "id", id));
}

static void start_message(struct qmp_client *client)
{
	g_byte_array_set_size(client->input, 0);
	client->depth = 0;
	client->in_string = client->escaped = client->discarding = false;
}

static void abandon_message(struct qmp_client *client, const char *why)
{
	if (client->input->len && !client->discarding)
		qmp_send_error(client, "GenericError", why, NULL);
	start_message(client);
}

/* Whether this byte ends a message. So does a line end inside a string or outside any brackets. */
static bool ends_message(struct qmp_client *client, uint8_t byte)
{
	const bool escaped = client->escaped;

	client->escaped = client->in_string && !escaped && byte == '\\';
	if (byte == '\n')
		return client->in_string || !client->depth;
	if (byte == '"' && !escaped)
		client->in_string = !client->in_string;
	if (client->in_string)
		return false;
	client->depth += byte == '{' || byte == '[';
	return (byte == '}' || byte == ']') && (!client->depth || !--client->depth);
}

static void take_byte(struct qmp_client *client, uint8_t byte)
{
	if (!client->input->len && g_ascii_isspace(byte))
		return;
	if (client->input->len < MAX_MESSAGE) {
		g_byte_array_append(client->input, &byte, 1);
	} else if (!client->discarding) {
		qmp_send_error(client, "GenericError", "the message is over the limit of 1 MiB",
			       NULL);
		client->discarding = true;
	}
	if (!ends_message(client, byte))
		return;
	if (!client->discarding)
		qmp_dispatch(client, client->input->data, client->input->len);
	start_message(client);
}

static gboolean on_stall(gpointer opaque)
{
	struct qmp_client *client = opaque;

	client->stall_timer = 0;
	abandon_message(client, "the rest of the message did not come");
	return G_SOURCE_REMOVE;
}

static gboolean on_input(gint fd, GIOCondition condition, gpointer opaque)
{
	struct qmp_client *client = opaque;
	uint8_t data[16 * KIB];
	const ssize_t size =
		unix_socket_receive(fd, data, sizeof(data), &client->monitor->received_fd);

	if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) {
		abandon_message(client, "the connection ended inside a message");
		g_ptr_array_remove(client->monitor->clients, client);
		return G_SOURCE_CONTINUE;
	}
	g_clear_handle_id(&client->stall_timer, g_source_remove);
	for (ssize_t i = 0; i < size; i++)
		take_byte(client, data[i]);
	if (client->input->len)
		client->stall_timer = g_timeout_add_seconds(STALL_SECONDS, on_stall, client);
	return G_SOURCE_CONTINUE;
}

void monitor_adopt_client(struct monitor *monitor, int fd)
{
	struct qmp_client *client = g_new(struct qmp_client, 1);

	*client = (struct qmp_client){
		.monitor = monitor,
		.fd = fd,
		.input = g_byte_array_new(),
		.output = g_byte_array_new(),
		.reader = g_unix_fd_add(fd, G_IO_IN | G_IO_HUP, on_input, client),
	};
	g_ptr_array_add(monitor->clients, client);
	qmp_greet(client);
}

void qmp_free_client(gpointer opaque)
{
	struct qmp_client *client = opaque;

	g_clear_handle_id(&client->reader, g_source_remove);
	g_clear_handle_id(&client->writer, g_source_remove);
	g_clear_handle_id(&client->stall_timer, g_source_remove);
	g_byte_array_unref(client->input);
	g_byte_array_unref(client->output);
	close(client->fd);
	g_free(client);
}

static gboolean on_connection(gint listener, GIOCondition condition, gpointer opaque)
{
	struct monitor *monitor = opaque;
	const int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (fd >= 0 && monitor->clients->len < MAX_CLIENTS)
		monitor_adopt_client(monitor, fd);
	else if (fd >= 0)
		close(fd);
	return G_SOURCE_CONTINUE;
}

void monitor_adopt_listener(struct monitor *monitor, int fd)
{
	g_unix_set_fd_nonblocking(fd, TRUE, NULL);
	monitor->listener = fd;
	monitor->accepter = g_unix_fd_add(fd, G_IO_IN, on_connection, monitor);
}

bool monitor_listen(struct monitor *monitor, const char *path, GError **error)
{
	const int fd = unix_socket_listen(path, error);

	if (fd < 0)
		return false;
	monitor_adopt_listener(monitor, fd);
	monitor->path = g_strdup(path);
	return true;
}
