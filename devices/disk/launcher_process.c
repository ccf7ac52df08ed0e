/* SPDX-License-Identifier: MIT */
/* The launcher's own process. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "devices/disk/launcher.h"
#include "devices/disk/launcher_protocol.h"
#include "devices/disk/qcow2_header.h"

#define ACTIVATION_FD 3 /* where systemd would pass a listening socket */
#define EXIT_NOT_RUN  127

static G_NORETURN void give_up(const char *action)
{
	fprintf(stderr, "cannot %s: %s\n", action, g_strerror(errno));
	_exit(EXIT_NOT_RUN);
}

static pid_t start(const char *const *argv, int listener)
{
	const pid_t parent = getpid();
	const pid_t child = fork();
	char number[16];

	if (child < 0)
		give_up("start a process");
	if (child)
		return child;
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent ||
	    dup2(STDOUT_FILENO, STDIN_FILENO) < 0)
		give_up("prepare a process");
	if (listener >= 0) {
		snprintf(number, sizeof(number), "%d", getpid());
		setenv("LISTEN_PID", number, true);
		setenv("LISTEN_FDS", "1", true);
		if (dup2(listener, ACTIVATION_FD) < 0 || fcntl(ACTIVATION_FD, F_SETFD, 0) < 0)
			give_up("pass a socket on");
	}
	execv(argv[0], (char *const *)argv);
	give_up(argv[0]);
}

static int wait_for(pid_t child)
{
	int status = 0;

	TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	return status;
}

/*
 * qemu-nbd takes only a listening socket. This one has room for one connection, which is ours or
 * else we give up, and is then shut. So nobody else can reach the disk, and no file is needed.
 */
static int listen_for_one(int *connection)
{
	const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t size = sizeof(address);

	*connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (listener < 0 || *connection < 0 ||
	    bind(listener, (struct sockaddr *)&address, sizeof(address.sun_family)) < 0 ||
	    getsockname(listener, (struct sockaddr *)&address, &size) < 0 ||
	    listen(listener, 0) < 0 ||
	    connect(*connection, (struct sockaddr *)&address, size) < 0 ||
	    shutdown(listener, SHUT_RD) < 0)
		give_up("make a socket");
	return listener;
}

static pid_t serve(char **arguments, int *connection)
{
	const char *const argv[] = { arguments[LAUNCHER_QEMU_NBD], arguments[LAUNCHER_ACCESS],
				     arguments[LAUNCHER_IMAGE], NULL };
	const int listener = listen_for_one(connection);
	const pid_t server = start(argv, listener);

	close(listener);
	return server;
}

/* Without --shrink, qemu-img refuses to cut anything off. */
static int grow(char **arguments, uint64_t size)
{
	g_autofree char *bytes = g_strdup_printf("%" G_GUINT64_FORMAT, size);
	const char *const argv[] = { arguments[LAUNCHER_QEMU_IMG], "resize", "-q",
				     arguments[LAUNCHER_IMAGE],	   bytes,    NULL };

	return wait_for(start(argv, -1));
}

static void answer(int status, int connection)
{
	union launcher_rights rights = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)),
						     .cmsg_level = SOL_SOCKET,
						     .cmsg_type = SCM_RIGHTS } };
	const struct msghdr message = {
		.msg_iov = &(struct iovec){ &status, sizeof(status) },
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = connection < 0 ? 0 : sizeof(rights),
	};

	memcpy(CMSG_DATA(&rights.header), &connection, sizeof(connection));
	sendmsg(STDIN_FILENO, &message, MSG_NOSIGNAL);
	if (connection >= 0)
		close(connection);
}

/* No option keeps QEMU from opening a data file, and pmuvm's own check is within a guest's reach.
 */
static void check_headers(const char *count)
{
	for (long i = 0; i < strtol(count, NULL, 10); i++) {
		const struct disk_file file = { .path = (char *)"",
						.fd = DISK_LAUNCHER_FIRST_FD + (int)i };
		struct qcow2_header header;

		if (!qcow2_read_header(&file, &header, NULL)) {
			errno = EPERM;
			give_up("accept a qcow2 header that has changed");
		}
	}
}

/* It writes out its tables first, even if somebody has stopped it. */
static int end_server(pid_t server)
{
	kill(server, SIGTERM);
	kill(server, SIGCONT);
	return wait_for(server);
}

void disk_launcher_main(int argc, char **argv)
{
	struct launcher_request request;
	sigset_t none;
	pid_t server = 0;
	int status = 0;

	/* The terminal's signals are for pmuvm, which must still be able to flush the disk. */
	setsid();
	prctl(PR_SET_NAME, DISK_LAUNCHER_NAME);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	signal(SIGXFSZ, SIG_IGN);
	while (argc == LAUNCHER_ARGUMENTS &&
	       recv(STDIN_FILENO, &request, sizeof(request), 0) == sizeof(request)) {
		int connection = -1;

		if (server)
			status = end_server(server);
		if (request.command != LAUNCHER_STOP)
			check_headers(argv[LAUNCHER_QCOW2_FILES]);
		server = request.command == LAUNCHER_SERVE ? serve(argv, &connection) : 0;
		if (request.command == LAUNCHER_GROW)
			status = grow(argv, request.size);
		answer(status, connection);
	}
	if (server)
		end_server(server);
	_exit(0);
}
