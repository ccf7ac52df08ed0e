/* SPDX-License-Identifier: MIT */
/*
 * Judges a case on the perf and clock sources of a simulated host. Counts and overflow flags must
 * be exact at every access, whether or not the source was polled. Only the interrupt may come late,
 * and on x86 the freeze that comes with it: the reference raises its PMI when the model does.
 */
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "tools/pmuvm/fuzz/simulated_host.h"

#define COUNT_BITS   50	 /* so that no sum of counts wraps the host's */
#define MAX_EMULATED 256 /* events in one operation */

/* The signal comes within this many events of an overflow: far more than the shortest periods. */
#define MAX_SKID 20000000

#define DEBUGCTL_FREEZE_LBRS	VPMU_BIT(11)
#define DEBUGCTL_FREEZE_PERFMON VPMU_BIT(12)
#define ARM_CHAIN		0x1e

struct host_trial {
	struct simulated_host host;
	struct fuzz_shape shape;
	struct fuzz_player player;
	struct reference reference;
	uint64_t salt;
	bool counts_were_lost; /* and the user was told, so that they are no longer judged */
	enum fuzz_oracle oracle;
};

/* Even the operation that loses counts is let off. */
static void require(struct host_trial *trial, bool holds, enum fuzz_oracle oracle)
{
	for (const char *notice; (notice = vpmu_source_notice(trial->player.source));)
		if (strstr(notice, "too low") || strstr(notice, "stand still"))
			trial->counts_were_lost = true;
	if (!holds && !trial->counts_were_lost && !trial->oracle)
		trial->oracle = oracle;
}

static void poll_source(struct host_trial *trial)
{
	trial->host.signalled = false;
	vpmu_source_poll(trial->player.source);
}

/* A VMM asks after everything that it does. A PMI brings the signal that would follow it. */
static void take_pmi(struct host_trial *trial, bool polled)
{
	struct reference *ref = &trial->reference;

	if (!fuzz_is_x86(&trial->shape))
		return;

	const bool pmi = vpmu_interrupt(trial->player.pmu);

	require(trial, pmi ? ref->pmi_due : !(polled && ref->pmi_due), ORACLE_HOST_COUNTS);
	if (!pmi)
		return;
	poll_source(trial);
	vpmu_interrupt(trial->player.pmu);
	reference_x86_raise_pmi(ref);
}

static void catch_up(struct host_trial *trial)
{
	poll_source(trial);
	take_pmi(trial, true);
}

/* Is there a chain whose upper counter leaves out a mode that its lower one counts? */
static bool has_filtered_chain(const struct reference *ref)
{
	for (unsigned int i = 1; ref->shape->model == FUZZ_ARMV8 && i < ref->shape->counters;
	     i += 2)
		if ((ref->selector[i] & 0xffff) == ARM_CHAIN &&
		    (ref->selector[i] & ~ref->selector[i - 1]) >> 16)
			return true;
	return false;
}

/* Where a source may rightly put what it has yet to read before the operation, or after it. */
static bool order_is_open(const struct host_trial *trial, const struct fuzz_op *op)
{
	const struct reference *ref = &trial->reference;
	const bool clock = ref->source == VPMU_SOURCE_CLOCK;
	const struct fuzz_family *family;
	unsigned int index;

	if (op->kind == VPMU_TRACE_MODE || op->kind == VPMU_TRACE_BRANCH)
		return clock || has_filtered_chain(ref);
	if (op->kind != VPMU_TRACE_WRITE || !ref->pmi_due)
		return false;
	if (clock && ref->debugctl & DEBUGCTL_FREEZE_PERFMON)
		return true;
	family = fuzz_find_register(&trial->shape, op->target, &index);
	return family && (family->role == ROLE_STATUS_CLEAR || family->role == ROLE_STATUS_SET) &&
	       (ref->debugctl & DEBUGCTL_FREEZE_LBRS || reference_lbr_is_enabled(ref));
}

static void count_in_reference(struct host_trial *trial, enum vpmu_event event, uint64_t n)
{
	reference_play(&trial->reference,
		       &(struct fuzz_op){ .kind = VPMU_TRACE_COUNT, .target = event, .value = n });
}

