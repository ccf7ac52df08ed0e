/* SPDX-License-Identifier: MIT */
/* Options that several commands share, though some refuse a few of them. */
#ifndef TOOLS_PMUVM_OPTION_ENTRIES_H
#define TOOLS_PMUVM_OPTION_ENTRIES_H

#include <glib.h>

/*
 * Adds the entries, and leaves those named in `refused` out of --help. They are still parsed, so
 * that the command can say why it refuses them. The list may be NULL.
 */
static inline void option_entries_add(GOptionContext *context, const GOptionEntry *entries,
				      const char *const *refused)
{
	for (; entries->long_name; entries++) {
		GOptionEntry one[] = { *entries, { 0 } };

		if (refused && g_strv_contains(refused, entries->long_name))
			one->flags |= G_OPTION_FLAG_HIDDEN;
		g_option_context_add_main_entries(context, one, NULL);
	}
}

#endif
