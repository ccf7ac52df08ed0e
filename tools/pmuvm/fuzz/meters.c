/* SPDX-License-Identifier: MIT */
/* Judges a random meter on a random source, against a naive one. It needs only the case's salt. */
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "tools/pmuvm/fuzz/simulated_host.h"

#define STEPS			 100
#define MAX_BRANCH_CYCLES	 65535
#define MAX_PERIOD		 VPMU_BIT(60)
#define MAX_HARDWARE_PERIOD	 VPMU_BIT(31)
#define CLOCK_SAMPLES_PER_SECOND 991 /* for a count that only samples can filter */

#define SIDES		      (VPMU_EXCLUDE_GUEST | VPMU_EXCLUDE_HOST)
#define MEANINGFUL_EXCLUSIONS (SIDES | VPMU_EXCLUDE_USER | VPMU_EXCLUDE_KERNEL)

struct naive_gauge {
	uint64_t period; /* as the source makes it */
	uint64_t total, in_period, due, passed;
};

struct meter_trial {
	struct simulated_host host;
	struct vpmu_source_config config;
	struct vpmu_source *source;
	struct vpmu_meter *meter;
	struct dice *dice;

	size_t count;
	struct vpmu_meter_event events[VPMU_METER_MAX_EVENTS + 1];
	struct naive_gauge gauges[VPMU_METER_MAX_EVENTS];
	struct vpmu_origin last_look;

	bool records;
	uint32_t branch_exclude;
	uint64_t branch_cycles;
	size_t branch_count;
	struct vpmu_branch branches[VPMU_METER_BRANCHES];
};

static struct vpmu_origin any_origin(struct dice *dice)
{
	const uint32_t bits = dice_roll(dice, 4);

	return (struct vpmu_origin){ bits & 1, bits & 2 };
}

/* The exact source has only a guest, whatever its scope. */
static bool is_in_scope(const struct meter_trial *trial, bool in_guest)
{
	if (trial->config.kind == VPMU_SOURCE_EXACT)
		return in_guest;
	return trial->config.scope != (in_guest ? VPMU_SCOPE_HOST : VPMU_SCOPE_GUEST);
}

static bool can_count(const struct meter_trial *trial, const struct vpmu_meter_event *event)
{
	for (unsigned int bits = 0; bits < 4; bits++)
		if (is_in_scope(trial, bits & 2) &&
		    !fuzz_is_excluded(event->exclude, (struct vpmu_origin){ bits & 1, bits & 2 }))
			return true;
	return false;
}

/* Opening */

static struct vpmu_meter_event choose_event(struct meter_trial *trial)
{
	static const uint64_t periods[] = { 0, 0, 0, 1, 7, 1500, 12000, 60000, MAX_PERIOD };
	struct dice *dice = trial->dice;
	struct vpmu_meter_event event = { .period = DICE_PICK(dice, periods) };

	event.event = dice_roll(dice, trial->config.kind == VPMU_SOURCE_CLOCK ? 2 : 5);
	event.exclude = dice_one_in(dice, 2) ? dice_roll(dice, 64) : 0;
	event.exclude &= dice_one_in(dice, 4) ? UINT32_MAX : ~SIDES;
	if (dice_one_in(dice, 32))
		event.event = dice_one_in(dice, 2) ? VPMU_EVENT_COUNT : VPMU_EVENT_LOADS;
	event.exclude |= dice_one_in(dice, 64) ? VPMU_EXCLUDE_IDLE << 1 : 0;
	event.period = dice_one_in(dice, 64) ? MAX_PERIOD + 1 : event.period;
	return event;
}

/* The errno value that the meter must be refused with, or 0. */
static int refusal(const struct meter_trial *trial)
{
	const bool perf = trial->config.kind == VPMU_SOURCE_PERF;
	unsigned int free_counters = trial->host.counters;
	int shortage = 0;

	if (trial->count > VPMU_METER_MAX_EVENTS)
		return E2BIG;
	for (const struct vpmu_meter_event *event = trial->events;
	     event < trial->events + trial->count; event++) {
		if (event->event == VPMU_EVENT_COUNT || event->exclude >= 64 ||
		    event->period > MAX_PERIOD)
			return EINVAL;
		if (!can_count(trial, event))
			continue;
		if (!bit(vpmu_source_events(trial->source), event->event))
			return ENOTSUP;
		if (perf && trial->config.scope == VPMU_SCOPE_BOTH && event->exclude & SIDES)
			return EINVAL;
		if (perf && !free_counters--)
			shortage = ENOSPC;
		if (perf && event->period && !trial->host.maps_rings)
			shortage = ENOMEM;
	}
	return shortage;
}

