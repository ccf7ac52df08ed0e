/* SPDX-License-Identifier: MIT */
/* Counts random keys in a tree and a hash table, of 8 MiB together: chains of cache misses. */
#include <map>
#include <unordered_map>

#include "random.h"

int main()
{
	std::map<uint64_t, uint32_t> tree;
	std::unordered_map<uint64_t, uint32_t> table;

	for (int i = 0; i < 350000; i++) {
		const uint64_t key = next_random() % 100000 * UINT64_C(0x9e3779b97f4a7c15);

		if (++tree[key] != ++table[key])
			return 1;
	}
	return 0;
}
