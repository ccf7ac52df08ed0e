/* SPDX-License-Identifier: MIT */
/*
 * Input comes through the main loop. Output has a thread of its own, so that a slow reader holds
 * up only the vCPU that writes. Both queues are bounded, and guarded by the device lock.
 */
#include "vmm/console.h"

#include <errno.h>
#include <glib-unix.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "vmm/terminal.h"

#define INPUT_LIMIT	    4096
#define OUTPUT_LIMIT	    (64 * KIB)
#define OUTPUT_BATCH_US	    2000
#define UNBLOCK_SIGNAL	    SIGRTMIN
#define ESCAPE_KEY	    0x01 /* Ctrl-A */
#define ESCAPE_COMMAND_QUIT 'x'

struct console {
	struct serial_line line;
	struct machine *machine;

	GByteArray *input;
	guint input_watch;
	bool input_open;
	bool is_terminal;
	bool escaped;

	GByteArray *output;
	GCond output_changed;
	GThread *writer;
	pthread_t writer_id; /* once it has started */
	bool finishing;
	bool finished;
	atomic_bool reader_moved;
	atomic_bool abandoned;
};

static struct console *to_console(struct serial_line *line)
{
	return container_of(line, struct console, line);
}

static void put(struct serial_line *line, uint8_t byte)
{
	struct console *console = to_console(line);

	if (!console->writer)
		return;
	while (console->output->len >= OUTPUT_LIMIT && machine_should_run(console->machine))
		g_cond_wait_until(&console->output_changed, &console->machine->device_lock,
				  g_get_monotonic_time() +
					  CONSOLE_GRACE_MS * G_TIME_SPAN_MILLISECOND);
	g_byte_array_append(console->output, &byte, 1);
	if (console->output->len == 1)
		g_cond_broadcast(&console->output_changed);
}

static void write_out(struct console *console, const uint8_t *data, size_t size)
{
	struct pollfd out = { .fd = console->machine->config.console_out, .events = POLLOUT };

	while (size && !console->abandoned) {
		if (poll(&out, 1, -1) <= 0)
			continue;

		/* In small pieces, so that a slow reader can be told from a stuck one. */
		const ssize_t written = write(out.fd, data, MIN(size, PIPE_BUF));

		if (written < 0 && errno != EINTR && errno != EAGAIN) {
			g_autofree char *text = g_strdup_printf(
				"the guest's console output is being lost: %s", g_strerror(errno));

			machine_notice(console->machine, text);
			return;
		}
		console->reader_moved = true;
		data += MAX(written, 0);
		size -= MAX(written, 0);
	}
}

static gpointer writer_thread(gpointer opaque)
{
	struct console *console = opaque;
	GMutex *lock = &console->machine->device_lock;
	bool finishing = false;

	while (!finishing) {
		gsize size;

		g_mutex_lock(lock);
		console->writer_id = pthread_self();
		while (!console->output->len && !console->finishing)
			g_cond_wait(&console->output_changed, lock);

		g_autofree uint8_t *data = g_byte_array_steal(console->output, &size);

		finishing = console->finishing;
		g_cond_broadcast(&console->output_changed);
		g_mutex_unlock(lock);
		write_out(console, data, size);
		if (!finishing)
			g_usleep(OUTPUT_BATCH_US);
	}
	g_mutex_lock(lock);
	console->finished = true;
	g_cond_broadcast(&console->output_changed);
	g_mutex_unlock(lock);
	g_main_context_wakeup(NULL);
	return NULL;
}

/* On a terminal, Ctrl-A x quits, and Ctrl-A before any other key sends that key. */
static void queue_input(struct console *console, uint8_t byte)
{
	const bool escaped = console->escaped;

	console->escaped = console->is_terminal && !escaped && byte == ESCAPE_KEY;
	if (escaped && byte == ESCAPE_COMMAND_QUIT)
		machine_stop(console->machine, STOP_QUIT, 0);
	else if (!console->escaped)
		g_byte_array_append(console->input, &byte, 1);
}

static gboolean read_input(gint fd, GIOCondition condition, gpointer opaque)
{
	struct console *console = opaque;
	uint8_t data[INPUT_LIMIT];
	const ssize_t size = read(fd, data, sizeof(data));
	const bool ended = size == 0 || (size < 0 && errno != EINTR && errno != EAGAIN);
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&console->machine->device_lock);

	for (ssize_t i = 0; i < size; i++)
		queue_input(console, data[i]);
	console->line.input_arrived(console->line.device);
	console->input_open = !ended;
	if (ended || console->input->len >= INPUT_LIMIT)
		console->input_watch = 0;
	return console->input_watch != 0;
}

static void watch_input(struct console *console)
{
	if (console->input_open && !console->input_watch && !console->input->len)
		console->input_watch = g_unix_fd_add(console->machine->config.console_in,
						     G_IO_IN | G_IO_HUP, read_input, console);
}

static bool has_input(struct serial_line *line)
{
	return to_console(line)->input->len;
}

static uint8_t take(struct serial_line *line)
{
	struct console *console = to_console(line);
	const uint8_t byte = console->input->data[0];

	g_byte_array_remove_index(console->input, 0);
	watch_input(console);
	return byte;
}

struct console *console_new(struct machine *machine)
{
	struct console *console = g_new0(struct console, 1);

	console->line = (struct serial_line){ .put = put, .has_input = has_input, .take = take };
	console->machine = machine;
	console->input = g_byte_array_new();
	console->output = g_byte_array_new();
	g_cond_init(&console->output_changed);
	return console;
}

struct serial_line *console_line(struct console *console)
{
	return &console->line;
}

void console_start(struct console *console)
{
	const struct machine_config *config = &console->machine->config;

	if (config->console_out >= 0)
		console->writer = g_thread_new("console", writer_thread, console);
	if (config->console_in < 0)
		return;
	console->is_terminal = terminal_make_raw(config->console_in);
	if (config->firmware)
		terminal_restore_wrapping_too();
	/* A background job that read its terminal would be stopped. */
	console->input_open = console->is_terminal || tcgetpgrp(config->console_in) <= 0;
	watch_input(console);
}

bool console_drain(struct console *console, uint32_t timeout_ms)
{
	const gint64 deadline = g_get_monotonic_time() + timeout_ms * G_TIME_SPAN_MILLISECOND;
	GMutex *lock = &console->machine->device_lock;
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(lock);

	console->input_open = false;
	g_clear_handle_id(&console->input_watch, g_source_remove);
	if (console->is_terminal)
		terminal_restore();
	console->is_terminal = false;
	console->finishing = true;
	g_cond_broadcast(&console->output_changed);
	while (console->writer && !console->finished)
		if (!g_cond_wait_until(&console->output_changed, lock, deadline))
			return console->finished;
	return true;
}

static void do_nothing(int number)
{
}

/* Only a signal ends a write that has blocked. */
static void unblock_writer(struct console *console)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&console->machine->device_lock);

	if (!console->writer_id || console->finished)
		return;
	console->abandoned = true;
	sigaction(UNBLOCK_SIGNAL, &(struct sigaction){ .sa_handler = do_nothing }, NULL);
	pthread_kill(console->writer_id, UNBLOCK_SIGNAL);
}

void console_finish(struct console *console)
{
	while (!console_drain(console, CONSOLE_GRACE_MS))
		if (!atomic_exchange(&console->reader_moved, false))
			unblock_writer(console);
	if (console->writer)
		g_thread_join(g_steal_pointer(&console->writer));
}

void console_free(struct console *console)
{
	g_byte_array_unref(console->input);
	g_byte_array_unref(console->output);
	g_free(console);
}
