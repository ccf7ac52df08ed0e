/* SPDX-License-Identifier: MIT */
/*
 * The argument of one of QEMU's options, as KEY=VALUE,... or as JSON. Settings are crossed off as
 * they are taken, so that whatever nobody understood is left over, and can be refused.
 */
#ifndef TOOLS_PMUVM_LIBVIRT_SETTINGS_H
#define TOOLS_PMUVM_LIBVIRT_SETTINGS_H

#include "vmm/error.h"

/*
 * A table from keys to values, which all live in `strings`. A first word without '=' is the value
 * of `first_key`, if there is one. Nested keys are joined by dots, and booleans are on or off.
 */
GHashTable *settings_parse(const char *text, const char *first_key, GStringChunk *strings,
			   GError **error);

/* Takes the text up to the next comma, as a new string. Two commas stand for one. */
char *settings_next_word(const char **text);

/* NULL if it is not set. */
char *settings_take(GHashTable *settings, const char *key);
bool settings_take_flag(GHashTable *settings, const char *key);

/* Fails unless each KEY=VALUE that is left matches one of the patterns. */
bool settings_finish(GHashTable *settings, const char *owner, const char *patterns, GError **error);

/* Patterns are separated by spaces, and may have * and ? in them. */
bool matches_any(const char *patterns, const char *text);

#endif
