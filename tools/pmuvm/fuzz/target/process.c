/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/fuzz/target/process.h"

#include <glib/gstdio.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PLACEHOLDER    "{}"
#define PLAIN_IN_SHELL G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-+"
#define MAX_LINE       1024
#define LAST_LINES     4
#define POLL_MS	       20
#define EXIT_POLL_US   1000
#define GRACE_SECONDS  0.5 /* from SIGTERM to SIGKILL */

static volatile sig_atomic_t stop_signal;

int target_stop_signal(void)
{
	return stop_signal;
}

static void note_signal(int number)
{
	stop_signal = number;
}

static void catch_signals(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE };

	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		if (signal(numbers[i], note_signal) == SIG_IGN)
			signal(numbers[i], SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
}

/* The command */

static bool check_word(const char *word, const char *kernel, GError **error)
{
	static const char *const operators[] = { "|",	       "||",   "&",	     "&&",
						 ";",	       "<",    ">",	     ">>",
						 "2>",	       "2>&1", ">/dev/null", "2>/dev/null",
						 "</dev/null", NULL };

	if (g_strv_contains(operators, word))
		return fail_usage(
			error,
			"--target is not given to a shell, so '%s' would be an argument; write sh -c '... \"$1\"' sh {}",
			word);
	/* Such a word is likely to be a script. */
	if (strstr(word, PLACEHOLDER) && strpbrk(word, " \t\n") &&
	    kernel[strspn(kernel, PLAIN_IN_SHELL)])
		return fail_usage(
			error,
			"--target has {} inside '%s', where a shell would misread the path %s; write sh -c '... \"$1\"' sh {}",
			word, kernel);
	return true;
}

bool target_command_open(struct target_command *command, const char *text, GError **error)
{
	g_autoptr(GError) cause = NULL;
	bool has_placeholder = false;

	*command = (struct target_command){ 0 };
	if (!g_shell_parse_argv(text, NULL, &command->words, &cause))
		return fail_usage(
			error, "cannot read --target (%s); give a command with {} for the kernel",
			cause->message);
	catch_signals();
	command->folder = g_dir_make_tmp("pmuvm-fuzz-XXXXXX", &cause);
	if (!command->folder)
		return fail(error, "%s; set TMPDIR to a folder that you can write to",
			    cause->message);

	g_autofree char *absolute = g_canonicalize_filename(command->folder, NULL);

	command->kernel = g_build_filename(absolute, "kernel", NULL);
	for (char **word = command->words; *word; word++) {
		if (!check_word(*word, command->kernel, error))
			return false;

		GString *filled = g_string_new(*word);

		has_placeholder |= g_string_replace(filled, PLACEHOLDER, command->kernel, 0) > 0;
		g_free(*word);
		*word = g_string_free(filled, false);
	}
	/* Whatever the command leaves behind becomes a child of this process, and can be ended. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	return has_placeholder ||
	       fail_usage(error, "--target has no {}; put one where the kernel's path goes");
}

void target_command_close(struct target_command *command)
{
	g_autoptr(GDir) folder = command->folder ? g_dir_open(command->folder, 0, NULL) : NULL;

	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		g_autofree char *path = g_build_filename(command->folder, name, NULL);

		g_remove(path);
	}
	if (folder)
		g_rmdir(command->folder);
	g_strfreev(command->words);
	g_free(command->folder);
	g_free(command->kernel);
}

/* Its output */

struct reader {
	struct pollfd streams[2];
	struct line {
		char text[MAX_LINE];
		size_t length;
	} lines[2];
	line_handler *handler;
	void *context;
	GTimer *since_progress;
	double longest_gap;
	bool has_last_line;
	GQueue noise;
};

static void end_line(struct reader *reader, struct line *line)
{
	line->text[line->length] = '\0';
	line->length = 0;
	if (reader->has_last_line || !*g_strchomp(line->text))
		return;

	const enum line_kind kind = reader->handler(line->text, reader->context);

	if (kind == LINE_NOISE) {
		g_queue_push_tail(&reader->noise, g_utf8_make_valid(line->text, -1));
		if (reader->noise.length > LAST_LINES)
			g_free(g_queue_pop_head(&reader->noise));
		return;
	}
	reader->has_last_line = kind == LINE_LAST;
	reader->longest_gap =
		MAX(reader->longest_gap, g_timer_elapsed(reader->since_progress, NULL));
	g_timer_start(reader->since_progress);
}

static void read_stream(struct reader *reader, struct pollfd *stream, struct line *line)
{
	char bytes[1 << 16];
	const ssize_t size = read(stream->fd, bytes, sizeof(bytes));

	for (ssize_t i = 0; i < size; i++) {
		if (bytes[i] == '\n' || line->length == MAX_LINE - 1)
			end_line(reader, line);
		if (!g_ascii_iscntrl(bytes[i]))
			line->text[line->length++] = bytes[i];
	}
	if (size == 0) {
		end_line(reader, line);
		close(stream->fd);
		stream->fd = -1;
	}
}

/* Says whether anything came. */
static bool read_streams(struct reader *reader, int timeout_ms)
{
	if (poll(reader->streams, G_N_ELEMENTS(reader->streams), timeout_ms) <= 0)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(reader->streams); i++)
		if (reader->streams[i].revents)
			read_stream(reader, &reader->streams[i], &reader->lines[i]);
	/* A UART writes a byte at a time, and waking for each would cost more than the target does.
	 */
	g_usleep(EXIT_POLL_US);
	return true;
}

