/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/measure/result.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "config.h"
#include "tools/pmuvm/measure/functions.h"
#include "vmm/files.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void event_order_add(struct event_order *order, enum vpmu_event event)
{
	if (!(order->bits & VPMU_EVENT_BIT(event)))
		order->events[order->count++] = event;
	order->bits |= VPMU_EVENT_BIT(event);
}

/* JSON has no way to hold bytes that are not UTF-8. */
static json_t *text_of(const char *bytes)
{
	g_autofree char *valid = g_utf8_make_valid(bytes, -1);

	return json_string(valid);
}

/* A variable's value may be a secret, and results get published. */
static json_t *digest_of(char *const *variables)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);

	for (; *variables; variables++)
		g_checksum_update(checksum, (const guchar *)*variables,
				  (gssize)strlen(*variables) + 1);
	return json_string(g_checksum_get_string(checksum));
}

json_t *result_new(char *const *command, char *const *variables, json_t *settings)
{
	json_t *words = json_array();

	for (; *command; command++)
		json_array_append_new(words, text_of(*command));
	return json_pack("{ss si ss so so so}", "format", RESULT_FORMAT, "version", RESULT_VERSION,
			 "pmuvm", PACKAGE_VERSION, "command", words, "environment",
			 digest_of(variables), "settings", settings);
}

static json_t *describe_counts(const struct measured_counts *counts,
			       const struct event_order *order)
{
	json_t *events = json_object();

	for (uint32_t i = 0; i < order->count; i++) {
		const enum vpmu_event event = order->events[i];

		json_object_set_new(
			events, vpmu_event_name(event),
			json_pack("{sI sI}", "user", (json_int_t)counts->of[VPMU_MODE_USER][event],
				  "kernel", (json_int_t)counts->of[VPMU_MODE_KERNEL][event]));
	}
	return events;
}

void result_add_counts(json_t *result, const struct measurement *measurement,
		       const struct event_order *order, const char *kernel_release)
{
	json_t *regions = json_object();

	for (guint i = 0; i < measurement->regions->len; i++) {
		const struct measured_region *region =
			&g_array_index(measurement->regions, struct measured_region, i);

		json_object_set_new(regions, region->name,
				    json_pack("{sI so}", "entries", (json_int_t)region->entries,
					      "events", describe_counts(&region->counts, order)));
	}
	json_object_set_new(result, "kernel", text_of(kernel_release));
	json_object_set_new(result, "events", describe_counts(&measurement->totals, order));
	json_object_set_new(result, "regions", regions);
}

char *result_text(const json_t *result)
{
	g_autofree char *text = json_dumps(result, JSON_INDENT(1));

	return g_strconcat(text, "\n", NULL);
}

static bool is_name(const char *text)
{
	for (const char *at = text; *at; at = g_utf8_next_char(at))
		if (g_unichar_iscntrl(g_utf8_get_char(at)))
			return false;
	return *text;
}

static bool is_count(const json_t *value)
{
	return json_is_integer(value) && json_integer_value(value) >= 0;
}

static bool are_events(json_t *events)
{
	const char *name;
	json_t *counts;

	json_object_foreach(events, name, counts) {
		if (!is_name(name) || !is_count(json_object_get(counts, "user")) ||
		    !is_count(json_object_get(counts, "kernel")))
			return false;
	}
	return json_object_size(events);
}

static bool are_regions(json_t *regions)
{
	const char *name;
	json_t *region;

	json_object_foreach(regions, name, region) {
		if (!is_name(name) || !are_events(json_object_get(region, "events")))
			return false;
	}
	return json_is_object(regions);
}

static bool are_words(const json_t *words)
{
	for (size_t i = 0; i < json_array_size(words); i++)
		if (!json_is_string(json_array_get(words, i)))
			return false;
	return json_array_size(words);
}

/* The first that is missing or wrong, or NULL. */
static const char *find_bad_member(const json_t *result)
{
	if (!is_count(json_object_get(result, "version")))
		return "version";
	if (!are_words(json_object_get(result, "command")))
		return "command";
	if (!json_is_object(json_object_get(result, "settings")))
		return "settings";
	if (!are_events(json_object_get(result, "events")))
		return "events";
	return are_regions(json_object_get(result, "regions")) ? functions_find_bad_member(result) :
								 "regions";
}

static bool check(const json_t *result, const char *path, GError **error)
{
	const json_int_t version = json_integer_value(json_object_get(result, "version"));
	const char *bad = find_bad_member(result);

	if (g_strcmp0(json_string_value(json_object_get(result, "format")), RESULT_FORMAT) != 0)
		return fail(error, "%s is not a result; make one with `pmuvm measure -o FILE`",
			    path);
	if (version > RESULT_VERSION)
		return fail(
			error,
			"%s has version %lld, and this pmuvm reads up to %d; use a newer pmuvm, or measure again",
			path, version, RESULT_VERSION);
	return !bad || fail(error, "%s is damaged: its \"%s\" is missing or wrong; measure again",
			    path, bad);
}

json_t *result_read(const char *path, GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autofree char *text = NULL;
	gsize size;
	json_error_t fault;

	if (file_is_endless(path) || !g_file_get_contents(path, &text, &size, &cause)) {
		(void)fail(error, "cannot read %s (%s); make a result with `pmuvm measure -o FILE`",
			   path, cause ? g_strerror(errno) : "it has no end");
		return NULL;
	}

	const size_t start = g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	json_auto_t *result =
		json_loadb(text + start, size - start, JSON_REJECT_DUPLICATES, &fault);

	if (!result) {
		g_autofree char *reason = g_strescape(fault.text, "\"\\");

		(void)fail(
			error,
			"%s is not JSON in UTF-8 (line %d: %s); make a result with `pmuvm measure -o FILE`",
			path, fault.line, reason);
		return NULL;
	}
	return check(result, path, error) ? json_incref(result) : NULL;
}

json_t *result_events(const json_t *result, const char *region)
{
	return json_object_get(
		region ? json_object_get(json_object_get(result, "regions"), region) : result,
		"events");
}

bool result_count(const json_t *events, const char *event, enum modes modes, uint64_t *count)
{
	const json_t *counts = json_object_get(events, event);

	*count = 0;
	if (modes & MODES_USER)
		*count += (uint64_t)json_integer_value(json_object_get(counts, "user"));
	if (modes & MODES_KERNEL)
		*count += (uint64_t)json_integer_value(json_object_get(counts, "kernel"));
	return counts;
}
