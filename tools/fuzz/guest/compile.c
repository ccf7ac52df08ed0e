/* SPDX-License-Identifier: MIT */
/*
 * Real instructions count, those that take the steps too. So counters are kept to user mode, which
 * the guest enters only for a case's `count`, to run code whose events are known.
 */
#include "tools/fuzz/guest/compile.h"

#define EVTSEL_CODE   UINT64_C(0xf0000ffff)
#define EVTSEL_USR    VPMU_BIT(16)
#define EVTSEL_OS     VPMU_BIT(17)
#define EVTSEL_EN     VPMU_BIT(22)
#define FIXED_CTRL_OS UINT64_C(0x111)
#define LBR_CTL_LBREN VPMU_BIT(0)

#define ARM_TYPE_CODE	   UINT64_C(0x3ff)
#define ARM_TYPE_WIDE_CODE UINT64_C(0xffff)
#define ARM_NOT_IN_EL0	   VPMU_BIT(30)
#define ARM_NOT_IN_EL1	   VPMU_BIT(31)
#define ARM_SW_INCR	   0x00
#define ARM_CHAIN	   0x1e
#define ARM_PMOVSCLR	   VPMU_ARM_SYSREG(3, 3, 9, 12, 3)
#define ARM_PMCCFILTR	   VPMU_ARM_SYSREG(3, 3, 14, 15, 7)
#define ARM_FIRST_CP15	   VPMU_ARM_CP15(0, 0, 0, 0)

#define EVENT(name) VPMU_EVENT_BIT(VPMU_EVENT_##name)
#define PLAIN	    (EVENT(CYCLES) | EVENT(REF_CYCLES) | EVENT(INSTRUCTIONS))
#define TAKEN	    (PLAIN | EVENT(BRANCHES) | EVENT(TAKEN_BRANCHES))
#define LOAD	    (EVENT(LOADS) | EVENT(MEM_ACCESS))
#define STORE	    (EVENT(STORES) | EVENT(MEM_ACCESS))
#define SIMULATED   (EVENT(BRANCH_MISSES) | EVENT(CACHE_REFERENCES) | EVENT(CACHE_MISSES))

#define MOST_IN_A_SPIN (UINT64_C(1) << 37) /* more than the guest's patience allows */
#define MAX_SPINS      16		   /* in a case: each takes a host's timer tick or more */
#define MAX_STATE_SIZE 4096

void compiler_open(struct compiler *compiler, const char *spec, bool exact)
{
	*compiler = (struct compiler){ .exact = exact,
				       .steps = g_array_new(TRUE, TRUE, sizeof(struct step)) };
	if (!fuzz_player_open(&compiler->model, spec, NULL))
		g_assert_not_reached();
	fuzz_read_shape(&compiler->shape, spec);
}

void compiler_close(struct compiler *compiler)
{
	fuzz_player_close(&compiler->model);
	g_array_unref(compiler->steps);
}

static void emit(struct compiler *compiler, struct step step)
{
	compiler->faults += step.faults;
	g_array_append_val(compiler->steps, step);
}

static void emit_pmis(struct compiler *compiler, enum step_kind kind, uint32_t target,
		      uint64_t operand, uint64_t pmis)
{
	compiler->pmis += pmis;
	emit(compiler, (struct step){ kind, false, target, operand, UINT64_MAX, pmis });
}

/* Accesses */

static uint64_t tame_arm_type(const struct compiler *compiler, enum fuzz_role role, uint64_t value)
{
	const enum vpmu_event event = fuzz_event_of(&compiler->shape, value & ARM_TYPE_CODE);
	const uint64_t code = value & ARM_TYPE_WIDE_CODE;

	if (role != ROLE_SELECTOR && role != ROLE_PMXEVTYPER && role != ROLE_PMCCFILTR)
		return value;
	if (role == ROLE_SELECTOR && (code == ARM_SW_INCR || code == ARM_CHAIN))
		return value;
	return value | ARM_NOT_IN_EL1 | (VPMU_EVENT_BIT(event) & SIMULATED ? ARM_NOT_IN_EL0 : 0);
}

