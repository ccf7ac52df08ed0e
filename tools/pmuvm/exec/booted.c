/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/exec/booted.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "arch/x86/options.h"
#include "tools/pmuvm/exec/checked.h"
#include "tools/pmuvm/exec/job.h"
#include "tools/pmuvm/exec/kernel.h"
#include "tools/pmuvm/exec/protocol.h"
#include "tools/pmuvm/launch.h"
#include "vmm/attach.h"
#include "vmm/soft/measurement.h"

#define SNAPSHOTS_KEPT 4

/* The run that holds the lock may have been suspended. */
#define LOCK_WAIT_MS 60000
#define LOCK_POLL_US 20000

struct maker {
	int file;
	int messages;
	struct machine *machine;
	bool prepared, ready;
	struct measurement measurement;
};

/* Stands in for the file's contents, which would take longer to read than the guest to resume. */
static bool describe_file(GString *text, const char *path)
{
	struct stat file;

	if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
		return false;
	g_string_append_printf(text, "%jd %jd %jd.%ld\n", (intmax_t)file.st_ino,
			       (intmax_t)file.st_size, (intmax_t)file.st_mtim.tv_sec,
			       file.st_mtim.tv_nsec);
	return true;
}

/* A booted guest knows a port or a share only by its name and mode, but it would have read a disk.
 */
static bool describe_attachments(GString *text, const GPtrArray *attachments)
{
	for (guint i = 0; i < attachments->len; i++) {
		const struct attachment *attachment = attachments->pdata[i];

		if (attachment->kind != ATTACH_PORT && attachment->kind != ATTACH_SHARE)
			return false;
		g_string_append_printf(text, "%d %u %d %s\n", attachment->kind, attachment->slot,
				       attachment->read_only, attachment->name);
	}
	return true;
}

static char *booted_path(const struct run_plan *plan, const char *kernel)
{
	const struct machine_config *config = &plan->config;
	const struct image *initramfs = plan->files.initrd;
	g_autoptr(GString) text = g_string_new(plan->files.command_line);

	if (!config->repeatable || plan->has_monitor || !smbios_is_default(&config->smbios) ||
	    !describe_attachments(text, config->attachments) ||
	    !describe_file(text, "/proc/self/exe") || !describe_file(text, kernel))
		return NULL;
	g_string_append_printf(text, "%" PRIu64 " %u %s %d %u %u %d\n", config->memory_size,
			       config->cpus, config->pmu ?: "off", x86_options(config)->nested,
			       x86_options(config)->level, config->skid, config->models_timing);
	if (initramfs)
		g_string_append_len(text, (const char *)initramfs->data, (gssize)initramfs->size);

	g_autofree char *name =
		g_compute_checksum_for_string(G_CHECKSUM_MD5, text->str, (gssize)text->len);
	g_autofree char *cache = cache_folder();

	return g_build_filename(cache, "booted", name, NULL);
}

static gboolean stop_when_ready(gint fd, GIOCondition condition, gpointer opaque)
{
	struct maker *maker = opaque;
	g_autofree struct message *message = g_new(struct message, 1);

	maker->ready = message_receive(fd, message) && message->type == MESSAGE_READY;
	if (maker->ready && !maker->prepared) {
		maker->ready = false;
		maker->prepared = true;
		return job_prepare(maker->machine->config.attachments, fd);
	}
	machine_stop(maker->machine, STOP_QUIT, 0);
	return G_SOURCE_REMOVE;
}

static bool await_guest(void *opaque, struct machine *machine, struct monitor *monitor,
			GError **error)
{
	struct maker *maker = opaque;

	maker->machine = machine;
	if (maker->messages == BOOTED_MEASURED)
		measurement_attach(machine, &maker->measurement);
	else
		g_unix_fd_add(maker->messages, G_IO_IN, stop_when_ready, maker);
	return true;
}

static bool save_guest(void *opaque, struct machine *machine, GError **error)
{
	const struct maker *maker = opaque;

	return (maker->ready || maker->measurement.reached_checkpoint) &&
	       ram_image_save(&machine->memory, maker->file) &&
	       snapshot_save_without_ram(machine, maker->file, error);
}

/* In a process of its own, since the sandbox is for good. It shares the parent's descriptors. */
static bool boot_and_save(struct run_plan *plan, int messages, int file)
{
	struct maker maker = { .file = file,
			       .messages = messages,
			       .measurement.stops_at_checkpoint = true };
	const struct launch_hooks hooks = { .before = await_guest,
					    .after = save_guest,
					    .opaque = &maker };
	struct machine_stop stop;
	const pid_t parent = getpid();
	const pid_t child = fork();
	int status;

	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (getppid() != parent)
			_exit(EXIT_FAILURE);
		plan->config.console_out = -1;
		plan->remark = NULL;
		_exit(!launch(plan, &hooks, &stop, NULL));
	}
	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* Makes room for one more by removing those that were used longest ago. */
