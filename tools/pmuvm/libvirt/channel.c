/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/libvirt/channel.h"

#include <errno.h>
#include <fcntl.h>

/* As QEMU does, this limits how fast a guest can make events. The last state is always told. */
#define ANNOUNCE_INTERVAL_US (G_USEC_PER_SEC / 10)

static void note_state(void *opaque, bool is_open)
{
	struct channel *channel = opaque;

	if (atomic_exchange(&channel->is_open, is_open) != is_open)
		g_source_set_ready_time(channel->announcer, 0);
}

static gboolean announce(GSource *source, GSourceFunc unused, gpointer opaque)
{
	struct channel *channel = opaque;
	const int64_t now = g_get_monotonic_time();

	g_source_set_ready_time(source, now < channel->quiet_until ? channel->quiet_until : -1);
	if (now < channel->quiet_until || channel->is_open == channel->announced_open)
		return G_SOURCE_CONTINUE;
	channel->announced_open = !channel->announced_open;
	channel->quiet_until = now + ANNOUNCE_INTERVAL_US;
	monitor_emit(channel->monitor, "VSERPORT_CHANGE",
		     json_pack("{ss sb}", "id", channel->chardev->port_device->id ?: "", "open",
			       channel->announced_open));
	return G_SOURCE_CONTINUE;
}

struct channel *channel_open(const struct chardev *chardev, GError **error)
{
	static GSourceFuncs announcer = { .dispatch = announce };
	struct attachment *port = chardev->port_device;
	struct serial *serial = serial_open(chardev, error);

	if (!serial)
		return NULL;
	port->in = fcntl(serial_console_fd(serial), F_DUPFD_CLOEXEC, 0);
	port->out = fcntl(serial_console_fd(serial), F_DUPFD_CLOEXEC, 0);
	if (port->in < 0 || port->out < 0) {
		(void)fail(error, "cannot open a channel (%s); raise `ulimit -n`",
			   g_strerror(errno));
		serial_close(serial);
		return NULL;
	}

	struct channel *channel = g_new0(struct channel, 1);

	channel->chardev = chardev;
	channel->serial = serial;
	channel->announcer = g_source_new(&announcer, sizeof(GSource));
	g_source_set_callback(channel->announcer, NULL, channel, NULL);
	port->observer = (struct port_observer){ note_state, channel };
	return channel;
}

void channel_announce_to(struct channel *channel, struct monitor *monitor)
{
	channel->monitor = monitor;
	g_source_attach(channel->announcer, NULL);
}

void channel_close(struct channel *channel)
{
	g_source_destroy(channel->announcer);
	g_source_unref(channel->announcer);
	serial_close(channel->serial);
	g_free(channel);
}