static uint64_t without_unknown_counts(const struct compiler *compiler, uint32_t reg,
				       uint64_t value)
{
	unsigned int index;
	const struct fuzz_family *family = fuzz_find_register(&compiler->shape, reg, &index);
	const enum vpmu_event event = fuzz_event_of(&compiler->shape, value & EVTSEL_CODE);

	if (family && is_arm(compiler))
		return tame_arm_type(compiler, family->role, value);
	switch (family ? family->role : ROLE_ABSENT) {
	case ROLE_SELECTOR:
		if (!(value & EVTSEL_EN))
			return value;
		return value & ~EVTSEL_OS & ~(VPMU_EVENT_BIT(event) & SIMULATED ? EVTSEL_USR : 0);
	case ROLE_FIXED_CTRL:
		return value & ~FIXED_CTRL_OS;
	case ROLE_LBR_CTL:
		return value & ~LBR_CTL_LBREN;
	default:
		return value;
	}
}

static void compile_access(struct compiler *compiler, enum step_kind kind, struct fuzz_op op)
{
	/* On KVM, pmuvm catches RDPMC only after an access to an MSR. */
	if (kind == STEP_RDPMC && !compiler->accessed)
		return;
	if (is_arm(compiler) && op.target >= ARM_FIRST_CP15)
		return;
	if (kind == STEP_WRITE)
		op.value = without_unknown_counts(compiler, op.target, op.value);

	const struct fuzz_answer answer = fuzz_play(&compiler->model, &op);

	if (answer.access == VPMU_ACCESS_NOT_PMU)
		return;
	compiler->accessed = true;
	emit(compiler, (struct step){ kind, answer.access != VPMU_ACCESS_OK, op.target, op.value,
				      UINT64_MAX, answer.value });
}

/* The model's bits are those that come out the same whatever went in. */
static void compile_cpuid(struct compiler *compiler, const struct fuzz_op *op)
{
	uint32_t zeroes[4] = { 0 };
	uint32_t ones[4] = { UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX };
	const uint32_t reg = op->cpuid_register;

	vpmu_cpuid(compiler->model.pmu, op->target, op->subleaf, zeroes);
	vpmu_cpuid(compiler->model.pmu, op->target, op->subleaf, ones);
	emit(compiler,
	     (struct step){ STEP_CPUID, false, op->target, (uint64_t)reg << 32 | op->subleaf,
			    (uint32_t) ~(zeroes[reg] ^ ones[reg]), zeroes[reg] });
}

/* Events */

/* n of each of these events happen in user mode, at once. Says whether there is then an interrupt.
 */
static bool count(const struct fuzz_player *model, uint64_t events, uint64_t n)
{
	uint64_t counts[VPMU_EVENT_COUNT] = { 0 };

	while (events)
		counts[vpmu_take_bit(&events)] = n;
	vpmu_source_set_mode(model->source, VPMU_MODE_USER);
	vpmu_source_count_batch(model->source, counts, VPMU_EVENT_COUNT);
	vpmu_source_set_mode(model->source, VPMU_MODE_KERNEL);
	return vpmu_interrupt(model->pmu);
}

/* Gives the interrupts. Arm's is a level, taken before an instruction; its handler clears it. */
static uint64_t retire(const struct compiler *compiler, uint64_t events)
{
	const struct fuzz_player *model = &compiler->model;

	if (!is_arm(compiler))
		return count(model, events, 1);

	const bool interrupted = vpmu_interrupt(model->pmu);

	if (interrupted) {
		count(model, EVENT(EXCEPTIONS), 1);
		vpmu_write(model->pmu, ARM_PMOVSCLR, UINT32_MAX);
	}
	count(model, events, 1);
	return interrupted;
}

static void compile_sled(struct compiler *compiler, const struct fuzz_op *op)
{
	static const uint64_t sleds[SLED_COUNT] = {
		[SLED_PLAIN] = PLAIN,
		[SLED_CONDITIONAL] = PLAIN | EVENT(BRANCHES) | EVENT(COND_BRANCHES),
		[SLED_JUMP] = TAKEN,
		[SLED_LOAD] = PLAIN | LOAD,
		[SLED_STORE] = PLAIN | STORE,
	};
	/* x86 enters by XCHG and CALL. The sled ends in a return, and INT3 or SVC leaves. */
	static const uint64_t before[] = { PLAIN, TAKEN | STORE | EVENT(CALLS) };
	static const uint64_t after[2][2] = {
		{ TAKEN | LOAD | EVENT(RETURNS), TAKEN },
		{ TAKEN | EVENT(RETURNS), PLAIN | EVENT(EXCEPTIONS) },
	};
	const uint64_t length = op->value % SLED_LENGTH;
	uint32_t sled = SLED_PLAIN;
	uint64_t pmis = 0;

	while (sled < SLED_STORE && !(sleds[sled] & VPMU_EVENT_BIT(op->target)))
		sled++;
	for (size_t i = 0; !is_arm(compiler) && i < G_N_ELEMENTS(before); i++)
		pmis += retire(compiler, before[i]);
	for (uint64_t i = 0; i < length; i++)
		pmis += retire(compiler, sleds[sled]);
	for (size_t i = 0; i < G_N_ELEMENTS(after[0]); i++)
		pmis += retire(compiler, after[is_arm(compiler)][i]);
	emit_pmis(compiler, STEP_SLED, sled, length, pmis);
}

