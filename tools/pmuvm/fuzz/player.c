/* SPDX-License-Identifier: MIT */
/* Runs a case's operations on a model. */
#include <string.h>

#include "tools/pmuvm/fuzz/case.h"

#define MAX_STATE_SIZE 8192

bool fuzz_player_open(struct fuzz_player *player, const char *spec, struct vpmu_error *error)
{
	const struct vpmu_source_config config = { .size = sizeof(config),
						   .kind = VPMU_SOURCE_EXACT,
						   .events = strcasestr(spec, ",cpu=") ?
								     VPMU_ALL_EVENTS :
								     0,
						   .branch_features = VPMU_BRANCHES_ALL };

	*player = (struct fuzz_player){ .source = vpmu_source_open(&config, error) };
	if (player->source)
		player->pmu = vpmu_create(spec, player->source, error);
	if (!player->pmu)
		vpmu_source_close(player->source);
	return player->pmu;
}

void fuzz_player_close(struct fuzz_player *player)
{
	vpmu_destroy(player->pmu);
	vpmu_source_close(player->source);
}

static bool migrate(struct fuzz_player *player)
{
	uint8_t state[MAX_STATE_SIZE];
	size_t size = vpmu_save(player->pmu, state, sizeof(state));
	struct vpmu *next =
		vpmu_create(player->spec ?: vpmu_spec(player->pmu), player->source, NULL);
	bool restored = next && size <= sizeof(state) && vpmu_restore(next, state, size, NULL);

	vpmu_destroy(restored ? player->pmu : next);
	if (restored)
		player->pmu = next;
	return restored;
}

static void set_mode(struct fuzz_player *player, enum vpmu_mode mode)
{
	player->mode = mode;
	vpmu_source_set_mode(player->source, mode);
}

static struct fuzz_answer call_sbi(struct fuzz_player *player, const struct fuzz_op *op)
{
	const struct vpmu_sbi_result result = vpmu_sbi(player->pmu, op->value, op->arguments);

	return (struct fuzz_answer){ VPMU_ACCESS_OK, result.value, result.error };
}

/* Returns whether a sample was due. Its record is left to precise.c. */
static bool finish_precise(struct vpmu *pmu, const struct fuzz_op *op)
{
	struct vpmu_precise_result result = { .outcome = op->target };
	const bool due = vpmu_precise_due(pmu);

	for (; op->target != VPMU_PRECISE_LOST && result.reload_count < VPMU_MAX_PRECISE_COUNTERS;
	     result.reload_count++)
		result.reloads[result.reload_count] = fuzz_reload(op, result.reload_count);
	vpmu_finish_precise(pmu, &result);
	return due;
}

struct fuzz_answer fuzz_play(struct fuzz_player *player, const struct fuzz_op *op)
{
	struct fuzz_answer answer = { .access = VPMU_ACCESS_OK };
	uint32_t regs[4] = { 0 };

	switch (op->kind) {
	case VPMU_TRACE_WRITE:
		answer.access = vpmu_write(player->pmu, op->target, op->value);
		break;
	case VPMU_TRACE_READ:
		answer.access = vpmu_read(player->pmu, op->target, &answer.value);
		break;
	case VPMU_TRACE_RDPMC:
		answer.access = vpmu_rdpmc(player->pmu, op->target, &answer.value);
		break;
	case VPMU_TRACE_CPUID:
		vpmu_cpuid(player->pmu, op->target, op->subleaf, regs);
		answer.value = regs[op->cpuid_register];
		break;
	case VPMU_TRACE_SBI:
		return call_sbi(player, op);
	case VPMU_TRACE_SBI_EVENT:
		vpmu_sbi_event(player->pmu, op->target);
		break;
	case VPMU_TRACE_MODE:
		set_mode(player, op->target);
		break;
	case VPMU_TRACE_SVM:
		vpmu_set_svm(player->pmu, op->target);
		break;
	case VPMU_TRACE_BRANCH:
		vpmu_source_branch(player->source, &op->branch);
		set_mode(player, op->branch.to_mode);
		break;
	case VPMU_TRACE_COUNT:
		vpmu_source_count(player->source, op->target, op->value);
		break;
	case VPMU_TRACE_REFILL:
		if (op->target)
			vpmu_branches_end_refill(player->pmu);
		else
			vpmu_branches_begin_refill(player->pmu);
		break;
	case VPMU_TRACE_PRECISE:
		answer.value = finish_precise(player->pmu, op);
		break;
	case VPMU_TRACE_IRQ:
		answer.value = vpmu_interrupt(player->pmu);
		break;
	case VPMU_TRACE_RESET:
		vpmu_reset(player->pmu);
		break;
	case VPMU_TRACE_MIGRATE:
		answer.access = migrate(player) ? VPMU_ACCESS_OK : VPMU_ACCESS_FAULT;
		break;
	default:
		break;
	}
	return answer;
}
