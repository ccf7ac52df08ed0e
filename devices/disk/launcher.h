/* SPDX-License-Identifier: MIT */
/*
 * The sandbox lets pmuvm start no program, yet qemu-nbd must be started again after a migration and
 * a resize. So each qcow2 disk has a launcher: pmuvm once more, as a process that starts before
 * the sandbox. It runs only the two commands that it was given then, and ends when pmuvm does.
 */
#ifndef DEVICES_DISK_LAUNCHER_H
#define DEVICES_DISK_LAUNCHER_H

#include "devices/disk/disk.h"

/* The name under which main() must call disk_launcher_main(). */
#define DISK_LAUNCHER_NAME "pmuvm-disk"
/* The disk's files are at this descriptor and the next ones, in the launcher and its children. */
#define DISK_LAUNCHER_FIRST_FD 10

G_NORETURN void disk_launcher_main(int argc, char **argv);

struct disk_launcher;

/* The image is named as QEMU's tools take it. */
struct disk_launcher *disk_launcher_new(const struct disk *disk, const char *image, GError **error);
void disk_launcher_free(struct disk_launcher *launcher);

/* Starts qemu-nbd, and gives its one connection; or -1. */
int disk_launcher_serve(struct disk_launcher *launcher);
/* Ends qemu-nbd, and waits for that. */
void disk_launcher_stop(struct disk_launcher *launcher);
/* While qemu-nbd is not running. */
bool disk_launcher_grow(struct disk_launcher *launcher, uint64_t size);
/* What the last program said, or else how it ended, in one line. */
char *disk_launcher_explain(struct disk_launcher *launcher);

#endif
