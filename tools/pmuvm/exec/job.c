/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/exec/job.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/pmuvm/exec/jit_files.h"
#include "vmm/attach.h"
#include "vmm/kvm/kvm.h"

/* Where perf keeps the symbols of each kernel that it has recorded, by build ID. */
#define PERF_KERNEL_SYMBOLS ".debug/[kernel.kallsyms]"

#define FOLDER_TAG "pmuvm.folder"

#define FIXED_DATE	1767225600 /* 2026-01-01 */
#define FIXED_HOST_NAME "pmuvm"

static bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static enum stream_kind input_kind(const struct stat *output)
{
	if (!isatty(STDIN_FILENO))
		return STREAM_PIPE;

	const pid_t foreground = tcgetpgrp(STDIN_FILENO);

	/* A background job that read its terminal would be stopped. */
	if (foreground > 0 && foreground != getpgrp())
		return STREAM_NULL;
	/* In a pipeline, the terminal's modes belong to whatever ends it, such as a pager. */
	if (foreground <= 0 || S_ISFIFO(output->st_mode) || S_ISSOCK(output->st_mode))
		return STREAM_PIPE;
	return isatty(STDOUT_FILENO) || isatty(STDERR_FILENO) ? STREAM_TERMINAL : STREAM_PIPE;
}

static void choose_streams(enum stream_kind *kinds)
{
	struct stat files[STANDARD_STREAMS] = { 0 };
	struct stat null = { 0 };

	stat("/dev/null", &null);
	for (int fd = 0; fd < STANDARD_STREAMS; fd++) {
		/* A new descriptor takes the lowest free number, which is this one. */
		if (fstat(fd, &files[fd]) != 0)
			fstat(open("/dev/null", O_RDWR), &files[fd]);
		kinds[fd] = same_file(&files[fd], &null) ? STREAM_NULL :
			    isatty(fd)			 ? STREAM_TERMINAL :
							   STREAM_PIPE;
	}
	if (kinds[STDIN_FILENO] != STREAM_NULL)
		kinds[STDIN_FILENO] = input_kind(&files[STDOUT_FILENO]);
	if (kinds[STDOUT_FILENO] == STREAM_PIPE && !S_ISFIFO(files[STDOUT_FILENO].st_mode))
		kinds[STDOUT_FILENO] = STREAM_FILE;
	if (same_file(&files[STDOUT_FILENO], &files[STDERR_FILENO]))
		kinds[STDERR_FILENO] = STREAM_AS_STDOUT;
	else if (kinds[STDOUT_FILENO] == STREAM_TERMINAL && isatty(STDERR_FILENO))
		kinds[STDERR_FILENO] = STREAM_PIPE; /* the guest has only one terminal */
}

bool job_is_interactive(const struct job *job)
{
	return job->settings.streams[STDIN_FILENO] == STREAM_TERMINAL;
}

static void describe_terminal(struct job *job)
{
	struct exec_settings *settings = &job->settings;

	job->terminal = -1;
	for (int fd = STDERR_FILENO; fd >= 0; fd--)
		if (settings->streams[fd] == STREAM_TERMINAL)
			job->terminal = fd;
	if (job->terminal < 0)
		return;
	tcgetattr(job->terminal, &settings->terminal_modes);
	/* The host's terminal then stays as it is, and puts in the carriage returns itself. */
	if (!job_is_interactive(job))
		settings->terminal_modes.c_oflag &= ~(tcflag_t)OPOST;
}

void job_init(struct job *job, char *const *arguments)
{
	struct exec_settings *settings = &job->settings;

	*job = (struct job){
		.arguments = arguments,
		.groups = g_array_new(FALSE, TRUE, sizeof(gid_t)),
		.shares = g_array_new(FALSE, TRUE, sizeof(struct exec_share)),
		.settings = { .uid = geteuid(), .gid = getegid(), .umask = umask(0) },
	};
	umask(settings->umask);
	g_array_set_size(job->groups, getgroups(0, NULL));
	g_array_set_size(job->groups, getgroups((int)job->groups->len, (gid_t *)job->groups->data));
	for (int i = 0; i < RLIMIT_NLIMITS; i++)
		getrlimit(i, &settings->limits[i]);
	gethostname(settings->host_name, sizeof(settings->host_name));
	choose_streams(settings->streams);
	describe_terminal(job);
}

