/* SPDX-License-Identifier: MIT */
#include "vmm/profile/profile.h"

#define SCOPES		   (VPMU_SCOPE_BOTH + 1)
#define EXCLUDE_EVERYTHING (VPMU_EXCLUDE_USER | VPMU_EXCLUDE_KERNEL)

/*
 * Hardware tells guest from host by an event's scope, so there may be a source for each. Every
 * meter lists all events, with those of other scopes excluded.
 */
struct scoped_meter {
	struct vpmu_source *source;
	struct vpmu_meter *meter;
};

struct vcpu_profile {
	const struct profile_request *request;
	const struct view_ops *ops;
	struct scoped_meter scopes[SCOPES];
	uint64_t weights[VPMU_METER_MAX_EVENTS]; /* of each event's samples so far */
	uint64_t merged;			 /* samples that others stand for */
	uint64_t registers[];
};

/* Meters start in this order and end in the reverse, so that neither side exceeds both. */
static const enum vpmu_scope start_order[SCOPES] = { VPMU_SCOPE_BOTH, VPMU_SCOPE_GUEST,
						     VPMU_SCOPE_HOST };

struct start {
	const struct profile_request *request;
	GError *error;
};

static enum vpmu_source_kind source_kind(const struct vcpu *vcpu)
{
	return vcpu->machine->config.source.kind;
}

static enum vpmu_scope scope_for(const struct vcpu *vcpu, uint32_t exclude)
{
	if (source_kind(vcpu) != VPMU_SOURCE_PERF)
		return source_kind(vcpu) == VPMU_SOURCE_EXACT ? VPMU_SCOPE_GUEST : VPMU_SCOPE_BOTH;
	return exclude & VPMU_EXCLUDE_HOST  ? VPMU_SCOPE_GUEST :
	       exclude & VPMU_EXCLUDE_GUEST ? VPMU_SCOPE_HOST :
					      VPMU_SCOPE_BOTH;
}

/* An engine that counts exactly feeds one source, which the guest's PMU may share. */
static struct vpmu_source *open_source(struct vcpu *vcpu, enum vpmu_scope scope,
				       struct vpmu_error *cause)
{
	struct vpmu_source_config config = vcpu->machine->config.source;

	config.size = sizeof(config);
	config.scope = scope;
	config.signal = vcpu->machine->config.engine->signal;
	if (config.kind != VPMU_SOURCE_EXACT)
		return vpmu_source_open(&config, cause);
	if (!vcpu->source)
		vcpu->source = vpmu_source_open(&config, cause);
	return vcpu->source;
}

/* A branch is left out only if every event leaves its privilege out. */
static uint32_t branch_exclusion(const struct profile_request *request)
{
	uint32_t exclude = EXCLUDE_EVERYTHING;

	for (uint32_t i = 0; i < request->event_count; i++)
		exclude &= request->events[i].exclude;
	return exclude;
}

static bool open_sources(struct vcpu *vcpu, struct vpmu_error *cause)
{
	const struct profile_request *request = vcpu->profile->request;

	for (uint32_t i = 0; i < request->event_count; i++) {
		const enum vpmu_scope scope = scope_for(vcpu, request->events[i].exclude);
		struct scoped_meter *scoped = &vcpu->profile->scopes[scope];

		if (!scoped->source && !(scoped->source = open_source(vcpu, scope, cause)))
			return false;
	}
	return true;
}

static bool open_meter(struct vcpu *vcpu, enum vpmu_scope scope, struct vpmu_error *cause)
{
	const struct profile_request *request = vcpu->profile->request;
	struct scoped_meter *scoped = &vcpu->profile->scopes[scope];
	struct vpmu_meter_event events[VPMU_METER_MAX_EVENTS];

	if (!scoped->source)
		return true;
	for (uint32_t i = 0; i < request->event_count; i++) {
		events[i] = request->events[i];
		if (scope_for(vcpu, events[i].exclude) != scope)
			events[i].exclude = EXCLUDE_EVERYTHING;
	}
	scoped->meter = vpmu_meter_open(scoped->source, events, request->event_count, cause);
	if (scoped->meter && request->branches)
		vpmu_meter_record_branches(scoped->meter, branch_exclusion(request));
	return scoped->meter;
}

static bool open_meters(struct vcpu *vcpu, GError **error)
{
	struct vpmu_error cause;
	bool opened = open_sources(vcpu, &cause);

	for (size_t i = 0; opened && i < SCOPES; i++)
		opened = open_meter(vcpu, start_order[i], &cause);
	return opened || fail(error, "%s; see `pmuvm probe`", cause.message);
}

