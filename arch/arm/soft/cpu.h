/* SPDX-License-Identifier: MIT */
/* Arm on the soft engine. They exist only if HAVE_UNICORN is defined. */
#ifndef ARCH_ARM_SOFT_CPU_H
#define ARCH_ARM_SOFT_CPU_H

extern const struct soft_arch arm64_soft_arch;
extern const struct soft_arch arm32_soft_arch;

#endif
