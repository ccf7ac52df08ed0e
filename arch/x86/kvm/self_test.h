/* SPDX-License-Identifier: MIT */
/* The self-test guest's exit status: SELF_TEST_DONE plus what it found. Assembly includes this too.
 */
#ifndef ARCH_X86_KVM_SELF_TEST_H
#define ARCH_X86_KVM_SELF_TEST_H

#define SELF_TEST_RDPMC_WORKS (1 << 0)
#define SELF_TEST_FAST_KERNEL (1 << 1)
#define SELF_TEST_SEES_LBR    (1 << 2)
#define SELF_TEST_LBR_WORKS   (1 << 3)
#define SELF_TEST_DONE	      (1 << 6)

#endif
