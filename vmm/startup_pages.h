/* SPDX-License-Identifier: MIT */
/*
 * Most pages of pmuvm and its libraries are mapped only for start-up: symbol tables, option
 * parsing, decompressors and self-tests. Once the guest runs they are unmapped, so that the host
 * reclaims them first. Those that are still used come back from the page cache.
 */
#ifndef VMM_STARTUP_PAGES_H
#define VMM_STARTUP_PAGES_H

struct startup_pages;

/* Call it before the sandbox. The main loop does the work a little later, so no boot waits for it.
 */
struct startup_pages *startup_pages_release_soon(void);
void startup_pages_free(struct startup_pages *pages);

#endif
