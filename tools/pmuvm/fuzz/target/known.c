/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/fuzz/target/known.h"

#include "tools/pmuvm/fuzz/target/rules.h"
#include "vmm/files.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE	"\xc2\xa0"
#define ID_CHARACTERS	G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"

static bool is_id(const char *text)
{
	const char *dot = strchr(text, '.');

	if (!dot || !dot[1] || text[strspn(text, ID_CHARACTERS)])
		return false;
	for (enum rule rule = 0; rule < RULE_COUNT; rule++)
		if (strlen(rules[rule].name) == (size_t)(dot - text) &&
		    !g_ascii_strncasecmp(text, rules[rule].name, dot - text))
			return true;
	return false;
}

bool known_findings_include(const GPtrArray *ids, const char *id)
{
	for (unsigned int i = 0; i < ids->len; i++)
		if (!g_ascii_strcasecmp(ids->pdata[i], id))
			return true;
	return false;
}

bool known_findings_read(GPtrArray *ids, const char *path, GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autofree char *bytes = NULL;
	gsize size;

	if (file_is_endless(path))
		return fail_usage(error, "%s has no end; give --known a file", path);
	if (!g_file_get_contents(path, &bytes, &size, &cause))
		return fail_usage(error, "%s; check --known", cause->message);
	if (strlen(bytes) != size)
		return fail_usage(error, "%s has NUL bytes, as UTF-16 does; save it as UTF-8",
				  path);

	g_autoptr(GString) text = g_string_new(bytes);

	g_string_replace(text, BYTE_ORDER_MARK, "", 0);
	g_string_replace(text, NO_BREAK_SPACE, " ", 0);
	g_string_replace(text, "\r\n", "\n", 0);

	g_auto(GStrv) lines = g_strsplit_set(text->str, "\r\n", -1);

	for (size_t i = 0; lines[i]; i++) {
		const char *id = g_strstrip(g_strdelimit(lines[i], "#", '\0'));
		g_autofree char *shown = g_utf8_make_valid(id, MIN(strlen(id), 100));

		if (*id && !is_id(id))
			return fail_usage(
				error,
				"%s, line %zu: '%s' is not a finding's ID, such as interrupt-level.PMCR_EL0; put one on each line, and start a comment with #",
				path, i + 1, shown);
		if (*id && !known_findings_include(ids, id))
			g_ptr_array_add(ids, g_strdup(id));
	}
	return true;
}
