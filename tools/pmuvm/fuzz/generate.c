/* SPDX-License-Identifier: MIT */
/*
 * Makes cases. Each one dwells on a few counters and events, and has its own mixture of operations
 * and registers, so that what one operation sets up another is likely to meet. No expression has
 * two rolls whose order C leaves open: a seed means the same with any compiler.
 */
#include "tools/pmuvm/fuzz/case.h"
#include "tools/pmuvm/fuzz/generate_sbi.h"
#include "tools/pmuvm/fuzz/manual.h"
#include "tools/pmuvm/fuzz/spec.h"

#define CLOSING_OPS 256 /* room for reading every register at the end */
#define LONGEST_RUN 80	/* of branches */
#define BAG_SIZE    1024
#define FAVOURITES  3
#define MAX_TRIES   32 /* dice that have run out of bytes always roll the same */

#define EVTSEL_USR_OS	   UINT64_C(0x030000)
#define EVTSEL_INT	   UINT64_C(0x100000)
#define EVTSEL_EN	   UINT64_C(0x400000)
#define EVTSEL_EDGE_INV	   UINT64_C(0x840000)
#define EVTSEL_RARE_BITS   UINT64_C(0x30000280000) /* PC, AnyThread, GuestOnly, HostOnly */
#define EVTSEL_GUEST_HOST  UINT64_C(0x30000000000)
#define EVTSEL_CMASK_SHIFT 24
#define MSR_OFFCORE_RSP_0  0x1a6
#define ARM_SW_INCR	   0x00
#define ARM_CHAIN	   0x1e
#define PMCR_E		   UINT64_C(1)
#define PMCR_P_C	   UINT64_C(6)

/* Each item is in it as many times as its weight. */
struct bag {
	uint8_t items[BAG_SIZE];
	size_t count;
};

struct generator {
	struct dice dice;
	struct fuzz_case *test;
	struct fuzz_shape shape;
	uint32_t allowed_kinds;
	struct bag kinds, families;
	const struct fuzz_event_code *favourites[FAVOURITES];
	const struct fuzz_cpu_event *cpu_favourites[FAVOURITES]; /* on a real CPU */
	unsigned int first_counter, counter_span;
	bool huge_counts, thresholds, hypervisor;
	enum vpmu_mode mode;
};

static void add_to_bag(struct bag *bag, unsigned int item, unsigned int weight)
{
	while (weight-- && bag->count < BAG_SIZE)
		bag->items[bag->count++] = (uint8_t)item;
}

static unsigned int draw(struct generator *g, const struct bag *bag)
{
	return bag->items[dice_roll(&g->dice, bag->count)];
}

/* Values */

static uint64_t edge_value(struct dice *dice)
{
	static const unsigned int widths[] = { 0, 16, 31, 32, 47, 48, 56, 57, 63, 64 };
	uint64_t value;

	switch (dice_roll(dice, 4)) {
	case 0:
		value = vpmu_low_bits(DICE_PICK(dice, widths));
		return value + dice_roll(dice, 4) - 1;
	case 1:
		return VPMU_BIT(dice_roll(dice, 64));
	case 2:
		return ~vpmu_low_bits(dice_roll(dice, 64));
	default:
		return dice_bits(dice);
	}
}

static uint64_t few(struct dice *dice)
{
	return dice_roll(dice, dice_one_in(dice, 16) ? 200 : 8);
}

/* Just short of a wrap, at the counter's width or at 32 bits. */
static uint64_t counter_value(struct dice *dice, uint64_t bits)
{
	const uint64_t top = dice_one_in(dice, 3) ? UINT32_MAX : bits;

	return top - few(dice);
}

static uint64_t some_of(struct dice *dice, uint64_t bits)
{
	const uint64_t half = dice_bits(dice);

	return bits & (dice_one_in(dice, 2) ? half : half | dice_bits(dice));
}

static uint64_t cpu_event_code(struct generator *g)
{
	const struct fuzz_cpu_event *event = DICE_PICK(&g->dice, g->cpu_favourites);

	return event->response ? fuzz_offcore_code(g->shape.cpu, dice_roll(&g->dice, 2)) :
				 event->selector;
}

static uint64_t event_code(struct generator *g)
{
	if (g->shape.cpu && dice_one_in(&g->dice, 2))
		return cpu_event_code(g);
	if (dice_one_in(&g->dice, 8))
		return g->shape.codes[dice_roll(&g->dice, g->shape.code_count)].code;
	return DICE_PICK(&g->dice, g->favourites)->code;
}

