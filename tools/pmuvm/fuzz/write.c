/* SPDX-License-Identifier: MIT */
/* Writes a case as a trace. */
#include <inttypes.h>

#include "tools/pmuvm/fuzz/case.h"
#include "tools/pmuvm/fuzz/manual.h"

static const char *const modes[] = { [VPMU_MODE_KERNEL] = "kernel", [VPMU_MODE_USER] = "user" };

static void write_check(const struct fuzz_shape *shape, const struct fuzz_op *op, FILE *out)
{
	if (op->answer.access == VPMU_ACCESS_TRAP)
		fputs(" = trap", out);
	else if (op->answer.access == VPMU_ACCESS_FAULT && shape->model == FUZZ_ARMV8)
		fputs(" = undefined", out);
	else if (op->answer.access != VPMU_ACCESS_OK)
		fputs(" = fault", out);
	else if (op->kind != VPMU_TRACE_WRITE)
		fprintf(out, " = %#" PRIx64, op->answer.value);
}

static void write_register(const struct fuzz_shape *shape, uint32_t reg, FILE *out)
{
	unsigned int index;
	const struct fuzz_family *family = fuzz_find_register(shape, reg, &index);

	if (!family)
		fprintf(out, "%#" PRIx32, reg);
	else if (family->count == 1)
		fputs(family->name, out);
	else
		fprintf(out, "%s%u%s", family->name,
			index + (shape->model == FUZZ_RISCV ? FUZZ_FIRST_HPM : 0), family->suffix);
}

static void write_branch(const struct vpmu_branch *branch, FILE *out)
{
	static const char *const kinds[] = { "jcc",	 "jmp", "ind-jmp", "call",
					     "ind-call", "ret", "other" };

	fprintf(out, "branch %s %#" PRIx64 " %#" PRIx64 " to=%s cycles=%" PRIu64 "%s%s",
		kinds[branch->kind], branch->from, branch->to, modes[branch->to_mode],
		branch->cycles, branch->mispredicted ? " mispredict" : "",
		branch->interrupt ? " interrupt" : "");
}

static void write_sbi(const struct fuzz_op *op, FILE *out)
{
	char line[VPMU_TRACE_MAX_SBI_LINE];

	vpmu_trace_format_sbi(line, op->value, op->arguments,
			      (struct vpmu_sbi_result){ op->answer.sbi_error, op->answer.value });
	fputs(line, out);
}

static void write_precise(const struct fuzz_op *op, FILE *out)
{
	if (!op->answer.value) {
		fputs("# No precise sample is due.", out);
		return;
	}
	fprintf(out, "precise %s", vpmu_trace_precise_outcomes[op->target]);
	for (unsigned int n = 0; op->target != VPMU_PRECISE_LOST && n < VPMU_MAX_PRECISE_COUNTERS;
	     n++)
		fprintf(out, " %#" PRIx64, fuzz_reload(op, n));
}

static void write_op(const struct fuzz_shape *shape, const struct fuzz_op *op, FILE *out)
{
	switch (op->kind) {
	case VPMU_TRACE_WRITE:
		fputs("write ", out);
		write_register(shape, op->target, out);
		fprintf(out, " %#" PRIx64, op->value);
		write_check(shape, op, out);
		break;
	case VPMU_TRACE_READ:
		fputs("read ", out);
		write_register(shape, op->target, out);
		write_check(shape, op, out);
		break;
	case VPMU_TRACE_RDPMC:
		fprintf(out, "rdpmc %#" PRIx32, op->target);
		write_check(shape, op, out);
		break;
	case VPMU_TRACE_CPUID:
		fprintf(out, "cpuid %#" PRIx32 " %" PRIu32 " e%cx", op->target, op->subleaf,
			'a' + op->cpuid_register);
		write_check(shape, op, out);
		break;
	case VPMU_TRACE_SBI:
		write_sbi(op, out);
		break;
	case VPMU_TRACE_SBI_EVENT:
		fprintf(out, "sbi-event %" PRIu32, op->target);
		break;
	case VPMU_TRACE_MODE:
		fprintf(out, "mode %s", modes[op->target]);
		break;
	case VPMU_TRACE_SVM:
		fprintf(out, "svm %s", vpmu_trace_svm_states[op->target]);
		break;
	case VPMU_TRACE_BRANCH:
		write_branch(&op->branch, out);
		break;
	case VPMU_TRACE_COUNT:
		fprintf(out, "count %s %" PRIu64, vpmu_event_name(op->target), op->value);
		break;
	case VPMU_TRACE_PRECISE:
		write_precise(op, out);
		break;
	case VPMU_TRACE_IRQ:
		fprintf(out, "irq = %" PRIu64, op->answer.value);
		break;
	case VPMU_TRACE_REFILL:
		fputs(op->target ? "refill end" : "refill begin", out);
		break;
	case VPMU_TRACE_RESET:
		fputs("reset", out);
		break;
	case VPMU_TRACE_MIGRATE:
		fputs("migrate", out);
		break;
	default:
		break;
	}
	fputc('\n', out);
}

void fuzz_write_trace(const struct fuzz_case *test, FILE *out)
{
	struct fuzz_shape shape;

	fuzz_read_shape(&shape, test->spec);
	fprintf(out, "vpmu-trace %d\nmodel %s\n", VPMU_TRACE_VERSION, test->spec);
	for (size_t i = 0; i < test->length; i++)
		write_op(&shape, &test->ops[i], out);
}
