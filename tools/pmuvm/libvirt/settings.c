/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/libvirt/settings.h"

#include <jansson.h>
#include <string.h>

static void put(GHashTable *settings, GStringChunk *strings, const char *key, const char *value)
{
	g_hash_table_insert(settings, g_string_chunk_insert(strings, key),
			    g_string_chunk_insert(strings, value));
}

static void put_json(GHashTable *settings, GStringChunk *strings, const char *key, json_t *value)
{
	g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY);

	if (json_is_boolean(value))
		put(settings, strings, key, json_is_true(value) ? "on" : "off");
	else
		put(settings, strings, key, json_string_value(value) ?: text);
}

/* What lies deeper than one object is of no use here, and stays JSON text. */
static void put_member(GHashTable *settings, GStringChunk *strings, const char *key, json_t *value)
{
	const char *inner_key;
	json_t *inner;

	if (!json_is_object(value))
		put_json(settings, strings, key, value);
	json_object_foreach(value, inner_key, inner) {
		g_autofree char *dotted = g_strconcat(key, ".", inner_key, NULL);

		put_json(settings, strings, dotted, inner);
	}
}

static bool parse_json(const char *text, GHashTable *settings, GStringChunk *strings,
		       GError **error)
{
	json_error_t cause;
	json_auto_t *object = json_loads(text, JSON_REJECT_DUPLICATES, &cause);
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value)
		put_member(settings, strings, key, value);
	return object || fail_usage(error, "'%.200s' is not JSON: %s", text, cause.text);
}

char *settings_next_word(const char **text)
{
	GString *word = g_string_new(NULL);

	while (**text) {
		const char c = *(*text)++;

		if (c == ',' && **text != ',')
			break;
		*text += c == ',';
		g_string_append_c(word, c);
	}
	return g_string_free(word, FALSE);
}

static void parse_words(const char *text, const char *first_key, GHashTable *settings,
			GStringChunk *strings)
{
	for (; *text; first_key = NULL) {
		g_autofree char *word = settings_next_word(&text);
		char *equals = strchr(word, '=');

		if (equals) {
			*equals = '\0';
			put(settings, strings, word, equals + 1);
		} else {
			put(settings, strings, first_key ?: word, first_key ? word : "on");
		}
	}
}

GHashTable *settings_parse(const char *text, const char *first_key, GStringChunk *strings,
			   GError **error)
{
	g_autoptr(GHashTable) settings = g_hash_table_new(g_str_hash, g_str_equal);

	if (*text != '{')
		parse_words(text, first_key, settings, strings);
	else if (!parse_json(text, settings, strings, error))
		return NULL;
	return g_steal_pointer(&settings);
}

char *settings_take(GHashTable *settings, const char *key)
{
	char *value = g_hash_table_lookup(settings, key);

	g_hash_table_remove(settings, key);
	return value;
}

bool settings_take_flag(GHashTable *settings, const char *key)
{
	return g_strcmp0(settings_take(settings, key), "on") == 0;
}

bool matches_any(const char *patterns, const char *text)
{
	g_auto(GStrv) list = g_strsplit(patterns, " ", 0);
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	for (char **pattern = list; *pattern; pattern++)
		if (g_pattern_match_simple(*pattern, valid))
			return true;
	return false;
}

bool settings_finish(GHashTable *settings, const char *owner, const char *patterns, GError **error)
{
	GHashTableIter iterator;
	gpointer key;
	gpointer value;

	g_hash_table_iter_init(&iterator, settings);
	while (g_hash_table_iter_next(&iterator, &key, &value)) {
		g_autofree char *setting = g_strconcat(key, "=", value, NULL);

		if (!matches_any(patterns, setting))
			return fail_usage(
				error,
				"%s with %.200s is not supported; remove that setting from the domain",
				owner, setting);
	}
	return true;
}