static uint64_t x86_selector(struct generator *g)
{
	struct dice *dice = &g->dice;
	uint64_t value = event_code(g);

	value |= dice_one_in(dice, 8) ? 0 : EVTSEL_EN;
	value |= dice_one_in(dice, 3) ? 0 : EVTSEL_INT;
	value |= dice_one_in(dice, 3) ? dice_draw(dice, 1) << 16 & EVTSEL_USR_OS : EVTSEL_USR_OS;
	if (dice_one_in(dice, 12))
		value |= some_of(dice, g->shape.bits[ROLE_SELECTOR] & EVTSEL_RARE_BITS);
	if (fuzz_is_real_intel(&g->shape) && dice_one_in(dice, 3))
		value ^= FUZZ_ADAPTIVE;
	if (g->hypervisor)
		value |= dice_draw(dice, 1) << 40 & EVTSEL_GUEST_HOST;
	if (g->thresholds && dice_one_in(dice, 2)) {
		value |= dice_draw(dice, 1) << 16 & EVTSEL_EDGE_INV;
		value |= (uint64_t)dice_roll(dice, dice_one_in(dice, 4) ? 256 : 3)
			 << EVTSEL_CMASK_SHIFT;
	}
	return value;
}

static uint64_t arm_selector(struct generator *g, unsigned int index)
{
	struct dice *dice = &g->dice;
	const uint64_t filter = dice_one_in(dice, 3) ? (uint64_t)dice_roll(dice, 4) << 30 : 0;

	if (dice_one_in(dice, index % 2 ? 2 : 16))
		return filter | ARM_CHAIN;
	return filter | (dice_one_in(dice, 6) ? ARM_SW_INCR : event_code(g));
}

static unsigned int counter_index(struct generator *g)
{
	return g->first_counter + dice_roll(&g->dice, g->counter_span);
}

static uint64_t sensible_value(struct generator *g, enum fuzz_role role, unsigned int index)
{
	struct dice *dice = &g->dice;
	const uint64_t bits = g->shape.bits[role];

	switch (role) {
	case ROLE_COUNTER:
	case ROLE_FIXED_COUNTER:
	case ROLE_PMCCNTR:
	case ROLE_PMXEVCNTR:
		return counter_value(dice, bits);
	case ROLE_SELECTOR:
	case ROLE_PMXEVTYPER:
		return g->shape.model == FUZZ_ARMV8 ? arm_selector(g, index) : x86_selector(g);
	case ROLE_PMSELR:
		return dice_one_in(dice, 4) ? 31 : counter_index(g);
	case ROLE_SIP:
		return dice_one_in(dice, 16) ? bits : 0;
	case ROLE_LBR_DEPTH:
		return UINT64_C(8) * dice_roll(dice, 6);
	case ROLE_LBR_SELECT: /* whose bits leave branches out */
		return bits & ~some_of(dice, bits);
	case ROLE_LBR_TOS:
		return dice_roll(dice, bits + 2);
	case ROLE_OFFCORE:
		return DICE_PICK(dice, g->cpu_favourites)->response;
	case ROLE_DS_AREA:
		return edge_value(dice);
	case ROLE_PMCR:
		if (dice_one_in(dice, 4))
			return some_of(dice, bits);
		return PMCR_E | (dice_draw(dice, 1) & bits & ~PMCR_P_C);
	default:
		return dice_one_in(dice, 4) ? bits : some_of(dice, bits);
	}
}

static uint64_t value_for(struct generator *g, enum fuzz_role role, unsigned int index)
{
	uint64_t value;

	if (dice_one_in(&g->dice, 16))
		return edge_value(&g->dice);
	value = sensible_value(g, role, index);
	return dice_one_in(&g->dice, 12) ? value ^ VPMU_BIT(dice_roll(&g->dice, 64)) : value;
}

/* Operations */

static void emit(struct generator *g, const struct fuzz_op *op)
{
	if (!(g->allowed_kinds & FUZZ_KIND(op->kind)) || g->test->length == FUZZ_MAX_OPS)
		return;
	g->test->ops[g->test->length++] = *op;
}

