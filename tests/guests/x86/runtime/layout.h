/* SPDX-License-Identifier: MIT */
/* The numbers that the runtime's C and assembly share. */
#ifndef GUEST_X86_LAYOUT_H
#define GUEST_X86_LAYOUT_H

#define MAX_CPUS      4
#define CPU_AREA_SIZE 0x4000 /* a struct cpu, which ends in its stack */
#define TRAMPOLINE    0x8000 /* where the other CPUs start, in real mode */

#define KERNEL_CS   0x08
#define KERNEL_DS   0x10
#define USER_DS	    0x1b
#define USER_CS	    0x23
#define BOOT_CS	    0x28 /* 32-bit */
#define FIRST_TSS   0x30
#define GDT_SIZE    (FIRST_TSS + 16 * MAX_CPUS)
#define TSS_RSP0_AT 4

#define VECTOR_NMI	2
#define VECTOR_BP	3
#define VECTOR_GP	13
#define VECTOR_PMI	0x20
#define VECTOR_SPURIOUS 0x3f
#define VECTORS		0x40
#define TRAP_STUB_SIZE	16

#endif