/* Returns the first that the vCPU lacks, or NULL. */
static const struct cpu_register *read_registers(struct vcpu *vcpu)
{
	struct vcpu_profile *profile = vcpu->profile;
	const GArray *wanted = profile->request->registers;
	uint64_t *words = profile->registers;

	for (guint i = 0; wanted && i < wanted->len; i++) {
		const struct cpu_register *reg = &g_array_index(wanted, struct cpu_register, i);

		if (!profile->ops->read_register(vcpu, reg, words))
			return reg;
		words += reg->family->words;
	}
	return NULL;
}

static void start_vcpu(struct vcpu *vcpu, void *opaque)
{
	const struct machine_config *config = &vcpu->machine->config;
	struct start *start = opaque;
	const size_t registers = start->request->registers ? start->request->registers->len : 0;

	if (start->error)
		return;
	vcpu->profile = g_malloc0(sizeof(*vcpu->profile) +
				  registers * REGISTER_MAX_WORDS * sizeof(uint64_t));
	vcpu->profile->request = start->request;
	vcpu->profile->ops = config->engine->view_ops(config->board);

	const struct cpu_register *lacking = read_registers(vcpu);

	if (lacking)
		(void)fail_usage(
			&start->error,
			"the guest's CPU has no register %s on the %s engine here; leave it out of -I%s",
			lacking->name, config->engine->name,
			config->engine->emulates ? ", or see --cpu" : "");
	else
		open_meters(vcpu, &start->error);
}

static void add_totals(const struct vcpu_profile *profile, struct profile_totals *totals)
{
	const struct profile_request *request = profile->request;
	uint64_t counts[VPMU_METER_MAX_EVENTS] = { 0 };

	for (size_t turn = SCOPES; turn-- > 0;) {
		struct vpmu_meter *meter = profile->scopes[start_order[turn]].meter;

		for (uint32_t i = 0; meter && i < request->event_count; i++)
			counts[i] += vpmu_meter_read(meter, i);
	}
	totals->lost += profile->merged;
	for (uint32_t i = 0; i < request->event_count; i++) {
		totals->counts[i] += counts[i];
		if (request->events[i].period && counts[i] > profile->weights[i])
			totals->lost +=
				(counts[i] - profile->weights[i]) / request->events[i].period;
	}
}

static void close_vcpu(struct vcpu *vcpu, void *unused)
{
	for (enum vpmu_scope scope = 0; vcpu->profile && scope < SCOPES; scope++) {
		const struct scoped_meter *scoped = &vcpu->profile->scopes[scope];

		vpmu_meter_close(scoped->meter);
		if (scoped->source != vcpu->source)
			vpmu_source_close(scoped->source);
	}
	g_clear_pointer(&vcpu->profile, g_free);
}

static void finish_vcpu(struct vcpu *vcpu, void *totals)
{
	add_totals(vcpu->profile, totals);
	for (enum vpmu_scope scope = 0; scope < SCOPES; scope++)
		if (vcpu->profile->scopes[scope].source)
			vcpu_pass_notice_on(vcpu, vcpu->profile->scopes[scope].source);
	close_vcpu(vcpu, NULL);
}

bool profile_start(struct machine *machine, const struct profile_request *request, GError **error)
{
	struct start start = { .request = request };

	machine_on_vcpus(machine, start_vcpu, &start);
	if (!start.error)
		return true;
	machine_on_vcpus(machine, close_vcpu, NULL);
	g_propagate_error(error, start.error);
	return false;
}

struct profile_totals profile_finish(struct machine *machine)
{
	struct profile_totals totals = { 0 };

	machine_on_vcpus(machine, finish_vcpu, &totals);
	return totals;
}

void profile_set_stepping(struct vcpu *vcpu, bool stepping)
{
	struct vpmu_source *source = vcpu->profile->scopes[VPMU_SCOPE_GUEST].source;

	if (source)
		vpmu_source_set_stepping(source, stepping);
}

bool profile_is_due(const struct vcpu *vcpu)
{
	const struct vpmu_meter *meter = vcpu->profile->scopes[VPMU_SCOPE_GUEST].meter;

	return meter && vpmu_meter_due(meter);
}

struct meter_sink {
	struct branch_sink sink;
	struct vpmu_meter *meter;
	uint32_t exclude;
};

static bool meter_is_full(const struct branch_sink *sink)
{
	struct vpmu_branch branches[VPMU_METER_BRANCHES];

	return vpmu_meter_branches(((const struct meter_sink *)sink)->meter, branches) ==
	       VPMU_METER_BRANCHES;
}

static void empty_meter(const struct branch_sink *sink)
{
	const struct meter_sink *own = (const struct meter_sink *)sink;

	vpmu_meter_record_branches(own->meter, own->exclude);
}

static void describe_guest(struct vcpu *vcpu, const struct scoped_meter *scoped,
			   const struct profile_moment *moment, struct cpu_view *view,
			   struct sample *sample)
{
	struct vcpu_profile *profile = vcpu->profile;
	const struct profile_request *request = profile->request;

