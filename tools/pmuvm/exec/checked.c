/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/exec/checked.h"

#include <fcntl.h>
#include <glib.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file's inode number chooses its slot, so the notes never grow. */
#define SLOTS 251

struct note {
	char boot_id[40];
	uint64_t device, inode, size;
	struct timespec changed; /* unlike the time of modification, no program can set it */
};

static bool describe(int file, struct note *note)
{
	g_autofree char *boot_id = NULL;
	struct stat status;

	if (fstat(file, &status) != 0 ||
	    !g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot_id, NULL, NULL))
		return false;
	*note = (struct note){ .device = status.st_dev,
			       .inode = status.st_ino,
			       .size = status.st_size,
			       .changed = status.st_ctim };
	g_strlcpy(note->boot_id, boot_id, sizeof(note->boot_id));
	return true;
}

static off_t place_of(const struct note *note)
{
	return (off_t)(note->inode % SLOTS * sizeof(*note));
}

bool checked_is_unchanged(const char *notes, int file)
{
	const int fd = open(notes, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct note now, noted;

	if (fd < 0)
		return false;

	const bool same = describe(file, &now) &&
			  pread(fd, &noted, sizeof(noted), place_of(&now)) == sizeof(noted) &&
			  memcmp(&now, &noted, sizeof(now)) == 0;

	close(fd);
	return same;
}

void checked_note(const char *notes, int file)
{
	const int fd = open(notes, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600);
	struct note now;

	if (fd < 0)
		return;
	if (describe(file, &now) && pwrite(fd, &now, sizeof(now), place_of(&now)) < 0)
		g_debug("the next run will check its file again");
	close(fd);
}
