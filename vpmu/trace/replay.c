/* SPDX-License-Identifier: MIT */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vpmu/fail.h"
#include "vpmu/model.h"
#include "vpmu/source/source.h"
#include "vpmu/trace/trace.h"

#define UTF8_BOM "\xef\xbb\xbf"

struct replay {
	struct vpmu_source *source;
	struct vpmu *pmu;
	bool has_header;
	vpmu_trace_failure_fn *on_failure;
	void *context;
	struct vpmu_trace_result *result;
	struct vpmu_error *error;
};

static bool holds(const struct vpmu_trace_op *op, enum vpmu_access access, uint64_t value)
{
	if (op->check == VPMU_CHECK_FAULT)
		return access != VPMU_ACCESS_OK;
	if (op->check == VPMU_CHECK_TRAP)
		return access == VPMU_ACCESS_TRAP;
	if (op->check == VPMU_CHECK_UNDEFINED)
		return access == VPMU_ACCESS_FAULT;
	return access == VPMU_ACCESS_OK && (op->check != VPMU_CHECK_VALUE || value == op->expected);
}

static void report_failure(struct replay *replay, const char *expected, const char *got)
{
	char message[80];

	snprintf(message, sizeof(message), "expected %s, got %s", expected, got);
	replay->result->failures++;
	replay->on_failure(replay->context, replay->result->line, message);
}

static void check(struct replay *replay, const struct vpmu_trace_op *op, enum vpmu_access access,
		  uint64_t value)
{
	static const char *const outcomes[] = {
		[VPMU_CHECK_NO_FAULT] = "no fault",
		[VPMU_CHECK_FAULT] = "fault",
		[VPMU_CHECK_TRAP] = "trap",
		[VPMU_CHECK_UNDEFINED] = "undefined",
	};
	char expected[24], got[32];

	replay->result->checks++;
	value &= op->mask;
	if (holds(op, access, value))
		return;

	if (op->check == VPMU_CHECK_VALUE)
		snprintf(expected, sizeof(expected), "0x%" PRIx64, op->expected);
	else
		snprintf(expected, sizeof(expected), "%s", outcomes[op->check]);
	if (access == VPMU_ACCESS_TRAP)
		snprintf(got, sizeof(got), "trap");
	else if (access != VPMU_ACCESS_OK)
		snprintf(got, sizeof(got), "fault%s",
			 access == VPMU_ACCESS_NOT_PMU ? " (not a PMU register)" : "");
	else if (op->kind == VPMU_TRACE_WRITE)
		snprintf(got, sizeof(got), "no fault");
	else
		snprintf(got, sizeof(got), "0x%" PRIx64, value);
	report_failure(replay, expected, got);
}

static void check_sbi(struct replay *replay, const struct vpmu_trace_op *op)
{
	const struct vpmu_sbi_result result = vpmu_sbi(replay->pmu, op->value, op->arguments);

	if (result.error == op->expected_error) {
		check(replay, op, VPMU_ACCESS_OK, result.value);
		return;
	}
	replay->result->checks++;
	report_failure(replay, vpmu_trace_sbi_errors[-op->expected_error],
		       vpmu_trace_sbi_errors[-result.error]);
}

static bool replace_pmu(struct replay *replay, const char *spec)
{
	struct vpmu *pmu = vpmu_create(spec, replay->source, replay->error);

	vpmu_destroy(replay->pmu);
	replay->pmu = pmu;
	return pmu;
}

static bool migrate(struct replay *replay)
{
	size_t size = vpmu_save(replay->pmu, NULL, 0);
	void *state = malloc(size);
	bool done;

	if (!state)
		return vpmu_fail(replay->error, ENOMEM, "out of memory");
	vpmu_save(replay->pmu, state, size);
	done = replace_pmu(replay, vpmu_spec(replay->pmu)) &&
	       vpmu_restore(replay->pmu, state, size, replay->error);
	free(state);
	return done;
}

static void take_branch(struct vpmu_source *source, const struct vpmu_trace_op *op)
{
	struct vpmu_branch branch = op->branch;

	branch.to_mode = op->sets_mode ? op->mode : source->mode;
	vpmu_source_branch(source, &branch);
	vpmu_source_set_mode(source, branch.to_mode);
}

static bool take_reading(struct replay *replay, const struct vpmu_trace_op *op)
{
	struct vpmu_bank *bank = &replay->pmu->bank;

	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the parser wants a model first. */
	if (op->target >= VPMU_MAX_COUNTERS || !bank->counters[op->target].mask)
		return vpmu_fail(replay->error, EINVAL, "this PMU has no counter %" PRIu32,
				 op->target);
	vpmu_counter_add(&bank->counters[op->target], op->value);
	vpmu_bank_report(bank);
	return true;
}

