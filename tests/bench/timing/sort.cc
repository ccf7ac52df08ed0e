/* SPDX-License-Identifier: MIT */
/* Sorts random numbers in three ways: branches that cannot be predicted. */
#include <algorithm>
#include <vector>

#include "random.h"

int main()
{
	std::vector<uint32_t> quick(180000);

	std::generate(quick.begin(), quick.end(), next_random);

	std::vector<uint32_t> merge = quick, heap = quick;

	std::sort(quick.begin(), quick.end());
	std::stable_sort(merge.begin(), merge.end());
	std::make_heap(heap.begin(), heap.end());
	std::sort_heap(heap.begin(), heap.end());
	return quick != merge || quick != heap;
}
