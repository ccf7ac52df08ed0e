/* SPDX-License-Identifier: MIT */
/* What the command has left outside the shares, where it would end with the guest. */
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "tools/pmuvm/exec/guest/init.h"

#define OPEN_FOLDERS 16

/* What programs keep for themselves, and do without. */
static const char *const cache_patterns[] = {
	"*/.cache",
	"*/__pycache__",
	"*/.ccache",
	"*/.npm",
	"*/hsperfdata_*",
	"*/node-compile-cache",
	"*/v8-compile-cache-*",
	"*/.lesshst",
	"/var/cache",
};

/* nftw() passes its callback nothing of the caller's. */
static struct {
	const struct job *job;
	struct layers layers;
	int host;
	struct exec_discards *discards;
	char map_folder[PATH_MAX], build_ids[PATH_MAX], user_cache[PATH_MAX];
	int cache_level; /* of the cache that the walk is in, or 0 */
} walk;

/* Follows symlinks, since the walk meets only real paths. Gives "" if there is no such folder. */
static void find_folder(const char *variable, const char *below, char *real)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s", getenv(variable) ?: "", below);
	if (!realpath(path, real))
		*real = '\0';
}

/* Paths here start with "/", and so name the same in either layer without it. */
static bool stat_on_host(const char *path, struct stat *file)
{
	return fstatat(walk.layers.host, path + 1, file, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_cache(const char *path)
{
	for (size_t i = 0; i < COUNT(cache_patterns); i++)
		if (fnmatch(cache_patterns[i], path, 0) == 0)
			return true;
	return strcmp(path, walk.build_ids) == 0 || strcmp(path, walk.user_cache) == 0;
}

/* The user wants a file that the command line names, and what `perf inject --jit` makes. */
static bool is_wanted(const char *path, const char *name)
{
	for (char **argument = walk.job->arguments; *argument; argument++) {
		const char *found = strstr(*argument, path);

		if (found && found[strlen(path)] != '/')
			return true;
	}
	return fnmatch("jitted-*.so", name, 0) == 0;
}

static uint32_t nearest_host_folder(const char *path)
{
	char folder[PATH_MAX];
	struct stat file;

	if (strncmp(path, "/dev/", strlen("/dev/")) == 0)
		return 0;
	snprintf(folder, sizeof(folder), "%s", path);
	do
		*strrchr(folder, '/') = '\0';
	while (*folder && !(stat_on_host(folder, &file) && S_ISDIR(file.st_mode)));
	return (uint32_t)strlen(folder);
}

static bool has_folder_of(const struct discard *examples, size_t count, const struct discard *other)
{
	for (size_t i = 0; i < count; i++)
		if (examples[i].folder_length == other->folder_length &&
		    memcmp(examples[i].path, other->path, other->folder_length) == 0)
			return true;
	return false;
}

/* The examples come from as many folders as they can, since each folder needs its own --share. */
static void note_discard(const char *path, enum discard_kind kind)
{
	struct discard *examples = walk.discards->examples;
	struct discard discard = { .kind = kind, .folder_length = nearest_host_folder(path) };
	size_t slot = walk.discards->count++;

	snprintf(discard.path, sizeof(discard.path), "%s", path);
	if (slot >= DISCARD_EXAMPLES && !has_folder_of(examples, DISCARD_EXAMPLES, &discard))
		for (slot = 1;
		     slot < DISCARD_EXAMPLES && !has_folder_of(examples, slot, &examples[slot]);)
			slot++;
	if (slot < DISCARD_EXAMPLES)
		examples[slot] = discard;
}

/* A runtime that appends has kept the symbols of an earlier run's process with its PID. */
static size_t start_of_own_symbols(const char *map, size_t size)
{
	const char *mark = memmem(map, size, JIT_MAP_MARK, strlen(JIT_MAP_MARK));

	return mark ? mark - map + strlen(JIT_MAP_MARK) : 0;
}

static bool send_jit_file(const char *local, const char *path, size_t size, bool is_map)
{
	const int fd = open(local, O_RDONLY);
	char *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;

	close(fd);
	if (data == MAP_FAILED)
		return false;
	message_send(walk.host, MESSAGE_JIT_FILE, path, strlen(path));
	for (size_t at = is_map && data ? start_of_own_symbols(data, size) : 0; at < size;
	     at += MESSAGE_MAX_SIZE)
		message_send(walk.host, MESSAGE_JIT_DATA, data + at,
			     size - at < MESSAGE_MAX_SIZE ? size - at : MESSAGE_MAX_SIZE);
	message_send(walk.host, MESSAGE_JIT_END, NULL, 0);
	munmap(data, size);
	return true;
}

static bool is_empty(const char *local)
{
	DIR *folder = opendir(local);
	uint32_t entries = 0;

	if (!folder)
		return true;
	while (entries <= 2 && readdir(folder))
		entries++;
	closedir(folder);
	return entries <= 2;
}

/* Overlayfs copies a file that is merely opened for writing, and each folder above it. */
static bool differs(const char *local, const struct stat *file, const struct stat *original)
{
	if (file->st_mode != original->st_mode || file->st_uid != original->st_uid ||
	    file->st_gid != original->st_gid)
		return true;
	if (S_ISDIR(file->st_mode))
		return getxattr(local, "trusted.overlay.opaque", NULL, 0) > 0 ||
		       getxattr(local, "trusted.overlay.redirect", NULL, 0) > 0;
	return file->st_size != original->st_size ||
	       memcmp(&file->st_mtim, &original->st_mtim, sizeof(file->st_mtim)) != 0;
}

static void examine(const char *local, const char *path, const struct stat *file)
{
	const char *name = strrchr(path, '/') + 1;
	const size_t folder_length = name - 1 - path;
	const bool is_map = jit_map_pid(name) && folder_length == strlen(walk.map_folder) &&
			    memcmp(path, walk.map_folder, folder_length) == 0;
	/* On the host, one measurement's symbol files would be in the next one's way. */
	const bool is_jit =
		!walk.job->is_measured && S_ISREG(file->st_mode) && (is_map || jit_dump_pid(name));
	const bool is_whiteout = S_ISCHR(file->st_mode) && file->st_rdev == 0;
	struct stat original;

	if ((walk.cache_level && !is_jit && !is_wanted(path, name)) || (is_whiteout && is_map) ||
	    S_ISSOCK(file->st_mode) || S_ISFIFO(file->st_mode))
		return;

	const bool existed = stat_on_host(path, &original);

	if (existed ? !differs(local, file, &original) : S_ISDIR(file->st_mode) && !is_empty(local))
		return;
	if (!is_jit || !send_jit_file(local, path, file->st_size, is_map))
		note_discard(path, is_whiteout ? DISCARD_REMOVAL :
				   existed     ? DISCARD_CHANGE :
						 DISCARD_NEW);
}

static int visit(const char *local, const struct stat *file, int type, struct FTW *place)
{
	const char *path = local + (*local == '.');

	if (place->level == 0 || type == FTW_NS || is_kernel_folder(path))
		return FTW_CONTINUE;
	if (walk.job->is_measured && strcmp(path, EXEC_FIXED_TOP) == 0)
		return FTW_CONTINUE;
	if (place->level <= walk.cache_level)
		walk.cache_level = 0;
	if (!walk.cache_level && is_cache(path))
		walk.cache_level = place->level;
	/* What lies below may have no path that a system call takes. */
	if (type == FTW_D && strlen(local) + NAME_MAX + 1 >= PATH_MAX) {
		note_discard(path, DISCARD_NEW);
		return FTW_SKIP_SUBTREE;
	}
	examine(local, path, file);
	return FTW_CONTINUE;
}

void written_collect(const struct job *job, struct layers layers, int host,
		     struct exec_discards *discards)
{
	const int flags = FTW_PHYS | FTW_ACTIONRETVAL;

	walk.job = job;
	walk.layers = layers;
	walk.host = host;
	walk.discards = discards;
	environ = job->variables;
	if (!realpath(JIT_MAP_FOLDER, walk.map_folder))
		*walk.map_folder = '\0';
	find_folder("HOME", "/.debug", walk.build_ids);
	find_folder("XDG_CACHE_HOME", "", walk.user_cache);
	if (fchdir(layers.written) == 0)
		nftw(".", visit, OPEN_FOLDERS, flags);
	nftw("/dev/shm", visit, OPEN_FOLDERS, flags | FTW_MOUNT);
}