void job_fix(struct job *job, char *const *variables)
{
	job->is_fixed = true;
	job->variables = variables;
	job->terminal = -1;
	job->settings = (struct exec_settings){
		.uid = job->settings.uid,
		.gid = job->settings.gid,
		.umask = S_IWGRP | S_IWOTH,
		.limits = { [RLIMIT_STACK] = { 8 * MIB, RLIM_INFINITY },
			    [RLIMIT_NOFILE] = { 1024, 524288 } },
		.date.tv_sec = FIXED_DATE,
		.host_name = FIXED_HOST_NAME,
		.streams = { STREAM_ON_DEMAND, STREAM_PIPE, STREAM_PIPE },
	};
}

static char *parent_of(const char *folder, uint32_t levels)
{
	char *path = g_strdup(folder);

	for (; levels; levels--) {
		g_autofree char *child = path;

		path = g_path_get_dirname(child);
	}
	return path;
}

static void attach_share(GPtrArray *attachments, const char *tag, const char *path, bool read_only)
{
	struct attachment *share = attachments_add(attachments, ATTACH_SHARE);

	share->name = g_strdup(tag);
	share->path = g_strdup(path);
	share->read_only = read_only;
}

/* Without the symbols that `perf record` leaves there, the host could not name the guest's kernel.
 */
static void share_kernel_symbols(GPtrArray *attachments)
{
	const char *home = g_getenv("HOME");
	g_autofree char *path = g_build_filename(home ?: "", PERF_KERNEL_SYMBOLS, NULL);

	if (home && g_file_test(home, G_FILE_TEST_IS_DIR) &&
	    g_mkdir_with_parents(path, 0755) == 0 && access(path, R_OK | W_OK) == 0)
		attach_share(attachments, "pmuvm.symbols", path, false);
}

static gint parents_first(gconstpointer a, gconstpointer b)
{
	return strcmp(((const struct exec_share *)a)->path, ((const struct exec_share *)b)->path);
}

static bool is_mounted(const struct job *job, const char *path)
{
	for (guint i = 0; i < job->shares->len; i++)
		if (strcmp(g_array_index(job->shares, struct exec_share, i).path, path) == 0)
			return true;
	return false;
}

/* Of two shares of one folder the first stands, so the user's own decides whether it is writable.
 */
static bool mount_at_own_path(struct job *job, const struct attachment *attachment, GError **error)
{
	struct exec_share share = { .read_only = attachment->read_only };

	if (!realpath(attachment->path, share.path))
		return fail(error, "cannot share %s (%s); name a folder that you can read",
			    attachment->path, g_strerror(errno));
	if (strcmp(share.path, "/") == 0)
		return fail_usage(error, "the guest always has /; share a folder below it");
	g_strlcpy(share.tag, attachment->name, sizeof(share.tag));
	if (!is_mounted(job, share.path))
		g_array_append_val(job->shares, share);
	return true;
}

/* The guest must see the same whatever the folder is, so even / gets its share. */
static void attach_fixed_folders(struct job *job, GPtrArray *attachments)
{
	const struct exec_share share = { .tag = FOLDER_TAG, .path = EXEC_FIXED_FOLDER };

	attach_share(attachments, FOLDER_TAG, job->folder, strcmp(job->folder, "/") == 0);
	g_array_append_val(job->shares, share);
	for (uint32_t level = 1; level <= EXEC_FIXED_PARENTS; level++) {
		g_autofree char *tag = g_strdup_printf(EXEC_PARENT_TAG "%u", level);
		g_autofree char *parent = parent_of(job->folder, level);

		/* No share may hold /dev, which is above /dev/shm, or be closed to the user. */
		const bool can_share = strcmp(parent, "/dev") != 0 && access(parent, X_OK) == 0;

		attach_share(attachments, tag, can_share ? parent : "/", true);
	}
}

