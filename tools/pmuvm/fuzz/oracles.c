/* SPDX-License-Identifier: MIT */
/*
 * The subject is a PMU that gets the case as it is. The reference gets it too. So does a twin of
 * the subject, but with changes that must make no difference.
 */
#include "tools/pmuvm/fuzz/oracles.h"

#include <stdlib.h>
#include <string.h>

#define QUERIES_ONE_IN	  4 /* cases */
#define SINGLE_EVENTS	  8
#define MAX_HELD_BRANCHES 96
#define BUDGETED_BATCHES  4

/* A set of the twin's changes has a bit for each one's oracle. */
#define CHANGE(oracle) (1U << (oracle))
#define ALL_CHANGES                                                                                \
	(CHANGE(ORACLE_SINGLE_EVENTS) | CHANGE(ORACLE_MIGRATION) | CHANGE(ORACLE_FAULTING_WRITE) | \
	 CHANGE(ORACLE_BYSTANDERS))

struct trial {
	struct fuzz_shape shape;
	struct fuzz_player subject, twin;
	unsigned int changes;
	struct vpmu_branch held[MAX_HELD_BRANCHES]; /* a run that the twin has yet to get */
	size_t held_count;
	struct reference reference;
	uint64_t salt;
	bool asks_queries;
	struct fuzz_notices notices;
	bool status_was_cleared; /* since the last irq operation; on RISC-V, the last of 0 */
	struct fuzz_tally *tally;
};

const char *fuzz_oracle_complaint(enum fuzz_oracle oracle)
{
	static const char *const complaints[] = {
		[ORACLE_NONE] = "nothing",
		[ORACLE_REFERENCE] = "the model and the reference disagree",
		[ORACLE_SINGLE_EVENTS] = "many events at once differ from single ones",
		[ORACLE_MIGRATION] = "a migration changes something",
		[ORACLE_FAULTING_WRITE] = "a faulting write changes something",
		[ORACLE_BYSTANDERS] =
			"a meter, or a call that should be ignored, changes something",
		[ORACLE_RESERVED_BITS] = "a reserved bit is set",
		[ORACLE_INTERRUPT_STATUS] = "an interrupt has no status bit",
		[ORACLE_BRANCH_QUERIES] = "a question about branch records gets a wrong answer",
		[ORACLE_BUDGET] = "a budget does not end at the next overflow",
		[ORACLE_SELECTED] = "the selected events are not those of the running counters",
		[ORACLE_NOTICES] = "a notice is missing, or has no cause",
		[ORACLE_STATISTICS] = "a total or another statistic is wrong",
		[ORACLE_REGISTER_LIST] = "the list of registers differs from what the guest reads",
		[ORACLE_SAVED_STATE] = "saved state is not as its format says",
		[ORACLE_RESTORE] = "a restore takes bad state, or refuses or changes good state",
		[ORACLE_SPECIFICATION] = "a specification does not make the PMU that it describes",
		[ORACLE_REGISTER_MAP] = "a register has the wrong name, number or range",
		[ORACLE_IDENTIFICATION] = "CPUID or an ID register has a wrong bit",
		[ORACLE_PRECISE] = "a precise sample is stored wrongly",
		[ORACLE_TRACE] = "a recorded trace does not replay",
		[ORACLE_HOST_COUNTS] =
			"on the perf or clock source, the model and the reference disagree",
		[ORACLE_HOST_SIGNAL] = "the host was not asked to signal an overflow",
		[ORACLE_METER] = "a meter counts, samples or records wrongly",
		[ORACLE_HOST_DESCRIPTORS] = "host descriptors are not bounded",
		[ORACLE_HOST_REQUESTS] = "a source makes a bad request of the host",
		[ORACLE_CRASH] = "the model crashes",
		[ORACLE_HANG] = "the model hangs",
	};

	return complaints[oracle];
}

