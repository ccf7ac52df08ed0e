// SPDX-License-Identifier: MIT
#include "tests/guests/x86/runtime/apic.h"
#include "tests/guests/x86/runtime/cpu.h"

#define MSR_IA32_APIC_BASE 0x1b
#define APIC_BASE_EXTD	   BIT(10)
#define MSR_X2APIC_FIRST   0x800
#define XAPIC_PAGE	   ((volatile uint32_t *)0xfee00000)

#define APIC_SVR	0x0f0
#define APIC_SVR_ENABLE 0x100
#define APIC_ICR	0x300
#define APIC_ICR_ASSERT 0x4000
#define APIC_ICR_HIGH	0x310
#define APIC_LVT_LINT0	0x350

static bool in_x2apic_mode[MAX_CPUS];

uint32_t apic_read(uint32_t reg)
{
	if (in_x2apic_mode[this_cpu()->index])
		return (uint32_t)rdmsr(MSR_X2APIC_FIRST + reg / 16);
	return XAPIC_PAGE[reg / 4];
}

void apic_write(uint32_t reg, uint32_t value)
{
	if (in_x2apic_mode[this_cpu()->index])
		wrmsr(MSR_X2APIC_FIRST + reg / 16, value);
	else
		XAPIC_PAGE[reg / 4] = value;
}

void apic_init(void)
{
	apic_write(APIC_SVR, APIC_SVR_ENABLE | VECTOR_SPURIOUS);
	apic_write(APIC_LVT_LINT0, APIC_LVT_MASKED);
}

void apic_enter_x2apic(void)
{
	wrmsr(MSR_IA32_APIC_BASE, rdmsr(MSR_IA32_APIC_BASE) | APIC_BASE_EXTD);
	in_x2apic_mode[this_cpu()->index] = true;
}

void apic_send_ipi(uint32_t apic_id, uint32_t command)
{
	command |= APIC_ICR_ASSERT;
	if (in_x2apic_mode[this_cpu()->index]) {
		wrmsr(MSR_X2APIC_FIRST + APIC_ICR / 16, (uint64_t)apic_id << 32 | command);
	} else {
		apic_write(APIC_ICR_HIGH, apic_id << 24);
		apic_write(APIC_ICR, command);
	}
}
