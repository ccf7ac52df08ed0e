/* SPDX-License-Identifier: MIT */
#include "vmm/startup_pages.h"

#include <glib.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define DELAY_MS 100

struct startup_pages {
	FILE *smaps;
	guint timer;
};

struct mapping {
	uintptr_t start, end;
	bool is_clean; /* it is read-only, and each page is still its file's */
};

/* The line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
static struct mapping parse_mapping(const char *line)
{
	g_auto(GStrv) fields = g_strsplit(line, " ", 6);
	char *dash;
	const uintptr_t start = g_ascii_strtoull(line, &dash, 16);

	return (struct mapping){ start, g_ascii_strtoull(dash + 1, NULL, 16),
				 g_strv_length(fields) == 6 && !g_str_equal(fields[4], "0") &&
					 (g_str_equal(fields[1], "r--p") ||
					  g_str_equal(fields[1], "r-xp")) };
}

static bool is_above_zero(const char *line, const char *field)
{
	return g_str_has_prefix(line, field) && g_ascii_strtoull(line + strlen(field), NULL, 10);
}

/* Relocations and a debugger's breakpoints make private copies, which must stay. */
static GArray *find_clean_mappings(FILE *smaps)
{
	GArray *clean = g_array_new(FALSE, FALSE, sizeof(struct mapping));
	struct mapping mapping = { 0 };
	g_autofree char *line = NULL;

	for (size_t size = 0; getline(&line, &size, smaps) > 0;) {
		if (!g_ascii_isupper(line[0]))
			mapping = parse_mapping(line);
		else if (is_above_zero(line, "Anonymous:") || is_above_zero(line, "Swap:"))
			mapping.is_clean = false;
		else if (mapping.is_clean && g_str_has_prefix(line, "VmFlags:"))
			g_array_append_val(clean, mapping);
	}
	return clean;
}

static gboolean release(gpointer opaque)
{
	struct startup_pages *pages = opaque;
	g_autoptr(GArray) clean = find_clean_mappings(pages->smaps);

	g_clear_pointer(&pages->smaps, fclose);
	malloc_trim(0);
	for (guint i = 0; i < clean->len; i++) {
		const struct mapping *mapping = &g_array_index(clean, struct mapping, i);

		// NOLINTNEXTLINE(performance-no-int-to-ptr)
		madvise((void *)mapping->start, mapping->end - mapping->start, MADV_DONTNEED);
	}
	pages->timer = 0;
	return G_SOURCE_REMOVE;
}

struct startup_pages *startup_pages_release_soon(void)
{
	struct startup_pages *pages = g_new0(struct startup_pages, 1);

	pages->smaps = fopen("/proc/self/smaps", "re");
	if (pages->smaps)
		pages->timer = g_timeout_add(DELAY_MS, release, pages);
	return pages;
}

void startup_pages_free(struct startup_pages *pages)
{
	g_clear_handle_id(&pages->timer, g_source_remove);
	g_clear_pointer(&pages->smaps, fclose);
	g_free(pages);
}