/* The table in docs/sources.md. */
static uint64_t shortest_hardware_period(const struct meter_trial *trial, enum vpmu_event event)
{
	if (trial->config.scope == VPMU_SCOPE_GUEST)
		return event <= VPMU_EVENT_REF_CYCLES ? 10000 : 1000;
	if (event == VPMU_EVENT_BRANCHES)
		return 10000;
	return event <= VPMU_EVENT_INSTRUCTIONS ? 50000 : 1000;
}

static uint64_t period_of(const struct meter_trial *trial, const struct vpmu_meter_event *event)
{
	if (trial->config.kind == VPMU_SOURCE_PERF && event->period)
		return vpmu_min(
			vpmu_max(event->period, shortest_hardware_period(trial, event->event)),
			MAX_HARDWARE_PERIOD);
	if (trial->config.kind == VPMU_SOURCE_CLOCK && !event->period &&
	    event->exclude & MEANINGFUL_EXCLUSIONS)
		return (trial->config.clock_hz ?: VPMU_NS_PER_SECOND) / CLOCK_SAMPLES_PER_SECOND;
	return event->period;
}

/* Counting and sampling */

static void count_naively(struct meter_trial *trial, size_t i, struct vpmu_origin origin,
			  enum vpmu_event event, uint64_t n)
{
	const struct vpmu_meter_event *own = &trial->events[i];
	struct naive_gauge *gauge = &trial->gauges[i];

	if (trial->config.kind == VPMU_SOURCE_CLOCK)
		n *= can_count(trial, own) * (trial->config.clock_hz / VPMU_NS_PER_SECOND ?: 1);
	else if (own->event != event || !is_in_scope(trial, origin.in_guest) ||
		 fuzz_is_excluded(own->exclude, origin))
		return;
	gauge->total += n;
	gauge->in_period += n;
	if (!gauge->period || gauge->in_period < gauge->period)
		return;
	gauge->due += gauge->in_period;
	/* Hardware starts its next period at the overflow, and the others when that is found. */
	gauge->in_period =
		trial->config.kind == VPMU_SOURCE_PERF ? gauge->in_period % gauge->period : 0;
	gauge->due -= gauge->in_period;
}

static bool reads_rightly(struct meter_trial *trial, size_t i)
{
	const struct naive_gauge *gauge = &trial->gauges[i];
	uint64_t expected = gauge->total;

	if (trial->config.kind == VPMU_SOURCE_CLOCK)
		expected = gauge->passed +
			   (fuzz_is_excluded(trial->events[i].exclude, trial->last_look) ?
				    0 :
				    gauge->due + gauge->in_period);
	return vpmu_meter_read(trial->meter, i) == expected &&
	       vpmu_meter_exclusion(trial->meter, i) ==
		       (trial->events[i].exclude & MEANINGFUL_EXCLUSIONS);
}

static bool is_due(const struct meter_trial *trial)
{
	for (size_t i = 0; i < trial->count; i++)
		if (trial->gauges[i].due)
			return true;
	return false;
}

static bool looks_rightly(struct meter_trial *trial)
{
	const struct vpmu_origin origin = any_origin(trial->dice);
	uint64_t weights[VPMU_METER_MAX_EVENTS + 1];
	bool sampled, any = false;

	memset(weights, 0xff, sizeof(weights));
	sampled = vpmu_meter_look(trial->meter, origin, weights);
	trial->last_look = origin;
	for (size_t i = 0; i < trial->count; i++) {
		const bool excluded = fuzz_is_excluded(trial->events[i].exclude, origin);
		struct naive_gauge *gauge = &trial->gauges[i];

		if (weights[i] != (excluded || !trial->events[i].period ? 0 : gauge->due) ||
		    vpmu_excludes(trial->events[i].exclude, origin) != excluded)
			return false;
		any |= weights[i] != 0;
		gauge->passed += excluded ? 0 : gauge->due;
		gauge->due = 0;
	}
	return sampled == any && weights[trial->count] == UINT64_MAX;
}

