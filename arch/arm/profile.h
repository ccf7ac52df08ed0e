/* SPDX-License-Identifier: MIT */
/* Arm's frames and registers, for profiling. */
#ifndef ARCH_ARM_PROFILE_H
#define ARCH_ARM_PROFILE_H

#include "vmm/profile/view.h"

extern const struct profile_arch arm64_profile_arch;
extern const struct profile_arch arm32_profile_arch;

/* A register_family's `kind`. A general one's place is its number. */
enum arm_register_kind {
	ARM_GENERAL,
	ARM_PC,
	ARM_VECTOR,
};

#endif
