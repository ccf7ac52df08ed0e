/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_PMUVM_FUZZ_GUEST_LINK_H
#define TOOLS_PMUVM_FUZZ_GUEST_LINK_H

#include <glib.h>
#include <stdint.h>

/* A copy of the guest's ELF file, with the program in place of the segment of that size. */
GBytes *guest_link(const uint8_t *guest, const uint8_t *guest_end, size_t placeholder_size,
		   const void *program, size_t program_size);

#endif
