/* SPDX-License-Identifier: MIT */
/*
 * Nothing is buffered here. Input is read straight into the guest's buffers, and output stays in
 * its queue until the descriptor takes it, so each side holds up the other.
 */
#include "devices/virtio/console.h"

#include <errno.h>
#include <limits.h>
#include <linux/virtio_console.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define CONTROL_TO_GUEST   2
#define CONTROL_FROM_GUEST 3
#define MAX_PORTS	   (VIRTIO_MAX_QUEUES / 2 - 1)
#define QUEUE_SIZE	   64

/* How much one notification writes before it lets the machine go on. */
#define WRITE_BUDGET (4 << 20)

/* What the guest and the device have told each other. The flags are 0 or not. */
struct port_state {
	uint32_t written; /* of the first request in the output queue */
	uint8_t added, ready, named, told_connected;
	uint8_t guest_open, guest_closed;
};

struct port {
	const char *name;
	int *in, *out;
	bool hung_up;
	bool keeps_queue_full; /* the driver gives each input buffer back once it has been read */
	struct port_observer observer; /* a channel's */
	struct virtio_watch in_watch, out_watch;
	struct port_state state;
};

struct console {
	struct virtio_device device;
	struct virtio_console_config config;
	uint8_t driver_ready;
	struct port ports[MAX_PORTS];
};

static struct console *to_console(struct virtio_device *device)
{
	return container_of(device, struct console, device);
}

/* A port's output queue follows its input queue. The control queues come after port 0's. */
static uint32_t input_queue(uint32_t id)
{
	return id ? 2 * id + 2 : 0;
}

static bool send_control(struct console *console, uint32_t id, uint16_t event, uint16_t value,
			 const char *text)
{
	const struct virtio_console_control message = { id, event, value };
	struct virtio_request request;

	if (!virtio_pop(&console->device, CONTROL_TO_GUEST, &request))
		return false;

	size_t size = virtio_buffer_write(&request.writable, 0, &message, sizeof(message));

	size += virtio_buffer_write(&request.writable, size, text, strlen(text));
	virtio_push(&console->device, &request, size);
	return true;
}

/* A port is connected before it is named, so whoever finds it by name reads no false end. */
static void inform_guest(struct console *console)
{
	for (uint32_t id = 0; console->driver_ready && id < console->config.max_nr_ports; id++) {
		struct port *port = &console->ports[id];
		struct port_state *state = &port->state;
		const bool connected = !port->hung_up;

		if (!state->added)
			state->added = send_control(console, id, VIRTIO_CONSOLE_PORT_ADD, 0, "");
		if (!state->ready)
			continue;
		if (state->told_connected != connected &&
		    send_control(console, id, VIRTIO_CONSOLE_PORT_OPEN, connected, ""))
			state->told_connected = connected;
		if (!state->named)
			state->named =
				send_control(console, id, VIRTIO_CONSOLE_PORT_NAME, 1, port->name);
	}
}

/* The descriptors may be shared with other processes, so they are polled and left blocking. */
static bool is_ready(int fd, short events)
{
	struct pollfd polled = { .fd = fd, .events = events };

	return poll(&polled, 1, 0) > 0;
}

static bool worth_retrying(ssize_t result)
{
	return result < 0 && (errno == EAGAIN || errno == EINTR);
}

/* While the guest has much left to read, its buffers gather, so that one interrupt serves many. */
static bool input_can_wait(struct console *console, uint32_t id)
{
	const struct virtio_queue *queue = &console->device.queues[input_queue(id)];
	const uint16_t empty_buffers = queue->announced - queue->next_available;
	struct port *port = &console->ports[id];

	port->keeps_queue_full |= empty_buffers == queue->size;
	return port->keeps_queue_full && empty_buffers < queue->size / 2;
}

