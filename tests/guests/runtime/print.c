// SPDX-License-Identifier: MIT
#include "tests/guests/runtime/guest.h"

static void print_number(uint64_t value, unsigned int base)
{
	char digits[20];
	size_t length = 0;

	do {
		digits[length++] = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
	while (length)
		console_put(digits[--length]);
}

void vprint(const char *format, va_list arguments)
{
	for (; *format; format++) {
		if (*format != '%') {
			console_put(*format);
			continue;
		}
		format++;
		if (*format == 's') {
			for (const char *text = va_arg(arguments, const char *); *text; text++)
				console_put(*text);
		} else if (*format == 'l') {
			format += format[1] == 'l' ? 2 : 1;
			print_number(va_arg(arguments, uint64_t), *format == 'x' ? 16 : 10);
		} else {
			print_number(va_arg(arguments, unsigned int), *format == 'x' ? 16 : 10);
		}
	}
}

void print(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vprint(format, arguments);
	va_end(arguments);
}