static void prune(const char *folder)
{
	for (;;) {
		g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
		g_autofree char *oldest = NULL;
		time_t oldest_use = 0;
		uint32_t count = 0;

		for (const char *name; entries && (name = g_dir_read_name(entries)); count++) {
			g_autofree char *path = g_build_filename(folder, name, NULL);
			struct stat file;

			if (stat(path, &file) != 0 || (oldest && file.st_mtime >= oldest_use))
				continue;
			g_free(oldest);
			oldest = g_steal_pointer(&path);
			oldest_use = file.st_mtime;
		}
		if (count < SNAPSHOTS_KEPT || !oldest || unlink(oldest) != 0)
			return;
	}
}

/* The file has no name until it is whole. Returns its descriptor, or -1. */
static int make_snapshot(const char *path, struct run_plan *plan, int messages)
{
	g_autofree char *folder = g_path_get_dirname(path);
	const int file = open(folder, O_TMPFILE | O_RDWR, 0600);
	g_autofree char *unnamed = g_strdup_printf("/proc/self/fd/%d", file);

	if (file < 0)
		return -1;
	if (!boot_and_save(plan, messages, file)) {
		close(file);
		return -1;
	}
	prune(folder);
	/* If another run was quicker, its snapshot serves as well. */
	if (linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW) < 0)
		g_debug("this snapshot is not kept");
	return file;
}

static bool open_snapshot(struct booted *booted)
{
	/* Even a FIFO in its place is only damage. */
	booted->file = open(booted->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return booted->file >= 0;
}

/*
 * Each snapshot has a byte of one file. The lock ends with its process, however that ends, and no
 * child inherits it. Without it, a run only does work that another is doing too.
 */
static void lock_snapshot(struct booted *booted, uint32_t wait_ms)
{
	g_autofree char *folder = g_path_get_dirname(booted->path);
	g_autofree char *path = g_strconcat(folder, ".lock", NULL);
	const struct flock byte = { .l_type = F_WRLCK,
				    .l_start = g_str_hash(strrchr(booted->path, '/')),
				    .l_len = 1 };
	const int64_t deadline = g_get_monotonic_time() + wait_ms * G_TIME_SPAN_MILLISECOND;

	g_mkdir_with_parents(folder, 0700);
	booted->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	while (booted->lock >= 0 && fcntl(booted->lock, F_SETLK, &byte) != 0 &&
	       (errno == EAGAIN || errno == EACCES) && g_get_monotonic_time() < deadline)
		g_usleep(LOCK_POLL_US);
}

static void close_if_open(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

bool booted_find(struct booted *booted, const struct run_plan *plan, const char *kernel)
{
	booted->path = booted_path(plan, kernel);
	if (!booted->path)
		return false;
	if (open_snapshot(booted))
		return true;
	lock_snapshot(booted, MIN(plan->timeout_ms ?: LOCK_WAIT_MS, LOCK_WAIT_MS));
	if (open_snapshot(booted))
		close_if_open(&booted->lock);
	else
		unlink(booted->path); /* one that cannot be opened */
	return booted->file >= 0;
}

void booted_make(struct booted *booted, struct run_plan *plan, int messages)
{
	booted->file = make_snapshot(booted->path, plan, messages);
	close_if_open(&booted->lock);
}

bool booted_read(struct booted *booted, struct run_plan *plan)
{
	g_autofree char *folder = g_path_get_dirname(booted->path);
	g_autofree char *notes = g_strconcat(folder, ".checked", NULL);

	booted->ram = ram_image_open(booted->file);
	if (!booted->ram ||
	    !(checked_is_unchanged(notes, booted->file) || ram_image_is_intact(booted->ram)))
		return false;
	futimens(booted->file, NULL);
	checked_note(notes, booted->file);
	plan->ram = booted->ram;
	plan->snapshot = snapshot_open(dup(booted->file), booted->path, NULL);
	return plan->snapshot;
}

void booted_drop(const struct booted *booted)
{
	struct stat opened, named;

	if (fstat(booted->file, &opened) == 0 && stat(booted->path, &named) == 0 &&
	    opened.st_ino == named.st_ino)
		(void)remove(booted->path);
}

void booted_clear(struct booted *booted)
{
	close_if_open(&booted->file);
	close_if_open(&booted->lock);
	g_clear_pointer(&booted->ram, g_free);
	g_clear_pointer(&booted->path, g_free);
}
