/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/measure/environment.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/pmuvm/exec/protocol.h"

/* What may stand on either side of a path, in an argument or a variable. */
#define PATH_DELIMITERS " \t\n\"'=:,;<>()"

#define FIXED_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* The home is the guest's own empty folder, so that nobody's settings are read. */
static const char *const fixed_variables[][2] = {
	{ "HOME", "/dev/shm" },
	{ "LANG", "C.UTF-8" },
	{ "PATH", FIXED_PATH },
	{ "TZ", "UTC0" },
};

static void replace_folder(GString *text, const char *folder)
{
	if (!folder || strcmp(folder, "/") == 0)
		return;

	const size_t length = strlen(folder);

	for (size_t at = 0; at < text->len; at++) {
		if ((at && !strchr(PATH_DELIMITERS, text->str[at - 1])) ||
		    strncmp(text->str + at, folder, length) != 0 ||
		    !strchr("/" PATH_DELIMITERS, text->str[at + length]))
			continue;
		g_string_erase(text, (gssize)at, (gssize)length);
		g_string_insert(text, (gssize)at, EXEC_FIXED_FOLDER);
	}
}

/* The shell's $PWD may lead there through a link. */
static void move_to_fixed_folder(char **texts)
{
	g_autofree char *real = realpath(".", NULL);
	g_autofree char *typed = real ? g_get_current_dir() : NULL;

	for (; *texts; texts++) {
		GString *text = g_string_new(*texts);

		replace_folder(text, typed);
		if (g_strcmp0(real, typed) != 0)
			replace_folder(text, real);
		g_free(*texts);
		*texts = g_string_free(text, FALSE);
	}
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

char **environment_make(char *const *additions, GError **error)
{
	g_auto(GStrv) variables = g_new0(char *, 1);

	for (; additions && *additions; additions++) {
		const char *equals = strchrnul(*additions, '=');
		g_autofree char *name = g_strndup(*additions, (gsize)(equals - *additions));
		const char *value = *equals ? equals + 1 : g_getenv(name);

		if (!*name || !value) {
			(void)fail_usage(error, "--env '%s' %s; write it as NAME=VALUE", *additions,
					 *name ? "is not set here" : "has no name");
			return NULL;
		}
		variables = g_environ_setenv(variables, name, value, TRUE);
	}
	move_to_fixed_folder(variables);
	for (size_t i = 0; i < G_N_ELEMENTS(fixed_variables); i++)
		variables = g_environ_setenv(variables, fixed_variables[i][0],
					     fixed_variables[i][1], FALSE);
	qsort((void *)variables, g_strv_length(variables), sizeof(*variables), compare_texts);
	return g_steal_pointer(&variables);
}

static char *find_on_fixed_path(const char *name)
{
	g_auto(GStrv) folders = g_strsplit(FIXED_PATH, ":", -1);

	for (char **folder = folders; *folder; folder++) {
		g_autofree char *path = g_build_filename(*folder, name, NULL);

		if (access(path, X_OK) == 0)
			return g_steal_pointer(&path);
	}
	return NULL;
}

/* The programs may be links to one file and still differ, since some go by where they were found.
 */
static bool are_in_one_folder(const char *a, const char *b)
{
	g_autofree char *folder_a = g_path_get_dirname(a);
	g_autofree char *folder_b = g_path_get_dirname(b);
	g_autofree char *real_a = realpath(folder_a, NULL);
	g_autofree char *real_b = realpath(folder_b, NULL);

	return g_strcmp0(real_a, real_b) == 0;
}

static void follow_callers_path(char **name)
{
	g_autofree char *callers = g_find_program_in_path(*name);
	g_autofree char *fixed = find_on_fixed_path(*name);

	if (callers && !(fixed && are_in_one_folder(callers, fixed))) {
		g_free(*name);
		*name = g_steal_pointer(&callers);
	}
}

char **environment_fix_command(char *const *command, char *const *additions)
{
	char **copy = g_strdupv((char **)command);

	if (!strchr(*command, '/') && !g_environ_getenv((char **)additions, "PATH"))
		follow_callers_path(copy);
	move_to_fixed_folder(copy);
	return copy;
}
