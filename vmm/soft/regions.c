/* SPDX-License-Identifier: MIT */
/* The named regions of a measured command. One is open until it has had an end for each begin. */
#include <string.h>

#include "vmm/soft/measuring.h"

static void note_misuse(struct measurement *measurement, char *text)
{
	if (measurement->misuse)
		g_free(text);
	else
		measurement->misuse = text;
}

/* Names are printed, so none may drive a terminal. */
static bool is_printable(const char *name, uint32_t size)
{
	if (!size || size > MAX_REGION_NAME_SIZE || !g_utf8_validate_len(name, size, NULL))
		return false;
	for (const char *at = name; at < name + size; at = g_utf8_next_char(at))
		if (g_unichar_iscntrl(g_utf8_get_char(at)))
			return false;
	return true;
}

/* Adds the region if it is new. NULL after a mistake. */
static struct measured_region *find_region(struct measuring *measuring, const char *name,
					   uint32_t size)
{
	struct measurement *measurement = measuring->measurement;
	GArray *regions = measurement->regions;
	char text[MAX_REGION_NAME_SIZE + 1] = "";

	if (!is_printable(name, size)) {
		note_misuse(
			measurement,
			g_strdup_printf(
				"the command gave a region a bad name; use 1 to %d bytes of UTF-8, with no control character",
				MAX_REGION_NAME_SIZE));
		return NULL;
	}
	memcpy(text, name, size);

	guint place = GPOINTER_TO_UINT(g_hash_table_lookup(measuring->region_places, text));

	if (!place && regions->len == MAX_REGIONS) {
		note_misuse(measurement,
			    g_strdup_printf("the command names too many regions; use at most %d",
					    MAX_REGIONS));
		return NULL;
	}
	if (!place) {
		place = g_array_set_size(regions, regions->len + 1)->len;
		memcpy(g_array_index(regions, struct measured_region, place - 1).name, name, size);
		g_hash_table_insert(measuring->region_places, g_strdup(text),
				    GUINT_TO_POINTER(place));
	}
	return &g_array_index(regions, struct measured_region, place - 1);
}

void measuring_begin_region(struct measuring *measuring, const char *name, uint32_t size)
{
	struct measured_region *region = find_region(measuring, name, size);

	if (!region)
		return;
	region->entries++;
	measuring->regions_have_changed |= !region->depth++;
}

void measuring_end_region(struct measuring *measuring, const char *name, uint32_t size)
{
	struct measured_region *region = find_region(measuring, name, size);

	if (!region)
		return;
	if (!region->depth)
		return note_misuse(
			measuring->measurement,
			g_strdup_printf(
				"the command ended the region '%s', which was not open; give each end a begin with the same name",
				region->name));
	measuring->regions_have_changed |= !--region->depth;
}

void measuring_list_open_regions(struct measuring *measuring)
{
	const struct measurement *measurement = measuring->measurement;

	measuring->regions_have_changed = measuring->is_in_chosen_region = false;
	measuring->open_count = 0;
	for (guint i = 0; i < measurement->regions->len; i++) {
		const struct measured_region *region =
			&g_array_index(measurement->regions, struct measured_region, i);

		if (!region->depth)
			continue;
		measuring->open_regions[measuring->open_count++] = i;
		measuring->is_in_chosen_region |= g_strcmp0(region->name, measurement->region) == 0;
	}
}
