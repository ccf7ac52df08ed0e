/* SPDX-License-Identifier: MIT */
/* Errors travel up to main() as GErrors. Each message is one line: the cause, then the cure. */
#ifndef VMM_ERROR_H
#define VMM_ERROR_H

#include <glib.h>
#include <stdbool.h>

#define VMM_ERROR g_quark_from_static_string("pmuvm-error")

/* The codes are the exit statuses. */
enum vmm_error_code {
	VMM_ERROR_USAGE = 2,
	VMM_ERROR_FAILED = 125,
};

/* Both set the error and are false, for `return fail(error, ...)`. */
#define fail(error, ...)       (g_set_error(error, VMM_ERROR, VMM_ERROR_FAILED, __VA_ARGS__), false)
#define fail_usage(error, ...) (g_set_error(error, VMM_ERROR, VMM_ERROR_USAGE, __VA_ARGS__), false)

#endif
