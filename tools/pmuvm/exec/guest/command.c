/* SPDX-License-Identifier: MIT */
/* The command's process. */
#include <errno.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/pmuvm/exec/guest/init.h"

#define EXIT_PMUVM_FAILED 125

/* The other limits describe the host's means, and would bind pmuvm and the guest twice over. */
static const int inherited_limits[] = { RLIMIT_CORE, RLIMIT_NOFILE, RLIMIT_STACK };

static bool become_caller(const struct job *job)
{
	const struct exec_settings *settings = &job->settings;

	for (size_t i = 0; i < COUNT(inherited_limits); i++)
		setrlimit(inherited_limits[i], &settings->limits[inherited_limits[i]]);
	umask(settings->umask);
	return setgroups(job->group_count, job->groups) == 0 && setgid(settings->gid) == 0 &&
	       setuid(settings->uid) == 0;
}

static int complain(int status, const char *action, const char *name)
{
	fprintf(stderr, "pmuvm: cannot %s %s: %s\n", action, name, strerror(errno));
	return status;
}

/* execvp() also says EACCES if it could not search a folder. A shell calls that "not found". */
static bool is_on_path(const char *name)
{
	for (const char *folder = getenv("PATH") ?: "/bin:/usr/bin"; folder;) {
		const char *end = strchrnul(folder, ':');
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%.*s%s%s", (int)(end - folder), folder,
			 end > folder ? "/" : "", name);
		if (access(path, F_OK) == 0)
			return true;
		folder = *end ? end + 1 : NULL;
	}
	return false;
}

/* Returns only if it fails, with the exit status. */
static int execute(const struct job *job)
{
	const char *name = job->arguments[0];

	if (chdir(job->folder) != 0)
		return complain(EXIT_PMUVM_FAILED, "enter", job->folder);
	if (!become_caller(job))
		return complain(EXIT_PMUVM_FAILED, "take your user and groups for", name);
	environ = job->variables;
	if (job->is_measured)
		measured_call(SOFT_CALL_START, NULL, 0);
	execvp(name, job->arguments);
	if (errno == EACCES && !strchr(name, '/'))
		errno = is_on_path(name) ? EACCES : ENOENT;
	return complain(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "run", name);
}

pid_t command_start(const struct job *job, const struct streams *streams)
{
	const pid_t command = fork();

	require(command >= 0, "start the command");
	if (command)
		return command;
	setsid();
	streams_adopt(streams);
	_exit(execute(job));
}

void command_wait(pid_t command, struct exec_outcome *outcome)
{
	int status;

	while (wait(&status) != command)
		continue;
	outcome->signal = WIFSIGNALED(status) ? (uint8_t)WTERMSIG(status) : 0;
	outcome->status =
		(uint8_t)(outcome->signal ? EXIT_BY_SIGNAL + outcome->signal : WEXITSTATUS(status));
}
