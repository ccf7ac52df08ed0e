/* SPDX-License-Identifier: MIT */
/* A meter: counters that measure a guest from outside, in a bank that the guest cannot see. */
#include <errno.h>
#include <stdlib.h>

#include "vpmu/fail.h"
#include "vpmu/ring.h"
#include "vpmu/source/perf_probe.h"
#include "vpmu/source/source.h"

#define MEANINGLESS_EXCLUSIONS (VPMU_EXCLUDE_HV | VPMU_EXCLUDE_IDLE)
#define ALL_EXCLUSIONS	       (VPMU_EXCLUDE_IDLE * 2 - 1)

/* Of CPU time, for a count that only samples can filter. A prime, to beat with no guest's tick. */
#define SAMPLES_PER_SECOND 991

/* A record's `info`. */
#define INFO_MAX_CYCLES 0xffff
#define INFO_KIND_SHIFT 16
#define INFO_KIND_MASK	7
#define INFO_MISPREDICT VPMU_BIT(19)
#define INFO_USED	VPMU_BIT(20)

struct gauge {
	struct vpmu_meter_event event;
	uint64_t lap;	 /* events from one overflow to the next; 0 for never */
	uint64_t laps;	 /* the events of finished laps */
	uint64_t due;	 /* those that no sample has seen */
	uint64_t passed; /* those that a sample has seen and not excluded */
};

struct vpmu_meter {
	struct vpmu_bank bank;
	struct vpmu_ring ring;
	struct vpmu_origin last_origin;
	bool due;
	size_t count;
	struct gauge gauges[VPMU_METER_MAX_EVENTS];
};

static bool source_filters(const struct vpmu_source *source)
{
	return source->config.kind != VPMU_SOURCE_CLOCK;
}

static bool is_on_hardware(const struct vpmu_meter *meter)
{
	return meter->bank.source->config.kind == VPMU_SOURCE_PERF;
}

/* The exact source's caller reports only what its guest does. */
static enum vpmu_scope scope_of(const struct vpmu_source *source)
{
	return source->config.kind == VPMU_SOURCE_EXACT ? VPMU_SCOPE_GUEST : source->config.scope;
}

static uint32_t modes_passed(uint32_t exclude, enum vpmu_scope scope)
{
	uint32_t modes = 0;

	for (enum vpmu_mode mode = VPMU_MODE_KERNEL; mode <= VPMU_MODE_USER; mode++)
		if ((scope != VPMU_SCOPE_HOST &&
		     !vpmu_excludes(exclude, (struct vpmu_origin){ mode, true })) ||
		    (scope != VPMU_SCOPE_GUEST &&
		     !vpmu_excludes(exclude, (struct vpmu_origin){ mode, false })))
			modes |= VPMU_MODE_BIT(mode);
	return modes;
}

static uint64_t in_this_lap(const struct vpmu_meter *meter, size_t index)
{
	return meter->bank.counters[index].value + meter->gauges[index].lap;
}

static void on_overflow(void *owner, uint64_t counters)
{
	struct vpmu_meter *meter = owner;

	while (counters) {
		const unsigned int index = vpmu_take_bit(&counters);
		struct gauge *gauge = &meter->gauges[index];
		const uint64_t events = in_this_lap(meter, index);
		/* Hardware starts the next period at the overflow, and the laps keep step with it.
		 */
		const uint64_t carried =
			is_on_hardware(meter) && gauge->lap ? events % gauge->lap : 0;

		gauge->laps += events - carried;
		gauge->due += events - carried;
		vpmu_bank_write(&meter->bank, index, carried - gauge->lap);
	}
	meter->due = true;
}

static bool check_event(const struct vpmu_source *source, const struct vpmu_meter_event *event,
			struct vpmu_error *error)
{
	const uint32_t sides = event->exclude & (VPMU_EXCLUDE_GUEST | VPMU_EXCLUDE_HOST);

	if (!vpmu_event_name(event->event) || event->exclude & ~ALL_EXCLUSIONS)
		return vpmu_fail(error, EINVAL, "an event or an exclusion needs a newer libvpmu");
	if (event->period > VPMU_PERIOD_NEVER)
		return vpmu_fail(error, EINVAL, "a period must be at most 2^60");
	if (!modes_passed(event->exclude, scope_of(source)))
		return true;
	if (!(source->events & VPMU_EVENT_BIT(event->event)))
		return vpmu_fail(error, ENOTSUP, "%s cannot be measured from this source (%s)",
				 vpmu_event_name(event->event), source->description);
	if (source_filters(source) && scope_of(source) == VPMU_SCOPE_BOTH && sides)
		return vpmu_fail(
			error, EINVAL,
			"to count the guest or the host alone, open the source with that scope");
	return true;
}

