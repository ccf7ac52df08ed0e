// SPDX-License-Identifier: MIT
/* The guest: takes each step for real, and reports as TAP where the answer is not the model's. */
#include "tests/guests/x86/runtime/apic.h"
#include "tests/guests/x86/runtime/cpu.h"
#include "tools/fuzz/guest/program.h"

#define MAX_REPORTS   20
#define EXTENDED_LEAF 0x80000000

/* Both are in sleds.S. */
extern const struct step program[];
extern const char sleds[SLED_COUNT][SLED_LENGTH * SLED_STRIDE + 1];

static _Atomic unsigned int pmis;
static uint32_t lvtpc;

static void on_pmi(const struct trap_frame *frame)
{
	pmis++;
	apic_write(APIC_LVTPC, lvtpc);
	if (frame->vector != VECTOR_NMI)
		apic_write(APIC_EOI, 0);
}

static void spin_until_pmi(void *unused)
{
	const uint64_t began = ticks();

	while (!pmis && ticks() - began < PATIENCE)
		continue;
}

/* A leaf past the highest has no defined answer, so it passes. */
static uint64_t ask_cpuid(const struct step *step)
{
	uint32_t regs[4];

	if (step->target > cpuid(step->target & EXTENDED_LEAF).eax)
		return step->expected;
	asm volatile("cpuid"
		     : "=a"(regs[0]), "=b"(regs[1]), "=c"(regs[2]), "=d"(regs[3])
		     : "a"(step->target), "c"((uint32_t)step->operand));
	return regs[step->operand >> 32];
}

static struct fault take(const struct step *step, uint64_t *value)
{
	static uint64_t stored;

	switch (step->kind) {
	case STEP_WRITE:
		return try_wrmsr(step->target, step->operand);
	case STEP_READ:
		return try_rdmsr(step->target, value);
	case STEP_RDPMC:
		return try_rdpmc(step->target, value);
	case STEP_CPUID:
		*value = ask_cpuid(step);
		return (struct fault){ 0 };
	case STEP_ROUTE:
		lvtpc = step->operand ? VECTOR_PMI : APIC_DM_NMI;
		apic_write(APIC_LVTPC, lvtpc);
		break;
	case STEP_SLED:
		run_in_user(
			(void (*)(void *)) &
				sleds[step->target][(SLED_LENGTH - step->operand) * SLED_STRIDE],
			&stored);
		break;
	case STEP_SPIN:
		run_in_user(spin_until_pmi, NULL);
		break;
	default:
		break;
	}
	*value = __atomic_exchange_n((unsigned int *)&pmis, 0, __ATOMIC_SEQ_CST);
	return (struct fault){ 0 };
}

static void print_answer(const char *whose, bool faults, uint64_t value)
{
	if (faults)
		print("# %s a fault\n", whose);
	else
		print("# %s 0x%lx\n", whose, value);
}

static bool agrees(const struct step *step)
{
	static const char *const names[] = {
		[STEP_WRITE] = "WRMSR",
		[STEP_READ] = "RDMSR",
		[STEP_RDPMC] = "RDPMC",
		[STEP_CPUID] = "CPUID",
		[STEP_ROUTE] = "PMIs before LVTPC",
		[STEP_SLED] = "PMIs in sled",
		[STEP_SPIN] = "PMIs in a spin",
		[STEP_PMIS] = "stray PMIs",
	};
	uint64_t value = 0;
	const struct fault fault = take(step, &value);

	if (step->faults ? is_gp(fault, 0) : !fault.taken && (value & step->mask) == step->expected)
		return true;
	check(false, "step %lu: %s 0x%x, operand 0x%lx", (uint64_t)(step - program),
	      names[step->kind], step->target, step->operand);
	print_answer("expected", step->faults, step->expected);
	print_answer("got", fault.taken, value & step->mask);
	return false;
}

void guest_main(void)
{
	const struct step *step = program;
	unsigned int differences = 0;

	trap_set_handler(VECTOR_NMI, on_pmi);
	trap_set_handler(VECTOR_PMI, on_pmi);
	interrupts_on();
	for (; step->kind != STEP_END && differences < MAX_REPORTS; step++)
		differences += !agrees(step);
	check(!differences, "%lu steps agree with the model", (uint64_t)(step - program));
}
