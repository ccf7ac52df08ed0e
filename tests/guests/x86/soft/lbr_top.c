/* SPDX-License-Identifier: MIT */
/* Ice Lake's top of stack moves with every taken branch, however long the run of them. */
#include "tests/guests/x86/runtime/lbr.h"
#include "tests/guests/x86/runtime/pmu.h"

#define MSR_LASTBRANCH_TOS 0x1c9
#define RECORDS		   32

/* Each round but the last takes one branch, and passes another. */
static void record_rounds(uint64_t rounds)
{
	uint32_t debugctl = 1;

	asm volatile("wrmsr\n 1: dec %0\n js 2f\n jnz 1b\n 2: xor %%eax, %%eax\n wrmsr"
		     : "+r"(rounds), "+a"(debugctl)
		     : "c"(IA32_DEBUGCTL), "d"(0));
}

static void test(const char *when)
{
	static const unsigned int lengths[] = { 1, 31, 35, 50, 67, 1001, 100003 };

	for (unsigned int i = 0; i < sizeof(lengths) / sizeof(lengths[0]); i++) {
		wrmsr(MSR_LASTBRANCH_TOS, 0);
		record_rounds(lengths[i] + 1);
		check_equal(rdmsr(MSR_LASTBRANCH_TOS), lengths[i] % RECORDS,
			    "%s: the top after %u branches", when, lengths[i]);
	}
}

void guest_main(void)
{
	pmu_require();
	test("alone");
	counter_start(0, EVTSEL_RINGS);
	test("while cycles are counted");
}
