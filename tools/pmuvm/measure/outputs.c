/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/measure/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/pmuvm/exec/protocol.h"
#include "vmm/files.h"

struct request {
	size_t index, size;
};

/* Such as a pipe or a terminal, which cannot be replaced. */
static bool is_stream(const char *path)
{
	struct stat file;

	return stat(path, &file) == 0 && !S_ISREG(file.st_mode);
}

/* A link stays a link. */
static char *final_path(const char *path)
{
	return realpath(path, NULL) ?: g_strdup(path);
}

static bool fail_to_write(const char *path, int cause, GError **error)
{
	return fail(error, "cannot write %s (%s); choose another place", path, g_strerror(cause));
}

bool outputs_add(struct outputs *outputs, const char *path, const char *role, GError **error)
{
	if (!path)
		return true;

	g_autofree char *target = final_path(path);
	g_autofree char *folder = g_path_get_dirname(target);

	if (!*path || g_file_test(path, G_FILE_TEST_IS_DIR))
		return fail_to_write(path, *path ? EISDIR : ENOENT, error);
	if ((access(path, W_OK) != 0 && errno != ENOENT) ||
	    (!is_stream(path) && access(folder, W_OK | X_OK) != 0))
		return fail_to_write(path, errno, error);
	outputs->paths = outputs->paths ?: g_ptr_array_new();
	g_ptr_array_add(outputs->paths, (gpointer)path);
	return files_claim(path, FILE_OUTPUT, role, error);
}

/* Returns an errno, or 0. */
static int write_file(const char *path, const char *text, size_t size)
{
	if (is_stream(path)) {
		const int fd = open(path, O_WRONLY | O_NOCTTY);

		return fd >= 0 && write_fully(fd, text, size) && close(fd) == 0 ? 0 : errno;
	}

	g_autofree char *target = final_path(path);
	g_autofree char *temporary = g_strconcat(target, ".XXXXXX", NULL);
	const int fd = g_mkstemp_full(temporary, O_WRONLY, DEFFILEMODE);

	if (fd < 0)
		return errno;
	if (write_fully(fd, text, size) && fsync(fd) == 0 && close(fd) == 0 &&
	    rename(temporary, target) == 0)
		return 0;

	const int cause = errno;

	unlink(temporary);
	return cause;
}

static bool receive(int socket, void *data, size_t size)
{
	return !size || recv(socket, data, size, MSG_WAITALL) == (ssize_t)size;
}

/* It ends with its parent, and takes no signal that would leave a temporary file. */
static void serve(const GPtrArray *paths, int socket)
{
	struct request request;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	while (receive(socket, &request, sizeof(request)) && request.index < paths->len) {
		g_autofree char *text = g_malloc(request.size);

		if (!receive(socket, text, request.size))
			return;

		const int cause = write_file(paths->pdata[request.index], text, request.size);

		write_fully(socket, &cause, sizeof(cause));
	}
}

bool outputs_start(struct outputs *outputs, GError **error)
{
	int ends[2];

	if (!outputs->paths)
		return true;

	const pid_t writer =
		socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;

	if (writer < 0)
		return fail(error,
			    "cannot start a process to write the result (%s); see `ulimit -a`",
			    g_strerror(errno));
	if (writer == 0) {
		close(ends[0]);
		serve(outputs->paths, ends[1]);
		_exit(EXIT_SUCCESS);
	}
	close(ends[1]);
	outputs->socket = ends[0];
	outputs->writer = writer;
	return true;
}

bool outputs_write(const struct outputs *outputs, const char *path, const char *text,
		   GError **error)
{
	guint index = 0;
	int cause = EPIPE;

	if (!path)
		return true;
	g_ptr_array_find(outputs->paths, path, &index);

	const struct request request = { index, strlen(text) };

	if (write_fully(outputs->socket, &request, sizeof(request)) &&
	    write_fully(outputs->socket, text, request.size))
		receive(outputs->socket, &cause, sizeof(cause));
	return !cause || fail_to_write(path, cause, error);
}

void outputs_clear(struct outputs *outputs)
{
	if (outputs->writer) {
		shutdown(outputs->socket, SHUT_RDWR);
		close(outputs->socket);
		waitpid(outputs->writer, NULL, 0);
	}
	g_clear_pointer(&outputs->paths, g_ptr_array_unref);
}