static void carry_input(struct console *console, uint32_t id)
{
	struct virtio_device *device = &console->device;
	struct port *port = &console->ports[id];
	struct virtio_request request;

	/* Linux throws away what comes for a port that is not open. */
	if (!port->state.guest_open && virtio_negotiated(device, VIRTIO_CONSOLE_F_MULTIPORT))
		return;
	if (input_can_wait(console, id))
		return;
	while (*port->in >= 0 && !port->hung_up && virtio_pop(device, input_queue(id), &request)) {
		if (!request.writable.size) {
			virtio_stop(device, "an input buffer with no room");
			return;
		}

		const bool ready = is_ready(*port->in, POLLIN);
		const ssize_t size = ready ? readv(*port->in, request.writable.iov,
						   (int)request.writable.count) :
					     0;

		if (size > 0) {
			virtio_push(device, &request, size);
			continue;
		}
		virtio_unpop(device, &request);
		port->hung_up = ready && !worth_retrying(size);
		if (!port->hung_up)
			virtio_watch_start(&port->in_watch, device, input_queue(id), *port->in,
					   G_IO_IN);
		return;
	}
}

static void close_output(struct port *port)
{
	if (*port->out >= 0)
		close(*port->out);
	*port->out = -1;
}

/* Given that the descriptor polls as writable, a pipe takes PIPE_BUF bytes without blocking. */
static ssize_t write_some(int fd, const struct virtio_buffer *data, size_t offset)
{
	struct iovec iov[VIRTIO_MAX_SEGMENTS];
	const struct msghdr message = {
		.msg_iov = iov,
		.msg_iovlen = virtio_buffer_slice(data, offset, WRITE_BUDGET, iov),
	};
	const ssize_t sent = sendmsg(fd, &message, MSG_DONTWAIT);

	if (sent >= 0 || errno != ENOTSOCK)
		return sent;
	return writev(fd, iov, virtio_buffer_slice(data, offset, PIPE_BUF, iov));
}

/* False if the rest has to wait. Output that has nowhere to go counts as written. */
static bool write_request(struct port *port, const struct virtio_buffer *data, ssize_t *budget)
{
	while (*port->out >= 0 && port->state.written < data->size) {
		if (*budget <= 0 || !is_ready(*port->out, POLLOUT))
			return false;

		const ssize_t size = write_some(*port->out, data, port->state.written);

		if (worth_retrying(size))
			return false;
		if (size <= 0) {
			port->hung_up = true;
			close_output(port);
			break;
		}
		port->state.written += (uint32_t)size;
		*budget -= size;
	}
	port->state.written = 0;
	return true;
}

static void carry_output(struct console *console, uint32_t id)
{
	struct virtio_device *device = &console->device;
	struct port *port = &console->ports[id];
	const uint32_t queue = input_queue(id) + 1;
	struct virtio_request request;
	ssize_t budget = WRITE_BUDGET;

	while (virtio_pop(device, queue, &request)) {
		if (!write_request(port, &request.readable, &budget)) {
			virtio_unpop(device, &request);
			virtio_watch_start(&port->out_watch, device, queue, *port->out, G_IO_OUT);
			return;
		}
		virtio_push(device, &request, 0);
	}
	if (port->state.guest_closed && !port->observer.opened)
		close_output(port);
}

static void tell_observers(const struct console *console)
{
	for (uint32_t id = 0; id < console->config.max_nr_ports; id++) {
		const struct port *port = &console->ports[id];

		if (port->observer.opened)
			port->observer.opened(port->observer.opaque, port->state.guest_open);
	}
}

static void obey(struct console *console, const struct virtio_console_control *message)
{
	if (message->event == VIRTIO_CONSOLE_DEVICE_READY)
		console->driver_ready = message->value != 0;
	if (message->id >= console->config.max_nr_ports)
		return;

	struct port_state *state = &console->ports[message->id].state;

	if (message->event == VIRTIO_CONSOLE_PORT_READY)
		state->ready = message->value != 0;
	if (message->event == VIRTIO_CONSOLE_PORT_OPEN) {
		state->guest_open = message->value != 0;
		state->guest_closed = !state->guest_open;
		tell_observers(console);
	}
}

