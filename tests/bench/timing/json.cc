/* SPDX-License-Identifier: MIT */
/* Writes and parses JSON: a lexer, many small allocations, and much code. */
#include <nlohmann/json.hpp>

#include "random.h"

int main()
{
	nlohmann::json orders;

	for (int id = 0; id < 600; id++)
		orders.push_back(
			{ { "id", id },
			  { "customer", "customer " + std::to_string(next_random() % 100000) },
			  { "price", static_cast<double>(next_random() % 100000) / 100 },
			  { "paid", next_random() % 2 == 0 },
			  { "items",
			    std::vector<uint64_t>(next_random() % 6, next_random() % 999) } });
	for (int round = 0; round < 8; round++)
		if (nlohmann::json::parse(orders.dump(round % 2 ? 2 : -1)) != orders)
			return 1;
	return 0;
}
