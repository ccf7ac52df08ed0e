/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/run_files.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "tools/pmuvm/launch.h"
#include "vmm/files.h"

static void give_up(int number)
{
	static const char line[] =
		"pmuvm: a pipe still kept the guest from starting at --timeout\n";

	if (write(STDERR_FILENO, line, sizeof(line) - 1) < 0)
		_exit(EXIT_TIMEOUT);
	_exit(EXIT_TIMEOUT);
}

static void set_alarm(uint32_t milliseconds)
{
	const struct itimerval timer = {
		.it_value = { milliseconds / 1000, (suseconds_t)(milliseconds % 1000) * 1000 }
	};

	signal(SIGALRM, milliseconds ? give_up : SIG_IGN);
	setitimer(ITIMER_REAL, &timer, NULL);
}

static bool claim_disk(struct attachment *disk, GError **error)
{
	if (!files_claim(disk->path, FILE_INPUT, "the disk", error) ||
	    !attachment_find_backing(disk, error))
		return false;
	for (guint i = 0; i < disk->backing->len; i++)
		if (!files_claim(g_array_index(disk->backing, struct disk_layer, i).path,
				 FILE_INPUT, "the backing file", error))
			return false;
	return true;
}

static bool claim_disks(const GPtrArray *attachments, GError **error)
{
	for (guint i = 0; i < attachments->len; i++) {
		struct attachment *disk = attachments->pdata[i];

		if (disk->kind == ATTACH_DISK && !claim_disk(disk, error))
			return false;
	}
	return true;
}

bool run_files_claim(const struct run_options *options, uint32_t timeout_ms, GError **error)
{
	if (!files_claim(options->kernel, FILE_INPUT, "the kernel", error) ||
	    !files_claim(options->initrd, FILE_INPUT, "the initrd", error) ||
	    !files_claim(options->restore, FILE_REPLACEABLE_INPUT, "the snapshot", error) ||
	    !claim_disks(options->devices.attachments, error) ||
	    !files_claim(options->qmp, FILE_OUTPUT, "the monitor's socket", error) ||
	    !files_claim(options->trace, FILE_OUTPUT, "the trace", error))
		return false;
	if (files_include_pipe())
		set_alarm(timeout_ms);
	return true;
}

void run_files_opened(void)
{
	if (files_include_pipe())
		set_alarm(0);
}
