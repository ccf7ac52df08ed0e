/* SPDX-License-Identifier: MIT */
/*
 * Real instructions count, those that take the steps too. So counters are kept to ring 3, which the
 * guest enters only for a case's `count`, to run code whose events are known.
 */
#include "tools/fuzz/guest/compile.h"

#include <elf.h>

#include "tools/fuzz/guest/program.h"

#define EVTSEL_CODE   UINT64_C(0xf0000ffff)
#define EVTSEL_USR    VPMU_BIT(16)
#define EVTSEL_OS     VPMU_BIT(17)
#define EVTSEL_EN     VPMU_BIT(22)
#define FIXED_CTRL_OS UINT64_C(0x111)
#define LBR_CTL_LBREN VPMU_BIT(0)

#define EVENT(name) VPMU_EVENT_BIT(VPMU_EVENT_##name)
#define PLAIN	    (EVENT(CYCLES) | EVENT(REF_CYCLES) | EVENT(INSTRUCTIONS))
#define TAKEN	    (PLAIN | EVENT(BRANCHES) | EVENT(TAKEN_BRANCHES))
#define LOAD	    (PLAIN | EVENT(LOADS) | EVENT(MEM_ACCESS))
#define STORE	    (PLAIN | EVENT(STORES) | EVENT(MEM_ACCESS))
#define SIMULATED   (EVENT(BRANCH_MISSES) | EVENT(CACHE_REFERENCES) | EVENT(CACHE_MISSES))

#define MOST_IN_A_SPIN (UINT64_C(1) << 37) /* more than the guest's patience allows */
#define MAX_SPINS      16		   /* in a case: each takes a host's timer tick or more */
#define MAX_STATE_SIZE 4096

extern const uint8_t fuzz_guest_image[], fuzz_guest_image_end[];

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

static uint64_t without_unknown_counts(const struct compiler *compiler, uint32_t reg,
				       uint64_t value)
{
	unsigned int index;
	const struct fuzz_family *family = fuzz_find_register(&compiler->shape, reg, &index);
	const enum vpmu_event event = fuzz_event_of(&compiler->shape, value & EVTSEL_CODE);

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

/* n of each of these events happen in ring 3, at once. Says whether that raised a PMI. */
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

static void compile_sled(struct compiler *compiler, const struct fuzz_op *op)
{
	static const uint64_t sleds[SLED_COUNT] = {
		[SLED_PLAIN] = PLAIN,
		[SLED_CONDITIONAL] = PLAIN | EVENT(BRANCHES) | EVENT(COND_BRANCHES),
		[SLED_JUMP] = TAKEN,
		[SLED_LOAD] = LOAD,
		[SLED_STORE] = STORE,
	};
	/* enter_user()'s XCHG and CALL; then the sled's RET, and the INT3 that leaves ring 3. */
	static const uint64_t before[] = { PLAIN, TAKEN | STORE | EVENT(CALLS) };
	static const uint64_t after[] = { TAKEN | LOAD | EVENT(RETURNS), TAKEN };
	const uint64_t length = op->value % SLED_LENGTH;
	uint32_t sled = SLED_PLAIN;
	uint64_t pmis = 0;

	while (sled < SLED_STORE && !(sleds[sled] & VPMU_EVENT_BIT(op->target)))
		sled++;
	for (size_t i = 0; i < G_N_ELEMENTS(before); i++)
		pmis += count(&compiler->model, before[i], 1);
	for (uint64_t i = 0; i < length; i++)
		pmis += count(&compiler->model, sleds[sled], 1);
	for (size_t i = 0; i < G_N_ELEMENTS(after); i++)
		pmis += count(&compiler->model, after[i], 1);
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
			else if (spins < MAX_SPINS)
				spins += compile_spin(compiler);
			break;
		default:
			emit_pmis(compiler, STEP_PMIS, 0, 0, vpmu_interrupt(compiler->model.pmu));
			break;
		}
	}
}

/* The steps go at the end of the file, and its highest segment is pointed at them. */
struct image *compiler_link(const struct compiler *compiler)
{
	const uint32_t code_size =
		(uint32_t)((uintptr_t)fuzz_guest_image_end - (uintptr_t)fuzz_guest_image);
	const uint32_t offset = (uint32_t)align_up(code_size, GUEST_PAGE_SIZE);
	const uint32_t size = (compiler->steps->len + 1) * (uint32_t)sizeof(struct step);

	if (compiler->steps->len > PROGRAM_MAX_STEPS)
		return NULL;

	g_autofree uint8_t *file = g_malloc0(offset + size);

	memcpy(file, fuzz_guest_image, code_size);
	memcpy(file + offset, compiler->steps->data, size);

	const Elf32_Ehdr *header = (const Elf32_Ehdr *)file;
	Elf32_Phdr *segments = (Elf32_Phdr *)(file + header->e_phoff);
	Elf32_Phdr *highest = segments;

	for (unsigned int i = 0; i < header->e_phnum; i++)
		if (segments[i].p_paddr > highest->p_paddr)
			highest = &segments[i];
	highest->p_offset = offset;
	highest->p_filesz = highest->p_memsz = size;
	return image_new("fuzz-guest", file, offset + size);
}
