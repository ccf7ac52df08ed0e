/* SPDX-License-Identifier: MIT */
/* The guest's files: the host's, under an overlay in RAM, and the shares on top of that. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "tools/pmuvm/exec/guest/init.h"

#define UPPER_LAYER "/scratch/upper"
/* There are fewer PCI slots. */
#define MAX_SHARES 32

static const struct {
	const char *type, *path;
} kernel_folders[] = { { "devtmpfs", "/dev" }, { "proc", "/proc" }, { "sysfs", "/sys" } };

/* Shares that wait for their paths. Each is mounted on its index, in the initramfs's root. */
static struct {
	int folder;
	char tags[MAX_SHARES][sizeof(((struct exec_share *)NULL)->tag)];
	unsigned int count;
} aside;

static void make_folders(const char *path)
{
	char partial[PATH_MAX];

	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		snprintf(partial, sizeof(partial), "%.*s", (int)(end - path), path);
		mkdir(partial, 0755);
	}
}

static bool try_mount(const char *source, const char *path, const char *type, unsigned long flags,
		      const char *options)
{
	if (access(path, F_OK) != 0)
		make_folders(path);
	return mount(source, path, type, flags, options) == 0;
}

static void mount_own(const char *type, const char *path, const char *options)
{
	require(try_mount(type, path, type, 0, options), "mount %s on %s", type, path);
}

void mount_kernel_folders(void)
{
	for (size_t i = 0; i < COUNT(kernel_folders); i++)
		mount_own(kernel_folders[i].type, kernel_folders[i].path, NULL);
}

bool is_kernel_folder(const char *path)
{
	for (size_t i = 0; i < COUNT(kernel_folders); i++)
		if (strcmp(path, kernel_folders[i].path) == 0)
			return true;
	return false;
}

/* In a layer of an overlay, so that a folder of that name on the host makes no difference. */
static void make_opaque_folder(const char *path)
{
	make_folders(path);
	setxattr(path, "trusted.overlay.opaque", "y", 1, 0);
}

static void furnish_devices(void)
{
	static const char *const links[][2] = {
		{ "/proc/self/fd", "/dev/fd" },
		{ "fd/0", "/dev/stdin" },
		{ "fd/1", "/dev/stdout" },
		{ "fd/2", "/dev/stderr" },
	};

	for (size_t i = 0; i < COUNT(links); i++)
		require(symlink(links[i][0], links[i][1]) == 0, "make %s", links[i][1]);
	mount_own("devpts", "/dev/pts", "mode=620,ptmxmode=666");
	mount_own("tmpfs", "/dev/shm", NULL);
}

/* Each parent is read-only, and has one folder more than the host's: the next of the path. */
static void mount_fixed_parents(void)
{
	const char *const path = "/root" EXEC_FIXED_FOLDER;
	const char *end = path + strlen("/root" EXEC_FIXED_TOP);

	for (int level = EXEC_FIXED_PARENTS; level > 0; level--) {
		const char *next = strchrnul(end + 1, '/');
		char tag[32], host[32], added[32], place[64], options[128];

		snprintf(tag, sizeof(tag), EXEC_PARENT_TAG "%d", level);
		snprintf(host, sizeof(host), "/parent%d", level);
		snprintf(added, sizeof(added), "/added%d%.*s", level, (int)(next - end), end);
		snprintf(place, sizeof(place), "%.*s", (int)(end - path), path);
		snprintf(options, sizeof(options), "lowerdir=/added%d:%s", level, host);
		make_opaque_folder(added);
		require(try_mount(tag, host, "virtiofs", MS_RDONLY, NULL), "mount %s", tag);
		mount_own("overlay", place, options);
		end = next;
	}
}

struct layers mount_host_root(bool with_fixed_parents)
{
	require(try_mount(EXEC_ROOT_TAG, "/host", "virtiofs", MS_RDONLY, NULL),
		"mount the host's files, which needs CONFIG_VIRTIO_FS");
	mount_own("tmpfs", "/scratch", "size=90%");
	for (size_t i = 0; i < COUNT(kernel_folders); i++) {
		char path[64];

		snprintf(path, sizeof(path), UPPER_LAYER "%s", kernel_folders[i].path);
		make_opaque_folder(path);
	}
	make_folders("/scratch/work");
	mount_own("overlay", "/root",
		  "lowerdir=/host,upperdir=" UPPER_LAYER ",workdir=/scratch/work,redirect_dir=on");
	if (with_fixed_parents)
		mount_fixed_parents();

	const struct layers layers = { .host = open("/host", O_PATH | O_CLOEXEC),
				       .written = open(UPPER_LAYER, O_PATH | O_CLOEXEC) };

	aside.folder = open("/", O_PATH | O_CLOEXEC);
	require(chdir("/root") == 0 && mount(".", "/", NULL, MS_MOVE, NULL) == 0 &&
			chroot(".") == 0,
		"enter the host's files");
	mount_kernel_folders();
	furnish_devices();
	return layers;
}

static bool mount_virtiofs(const struct exec_share *share, const char *path)
{
	return try_mount(share->tag, path, "virtiofs", share->read_only ? MS_RDONLY : 0, NULL);
}

static bool enter_aside(unsigned int index, char *name, size_t size)
{
	snprintf(name, size, "%u", index);
	return fchdir(aside.folder) == 0;
}

void mount_share_aside(const struct exec_share *share)
{
	char name[16];

	require(aside.count < MAX_SHARES && enter_aside(aside.count, name, sizeof(name)) &&
			mount_virtiofs(share, name),
		"mount %s", share->tag);
	memcpy(aside.tags[aside.count++], share->tag, sizeof(share->tag));
}

void mount_share(const struct exec_share *share)
{
	unsigned int index = 0;
	char name[16];

	while (index < aside.count && strcmp(aside.tags[index], share->tag) != 0)
		index++;
	require(index == aside.count ? mount_virtiofs(share, share->path) :
				       enter_aside(index, name, sizeof(name)) &&
					       try_mount(name, share->path, NULL, MS_MOVE, NULL),
		"mount %s", share->path);
}
