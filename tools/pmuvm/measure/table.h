/* SPDX-License-Identifier: MIT */
/* Tables and sentences, for a terminal or as Markdown. Whatever text they are given stays text. */
#ifndef TOOLS_PMUVM_MEASURE_TABLE_H
#define TOOLS_PMUVM_MEASURE_TABLE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum style {
	STYLE_TABLE,
	STYLE_MARKDOWN,
};

struct table;

/* One letter for each column: l or r for its side, or n for a name that users chose. */
struct table *table_new(const char *columns);
/* Cells come row by row, and the first row is the heading. */
void table_add(struct table *table, const char *text);
/* The same, and frees the text. */
void table_take(struct table *table, char *text);
/* Appends the table and an empty line, and frees it. */
void table_finish(struct table *table, enum style style, GString *out);

/* Appends a name that users chose, such as a command. Markdown gets it as code. */
void append_name(GString *out, enum style style, const char *name);

/* 1,234 */
char *count_text(uint64_t count);
/* +1,234 */
char *difference_text(uint64_t old, uint64_t new);
/* +0.12%, with enough places that a change never shows as none. */
char *percentage_text(uint64_t old, uint64_t new);

#endif
