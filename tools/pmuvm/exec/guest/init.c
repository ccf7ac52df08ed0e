/* SPDX-License-Identifier: MIT */
/* The first process of a `pmuvm exec` guest: runs the host's command, and reports. */
#include "tools/pmuvm/exec/guest/init.h"

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/reboot.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long a process that outlives the command, such as a `tee`, may go on writing. */
#define LINGER_SECONDS 1

struct session {
	int host;
	int log;
	struct layers layers;
	struct message message;
	struct job job;
	struct streams *streams;
	pid_t command;
};

void require(bool ok, const char *format, ...)
{
	const char *cause = strerror(errno);
	va_list arguments;

	if (ok)
		return;
	va_start(arguments, format);
	fputs("init: cannot ", stderr);
	vfprintf(stderr, format, arguments);
	fprintf(stderr, ": %s\n", cause);
	va_end(arguments);
	tcdrain(STDERR_FILENO);
	reboot(RB_POWER_OFF);
	_exit(EXIT_FAILURE);
}

void start_thread(void *(*run)(void *), void *opaque)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, run, opaque);
	require(!errno, "start a thread");
}

static void *copy_of(const struct message *message)
{
	void *copy = malloc(message->size + 1);

	require(copy, "hold the command");
	return memcpy(copy, message->text, message->size + 1);
}

static void append(char ***list, size_t *length, char *text)
{
	char **longer = reallocarray(*list, *length + 2, sizeof(*longer));

	require(longer, "hold the command");
	longer[(*length)++] = text;
	longer[*length] = NULL;
	*list = longer;
}

static void receive(struct session *session)
{
	require(message_receive(session->host, &session->message), "hear the host");
}

/* The host may take a snapshot here, for other commands too, so its files must wait. */
static void await_job(struct session *session)
{
	const struct message *message = &session->message;

	message_send(session->host, MESSAGE_READY, NULL, 0);
	for (receive(session); message->type == MESSAGE_PREPARE_SHARE; receive(session))
		mount_share_aside(&message->share);
	if (message->type != MESSAGE_PREPARE)
		return;
	system_prepare();
	stream_file_prepare_output();
	message_send(session->host, MESSAGE_READY, NULL, 0);
	receive(session);
}

/* Starts from the message in hand, and mounts the shares as they come. */
static void receive_job(struct session *session)
{
	const struct message *message = &session->message;
	struct job *job = &session->job;
	size_t arguments = 0;
	size_t variables = 0;

	for (; message->type != MESSAGE_START; receive(session)) {
		if (message->type == MESSAGE_HIDE) {
			unlink(message->text);
		} else if (message->type == MESSAGE_SHARE) {
			mount_share(&message->share);
		} else if (message->type == MESSAGE_ARGUMENT) {
			append(&job->arguments, &arguments, copy_of(message));
		} else if (message->type == MESSAGE_VARIABLE) {
			append(&job->variables, &variables, copy_of(message));
		} else if (message->type == MESSAGE_FOLDER) {
			job->folder = copy_of(message);
		} else if (message->type == MESSAGE_GROUPS) {
			job->groups = copy_of(message);
			job->group_count = message->size / sizeof(gid_t);
		}
	}
	job->settings = message->settings;
}

/* What a key sends reaches the whole job, as on a terminal; any other signal only the command. */
static void signal_command(pid_t command, int number)
{
	const bool to_group = number == SIGINT || number == SIGQUIT;

	if (!to_group || kill(-command, number) != 0)
		kill(command, number);
}

static void *obey_host(void *opaque)
{
	struct session *session = opaque;
	const struct message *message = &session->message;

	for (;;) {
		receive(session);
		if (message->type == MESSAGE_SIGNAL)
			signal_command(session->command, message->number);
		else if (message->type == MESSAGE_RESIZE)
			streams_resize(session->streams, &message->window);
		else if (message->type == MESSAGE_READER_GONE)
			streams_reader_gone(session->streams, message->number);
	}
	return NULL;
}

static void end_other_processes(void)
{
	kill(-1, SIGKILL);
	while (wait(NULL) > 0)
		continue;
}

/* All that no job changes. It looks at none of the host's files, but for a measured guest's
 * parents. */
static void set_up(struct session *session)
{
	session->log = system_open_log();
	session->layers = mount_host_root(session->job.is_measured);
	system_open_perf();
	network_start_loopback();
}

/* Returns with the job's first message in hand. */
static void connect_to_host(struct session *session)
{
	session->job.is_measured = is_measured();
	if (session->job.is_measured) {
		measured_connect();
		receive(session);
		set_up(session);
		return;
	}
	session->host = system_open_port(EXEC_MESSAGE_PORT);
	set_up(session);
	await_job(session);
}

static void note_kernel(struct exec_outcome *outcome)
{
	struct utsname system;

	if (uname(&system) == 0)
		snprintf(outcome->kernel_release, sizeof(outcome->kernel_release), "%s",
			 system.release);
}

int main(void)
{
	static struct session session;
	static struct exec_outcome outcome;

	/* The build leaves this program where root could start it on the host. */
	if (getpid() != 1)
		errx(EXIT_FAILURE, "this powers off, so it runs only as a guest's init");
	mount_kernel_folders();
	system_start_drivers();
	connect_to_host(&session);

	const bool measured = session.job.is_measured;

	receive_job(&session);
	system_configure(&session.job.settings);
	if (session.job.settings.has_user_network)
		network_join();

	session.streams = streams_new(&session.job, session.host);
	if (measured)
		measured_fix_seed();
	else
		message_send(session.host, MESSAGE_STARTED, NULL, 0);
	session.command = command_start(&session.job, session.streams);
	streams_start(session.streams);
	/* A measured guest stands still while it waits for a message. */
	if (!measured)
		start_thread(obey_host, &session);

	command_wait(session.command, &outcome);
	streams_linger(session.streams, LINGER_SECONDS);
	if (measured)
		measured_call(SOFT_CALL_STOP, NULL, 0);
	end_other_processes();
	streams_finish(session.streams);
	sync();
	written_collect(&session.job, session.layers, session.host, &outcome.discards);
	outcome.troubles = system_troubles(session.log);
	note_kernel(&outcome);
	message_send(session.host, MESSAGE_ENDED, &outcome, sizeof(outcome));
	/* Until the host stops the machine. */
	if (measured)
		receive(&session);
	for (;;)
		pause();
}
