/* SPDX-License-Identifier: MIT */
/*
 * Faster ways through Unicorn's busiest paths. The build has a static Unicorn call these in place
 * of its own functions (see vmm/local.mk). A shared one never does, and is only slower for it.
 */
#ifndef ARCH_X86_SOFT_SHORTCUTS_H
#define ARCH_X86_SOFT_SHORTCUTS_H

#include "arch/x86/soft/soft.h"

/* Unicorn passes them nothing of pmuvm's, so they serve one x86 machine in a process: this one. */
void x86_shortcuts_serve(struct soft *soft);

/* Unicorn's types are opaque here, but a translation starts with its guest address. */
const void *__wrap_helper_lookup_tb_ptr_x86_64(struct x86_registers *regs);
bool __wrap_qht_remove(void *table, const uint64_t *translation, uint32_t hash);
bool __wrap_qht_reset_size(uc_engine *uc, void *table, size_t size);
bool __wrap_unicorn_fill_tlb_x86_64(void *cpu, uint64_t address, int size, int access, int tlb,
				    bool may_fail, uintptr_t host_pc);
void __wrap_tlb_flush_x86_64(void *cpu);
void __wrap_tlb_flush_page_x86_64(void *cpu, uint64_t address);
void __wrap_cpu_x86_update_cr3_x86_64(struct x86_registers *regs, uint64_t cr3);

#endif
