// SPDX-License-Identifier: MIT
/* A PMI sets LVTPC's mask bit on Intel, and leaves it alone on AMD. */
#include "tests/guests/x86/runtime/apic.h"
#include "tests/guests/x86/runtime/pmu.h"

#define PERIOD 1000

static volatile unsigned int taken;

static void on_overflow(const struct trap_frame *frame)
{
	taken++;
	pmu_acknowledge();
	if (frame->vector != VECTOR_NMI)
		apic_write(APIC_EOI, 0);
}

static bool overflow_interrupts(void)
{
	taken = 0;
	counter_set_period(0, PERIOD);
	counter_start(0, EVTSEL_RINGS | EVTSEL_INT);
	eventually(counter_has_wrapped(0));
	counter_stop(0);
	pmu_acknowledge();
	return taken == 1;
}

static void test(const char *how, uint32_t entry)
{
	apic_write(APIC_LVTPC, entry);
	check(overflow_interrupts(), "%s: the first overflow interrupts", how);
	check_equal(apic_read(APIC_LVTPC), entry | (pmu.is_intel ? APIC_LVT_MASKED : 0),
		    "%s: the entry after it", how);
	check(overflow_interrupts() != pmu.is_intel, "%s: the second does only on AMD", how);
	taken = 0;
	apic_write(APIC_LVTPC, entry);
	spin(PERIOD);
	check_equal(taken, 0, "%s: unmasking brings no old interrupt", how);
	check(overflow_interrupts(), "%s: but lets a new one through", how);
}

void guest_main(void)
{
	pmu_require();
	trap_set_handler(VECTOR_NMI, on_overflow);
	trap_set_handler(VECTOR_PMI, on_overflow);
	interrupts_on();
	test("xAPIC, NMI", APIC_DM_NMI);
	test("xAPIC, vector", VECTOR_PMI);
	apic_enter_x2apic();
	test("x2APIC, NMI", APIC_DM_NMI);
	test("x2APIC, vector", VECTOR_PMI);
}
