/* SPDX-License-Identifier: MIT */
#include "arch/boards.h"

#include "arch/x86/board.h"

const struct board *const boards[] = { &x86_board, NULL };