/* Single events, then batches as an engine makes them, then two halves of what is left. */
static void count_in_pieces(struct vpmu_source *source, enum vpmu_event event, uint64_t n)
{
	const size_t kinds = n % 2 ? event + 1 : VPMU_EVENT_COUNT + 1;
	uint64_t batch[VPMU_EVENT_COUNT + 1] = { 0 };

	/* These must not be read. */
	for (size_t i = vpmu_min(kinds, VPMU_EVENT_COUNT); i < VPMU_ARRAY_SIZE(batch); i++)
		batch[i] = 1;
	for (int i = 0; n && i < SINGLE_EVENTS; i++, n--)
		vpmu_source_count(source, event, 1);
	for (int i = 0; n && i < BUDGETED_BATCHES; i++, n -= batch[event]) {
		batch[event] = vpmu_min(n, vpmu_source_budget(source, event));
		vpmu_source_count_batch(source, batch, kinds);
	}
	vpmu_source_count(source, event, n / 2);
	vpmu_source_count(source, event, n - n / 2);
}

/* As an engine does: only the end of the run. */
static void feed_held_branches(struct trial *trial)
{
	struct vpmu_branch *first = trial->held;
	size_t count = trial->held_count;

	if (!count)
		return;

	const size_t extra = count - vpmu_min(count, vpmu_source_branch_window(trial->twin.source));

	for (size_t n = extra - extra % vpmu_source_branch_step(trial->twin.source); n;
	     n--, count--, first++)
		first[1].cycles = vpmu_saturating_add(first[1].cycles, first[0].cycles);
	for (size_t i = 0; i < count; i++)
		vpmu_source_branch(trial->twin.source, &first[i]);
	fuzz_play(&trial->twin,
		  &(struct fuzz_op){ .kind = VPMU_TRACE_MODE, .target = first[count - 1].to_mode });
	trial->held_count = 0;
}

/* A start or a stop that fails may still have done a part of its work. */
static bool was_refused(const struct fuzz_op *op)
{
	if (op->kind != VPMU_TRACE_SBI)
		return op->kind == VPMU_TRACE_WRITE && op->answer.access != VPMU_ACCESS_OK;
	if (op->value == VPMU_SBI_COUNTER_START || op->value == VPMU_SBI_COUNTER_STOP)
		return op->answer.sbi_error == VPMU_SBI_ERR_NO_SHMEM;
	return op->answer.sbi_error;
}

/* Each has an argument out of range, or is meant for another model or source. */
static void make_ignored_calls(const struct trial *trial)
{
	static const uint64_t arguments[VPMU_SBI_ARGUMENTS];
	struct vpmu_source *source = trial->twin.source;
	struct vpmu *pmu = trial->twin.pmu;

	vpmu_source_count(source, VPMU_EVENT_COUNT, 1);
	vpmu_source_branch(
		source, &(struct vpmu_branch){ 1, 2, 3, VPMU_BRANCH_OTHER + 1, .interrupt = true });
	vpmu_source_emulated(source, VPMU_EVENT_CYCLES, 1);
	vpmu_source_poll(source);
	vpmu_set_svm(pmu, trial->shape.model == FUZZ_AMD ? VPMU_SVM_GUEST + 1 : VPMU_SVM_GUEST);
	if (trial->shape.model != FUZZ_RISCV) {
		vpmu_sbi(pmu, VPMU_SBI_COUNTER_STOP, arguments);
		vpmu_sbi_event(pmu, 4);
	}
}

/* The operation has the subject's answer. */
static struct fuzz_answer play_twin(struct trial *trial, const struct fuzz_op *op)
{
	if (op->kind == VPMU_TRACE_BRANCH && !op->branch.interrupt &&
	    trial->changes & CHANGE(ORACLE_SINGLE_EVENTS)) {
		trial->held[trial->held_count++] = op->branch;
		if (trial->held_count == MAX_HELD_BRANCHES ||
		    op->branch.to_mode != trial->twin.mode)
			feed_held_branches(trial);
		return op->answer;
	}
	feed_held_branches(trial);
	if (op->kind == VPMU_TRACE_COUNT && trial->changes & CHANGE(ORACLE_SINGLE_EVENTS)) {
		count_in_pieces(trial->twin.source, op->target, op->value);
		return op->answer;
	}
	if (op->kind == VPMU_TRACE_MIGRATE && trial->changes & CHANGE(ORACLE_MIGRATION)) {
		vpmu_branches_end_refill(trial->twin.pmu);
		return (struct fuzz_answer){ .access = VPMU_ACCESS_OK };
	}
	if (op->kind == VPMU_TRACE_IRQ && trial->changes & CHANGE(ORACLE_BYSTANDERS))
		make_ignored_calls(trial);
	if (was_refused(op) && trial->changes & CHANGE(ORACLE_FAULTING_WRITE))
		return op->answer;
	return fuzz_play(&trial->twin, op);
}

