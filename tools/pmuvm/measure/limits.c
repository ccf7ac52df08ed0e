/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/measure/limits.h"

#include <inttypes.h>
#include <string.h>

#include "tools/pmuvm/profile/events.h"

#define DIGITS	     "0123456789"
#define MAX_DECIMALS 9
#define EXAMPLE	     "write it like instructions=1%%, cycles:uk=0.5%% or branches=1000"

static uint64_t power_of_ten(uint32_t exponent)
{
	uint64_t power = 1;

	while (exponent--)
		power *= 10;
	return power;
}

static bool parse_modes(const char *text, enum modes *modes)
{
	*modes = 0;
	for (; *text; text++) {
		if (!strchr("uUkK", *text))
			return false;
		*modes |= g_ascii_tolower(*text) == 'u' ? MODES_USER : MODES_KERNEL;
	}
	return *modes;
}

/* In whole numbers, so that a count that is exactly at its limit passes. */
static bool parse_amount(char *text, const char *whole, struct limit *limit, GError **error)
{
	limit->is_percentage = g_str_has_suffix(text, "%");
	if (limit->is_percentage)
		text[strlen(text) - 1] = '\0';
	text = g_strstrip(text + (*text == '+'));

	char *point = text + strspn(text, DIGITS);

	if (*point == '.' && limit->is_percentage) {
		limit->decimals = (uint32_t)strlen(point + 1);
		memmove(point, point + 1, limit->decimals + 1);
	} else if (*point == '.') {
		return fail_usage(error,
				  "--limit '%s' is no whole count; add %% if it is a percentage",
				  whole);
	}
	if (limit->decimals > MAX_DECIMALS)
		return fail_usage(error, "--limit '%s' is too fine; give at most %d decimal places",
				  whole, MAX_DECIMALS);
	return g_ascii_string_to_unsigned(text, 10, 0, INT64_MAX, &limit->amount, NULL) ||
	       fail_usage(error, "--limit '%s' has no amount by which the count may grow; " EXAMPLE,
			  whole);
}

/* From the right, since a region's name may hold any of the signs. */
static bool parse_limit(const char *whole, struct limit *limit, GError **error)
{
	g_autofree char *text = g_strdup(whole);
	char *amount = strrchr(text, '=');

	if (!amount)
		return fail_usage(error, "--limit '%s' is not EVENT=AMOUNT; " EXAMPLE, whole);
	*amount++ = '\0';

	char *slash = strrchr(text, '/');
	char *event = slash ? slash + 1 : text;
	char *modes = strchr(event, ':');

	if (slash)
		limit->region = g_strndup(text, (gsize)(slash - text));
	limit->modes = MODES_USER;
	if (modes)
		*modes++ = '\0';
	if (modes && !parse_modes(g_strstrip(modes), &limit->modes))
		return fail_usage(error, "--limit '%s' has an unknown mode; use :u, :k or :uk",
				  whole);
	return events_parse_name(g_strstrip(event), &limit->event, error) &&
	       parse_amount(g_strstrip(amount), whole, limit, error);
}

static void clear_limit(gpointer limit)
{
	g_free(((struct limit *)limit)->region);
}

/* A comma parts two limits only after an amount. */
static bool parse_list(const char *text, GArray *limits, GError **error)
{
	do {
		const char *end = strchrnul(strchrnul(text, '='), ',');
		g_autofree char *item = g_strstrip(g_strndup(text, (gsize)(end - text)));

		if (*end && g_ascii_isdigit(end[-1]) && g_ascii_isdigit(end[1]))
			return fail_usage(
				error,
				"--limit '%s' has a comma in a number; write decimals with a point, and thousands with nothing",
				text);
		g_array_set_size(limits, limits->len + 1);
		if (!parse_limit(item, &g_array_index(limits, struct limit, limits->len - 1),
				 error))
			return false;
		text = end + strspn(end, ", ");
	} while (*text);
	return true;
}

GArray *limits_parse(char *const *texts, GError **error)
{
	g_autoptr(GArray) limits = g_array_new(FALSE, TRUE, sizeof(struct limit));

	g_array_set_clear_func(limits, clear_limit);
	for (; texts && *texts; texts++)
		if (!parse_list(*texts, limits, error))
			return NULL;
	return g_steal_pointer(&limits);
}

bool limit_is_exceeded(const struct limit *limit, uint64_t old, uint64_t new)
{
	if (new <= old)
		return false;
	if (!limit->is_percentage)
		return new - old > limit->amount;
	return (unsigned __int128)(new - old) * 100 * power_of_ten(limit->decimals) >
	       (unsigned __int128)old * limit->amount;
}

char *limit_amount_text(const struct limit *limit)
{
	const uint64_t unit = power_of_ten(limit->decimals);

	if (!limit->decimals)
		return g_strdup_printf("%" PRIu64 "%s", limit->amount,
				       limit->is_percentage ? "%" : "");
	return g_strdup_printf("%" PRIu64 ".%0*" PRIu64 "%%", limit->amount / unit,
			       (int)limit->decimals, limit->amount % unit);
}
