/* SPDX-License-Identifier: MIT */
/* Walks a guest's stage 1 translation tables, in any of Arm's formats. The walk changes nothing. */
#ifndef ARCH_ARM_PAGING_H
#define ARCH_ARM_PAGING_H

#include "vmm/memory.h"

#define SCTLR_M	   (1U << 0)
#define SCTLR_V	   (1U << 13)
#define SCTLR_NTWI (1U << 16)
#define SCTLR_WXN  (1U << 19)
#define SCTLR_TE   (1U << 30)
#define TTBCR_EAE  (1U << 31)

/* Fault status codes of the long formats, to which the level is added. */
#define FAULT_TRANSLATION 0x04
#define FAULT_ACCESS_FLAG 0x08
#define FAULT_PERMISSION  0x0c

/* In AArch32, `tcr` is TTBCR. */
struct arm_paging {
	uint64_t sctlr, tcr, ttbr[2], dacr;
};

struct arm_rights {
	bool read, write, execute;
};

struct arm_mapping {
	uint64_t physical;
	struct arm_rights rights[2]; /* by exception level */
	uint8_t page_shift;	     /* in the long formats */
	uint8_t fault;		     /* why the walk failed, or what a lack of rights would be */
};

bool arm_translate(const struct guest_memory *memory, const struct arm_paging *paging,
		   bool is_64bit, uint64_t address, struct arm_mapping *mapping);

#endif
