/* SPDX-License-Identifier: MIT */
/* The functions of an ELF file that the guest chose, by their offsets in the file. */
#ifndef TOOLS_PMUVM_MEASURE_ELF_FUNCTIONS_H
#define TOOLS_PMUVM_MEASURE_ELF_FUNCTIONS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct elf_function {
	uint64_t start, end;
	const char *symbol; /* NULL between functions */
};

struct elf_functions;

/* Whether these first bytes of a file are those of a program or library of reasonable shape. */
bool elf_is_loadable(const void *start, size_t size);

/*
 * A file that cannot be read, or is no longer the one of `status`, has no functions. Neither has
 * one whose symbols would take more bytes than `*room`, from which they are taken.
 */
struct elf_functions *elf_functions_read(const char *path, const struct stat *status, size_t *room);
struct elf_functions *elf_functions_parse(const void *image, size_t size, size_t *room);
void elf_functions_free(struct elf_functions *functions);

/* The range has the offset in it, and is within one segment or else one page. */
struct elf_function elf_functions_find(const struct elf_functions *functions, uint64_t offset);

#endif
