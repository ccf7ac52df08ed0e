// SPDX-License-Identifier: MIT
/* Takes a step on AArch64, on a board laid out like QEMU's virt, with a GICv2, v3 or v4. */
#include "tests/guests/arm/runtime/cpu.h"
#include "tools/pmuvm/fuzz/guest/target/interpreter.h"

#define GICD_ISENABLER	 0x100
#define GICD_ISPENDR	 0x200
#define GICR		 0x080a0000
#define GICR_TYPER	 8
#define GICR_TYPER_VLPIS 2
#define GICR_FRAME	 0x10000

#define ID_AA64PFR0_GIC (UINT64_C(0xf) << 24)
#define EC_UNKNOWN	0x00
#define EC_SYSREG	0x18

#define read_sysreg(name) GET("mrs %0, " #name, "")

/* Shared with the assembly. */
extern const uint32_t accessors[2][2][64][2][2]; /* by op1, CRn, CRm with op2, and direction */
uintptr_t call_in_el0(uintptr_t argument, code_t *code);
uintptr_t run_loop(uintptr_t instructions);
void start_first(uint64_t current_el);
void start_second(void);
volatile uint64_t syndrome;

static unsigned int entry_level;
static void (*volatile second_function)(unsigned int cpu);

/* Firmware is one level above the one that the guest was entered in. */
static intptr_t call_psci(uintptr_t function, uintptr_t first, uintptr_t second)
{
	register uintptr_t x0 asm("x0") = function;
	register uintptr_t x1 asm("x1") = first;
	register uintptr_t x2 asm("x2") = second;

	if (entry_level == 1)
		asm volatile("hvc #0"
			     : "+r"(x0), "+r"(x1), "+r"(x2)
			     :
			     : "x3", "x10", "x11", "cc", "memory");
	else if (entry_level == 2)
		asm volatile("smc #0"
			     : "+r"(x0), "+r"(x1), "+r"(x2)
			     :
			     : "x3", "x10", "x11", "cc", "memory");
	return (intptr_t)x0;
}

/* Where a CPU's private interrupts are: the offsets are the same in every version. */
static uintptr_t private_interrupts(unsigned int cpu)
{
	if (!(read_sysreg(id_aa64pfr0_el1) & ID_AA64PFR0_GIC))
		return GIC_DISTRIBUTOR;

	const uintptr_t frames = *word_at(GICR + GICR_TYPER) & GICR_TYPER_VLPIS ? 4 : 2;

	return GICR + (cpu * frames + 1) * GICR_FRAME;
}

static code_t *code_of(const struct target_step *step)
{
	const uint32_t reg = step->reg;

	if (step->action == ACTION_RUN || step->action == ACTION_WAIT)
		return run_loop;
	return (code_t *)accessors[(reg >> 11 & 7) == 3][(reg >> 7 & 15) == 14][reg & 63]
				  [step->action == ACTION_WRITE];
}

static uint64_t perform(const struct target_step *step)
{
	if (step->action == ACTION_FIND_SECOND_CPU)
		return (uint32_t)call_psci(PSCI_AFFINITY_INFO, 1, 0) == 1; /* it is off */
	if (step->action == ACTION_INTERRUPT)
		return *word_at(private_interrupts(step->cpu) + GICD_ISPENDR) >> INTID_PMU & 1;
	if (step->reg == ARM_ID_AA64DFR0)
		return read_sysreg(id_aa64dfr0_el1);
	if (step->reg == ARM_ID_AA64PFR0)
		return read_sysreg(id_aa64pfr0_el1);
	if (step->reg == ARM_CURRENT_EL)
		return entry_level;

	const uint64_t value = step->user ? call_in_el0(step->operands[0], code_of(step)) :
					    code_of(step)(step->operands[0]);

	return step->action == ACTION_READ ? value : 0;
}

void take_step(const struct target_step *step, struct target_result *result)
{
	syndrome = 0;
	result->value = perform(step);
	asm volatile("isb" : : : "memory");
	if (syndrome)
		result->outcome = syndrome >> 26 == EC_UNKNOWN ? OUTCOME_FAULT :
				  syndrome >> 26 == EC_SYSREG  ? OUTCOME_TRAP :
								 OUTCOME_OTHER_EXCEPTION;
}

static void run_on_this_cpu(unsigned int cpu, void (*function)(unsigned int cpu))
{
	*word_at(private_interrupts(cpu) + GICD_ISENABLER) = 1U << INTID_PMU;
	function(cpu);
}

void start_first(uint64_t current_el)
{
	entry_level = current_el >> 2 & 3;
	guest_run();
}

void start_second(void)
{
	run_on_this_cpu(1, second_function);
	for (;;)
		call_psci(PSCI_CPU_OFF, 0, 0);
}

void start_cpus(unsigned int count, void (*function)(unsigned int cpu))
{
	second_function = function;
	asm volatile("dsb sy" : : : "memory");
	if (count > 1 && call_psci(PSCI_CPU_ON, 1, (uintptr_t)second_entry))
		bail_out("PSCI cannot start a second CPU");
	run_on_this_cpu(0, function);
}

void sleep_until_woken(void)
{
	relax();
}

/* The other CPU is spinning. */
void wake_cpu(unsigned int cpu)
{
}

void console_put(char c)
{
	*word_at(PL011) = (uint8_t)c;
}

uint64_t ticks(void)
{
	return read_sysreg(cntvct_el0);
}

void relax(void)
{
	asm volatile("yield" : : : "memory");
}

void guest_exit(uint8_t status)
{
	for (;;)
		call_psci(PSCI_SYSTEM_OFF, 0, 0);
}
