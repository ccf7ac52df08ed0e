/* SPDX-License-Identifier: MIT */
#include "vmm/board.h"

#include <string.h>

char *linux_command_line(const struct boot_files *files, const char *console)
{
	const char *given = files->command_line;

	if (given && (g_str_has_prefix(given, "console=") || strstr(given, " console=")))
		return g_strdup(given);
	return g_strconcat("console=", console, given ? " " : NULL, given, NULL);
}
