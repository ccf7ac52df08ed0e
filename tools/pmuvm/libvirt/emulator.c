/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/libvirt/emulator.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "config.h"
#include "tools/pmuvm/commands.h"
#include "tools/pmuvm/launch.h"
#include "tools/pmuvm/libvirt/queries.h"
#include "vmm/files.h"

#define CONNECT_WAIT_MS 30000

static bool open_monitor(struct emulator *emulator, struct monitor *monitor, GError **error)
{
	const struct file_name *socket = &emulator->request.monitor->file;

	monitor_add_commands(monitor, capability_queries, emulator);
	monitor_add_machine_commands(monitor, domain_queries, emulator);
	monitor_add_machine_commands(monitor, property_queries, emulator);
	monitor_add_machine_commands(monitor, refused_commands, NULL);
	if (socket->fd < 0)
		return monitor_listen(monitor, socket->path, error);
	monitor_adopt_listener(monitor, socket->fd);
	emulator->monitor_is_open = true;
	return true;
}

static bool write_pid_file(const struct request *request, pid_t pid, GError **error)
{
	g_autofree char *text = g_strdup_printf("%d\n", pid);

	return !request->pid_file || g_file_set_contents(request->pid_file, text, -1, error);
}

/* libvirt goes on when the parent has ended and nobody holds its pipes. Only the child returns. */
static bool daemonize(const struct request *request, GError **error)
{
	const pid_t child = fork();

	if (child < 0)
		return fail(error, "cannot start a process: %s", g_strerror(errno));
	if (child) {
		if (write_pid_file(request, child, error))
			_exit(0);
		kill(child, SIGKILL);
		return false;
	}

	const int null = open("/dev/null", O_RDWR);

	setsid();
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	close(null);
	return true;
}

static json_t *end_probe(const struct qmp_call *call, GError **error)
{
	g_main_loop_quit(call->opaque);
	return NULL;
}

static void answer_probe(struct emulator *emulator, GError **error)
{
	static const struct qmp_command quit[] = { { "quit", end_probe }, { 0 } };
	const struct request *request = &emulator->request;
	g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);
	struct monitor *monitor = monitor_new(NULL);

	monitor_add_commands(monitor, quit, loop);
	if (open_monitor(emulator, monitor, error) &&
	    (request->daemonizes ? daemonize(request, error) :
				   write_pid_file(request, getpid(), error)))
		g_main_loop_run(loop);
	monitor_free(monitor);
}

static bool before_running(void *opaque, struct machine *machine, struct monitor *monitor,
			   GError **error)
{
	struct emulator *emulator = opaque;
	const struct request *request = &emulator->request;

	for (guint i = 0; i < request->left_out->len; i++)
		g_message("left out: %s", (const char *)request->left_out->pdata[i]);
	for (guint i = 0; i < emulator->channels->len; i++)
		channel_announce_to(emulator->channels->pdata[i], monitor);
	if (!request->dumps_memory)
		madvise(machine->memory.host, machine->memory.size, MADV_DONTDUMP);
	return open_monitor(emulator, monitor, error) && write_pid_file(request, getpid(), error);
}

static gboolean stay_alive(gpointer unused)
{
	return G_SOURCE_CONTINUE;
}

static void start_ports(void *opaque)
{
	const struct emulator *emulator = opaque;

	for (guint i = 0; i < emulator->channels->len; i++)
		serial_start(((struct channel *)emulator->channels->pdata[i])->serial);
	if (!emulator->serial)
		return;
	/* libvirt answers the guest's end with SIGTERM, while its last output may still be on the
	 * way. */
	g_unix_signal_add(SIGTERM, stay_alive, NULL);
	serial_start(emulator->serial);
}

static bool claim_output(const struct file_name *name, const char *role, GError **error)
{
	return name->fd >= 0 ? files_claim_descriptor(name->fd, FILE_OUTPUT, role, error) :
			       files_claim(name->path, FILE_OUTPUT, role, error);
}

static bool claim_port(const struct chardev *port, GError **error)
{
	return claim_output(&port->file,
			    port->port_device ? "a channel's file" : "the serial port's file",
			    error) &&
	       claim_output(&port->log,
			    port->port_device ? "a channel's log" : "the serial port's log", error);
}