/* One for each period that has ended. One that skidded out of the scope is put in KVM. */
static bool takes_samples_rightly(struct meter_trial *trial)
{
	struct vpmu_meter_sample expected = trial->host.sample, sample;

	if (!is_in_scope(trial, expected.origin.in_guest))
		expected = (struct vpmu_meter_sample){ .origin = { VPMU_MODE_KERNEL,
								   !expected.origin.in_guest } };
	for (size_t i = 0; i < trial->count; i++) {
		struct naive_gauge *gauge = &trial->gauges[i];

		for (; gauge->due; gauge->due -= gauge->period)
			if (!vpmu_meter_take_sample(trial->meter, &sample) || sample.index != i ||
			    sample.weight != gauge->period || sample.address != expected.address ||
			    sample.origin.mode != expected.origin.mode ||
			    sample.origin.in_guest != expected.origin.in_guest)
				return false;
	}
	return !vpmu_meter_take_sample(trial->meter, &sample);
}

/* Never so many that the host's ring would overflow. */
static uint64_t choose_count(struct meter_trial *trial)
{
	bool samples_often = false;

	for (size_t i = 0; i < trial->count; i++)
		samples_often |=
			trial->gauges[i].period && trial->gauges[i].period < MAX_HARDWARE_PERIOD;
	if (!samples_often && dice_one_in(trial->dice, 4))
		return (uint32_t)dice_bits(trial->dice);
	return dice_roll(trial->dice, dice_one_in(trial->dice, 4) ? 8 : 30000);
}

static bool counts_rightly(struct meter_trial *trial)
{
	struct dice *dice = trial->dice;
	const bool exact = trial->config.kind == VPMU_SOURCE_EXACT,
		   perf = trial->config.kind == VPMU_SOURCE_PERF;
	struct vpmu_origin origin = any_origin(dice);
	const enum vpmu_event event = dice_roll(dice, 5);
	const uint64_t n = choose_count(trial);
	uint64_t batch[VPMU_EVENT_COUNT] = { 0 };

	origin.in_guest |= exact;
	batch[event] = n;
	trial->host.sample.address = dice_bits(dice);
	trial->host.sample.origin = any_origin(dice);
	vpmu_source_set_mode(trial->source, origin.mode);
	vpmu_source_count_batch(trial->source, batch, VPMU_EVENT_COUNT);
	simulated_host_run(&trial->host, origin, event, n);
	for (size_t i = 0; i < trial->count; i++)
		count_naively(trial, i, origin, event, n);
	if (trial->host.signalled) {
		trial->host.signalled = false;
		vpmu_source_poll(trial->source);
	}
	if (perf && vpmu_meter_due(trial->meter) != is_due(trial))
		return false;
	for (size_t i = 0; i < trial->count; i++)
		if (!reads_rightly(trial, i))
			return false;
	if (vpmu_meter_due(trial->meter) != is_due(trial))
		return false;
	if (perf && !dice_one_in(dice, 4))
		return takes_samples_rightly(trial) && !vpmu_meter_due(trial->meter);
	return (!perf && dice_one_in(dice, 2)) ||
	       (looks_rightly(trial) && !vpmu_meter_due(trial->meter));
}

/* Branches */

static void take_branch(struct meter_trial *trial)
{
	struct dice *dice = trial->dice;
	const uint64_t bits = dice_bits(dice);
	const struct vpmu_origin from = { bits & 1, true }, to = { bits >> 1 & 1, true };
	struct vpmu_branch branch = { bits >> 8,
				      ~bits,
				      bits >> (bits & 12 ? 56 : 47),
				      dice_roll(dice, VPMU_BRANCH_OTHER + 1),
				      to.mode,
				      bits & 16,
				      false };

	vpmu_source_set_mode(trial->source, from.mode);
	vpmu_source_branch(trial->source, &branch);
	trial->branch_cycles = vpmu_min(trial->branch_cycles + branch.cycles, MAX_BRANCH_CYCLES);
	if (!trial->records || fuzz_is_excluded(trial->branch_exclude, to))
		return;
	branch.from = fuzz_is_excluded(trial->branch_exclude, from) ? UINT64_MAX : branch.from;
	branch.cycles = trial->branch_cycles;
	memmove(trial->branches + 1, trial->branches, sizeof(trial->branches) - sizeof(branch));
	trial->branches[0] = branch;
	trial->branch_count = vpmu_min(trial->branch_count + 1, VPMU_METER_BRANCHES);
	trial->branch_cycles = 0;
}

