/* SPDX-License-Identifier: MIT */
/* x86's frames and registers, for profiling on either engine. */
#ifndef ARCH_X86_PROFILE_H
#define ARCH_X86_PROFILE_H

#include "arch/x86/paging.h"
#include "vmm/profile/view.h"

extern const struct profile_arch x86_profile_arch;

/* A register_family's `kind`. */
enum x86_register_kind {
	X86_GENERAL, /* its place is its number in an instruction */
	X86_IP,
	X86_FLAGS,
	X86_CS,
	X86_SS,
	X86_XMM,
	X86_YMM_HIGH,
	X86_YMM,
	X86_ZMM,
	X86_OPMASK,
	X86_APX,
};

/* What both engines have at hand. */
struct x86_general_state {
	uint64_t gprs[16];
	uint64_t ip, flags, cs, ss;
};

/* False if the register is not among those. */
bool x86_read_general(const struct x86_general_state *state, const struct cpu_register *reg,
		      uint64_t *word);

/* Where vector 0 goes in long mode, or 0. */
uint64_t x86_trap_entry(const struct cpu_view *view, uint64_t idt_base);

#endif
