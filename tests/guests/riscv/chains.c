// SPDX-License-Identifier: MIT
/*
 * A guest to be sampled from outside. A counter's overflow interrupts a loop of short calls, in
 * S-mode and then in U-mode, and interrupts its own handler too. Its delay varies, so that it hits
 * every instruction of their prologues and epilogues.
 */
#include "tests/guests/riscv/runtime/cpu.h"

#define ROUNDS	200
#define COUNTER 3

#define FUNCTION __attribute__((noinline))
#define INLINE	 inline __attribute__((always_inline))

/* Shared with chains.S. */
void trap_entry(void);
void handle_trap(uintptr_t pc);
void traced(void);
void trace_handler(void);

static volatile uint64_t work, rounds_left;
static volatile bool awaits_nested;

/* The halfwords at which each leaf was interrupted. */
static uint64_t leaf_hits, handler_leaf_hits;

static INLINE void interrupt_after(uint64_t instructions)
{
	sbi(SBI_PMU, PMU_COUNTER_STOP, COUNTER, 1, 0);
	sbi(SBI_PMU, PMU_COUNTER_START, COUNTER, 1, PMU_SET_VALUE, -instructions);
}

static FUNCTION void leaf(void)
{
	work++;
}

static FUNCTION void middle(void)
{
	leaf();
	work++;
}

static FUNCTION void handler_leaf(void)
{
	work += 2;
}

static FUNCTION void nested_leaf(void)
{
	work += 3;
}

static FUNCTION void nested_handler(void)
{
	nested_leaf();
	awaits_nested = false;
}

static FUNCTION void overflow_handler(void)
{
	awaits_nested = true;
	interrupt_after(30 + rounds_left % 31);
	csr_set(sstatus, SSTATUS_SIE);
	while (awaits_nested)
		handler_leaf();
	csr_clear(sstatus, SSTATUS_SIE);
	if (--rounds_left)
		interrupt_after(100 + rounds_left * rounds_left % 97);
}

static INLINE uint64_t hit(uintptr_t pc, void (*function)(void))
{
	const uintptr_t halfword = (pc - (uintptr_t)function) / 2;

	return halfword < 64 ? BIT(halfword) : 0;
}

FUNCTION void handle_trap(uintptr_t pc)
{
	csr_clear(sip, BIT(IRQ_OVERFLOW));
	if (awaits_nested) {
		handler_leaf_hits |= hit(pc, handler_leaf);
		nested_handler();
	} else {
		leaf_hits |= hit(pc, leaf);
		overflow_handler();
	}
}

static FUNCTION uint64_t outer(uint64_t unused)
{
	while (rounds_left)
		middle();
	return 0;
}

static bool hit_everywhere(void (*function)(void), uint64_t hits)
{
	const uint16_t *const code = (const uint16_t *)function;
	const uint16_t c_ret = 0x8082;

	for (unsigned int at = 0; hits & BIT(at); at += (code[at] & 3) == 3 ? 2 : 1)
		if (code[at] == c_ret)
			return true;
	return false;
}

static void begin_phase(void)
{
	leaf_hits = handler_leaf_hits = 0;
	rounds_left = ROUNDS;
	interrupt_after(1000);
}

static void end_phase(const char *mode)
{
	check(hit_everywhere(leaf, leaf_hits), "%s: each instruction of the leaf is hit", mode);
	check(hit_everywhere(handler_leaf, handler_leaf_hits), "%s: and of the handler's", mode);
}

#ifdef MARK_REGISTERS
static FUNCTION void trace_leaf(void)
{
	work += 4;
}

FUNCTION void trace_handler(void)
{
	trace_leaf();
}
#endif

FUNCTION void guest_main(void)
{
	csr_write(stvec, trap_entry);
	csr_write(sie, BIT(IRQ_OVERFLOW));
	sbi(SBI_PMU, PMU_CONFIGURE, COUNTER, 1, 0, EVENT_INSTRUCTIONS);

	begin_phase();
	csr_set(sstatus, SSTATUS_SIE);
	outer(0);
	csr_clear(sstatus, SSTATUS_SIE);
	end_phase("S-mode");

	begin_phase();
	run_in_user(outer, 0);
	end_phase("U-mode");
#ifdef MARK_REGISTERS
	for (unsigned int i = 0; i < ROUNDS; i++)
		traced();
#endif
}
