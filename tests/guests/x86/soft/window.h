/* SPDX-License-Identifier: MIT */
/*
 * Exact counting. A window is an assembly function that turns counters on, runs known code and
 * turns them off. That code may use R9, which holds `data`, and must leave R10 alone.
 */
#ifndef GUEST_X86_WINDOW_H
#define GUEST_X86_WINDOW_H

/* The WRMSR that opens a window counts, and the three instructions before the closing one. */
#define WINDOW_INSTRUCTIONS 4

#ifdef __ASSEMBLER__
/* clang-format off */
.macro open_window
	mov %edi, %r10d
	mov %rdx, %r9
	mov %edi, %ecx
	mov %esi, %eax
	xor %edx, %edx
	wrmsr
.endm

.macro close_window
	mov %r10d, %ecx
	xor %eax, %eax
	xor %edx, %edx
	wrmsr
	ret
.endm
/* clang-format on */
#else

#include "tests/guests/x86/runtime/pmu.h"

typedef void window_t(uint32_t global_control, uint32_t counters, void *data);

enum event {
	INSTRUCTIONS,
	CYCLES,
	BRANCHES,
	COND_BRANCHES,
	TAKEN_BRANCHES,
	CALLS,
	RETURNS,
	LOADS,
	STORES,
	MEM_ACCESS,
	REF_CYCLES,
	BRANCH_MISSES,
	CACHE_REFERENCES,
	CACHE_MISSES,
	EVENTS
};

const char *event_name(enum event event);

/* AMD has no code for calls. */
bool event_exists(enum event event);

/* Clears a counter and selects an event for it. The global control still holds it back. */
void counter_select(unsigned int counter, enum event event, uint64_t flags);

/* Runs the window with nothing but this event selected, and returns its count. */
uint64_t count_in(window_t *window, void *data, enum event event, uint64_t flags);

#endif
#endif
