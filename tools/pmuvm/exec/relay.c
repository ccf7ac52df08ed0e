/* SPDX-License-Identifier: MIT */
/*
 * One thread takes the guest's messages, and may wait long for whoever reads the output. Another
 * watches signals and the guest's console, which must not wait for that.
 */
#include "tools/pmuvm/exec/relay.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "vmm/attach.h"
#include "vmm/terminal.h"

#define LOG_KEPT_BYTES (8 * KIB)
#define LOG_KEPT_LINES 80

struct relay {
	struct job *job;
	int guest;
	int guests_end; /* -1 if a port has it */
	void (*announce_output)(void *opaque);
	void *opaque;
	int jit_copier;
	GMutex machine_lock;
	struct machine *machine; /* or NULL */

	GThread *listener;
	bool resumed;
	struct message message;
	bool reader_gone[STANDARD_STREAMS];
	atomic_bool started, ended;
	struct exec_outcome outcome;
	atomic_int output_errno;

	GThread *watcher;
	int signals;
	int64_t first_sigterm; /* when, or 0 */
	int console[2];
	bool verbose;
	GString *log;
};

/* A signal that the caller ignores, as nohup does, stays ignored. */
static sigset_t relayed_signals(void)
{
	static const int numbers[] = {
		SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH
	};
	struct sigaction action;
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&set, numbers[i]);
	return set;
}

static void attach_port(GPtrArray *attachments, const char *name, int in, int out)
{
	struct attachment *port = attachments_add(attachments, ATTACH_PORT);

	port->name = g_strdup(name);
	port->in = in;
	port->out = out;
}

struct relay *relay_new(struct job *job, struct machine_config *config, int jit_copier,
			bool verbose, GError **error)
{
	struct relay *relay = g_new0(struct relay, 1);
	const sigset_t signals = relayed_signals();
	int ends[2];

	/* After take_signal(), a handler may get a signal between the poll and the read. */
	relay->signals = signalfd(-1, &signals, SFD_NONBLOCK);
	if (relay->signals < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0 ||
	    pipe(relay->console) != 0) {
		(void)fail(error, "cannot connect to the guest (%s); see `ulimit -n`",
			   g_strerror(errno));
		g_free(relay);
		return NULL;
	}
	g_mutex_init(&relay->machine_lock);
	relay->job = job;
	relay->jit_copier = jit_copier;
	relay->guest = ends[0];
	relay->verbose = verbose;
	relay->log = g_string_new(NULL);
	relay->guests_end = job->is_fixed ? ends[1] : -1;
	if (!job->is_fixed) {
		attach_port(config->attachments, EXEC_MESSAGE_PORT, ends[1], dup(ends[1]));
		/* It is read only if the guest opens the port. */
		attach_port(config->attachments, EXEC_INPUT_PORT, dup(STDIN_FILENO), -1);
	}
	config->console_in = -1;
	config->console_out = relay->console[1];
	return relay;
}

static void take_terminal(void)
{
	struct termios modes;

	if (!terminal_make_raw(STDIN_FILENO) || tcgetattr(STDIN_FILENO, &modes) != 0)
		return;
	/* The guest's terminal puts in the carriage returns, if the command wants them. */
	modes.c_oflag &= ~(tcflag_t)OPOST;
	tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

static void write_output(struct relay *relay, int fd)
{
	if (relay->announce_output)
		relay->announce_output(relay->opaque);
	if (relay->reader_gone[fd] || write_fully(fd, relay->message.text, relay->message.size))
		return;
	if (errno != EPIPE)
		relay->output_errno = errno;
	relay->reader_gone[fd] = true;
	if (!relay->job->is_fixed)
		message_send(relay->guest, MESSAGE_READER_GONE, &fd, sizeof(fd));
}

void relay_set_machine(struct relay *relay, struct machine *machine)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&relay->machine_lock);

	relay->machine = machine;
}

/* The guest has synced its files, so its kernel's own shutdown would only take time. */
static void power_off(struct relay *relay)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&relay->machine_lock);

	if (relay->machine)
		machine_stop(relay->machine, STOP_POWER_OFF, 0);
	/* A measured guest is in a call that waits for this stream. */
	if (relay->job->is_fixed)
		shutdown(relay->guest, SHUT_WR);
}