/* Notes an access, and returns the bits of its answer that are not reserved. */
static uint64_t note_access(struct trial *trial, const struct fuzz_op *op)
{
	const bool done = op->answer.access == VPMU_ACCESS_OK;
	uint32_t *reached = done ? trial->tally->accessed : trial->tally->faulted;
	unsigned int index;
	const struct fuzz_family *family = fuzz_find_register(&trial->shape, op->target, &index);

	if (!family)
		return UINT64_MAX;
	reached[family - trial->shape.families] |= 1U << index;
	if (done && op->kind == VPMU_TRACE_WRITE && family->role == ROLE_STATUS_CLEAR)
		trial->status_was_cleared = true;
	if (done && op->kind == VPMU_TRACE_WRITE && family->role == ROLE_SIP)
		trial->status_was_cleared = op->value & trial->shape.bits[ROLE_SIP];
	return trial->shape.bits[family->role];
}

/*
 * An x86 or RISC-V guest may clear the status while the interrupt waits, and the latter may raise
 * the interrupt itself. So may a precise sample. AMD's version 1 has no status.
 */
static bool interrupt_is_explained(struct trial *trial)
{
	const bool arm = trial->shape.model == FUZZ_ARMV8;
	const struct fuzz_family *family = trial->shape.families;
	uint64_t status = UINT64_MAX;

	if (trial->status_was_cleared && !arm)
		return true;
	while (family->role != (arm ? ROLE_STATUS_SET : ROLE_STATUS))
		family++;
	vpmu_source_set_mode(trial->subject.source, VPMU_MODE_KERNEL);
	vpmu_read(trial->subject.pmu, family->first, &status);
	trial->reference.statistics.accesses++;
	vpmu_source_set_mode(trial->subject.source, trial->subject.mode);
	return status & trial->shape.all_counters;
}

static enum fuzz_oracle object(struct fuzz_op *op, struct fuzz_answer right,
			       enum fuzz_oracle oracle)
{
	op->answer = right;
	return oracle;
}

static enum fuzz_oracle judge_queries(struct trial *trial, const struct fuzz_op *op)
{
	struct dice dice = fuzz_dice_for(trial->salt, op);

	return fuzz_judge_queries(&trial->subject, &trial->reference, &trial->notices, &dice);
}

/* The invariants come first, since they say more about the cause than the reference can. */
static enum fuzz_oracle judge(struct trial *trial, struct fuzz_op *op)
{
	struct fuzz_answer other;

	op->answer = fuzz_play(&trial->subject, op);
	if (op->kind == VPMU_TRACE_READ || op->kind == VPMU_TRACE_WRITE) {
		other = op->answer;
		other.value &= note_access(trial, op);
		if (!fuzz_answers_agree(op->answer, other))
			return object(op, other, ORACLE_RESERVED_BITS);
	} else if (op->kind == VPMU_TRACE_IRQ) {
		trial->tally->interrupts += op->answer.value;
		if (op->answer.value && !interrupt_is_explained(trial))
			return object(op, (struct fuzz_answer){ 0 }, ORACLE_INTERRUPT_STATUS);
		if (!op->answer.value || trial->shape.model != FUZZ_RISCV)
			trial->status_was_cleared = false;
	} else if (op->kind == VPMU_TRACE_PRECISE) {
		trial->status_was_cleared |= op->answer.value;
	} else if (op->kind == VPMU_TRACE_SBI) {
		trial->status_was_cleared |=
			op->value == VPMU_SBI_COUNTER_CONFIG_MATCHING ||
			(op->value == VPMU_SBI_COUNTER_STOP && op->arguments[2]);
	}
	other = play_twin(trial, op);
	if (!fuzz_answers_agree(op->answer, other))
		return object(op, other, __builtin_ctz(trial->changes));
	other = reference_play(&trial->reference, op);
	if (!fuzz_answers_agree(op->answer, other))
		return object(op, other, ORACLE_REFERENCE);
	return trial->asks_queries ? judge_queries(trial, op) : ORACLE_NONE;
}

