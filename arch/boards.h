/* SPDX-License-Identifier: MIT */
/* Every board. */
#ifndef ARCH_BOARDS_H
#define ARCH_BOARDS_H

#include "vmm/board.h"

/* NULL-terminated. */
extern const struct board *const boards[];

#endif
