/* SPDX-License-Identifier: MIT */
/* The runtime of Arm guests. One source builds for A64, A32 and T32. */
#ifndef ARM_CPU_H
#define ARM_CPU_H

#include "tests/guests/runtime/guest.h"

#ifdef __aarch64__
#define IS_64BIT		      true
#define REGISTER(name, crn, crm, op2) "mrs %0, " #name, "msr " #name ", %0"
#else
#define IS_64BIT		      false
#define CP15(crn, crm, op2)	      " p15, 0, %0, c" #crn ", c" #crm ", " #op2
#define REGISTER(name, crn, crm, op2) "mrc" CP15(crn, crm, op2), "mcr" CP15(crn, crm, op2)
#endif

#define GET(read, write)                                         \
	({                                                       \
		uintptr_t got_;                                  \
		asm volatile("" read : "=r"(got_) : : "memory"); \
		got_;                                            \
	})
#define SET(read, write, value) asm volatile(write "; isb" : : "r"((uintptr_t)(value)) : "memory")
#define get(name)		GET(name)
#define set(name, value)	SET(name, value)

#define MPIDR	   REGISTER(mpidr_el1, 0, 0, 5)
#define SCTLR	   REGISTER(sctlr_el1, 1, 0, 0)
#define TTBR0	   REGISTER(ttbr0_el1, 2, 0, 0)
#define TCR	   REGISTER(tcr_el1, 2, 0, 2)
#define PMCR	   REGISTER(pmcr_el0, 9, 12, 0)
#define PMCNTENSET REGISTER(pmcntenset_el0, 9, 12, 1)
#define PMCNTENCLR REGISTER(pmcntenclr_el0, 9, 12, 2)
#define PMOVSCLR   REGISTER(pmovsclr_el0, 9, 12, 3)
#define PMSWINC	   REGISTER(pmswinc_el0, 9, 12, 4)
#define PMSELR	   REGISTER(pmselr_el0, 9, 12, 5)
#define PMCCNTR	   REGISTER(pmccntr_el0, 9, 13, 0)
#define PMXEVTYPER REGISTER(pmxevtyper_el0, 9, 13, 1)
#define PMXEVCNTR  REGISTER(pmxevcntr_el0, 9, 13, 2)
#define PMUSERENR  REGISTER(pmuserenr_el0, 9, 14, 0)
#define PMINTENSET REGISTER(pmintenset_el1, 9, 14, 1)
#define PMINTENCLR REGISTER(pmintenclr_el1, 9, 14, 2)
#define PMEVCNTR1  REGISTER(pmevcntr1_el0, 14, 8, 1)
#define PMEVCNTR30 REGISTER(pmevcntr30_el0, 14, 11, 6)
#define PMCCFILTR  REGISTER(pmccfiltr_el0, 14, 15, 7)
#define CNTV_TVAL  REGISTER(cntv_tval_el0, 14, 3, 0)
#define CNTV_CTL   REGISTER(cntv_ctl_el0, 14, 3, 1)

#define PMCR_E	      0x01
#define PMCR_LC	      0x40
#define CYCLE_COUNTER (1U << 31)
#define NOT_IN_EL1    (1U << 31)
#define NOT_IN_EL0    (1U << 30)

#define SW_INCR		 0x00
#define LD_RETIRED	 0x06
#define ST_RETIRED	 0x07
#define INST_RETIRED	 0x08
#define EXC_TAKEN	 0x09
#define EXC_RETURN	 0x0a
#define PC_WRITE_RETIRED 0x0c
#define CHAIN		 0x1e
#define BR_RETIRED	 0x21

#define GIC_DISTRIBUTOR 0x08000000
#define GIC_CPU		0x08010000
#define PL011		0x09000000
#define RAM		0x40000000
#define INTID_PMU	23
#define INTID_TIMER	27

#define PSCI_VERSION	   0x84000000
#define PSCI_CPU_OFF	   0x84000002
#define PSCI_CPU_ON	   (IS_64BIT ? 0xc4000003 : 0x84000003)
#define PSCI_AFFINITY_INFO 0x84000004
#define PSCI_SYSTEM_OFF	   0x84000008

#define PAGE_SIZE 4096
#define WINDOW	  0x80000000U /* the pages that map_page() sets */

static inline void count_from(uint32_t counter, uint32_t type, uintptr_t value)
{
	set(PMSELR, counter);
	set(PMXEVTYPER, type);
	set(PMXEVCNTR, value);
	set(PMCNTENSET, 1U << counter);
}

static inline uintptr_t counter_read(uint32_t counter)
{
	set(PMSELR, counter);
	return get(PMXEVCNTR);
}

enum trap_kind {
	UNDEFINED,
	TRAPPED,
	SUPERVISOR_CALL,
	FETCH_ABORT,
	DATA_ABORT,
	INTERRUPT
};

struct trap {
	unsigned int count;
	enum trap_kind kind;
	uintptr_t pc, address;
	uint32_t status; /* the syndrome, the fault status, or the interrupt's number */
};

/*
 * The last exception. An instruction that faults is skipped, so it must be 4 bytes long; but a data
 * abort is retried after cure_abort(), if that is set. An interrupt's cause is switched off.
 */
extern volatile struct trap trap;
extern void (*volatile cure_abort)(uintptr_t address);

typedef uintptr_t code_t(uintptr_t argument);

/* With interrupts on. The way back is one SVC, which `trap` ignores, or else a failed fetch. */
uintptr_t run_in_user(code_t *code, uintptr_t argument);

intptr_t psci(uintptr_t function, uintptr_t first, uintptr_t second, uintptr_t third);
void second_entry(void); /* for CPU_ON, whose argument is a function to call before CPU_OFF */

extern bool has_device_tree;

/* paging.c. Devices and RAM stay where they are. Short descriptors are AArch32's. */
enum page_rights {
	PAGE_ABSENT,
	PAGE_CODE,
	PAGE_DATA,
	PAGE_KERNEL
};
void start_paging(bool long_descriptors);
void map_page(uintptr_t address, const void *page, enum page_rights rights);

/* AArch64: maps 2 MiB after the window, and invalidates only its first address. */
volatile uint8_t *map_block(uintptr_t block);

/* AArch64 with 16K or 64K pages, for EL1 only. The window's second page is mapped, and no other. */
#define LARGEST_PAGE 0x10000
void start_large_paging(unsigned int granule_bits, const void *window_page);

#endif