static void take_control_messages(struct console *console)
{
	struct virtio_request request;
	struct virtio_console_control message;

	while (virtio_pop(&console->device, CONTROL_FROM_GUEST, &request)) {
		if (virtio_buffer_read(&request.readable, 0, &message, sizeof(message)) ==
		    sizeof(message))
			obey(console, &message);
		virtio_push(&console->device, &request, 0);
	}
	for (uint32_t id = 0; id < console->config.max_nr_ports; id++) {
		carry_input(console, id);
		carry_output(console, id);
	}
}

static void notify(struct virtio_device *device, uint32_t queue)
{
	struct console *console = to_console(device);
	const uint32_t id = queue < CONTROL_TO_GUEST ? 0 : queue / 2 - 1;

	if (queue == CONTROL_FROM_GUEST)
		take_control_messages(console);
	else if (queue == input_queue(id))
		carry_input(console, id);
	else if (queue != CONTROL_TO_GUEST)
		carry_output(console, id);
	inform_guest(console);
}

static void reset(struct virtio_device *device)
{
	struct console *console = to_console(device);

	console->driver_ready = false;
	for (uint32_t id = 0; id < console->config.max_nr_ports; id++) {
		console->ports[id].state = (struct port_state){ 0 };
		console->ports[id].keeps_queue_full = false;
	}
	tell_observers(console);
}

static void transfer(struct virtio_device *device, struct state_stream *stream)
{
	struct console *console = to_console(device);
	uint32_t ports = console->config.max_nr_ports;

	state_field(stream, console->driver_ready);
	state_field(stream, ports);
	if (!state_require(stream, ports == console->config.max_nr_ports,
			   "another number of ports"))
		return;
	for (uint32_t id = 0; id < ports; id++) {
		struct port_state *port = &console->ports[id].state;

		state_field(stream, port->written);
		state_field(stream, port->added);
		state_field(stream, port->ready);
		state_field(stream, port->named);
		state_field(stream, port->told_connected);
		state_field(stream, port->guest_open);
		state_field(stream, port->guest_closed);
	}
	tell_observers(console);
}

static void destroy(struct virtio_device *device)
{
	struct console *console = to_console(device);

	for (uint32_t id = 0; id < console->config.max_nr_ports; id++) {
		virtio_watch_cancel(&console->ports[id].in_watch);
		virtio_watch_cancel(&console->ports[id].out_watch);
	}
}

bool virtio_console_add_port(struct virtio_device *device, const char *name, int *in, int *out,
			     GError **error)
{
	struct console *console = to_console(device);

	if (console->config.max_nr_ports == MAX_PORTS)
		return virtio_fail(error, "there are too many console ports; the limit is %d",
				   MAX_PORTS);

	struct port *port = &console->ports[console->config.max_nr_ports++];

	port->name = name;
	port->in = in;
	port->out = out;
	device->queue_count += 2;
	return true;
}

void virtio_console_make_channel(struct virtio_device *device, struct port_observer observer)
{
	struct console *console = to_console(device);

	console->ports[console->config.max_nr_ports - 1].observer = observer;
}

struct virtio_device *virtio_console_new(void)
{
	static const struct virtio_ops ops = {
		.notify = notify,
		.reset = reset,
		.transfer = transfer,
		.destroy = destroy,
	};
	struct console *console = g_new0(struct console, 1);

	console->device = (struct virtio_device){
		.ops = &ops,
		.name = "console",
		.id = VIRTIO_ID_CONSOLE,
		.features = 1U << VIRTIO_CONSOLE_F_MULTIPORT,
		.queue_count = 2,
		.queue_size = QUEUE_SIZE,
		.config = &console->config,
		.config_size = sizeof(console->config),
	};
	return &console->device;
}
