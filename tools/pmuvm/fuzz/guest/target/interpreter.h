/* SPDX-License-Identifier: MIT */
/* What the interpreter needs of an architecture. Only one CPU takes steps at a time. */
#ifndef TOOLS_PMUVM_FUZZ_GUEST_TARGET_INTERPRETER_H
#define TOOLS_PMUVM_FUZZ_GUEST_TARGET_INTERPRETER_H

#include "tests/guests/runtime/guest.h"
#include "tools/pmuvm/fuzz/guest/target/protocol.h"

/* Calls the function on each of the CPUs, once that CPU is ready for steps. */
void start_cpus(unsigned int count, void (*function)(unsigned int cpu));

/* The result comes in as zeros. */
void take_step(const struct target_step *step, struct target_result *result);

/* Sleeping may end for no reason. */
void sleep_until_woken(void);
void wake_cpu(unsigned int cpu);

#endif
