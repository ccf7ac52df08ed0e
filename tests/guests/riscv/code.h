/* SPDX-License-Identifier: MIT */
/* The functions of code.S, which says what each executes. */
#ifndef GUEST_RISCV_CODE_H
#define GUEST_RISCV_CODE_H

#include "tests/guests/riscv/runtime/cpu.h"

code_t count_down, mixed_sizes, each_branch, each_access, load, store, call_sbi, breakpoint,
	all_zeros, read_mstatus, read_sstatus, read_cycle, read_instret, read_counter3,
	write_counter3, square_root, path, start_and_run_path;

#define PATH_LENGTH 7
extern const uintptr_t path_steps[PATH_LENGTH];

/* What hpmcounter3 counts during the call, to which it adds 2 instructions, one of them a jump. */
uint64_t measure(uint64_t argument, code_t *code);

/* A function to copy: LI A0 with its number in bits 31:20, a NOP and a return. */
extern const uint32_t code_template[3];

#endif