static void run_guest(struct host_trial *trial, enum vpmu_event event, uint64_t n)
{
	const bool clock = trial->reference.source == VPMU_SOURCE_CLOCK;
	const bool must_signal =
		n > MAX_SKID &&
		reference_would_overflow(&trial->reference, clock ? VPMU_EVENT_REF_CYCLES : event,
					 n - MAX_SKID);

	simulated_host_run(&trial->host, (struct vpmu_origin){ trial->player.mode, true }, event,
			   n);
	require(trial, !must_signal || trial->host.signalled, ORACLE_HOST_SIGNAL);
	if (clock)
		count_in_reference(trial, VPMU_EVENT_REF_CYCLES, n);
	count_in_reference(trial, clock ? VPMU_EVENT_CYCLES : event, n);
}

/* The events are mostly the guest's, but may be the VMM's, an emulated or a stepped instruction's.
 */
static void count(struct host_trial *trial, const struct fuzz_op *op, struct dice *dice)
{
	struct vpmu_source *source = trial->player.source;
	const uint64_t n = op->value & vpmu_low_bits(COUNT_BITS);

	switch (dice_roll(dice, 16)) {
	case 0:
		vpmu_source_leave_guest(source);
		simulated_host_run(&trial->host, (struct vpmu_origin){ VPMU_MODE_USER, false },
				   op->target, n);
		vpmu_source_enter_guest(source);
		break;
	case 1:
		vpmu_source_set_stepping(source, true);
		simulated_host_run(&trial->host, (struct vpmu_origin){ trial->player.mode, true },
				   VPMU_EVENT_CYCLES, n);
		vpmu_source_set_stepping(source, false);
		break;
	case 2:
		vpmu_source_emulated(source, op->target, n % MAX_EMULATED);
		trial->reference.emulating = true;
		if (trial->reference.source == VPMU_SOURCE_PERF)
			count_in_reference(trial, op->target, n % MAX_EMULATED);
		trial->reference.emulating = false;
		break;
	case 3: /* only the exact source takes this */
		vpmu_source_count(source, op->target, n);
		break;
	default:
		run_guest(trial, op->target, n);
		break;
	}
	take_pmi(trial, false);
	if (trial->host.signalled || dice_one_in(dice, 8))
		catch_up(trial);
}

/* Guests rewrite their selectors at each context switch, which must cost no system call. */
static bool repeats_selector(const struct host_trial *trial, const struct fuzz_op *op)
{
	unsigned int index;
	const struct fuzz_family *family = fuzz_find_register(&trial->shape, op->target, &index);

	return op->kind == VPMU_TRACE_WRITE && family && family->role == ROLE_SELECTOR &&
	       op->value == trial->reference.selector[index];
}

static void play(struct host_trial *trial, const struct fuzz_op *op)
{
	struct dice dice = fuzz_dice_for(trial->salt, op);
	struct fuzz_answer answer;

	if (op->kind == VPMU_TRACE_COUNT) {
		count(trial, op, &dice);
		return;
	}
	if (op->kind == VPMU_TRACE_IRQ || op->kind == VPMU_TRACE_REFILL || order_is_open(trial, op))
		catch_up(trial);
	if (op->kind == VPMU_TRACE_IRQ && fuzz_is_x86(&trial->shape))
		return;
	trial->host.was_called = false;
	answer = fuzz_play(&trial->player, op);
	require(trial, !trial->host.was_called || !repeats_selector(trial, op),
		ORACLE_HOST_REQUESTS);
	take_pmi(trial, false);
	require(trial, fuzz_answers_agree(answer, reference_play(&trial->reference, op)),
		ORACLE_HOST_COUNTS);
	require(trial,
		vpmu_branches_wanted(trial->player.pmu) ==
			reference_lbr_wants_refill(&trial->reference),
		ORACLE_BRANCH_QUERIES);
}

/* Only a PMU with no list of events passes raw ones on. */
static void fit_spec(char spec[VPMU_MAX_SPEC], const char *wanted, uint64_t events, bool raw_events)
{
	const int length = (int)(strstr(wanted, ",events=") - wanted);

	if (raw_events)
		snprintf(spec, VPMU_MAX_SPEC, "%.*s", length, wanted);
	else
		snprintf(spec, VPMU_MAX_SPEC, "%.*s,events=0x%" PRIx64, length, wanted, events);
}

