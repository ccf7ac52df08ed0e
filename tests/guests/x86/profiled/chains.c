/* SPDX-License-Identifier: MIT */
/*
 * A guest to be sampled from outside. Its timer's handler takes a good part of its time, first in
 * kernel code and then in a user loop of known length, which is all the user code that it runs.
 */
#include "tests/guests/x86/runtime/apic.h"
#include "tests/guests/x86/runtime/cpu.h"

#define VECTOR_TIMER 0x30
#define TIMER_PERIOD 20011

#define FUNCTION __attribute__((noinline))

/* Shared with chains.S. */
extern const char timer_entry[];
void user_loop(void *unused);
void timer_handler(void);

static volatile uint64_t work, interrupts;

static FUNCTION void handler_work(void)
{
	for (unsigned int i = 0; i < 1000; i++)
		work++;
	apic_write(APIC_EOI, 0);
	interrupts++;
}

FUNCTION void timer_handler(void)
{
	handler_work();
	work++;
}

static FUNCTION void interrupted(void)
{
	interrupts_on();
	for (unsigned int i = 0; i < 500000; i++)
		work++;
	interrupts_off();
	relax();
	work++;
}

static FUNCTION void middle(void)
{
	interrupted();
	work++;
}

static FUNCTION void outer(void)
{
	middle();
	work++;
}

void guest_main(void)
{
	idt[VECTOR_TIMER] = kernel_gate(timer_entry);
	apic_write(APIC_TIMER_DIVIDE, APIC_DIVIDE_BY_1);
	apic_write(APIC_LVT_TIMER, VECTOR_TIMER | APIC_TIMER_PERIODIC);
	apic_write(APIC_TIMER_INITIAL, TIMER_PERIOD);
	outer();
	interrupts_on();
	run_in_user(user_loop, NULL);
	interrupts_off();
	check(interrupts > 100, "the timer interrupts");
}
