/* SPDX-License-Identifier: MIT */
/* Describes the Arm board to its guest. */
#ifndef ARCH_ARM_DEVICE_TREE_H
#define ARCH_ARM_DEVICE_TREE_H

#include "vmm/device_tree.h"

#define ARM_CONSOLE_PATH "/pl011@9000000"

void arm_describe_board(const struct device_tree *tree, const struct machine *machine);

#endif
