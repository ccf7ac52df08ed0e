// SPDX-License-Identifier: MIT
/* RDPMC works before the guest has touched any PMU register. */
#include "tests/guests/x86/runtime/pmu.h"

void guest_main(void)
{
	uint64_t value;

	pmu_require();
	check(!try_rdpmc(0, &value).taken, "RDPMC as the first PMU access does not fault");
	check_equal(value, 0, "it reads the reset value");
}
