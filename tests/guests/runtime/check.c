// SPDX-License-Identifier: MIT
#include "tests/guests/runtime/guest.h"

static unsigned int checks;
static unsigned int failures;

static void report(bool holds, const char *format, va_list arguments)
{
	failures += !holds;
	print("%s %u - ", holds ? "ok" : "not ok", ++checks);
	vprint(format, arguments);
	print("\n");
}

void check(bool holds, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	report(holds, format, arguments);
	va_end(arguments);
}

void check_equal(uint64_t got, uint64_t expected, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	report(got == expected, format, arguments);
	va_end(arguments);
	if (got != expected)
		print("# expected 0x%llx, got 0x%llx\n", (unsigned long long)expected,
		      (unsigned long long)got);
}

void check_between(uint64_t got, uint64_t least, uint64_t most, const char *format, ...)
{
	const bool holds = least <= got && got <= most;
	va_list arguments;

	va_start(arguments, format);
	report(holds, format, arguments);
	va_end(arguments);
	if (!holds)
		print("# expected %llu to %llu, got %llu\n", (unsigned long long)least,
		      (unsigned long long)most, (unsigned long long)got);
}

void bail_out(const char *format, ...)
{
	va_list arguments;

	print("Bail out! ");
	va_start(arguments, format);
	vprint(format, arguments);
	va_end(arguments);
	print("\n");
	guest_exit(1);
}

void spin(uint64_t duration)
{
	const uint64_t began = ticks();

	while (ticks() - began < duration)
		relax();
}

void guest_run(void)
{
	guest_main();
	print("1..%u\n", checks);
	guest_exit(failures != 0);
}
