/* SPDX-License-Identifier: MIT */
/* CMPXCHG8B and CMPXCHG16B change ZF alone, whatever computed the other flags in their block. */
#include "tests/guests/x86/runtime/pmu.h"

#define FLAG_ZF 0x40

/* POPF ends a block and leaves the flags plain; the ADD then leaves an operand in their place. */
#define FLAGS_AROUND(instruction, before, after)                                        \
	asm volatile("pushfq; popfq; mov $0x7000, %0; add $0x7000, %0; pushfq; pop %0;" \
		     "pushfq; popfq; mov $0x7000, %1; add $0x7000, %1;" instruction     \
		     " %2; pushfq; pop %1"                                              \
		     : "=&r"(before), "=&r"(after), "+m"(pair)                          \
		     : "a"(0), "b"(0), "c"(0), "d"(0)                                   \
		     : "cc")

static _Alignas(16) uint64_t pair[2];

void guest_main(void)
{
	uint64_t before;
	uint64_t after;

	pmu_require();
	FLAGS_AROUND("cmpxchg8b", before, after);
	check_equal(after, before | FLAG_ZF, "CMPXCHG8B");
	FLAGS_AROUND("cmpxchg16b", before, after);
	check_equal(after, before | FLAG_ZF, "CMPXCHG16B");
}