static bool run(struct replay *replay, const struct vpmu_trace_op *op)
{
	enum vpmu_access access;
	uint32_t regs[4] = { 0 };
	uint64_t value = 0;

	if (op->kind != VPMU_TRACE_BLANK && replay->has_header == (op->kind == VPMU_TRACE_HEADER))
		return vpmu_fail(replay->error, EINVAL,
				 "'vpmu-trace 1' must be the first operation, and only that");
	switch (op->kind) {
	case VPMU_TRACE_BLANK:
		break;
	case VPMU_TRACE_HEADER:
		replay->has_header = true;
		break;
	case VPMU_TRACE_MODEL:
		vpmu_source_set_mode(replay->source, VPMU_MODE_KERNEL);
		return replace_pmu(replay, op->spec);
	case VPMU_TRACE_WRITE:
		check(replay, op, vpmu_write(replay->pmu, op->target, op->value), 0);
		break;
	case VPMU_TRACE_READ:
		access = vpmu_read(replay->pmu, op->target, &value);
		check(replay, op, access, value);
		break;
	case VPMU_TRACE_RDPMC:
		access = vpmu_rdpmc(replay->pmu, op->target, &value);
		check(replay, op, access, value);
		break;
	case VPMU_TRACE_CPUID:
		vpmu_cpuid(replay->pmu, op->target, op->subleaf, regs);
		check(replay, op, VPMU_ACCESS_OK, regs[op->cpuid_register]);
		break;
	case VPMU_TRACE_SBI:
		check_sbi(replay, op);
		break;
	case VPMU_TRACE_SBI_EVENT:
		vpmu_sbi_event(replay->pmu, op->target);
		break;
	case VPMU_TRACE_SVM:
		vpmu_set_svm(replay->pmu, op->target);
		break;
	case VPMU_TRACE_PRECISE:
		replay->result->checks++;
		if (!vpmu_precise_due(replay->pmu))
			report_failure(replay, "a precise sample", "none");
		vpmu_finish_precise(replay->pmu, &op->precise);
		break;
	case VPMU_TRACE_MODE:
		vpmu_source_set_mode(replay->source, op->mode);
		break;
	case VPMU_TRACE_BRANCH:
		take_branch(replay->source, op);
		break;
	case VPMU_TRACE_COUNT:
		vpmu_source_count(replay->source, op->target, op->value);
		break;
	case VPMU_TRACE_BATCH:
		vpmu_source_count_batch(replay->source, op->counts, VPMU_EVENT_COUNT);
		break;
	case VPMU_TRACE_READING:
		return take_reading(replay, op);
	case VPMU_TRACE_REFILL:
		(op->target ? vpmu_branches_end_refill : vpmu_branches_begin_refill)(replay->pmu);
		break;
	case VPMU_TRACE_IRQ:
		check(replay, op, VPMU_ACCESS_OK, vpmu_interrupt(replay->pmu));
		break;
	case VPMU_TRACE_RESET:
		vpmu_reset(replay->pmu);
		break;
	case VPMU_TRACE_MIGRATE:
		return migrate(replay);
	}
	return true;
}

/* A line ends in LF, CRLF or CR. */
static bool run_lines(struct replay *replay, const char *text, size_t size)
{
	size_t bom = strlen(UTF8_BOM);
	size_t start = size >= bom && !memcmp(text, UTF8_BOM, bom) ? bom : 0;

	while (start < size) {
		struct vpmu_trace_op op;
		size_t end = start;

		while (end < size && text[end] != '\n' && text[end] != '\r')
			end++;
		replay->result->line++;
		if (!vpmu_trace_parse(text + start, end - start, replay->pmu, &op, replay->error) ||
		    !run(replay, &op))
			return false;
		start = end +
			(end + 1 < size && text[end] == '\r' && text[end + 1] == '\n' ? 2 : 1);
	}
	return replay->pmu ||
	       vpmu_fail(replay->error, EINVAL, "a trace needs 'vpmu-trace 1' and a model line");
}

bool vpmu_trace_replay(const char *text, size_t size, vpmu_trace_failure_fn *on_failure,
		       void *context, struct vpmu_trace_result *result, struct vpmu_error *error)
{
	struct vpmu_source_config config = { .size = sizeof(config),
					     .kind = VPMU_SOURCE_EXACT,
					     .events = VPMU_ALL_EVENTS,
					     .branch_features = VPMU_BRANCHES_ALL };
	struct replay replay = { .source = vpmu_source_open(&config, error),
				 .on_failure = on_failure,
				 .context = context,
				 .result = result,
				 .error = error };
	bool understood;

	*result = (struct vpmu_trace_result){ 0 };
	understood = replay.source && run_lines(&replay, text, size);
	vpmu_destroy(replay.pmu);
	vpmu_source_close(replay.source);
	return understood;
}
