// SPDX-License-Identifier: MIT
#include "tests/guests/riscv/runtime/cpu.h"

#define SRST_SHUTDOWN 0

/* For the assembly. on_trap() returns where to go on. */
uintptr_t on_trap(uintptr_t pc, uintptr_t return_address);
void start_second(uint64_t hart, void (*work)(uint64_t hart));
void second_entry(void);
void user_exit(void);

volatile struct trap trap;
uint64_t boot_hart, user_alias;
const uint32_t *device_tree;

static uintptr_t instruction_size(uintptr_t pc)
{
	if (!(csr_read(sstatus) & SSTATUS_SPP))
		pc -= user_alias;
	return (*byte_at(pc) & 3) == 3 ? 4 : 2;
}

uintptr_t on_trap(uintptr_t pc, uintptr_t return_address)
{
	const uint64_t cause = csr_read(scause);

	if (cause == CAUSE_USER_ECALL) {
		csr_set(sstatus, SSTATUS_SPP);
		csr_clear(sstatus, SSTATUS_SPIE);
		return (uintptr_t)user_exit;
	}
	trap.count++;
	trap.cause = cause;
	trap.pc = pc;
	trap.value = csr_read(stval);
	if (trap.handler)
		trap.handler();
	else if (cause & CAUSE_INTERRUPT(0))
		csr_clear(sie, BIT(cause % 64));
	else if (cause == CAUSE_FETCH_ACCESS || cause == CAUSE_FETCH_PAGE_FAULT || pc < WINDOW)
		return return_address;
	else
		return pc + instruction_size(pc);
	return pc;
}

int64_t start_hart(uint64_t hart, void (*work)(uint64_t hart))
{
	return sbi(SBI_HSM, HSM_START, hart, (uintptr_t)second_entry, (uintptr_t)work).error;
}

void start_second(uint64_t hart, void (*work)(uint64_t hart))
{
	work(hart);
	sbi(SBI_HSM, HSM_STOP, 0);
}

void console_put(char c)
{
	*byte_at(UART) = (uint8_t)c;
}

uint64_t ticks(void)
{
	return csr_read(time);
}

void relax(void)
{
	asm volatile("" : : : "memory");
}

/* The reason is 0 for none, and 1 for a failure. */
void guest_exit(uint8_t status)
{
	for (;;)
		sbi(SBI_SRST, 0, SRST_SHUTDOWN, status != 0);
}
