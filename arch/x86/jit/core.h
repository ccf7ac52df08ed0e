/* SPDX-License-Identifier: MIT */
/* What the x86-64 core does for the rest of the CPU. Each call is about the running vCPU. */
#ifndef ARCH_X86_JIT_CORE_H
#define ARCH_X86_JIT_CORE_H

#include "arch/x86/soft/cpu.h"

extern const struct soft_core x86_jit_core;

/* tlb.c */
void jit_flush_tlb(struct soft *soft, bool global_too);
void jit_flush_page(struct soft *soft, uint64_t address);
/* The host's address of a byte that a block could access, or NULL. */
uint8_t *jit_tlb_lookup(const struct soft *soft, uint64_t address, enum soft_access access,
			enum x86_privilege privilege, uint64_t *physical);
void jit_tlb_enter(struct x86_cpu *cpu, uint64_t address, const struct x86_page *page,
		   enum x86_privilege privilege);

/* stepped.c */
/* Fetches and decodes the instruction at RIP, or raises its fault. It holds until the next call. */
const struct x86_op *jit_fetch(struct x86_cpu *cpu);
/* That one for the timing model. */
struct timing_op jit_timing_op(const struct x86_op *op);
/* Has the host run that one, a KIND_COPY, on this memory. It raises what the host's CPU does. */
void jit_run_copy(struct x86_cpu *cpu, const struct x86_op *op, void *memory);

#endif
