// SPDX-License-Identifier: MIT
/*
 * Usage: scribble MEBIBYTES [endless]
 *
 * For each byte on stdin, checks all that it last wrote to its memory and writes something else.
 * A page that a migration has left stale makes it fail.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SWEEPS_PER_BYTE 8

__attribute__((noinline)) static bool sweep(uint64_t *words, size_t count, uint64_t number)
{
	uint64_t wrong = 0;

	for (size_t i = 0; i < count; i++) {
		wrong |= words[i] ^ (i | 1) * number;
		words[i] = (i | 1) * (number + 1);
	}
	return !wrong;
}

int main(int argc, char **argv)
{
	const size_t count = (argc > 1 ? strtoul(argv[1], NULL, 10) : 1) * (1 << 20) / 8;
	uint64_t *words = calloc(count, sizeof(*words));
	uint64_t sweeps = 0;
	bool is_whole = words;
	char byte;

	while (is_whole && (argc > 2 || read(STDIN_FILENO, &byte, 1) == 1))
		for (int i = 0; is_whole && i < SWEEPS_PER_BYTE; i++) {
			is_whole = sweep(words, count, sweeps++);
			if (sweeps == 1 && argc > 2)
				fputs("scribbling\n", stderr);
		}
	fputs(is_whole ? "memory is whole\n" : "memory is STALE\n", stderr);
	free(words);
	return !is_whole;
}