/* The counters that would wrap if these events came, or none if that would raise no PMI. */
static uint64_t foresee_wraps(const struct compiler *compiler, uint64_t events, uint64_t n)
{
	struct vpmu *pmu = compiler->model.pmu;
	uint8_t state[MAX_STATE_SIZE];
	struct fuzz_player copy;
	uint64_t wrapped = 0;

	if (!fuzz_player_open(&copy, vpmu_spec(pmu), NULL) ||
	    !vpmu_restore(copy.pmu, state, vpmu_save(pmu, state, sizeof(state)), NULL))
		g_assert_not_reached();
	if (count(&copy, events, n))
		for (unsigned int i = 0; i < VPMU_MAX_COUNTERS; i++)
			if (copy.pmu->bank.counters[i].value < pmu->bank.counters[i].value)
				wrapped |= VPMU_BIT(i);
	fuzz_player_close(&copy);
	return wrapped;
}

static void rewrite_counters(struct compiler *compiler)
{
	for (size_t i = 0; i < compiler->shape.family_count; i++) {
		const struct fuzz_family *family = &compiler->shape.families[i];

		if (family->role != ROLE_COUNTER && family->role != ROLE_FIXED_COUNTER)
			continue;
		for (uint32_t n = 0; n < family->count; n++) {
			struct fuzz_op op = { .kind = VPMU_TRACE_WRITE,
					      .target = family->first + n * family->stride };

			if (vpmu_read(compiler->model.pmu, op.target, &op.value) == VPMU_ACCESS_OK)
				compile_access(compiler, STEP_WRITE, op);
		}
	}
}

/*
 * Where counts are not exact, the guest spins until a PMI, but only if the fewest events and the
 * most would wrap the same counters. Their values are then unknown, and are written anew.
 */
static bool compile_spin(struct compiler *compiler)
{
	vpmu_source_set_mode(compiler->model.source, VPMU_MODE_USER);

	const uint64_t fewest = vpmu_source_budget(compiler->model.source, VPMU_EVENT_CYCLES);

	vpmu_source_set_mode(compiler->model.source, VPMU_MODE_KERNEL);

	const uint64_t wraps =
		fewest <= SLED_LENGTH ? foresee_wraps(compiler, EVENT(CYCLES), fewest) : 0;

	if (!wraps || wraps != foresee_wraps(compiler, EVENT(CYCLES), MOST_IN_A_SPIN) ||
	    wraps != foresee_wraps(compiler, VPMU_ALL_EVENTS, MOST_IN_A_SPIN))
		return false;
	emit_pmis(compiler, STEP_SPIN, 0, 0, count(&compiler->model, EVENT(CYCLES), fewest));
	rewrite_counters(compiler);
	return true;
}

void compile_case(struct compiler *compiler, const struct fuzz_case *test, bool by_nmi)
{
	unsigned int spins = 0;

	if (is_arm(compiler))
		compile_access(
			compiler, STEP_WRITE,
			(struct fuzz_op){ .kind = VPMU_TRACE_WRITE, .target = ARM_PMCCFILTR });
	else
		emit_pmis(compiler, STEP_ROUTE, 0, !by_nmi, 0);
	for (const struct fuzz_op *op = test->ops; op < test->ops + test->length; op++) {
		switch (op->kind) {
		case VPMU_TRACE_WRITE:
			compile_access(compiler, STEP_WRITE, *op);
			break;
		case VPMU_TRACE_READ:
			compile_access(compiler, STEP_READ, *op);
			break;
		case VPMU_TRACE_RDPMC:
			compile_access(compiler, STEP_RDPMC, *op);
			break;
		case VPMU_TRACE_CPUID:
			compile_cpuid(compiler, op);
			break;
		case VPMU_TRACE_COUNT:
			if (compiler->exact)
				compile_sled(compiler, op);
			else if (!is_arm(compiler) && spins < MAX_SPINS)
				spins += compile_spin(compiler);
			break;
		default:
			emit_pmis(compiler, STEP_IRQ, 0, 0, vpmu_interrupt(compiler->model.pmu));
			break;
		}
	}
}
