/* SPDX-License-Identifier: MIT */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "vpmu/event.h"
#include "vpmu/fail.h"
#include "vpmu/trace/trace.h"

#define BLANKS " \t\f\v"
#define SIGNS  "=&" /* words of their own, with or without blanks around them */

struct parser {
	char word[VPMU_TRACE_MAX_LINE + 1]; /* the next one; empty at the end of the line */
	const char *rest;
	const struct vpmu *pmu;
	struct vpmu_trace_op *op;
	struct vpmu_error *error;
};

static bool advance(struct parser *p)
{
	const char *start = p->rest + strspn(p->rest, BLANKS);
	size_t length = *start && strchr(SIGNS, *start) ? 1 : strcspn(start, BLANKS SIGNS);

	memcpy(p->word, start, length);
	p->word[length] = '\0';
	p->rest = start + length;
	return true;
}

static bool wanted(const struct parser *p, const char *what)
{
	if (!*p->word)
		return vpmu_fail(p->error, EINVAL, "expected %s before the end of the line", what);
	return vpmu_fail(p->error, EINVAL, "expected %s, not '%.60s'", what, p->word);
}

static bool skip(struct parser *p, const char *word)
{
	return !strcasecmp(p->word, word) && advance(p);
}

static bool equals_sign(struct parser *p)
{
	return skip(p, "=") || wanted(p, "'='");
}

/* One of a list of words that ends in NULL. */
static bool choice(struct parser *p, const char *const *words, const char *what, uint32_t *index)
{
	for (*index = 0; words[*index]; ++*index)
		if (skip(p, words[*index]))
			return true;
	return wanted(p, what);
}