static void choose_access(struct generator *g, struct fuzz_op *op)
{
	const struct fuzz_family *family = &g->shape.families[draw(g, &g->families)];
	unsigned int index;

	if (family->role == ROLE_COUNTER || family->role == ROLE_SELECTOR)
		index = dice_one_in(&g->dice, 12) ? dice_roll(&g->dice, family->count) :
						    counter_index(g) % family->count;
	else
		index = dice_roll(&g->dice, family->count);
	op->target = family->first + index * family->stride;
	if (dice_one_in(&g->dice, 32))
		op->target += dice_roll(&g->dice, 9) - 4;
	if (op->kind == VPMU_TRACE_WRITE)
		op->value = value_for(g, family->role, index);
}

static uint32_t rdpmc_index(struct dice *dice)
{
	uint32_t index = dice_one_in(dice, 3) ? 1U << 30 | dice_roll(dice, 5) : dice_roll(dice, 10);

	if (dice_one_in(dice, 8))
		index = 1U << 29; /* the metrics */
	return dice_one_in(dice, 8) ? index ^ 1U << dice_roll(dice, 32) : index;
}

static void choose_cpuid(struct dice *dice, struct fuzz_op *op)
{
	static const uint32_t leaves[] = { 0xa,	 0xa,	     0x1c,	 1,	     7,		0,
					   0x23, 0x80000001, 0x80000008, 0x8000001b, 0x80000022 };

	op->target = DICE_PICK(dice, leaves);
	op->subleaf = dice_one_in(dice, 4);
	op->cpuid_register = dice_roll(dice, 4);
}

/* A kind of slot, or a term of a favourite's sum. */
static enum vpmu_event cpu_event(struct generator *g)
{
	const struct fuzz_cpu_event *event = DICE_PICK(&g->dice, g->cpu_favourites);
	uint64_t terms = event->added | event->subtracted;

	if (!terms || dice_one_in(&g->dice, 3))
		return VPMU_EVENT_SLOTS + dice_roll(&g->dice, 5);
	for (uint32_t n = dice_roll(&g->dice, __builtin_popcountll(terms)); n; n--)
		vpmu_take_bit(&terms);
	return vpmu_take_bit(&terms);
}

static void choose_count(struct generator *g, struct fuzz_op *op)
{
	op->target = DICE_PICK(&g->dice, g->favourites)->event;
	if (g->shape.cpu && dice_one_in(&g->dice, 2))
		op->target = cpu_event(g);
	if (op->target == FUZZ_NO_EVENT || dice_one_in(&g->dice, 8))
		op->target = dice_roll(&g->dice, VPMU_EVENT_COUNT);
	op->value =
		g->huge_counts && dice_one_in(&g->dice, 4) ? edge_value(&g->dice) : few(&g->dice);
}

static void choose_branch(struct generator *g, struct vpmu_branch *branch)
{
	struct dice *dice = &g->dice;

	branch->kind = dice_roll(dice, VPMU_BRANCH_OTHER + 1);
	branch->from = dice_one_in(dice, 8) ? edge_value(dice) : (uint16_t)dice_draw(dice, 2);
	branch->to = branch->from + dice_roll(dice, 16);
	branch->cycles = dice_one_in(dice, 16) ? edge_value(dice) : few(dice);
	branch->mispredicted = dice_one_in(dice, 4);
	branch->to_mode = g->mode;
}

/* Now and then, enough in one mode to go round the ring. The last may leave the mode. */
static void choose_branches(struct generator *g, struct fuzz_op *op)
{
	struct dice *dice = &g->dice;

	for (uint32_t n = dice_one_in(dice, 32) ? dice_roll(dice, LONGEST_RUN) : 0; n; n--) {
		choose_branch(g, &op->branch);
		emit(g, op);
	}
	choose_branch(g, &op->branch);
	op->branch.interrupt = op->branch.kind == VPMU_BRANCH_OTHER && dice_one_in(dice, 2);
	if (dice_one_in(dice, 8))
		op->branch.to_mode = g->mode = dice_roll(dice, 2);
}

static void choose_sbi(struct generator *g, struct fuzz_op *op)
{
	const unsigned int hpm = counter_index(g);
	const struct fuzz_event_code *code = DICE_PICK(&g->dice, g->favourites);

	fuzz_choose_sbi(&g->dice, &g->shape, hpm, code, op);
}

static enum vpmu_svm svm_state(struct dice *dice)
{
	static const enum vpmu_svm states[] = { VPMU_SVM_OFF, VPMU_SVM_HOST, VPMU_SVM_HOST,
						VPMU_SVM_GUEST, VPMU_SVM_GUEST };

	return DICE_PICK(dice, states);
}