static void attach_own_folders(const struct job *job, GPtrArray *attachments)
{
	if (strcmp(job->folder, "/") == 0)
		g_message(
			"the current folder is /, so files that the command writes will not last");
	else
		attach_share(attachments, FOLDER_TAG, job->folder, false);
	share_kernel_symbols(attachments);
}

bool job_attach(struct job *job, GPtrArray *attachments, GError **error)
{
	free(job->folder);
	g_array_set_size(job->shares, 0);
	job->folder = realpath(".", NULL);
	if (!job->folder)
		return fail(error, "cannot find the current folder (%s); change to another",
			    g_strerror(errno));
	if (!job->is_fixed)
		attach_own_folders(job, attachments);
	for (guint i = 0; i < attachments->len; i++) {
		const struct attachment *attachment = attachments->pdata[i];

		job->settings.has_user_network |= attachment->kind == ATTACH_NET_USER;
		if (attachment->kind == ATTACH_SHARE && !mount_at_own_path(job, attachment, error))
			return false;
	}
	if (job->is_fixed)
		attach_fixed_folders(job, attachments);
	g_array_sort(job->shares, parents_first);
	attach_share(attachments, EXEC_ROOT_TAG, "/", true);
	return true;
}

static bool send_texts(int guest, enum message_type type, char *const *texts)
{
	for (; *texts; texts++)
		if (!message_send(guest, type, *texts, strlen(*texts)))
			return false;
	return true;
}

bool job_prepare(const GPtrArray *attachments, int guest)
{
	for (guint i = 0; i < attachments->len; i++) {
		const struct attachment *attachment = attachments->pdata[i];
		struct exec_share share = { .read_only = attachment->read_only };

		if (attachment->kind != ATTACH_SHARE ||
		    g_str_equal(attachment->name, EXEC_ROOT_TAG))
			continue;
		g_strlcpy(share.tag, attachment->name, sizeof(share.tag));
		if (!message_send(guest, MESSAGE_PREPARE_SHARE, &share, sizeof(share)))
			return false;
	}
	return message_send(guest, MESSAGE_PREPARE, NULL, 0);
}

bool job_send(struct job *job, int guest)
{
	struct exec_settings *settings = &job->settings;
	g_auto(GStrv) variables = g_environ_unsetenv(g_get_environ(), KVM_DEVICE_VARIABLE);
	g_auto(GStrv) foreign_maps = jit_foreign_maps();
	const char *folder = job->is_fixed ? EXEC_FIXED_FOLDER : job->folder;

	/* Before the shares, through which hiding a file would remove it. */
	if (!job->is_fixed && !send_texts(guest, MESSAGE_HIDE, foreign_maps))
		return false;
	for (guint i = 0; i < job->shares->len; i++)
		if (!message_send(guest, MESSAGE_SHARE,
				  &g_array_index(job->shares, struct exec_share, i),
				  sizeof(struct exec_share)))
			return false;
	if (!job->is_fixed)
		clock_gettime(CLOCK_REALTIME, &settings->date);
	if (job->terminal >= 0)
		ioctl(job->terminal, TIOCGWINSZ, &settings->window);
	return send_texts(guest, MESSAGE_ARGUMENT, job->arguments) &&
	       send_texts(guest, MESSAGE_VARIABLE, job->is_fixed ? job->variables : variables) &&
	       message_send(guest, MESSAGE_FOLDER, folder, strlen(folder)) &&
	       message_send(guest, MESSAGE_GROUPS, job->groups->data,
			    job->groups->len * sizeof(gid_t)) &&
	       message_send(guest, MESSAGE_START, settings, sizeof(*settings));
}

void job_clear(struct job *job)
{
	free(job->folder);
	g_array_unref(job->groups);
	g_array_unref(job->shares);
}
