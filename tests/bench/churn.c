/* SPDX-License-Identifier: MIT */
/*
 * Usage: churn FUNCTIONS KEPT
 *
 * A Linux program that writes that many functions into a ring with room for KEPT. It calls each
 * when it is new, and an older one too, and fails if any gives a wrong result.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SLOT_SIZE 64
#define ADDITIONS 8

#define MOV_EAX_IMM32 0xb8
#define ADD_EAX_IMM32 0x05
#define RET	      0xc3

static void write_function(uint8_t *code, uint32_t number)
{
	for (int i = 0; i <= ADDITIONS; i++) {
		*code++ = i ? ADD_EAX_IMM32 : MOV_EAX_IMM32;
		memcpy(code, &number, sizeof(number));
		code += sizeof(number);
	}
	*code = RET;
}

static int is_wrong(const uint8_t *code, uint32_t number)
{
	return ((uint32_t(*)(void))code)() != number * (ADDITIONS + 1);
}

int main(int argc, char **argv)
{
	const uint32_t functions = argc == 3 ? (uint32_t)strtoul(argv[1], NULL, 10) : 0;
	const size_t kept = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
	uint8_t *ring = mmap(NULL, kept * SLOT_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (!kept || ring == MAP_FAILED)
		return EXIT_FAILURE;
	for (uint32_t number = 0; number < functions; number++) {
		const uint32_t older = number - (uint32_t)(number < kept ? number : kept - 1) / 2;

		write_function(ring + number % kept * SLOT_SIZE, number);
		if (is_wrong(ring + number % kept * SLOT_SIZE, number) ||
		    is_wrong(ring + older % kept * SLOT_SIZE, older))
			return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}