static struct vpmu_meter *open_bystander(struct vpmu_source *source)
{
	static const struct vpmu_meter_event cycles = { VPMU_EVENT_CYCLES, .period = 7 };
	struct vpmu_meter *meter = vpmu_meter_open(source, &cycles, 1, NULL);

	if (!meter)
		abort(); /* the exact source refuses no such meter */
	vpmu_meter_record_branches(meter, 0);
	return meter;
}

static bool run_trial(struct fuzz_case *test, unsigned int changes, struct fuzz_finding *finding,
		      struct fuzz_tally *tally)
{
	struct dice dice = { .state = ~test->salt };
	struct trial trial = { .changes = changes,
			       .salt = test->salt,
			       .asks_queries = dice_one_in(&dice, QUERIES_ONE_IN),
			       .tally = tally };
	struct vpmu_meter *meter = NULL;

	*finding = (struct fuzz_finding){ ORACLE_NONE, 0 };
	if (!fuzz_player_open(&trial.subject, test->spec, NULL) ||
	    !fuzz_player_open(&trial.twin, test->spec, NULL))
		abort(); /* the specification has made a PMU before */
	fuzz_read_shape(&trial.shape, test->spec);
	reference_start(&trial.reference, &trial.shape);
	if (changes & CHANGE(ORACLE_BYSTANDERS) && dice_one_in(&dice, 4))
		meter = open_bystander(trial.twin.source);
	for (size_t i = 0; i < test->length && !finding->oracle; i++) {
		finding->index = i;
		finding->oracle = judge(&trial, &test->ops[i]);
		tally->operations++;
	}
	vpmu_meter_close(meter);
	fuzz_player_close(&trial.twin);
	fuzz_player_close(&trial.subject);
	return finding->oracle;
}

static bool run_other_passes(const struct fuzz_case *test, struct fuzz_finding *finding)
{
	static const struct {
		fuzz_pass *run;
		unsigned int one_in; /* cases */
		bool takes_real_cpu;
	} passes[] = {
		{ fuzz_judge_description, 64, true }, { fuzz_judge_trace, 128, true },
		{ fuzz_judge_perf, 6, false },	      { fuzz_judge_clock, 16, false },
		{ fuzz_judge_late_notice, 32, true }, { fuzz_judge_meter, 8, true },
	};
	const bool has_real_cpu = strstr(test->spec, ",cpu=");
	struct dice dice = { .state = test->salt };

	for (size_t i = 0; i < VPMU_ARRAY_SIZE(passes) && !finding->oracle; i++) {
		struct dice own = { .state = dice_bits(&dice) };

		finding->index = 0;
		if (dice_one_in(&own, passes[i].one_in) &&
		    (passes[i].takes_real_cpu || !has_real_cpu))
			finding->oracle = passes[i].run(test, &own, &finding->index);
	}
	return finding->oracle;
}

bool fuzz_check(struct fuzz_case *test, struct fuzz_finding *finding, struct fuzz_tally *tally)
{
	if (!run_trial(test, ALL_CHANGES, finding, tally))
		return run_other_passes(test, finding);
	if (!(CHANGE(finding->oracle) & ALL_CHANGES))
		return true;
	/* Which of the twin's changes made the difference? */
	for (uint64_t left = ALL_CHANGES; left;)
		if (run_trial(test, CHANGE(vpmu_take_bit(&left)), finding, tally) &&
		    CHANGE(finding->oracle) & ALL_CHANGES)
			return true;
	return run_trial(test, ALL_CHANGES, finding, tally);
}
