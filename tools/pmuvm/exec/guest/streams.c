/* SPDX-License-Identifier: MIT */
/* The command's standard streams. Each is copied by a thread of its own. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tools/pmuvm/exec/guest/init.h"

#define CHUNK_SIZE	  (64 * 1024)
#define DEFAULT_PIPE_SIZE (64 * 1024)
/* Linux's driver gives at most one such buffer for each read, or each part of a readv(). */
#define PORT_BUFFER_SIZE 4096

#define SMALL_OUTPUT (16 * 1024)
#define GATHER_US    1000

struct stream {
	int commands_end;
	int own_end; /* -1 if there is nothing to copy */
	int host;
	enum message_type type;
	void *(*copy)(void *stream); /* what moves the bytes of that end */
	struct stream_sink sink;     /* of a STREAM_FILE */
	bool is_open;		     /* as far as the main thread knows, of an output */
	sem_t ended;
	atomic_bool reader_gone;
	const struct stream *input;
	atomic_uint chunks; /* that an input has passed on */
};

struct streams {
	struct stream standard[STANDARD_STREAMS];
	int master, slave; /* -1 without a terminal */
};

/* Waits for input, and takes all that has come. Gives 0 at its end. */
static ssize_t read_port(int port, const struct iovec *parts, int count)
{
	ssize_t size;

	while ((size = readv(port, parts, count)) < 0 && errno == EAGAIN)
		poll(&(struct pollfd){ .fd = port, .events = POLLIN }, 1, -1);
	return size;
}

static void *copy_input(void *opaque)
{
	struct stream *stream = opaque;
	const int port = system_open_port(EXEC_INPUT_PORT);
	char chunk[CHUNK_SIZE];
	struct iovec parts[CHUNK_SIZE / PORT_BUFFER_SIZE];
	ssize_t size;

	for (size_t i = 0; i < COUNT(parts); i++)
		parts[i] = (struct iovec){ chunk + i * PORT_BUFFER_SIZE, PORT_BUFFER_SIZE };
	fcntl(port, F_SETFL, O_NONBLOCK);
	while ((size = read_port(port, parts, COUNT(parts))) > 0) {
		stream->chunks++;
		if (!write_fully(stream->own_end, chunk, size))
			break;
	}
	close(stream->own_end);
	close(port);
	return NULL;
}

static bool send_output(void *opaque, const void *data, size_t size)
{
	const struct stream *stream = opaque;

	return !stream->reader_gone && message_send(stream->host, stream->type, data, size);
}

static void end_output(void *opaque)
{
	struct stream *stream = opaque;

	/* The next writer gets SIGPIPE. */
	close(stream->own_end);
	sem_post(&stream->ended);
}

static void *copy_output(void *opaque)
{
	struct stream *stream = opaque;
	char chunk[CHUNK_SIZE];
	ssize_t size;

	while (!stream->reader_gone && (size = read(stream->own_end, chunk, sizeof(chunk))) > 0)
		message_send(stream->host, stream->type, chunk, size);
	end_output(stream);
	return NULL;
}

struct last_send {
	int64_t time_us;
	unsigned int input_chunks;
};

static int64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/*
 * After small writes in quick succession, lets the next ones gather, since a message costs more
 * than they do. Not if they answer input, as in a dialogue, which would wait for each.
 */
static void gather_output(const struct stream *stream, ssize_t sent, struct last_send *last)
{
	const unsigned int input_chunks = stream->input->chunks;

	if (sent < SMALL_OUTPUT && input_chunks == last->input_chunks &&
	    now_us() - last->time_us < GATHER_US)
		usleep(GATHER_US);
	*last = (struct last_send){ now_us(), input_chunks };
}

/*
 * Copies from a pipe to a port. The pages go through a second pipe, which tells their size and
 * keeps the command's unlocked while the port is full.
 */
static void *splice_output(void *opaque)
{
	struct stream *stream = opaque;
	struct last_send last = { 0 };
	int held[2];
	ssize_t size;

	require(pipe(held) == 0, "make a pipe");
	fcntl(held[0], F_SETPIPE_SZ, MESSAGE_MAX_SIZE);
	while (!stream->reader_gone &&
	       (size = splice(stream->own_end, NULL, held[1], NULL, MESSAGE_MAX_SIZE, 0)) > 0) {
		require(message_splice(stream->host, stream->type, held[0], size),
			"send the command's output");
		/* With a larger pipe, a command that fills it is switched out less. */
		if (size == DEFAULT_PIPE_SIZE)
			fcntl(stream->own_end, F_SETPIPE_SZ, MESSAGE_MAX_SIZE);
		gather_output(stream, size, &last);
	}
	end_output(stream);
	return NULL;
}