static void set_up(struct vpmu_meter *meter, unsigned int index,
		   const struct vpmu_meter_event *event)
{
	const struct vpmu_source *source = meter->bank.source;
	struct gauge *gauge = &meter->gauges[index];
	struct vpmu_selector selector = { .event = event->event,
					  .modes = modes_passed(event->exclude, scope_of(source)) };

	gauge->event = *event;
	gauge->event.exclude &= ~MEANINGLESS_EXCLUSIONS;
	gauge->lap = event->period;
	/* The host takes a sample at each of its signals, and each must stand for one lap. */
	if (is_on_hardware(meter) && gauge->lap)
		gauge->lap = vpmu_min(vpmu_max(gauge->lap, vpmu_perf_min_period(source, &selector)),
				      VPMU_PERF_MAX_PERIOD);
	if (!source_filters(source) && selector.modes) {
		selector.modes = VPMU_ALL_MODES;
		if (!gauge->lap && gauge->event.exclude)
			gauge->lap = (source->config.clock_hz ?: VPMU_NS_PER_SECOND) /
				     SAMPLES_PER_SECOND;
	}
	vpmu_bank_add_counters(&meter->bank, VPMU_BIT(index), 64);
	vpmu_bank_select(&meter->bank, index, &selector);
	vpmu_bank_write(&meter->bank, index, -gauge->lap);
}

static bool check_hardware(const struct vpmu_meter *meter, struct vpmu_error *error)
{
	/* An event may have lost its counter to one that started after it. */
	vpmu_source_collect_all(meter->bank.source);
	for (size_t i = 0; i < meter->count; i++) {
		const struct vpmu_counter *counter = &meter->bank.counters[i];
		const char *name = vpmu_event_name(meter->gauges[i].event.event);

		if (!counter->selector.modes)
			continue;
		if (!vpmu_perf_is_counting(counter))
			return vpmu_fail(
				error, ENOSPC,
				"the host's PMU has no free counter for event %zu (%s); ask "
				"for fewer events, or turn the NMI watchdog off",
				i + 1, name);
		if (meter->gauges[i].lap && !vpmu_perf_event_of(counter))
			return vpmu_fail(error, ENOMEM,
					 "cannot map a ring for samples of %s; raise "
					 "kernel.perf_event_mlock_kb or `ulimit -l`",
					 name);
	}
	return true;
}

struct vpmu_meter *vpmu_meter_open(struct vpmu_source *source,
				   const struct vpmu_meter_event *events, size_t count,
				   struct vpmu_error *error)
{
	struct vpmu_meter *meter;

	if (count > VPMU_METER_MAX_EVENTS) {
		vpmu_fail(error, E2BIG, "a meter takes at most %d events", VPMU_METER_MAX_EVENTS);
		return NULL;
	}
	for (size_t i = 0; i < count; i++)
		if (!check_event(source, &events[i], error))
			return NULL;
	meter = calloc(1, sizeof(*meter));
	if (!meter) {
		vpmu_fail(error, ENOMEM, "out of memory");
		return NULL;
	}
	vpmu_bank_init(&meter->bank, source, on_overflow, meter);
	meter->bank.keeps_samples = true;
	meter->ring.source = source;
	meter->last_origin.in_guest = true;
	meter->count = count;
	for (unsigned int i = 0; i < count; i++)
		set_up(meter, i, &events[i]);
	/* All in one step, so that events of one period overflow together. */
	vpmu_bank_run(&meter->bank, VPMU_BIT(count) - 1);
	vpmu_source_commit(source);
	if (is_on_hardware(meter) && !check_hardware(meter, error)) {
		vpmu_meter_close(meter);
		return NULL;
	}
	vpmu_source_commit(source);
	return meter;
}

void vpmu_meter_close(struct vpmu_meter *meter)
{
	if (!meter)
		return;
	vpmu_bank_finish(&meter->bank);
	vpmu_ring_reset(&meter->ring, 0);
	free(meter);
}

uint32_t vpmu_meter_exclusion(const struct vpmu_meter *meter, size_t index)
{
	return meter->gauges[index].event.exclude;
}