static char *take_noise(struct reader *reader)
{
	GString *text = g_string_new(NULL);

	for (char *line; (line = g_queue_pop_head(&reader->noise)); g_free(line))
		g_string_append_printf(text, "%s%s", text->len ? "\n" : "", line);
	return g_string_free(text, false);
}

/* Its processes */

static void prepare_child(gpointer unused)
{
	setsid();
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* It is not reaped, so that its ID stays its group's. */
static bool has_ended(pid_t pid, bool *failed)
{
	siginfo_t info = { 0 };

	waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT);
	*failed = info.si_pid && (info.si_code != CLD_EXITED || info.si_status);
	return info.si_pid;
}

/* Those that left the group. Their own children are adopted in turn. */
static void end_adopted_children(void)
{
	for (bool found = true; found;) {
		g_autofree char *list = NULL;

		g_file_get_contents("/proc/thread-self/children", &list, NULL, NULL);
		found = false;
		for (char *at = list; at;) {
			const pid_t child = (pid_t)strtol(at, &at, 10);

			if (child <= 0)
				break;
			if (kill(child, SIGKILL) == 0)
				found |= waitpid(child, NULL, 0) > 0;
		}
	}
}

static int end_processes(struct reader *reader, pid_t leader)
{
	g_autoptr(GTimer) timer = g_timer_new();
	int status = 0;
	bool failed;

	reader->has_last_line = true;
	kill(-leader, SIGTERM);
	while (!has_ended(leader, &failed) && g_timer_elapsed(timer, NULL) < GRACE_SECONDS)
		read_streams(reader, 1);
	if (kill(-leader, SIGKILL) == 0 || has_ended(leader, &failed))
		waitpid(leader, &status, 0);
	end_adopted_children();
	return status;
}

/* A command that exits with 0 may have left the hypervisor running, with the same output. */
static void watch(struct reader *reader, pid_t leader, double timeout, struct process_end *end)
{
	for (;;) {
		bool failed;
		const bool ended = has_ended(leader, &failed);
		const bool got_output = read_streams(reader, POLL_MS);
		const bool is_closed = reader->streams[0].fd < 0 && reader->streams[1].fd < 0;
		const bool timed_out = g_timer_elapsed(reader->since_progress, NULL) > timeout;

		if (reader->has_last_line)
			end->reason = END_BY_HANDLER;
		else if (stop_signal)
			end->reason = END_BY_USER;
		else if ((ended && is_closed) || (failed && (!got_output || timed_out)))
			end->reason = END_BY_ITSELF;
		else if (timed_out)
			end->reason = END_BY_TIMEOUT;
		else
			continue;
		return;
	}
}

bool target_command_run(const struct target_command *command, GBytes *kernel, double timeout,
			line_handler *handler, void *context, struct process_end *end,
			GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autoptr(GTimer) timer = g_timer_new();
	struct reader reader = { .streams = { { .events = POLLIN }, { .events = POLLIN } },
				 .handler = handler,
				 .context = context,
				 .since_progress = timer };
	GPid leader;

	g_remove(command->kernel); /* GLib 2.74 would not truncate it */
	if (!g_file_set_contents_full(command->kernel, g_bytes_get_data(kernel, NULL),
				      (gssize)g_bytes_get_size(kernel), G_FILE_SET_CONTENTS_NONE,
				      0644, &cause))
		return fail(error, "%s; set TMPDIR to a folder with room", cause->message);
	if (!g_spawn_async_with_pipes(NULL, command->words, NULL,
				      G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
				      prepare_child, NULL, &leader, NULL, &reader.streams[0].fd,
				      &reader.streams[1].fd, &cause))
		return fail_usage(error, "cannot run the target (%s); check --target",
				  cause->message);
	watch(&reader, leader, timeout, end);
	for (size_t i = 0; i < G_N_ELEMENTS(reader.streams); i++)
		end_line(&reader, &reader.lines[i]);
	end->wait_status = end_processes(&reader, leader);
	end->longest_gap = reader.longest_gap;
	end->last_words = take_noise(&reader);
	for (size_t i = 0; i < G_N_ELEMENTS(reader.streams); i++)
		if (reader.streams[i].fd >= 0)
			close(reader.streams[i].fd);
	return true;
}
