// SPDX-License-Identifier: MIT
/* Bad PMU accesses fault and change nothing, and a #GP of any other cause arrives as it is. */
#include "tests/guests/x86/runtime/pmu.h"

#define BAD_SELECTOR  0x1230
#define NO_SUCH_MSR   0x12345678
#define NON_CANONICAL BIT(63)

static void test_refused_write(const char *what, uint32_t msr, uint64_t value)
{
	const uint64_t before = rdmsr(msr);

	check(is_gp(try_wrmsr(msr, value), 0), "%s faults", what);
	check_equal(rdmsr(msr), before, "and changes nothing");
}

static void test_absent(const char *what, uint32_t msr)
{
	uint64_t value;

	check(is_gp(try_rdmsr(msr, &value), 0), "reading %s faults", what);
	check(is_gp(try_wrmsr(msr, 0), 0), "writing %s faults", what);
}

static void test_intel_registers(void)
{
	test_refused_write("a selector's reserved bit", select_msr(0), BIT(63) | pmu.cycles_event);
	test_refused_write("enabling an absent counter", pmu.global_control, BIT(pmu.counters));
	test_refused_write("a fixed control's reserved bit", IA32_FIXED_CTR_CTRL, BIT(63));
	test_refused_write("a write to the global status", pmu.global_status, BIT(0));
	test_absent("the counter past the last", counter_msr(pmu.counters));
	test_absent("the selector past the last", select_msr(pmu.counters));
	test_absent("fixed counter 3", IA32_FIXED_CTR0 + 3);
}

/* Run with counters=4, so that the registers past the last are ones that KVM knows too. */
static void test_amd_registers(void)
{
	test_absent("the counter past the last", counter_msr(pmu.counters));
	test_absent("the selector past the last", select_msr(pmu.counters));
}

static void halt(void *fault)
{
	asm volatile(CATCH("hlt") : : : "memory");
	*(struct fault *)fault = fault_collect();
}

static void read_counter_msr(void *fault)
{
	uint64_t value;

	*(struct fault *)fault = try_rdmsr(counter_msr(0), &value);
}

static void load_bad_segment(void *fault)
{
	*(struct fault *)fault = try_load_segment(BAD_SELECTOR);
}

static bool faults_in_user(void (*function)(void *fault), uint32_t error_code)
{
	struct fault fault;

	run_in_user(function, &fault);
	return is_gp(fault, error_code) && fault.ring == 3;
}

static void test_unrelated_faults(void)
{
	const struct fault fault = try_load_segment(BAD_SELECTOR);
	uint64_t value;

	check_equal(fault.vector, VECTOR_GP, "a bad selector gives #GP");
	check_equal(fault.error_code, BAD_SELECTOR, "with its error code");
	check_equal(fault.rip, (uintptr_t)load_segment_instruction, "and its RIP");

	asm volatile(CATCH("mov (%1), %0") : "=r"(value) : "r"(NON_CANONICAL) : "memory");
	check(is_gp(fault_collect(), 0), "a non-canonical address gives #GP(0)");
	test_absent("an MSR that is not the PMU's", NO_SUCH_MSR);

	allow_user_rdpmc(true);
	check(faults_in_user(load_bad_segment, BAD_SELECTOR), "ring 3: a bad selector gives #GP");
	check(faults_in_user(halt, 0), "ring 3: HLT gives #GP(0)");
	check(faults_in_user(read_counter_msr, 0), "ring 3: RDMSR of a counter gives #GP(0)");
}

void guest_main(void)
{
	pmu_require();
	if (pmu.is_intel)
		test_intel_registers();
	else
		test_amd_registers();

	counter_write(0, 1000);
	check_equal(rdpmc(0), 1000, "RDPMC works before other faults");
	test_unrelated_faults();
	check_equal(rdpmc(0), 1000, "and after them");
}