bool vpmu_meter_due(const struct vpmu_meter *meter)
{
	return meter->due;
}

/* NULL if the host keeps no samples of the event. */
static struct vpmu_perf_event *host_event(const struct vpmu_meter *meter, size_t index)
{
	return is_on_hardware(meter) ? vpmu_perf_event_of(&meter->bank.counters[index]) : NULL;
}

/* Skid can carry an overflow out of the event's scope, and KVM is what lies between the two. */
static void correct_side(enum vpmu_scope scope, struct vpmu_perf_sample *sample)
{
	if (scope == VPMU_SCOPE_BOTH || sample->origin.in_guest == (scope == VPMU_SCOPE_GUEST))
		return;
	sample->origin = (struct vpmu_origin){ VPMU_MODE_KERNEL, scope == VPMU_SCOPE_GUEST };
	sample->address = 0;
}

bool vpmu_meter_take_sample(struct vpmu_meter *meter, struct vpmu_meter_sample *sample)
{
	for (size_t i = 0; i < meter->count; i++) {
		struct vpmu_perf_event *event = host_event(meter, i);
		struct vpmu_perf_sample taken;

		meter->gauges[i].due = 0;
		if (event && !meter->gauges[i].lap)
			vpmu_perf_event_drop_samples(event);
		if (!event || !vpmu_perf_event_take_sample(event, &taken))
			continue;
		correct_side(meter->bank.source->config.scope, &taken);
		*sample = (struct vpmu_meter_sample){ i, meter->gauges[i].lap, taken.address,
						      taken.origin };
		return true;
	}
	meter->due = false;
	return false;
}

bool vpmu_meter_look(struct vpmu_meter *meter, struct vpmu_origin origin, uint64_t *weights)
{
	bool any = false;

	for (size_t i = 0; i < meter->count; i++) {
		struct gauge *gauge = &meter->gauges[i];
		const uint64_t passed =
			vpmu_excludes(gauge->event.exclude, origin) ? 0 : gauge->due;

		if (host_event(meter, i))
			vpmu_perf_event_drop_samples(host_event(meter, i));
		gauge->passed += passed;
		gauge->due = 0;
		weights[i] = gauge->event.period ? passed : 0;
		any |= weights[i] != 0;
	}
	meter->due = false;
	meter->last_origin = origin;
	return any;
}

uint64_t vpmu_meter_read(struct vpmu_meter *meter, size_t index)
{
	const struct gauge *gauge = &meter->gauges[index];

	vpmu_bank_sync(&meter->bank, VPMU_BIT(index));
	vpmu_source_commit(meter->bank.source);
	if (source_filters(meter->bank.source))
		return gauge->laps + in_this_lap(meter, index);
	if (vpmu_excludes(gauge->event.exclude, meter->last_origin))
		return gauge->passed;
	return gauge->passed + gauge->due + in_this_lap(meter, index);
}

void vpmu_meter_record_branches(struct vpmu_meter *meter, uint32_t exclude)
{
	struct vpmu_ring *ring = &meter->ring;

	for (uint64_t kind = 0; kind < VPMU_BRANCH_KINDS; kind++)
		ring->format.kind_bits[kind] = INFO_USED | kind << INFO_KIND_SHIFT;
	ring->format.mispredict_bits = INFO_MISPREDICT;
	ring->format.max_cycles = INFO_MAX_CYCLES;
	ring->filter = (struct vpmu_ring_filter){ modes_passed(exclude, VPMU_SCOPE_GUEST),
						  .kinds = VPMU_BIT(VPMU_BRANCH_KINDS) - 1 };
	vpmu_ring_clear(ring, VPMU_METER_BRANCHES);
	vpmu_ring_run(ring, true);
}

size_t vpmu_meter_branches(struct vpmu_meter *meter, struct vpmu_branch *branches)
{
	unsigned int age;

	for (age = 0; age < meter->ring.depth; age++) {
		const struct vpmu_record *record = vpmu_ring_record(&meter->ring, age);

		if (!(record->info & INFO_USED))
			break;
		branches[age] = (struct vpmu_branch){
			.from = record->from,
			.to = record->to,
			.cycles = record->info & INFO_MAX_CYCLES,
			.kind = record->info >> INFO_KIND_SHIFT & INFO_KIND_MASK,
			.mispredicted = record->info & INFO_MISPREDICT,
		};
	}
	return age;
}
