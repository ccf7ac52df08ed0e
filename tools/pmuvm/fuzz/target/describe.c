/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/fuzz/target/describe.h"

#include <inttypes.h>

#include "tools/pmuvm/fuzz/target/riscv.h"

#define SHORTEST_RANGE 3 /* of numbered bits that are written as one */

static const struct target_register *
register_of(const struct target_model *model, const struct target_step *step, unsigned int *index)
{
	return step->action == ACTION_READ || step->action == ACTION_WRITE ?
		       find_register(model, step->reg, index) :
		       NULL;
}

const char *step_subject(const struct target_model *model, const struct target_step *step)
{
	static const char *const names[] = { [ACTION_RDPMC] = "RDPMC",
					     [ACTION_CPUID] = "CPUID",
					     [ACTION_RUN] = "run",
					     [ACTION_WAIT] = "run",
					     [ACTION_INTERRUPT] = "interrupt",
					     [ACTION_FIND_SECOND_CPU] = "second-CPU" };
	unsigned int index;
	const struct target_register *reg = register_of(model, step, &index);

	return reg			  ? reg->name :
	       step->action == ACTION_SBI ? find_sbi_function(step)->name :
					    names[step->action];
}

static void append_numbered(GString *text, const char *name, unsigned int number)
{
	for (; *name; name++) {
		if (*name == '#')
			g_string_append_printf(text, "%u", number);
		else
			g_string_append_c(text, *name);
	}
}

static void separate(GString *text, const char *separator)
{
	if (text->len)
		g_string_append(text, separator);
}

static void append_numbered_bits(GString *list, const char *name, uint64_t bits, const char *suffix)
{
	while (bits) {
		const unsigned int first = vpmu_take_bit(&bits);
		unsigned int last = first;

		while (has_bit(bits, last + 1))
			last++;
		separate(list, ", ");
		append_numbered(list, name, first);
		if (last - first + 1 >= SHORTEST_RANGE) {
			g_string_append(list, "..");
			append_numbered(list, name, last);
			bits &= ~vpmu_low_bits(last + 1);
		}
		g_string_append(list, suffix);
	}
}

/* The fields that have a bit of the mask. A lone bit that is 1 needs no value, unless `exact`. */
static char *list_fields(const struct field *fields, uint64_t value, uint64_t mask, bool exact)
{
	GString *list = g_string_new(NULL);
	const char *const set = exact ? "=1" : "";

	for (const struct field *field = fields; field->name; field++) {
		const uint64_t all = vpmu_low_bits(field->bits),
			       chosen = mask >> field->shift & all;
		const uint64_t bits = value >> field->shift & all;

		mask &= ~(all << field->shift);
		if (field->bits == 1 || strchr(field->name, '#')) {
			append_numbered_bits(list, field->name, chosen & bits, set);
			append_numbered_bits(list, field->name, chosen & ~bits, "=0");
		} else if (chosen) {
			separate(list, ", ");
			g_string_append_printf(list, "%s=%#" PRIx64, field->name, bits);
		}
	}
	append_numbered_bits(list, "bit #", mask & value, set);
	append_numbered_bits(list, "bit #", mask & ~value, "=0");
	return g_string_free(list, false);
}

static void append_value(GString *text, const struct field *fields, uint64_t value)
{
	g_autofree char *list = fields && value ? list_fields(fields, value, value, false) : NULL;

	g_string_append_printf(text, "%#" PRIx64, value);
	if (list)
		g_string_append_printf(text, " (%s)", list);
}

static const char *sbi_event_name(uint64_t event)
{
	switch (event) {
	case SBI_CYCLES:
		return "CPU_CYCLES";
	case SBI_INSTRUCTIONS:
		return "INSTRUCTIONS";
	case SBI_BRANCHES:
		return "BRANCH_INSTRUCTIONS";
	case SBI_ILLEGAL_INSTRUCTION:
		return "FW_ILLEGAL_INSN";
	case SBI_SET_TIMER:
		return "FW_SET_TIMER";
	default:
		return "undefined";
	}
}

