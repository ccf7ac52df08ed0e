/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_PMUVM_MEASURE_DEMANGLE_H
#define TOOLS_PMUVM_MEASURE_DEMANGLE_H

#define MAX_FUNCTION_NAME 1024

/*
 * The name of a symbol's function as its source has it, in printable UTF-8. What a rebuild may
 * change is left out: Rust's hashes, and the suffixes of a function's clones and cold parts.
 */
char *demangle(const char *symbol);

#endif