static bool records_rightly(struct meter_trial *trial)
{
	struct vpmu_branch given[VPMU_METER_BRANCHES];

	if (dice_one_in(trial->dice, 6)) {
		trial->records = true;
		trial->branch_exclude =
			dice_one_in(trial->dice, 2) ? dice_roll(trial->dice, 16) : 0;
		trial->branch_count = trial->branch_cycles = 0;
		vpmu_meter_record_branches(trial->meter, trial->branch_exclude);
	}
	for (uint32_t n = dice_roll(trial->dice, 16); n; n--)
		take_branch(trial);
	if (vpmu_meter_branches(trial->meter, given) != trial->branch_count ||
	    vpmu_source_records_branches(trial->source) != trial->records ||
	    vpmu_source_branch_window(trial->source) == SIZE_MAX)
		return false;
	for (size_t i = 0; i < trial->branch_count; i++) {
		const struct vpmu_branch *own = &trial->branches[i];

		if (given[i].from != own->from || given[i].to != own->to ||
		    given[i].cycles != own->cycles || given[i].kind != own->kind ||
		    given[i].mispredicted != own->mispredicted)
			return false;
	}
	return true;
}

static bool names_an_event(const struct meter_trial *trial, const char *message)
{
	char words[64];

	for (size_t i = 0; i < trial->count; i++) {
		snprintf(words, sizeof(words), "event %zu (%s)", i + 1,
			 vpmu_event_name(trial->events[i].event));
		if (strstr(message, words))
			return true;
	}
	return false;
}

static bool runs_rightly(struct meter_trial *trial)
{
	const int code = refusal(trial);
	struct vpmu_error error = { 0 };

	trial->meter = vpmu_meter_open(trial->source, trial->events, trial->count, &error);
	if (!trial->meter || code)
		return !trial->meter && code && error.code == code &&
		       (code != ENOSPC || names_an_event(trial, error.message));
	for (size_t i = 0; i < trial->count; i++)
		trial->gauges[i].period = period_of(trial, &trial->events[i]);
	for (int step = 0; step < STEPS; step++)
		if (!(dice_one_in(trial->dice, 8) ? records_rightly(trial) : counts_rightly(trial)))
			return false;
	return !vpmu_source_notice(trial->source);
}

enum fuzz_oracle fuzz_judge_meter(const struct fuzz_case *test, struct dice *dice, size_t *index)
{
	static const struct fuzz_shape no_pmu;
	struct meter_trial trial = { .dice = dice, .last_look.in_guest = true };
	const bool scarce = dice_one_in(dice, 8), crowded = dice_one_in(dice, 8);
	bool right;

	trial.config = (struct vpmu_source_config){ .size = sizeof(trial.config),
						    .kind = dice_roll(dice, 3),
						    .signal = SIGUSR1 };
	trial.config.scope =
		trial.config.kind == VPMU_SOURCE_CLOCK ? VPMU_SCOPE_BOTH : dice_roll(dice, 3);
	trial.config.clock_hz = dice_roll(dice, 3) * VPMU_NS_PER_SECOND;
	simulated_host_start(&trial.host, &no_pmu, scarce ? 2 : SIMULATED_HOST_DESCRIPTORS);
	trial.host.maps_rings = scarce || !dice_one_in(dice, 8);
	trial.count = crowded ? VPMU_METER_MAX_EVENTS + dice_roll(dice, 2) : dice_roll(dice, 5);
	for (size_t i = 0; i < trial.count; i++)
		trial.events[i] = crowded && i ? trial.events[0] : choose_event(&trial);
	/* What lies past the last event must not be read. */
	if (trial.count < VPMU_ARRAY_SIZE(trial.events))
		trial.events[trial.count].event = VPMU_EVENT_COUNT;
	trial.source = vpmu_source_open_on(&trial.host.ops, &trial.config, NULL);
	if (!trial.source)
		return ORACLE_HOST_REQUESTS;
	right = runs_rightly(&trial);
	vpmu_meter_close(trial.meter);
	right = right && !vpmu_source_selected(trial.source) &&
		!vpmu_source_records_branches(trial.source);
	vpmu_source_close(trial.source);
	return right ? simulated_host_finish(&trial.host) : ORACLE_METER;
}