static bool claim_outputs(const struct request *request, GError **error)
{
	for (guint i = 0; i < request->chardevs->len; i++) {
		const struct chardev *chardev = request->chardevs->pdata[i];

		if ((chardev == request->serial || chardev->port_device) &&
		    !claim_port(chardev, error))
			return false;
	}
	return files_claim(request->pid_file, FILE_OUTPUT, "the pid file", error) &&
	       (!request->monitor ||
		claim_output(&request->monitor->file, "the monitor's socket", error));
}

static bool open_channels(struct emulator *emulator, GError **error)
{
	const GPtrArray *chardevs = emulator->request.chardevs;

	for (guint i = 0; i < chardevs->len; i++) {
		const struct chardev *chardev = chardevs->pdata[i];

		if (!chardev->port_device)
			continue;

		struct channel *channel = channel_open(chardev, error);

		if (!channel)
			return false;
		g_ptr_array_add(emulator->channels, channel);
	}
	return true;
}

static bool plan_domain(struct emulator *emulator, struct run_plan *plan, GError **error)
{
	const struct request *request = &emulator->request;

	for (guint i = 0; i < request->unused_fds->len; i++)
		close(g_array_index(request->unused_fds, int, i));
	if (!run_plan_make(&request->options, plan, error) || !open_channels(emulator, error))
		return false;
	emulator->serial = request->serial ? serial_open(request->serial, error) : NULL;
	plan->config.console_in = emulator->serial ? serial_console_fd(emulator->serial) : -1;
	plan->config.console_out = plan->config.console_in;
	plan->config.starts_paused = request->starts_paused;
	plan->config.reboots = request->reboots;
	plan->config.outlives_guest = request->outlives_guest;
	plan->awaits_snapshot = request->awaits_snapshot;
	plan->has_monitor = true;
	return emulator->serial || !request->serial;
}

static void run_domain(struct emulator *emulator, GError **error)
{
	const struct launch_hooks hooks = { .before = before_running,
					    .confined = start_ports,
					    .opaque = emulator };
	struct run_plan plan = { 0 };
	struct machine_stop stop;

	emulator->channels = g_ptr_array_new_with_free_func((GDestroyNotify)channel_close);
	if (plan_domain(emulator, &plan, error))
		launch(&plan, &hooks, &stop, error);
	g_clear_pointer(&emulator->serial, serial_close);
	g_ptr_array_unref(emulator->channels);
	g_free(emulator->idle_threads);
	run_plan_clear(&plan);
}

static bool becomes_readable(int fd)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, CONNECT_WAIT_MS) > 0;
}

/*
 * libvirt passes on why the emulator ended only if it was ready to use the monitor by then. Its
 * first command shows that. The connection stays open until the process ends.
 */
static void await_libvirt(const struct emulator *emulator)
{
	static const char greeting[] = "{\"QMP\": {}}\r\n";
	const struct chardev *monitor = emulator->request.monitor;
	char command[256];

	if (!monitor || monitor->file.fd < 0 || emulator->monitor_is_open ||
	    !becomes_readable(monitor->file.fd))
		return;

	const int client = accept4(monitor->file.fd, NULL, NULL, SOCK_CLOEXEC);

	if (client >= 0 && send(client, greeting, sizeof(greeting) - 1, MSG_NOSIGNAL) > 0 &&
	    becomes_readable(client))
		recv(client, command, sizeof(command), 0);
}

int emulator_main(const struct target *target, char **arguments)
{
	struct emulator emulator = { 0 };
	GError *error = NULL;

	if (*arguments && g_strv_contains((const char *[]){ "-version", "--version", "-help",
							    "--help", "-h", NULL },
					  *arguments)) {
		printf(PACKAGE_STRING ", as the <emulator> of libvirt's %s domains.\n"
				      "`pmuvm domain` writes one; `pmuvm run` needs no libvirt.\n",
		       target->name);
		return 0;
	}
	if (request_parse(&emulator.request, target, (const char *const *)arguments, &error) &&
	    claim_outputs(&emulator.request, &error))
		(emulator.request.probes ? answer_probe : run_domain)(&emulator, &error);

	const int status = error ? report_error(error) : 0;

	if (status)
		await_libvirt(&emulator);
	request_clear(&emulator.request);
	return status;
}