static void append_call(GString *text, const struct target_step *step)
{
	const struct sbi_function *function = find_sbi_function(step);

	g_string_append_printf(text, "call %s(", function->name);
	for (unsigned int i = 0; i < TARGET_OPERANDS && function->operands[i]; i++) {
		const char *name = function->operands[i];

		g_string_append_printf(text, "%s%s=", i ? ", " : "", name);
		if (!strcmp(name, "base") || !strcmp(name, "counter"))
			g_string_append_printf(text, "%" PRIu64, step->operands[i]);
		else
			append_value(text, i == FLAGS ? function->flags : NULL, step->operands[i]);
		if (!strcmp(name, "event"))
			g_string_append_printf(text, " (%s)", sbi_event_name(step->operands[i]));
	}
	g_string_append_c(text, ')');
}

static bool interrupt_is_level(const struct target_model *model)
{
	return model == &armv8_target_model;
}

char *describe_step(const struct target_model *model, const struct target_step *step, bool with_cpu)
{
	GString *text = g_string_new(NULL);
	unsigned int index;
	const struct target_register *reg = register_of(model, step, &index);

	if (with_cpu)
		g_string_append_printf(text, "on CPU %u, ", step->cpu);
	if (step->user || step->action == ACTION_RUN)
		g_string_append_printf(text, "in %s, ",
				       step->user ? model->user_mode : model->kernel_mode);
	if (reg) {
		g_string_append(text, step->action == ACTION_READ ? "read " : "write ");
		append_numbered(text, reg->name, index);
		if (step->action == ACTION_WRITE)
			append_value(g_string_append(text, " = "), reg->fields, step->operands[0]);
	} else if (step->action == ACTION_SBI) {
		append_call(text, step);
	} else if (step->action == ACTION_RUN || step->action == ACTION_WAIT) {
		g_string_append_printf(text, "%s %" PRIu64 " instructions",
				       step->action == ACTION_RUN ? "run a loop of" : "wait for",
				       step->operands[0]);
	} else if (step->action == ACTION_INTERRUPT) {
		g_string_append(text, interrupt_is_level(model) ?
					      "read the interrupt's level from the GIC" :
					      "count the PMIs taken");
	} else if (step->action == ACTION_FIND_SECOND_CPU) {
		g_string_append(text, "ask whether there is a second CPU");
	} else {
		g_string_append_printf(text, "%s %#" PRIx32, step_subject(model, step), step->reg);
	}
	return g_string_free(text, false);
}

/* Results */

static const char *outcome_name(const struct target_model *model, uint64_t outcome)
{
	return outcome == OUTCOME_DONE	? "no exception" :
	       outcome == OUTCOME_FAULT ? model->fault_name :
	       outcome == OUTCOME_TRAP	? "a trap to EL1" :
					  "an exception of another kind";
}

static void append_sbi_error(GString *text, int64_t error)
{
	static const char *const names[] = {
		"SUCCESS",	   "FAILED",	      "NOT_SUPPORTED",	   "INVALID_PARAM",
		"DENIED",	   "INVALID_ADDRESS", "ALREADY_AVAILABLE", "ALREADY_STARTED",
		"ALREADY_STOPPED", "NO_SHMEM"
	};

	if (error <= 0 && error > -(int64_t)G_N_ELEMENTS(names))
		g_string_append(text, names[-error]);
	else
		g_string_append_printf(text, "error %" PRId64, error);
}

static void append_expected_value(GString *text, const struct field *fields,
				  const struct difference *difference)
{
	const struct expectation *expected = &difference->expected;
	const uint64_t wrong = (difference->result.value ^ expected->low) & expected->mask;

	if (expected->span) {
		g_string_append_printf(text, "%#" PRIx64 " to %#" PRIx64, expected->low,
				       (expected->low + expected->span) & expected->mask);
	} else if (!fields && expected->mask & 1) {
		append_value(text, NULL, expected->low);
	} else {
		g_autofree char *list = list_fields(fields ?: &(const struct field){ 0 },
						    expected->low, wrong, true);

		g_string_append(text, list);
	}
}

