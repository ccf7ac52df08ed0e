// SPDX-License-Identifier: MIT
/* Sets each CPU up, and gives the neutral runtime its console, clock and exit. */
#include "tests/guests/x86/runtime/cpu.h"
#include "tests/guests/x86/runtime/apic.h"

#define PORT_SERIAL	0x3f8
#define PORT_SERIAL_LSR 0x3fd
#define LSR_DATA_READY	1
#define PORT_DEBUG_EXIT 0xf4
#define TSS_AVAILABLE	UINT64_C(0x89)

/* Shared with the assembly files. */
extern uint64_t gdt[];
struct cpu cpus[MAX_CPUS];
_Noreturn void cpu_start(unsigned int index);
void enter_user(void (*function)(void *), void *argument, void *stack_top, struct tss *tss);

_Static_assert(sizeof(struct cpu) == CPU_AREA_SIZE, "boot.S finds the stack at the area's end");
_Static_assert(offsetof(struct tss, rsp0) == TSS_RSP0_AT, "entry.S sets it");

/* An emulated UART is always ready, and asking would double the exits. */
void console_put(char c)
{
	outb(PORT_SERIAL, c);
}

char console_get(void)
{
	while (!(inb(PORT_SERIAL_LSR) & LSR_DATA_READY))
		relax();
	return (char)inb(PORT_SERIAL);
}

uint64_t ticks(void)
{
	return __builtin_ia32_rdtsc();
}

void relax(void)
{
	__builtin_ia32_pause();
}

void guest_exit(uint8_t status)
{
	outb(PORT_DEBUG_EXIT, status);
	for (;;)
		asm volatile("cli; hlt");
}

void allow_user_rdpmc(bool allow)
{
	uint64_t cr4;

	asm volatile("mov %%cr4, %0" : "=r"(cr4));
	asm volatile("mov %0, %%cr4" : : "r"(allow ? cr4 | CR4_PCE : cr4 & ~CR4_PCE) : "memory");
}

void run_in_user(void (*function)(void *argument), void *argument)
{
	struct cpu *cpu = this_cpu();

	enter_user(function, argument, cpu->user_stack + sizeof(cpu->user_stack), &cpu->tss);
}

static void load_tss(struct cpu *cpu)
{
	const uint16_t selector = (uint16_t)(FIRST_TSS + 16 * cpu->index);
	const uint64_t base = (uintptr_t)&cpu->tss; /* below 16 MiB */

	cpu->tss.io_map = sizeof(cpu->tss);
	gdt[selector / 8] = TSS_AVAILABLE << 40 | base << 16 | (sizeof(cpu->tss) - 1);
	asm volatile("ltr %0" : : "r"(selector) : "memory");
}

void cpu_start(unsigned int index)
{
	cpus[index].index = index;
	load_tss(&cpus[index]);
	if (index == 0)
		trap_init();
	load_idt(idt);
	apic_init();
	if (index == 0)
		guest_run();
	smp_serve();
}