static gpointer listen_to_guest(gpointer opaque)
{
	struct relay *relay = opaque;
	const struct message *message = &relay->message;

	if (relay->resumed)
		job_send(relay->job, relay->guest);
	while (!relay->ended && message_receive(relay->guest, &relay->message)) {
		if (message->type == MESSAGE_READY) {
			job_send(relay->job, relay->guest);
		} else if (message->type == MESSAGE_STARTED && !relay->started) {
			/* Until now, Ctrl-C was for pmuvm. */
			if (job_is_interactive(relay->job))
				take_terminal();
			relay->started = true;
		} else if (message->type == MESSAGE_STDOUT) {
			write_output(relay, STDOUT_FILENO);
		} else if (message->type == MESSAGE_STDERR) {
			write_output(relay, STDERR_FILENO);
		} else if (message->type >= MESSAGE_JIT_FILE && message->type <= MESSAGE_JIT_END) {
			message_send(relay->jit_copier, message->type, message->text,
				     message->size);
		} else if (message->type == MESSAGE_ENDED) {
			relay->outcome = message->outcome;
			relay->ended = true;
			power_off(relay);
		}
	}
	return NULL;
}

/* Lets the signal do to pmuvm what it does to `pmuvm run`. */
static void take_signal(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
}

/* Notes a SIGTERM. timeout(1) sends two at once, which is no second request. */
static bool insists(struct relay *relay)
{
	const int64_t now = g_get_monotonic_time();

	relay->first_sigterm = relay->first_sigterm ?: now;
	return now - relay->first_sigterm > G_USEC_PER_SEC;
}

static void relay_signal(struct relay *relay)
{
	struct signalfd_siginfo info;
	struct winsize window;

	if (read(relay->signals, &info, sizeof(info)) != sizeof(info))
		return;

	const int number = (int)info.ssi_signo;

	if (number == SIGWINCH) {
		if (relay->started && ioctl(relay->job->terminal, TIOCGWINSZ, &window) == 0)
			message_send(relay->guest, MESSAGE_RESIZE, &window, sizeof(window));
	} else if (!relay->started || (number == SIGTERM && insists(relay))) {
		take_signal(number);
	} else {
		message_send(relay->guest, MESSAGE_SIGNAL, &number, sizeof(number));
	}
}

static bool read_console(struct relay *relay)
{
	char text[PIPE_BUF];
	const ssize_t size = read(relay->console[0], text, sizeof(text));

	if (size <= 0)
		return false;
	if (relay->verbose)
		write_fully(STDERR_FILENO, text, size);
	/* The guest's text must not drive the user's terminal unasked. */
	for (ssize_t i = 0; i < size; i++)
		if (g_ascii_isprint(text[i]) || text[i] == '\n')
			g_string_append_c(relay->log, text[i]);
	if (relay->log->len > LOG_KEPT_BYTES)
		g_string_erase(relay->log, 0, (gssize)(relay->log->len - LOG_KEPT_BYTES));
	return true;
}

static gpointer watch(gpointer opaque)
{
	struct relay *relay = opaque;
	struct pollfd sources[] = { { .fd = relay->signals, .events = POLLIN },
				    { .fd = relay->console[0], .events = POLLIN } };

	for (;;) {
		if (poll(sources, G_N_ELEMENTS(sources), -1) < 0)
			continue;
		if (sources[0].revents)
			relay_signal(relay);
		if (sources[1].revents && !read_console(relay))
			return NULL;
	}
}

int relay_messages(const struct relay *relay)
{
	return relay->guest;
}

int relay_guests_end(const struct relay *relay)
{
	return relay->guests_end;
}

void relay_announce_output(struct relay *relay, void (*announce)(void *opaque), void *opaque)
{
	relay->announce_output = announce;
	relay->opaque = opaque;
}

void relay_start(void *opaque)
{
	struct relay *relay = opaque;

	relay->listener = g_thread_new("exec-messages", listen_to_guest, relay);
	relay->watcher = g_thread_new("exec-signals", watch, relay);
}

void relay_prepare(struct relay *relay, bool ready)
{
	const sigset_t signals = relayed_signals();

	relay->resumed = ready;
	signal(SIGPIPE, SIG_IGN);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

static char *last_lines(const GString *text)
{
	const char *start = text->str + text->len;

	for (uint32_t lines = 0; start > text->str; start--)
		if (start[-1] == '\n' && ++lines > LOG_KEPT_LINES)
			break;
	return g_strchomp(g_strdup(start));
}

struct relay_report relay_finish(struct relay *relay, bool patient)
{
	/* What was sent can still be read, and nothing waits to send any more. */
	shutdown(relay->guest, SHUT_RDWR);
	if (patient && relay->listener)
		g_thread_join(relay->listener);
	close(relay->console[1]);
	if (relay->watcher)
		g_thread_join(relay->watcher);
	terminal_restore();

	struct relay_report report = {
		.ended = relay->ended,
		.output_errno = relay->output_errno,
		.log = last_lines(relay->log),
	};

	if (report.ended)
		report.outcome = relay->outcome;
	g_string_free(relay->log, TRUE);
	close(relay->console[0]);
	close(relay->signals);
	if (relay->guests_end >= 0)
		close(relay->guests_end);
	if (patient) {
		close(relay->guest);
		g_mutex_clear(&relay->machine_lock);
		g_free(relay);
	}
	return report;
}
