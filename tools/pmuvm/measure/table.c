/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/measure/table.h"

#include <inttypes.h>
#include <string.h>

#define MAX_PLACES 12

struct table {
	const char *columns;
	GPtrArray *cells;
};

struct table *table_new(const char *columns)
{
	struct table *table = g_new(struct table, 1);

	*table = (struct table){ columns, g_ptr_array_new_with_free_func(g_free) };
	return table;
}

void table_take(struct table *table, char *text)
{
	g_ptr_array_add(table->cells, text);
}

void table_add(struct table *table, const char *text)
{
	table_take(table, g_strdup(text));
}

/* On one line, and with nothing that drives a terminal or turns the text around. */
static GString *printable(const char *bytes)
{
	g_autofree char *text = g_utf8_make_valid(bytes, -1);
	GString *out = g_string_new(NULL);

	for (const char *at = text; *at; at = g_utf8_next_char(at)) {
		const gunichar character = g_utf8_get_char(at);

		if (g_unichar_isprint(character))
			g_string_append_unichar(out, character);
		else
			g_string_append_printf(out, "\\u%04x", character);
	}
	return out;
}

/* Only in a code span is nothing markup, a link, a mention or an emoji. */
void append_name(GString *out, enum style style, const char *name)
{
	g_autoptr(GString) text = printable(name);
	g_autoptr(GString) fence = g_string_new("`");

	if (style == STYLE_TABLE || !text->len) {
		g_string_append(out, text->str);
		return;
	}
	while (strstr(text->str, fence->str))
		g_string_append_c(fence, '`');

	const char *space = fence->len > 1 ? " " : "";

	g_string_append_printf(out, "%s%s%s%s%s", fence->str, space, text->str, space, fence->str);
}

static size_t width_of(const char *text)
{
	size_t width = 0;

	for (; *text; text = g_utf8_next_char(text)) {
		const gunichar character = g_utf8_get_char(text);

		width += g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
	}
	return width;
}

static void print_aligned(const struct table *table, size_t columns, GString *out)
{
	g_autofree size_t *widths = g_new0(size_t, columns);

	for (guint i = 0; i < table->cells->len; i++)
		widths[i % columns] = MAX(widths[i % columns], width_of(table->cells->pdata[i]));
	for (guint i = 0; i < table->cells->len; i++) {
		const char *text = table->cells->pdata[i];
		const int padding = (int)(widths[i % columns] - width_of(text));
		const bool is_right = table->columns[i % columns] == 'r';

		g_string_append_printf(out, "  %*s%s%*s", is_right ? padding : 0, "", text,
				       is_right ? 0 : padding, "");
		if ((i + 1) % columns)
			continue;
		while (out->len && out->str[out->len - 1] == ' ')
			g_string_truncate(out, out->len - 1);
		g_string_append_c(out, '\n');
	}
}

static void print_markdown(const struct table *table, size_t columns, GString *out)
{
	for (guint i = 0; i < table->cells->len; i++) {
		g_string_append_printf(out, "| %s %s", (const char *)table->cells->pdata[i],
				       (i + 1) % columns ? "" : "|\n");
		for (size_t column = 0; i + 1 == columns && column < columns; column++)
			g_string_append_printf(out, "|%s%s",
					       table->columns[column] == 'r' ? "--:" : "---",
					       column + 1 < columns ? "" : "|\n");
	}
}

void table_finish(struct table *table, enum style style, GString *out)
{
	const size_t columns = strlen(table->columns);

	g_assert(columns);
	for (guint i = 0; i < table->cells->len; i++) {
		g_autofree char *text = table->cells->pdata[i];
		const bool is_name = i >= columns && table->columns[i % columns] == 'n';
		GString *cell = g_string_new(NULL);

		append_name(cell, is_name ? style : STYLE_TABLE, text);
		if (style == STYLE_MARKDOWN)
			g_string_replace(cell, "|", "\\|", 0);
		table->cells->pdata[i] = g_string_free(cell, FALSE);
	}
	(style == STYLE_MARKDOWN ? print_markdown : print_aligned)(table, columns, out);
	g_string_append_c(out, '\n');
	g_ptr_array_unref(table->cells);
	g_free(table);
}

char *count_text(uint64_t count)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%" PRIu64, count);
	for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
		g_string_insert_c(text, at, ',');
	return g_string_free(text, FALSE);
}

char *difference_text(uint64_t old, uint64_t new)
{
	g_autofree char *size = count_text(new > old ? new - old : old - new);

	return g_strconcat(new > old ? "+" : new < old ? "-" : "", size, NULL);
}

char *percentage_text(uint64_t old, uint64_t new)
{
	if (old == new || !old)
		return g_strdup(old == new ? "0%" : "new");

	const double size = 100 * (double)(new > old ? new - old : old - new) / (double)old;
	double shown = size * 100;
	int places = 2;

	for (; shown < 10 && places < MAX_PLACES; places++)
		shown *= 10;
	return g_strdup_printf("%c%.*f%%", new > old ? '+' : '-', places, size);
}
