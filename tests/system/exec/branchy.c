/* SPDX-License-Identifier: MIT */
/*
 * A loop that jumps over its rare cases, as the compiler is told to lay it out. Only a profile can
 * show that they are rare. Prints a checksum.
 */
#include <inttypes.h>
#include <stdio.h>

#define ROUNDS 3000000

static __attribute__((noinline)) uint64_t stir(uint64_t value)
{
	return value * 31 + 7;
}

static __attribute__((noinline)) uint64_t step(uint64_t sum, uint32_t round)
{
	if (__builtin_expect(round % 1024 == 1, 1))
		sum = stir(sum);
	sum += round;
	if (__builtin_expect(round % 512 == 2, 1))
		sum = stir(sum) + 1;
	sum ^= sum >> 7;
	if (__builtin_expect(round % 256 == 3, 1))
		sum = stir(sum) + 2;
	return sum + 3;
}

int main(void)
{
	uint64_t sum = 0;

	for (uint32_t round = 0; round < ROUNDS; round++)
		sum = step(sum, round);
	printf("%" PRIx64 "\n", sum);
	return 0;
}