	if (request->branches && moment->step_branches) {
		const struct meter_sink sink = { { scoped->source, meter_is_full, empty_meter },
						 scoped->meter,
						 branch_exclusion(request) };

		vpmu_source_set_mode(scoped->source, view->frame.mode);
		empty_meter(&sink.sink);
		moment->step_branches(vcpu, &sink.sink);
		profile->ops->view(vcpu, view);
	}
	sample->pc = view->frame.pc;
	sample->trap_entry = view->trap_entry;
	if (request->branches)
		sample->branch_count =
			(uint32_t)vpmu_meter_branches(scoped->meter, sample->branches);
	if (request->call_chains)
		unwind(vcpu->machine->config.board->profile->frames, view, &sample->chain);
	if (request->registers && !read_registers(vcpu))
		sample->registers = profile->registers;
}

/* `sample` has the whole call chain. */
static void emit(struct vcpu_profile *profile, struct sample *sample, uint32_t event,
		 uint64_t weight)
{
	const struct profile_request *request = profile->request;
	const uint32_t whole_chain = sample->chain.length;

	sample->event = event;
	sample->weight = weight;
	if (request->events[event].exclude & VPMU_EXCLUDE_USER)
		sample->chain.length = sample->chain.kernel_length;
	request->take(request->opaque, sample);
	sample->chain.length = whole_chain;
	profile->weights[event] += weight;
	profile->merged += MAX(weight / request->events[event].period, 1) - 1;
}

/* Without hardware's own record of an overflow, the sample is of where the thread is now. */
static void sample_here(struct vcpu *vcpu, const struct scoped_meter *scoped,
			const struct profile_moment *moment)
{
	struct sample sample = {
		.cpu = vcpu->index,
		.time_ns = moment->time_ns,
		.pc = moment->host_pc,
		.origin = { VPMU_MODE_USER, moment->in_guest },
	};
	struct cpu_view view = { .memory = &vcpu->machine->memory };
	uint64_t weights[VPMU_METER_MAX_EVENTS];

	if (sample.origin.in_guest) {
		vcpu->profile->ops->view(vcpu, &view);
		sample.origin.mode = view.frame.mode;
	}
	if (!vpmu_meter_look(scoped->meter, sample.origin, weights))
		return;
	if (sample.origin.in_guest)
		describe_guest(vcpu, scoped, moment, &view, &sample);
	for (uint32_t i = 0; i < vcpu->profile->request->event_count; i++)
		if (weights[i])
			emit(vcpu->profile, &sample, i, weights[i]);
}

/* An overflow in the guest ends KVM_RUN, so the guest is still where the host saw it. */
static void take_host_records(struct vcpu *vcpu, const struct scoped_meter *scoped,
			      const struct profile_moment *moment)
{
	uint64_t guest_weights[VPMU_METER_MAX_EVENTS] = { 0 };
	struct sample sample = { .cpu = vcpu->index, .time_ns = moment->time_ns };
	struct cpu_view view = { .memory = &vcpu->machine->memory };
	struct vpmu_meter_sample record;
	bool in_guest = false;

	while (vpmu_meter_take_sample(scoped->meter, &record)) {
		if (record.origin.in_guest) {
			guest_weights[record.index] += record.weight;
			in_guest = true;
			continue;
		}
		/* An overflow may skid into a mode that its event leaves out. */
		if (vpmu_excludes(vcpu->profile->request->events[record.index].exclude,
				  record.origin))
			continue;
		sample.origin = record.origin;
		sample.pc = record.address;
		emit(vcpu->profile, &sample, (uint32_t)record.index, record.weight);
	}
	if (!in_guest)
		return;
	vcpu->profile->ops->view(vcpu, &view);
	sample.origin = (struct vpmu_origin){ view.frame.mode, true };
	describe_guest(vcpu, scoped, moment, &view, &sample);
	for (uint32_t i = 0; i < vcpu->profile->request->event_count; i++)
		if (guest_weights[i] &&
		    !vpmu_excludes(vcpu->profile->request->events[i].exclude, sample.origin))
			emit(vcpu->profile, &sample, i, guest_weights[i]);
}

void profile_take_samples(struct vcpu *vcpu, const struct profile_moment *moment)
{
	for (enum vpmu_scope scope = 0; scope < SCOPES; scope++) {
		const struct scoped_meter *scoped = &vcpu->profile->scopes[scope];

		if (!scoped->meter)
			continue;
		if (source_kind(vcpu) != VPMU_SOURCE_EXACT)
			vpmu_source_poll(scoped->source);
		if (source_kind(vcpu) == VPMU_SOURCE_PERF)
			take_host_records(vcpu, scoped, moment);
		else if (vpmu_meter_due(scoped->meter))
			sample_here(vcpu, scoped, moment);
	}
}