static void emit_any(struct generator *g)
{
	struct fuzz_op op = { .kind = draw(g, &g->kinds) };

	switch (op.kind) {
	case VPMU_TRACE_WRITE:
	case VPMU_TRACE_READ:
		choose_access(g, &op);
		break;
	case VPMU_TRACE_RDPMC:
		op.target = rdpmc_index(&g->dice);
		break;
	case VPMU_TRACE_CPUID:
		choose_cpuid(&g->dice, &op);
		break;
	case VPMU_TRACE_SBI:
		choose_sbi(g, &op);
		break;
	case VPMU_TRACE_SBI_EVENT:
		op.target = fuzz_choose_firmware_event(&g->dice);
		break;
	case VPMU_TRACE_MODE:
		op.target = g->mode = dice_one_in(&g->dice, 3) ? VPMU_MODE_USER : VPMU_MODE_KERNEL;
		break;
	case VPMU_TRACE_SVM:
		op.target = svm_state(&g->dice);
		break;
	case VPMU_TRACE_COUNT:
		choose_count(g, &op);
		break;
	case VPMU_TRACE_BRANCH:
		choose_branches(g, &op);
		break;
	case VPMU_TRACE_PRECISE:
		op.target = dice_roll(&g->dice, VPMU_PRECISE_THRESHOLD + 1);
		op.value = value_for(g, ROLE_COUNTER, 0);
		break;
	case VPMU_TRACE_REFILL:
		op.target = !dice_one_in(&g->dice, 3);
		break;
	default:
		break;
	}
	emit(g, &op);
}

/* A code is told of only once, so it must be right from the start for its notice to be judged. */
static void preset_offcore(struct generator *g)
{
	for (uint32_t i = 0; i < 2; i++)
		emit(g, &(struct fuzz_op){ .kind = VPMU_TRACE_WRITE,
					   .target = MSR_OFFCORE_RSP_0 + i,
					   .value = g->cpu_favourites[i]->response });
}

/* Whatever went wrong unseen shows here. */
static void read_everything(struct generator *g)
{
	emit(g, &(struct fuzz_op){ .kind = VPMU_TRACE_MODE, .target = VPMU_MODE_KERNEL });
	emit(g, &(struct fuzz_op){ .kind = VPMU_TRACE_IRQ });
	for (size_t i = 0; i < g->shape.family_count; i++) {
		const struct fuzz_family *family = &g->shape.families[i];

		if (family->old_view && g->shape.model != FUZZ_AMD &&
		    !fuzz_has_legacy_lbr(&g->shape))
			continue;
		for (unsigned int n = 0; n < family->count; n++)
			emit(g, &(struct fuzz_op){ .kind = VPMU_TRACE_READ,
						   .target = family->first + n * family->stride });
	}
	for (unsigned int i = 0; i < fuzz_sbi_counters(&g->shape); i++)
		emit(g, &(struct fuzz_op){ .kind = VPMU_TRACE_SBI,
					   .value = VPMU_SBI_COUNTER_FW_READ,
					   .arguments = { i } });
}

/* Cases */

static void choose_mixture(struct generator *g)
{
	static const unsigned int weights[] = {
		[VPMU_TRACE_WRITE] = 96,  [VPMU_TRACE_READ] = 48,  [VPMU_TRACE_RDPMC] = 8,
		[VPMU_TRACE_CPUID] = 2,	  [VPMU_TRACE_MODE] = 12,  [VPMU_TRACE_COUNT] = 48,
		[VPMU_TRACE_BRANCH] = 32, [VPMU_TRACE_IRQ] = 16,   [VPMU_TRACE_RESET] = 1,
		[VPMU_TRACE_MIGRATE] = 1, [VPMU_TRACE_SBI] = 128,  [VPMU_TRACE_SBI_EVENT] = 16,
		[VPMU_TRACE_SVM] = 12,	  [VPMU_TRACE_REFILL] = 3, [VPMU_TRACE_PRECISE] = 12,
	};
	static const unsigned int factors[] = { 1, 1, 1, 3, 0 };

	if (g->shape.model != FUZZ_RISCV)
		g->allowed_kinds &= ~(FUZZ_KIND(VPMU_TRACE_SBI) | FUZZ_KIND(VPMU_TRACE_SBI_EVENT));
	if (!fuzz_is_x86(&g->shape))
		g->allowed_kinds &= ~(FUZZ_KIND(VPMU_TRACE_RDPMC) | FUZZ_KIND(VPMU_TRACE_CPUID));
	if (g->shape.model != FUZZ_AMD)
		g->allowed_kinds &= ~FUZZ_KIND(VPMU_TRACE_SVM);
	if (!fuzz_is_real_intel(&g->shape))
		g->allowed_kinds &= ~FUZZ_KIND(VPMU_TRACE_PRECISE);
	if (!g->shape.lbr_depth)
		g->allowed_kinds &= ~(FUZZ_KIND(VPMU_TRACE_BRANCH) | FUZZ_KIND(VPMU_TRACE_REFILL));
	add_to_bag(&g->kinds, VPMU_TRACE_WRITE, weights[VPMU_TRACE_WRITE]);
	for (unsigned int kind = VPMU_TRACE_READ; kind < VPMU_ARRAY_SIZE(weights); kind++)
		if (weights[kind] && g->allowed_kinds & FUZZ_KIND(kind))
			add_to_bag(&g->kinds, kind, weights[kind] * DICE_PICK(&g->dice, factors));

	add_to_bag(&g->families, 0, 1);
	for (unsigned int i = 0; i < g->shape.family_count; i++)
		add_to_bag(&g->families, i,
			   g->shape.families[i].weight * DICE_PICK(&g->dice, factors));
}