static bool outcome_is_wrong(const struct difference *difference)
{
	return !set_allows(difference->expected.outcomes, difference->result.outcome);
}

char *describe_expected(const struct target_model *model, const struct target_step *step,
			const struct difference *difference)
{
	const struct expectation *expected = &difference->expected;
	GString *text = g_string_new(NULL);
	unsigned int index;
	const struct target_register *reg = register_of(model, step, &index);

	if (rule_is_fatal(difference->rule)) {
		g_string_append(text, "the guest goes on");
	} else if (outcome_is_wrong(difference)) {
		for (uint64_t left = expected->outcomes; left;) {
			separate(text, " or ");
			g_string_append(text, outcome_name(model, vpmu_take_bit(&left)));
		}
	} else if (step->action == ACTION_INTERRUPT) {
		g_string_append(text, interrupt_is_level(model) ? (expected->low ? "high" : "low") :
				      expected->extras		? "LVTPC masked in each handler" :
				      expected->low		? "at least 1" :
								  "0");
	} else if (expected->extras) {
		for (uint64_t left = expected->extras; left;) {
			separate(text, " or ");
			append_sbi_error(text, -(int64_t)vpmu_take_bit(&left));
		}
	} else if (expected->values) {
		append_numbered_bits(text, "#", expected->values, "");
		g_string_prepend(text, expected->values & (expected->values - 1) ?
					       "one of the counters " :
					       "counter ");
	} else {
		append_expected_value(text, reg ? reg->fields : NULL, difference);
	}
	return g_string_free(text, false);
}

char *describe_result(const struct target_model *model, const struct target_step *step,
		      const struct difference *difference)
{
	const struct target_result *result = &difference->result;
	GString *text = g_string_new(NULL);
	unsigned int index;
	const struct target_register *reg = register_of(model, step, &index);

	if (outcome_is_wrong(difference)) {
		g_string_append(text, outcome_name(model, result->outcome));
	} else if (step->action == ACTION_INTERRUPT && interrupt_is_level(model)) {
		g_string_append(text, result->value ? "high" : "low");
	} else if (step->action == ACTION_INTERRUPT) {
		g_string_append_printf(text, "%" PRIu64, result->value);
		if (difference->expected.extras)
			g_string_append_printf(text, ", of which %" PRIu64 " left it unmasked",
					       result->extra);
	} else if (step->action == ACTION_SBI) {
		append_sbi_error(text, (int64_t)result->extra);
		if (!result->extra && step->function == VPMU_SBI_COUNTER_CONFIG_MATCHING)
			g_string_append_printf(text, ", with counter %" PRIu64, result->value);
		else if (!result->extra && !difference->expected.extras)
			append_value(g_string_append(text, ", with "), NULL, result->value);
	} else {
		append_value(text, reg ? reg->fields : NULL, result->value);
	}
	return g_string_free(text, false);
}

char *describe_pmu(const struct target_pmu *pmu)
{
	GString *text = g_string_new(pmu->version_name);
	const char *before = "; counters: ";

	for (unsigned int width = 1; width <= 64; width++) {
		unsigned int count = 0;

		for (unsigned int i = 0; i < TARGET_MAX_COUNTERS; i++)
			count += pmu->widths[i] == width;
		if (count) {
			g_string_append_printf(text, "%s%u of %u bits", before, count, width);
			before = ", ";
		}
	}
	before = "; events that are checked: ";
	for (enum event_class event = CLASS_CYCLES; event < CLASS_COUNT; event++) {
		if (has_bit(pmu->events, event)) {
			g_string_append_printf(text, "%s%s", before, event_class_names[event]);
			before = ", ";
		}
	}
	g_string_append(text, pmu->cpus > 1 ? "; a second CPU" : "; one CPU");
	return g_string_free(text, false);
}
