/* SPDX-License-Identifier: MIT */
/* Writes a PMU's traffic as a trace in which every result is a check. */
#include "vpmu/trace/record.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vpmu/fail.h"
#include "vpmu/model.h"
#include "vpmu/source/source.h"

struct vpmu_recorder {
	struct vpmu *pmu;
	vpmu_trace_writer *write;
	void *opaque;

	enum vpmu_mode mode; /* the one that a replay is in by now */
	bool irq;	     /* in the last irq line */
	bool irq_may_differ;

	/* Exact counts that overflow nothing add up here, until their order matters. */
	uint64_t counts[VPMU_EVENT_COUNT];
	uint64_t counted; /* the events that have any */
	enum vpmu_mode counted_in;

	size_t length;
	char line[VPMU_TRACE_MAX_LINE + 1];
};

__attribute__((format(printf, 2, 3))) static void add(struct vpmu_recorder *recorder,
						      const char *format, ...)
{
	const size_t room = sizeof(recorder->line) - recorder->length;
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(recorder->line + recorder->length, room, format, args);
	va_end(args);
	recorder->length += vpmu_min((size_t)length, room - 1);
}

static void end_line(struct vpmu_recorder *recorder)
{
	recorder->line[recorder->length] = '\n';
	recorder->write(recorder->opaque, recorder->line, recorder->length + 1);
	recorder->length = 0;
}

static const char *mode_name(enum vpmu_mode mode)
{
	return mode == VPMU_MODE_USER ? "user" : "kernel";
}

static void enter_mode(struct vpmu_recorder *recorder, enum vpmu_mode mode)
{
	if (recorder->mode == mode)
		return;
	recorder->mode = mode;
	add(recorder, "mode %s", mode_name(mode));
	end_line(recorder);
}

static void write_counts(struct vpmu_recorder *recorder, bool at_once)
{
	if (recorder->counted)
		enter_mode(recorder, recorder->counted_in);
	while (recorder->counted) {
		const unsigned int event = vpmu_take_bit(&recorder->counted);

		add(recorder, "%s %s %" PRIu64 "%s", recorder->length ? "" : "count",
		    vpmu_event_name(event), recorder->counts[event],
		    at_once && !recorder->counted ? " at-once" : "");
		recorder->counts[event] = 0;
		if (!at_once || !recorder->counted)
			end_line(recorder);
	}
}

/* Prepares for a line whose effect depends on the counts and on the mode. */
static void catch_up(struct vpmu_recorder *recorder)
{
	write_counts(recorder, false);
	enter_mode(recorder, recorder->pmu->bank.source->mode);
	recorder->irq_may_differ = true;
}

/* A source may feed other PMUs than the recorded one. */
static struct vpmu_recorder *recorder_of(const struct vpmu *pmu)
{
	struct vpmu_recorder *recorder = pmu->bank.source->recorder;

	return recorder && recorder->pmu == pmu ? recorder : NULL;
}

bool vpmu_trace_start(struct vpmu *pmu, vpmu_trace_writer *write, void *opaque,
		      struct vpmu_error *error)
{
	struct vpmu_source *source = pmu->bank.source;
	struct vpmu_recorder *recorder;

	if (source->recorder)
		return vpmu_fail(error, EBUSY, "this source has a trace already; stop that first");
	recorder = calloc(1, sizeof(*recorder));
	if (!recorder)
		return vpmu_fail(error, ENOMEM, "out of memory");
	vpmu_reset(pmu);
	*recorder = (struct vpmu_recorder){ .pmu = pmu, .write = write, .opaque = opaque };
	add(recorder, "vpmu-trace %d", VPMU_TRACE_VERSION);
	end_line(recorder);
	add(recorder, "model %s # recorded on: %s", pmu->spec, source->description);
	end_line(recorder);
	source->recorder = recorder;
	return true;
}

void vpmu_trace_stop(struct vpmu *pmu)
{
	struct vpmu_recorder *recorder = recorder_of(pmu);

	if (!recorder)
		return;
	write_counts(recorder, false);
	pmu->bank.source->recorder = NULL;
	free(recorder);
}

void vpmu_record_prepare(struct vpmu *pmu)
{
	struct vpmu_source *source = pmu->bank.source;

	vpmu_source_collect_all(source);
	vpmu_source_report(source);
}

static void add_register(struct vpmu_recorder *recorder, const char *verb, uint32_t reg)
{
	char buffer[VPMU_MAX_REGISTER_NAME];
	const char *name = vpmu_register_name(recorder->pmu, reg, buffer);

	if (name)
		add(recorder, "%s %s", verb, name);
	else
		add(recorder, "%s 0x%" PRIx32, verb, reg);
}

void vpmu_record_access(struct vpmu *pmu, enum vpmu_trace_kind kind, uint32_t target,
			uint64_t value, enum vpmu_access access)
{
	struct vpmu_recorder *recorder = recorder_of(pmu);

	/* Even an access that faults must end the step that vpmu_record_prepare() began. */
	vpmu_source_commit(pmu->bank.source);
	if (!recorder || access == VPMU_ACCESS_NOT_PMU)
		return;
	catch_up(recorder);
	if (kind == VPMU_TRACE_RDPMC)
		add(recorder, "rdpmc 0x%" PRIx32, target);
	else
		add_register(recorder, kind == VPMU_TRACE_READ ? "read" : "write", target);
	if (kind == VPMU_TRACE_WRITE)
		add(recorder, " 0x%" PRIx64, value);
	if (access != VPMU_ACCESS_OK)
		add(recorder, " = %s", access == VPMU_ACCESS_TRAP ? "trap" : "fault");
	else if (kind != VPMU_TRACE_WRITE)
		add(recorder, " = 0x%" PRIx64, value);
	end_line(recorder);
}

