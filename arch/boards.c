/* SPDX-License-Identifier: MIT */
#include "arch/boards.h"

#include "arch/arm/board.h"
#include "arch/riscv/board.h"
#include "arch/x86/board.h"

const struct board *const boards[] = { &x86_board, &arm64_board, &arm32_board, &riscv64_board,
				       NULL };