static enum fuzz_oracle judge_source(const struct fuzz_case *test, enum vpmu_source_kind kind,
				     struct dice *dice, size_t *index)
{
	const struct vpmu_source_config config = { .size = sizeof(config),
						   .kind = kind,
						   .signal = SIGUSR1,
						   .branch_features = VPMU_BRANCHES_ALL };
	const bool raw_events = !dice_one_in(dice, 3);
	char spec[VPMU_MAX_SPEC];
	struct host_trial trial = { .player.spec = spec, .salt = dice_bits(dice) };
	struct fuzz_player *player = &trial.player;

	fuzz_read_shape(&trial.shape, test->spec);
	simulated_host_start(&trial.host, &trial.shape,
			     dice_one_in(dice, 8) ? 4 : SIMULATED_HOST_DESCRIPTORS);
	trial.host.maps_rings = dice_one_in(dice, 4);
	player->source = vpmu_source_open_on(&trial.host.ops, &config, NULL);
	if (!player->source)
		return ORACLE_HOST_REQUESTS;
	fit_spec(spec, test->spec, trial.shape.events & vpmu_source_events(player->source),
		 raw_events);
	player->pmu = vpmu_create(spec, player->source, NULL);
	if (player->pmu)
		fuzz_read_shape(&trial.shape, vpmu_spec(player->pmu));
	else
		trial.oracle = ORACLE_SPECIFICATION;
	reference_start(&trial.reference, &trial.shape);
	trial.reference.source = kind;
	trial.reference.raw_events = raw_events;
	for (size_t i = 0; i < test->length && !trial.oracle && !trial.host.objection; i++) {
		*index = i;
		play(&trial, &test->ops[i]);
	}

	/* A PMU that is gone leaves nothing counting or recording. */
	vpmu_destroy(player->pmu);
	for (int fd = 0; fd < SIMULATED_HOST_DESCRIPTORS; fd++)
		if (trial.host.events[fd].enabled && !trial.host.events[fd].is_clock)
			trial.host.objection = ORACLE_HOST_DESCRIPTORS;
	require(&trial,
		!vpmu_source_selected(player->source) &&
			!vpmu_source_records_branches(player->source),
		ORACLE_SELECTED);
	vpmu_source_close(player->source);
	return trial.oracle ?: simulated_host_finish(&trial.host);
}

enum fuzz_oracle fuzz_judge_perf(const struct fuzz_case *test, struct dice *dice, size_t *index)
{
	return judge_source(test, VPMU_SOURCE_PERF, dice, index);
}

enum fuzz_oracle fuzz_judge_clock(const struct fuzz_case *test, struct dice *dice, size_t *index)
{
	return judge_source(test, VPMU_SOURCE_CLOCK, dice, index);
}

/*
 * A guest samples with one period, on Arm's cycle counter, which overflows short of its width. The
 * user is told once two handlers have each found a whole period gone, and never otherwise.
 */
enum fuzz_oracle fuzz_judge_late_notice(const struct fuzz_case *test, struct dice *dice,
					size_t *index)
{
	enum {
		PMCR = VPMU_ARM_SYSREG(3, 3, 9, 12, 0),
		PMCNTENSET = VPMU_ARM_SYSREG(3, 3, 9, 12, 1),
		PMCCNTR = VPMU_ARM_SYSREG(3, 3, 9, 13, 0),
		ROUNDS = 4
	};
	const struct vpmu_source_config config = { .size = sizeof(config),
						   .kind = VPMU_SOURCE_CLOCK };
	const uint64_t period = 4 + dice_roll(dice, 1000);
	struct simulated_host host;
	struct fuzz_player player = { 0 };
	unsigned int late = 0;
	bool right, told = false;

	simulated_host_start(&host, NULL, 1);
	player.source = vpmu_source_open_on(&host.ops, &config, NULL);
	player.pmu = player.source ? vpmu_create("armv8", player.source, NULL) : NULL;
	right = player.pmu;
	for (int round = 0; right && round < ROUNDS; round++) {
		const uint64_t cycles = dice_roll(dice, 3 * period);

		vpmu_write(player.pmu, PMCR, 1);
		vpmu_write(player.pmu, PMCNTENSET, VPMU_BIT(31));
		vpmu_write(player.pmu, PMCCNTR, VPMU_BIT(32) - period);
		told |= vpmu_source_notice(player.source) != NULL;
		right = told == (late >= 2);
		simulated_host_run(&host, (struct vpmu_origin){ 0 }, VPMU_EVENT_CYCLES, cycles);
		late += cycles >= 2 * period;
	}
	fuzz_player_close(&player);
	return right ? ORACLE_NONE : ORACLE_NOTICES;
}
