/* SPDX-License-Identifier: MIT */
/* Draws stacks as a flame graph: plain SVG with a tooltip on each frame, and no script. */
#include <inttypes.h>
#include <string.h>

#include "tools/pmuvm/profile/stacks.h"

/* In pixels. */
#define WIDTH		1200
#define MARGIN		10
#define TITLE_HEIGHT	36
#define ROW_HEIGHT	16
#define TEXT_INSET	3
#define CHARACTER_WIDTH 6.7
#define NARROWEST	0.5

struct canvas {
	FILE *out;
	double total;
	bool is_differential;
	double largest_change;
};

static double width_of(const struct canvas *canvas, const struct stack_node *node)
{
	return (WIDTH - 2 * MARGIN) * (double)node->total / canvas->total;
}

// NOLINTNEXTLINE(misc-no-recursion): a stack's depth is limited.
static uint32_t count_rows(const struct canvas *canvas, const struct stack_node *node)
{
	uint32_t above = 0;

	if (width_of(canvas, node) < NARROWEST)
		return 0;
	for_each_callee(at, node) {
		const uint32_t rows = count_rows(canvas, g_tree_node_value(at));

		above = MAX(above, rows);
	}
	return above + 1;
}

static double change_of(const struct stack_node *node)
{
	return (double)(int64_t)(node->total - node->baseline);
}

// NOLINTNEXTLINE(misc-no-recursion): a stack's depth is limited.
static void find_largest_change(struct canvas *canvas, const struct stack_node *node)
{
	if (width_of(canvas, node) < NARROWEST)
		return;
	canvas->largest_change = MAX(canvas->largest_change, ABS(change_of(node)));
	for_each_callee(at, node)
		find_largest_change(canvas, g_tree_node_value(at));
}

static uint32_t colour_of_change(const struct canvas *canvas, double change)
{
	if (change == 0)
		return 0xe4e4e4;

	const uint32_t pale = (uint32_t)(0xdc - 0x90 * ABS(change) / canvas->largest_change);

	return pale * 0x010101 | (change > 0 ? 0xff0000 : 0x0000ff);
}

/* A function has the same warm colour wherever it is. What has no name is grey. */
static uint32_t colour_of(const char *name)
{
	const uint32_t hash = g_str_hash(name) * 2654435761U;

	if (*name == '[')
		return 0xc8c8c8;
	return (224 + (hash >> 27)) << 16 | (100 + (hash >> 20 & 0x7f)) << 8 |
	       (40 + (hash >> 14 & 0x3f));
}

// NOLINTNEXTLINE(misc-no-recursion): a stack's depth is limited.
static void draw(const struct canvas *canvas, const struct stack_node *node, double x, uint32_t y)
{
	const double width = width_of(canvas, node);

	if (width < NARROWEST)
		return;

	const size_t room = (size_t)(MAX(width - TEXT_INSET, 0) / CHARACTER_WIDTH);
	const bool fits = (size_t)g_utf8_strlen(node->name, -1) <= room;
	g_autofree char *name = g_markup_escape_text(node->name, -1);
	g_autofree char *label = g_markup_escape_text(
		node->name,
		fits ? -1 :
		       g_utf8_offset_to_pointer(node->name, (glong)MAX(room, 2) - 2) - node->name);

	fprintf(canvas->out, "<g><title>%s (%" PRIu64 ", %.2f%%", name, node->total,
		100 * (double)node->total / canvas->total);
	if (canvas->is_differential)
		fprintf(canvas->out, ", %+.0f", change_of(node));
	fprintf(canvas->out,
		")</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"#%06x\"/>",
		x, y, width, ROW_HEIGHT - 1,
		canvas->is_differential ? colour_of_change(canvas, change_of(node)) :
					  colour_of(node->name));
	if (*label)
		fprintf(canvas->out, "<text x=\"%.1f\" y=\"%u\">%s%s</text>", x + TEXT_INSET,
			y + ROW_HEIGHT - 5, label, fits ? "" : "..");
	fputs("</g>\n", canvas->out);
	for_each_callee(at, node) {
		draw(canvas, g_tree_node_value(at), x, y - ROW_HEIGHT);
		x += width_of(canvas, g_tree_node_value(at));
	}
}

void stacks_print_flame_graph(const struct stack_node *root, const char *title,
			      bool is_differential, FILE *out)
{
	struct canvas canvas = { out, (double)MAX(root->total, 1),
				 .is_differential = is_differential };
	const uint32_t bottom = TITLE_HEIGHT + count_rows(&canvas, root) * ROW_HEIGHT;
	g_autofree char *valid = g_utf8_make_valid(title, -1);
	g_autofree char *text = g_markup_escape_text(valid, -1);

	fprintf(out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %u\" width=\"%d\" "
		"font-family=\"monospace\" font-size=\"11\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
		"<text x=\"%d\" y=\"22\" font-size=\"15\" text-anchor=\"middle\">%s</text>\n",
		WIDTH, bottom + MARGIN, WIDTH, WIDTH / 2, text);
	find_largest_change(&canvas, root);
	draw(&canvas, root, MARGIN, bottom - ROW_HEIGHT);
	fputs("</svg>\n", out);
}
