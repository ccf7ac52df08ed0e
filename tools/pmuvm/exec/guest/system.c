/* SPDX-License-Identifier: MIT */
/* The guest's kernel: its drivers, its settings and its log. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tools/pmuvm/exec/guest/init.h"

#define PORT_POLL_US   1000
#define PORT_ATTEMPTS  3000
#define SYMBOLS	       "/proc/kallsyms"
#define SYMBOLS_COPY   "/dev/.kallsyms"
#define LOG_RECORD_MAX 8192

void system_start_drivers(void)
{
	glob_t modules;

	if (glob("/" EXEC_MODULE_FOLDER "/*", 0, NULL, &modules) != 0)
		return;
	for (size_t i = 0; i < modules.gl_pathc; i++) {
		const char *path = modules.gl_pathv[i];
		const int fd = open(path, O_RDONLY);

		require(syscall(SYS_finit_module, fd, "", 0) == 0 || errno == EEXIST, "load %s",
			path);
		close(fd);
		unlink(path);
	}
	globfree(&modules);
}

static bool file_has_line(const char *path, const char *text)
{
	char line[NAME_MAX] = "";
	FILE *file = fopen(path, "re");

	if (!file)
		return false;

	const bool found = fgets(line, sizeof(line), file) && strcspn(line, "\n") == strlen(text) &&
			   strncmp(line, text, strlen(text)) == 0;

	fclose(file);
	return found;
}

static int find_port(const char *name)
{
	glob_t ports;
	int fd = -1;

	if (glob("/dev/vport*", 0, NULL, &ports) != 0)
		return -1;
	for (size_t i = 0; i < ports.gl_pathc && fd < 0; i++) {
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "/sys/class/virtio-ports/%s/name",
			 basename(ports.gl_pathv[i]));
		if (file_has_line(path, name))
			fd = open(ports.gl_pathv[i], O_RDWR | O_CLOEXEC);
	}
	globfree(&ports);
	return fd;
}

/* The driver learns of its ports in the background, and there is no udev to wait for. */
int system_open_port(const char *name)
{
	int fd = find_port(name);

	for (int attempt = 1; fd < 0; attempt++) {
		errno = ENODEV;
		require(attempt < PORT_ATTEMPTS,
			"reach the host, which needs CONFIG_VIRTIO_CONSOLE");
		usleep(PORT_POLL_US);
		fd = find_port(name);
	}
	return fd;
}

/* A kernel without the setting needs none. */
static void set_sysctl(const char *name, const char *value)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/sys/%s", name);

	const int fd = open(path, O_WRONLY);

	if (fd >= 0) {
		write_fully(fd, value, strlen(value));
		close(fd);
	}
}

/* Lets an ordinary user see perf's tracepoints, where the kernel has them. */
static void open_tracing(gid_t group)
{
	char options[64];

	snprintf(options, sizeof(options), "mode=755,gid=%u", group);
	mount("tracefs", "/sys/kernel/tracing", "tracefs", 0, options);
}

/* `perf record` reads the list many times, and the kernel takes a second to write it out. */
void system_prepare(void)
{
	const int list = open(SYMBOLS, O_RDONLY);
	char chunk[BUFSIZ];
	ssize_t size;

	if (list < 0)
		return;

	const int copy = creat(SYMBOLS_COPY, 0444);

	while ((size = read(list, chunk, sizeof(chunk))) > 0)
		require(write_fully(copy, chunk, size), "copy " SYMBOLS);
	close(copy);
	close(list);
	mount(SYMBOLS_COPY, SYMBOLS, NULL, MS_BIND, NULL);
}

void system_open_perf(void)
{
	set_sysctl("kernel/perf_event_paranoid", "-1");
	set_sysctl("kernel/kptr_restrict", "0");
	set_sysctl("kernel/dmesg_restrict", "0");
	/* No throttle. The rate must come first: it is refused once the percentage is 0. */
	set_sysctl("kernel/perf_event_max_sample_rate", "1000000000");
	set_sysctl("kernel/perf_cpu_time_max_percent", "0");
	/* The watchdog would keep a counter for itself. */
	set_sysctl("kernel/nmi_watchdog", "0");
	/* perf 6.1's c2c report, which needs two CPUs, dies of SIGPIPE if it can read the core. */
	if (sysconf(_SC_NPROCESSORS_ONLN) > 1)
		mount("/dev/null", "/proc/kcore", NULL, MS_BIND, NULL);
}

void system_configure(const struct exec_settings *settings)
{
	require(clock_settime(CLOCK_REALTIME, &settings->date) == 0, "set the date");
	require(sethostname(settings->host_name, strlen(settings->host_name)) == 0,
		"set the host name");
	open_tracing(settings->gid);
	require(!settings->has_kvm || chmod("/dev/kvm", 0666) == 0,
		"offer /dev/kvm, which needs CONFIG_KVM_AMD");
}

int system_open_log(void)
{
	const int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK);

	lseek(log, 0, SEEK_END);
	return log;
}

uint8_t system_troubles(int log)
{
	char record[LOG_RECORD_MAX + 1];
	uint8_t troubles = 0;
	ssize_t size;

	/* EPIPE says that older records were overwritten. */
	while ((size = read(log, record, LOG_RECORD_MAX)) > 0 || (size < 0 && errno == EPIPE)) {
		record[size > 0 ? size : 0] = '\0';
		if (strstr(record, "Out of memory"))
			troubles |= TROUBLE_OUT_OF_MEMORY;
	}
	return troubles;
}
