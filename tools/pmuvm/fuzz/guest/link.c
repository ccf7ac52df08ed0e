/* SPDX-License-Identifier: MIT */
/* Puts a program at the end of a guest's file, and points its placeholder's segment at it. */
#include "tools/pmuvm/fuzz/guest/link.h"

#include <elf.h>

#define SEGMENT_ALIGNMENT 4096

#define POINT_AT_PROGRAM(Elf, file, placeholder_size, offset, size)             \
	do {                                                                    \
		const Elf##_Ehdr *header = (const Elf##_Ehdr *)(file);          \
		Elf##_Phdr *segment = (Elf##_Phdr *)((file) + header->e_phoff); \
                                                                                \
		while (segment->p_memsz != (placeholder_size))                  \
			segment++;                                              \
		segment->p_offset = (uint32_t)(offset);                         \
		segment->p_filesz = segment->p_memsz = (uint32_t)(size);        \
	} while (0)

GBytes *guest_link(const uint8_t *guest, const uint8_t *guest_end, size_t placeholder_size,
		   const void *program, size_t program_size)
{
	const size_t code_size = (uintptr_t)guest_end - (uintptr_t)guest;
	const size_t offset = (code_size / SEGMENT_ALIGNMENT + 1) * SEGMENT_ALIGNMENT;
	uint8_t *file = g_malloc0(offset + program_size);

	memcpy(file, guest, code_size);
	memcpy(file + offset, program, program_size);
	if (file[EI_CLASS] == ELFCLASS64)
		POINT_AT_PROGRAM(Elf64, file, placeholder_size, offset, program_size);
	else
		POINT_AT_PROGRAM(Elf32, file, placeholder_size, offset, program_size);
	return g_bytes_new_take(file, offset + program_size);
}
