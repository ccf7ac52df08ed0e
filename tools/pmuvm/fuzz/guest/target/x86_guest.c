// SPDX-License-Identifier: MIT
/* Takes a step on x86-64. */
#include "tests/guests/x86/runtime/apic.h"
#include "tests/guests/x86/runtime/cpu.h"
#include "tools/pmuvm/fuzz/guest/target/interpreter.h"

#define PMI_STORM      1000 /* after so many, LVTPC stays masked until they are collected */
#define NO_SUCH_DEVICE 0xff

static struct pmi_state {
	_Atomic uint32_t taken, left_unmasked;
	uint32_t lvtpc;
} pmi_states[TARGET_MAX_CPUS];

struct access {
	const struct target_step *step;
	struct target_result *result;
};

static void on_pmi(const struct trap_frame *frame)
{
	struct pmi_state *pmis = &pmi_states[this_cpu()->index];

	pmis->left_unmasked += !(apic_read(APIC_LVTPC) & APIC_LVT_MASKED);
	apic_write(APIC_LVTPC, pmis->lvtpc | (++pmis->taken < PMI_STORM ? 0 : APIC_LVT_MASKED));
	if (frame->vector != VECTOR_NMI)
		apic_write(APIC_EOI, 0);
}

static void run_loop(uint64_t instructions)
{
	uint64_t rounds = instructions / 2 + 1;

	asm volatile("1: dec %0; jnz 1b" : "+r"(rounds) : : "cc");
}

/* In either ring. */
static void perform(void *opaque)
{
	const struct target_step *step = ((const struct access *)opaque)->step;
	struct target_result *result = ((const struct access *)opaque)->result;
	struct fault fault = { 0 };

	if (step->action == ACTION_READ)
		fault = try_rdmsr(step->reg, &result->value);
	else if (step->action == ACTION_WRITE)
		fault = try_wrmsr(step->reg, step->operands[0]);
	else if (step->action == ACTION_RDPMC)
		fault = try_rdpmc(step->reg, &result->value);
	else
		run_loop(step->operands[0]);
	if (fault.taken)
		result->outcome = is_gp(fault, 0) ? OUTCOME_FAULT : OUTCOME_OTHER_EXCEPTION;
}

void take_step(const struct target_step *step, struct target_result *result)
{
	struct pmi_state *pmis = &pmi_states[step->cpu];
	struct access access = { step, result };

	interrupts_on();
	if (step->action == ACTION_CPUID) {
		const struct cpuid leaf = cpuid(step->reg);

		result->value = (uint64_t)leaf.ebx << 32 | leaf.eax;
		result->extra = (uint64_t)leaf.edx << 32 | leaf.ecx;
	} else if (step->action == ACTION_FIND_SECOND_CPU) {
		result->value = cpu_count() > 1 && cpu_count() != NO_SUCH_DEVICE;
	} else if (step->action == ACTION_INTERRUPT) {
		result->extra =
			__atomic_exchange_n((uint32_t *)&pmis->left_unmasked, 0, __ATOMIC_SEQ_CST);
		result->value = __atomic_exchange_n((uint32_t *)&pmis->taken, 0, __ATOMIC_SEQ_CST);
		if (result->value >= PMI_STORM)
			apic_write(APIC_LVTPC, pmis->lvtpc);
	} else if (step->reg == X86_CR4_PCE) {
		allow_user_rdpmc(step->operands[0]);
	} else if (step->reg == X86_LVTPC) {
		pmis->lvtpc = step->operands[0] & APIC_DM_NMI ? APIC_DM_NMI : VECTOR_PMI;
		apic_write(APIC_LVTPC, pmis->lvtpc);
	} else if (step->user) {
		run_in_user(perform, &access);
	} else {
		perform(&access);
	}
}

void start_cpus(unsigned int count, void (*function)(unsigned int cpu))
{
	trap_set_handler(VECTOR_NMI, on_pmi);
	trap_set_handler(VECTOR_PMI, on_pmi);
	run_on_cpus(count, function);
}

void sleep_until_woken(void)
{
	relax();
	asm volatile("" : : : "memory");
}

/* The other CPU is spinning. */
void wake_cpu(unsigned int cpu)
{
}
