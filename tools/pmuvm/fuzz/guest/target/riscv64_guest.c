// SPDX-License-Identifier: MIT
/* Takes a step on RISC-V. No interrupt is ever taken: the overflow's is read from sip. */
#include "tests/guests/riscv/runtime/cpu.h"
#include "tools/pmuvm/fuzz/guest/target/interpreter.h"

#define CSR_SCOUNTEREN 0x106
#define CSR_SIP	       0x144
#define CSR_SCOUNTOVF  0xda0
#define COUNTERS       32
#define HARTS_TO_TRY   8

extern const uint32_t accessors[COUNTERS + 3][2][2]; /* in riscv64_code.S */

static void (*second_function)(unsigned int cpu);
static uint64_t second_hart, trap_vector_address, trap_stack_top;

static uint64_t run_loop(uint64_t instructions)
{
	uint64_t rounds = instructions / 2 + 1;

	asm volatile("1: addi %0, %0, -1; bnez %0, 1b" : "+r"(rounds));
	return 0;
}

static code_t *code_of(const struct target_step *step)
{
	const uint32_t csr = step->reg;

	if (step->action == ACTION_RUN || step->action == ACTION_WAIT)
		return run_loop;
	return (code_t *)
		accessors[csr == CSR_SCOUNTEREN ? COUNTERS :
			  csr == CSR_SIP	? COUNTERS + 1 :
			  csr == CSR_SCOUNTOVF	? COUNTERS + 2 :
						  csr % COUNTERS][step->action == ACTION_WRITE];
}

/* Firmware may boot on any hart. */
static bool find_second_hart(void)
{
	for (second_hart = 0; second_hart < HARTS_TO_TRY; second_hart++)
		if (second_hart != boot_hart && !sbi(SBI_HSM, HSM_STATUS, second_hart).error)
			return true;
	return false;
}

void take_step(const struct target_step *step, struct target_result *result)
{
	const uint64_t *operands = step->operands;

	trap.count = 0;
	if (step->action == ACTION_FIND_SECOND_CPU) {
		result->value = find_second_hart();
	} else if (step->action == ACTION_SBI) {
		const struct sbi_result answer =
			sbi(step->reg, step->function, operands[0], operands[1], operands[2],
			    operands[3], operands[4]);

		result->value = answer.error ? 0 : answer.value;
		result->extra = (uint64_t)answer.error;
	} else {
		const uint64_t value = step->user ? run_in_user(code_of(step), operands[0]) :
						    code_of(step)(operands[0]);

		result->value = step->action == ACTION_READ ? value : 0;
	}
	if (trap.count)
		result->outcome =
			trap.cause == CAUSE_ILLEGAL ? OUTCOME_FAULT : OUTCOME_OTHER_EXCEPTION;
}

/* The harts take turns, so they can share a stack for traps. */
static void run_second(uint64_t hart)
{
	csr_write(stvec, trap_vector_address);
	csr_write(sscratch, trap_stack_top);
	csr_write(sie, 0);
	second_function(1);
}

void start_cpus(unsigned int count, void (*function)(unsigned int cpu))
{
	second_function = function;
	trap_vector_address = csr_read(stvec);
	trap_stack_top = csr_read(sscratch);
	csr_write(sie, 0);
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (count > 1 && !(find_second_hart() && eventually(!start_hart(second_hart, run_second))))
		bail_out("the SBI cannot start a second hart");
	function(0);
}

void sleep_until_woken(void)
{
	csr_set(sie, BIT(IRQ_SOFTWARE));
	asm volatile("wfi" : : : "memory");
	csr_clear(sie, BIT(IRQ_SOFTWARE));
	csr_clear(sip, BIT(IRQ_SOFTWARE));
}

void wake_cpu(unsigned int cpu)
{
	const uint64_t hart = cpu ? second_hart : boot_hart;

	/* A hart that is still starting gets no IPI, and needs none. */
	sbi(SBI_IPI, 0, 1, hart);
}