void vpmu_record_sbi(struct vpmu *pmu, uint64_t function,
		     const uint64_t arguments[VPMU_SBI_ARGUMENTS], struct vpmu_sbi_result result)
{
	char line[VPMU_TRACE_MAX_SBI_LINE];

	if (!recorder_of(pmu))
		return;
	vpmu_trace_format_sbi(line, function, arguments, result);
	vpmu_record_operation(pmu, line);
}

void vpmu_record_sbi_event(struct vpmu *pmu, uint32_t code)
{
	struct vpmu_recorder *recorder = recorder_of(pmu);

	if (!recorder)
		return;
	catch_up(recorder);
	add(recorder, "sbi-event %" PRIu32, code);
	end_line(recorder);
}

void vpmu_record_svm(struct vpmu *pmu, enum vpmu_svm svm)
{
	struct vpmu_recorder *recorder = recorder_of(pmu);

	if (!recorder)
		return;
	vpmu_record_prepare(pmu);
	catch_up(recorder);
	add(recorder, "svm %s", vpmu_trace_svm_states[svm]);
	end_line(recorder);
}

void vpmu_record_precise(struct vpmu *pmu, const struct vpmu_precise_result *result)
{
	struct vpmu_recorder *recorder = recorder_of(pmu);

	if (!recorder)
		return;
	catch_up(recorder);
	add(recorder, "precise %s", vpmu_trace_precise_outcomes[result->outcome]);
	for (uint32_t i = 0; i < result->reload_count; i++)
		add(recorder, " 0x%" PRIx64, result->reloads[i]);
	end_line(recorder);
}

/* A VMM asks all the time, so a 0 is written only where it ends a 1. */
void vpmu_record_interrupt(struct vpmu *pmu, bool level)
{
	struct vpmu_recorder *recorder = recorder_of(pmu);

	if (!recorder || !recorder->irq_may_differ || (!level && !recorder->irq))
		return;
	recorder->irq = level;
	recorder->irq_may_differ = false;
	add(recorder, "irq = %d", level);
	end_line(recorder);
}

void vpmu_record_operation(struct vpmu *pmu, const char *line)
{
	struct vpmu_recorder *recorder = recorder_of(pmu);

	if (!recorder)
		return;
	catch_up(recorder);
	add(recorder, "%s", line);
	end_line(recorder);
}

void vpmu_record_count(struct vpmu_source *source, enum vpmu_event event, uint64_t n)
{
	catch_up(source->recorder);
	add(source->recorder, "count %s %" PRIu64, vpmu_event_name(event), n);
	end_line(source->recorder);
}

static bool events_cancel_others(const struct vpmu_source *source)
{
	for (const struct vpmu_counter *counter = source->fed; counter; counter = counter->next)
		if (counter->excluded || counter->debt)
			return true;
	return false;
}

void vpmu_record_batch(struct vpmu_source *source, const uint64_t *counts, size_t kinds,
		       bool overflow)
{
	struct vpmu_recorder *recorder = source->recorder;

	if (recorder->counted_in != source->mode)
		write_counts(recorder, false);
	recorder->counted_in = source->mode;
	for (unsigned int event = 0; event < kinds; event++)
		if (counts[event] > UINT64_MAX - recorder->counts[event])
			write_counts(recorder, false);
	for (unsigned int event = 0; event < kinds; event++) {
		if (!counts[event] || !(source->selected & VPMU_EVENT_BIT(event)))
			continue;
		recorder->counts[event] += counts[event];
		recorder->counted |= VPMU_EVENT_BIT(event);
	}
	if (overflow || events_cancel_others(source))
		write_counts(recorder, true);
	recorder->irq_may_differ |= overflow;
}

void vpmu_record_reading(const struct vpmu_counter *counter, uint64_t n)
{
	struct vpmu_recorder *recorder = counter->bank->source->recorder;
	const char *event = vpmu_event_name(counter->selector.event);

	if (!n || counter->bank != &recorder->pmu->bank)
		return;
	catch_up(recorder);
	add(recorder, "count %s %" PRIu64 " counter=%td", event ? event : "raw", n,
	    counter - counter->bank->counters);
	end_line(recorder);
}

void vpmu_record_branch(struct vpmu_source *source, const struct vpmu_branch *branch)
{
	struct vpmu_recorder *recorder = source->recorder;

	if (!recorder->pmu->ring.running && !recorder->pmu->ring.refilling)
		return;
	enter_mode(recorder, source->mode);
	add(recorder, "branch %s 0x%" PRIx64 " 0x%" PRIx64, vpmu_trace_branch_kinds[branch->kind],
	    branch->from, branch->to);
	if (branch->to_mode != source->mode)
		add(recorder, " to=%s", mode_name(branch->to_mode));
	if (branch->cycles)
		add(recorder, " cycles=%" PRIu64, branch->cycles);
	if (branch->mispredicted)
		add(recorder, " mispredict");
	if (branch->interrupt && branch->kind == VPMU_BRANCH_OTHER)
		add(recorder, " interrupt");
	recorder->mode = branch->to_mode;
	end_line(recorder);
}
