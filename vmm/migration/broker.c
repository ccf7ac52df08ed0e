/* SPDX-License-Identifier: MIT */
#include "vmm/migration/broker.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "vmm/migration/address.h"
#include "vmm/migration/link.h"
#include "vmm/unix_socket.h"

/* A stray connection delays the real one by no more than this. */
#define GREETING_TIMEOUT_MS 3000

enum packet_kind {
	REQUEST_CONNECT,
	REQUEST_LISTEN,
	REQUEST_NO_LISTENING,
	REPLY_DONE,
	REPLY_FAILED,
};

/* A request ends the one before it. A reply has its request's number. */
struct packet {
	uint32_t kind, number;
	char text[1024]; /* a URI, or an error */
};

struct broker {
	int fd;
	pid_t pid;
	uint32_t requests;
	bool may_connect, may_listen;
};

static bool put_packet(int socket, enum packet_kind kind, uint32_t number, const char *text, int fd)
{
	struct packet packet = { kind, number, "" };

	g_strlcpy(packet.text, text, sizeof(packet.text));
	return unix_socket_send(socket, &packet, sizeof(packet), fd);
}

static bool get_packet(int socket, int cancel, struct packet *packet, int *fd)
{
	const bool is_whole =
		!wait_for_descriptor(socket, POLLIN, cancel, -1) &&
		unix_socket_receive(socket, packet, sizeof(*packet), fd) == sizeof(*packet);

	packet->text[sizeof(packet->text) - 1] = '\0';
	return is_whole;
}

/* Closes a socket whose other end does not answer. */
static int greet(int fd, int cancel, int timeout_ms, GError **error)
{
	struct link link;

	if (fd < 0)
		return -1;
	link_open(&link, fd, cancel);
	link.timeout_ms = timeout_ms;

	const bool greeted = link_greet(&link, error);

	link_close(&link);
	if (!greeted)
		close(fd);
	return greeted ? fd : -1;
}

static int await_source(const struct broker *broker, const struct packet *request, GError **error)
{
	const int listener = address_listen(request->text, error);
	const char *problem = NULL;
	int fd = -1;

	if (listener < 0)
		return -1;

	g_autofree char *uri = address_of_listener(request->text, listener);

	put_packet(broker->fd, REPLY_DONE, request->number, uri, -1);
	while (fd < 0 && !(problem = wait_for_descriptor(listener, POLLIN, broker->fd, -1)))
		fd = greet(accept4(listener, NULL, NULL, SOCK_CLOEXEC), broker->fd,
			   GREETING_TIMEOUT_MS, NULL);
	address_stop_listening(request->text, listener);
	if (problem)
		(void)fail(error, "no VM came to %s: %s", uri, problem);
	return fd;
}

static void serve_request(struct broker *broker, const struct packet *request)
{
	g_autoptr(GError) error = NULL;
	int fd = -1;

	if (request->kind == REQUEST_LISTEN && broker->may_listen)
		fd = await_source(broker, request, &error);
	else if (request->kind == REQUEST_CONNECT && broker->may_connect)
		fd = greet(address_connect(request->text, broker->fd, &error), broker->fd,
			   LINK_TIMEOUT_MS, &error);
	broker->may_listen &= request->kind == REQUEST_LISTEN && fd < 0;
	put_packet(broker->fd, fd < 0 ? REPLY_FAILED : REPLY_DONE, request->number,
		   error ? error->message : "this VM may not make that connection", fd);
	if (fd >= 0)
		close(fd);
}

/* It holds none of pmuvm's files, and ends when pmuvm does or has no more use for it. */
static _Noreturn void serve(struct broker *broker)
{
	struct packet request;
	int unwanted = -1;

	/* Sent to the whole process group, these must end pmuvm first, with their own status. */
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	broker->fd = dup2(broker->fd, STDIN_FILENO);
	closefrom(STDOUT_FILENO);
	while ((broker->may_connect || broker->may_listen) &&
	       get_packet(broker->fd, -1, &request, &unwanted))
		serve_request(broker, &request);
	_exit(0);
}

struct broker *broker_start(bool may_connect, bool may_listen, GError **error)
{
	struct broker broker = { .pid = -1, .may_connect = may_connect, .may_listen = may_listen };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0)
		broker.pid = fork();
	if (broker.pid < 0) {
		(void)fail(error, "cannot start a process (%s); raise `ulimit -u` and `ulimit -n`",
			   g_strerror(errno));
		return NULL;
	}
	broker.fd = ends[!broker.pid];
	close(ends[!!broker.pid]);
	if (!broker.pid)
		serve(&broker);
	return g_memdup2(&broker, sizeof(broker));
}

static void reap(struct broker *broker)
{
	if (broker->pid)
		TEMP_FAILURE_RETRY(waitpid(broker->pid, NULL, 0));
	broker->pid = 0;
}

void broker_end(struct broker *broker)
{
	shutdown(broker->fd, SHUT_RDWR);
	close(broker->fd);
	reap(broker);
	g_free(broker);
}

static bool await_reply(const struct broker *broker, int cancel, struct packet *reply, int *fd,
			GError **error)
{
	while (get_packet(broker->fd, cancel, reply, fd))
		if (reply->number == broker->requests)
			return reply->kind == REPLY_DONE || fail(error, "%s", reply->text);
	return fail(error, "the process that makes pmuvm's connections did not answer");
}

char *broker_listen(struct broker *broker, const char *uri, GError **error)
{
	struct packet reply;
	int none = -1;

	put_packet(broker->fd, REQUEST_LISTEN, ++broker->requests, uri, -1);
	return await_reply(broker, -1, &reply, &none, error) ? g_strdup(reply.text) : NULL;
}

int broker_accept(struct broker *broker, int cancel, GError **error)
{
	struct packet reply;
	int fd = -1;

	if (await_reply(broker, cancel, &reply, &fd, error))
		return fd;
	if (fd >= 0)
		close(fd);
	return -1;
}

int broker_connect(struct broker *broker, const char *uri, int cancel, GError **error)
{
	put_packet(broker->fd, REQUEST_CONNECT, ++broker->requests, uri, -1);
	return broker_accept(broker, cancel, error);
}

void broker_forbid_listening(struct broker *broker)
{
	put_packet(broker->fd, REQUEST_NO_LISTENING, ++broker->requests, "", -1);
	if (!broker->may_connect)
		reap(broker);
}
