/* SPDX-License-Identifier: MIT */
/* Searches text with std::regex, which interprets an automaton by backtracking. */
#include <regex>
#include <string>

#include "random.h"

int main()
{
	static const char letters[] = "eeettaaooiinnsshrdlcu0123@.     ";
	std::string text;

	for (int i = 0; i < 38000; i++)
		text += letters[next_random() % (sizeof(letters) - 1)];
	for (const char *pattern : { "[a-z]+@[a-z]+\\.[a-z]+", "(the|and|ion|ent)[a-z]*",
				     "\\d+\\.\\d+", "\\b(\\w)\\w*\\1\\b" }) {
		const std::regex regex(pattern);

		if (!std::distance(std::sregex_iterator(text.begin(), text.end(), regex),
				   std::sregex_iterator()))
			return 1;
	}
	return 0;
}
