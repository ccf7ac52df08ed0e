/* SPDX-License-Identifier: MIT */
/* More address space than the runtime's 2 MiB, for a guest with 16 MiB of RAM. */
#ifndef GUEST_X86_PAGING_H
#define GUEST_X86_PAGING_H

#define PAGE_SIZE    4096
#define LINE_SIZE    64
#define PTE_PRESENT  0x01
#define PTE_WRITABLE 0x02
#define PTE_USER     0x04
#define PTE_LARGE    0x80
#define PTE_ALL	     (PTE_PRESENT | PTE_WRITABLE | PTE_USER)

/* 512 pages that a guest maps as it likes. */
#define SCRATCH 0x200000

#ifndef __ASSEMBLER__
#include "tests/guests/runtime/guest.h"

#define PTE_NO_EXECUTE BIT(63)

extern uint64_t scratch_entries[];

/* Entry n maps the nth 2 MiB. */
uint64_t *page_directory(void);

void paging_init(void);

/* Sets the entry of a scratch page, and returns the page's address. */
void *map_scratch(unsigned int page, uint64_t entry);

/* Whole cache lines that nothing has touched, mapped to themselves. */
void *cold_lines(size_t count);

#endif
#endif