static void make_terminal(struct streams *streams, const struct exec_settings *settings)
{
	require(openpty(&streams->master, &streams->slave, NULL, &settings->terminal_modes,
			&settings->window) == 0,
		"make a terminal");
}

static void make_stream(struct streams *streams, const struct job *job, int number)
{
	const struct exec_settings *settings = &job->settings;
	struct stream *stream = &streams->standard[number];
	const bool is_input = number == STDIN_FILENO;
	int ends[2];

	stream->own_end = -1;
	stream->input = &streams->standard[STDIN_FILENO];
	sem_init(&stream->ended, 0, 0);
	stream->type = number == STDOUT_FILENO ? MESSAGE_STDOUT : MESSAGE_STDERR;
	stream->copy = is_input ? copy_input : copy_output;
	switch (settings->streams[number]) {
	case STREAM_NULL:
		stream->commands_end = open("/dev/null", O_RDWR);
		return;
	case STREAM_AS_STDOUT:
		stream->commands_end = dup(streams->standard[STDOUT_FILENO].commands_end);
		return;
	case STREAM_ON_DEMAND:
		stream->commands_end = stream_file_open_input();
		return;
	case STREAM_FILE:
		stream->sink = (struct stream_sink){ send_output, end_output, stream };
		stream->commands_end = stream_file_open_output(&stream->sink);
		stream->is_open = true;
		return;
	case STREAM_PIPE:
		require(pipe(ends) == 0, "make a pipe");
		stream->commands_end = ends[!is_input];
		stream->own_end = ends[is_input];
		if (!is_input && !job->is_measured)
			stream->copy = splice_output;
		break;
	case STREAM_TERMINAL:
		if (streams->master < 0)
			make_terminal(streams, settings);
		stream->commands_end = dup(streams->slave);
		stream->own_end = dup(streams->master);
		break;
	}
	/* So that the command can open it again, as /dev/stdout. */
	require(fchown(stream->commands_end, settings->uid, settings->gid) == 0,
		"give the command its streams");
}

struct streams *streams_new(const struct job *job, int host)
{
	struct streams *streams = calloc(1, sizeof(*streams));

	require(streams, "make the command's streams");
	streams->master = streams->slave = -1;
	for (int number = 0; number < STANDARD_STREAMS; number++) {
		streams->standard[number].host = host;
		make_stream(streams, job, number);
	}
	return streams;
}

void streams_adopt(const struct streams *streams)
{
	if (streams->slave >= 0)
		ioctl(streams->slave, TIOCSCTTY, 0);
	for (int number = 0; number < STANDARD_STREAMS; number++)
		dup2(streams->standard[number].commands_end, number);
	closefrom(STANDARD_STREAMS);
}

void streams_start(struct streams *streams)
{
	signal(SIGPIPE, SIG_IGN);
	close(streams->slave);
	for (int number = 0; number < STANDARD_STREAMS; number++) {
		struct stream *stream = &streams->standard[number];

		close(stream->commands_end);
		if (stream->own_end < 0)
			continue;
		start_thread(stream->copy, stream);
		stream->is_open = true;
	}
}

void streams_resize(const struct streams *streams, const struct winsize *window)
{
	ioctl(streams->master, TIOCSWINSZ, window);
}

void streams_reader_gone(struct streams *streams, int number)
{
	streams->standard[number].reader_gone = true;
}

void streams_linger(struct streams *streams, int seconds)
{
	struct timespec deadline;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += seconds;
	for (int number = STDOUT_FILENO; number < STANDARD_STREAMS; number++) {
		struct stream *stream = &streams->standard[number];

		if (stream->is_open &&
		    sem_clockwait(&stream->ended, CLOCK_MONOTONIC, &deadline) == 0)
			stream->is_open = false;
	}
}

void streams_finish(struct streams *streams)
{
	for (int number = STDOUT_FILENO; number < STANDARD_STREAMS; number++)
		while (streams->standard[number].is_open &&
		       sem_wait(&streams->standard[number].ended) != 0)
			continue;
}
