/* SPDX-License-Identifier: MIT */
/*
 * What every bare-metal guest has, on any architecture. A guest defines guest_main() and makes
 * checks. They come out on the console as TAP, and the guest exits with 0 only if all held.
 * Nothing here takes a lock: only the boot CPU reports.
 */
#ifndef GUEST_H
#define GUEST_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BIT(n)		  (UINT64_C(1) << (n))
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(at)	  __attribute__((format(printf, at, (at) + 1)))

void guest_main(void);

static inline volatile uint8_t *byte_at(uintptr_t address)
{
	return (volatile uint8_t *)address;
}

static inline volatile uint32_t *word_at(uintptr_t address)
{
	return (volatile uint32_t *)address;
}

/* The formats are %s, %u and %x, the last two also with l or ll, for 64 bits. */
void print(const char *format, ...) PRINTF(1);
void vprint(const char *format, va_list arguments);

void check(bool holds, const char *format, ...) PRINTF(2);
void check_equal(uint64_t got, uint64_t expected, const char *format, ...) PRINTF(3);
void check_between(uint64_t got, uint64_t least, uint64_t most, const char *format, ...) PRINTF(4);
_Noreturn void bail_out(const char *format, ...) PRINTF(1);

/* Time passes in the architecture's ticks, which no test may take for a count or a rate. */
void spin(uint64_t duration);

/* Seconds long, since the host may be busy. Only a failing test waits it out. */
#define PATIENCE (UINT64_C(20) * 1000 * 1000 * 1000)

/* Spins until the condition holds, or for PATIENCE; says whether it held. */
#define eventually(condition)                                                 \
	({                                                                    \
		const uint64_t began_ = ticks();                              \
		bool held_;                                                   \
		while (!(held_ = (condition)) && ticks() - began_ < PATIENCE) \
			relax();                                              \
		held_;                                                        \
	})

/* An architecture's runtime sets the machine up, calls guest_run(), and provides the rest. */
_Noreturn void guest_run(void);
void console_put(char c);
uint64_t ticks(void);
void relax(void); /* in a loop that only waits */
_Noreturn void guest_exit(uint8_t status);

#endif