/* Now and then it is another CPU's. */
static const struct fuzz_cpu_event *choose_cpu_event(struct generator *g)
{
	const bool any = dice_one_in(&g->dice, 8);
	const struct fuzz_cpu_event *event;
	unsigned int tries = MAX_TRIES;

	do
		event = &fuzz_cpu_events[dice_roll(&g->dice, fuzz_cpu_event_count)];
	while (!any && !(event->cores & g->shape.cpu->core) && --tries);
	return event;
}

static void choose_focus(struct generator *g)
{
	const unsigned int counters = g->shape.counters;

	g->favourites[0] = &g->shape.codes[0]; /* cycles */
	for (size_t i = 1; i < FAVOURITES; i++)
		g->favourites[i] = &g->shape.codes[dice_roll(
			&g->dice, dice_one_in(&g->dice, 2) ? g->shape.code_count : 3)];
	for (size_t i = 0; g->shape.cpu && i < FAVOURITES; i++)
		g->cpu_favourites[i] = choose_cpu_event(g);
	g->counter_span = dice_one_in(&g->dice, 4) ? counters + 1 : 2 + dice_roll(&g->dice, 3);
	if (g->counter_span <= counters)
		g->first_counter = dice_roll(&g->dice, counters + 2 - g->counter_span) & ~1U;
	g->huge_counts = dice_one_in(&g->dice, 8);
	g->thresholds = dice_one_in(&g->dice, 3);
	g->hypervisor = g->allowed_kinds & FUZZ_KIND(VPMU_TRACE_SVM) && dice_one_in(&g->dice, 3);
}

static bool generate(struct fuzz_case *test, const struct fuzz_recipe *recipe, struct dice dice,
		     struct vpmu_error *error)
{
	struct generator g = { .dice = dice,
			       .test = test,
			       .allowed_kinds = recipe->kinds | FUZZ_KIND(VPMU_TRACE_WRITE) };

	if (!fuzz_choose_spec(test->spec, recipe, &g.dice, error))
		return false;
	fuzz_read_shape(&g.shape, test->spec);
	choose_mixture(&g);
	choose_focus(&g);
	/* An input's salt must come before its operations, which take all the rest. */
	test->salt = g.dice.bytes ? dice_bits(&g.dice) : g.dice.state;
	test->length = 0;
	if (fuzz_is_real_intel(&g.shape))
		preset_offcore(&g);
	while (test->length < FUZZ_MAX_OPS - CLOSING_OPS - LONGEST_RUN &&
	       (!g.dice.bytes || g.dice.left))
		emit_any(&g);
	read_everything(&g);
	return true;
}

bool fuzz_generate(struct fuzz_case *test, const struct fuzz_recipe *recipe, uint64_t seed,
		   struct vpmu_error *error)
{
	struct dice scrambler = { .state = seed };

	return generate(test, recipe, (struct dice){ .state = dice_bits(&scrambler) }, error);
}

bool fuzz_decode(struct fuzz_case *test, const struct fuzz_recipe *recipe, const uint8_t *bytes,
		 size_t size, struct vpmu_error *error)
{
	return generate(test, recipe, (struct dice){ .bytes = bytes, .left = size }, error);
}
