/* SPDX-License-Identifier: MIT */
/* x86 instructions in the timing model's terms. */
#ifndef ARCH_X86_SOFT_UOPS_H
#define ARCH_X86_SOFT_UOPS_H

#include "arch/x86/soft/instruction.h"
#include "vmm/soft/timing/op.h"

/* The caller marks branches. Its access is the explicit operand's: the stack's own are free. */
struct timing_op x86_timing_op(const struct x86_op *op);

#endif
