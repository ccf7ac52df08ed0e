/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/measure/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#define MAX_SYMBOL_SIZE (16 * MAX_FUNCTION_NAME)

struct output {
	GString *text;
	jmp_buf is_full;
};

/* A short symbol can stand for a name of any length, and a callback has no other way to stop. */
static void append(const char *text, size_t size, void *opaque)
{
	struct output *output = opaque;

	g_string_append_len(output->text, text, (gssize)size);
	if (output->text->len > MAX_FUNCTION_NAME)
		longjmp(output->is_full, 1);
}

static bool demangle_with(int (*demangler)(const char *, int, demangle_callbackref, void *),
			  const char *symbol, GString *text)
{
	struct output output = { .text = g_string_truncate(text, 0) };

	if (setjmp(output.is_full))
		return true;
	return demangler(symbol, DMGL_PARAMS | DMGL_ANSI, append, &output);
}

/* Only known suffixes go, since Go's names and Rust's older symbols have dots of their own. */
static void cut_suffixes(char *symbol)
{
	static const char *const suffixes[] = { ".__uniq",   ".cold", ".constprop",
						".isra",     ".llvm", ".localalias",
						".lto_priv", ".part", ".specialized" };

	if (g_str_has_prefix(symbol, "_") || !strchr(symbol, '/'))
		symbol[strcspn(symbol, "@")] = '\0';
	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
		char *suffix = strstr(symbol, suffixes[i]);
		const char *rest = suffix ? suffix + strlen(suffixes[i]) : NULL;

		if (rest && (!*rest || (rest[0] == '.' && g_ascii_isdigit(rest[1]))))
			*suffix = '\0';
	}
}

char *demangle(const char *symbol)
{
	g_autofree char *bare = g_strndup(symbol, strnlen(symbol, (size_t)MAX_SYMBOL_SIZE));
	g_autoptr(GString) text = g_string_new(NULL);
	GString *name = g_string_new(NULL);

	cut_suffixes(bare);
	/* Rust's older symbols are valid C++ ones too. */
	if (!demangle_with(rust_demangle_callback, bare, text) &&
	    !demangle_with(cplus_demangle_v3_callback, bare, text))
		g_string_assign(text, *bare ? bare : "?");

	g_autofree char *valid =
		g_utf8_make_valid(text->str, (gssize)MIN(text->len, MAX_FUNCTION_NAME));

	for (const char *at = valid; *at; at = g_utf8_next_char(at))
		g_string_append_unichar(
			name, g_unichar_isprint(g_utf8_get_char(at)) ? g_utf8_get_char(at) : '?');
	g_string_append(name, text->len > MAX_FUNCTION_NAME ? "..." : "");
	return g_string_free(name, FALSE);
}
