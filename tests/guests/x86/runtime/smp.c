// SPDX-License-Identifier: MIT
/* Starts the other CPUs and hands them work. */
#include "tests/guests/x86/runtime/apic.h"
#include "tests/guests/x86/runtime/cpu.h"

#define PORT_FW_CFG_SELECT 0x510
#define PORT_FW_CFG_DATA   0x511
#define FW_CFG_NB_CPUS	   5

typedef void (*job_t)(unsigned int cpu);

extern const char trampoline[], trampoline_end[];

static _Atomic job_t jobs[MAX_CPUS];
static _Atomic unsigned int cpus_online = 1;

unsigned int cpu_count(void)
{
	asm volatile("outw %w0, %w1" : : "a"(FW_CFG_NB_CPUS), "d"(PORT_FW_CFG_SELECT));
	return inb(PORT_FW_CFG_DATA);
}

void smp_serve(void)
{
	const unsigned int cpu = this_cpu()->index;

	cpus_online++;
	for (;;) {
		while (!jobs[cpu])
			__builtin_ia32_pause();
		jobs[cpu](cpu);
		jobs[cpu] = NULL;
	}
}

/* One at a time, so that a CPU's index is its APIC ID. */
static void start_next_cpu(void)
{
	volatile char *const target = (volatile char *)TRAMPOLINE;
	const unsigned int cpu = cpus_online;

	if (cpu >= cpu_count() || cpu >= MAX_CPUS)
		bail_out("there is no CPU %u: raise --cpus", cpu);
	for (ptrdiff_t i = 0; i < trampoline_end - trampoline; i++)
		target[i] = trampoline[i];
	apic_send_ipi(cpu, APIC_DM_INIT);
	apic_send_ipi(cpu, APIC_DM_STARTUP | TRAMPOLINE >> 12);
	if (!eventually(cpus_online > cpu))
		bail_out("CPU %u did not start", cpu);
}

void run_on_cpus(unsigned int count, job_t function)
{
	while (cpus_online < count)
		start_next_cpu();
	for (unsigned int cpu = 1; cpu < count; cpu++)
		jobs[cpu] = function;
	function(0);
	for (unsigned int cpu = 1; cpu < count; cpu++)
		while (jobs[cpu])
			__builtin_ia32_pause();
}
