/* SPDX-License-Identifier: MIT */
/* A board like QEMU's virt, with AArch64 or AArch32 vCPUs. It runs on the soft engine only. */
#ifndef ARCH_ARM_BOARD_H
#define ARCH_ARM_BOARD_H

#include "vmm/machine.h"

extern const struct board arm64_board;
extern const struct board arm32_board;

struct arm_entry {
	uint64_t pc;
	uint64_t device_tree;
};

static inline const struct arm_entry *arm_entry_of(const struct machine *machine)
{
	return machine->board_data;
}

static inline bool arm_is_64bit(const struct machine *machine)
{
	return machine->config.board == &arm64_board;
}

#endif
