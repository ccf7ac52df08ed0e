/* SPDX-License-Identifier: MIT */
#ifndef ARM_CODE_H
#define ARM_CODE_H

#include "tests/guests/arm/runtime/cpu.h"

code_t count_down, call_twice, move_pairs, call_kernel, touch_8_pages, store, add_16_times, add_one,
	add_two, add_conditionally, store_conditionally;

/* Its return, and the SVC that ends run_in_user(). */
#define FRAME_INSTRUCTIONS 2

#ifdef __thumb__
#define THUMB 1
#else
#define THUMB 0
#endif

static inline uintptr_t address_of(code_t *code)
{
	return (uintptr_t)code - THUMB;
}

#endif
