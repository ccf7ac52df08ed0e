/* SPDX-License-Identifier: MIT */
/* Counts until a byte comes on the console, so that the host can pause, save or reset it meanwhile.
 */
#include "tests/guests/x86/runtime/pmu.h"

#define MARK 0x1234567

void guest_main(void)
{
	uint64_t before;
	uint64_t after;

	pmu_require();
	print("# selector at boot: %s\n", rdmsr(select_msr(0)) ? "set" : "clear");
	counter_write(1, MARK);
	counter_start(0, EVTSEL_RINGS);
	spin(100000);
	before = counter_read(0);
	print("# waiting\n");
	check_equal(console_get(), 'g', "the console works");

	/* RDPMC comes first, so that no MSR access can have armed KVM's catch again. */
	check(!try_rdpmc(0, &after).taken, "RDPMC works");
	check(after > before, "the running counter went on");
	check_equal(counter_read(1), MARK, "the stopped counter kept its value");
}
