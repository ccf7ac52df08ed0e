/* SPDX-License-Identifier: MIT */
#ifndef VPMU_BITS_H
#define VPMU_BITS_H

#include <stdint.h>

#define VPMU_ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define VPMU_BIT(n)	       (UINT64_C(1) << (n))

/* The lowest n bits, for n up to 64. */
static inline uint64_t vpmu_low_bits(unsigned int n)
{
	return n < 64 ? VPMU_BIT(n) - 1 : UINT64_MAX;
}

/* Clears the lowest set bit, of which there must be one, and returns its number. */
static inline unsigned int vpmu_take_bit(uint64_t *bits)
{
	unsigned int n = __builtin_ctzll(*bits);

	*bits &= *bits - 1;
	return n;
}

static inline uint64_t vpmu_min(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t vpmu_max(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline uint64_t vpmu_saturating_add(uint64_t a, uint64_t b)
{
	return a + vpmu_min(b, UINT64_MAX - a);
}

#endif
