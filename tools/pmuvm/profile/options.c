/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/profile/options.h"

#include <string.h>

#include "vmm/error.h"

#define OPTIONAL_VALUE 'I'

static const GOptionEntry *find_letter(const GOptionEntry *entries, char letter)
{
	while (entries->long_name && (!letter || entries->short_name != letter))
		entries++;
	return entries->long_name ? entries : NULL;
}

/* Those of run's options that take no value. */
static const char *const flags[] = { "balloon", "nested", "reboot", "rng", NULL };

static bool awaits_value(const GOptionEntry *entries, const char *long_name)
{
	for (; entries->long_name; entries++)
		if (g_str_equal(long_name, entries->long_name))
			return entries->arg != G_OPTION_ARG_NONE;
	return !strchr(long_name, '=') && !g_strv_contains(flags, long_name);
}

/* Adds each short option and any value as a word of its own. Says whether `next` is a value. */
static bool split_letters(const GOptionEntry *entries, const char *letters, const char *next,
			  GStrvBuilder *words)
{
	const GOptionEntry *entry;

	for (; (entry = find_letter(entries, *letters)); letters++) {
		g_strv_builder_add(words, (char[]){ '-', *letters, '\0' });
		if (entry->arg == G_OPTION_ARG_NONE)
			continue;
		if (!letters[1] && (*letters != OPTIONAL_VALUE || (next && *next != '-')))
			return true;
		g_strv_builder_add(words, letters + 1);
		return false;
	}
	if (*letters)
		g_strv_builder_add(words, (char[]){ '-', *letters, '\0' });
	return false;
}

static bool point_to_command(const char *name, const char *word, GError **error)
{
	return fail_usage(
		error,
		"unexpected argument '%s': %s watches a whole guest, given with --kernel; for one of your commands, use `pmuvm measure -- COMMAND` or `pmuvm exec -- perf %s COMMAND`",
		word, name, name);
}

bool parse_perf_options(GOptionContext *context, const GOptionEntry *entries, char **argv,
			GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	bool is_value = true; /* like the command's name, it stays as it is */

	for (; *argv; argv++) {
		const char *word = *argv;

		if (!is_value && word[0] == '-' && find_letter(entries, word[1])) {
			is_value = split_letters(entries, word + 1, argv[1], builder);
		} else {
			g_strv_builder_add(builder, word);
			is_value = !is_value && g_str_has_prefix(word, "--") &&
				   awaits_value(entries, word + 2);
		}
	}

	g_auto(GStrv) words = g_strv_builder_end(builder);
	const guint count = g_strv_length(words);
	g_autofree char **unparsed = g_memdup2(words, (count + 1) * sizeof(*words));

	char **rest = unparsed;
	int left = (int)count;

	/* A command's own options are none of pmuvm's. */
	g_option_context_set_strict_posix(context, TRUE);
	if (!g_option_context_parse(context, &left, &rest, error))
		return false;

	const int first = left > 1 && g_str_equal(rest[1], "--") ? 2 : 1;

	return first == left || point_to_command(rest[0], rest[first], error);
}
