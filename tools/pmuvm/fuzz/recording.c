/* SPDX-License-Identifier: MIT */
/* Judges the trace that libvpmu records of a case: it must check every access, and replay. */
#include <stdlib.h>
#include <string.h>

#include "tools/pmuvm/fuzz/oracles.h"

static void keep_line(void *stream, const char *line, size_t length)
{
	fwrite(line, 1, length, stream);
}

static void ignore_failure(void *context, size_t line, const char *message)
{
}

static bool is_access(const struct fuzz_op *op)
{
	return op->kind == VPMU_TRACE_WRITE || op->kind == VPMU_TRACE_READ ||
	       op->kind == VPMU_TRACE_RDPMC || op->kind == VPMU_TRACE_SBI;
}

/* Returns how many accesses reached the PMU. A migration would end the trace. */
static size_t play(struct fuzz_player *player, const struct fuzz_case *test, size_t *index)
{
	size_t accesses = 0;

	for (size_t i = 0; i < test->length; i++) {
		const struct fuzz_op *op = &test->ops[i];
		uint64_t batch[VPMU_EVENT_COUNT] = { 0 };

		*index = i;
		if (op->kind == VPMU_TRACE_COUNT && op->value % 2) {
			batch[op->target] = op->value;
			vpmu_source_count_batch(player->source, batch, VPMU_EVENT_COUNT);
		} else if (op->kind != VPMU_TRACE_MIGRATE) {
			accesses += fuzz_play(player, op).access != VPMU_ACCESS_NOT_PMU &&
				    is_access(op);
		}
	}
	return accesses;
}

/* A replay seldom shows that the end of a refill is missing. */
static bool ends_each_refill(const struct fuzz_case *test, const char *text)
{
	bool refilling = false;

	for (const struct fuzz_op *op = test->ops; op < test->ops + test->length && text; op++) {
		if (op->kind == VPMU_TRACE_REFILL && op->target && refilling)
			text = strstr(text + 1, "\nrefill end\n");
		if (op->kind == VPMU_TRACE_REFILL || op->kind == VPMU_TRACE_RESET)
			refilling = op->kind == VPMU_TRACE_REFILL && !op->target;
	}
	return text;
}

enum fuzz_oracle fuzz_judge_trace(const struct fuzz_case *test, struct dice *dice, size_t *index)
{
	char *text = NULL;
	size_t size = 0, accesses;
	FILE *stream = open_memstream(&text, &size);
	struct vpmu_trace_result result;
	struct fuzz_player player;
	bool right;
	long end;

	if (!stream || !fuzz_player_open(&player, test->spec, NULL))
		abort(); /* out of memory */
	right = vpmu_trace_start(player.pmu, keep_line, stream, NULL) &&
		!vpmu_trace_start(player.pmu, keep_line, stream, NULL);
	accesses = play(&player, test, index);
	vpmu_trace_stop(player.pmu);
	end = ftell(stream);
	vpmu_reset(player.pmu);
	fuzz_player_close(&player);
	fclose(stream);
	right = right && (size_t)end == size &&
		vpmu_trace_replay(text, size, ignore_failure, NULL, &result, NULL) &&
		!result.failures && result.checks >= accesses && ends_each_refill(test, text);
	free(text);
	return right ? ORACLE_NONE : ORACLE_TRACE;
}