static bool number(struct parser *p, uint64_t *value)
{
	bool hex = !strncasecmp(p->word, "0x", 2);
	const char *digits = p->word + (hex ? 2 : 0);

	if (!*digits || digits[strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789")])
		return wanted(p, "a decimal or 0x number");
	errno = 0;
	*value = strtoull(digits, NULL, hex ? 16 : 10);
	return errno ? wanted(p, "a number that fits in 64 bits") : advance(p);
}

static bool number32(struct parser *p, uint32_t *value)
{
	uint64_t wide = 0;

	if (!number(p, &wide))
		return false;
	*value = (uint32_t)wide;
	return wide <= UINT32_MAX ||
	       vpmu_fail(p->error, EINVAL, "0x%" PRIx64 " does not fit in 32 bits", wide);
}

static bool target_register(struct parser *p)
{
	if (isdigit((unsigned char)*p->word))
		return number32(p, &p->op->target);
	if (!vpmu_register_number(p->pmu, p->word, &p->op->target))
		return wanted(p, "the number or name of one of this model's registers");
	return advance(p);
}

static bool optional_mask(struct parser *p)
{
	return !skip(p, "&") || number(p, &p->op->mask);
}

static bool expected_value(struct parser *p)
{
	p->op->check = VPMU_CHECK_VALUE;
	return number(p, &p->op->expected);
}

static bool expected_fault(struct parser *p)
{
	if (skip(p, "fault"))
		p->op->check = VPMU_CHECK_FAULT;
	else if (skip(p, "trap"))
		p->op->check = VPMU_CHECK_TRAP;
	else if (skip(p, "undefined"))
		p->op->check = VPMU_CHECK_UNDEFINED;
	return p->op->check != VPMU_CHECK_NO_FAULT;
}

static bool optional_result(struct parser *p)
{
	return !skip(p, "=") || expected_fault(p) || expected_value(p);
}

static bool parse_header(struct parser *p)
{
	if (!number(p, &p->op->value))
		return false;
	return p->op->value == VPMU_TRACE_VERSION ||
	       vpmu_fail(p->error, ENOTSUP, "this release reads traces of version %d, not %" PRIu64,
			 VPMU_TRACE_VERSION, p->op->value);
}

static bool parse_model(struct parser *p)
{
	char *end = p->op->spec;

	if (!*p->word)
		return wanted(p, "a model, such as intel");
	for (; *p->word; advance(p))
		end = stpcpy(end, p->word);
	return true;
}

static bool parse_write(struct parser *p)
{
	return target_register(p) && number(p, &p->op->value) &&
	       (!skip(p, "=") || expected_fault(p) || wanted(p, "'fault', 'trap' or 'undefined'"));
}

static bool parse_read(struct parser *p)
{
	return target_register(p) && optional_mask(p) && optional_result(p);
}

static bool parse_rdpmc(struct parser *p)
{
	return number32(p, &p->op->target) && optional_result(p);
}

static bool parse_cpuid(struct parser *p)
{
	static const char *const registers[] = { "eax", "ebx", "ecx", "edx", NULL };

	return number32(p, &p->op->target) && number32(p, &p->op->subleaf) &&
	       choice(p, registers, "eax, ebx, ecx or edx", &p->op->cpuid_register) &&
	       optional_mask(p) && equals_sign(p) && expected_value(p);
}

static bool parse_mode(struct parser *p)
{
	p->op->sets_mode = true;
	p->op->mode = skip(p, "user") ? VPMU_MODE_USER : VPMU_MODE_KERNEL;
	return p->op->mode == VPMU_MODE_USER || skip(p, "kernel") || wanted(p, "user or kernel");
}

static bool event_and_number(struct parser *p)
{
	p->op->target = vpmu_event_by_name(p->word, strlen(p->word));
	if (p->op->target == VPMU_EVENT_NONE)
		return wanted(p, "an event, such as cycles, instructions or branches");
	return advance(p) && number(p, &p->op->value);
}

static bool rest_of_reading(struct parser *p)
{
	p->op->kind = VPMU_TRACE_READING;
	return (skip(p, "counter") || wanted(p, "counter=")) && equals_sign(p) &&
	       number32(p, &p->op->target);
}

static bool rest_of_batch(struct parser *p)
{
	struct vpmu_trace_op *op = p->op;

	op->kind = VPMU_TRACE_BATCH;
	do {
		op->counts[op->target] = vpmu_saturating_add(op->counts[op->target], op->value);
		if (skip(p, "at-once"))
			return true;
		if (vpmu_event_by_name(p->word, strlen(p->word)) == VPMU_EVENT_NONE)
			return wanted(p, "at-once, after any further events and numbers");
	} while (event_and_number(p));
	return false;
}

static bool parse_count(struct parser *p)
{
	if (skip(p, "raw"))
		return number(p, &p->op->value) && rest_of_reading(p);
	if (!event_and_number(p))
		return false;
	if (!strcasecmp(p->word, "counter"))
		return rest_of_reading(p);
	if (!strcasecmp(p->word, "at-once") ||
	    vpmu_event_by_name(p->word, strlen(p->word)) != VPMU_EVENT_NONE)
		return rest_of_batch(p);
	return true;
}

static bool parse_refill(struct parser *p)
{
	static const char *const ends[] = { "begin", "end", NULL };

	return choice(p, ends, "begin or end", &p->op->target);
}

const char *const vpmu_trace_svm_states[] = { "off", "host", "guest", NULL };

static bool parse_svm(struct parser *p)
{
	return choice(p, vpmu_trace_svm_states, "off, host or guest", &p->op->target);
}

const char *const vpmu_trace_precise_outcomes[] = { "lost", "stored", "threshold", NULL };

static bool parse_precise(struct parser *p)
{
	struct vpmu_precise_result *result = &p->op->precise;
	uint32_t outcome;

	if (!choice(p, vpmu_trace_precise_outcomes, "lost, stored or threshold", &outcome))
		return false;
	result->outcome = outcome;
	while (*p->word && outcome != VPMU_PRECISE_LOST &&
	       result->reload_count < VPMU_MAX_PRECISE_COUNTERS)
		if (!number(p, &result->reloads[result->reload_count++]))
			return false;
	return true;
}

const char *const vpmu_trace_branch_kinds[] = { "jcc",	    "jmp", "ind-jmp", "call",
						"ind-call", "ret", "other",   NULL };

static bool branch_option(struct parser *p)
{
	struct vpmu_branch *branch = &p->op->branch;

	if (skip(p, "to"))
		return equals_sign(p) && parse_mode(p);
	if (skip(p, "cycles"))
		return equals_sign(p) && number(p, &branch->cycles);
	if (skip(p, "mispredict"))
		branch->mispredicted = true;
	else if (branch->kind == VPMU_BRANCH_OTHER && skip(p, "interrupt"))
		branch->interrupt = true;
	else
		return wanted(p, "to=, cycles=, mispredict or, after other, interrupt");
	return true;
}

static bool parse_branch(struct parser *p)
{
	uint32_t kind;

	if (!choice(p, vpmu_trace_branch_kinds, "jcc, jmp, ind-jmp, call, ind-call, ret or other",
		    &kind) ||
	    !number(p, &p->op->branch.from) || !number(p, &p->op->branch.to))
		return false;
	p->op->branch.kind = kind;
	while (*p->word)
		if (!branch_option(p))
			return false;
	return true;
}

static bool sbi_function(struct parser *p)
{
	uint32_t function = 0;

	if (isdigit((unsigned char)*p->word))
		return number(p, &p->op->value);
	if (!choice(p, vpmu_trace_sbi_functions, "an SBI function, such as counter_start",
		    &function))
		return false;
	p->op->value = function;
	return true;
}

static bool sbi_result(struct parser *p)
{
	uint32_t error = 0;

	if (isdigit((unsigned char)*p->word))
		return expected_value(p);
	if (!choice(p, vpmu_trace_sbi_errors, "a value or an SBI error, such as invalid_param",
		    &error))
		return false;
	p->op->expected_error = -(int64_t)error;
	return true;
}

static bool parse_sbi(struct parser *p)
{
	if (!sbi_function(p))
		return false;
	for (int i = 0; i < VPMU_SBI_ARGUMENTS && isdigit((unsigned char)*p->word); i++)
		if (!number(p, &p->op->arguments[i]))
			return false;
	return optional_mask(p) && (!skip(p, "=") || sbi_result(p));
}

static bool parse_sbi_event(struct parser *p)
{
	return number32(p, &p->op->target);
}

static bool parse_irq(struct parser *p)
{
	return equals_sign(p) && expected_value(p) &&
	       (p->op->expected <= 1 || vpmu_fail(p->error, EINVAL, "irq is 0 or 1"));
}

static const struct {
	const char *name;
	enum vpmu_trace_kind kind;
	bool (*parse_operands)(struct parser *p);
} operations[] = {
	{ "write", VPMU_TRACE_WRITE, parse_write },
	{ "read", VPMU_TRACE_READ, parse_read },
	{ "rdpmc", VPMU_TRACE_RDPMC, parse_rdpmc },
	{ "count", VPMU_TRACE_COUNT, parse_count },
	{ "mode", VPMU_TRACE_MODE, parse_mode },
	{ "irq", VPMU_TRACE_IRQ, parse_irq },
	{ "branch", VPMU_TRACE_BRANCH, parse_branch },
	{ "cpuid", VPMU_TRACE_CPUID, parse_cpuid },
	{ "sbi", VPMU_TRACE_SBI, parse_sbi },
	{ "sbi-event", VPMU_TRACE_SBI_EVENT, parse_sbi_event },
	{ "svm", VPMU_TRACE_SVM, parse_svm },
	{ "precise", VPMU_TRACE_PRECISE, parse_precise },
	{ "refill", VPMU_TRACE_REFILL, parse_refill },
	{ "reset", VPMU_TRACE_RESET, NULL },
	{ "migrate", VPMU_TRACE_MIGRATE, NULL },
	{ "model", VPMU_TRACE_MODEL, parse_model },
	{ "vpmu-trace", VPMU_TRACE_HEADER, parse_header },
};

static bool parse_operation(struct parser *p)
{
	for (size_t i = 0; i < VPMU_ARRAY_SIZE(operations); i++) {
		enum vpmu_trace_kind kind = operations[i].kind;

		if (!skip(p, operations[i].name))
			continue;
		if (!p->pmu && kind != VPMU_TRACE_HEADER && kind != VPMU_TRACE_MODEL)
			return vpmu_fail(p->error, EINVAL,
					 "a trace starts with 'vpmu-trace 1' and a model line");
		p->op->kind = kind;
		if (operations[i].parse_operands && !operations[i].parse_operands(p))
			return false;
		return !*p->word || wanted(p, "the end of the line");
	}
	return wanted(p, "an operation, such as read, write or count");
}

bool vpmu_trace_parse(const char *line, size_t length, const struct vpmu *pmu,
		      struct vpmu_trace_op *op, struct vpmu_error *error)
{
	char text[VPMU_TRACE_MAX_LINE + 1];
	struct parser parser = { .rest = text, .pmu = pmu, .op = op, .error = error };
	const char *comment = memchr(line, '#', length);

	if (memchr(line, '\0', length))
		return vpmu_fail(error, EINVAL, "this is not text; a trace is ASCII or UTF-8");
	if (comment)
		length = comment - line;
	if (length > VPMU_TRACE_MAX_LINE)
		return vpmu_fail(error, E2BIG, "an operation has at most %d characters",
				 VPMU_TRACE_MAX_LINE);
	memcpy(text, line, length);
	text[length] = '\0';

	*op = (struct vpmu_trace_op){ .mask = UINT64_MAX };
	advance(&parser);
	return !*parser.word || parse_operation(&parser);
}
