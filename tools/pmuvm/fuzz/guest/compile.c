/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/fuzz/guest/compile.h"

#include "tools/pmuvm/fuzz/guest/link.h"

#define SBI_PMU_FW_ILLEGAL_INSN 4
#define SBI_PMU_FW_SET_TIMER	5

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
	compiler->isa = guest_isa_of(&compiler->shape);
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

static void compile_access(struct compiler *compiler, enum step_kind kind, struct fuzz_op op)
{
	/* On KVM, pmuvm catches RDPMC only after an access to an MSR. */
	if (kind == STEP_RDPMC && !compiler->accessed)
		return;
	if (!compiler->isa->tame(&compiler->shape, &op))
		return;

	const struct fuzz_answer answer = fuzz_play(&compiler->model, &op);
	const uint64_t known = guest_known_bits(&compiler->shape, op.target);

	if (answer.access == VPMU_ACCESS_NOT_PMU)
		return;
	compiler->accessed = true;
	emit(compiler, (struct step){ kind, answer.access != VPMU_ACCESS_OK, op.target, op.value,
				      known, answer.value & known });
	if (answer.access != VPMU_ACCESS_OK)
		vpmu_sbi_event(compiler->model.pmu, SBI_PMU_FW_ILLEGAL_INSN);
}

static void compile_sbi(struct compiler *compiler, struct fuzz_op op)
{
	compiler->isa->tame(&compiler->shape, &op);
	for (uint32_t i = 0; i < VPMU_SBI_ARGUMENTS; i++) {
		if (compiler->arguments[i] != op.arguments[i])
			emit(compiler,
			     (struct step){ STEP_ARGUMENT, .target = i, op.arguments[i] });
		compiler->arguments[i] = op.arguments[i];
	}

	const struct fuzz_answer answer = fuzz_play(&compiler->model, &op);

	emit(compiler,
	     (struct step){ STEP_SBI, .operand = op.value, UINT64_MAX,
			    answer.sbi_error ? (uint64_t)answer.sbi_error : answer.value });
}

/* The guest causes one kind on purpose, and another with each access that faults. */
static void compile_firmware_event(struct compiler *compiler, const struct fuzz_op *op)
{
	if (op->target != SBI_PMU_FW_SET_TIMER)
		return;
	fuzz_play(&compiler->model, op);
	emit(compiler, (struct step){ .kind = STEP_SET_TIMER });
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

/* Gives the interrupts. One that is a level is taken before an instruction. */
static uint64_t retire(const struct compiler *compiler, uint64_t events)
{
	const struct fuzz_player *model = &compiler->model;

	if (!compiler->isa->clear_level.reg)
		return count(model, events, 1);

	const bool interrupted = vpmu_interrupt(model->pmu);

	if (interrupted) {
		count(model, EVENT(EXCEPTIONS), 1);
		vpmu_write(model->pmu, compiler->isa->clear_level.reg,
			   compiler->isa->clear_level.value);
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
	const struct guest_isa *isa = compiler->isa;
	const uint64_t length = op->value % SLED_LENGTH;
	uint32_t sled = SLED_PLAIN;
	uint64_t pmis = 0;

	while (sled < SLED_STORE && !(sleds[sled] & VPMU_EVENT_BIT(op->target)))
		sled++;
	for (size_t i = 0; i < G_N_ELEMENTS(isa->before_sled) && isa->before_sled[i]; i++)
		pmis += retire(compiler, isa->before_sled[i]);
	for (uint64_t i = 0; i < length; i++)
		pmis += retire(compiler, sleds[sled]);
	for (size_t i = 0; i < G_N_ELEMENTS(isa->after_sled); i++)
		pmis += retire(compiler, isa->after_sled[i]);
	emit_pmis(compiler, STEP_SLED, sled, length, pmis);
}

/* The counters that would wrap if these events came, or none if that would raise no PMI. */
static uint64_t predict_wraps(const struct compiler *compiler, uint64_t events, uint64_t n)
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
		fewest <= SLED_LENGTH ? predict_wraps(compiler, EVENT(CYCLES), fewest) : 0;

	if (!wraps || wraps != predict_wraps(compiler, EVENT(CYCLES), MOST_IN_A_SPIN) ||
	    wraps != predict_wraps(compiler, VPMU_ALL_EVENTS, MOST_IN_A_SPIN))
		return false;
	emit_pmis(compiler, STEP_SPIN, 0, 0, count(&compiler->model, EVENT(CYCLES), fewest));
	rewrite_counters(compiler);
	return true;
}

void compile_case(struct compiler *compiler, const struct fuzz_case *test, bool by_nmi)
{
	const bool is_x86 = fuzz_is_x86(&compiler->shape);
	unsigned int spins = 0;

	if (compiler->isa->first_write)
		compile_access(compiler, STEP_WRITE,
			       (struct fuzz_op){ .kind = VPMU_TRACE_WRITE,
						 .target = compiler->isa->first_write });
	if (is_x86)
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
		case VPMU_TRACE_SBI:
			compile_sbi(compiler, *op);
			break;
		case VPMU_TRACE_SBI_EVENT:
			compile_firmware_event(compiler, op);
			break;
		case VPMU_TRACE_COUNT:
			if (compiler->exact)
				compile_sled(compiler, op);
			else if (is_x86 && spins < MAX_SPINS)
				spins += compile_spin(compiler);
			break;
		default:
			emit_pmis(compiler, STEP_IRQ, 0, 0, vpmu_interrupt(compiler->model.pmu));
			break;
		}
	}
}

struct image *compiler_link(const struct compiler *compiler)
{
	if (compiler->steps->len > PROGRAM_MAX_STEPS)
		return NULL;

	g_autoptr(GBytes) file =
		guest_link(compiler->isa->file, compiler->isa->file_end, sizeof(struct step),
			   compiler->steps->data, (compiler->steps->len + 1) * sizeof(struct step));

	return image_new("fuzz-guest", g_bytes_get_data(file, NULL), g_bytes_get_size(file));
}
