/* SPDX-License-Identifier: MIT */
/* pmuvm's end of a launcher. */
#include "devices/disk/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "devices/disk/launcher_protocol.h"

#define NO_STATUS (-1) /* the launcher itself has gone */

struct disk_launcher {
	const struct disk *disk;
	GPid pid;
	int socket;
	int messages; /* a pipe, which never holds its writers up */
	int status;
};

static bool spawn(struct disk_launcher *launcher, const char *const *argv, int socket, int messages,
		  GError **error)
{
	const struct disk *disk = launcher->disk;
	g_autofree int *files = g_new(int, disk->file_count);
	g_autofree int *places = g_new(int, disk->file_count);
	g_autoptr(GError) cause = NULL;

	for (uint32_t i = 0; i < disk->file_count; i++) {
		files[i] = disk->files[i].fd;
		places[i] = DISK_LAUNCHER_FIRST_FD + (int)i;
	}
	return g_spawn_async_with_pipes_and_fds(
		       NULL, argv, NULL,
		       G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_DO_NOT_REAP_CHILD |
			       G_SPAWN_STDOUT_TO_DEV_NULL,
		       NULL, NULL, socket, -1, messages, files, places, disk->file_count,
		       &launcher->pid, NULL, NULL, NULL, &cause) ||
	       disk_fail(error,
			 "cannot start a process for the disk %s (%s); raise ulimit -u or -n",
			 disk->files->path, cause->message);
}

struct disk_launcher *disk_launcher_new(const struct disk *disk, const char *image, GError **error)
{
	g_autofree char *qemu_nbd = g_find_program_in_path("qemu-nbd");
	g_autofree char *qemu_img = g_find_program_in_path("qemu-img");
	const bool ends_raw = disk->files[disk->file_count - 1].format != DISK_FORMAT_QCOW2;
	g_autofree char *qcow2_files = g_strdup_printf("%u", disk->file_count - ends_raw);
	const char *const argv[] = { "/proc/self/exe",
				     DISK_LAUNCHER_NAME,
				     qemu_nbd,
				     qemu_img,
				     disk->read_only ? "--read-only" : "--discard=unmap",
				     image,
				     qcow2_files,
				     NULL };
	int sockets[2] = { -1, -1 };
	int messages[2] = { -1, -1 };

	if (!qemu_nbd || !qemu_img) {
		(void)disk_fail(
			error,
			"the qcow2 disk %s needs qemu-nbd and qemu-img; install them (Debian: qemu-utils)",
			disk->files->path);
		return NULL;
	}

	struct disk_launcher *launcher = g_new0(struct disk_launcher, 1);

	launcher->disk = disk;

	const bool started =
		socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0 &&
				pipe2(messages, O_CLOEXEC | O_NONBLOCK) == 0 ?
			spawn(launcher, argv, sockets[1], messages[1], error) :
			disk_fail(error, "cannot open the disk %s (%s); raise ulimit -n",
				  disk->files->path, g_strerror(errno));

	launcher->socket = sockets[0];
	launcher->messages = messages[0];
	close(sockets[1]);
	close(messages[1]);
	if (!started)
		g_clear_pointer(&launcher, disk_launcher_free);
	return launcher;
}

void disk_launcher_free(struct disk_launcher *launcher)
{
	close(launcher->socket);
	if (launcher->pid)
		TEMP_FAILURE_RETRY(waitpid(launcher->pid, NULL, 0));
	close(launcher->messages);
	g_free(launcher);
}

/* Gives the descriptor that came with the answer, or -1. */
static int ask(struct disk_launcher *launcher, enum launcher_command command, uint64_t size)
{
	const struct launcher_request request = { command, size };
	union launcher_rights rights;
	struct msghdr answer = {
		.msg_iov = &(struct iovec){ &launcher->status, sizeof(launcher->status) },
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = sizeof(rights),
	};
	int fd = -1;

	if (TEMP_FAILURE_RETRY(send(launcher->socket, &request, sizeof(request), MSG_NOSIGNAL)) <
		    0 ||
	    TEMP_FAILURE_RETRY(recvmsg(launcher->socket, &answer, MSG_CMSG_CLOEXEC)) <= 0)
		launcher->status = NO_STATUS;
	else if (answer.msg_controllen)
		memcpy(&fd, CMSG_DATA(&rights.header), sizeof(fd));
	return fd;
}

int disk_launcher_serve(struct disk_launcher *launcher)
{
	return ask(launcher, LAUNCHER_SERVE, 0);
}

void disk_launcher_stop(struct disk_launcher *launcher)
{
	ask(launcher, LAUNCHER_STOP, 0);
}

bool disk_launcher_grow(struct disk_launcher *launcher, uint64_t size)
{
	ask(launcher, LAUNCHER_GROW, size);
	return !launcher->status;
}

/* The programs know the files by their descriptors, and the image by all of those. */
static char *with_paths(const struct disk *disk, const char *said)
{
	g_autoptr(GRegex) image = g_regex_new("json:{.*}", 0, 0, NULL);
	g_autofree char *shorter =
		g_regex_replace_literal(image, said, -1, 0, disk->files->path, 0, NULL);
	GString *text = g_string_new(shorter);

	for (uint32_t i = disk->file_count; i--;) {
		g_autofree char *name =
			g_strdup_printf("/proc/self/fd/%u", DISK_LAUNCHER_FIRST_FD + i);

		g_string_replace(text, name, disk->files[i].path, 0);
	}
	return g_strdelimit(g_strstrip(g_string_free(text, FALSE)), "\n", ' ');
}

char *disk_launcher_explain(struct disk_launcher *launcher)
{
	char bytes[65536];
	const ssize_t length = read(launcher->messages, bytes, sizeof(bytes));

	if (length > 0) {
		g_autofree char *said = g_utf8_make_valid(bytes, length);

		return with_paths(launcher->disk, said);
	}
	if (launcher->status == NO_STATUS)
		return g_strdup(DISK_LAUNCHER_NAME " was killed");
	return WIFSIGNALED(launcher->status) ?
		       g_strdup_printf("signal %d", WTERMSIG(launcher->status)) :
		       g_strdup_printf("exit status %d", WEXITSTATUS(launcher->status));
}
