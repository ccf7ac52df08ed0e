/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/fuzz/target/shrink.h"

#include "tools/pmuvm/fuzz/target/riscv.h"

/* In instructions. */
#define LONG_WAIT    VPMU_BIT(26)
#define PATIENT_WAIT VPMU_BIT(24)
#define SHORT_WAIT   VPMU_BIT(19)

#define SHRINK_SECONDS	     20
#define FIRST_CHUNKS	     8
#define MAX_BITS_TO_TRY	     16
#define MAX_STEPS_TO_INSPECT 64

struct shrinker {
	struct runner *runner;
	const struct difference *difference;
	GArray *steps;
	bool alone;
	bool accepts_simpler; /* a difference with another ID will do */
	uint64_t wait;
	gint64 deadline;
};

struct edit {
	enum {
		EDIT_REMOVE,
		EDIT_CLEAR_BITS,
		EDIT_TO_KERNEL_MODE,
		EDIT_TO_FIRST_CPU
	} kind;
	unsigned int step, count; /* how many steps to remove, or which operand to change */
	uint64_t bits;
};

/* It takes the steps over. A PMI may skid by a number of events, which may be either mode's. */
static GArray *with_wait(GArray *steps, enum rule rule, uint64_t length)
{
	struct target_step wait = { .action = ACTION_WAIT,
				    .cpu = step_at(steps, steps->len - 1)->cpu,
				    .operands = { length } };

	if (rules[rule].may_be_late)
		g_array_insert_val(steps, steps->len - 1, wait);
	wait.user = true;
	if (rule == RULE_INTERRUPT_MISSING)
		g_array_insert_val(steps, steps->len - 1, wait);
	return steps;
}

GArray *confirm_difference(struct runner *runner, const GArray *steps,
			   struct difference *difference)
{
	g_autoptr(GArray) whole =
		with_wait(steps_prefix(steps, steps->len), difference->rule, LONG_WAIT);
	/* A hang takes the whole timeout to see, and has been seen already. */
	const unsigned int needed = difference->rule == RULE_HANG ? 1 : 2;
	unsigned int shown = 0, missed = 0;

	while (shown < needed && missed < needed) {
		struct trial *trial = runner_run_alone(runner, g_array_ref(whole));
		const struct difference *found = trial_find(trial, difference->id, true);

		if (found)
			*difference = *found;
		shown += found != NULL;
		missed += found == NULL;
		trial_free(trial);
	}
	return shown == needed ? g_steal_pointer(&whole) : NULL;
}

/* Edits */

static GArray *apply_edits(const GArray *original, const struct edit *edits, unsigned int count)
{
	g_autoptr(GArray) steps = steps_prefix(original, original->len);
	g_autofree bool *removed = g_new0(bool, steps->len);
	GArray *kept = steps_new();

	for (const struct edit *edit = edits; edit < edits + count; edit++) {
		if (edit->kind == EDIT_REMOVE)
			memset(removed + edit->step, true, edit->count);
		else if (edit->kind == EDIT_CLEAR_BITS)
			step_at(steps, edit->step)->operands[edit->count] &= ~edit->bits;
		else if (edit->kind == EDIT_TO_KERNEL_MODE)
			step_at(steps, edit->step)->user = false;
		else
			for (unsigned int i = 0; i < steps->len; i++)
				step_at(steps, i)->cpu = 0;
	}
	for (unsigned int i = 0; i < steps->len; i++)
		if (!removed[i])
			g_array_append_vals(kept, step_at(steps, i), 1);
	return kept;
}

static bool may_go_on(const struct shrinker *shrinker)
{
	return g_get_monotonic_time() < shrinker->deadline && !runner_has_stopped(shrinker->runner);
}

static struct trial *candidate(const struct shrinker *shrinker, const struct edit *edits,
			       unsigned int count)
{
	return trial_new(with_wait(apply_edits(shrinker->steps, edits, count),
				   shrinker->difference->rule, shrinker->wait));
}

/* Which of these rules a wrong value is blamed on depends on steps that may not matter. */
static bool has_simpler_forms(enum rule rule)
{
	return rule <= RULE_COUNTING || rule == RULE_REGISTER_VALUE;
}

/* The difference at the last step, if it is a form of the rule's that is no less simple. */
static const struct difference *simpler_difference(const struct trial *trial, enum rule rule)
{
	const GArray *all = trial->differences;
	const struct difference *last =
		all->len ? &g_array_index(all, struct difference, all->len - 1) : NULL;

	if (!last || last->step + 1 != trial->steps->len)
		return NULL;
	return last->rule == rule || (last->rule < rule && rule <= RULE_COUNTING) ? last : NULL;
}

static bool still_differs(const struct shrinker *shrinker, const struct trial *trial)
{
	if (shrinker->accepts_simpler)
		return simpler_difference(trial, shrinker->difference->rule);
	return trial_find(trial, shrinker->difference->id, true);
}

/* Each of these two moves the edits that work together to the front, and says how many they are. */
static unsigned int choose_one_by_one(const struct shrinker *shrinker, struct edit *edits,
				      unsigned int count)
{
	unsigned int chosen = 0;

	for (unsigned int i = 0; i < count && may_go_on(shrinker); i++) {
		g_autoptr(GPtrArray) trials = trials_new();

		edits[chosen] = edits[i];
		g_ptr_array_add(trials, candidate(shrinker, edits, chosen + 1));
		runner_run(shrinker->runner, trials, false);
		chosen += still_differs(shrinker, trials->pdata[0]);
	}
	return chosen;
}

/* One guest tries each edit by itself, and a second tries more and more of those that work. */
static unsigned int choose_in_two_guests(const struct shrinker *shrinker, struct edit *edits,
					 unsigned int count)
{
	g_autoptr(GPtrArray) singles = trials_new();
	g_autoptr(GPtrArray) together = trials_new();
	unsigned int working = 0;

	for (unsigned int i = 0; i < count; i++)
		g_ptr_array_add(singles, candidate(shrinker, &edits[i], 1));
	runner_run(shrinker->runner, singles, true);
	for (unsigned int i = 0; i < count; i++)
		if (still_differs(shrinker, singles->pdata[i]))
			edits[working++] = edits[i];
	for (unsigned int length = 2; length <= working; length++)
		g_ptr_array_add(together, candidate(shrinker, edits, length));
	runner_run(shrinker->runner, together, true);
	while (working > 1 && !still_differs(shrinker, together->pdata[working - 2]))
		working--;
	return working;
}

/* It frees the edits, and says whether any was made. */
static bool try_edits(struct shrinker *shrinker, GArray *list)
{
	const unsigned int count = may_go_on(shrinker) ? list->len : 0;
	g_autofree struct edit *edits = (struct edit *)g_array_free(list, false);
	const unsigned int chosen = (shrinker->alone ? choose_one_by_one : choose_in_two_guests)(
		shrinker, edits, count);
	g_autoptr(GArray) before = shrinker->steps;

	shrinker->steps = apply_edits(before, edits, chosen);
	return chosen;
}

static GArray *edits_new(void)
{
	return g_array_new(false, false, sizeof(struct edit));
}

static void add_edit(GArray *edits, struct edit edit)
{
	g_array_append_val(edits, edit);
}

/* Many differences need only their last step, or the last few. */
static void remove_beginning(struct shrinker *shrinker)
{
	for (unsigned int kept = 1; kept < shrinker->steps->len && kept <= 4; kept *= 4) {
		GArray *edits = edits_new();

		add_edit(edits, (struct edit){ EDIT_REMOVE, .count = shrinker->steps->len - kept });
		try_edits(shrinker, edits);
	}
}

static bool remove_chunks(struct shrinker *shrinker, unsigned int size)
{
	const unsigned int last = shrinker->steps->len - 1;
	GArray *edits = edits_new();

	for (unsigned int at = 0; at < last; at += size)
		add_edit(edits, (struct edit){ EDIT_REMOVE, at, .count = MIN(size, last - at) });
	return try_edits(shrinker, edits);
}

static void remove_steps(struct shrinker *shrinker)
{
	unsigned int size = shrinker->steps->len / (shrinker->alone ? 2 : FIRST_CHUNKS);

	for (; size > 1; size = MIN(size / 2, shrinker->steps->len / 4))
		remove_chunks(shrinker, size);
	while (remove_chunks(shrinker, 1))
		continue;
}

static bool operand_may_change(const struct target_step *step, unsigned int operand)
{
	if (step->action == ACTION_SBI) /* an event's number means nothing with fewer bits */
		return operand == SET_MASK || operand == FLAGS ||
		       (operand == EVENT_OR_VALUE && step->function == VPMU_SBI_COUNTER_START);
	return step->action == ACTION_WRITE && step->reg != X86_LVTPC;
}

static void add_bit_edits(GArray *edits, unsigned int step, unsigned int operand, uint64_t value,
			  unsigned int width)
{
	if (width == 1 && __builtin_popcountll(value) > MAX_BITS_TO_TRY)
		return;
	for (unsigned int shift = 0; shift < 64; shift += width)
		if (value >> shift & vpmu_low_bits(width))
			add_edit(edits, (struct edit){ EDIT_CLEAR_BITS, step, operand,
						       vpmu_low_bits(width) << shift });
}

static bool simplify_steps(struct shrinker *shrinker, unsigned int width)
{
	GArray *edits = edits_new();

	if (steps_cpus(shrinker->steps) > 1)
		add_edit(edits, (struct edit){ .kind = EDIT_TO_FIRST_CPU });
	for (unsigned int i = 0; i < shrinker->steps->len; i++) {
		const struct target_step *step = step_at(shrinker->steps, i);

		if (step->user)
			add_edit(edits, (struct edit){ EDIT_TO_KERNEL_MODE, .step = i });
		for (unsigned int operand = 0; operand < TARGET_OPERANDS; operand++)
			if (operand_may_change(step, operand))
				add_bit_edits(edits, i, operand, step->operands[operand], width);
	}
	return try_edits(shrinker, edits);
}

GArray *shrink_steps(struct runner *runner, const GArray *steps,
		     const struct difference *difference, enum shrink_method method)
{
	struct shrinker shrinker = {
		.runner = runner,
		.difference = difference,
		.steps = steps_prefix(steps, steps->len),
		.alone = method == SHRINK_ALONE,
		.wait = method == SHRINK_TOGETHER ? SHORT_WAIT : PATIENT_WAIT,
		.deadline = g_get_monotonic_time() + SHRINK_SECONDS * G_TIME_SPAN_SECOND,
	};
	const double timeout = runner->timeout;

	/* Each candidate that hangs takes a whole timeout. */
	if (difference->rule == RULE_HANG)
		runner->timeout = MIN(timeout, MAX(0.5, 4 * runner->longest_gap));
	if (shrinker.alone)
		remove_beginning(&shrinker);
	remove_steps(&shrinker);
	for (unsigned int width = 8; width; width /= 8)
		while (simplify_steps(&shrinker, width))
			continue;
	while (remove_chunks(&shrinker, 1))
		continue;
	runner->timeout = timeout;
	return shrinker.steps;
}

/* Whether an inspection differs that way even when it follows nothing but the setup. */
static bool shows_anyway(struct runner *runner, const char *id)
{
	struct builder builder = { .pmu = &runner->pmu, .steps = generate_setup(&runner->pmu, 1) };

	runner->pmu.model->add_inspection(&builder);

	struct trial *trial = runner_run_alone(runner, builder.steps);
	const bool shows = trial_find(trial, id, false);

	trial_free(trial);
	return shows;
}

/* Reads the PMU after each step from `first` on. */
static GArray *inspect(struct runner *runner, const GArray *steps, unsigned int first,
		       const struct difference *difference, struct difference *cause)
{
	struct builder builder = { .pmu = &runner->pmu, .steps = steps_new() };
	g_autoptr(GHashTable) original_steps = g_hash_table_new(NULL, NULL);

	for (unsigned int i = 0; i < steps->len; i++) {
		g_hash_table_add(original_steps, GUINT_TO_POINTER(builder.steps->len));
		g_array_append_vals(builder.steps, step_at(steps, i), 1);
		builder.cpu = step_at(steps, i)->cpu;
		if (i >= first && i + 1 < steps->len)
			runner->pmu.model->add_inspection(&builder);
	}

	struct trial *trial = runner_run_alone(runner, builder.steps);
	const bool has_gone = !trial_find(trial, difference->id, true);
	const bool came_earlier = trial_find(trial, difference->id, false);
	GArray *witness = NULL;

	/* The reads may have cured this bug, and met another. That must not be taken for its cause.
	 */
	for (unsigned int i = 0; has_gone && !witness && i < trial->differences->len; i++) {
		*cause = g_array_index(trial->differences, struct difference, i);
		if ((!came_earlier || cause->rule < difference->rule) &&
		    !g_hash_table_contains(original_steps, GUINT_TO_POINTER(cause->step)) &&
		    !shows_anyway(runner, cause->id))
			witness = steps_prefix(trial->steps, cause->step + 1);
	}
	trial_free(trial);
	/* It will get waits of its own. */
	for (unsigned int i = witness && rules[cause->rule].may_be_late ? witness->len : 0;
	     i-- > 0;)
		if (step_at(witness, i)->action == ACTION_WAIT)
			g_array_remove_index(witness, i);
	return witness;
}

/* Shrinks on, and lets the ID change. */
static GArray *find_simpler_form(struct runner *runner, const GArray *steps,
				 const struct difference *difference, struct difference *cause)
{
	struct shrinker shrinker = {
		.runner = runner,
		.difference = difference,
		.steps = steps_prefix(steps, steps->len),
		.accepts_simpler = true,
		.deadline = g_get_monotonic_time() + SHRINK_SECONDS * G_TIME_SPAN_SECOND,
	};

	while (remove_chunks(&shrinker, 1) || simplify_steps(&shrinker, 8))
		continue;

	struct trial *trial = runner_run_alone(runner, shrinker.steps);
	const struct difference *simpler = simpler_difference(trial, difference->rule);
	GArray *witness = NULL;

	if (simpler && strcmp(simpler->id, difference->id) != 0) {
		*cause = *simpler;
		witness = g_array_ref(trial->steps);
	}
	trial_free(trial);
	return witness;
}

GArray *find_cause(struct runner *runner, const GArray *steps, const struct difference *difference,
		   struct difference *cause)
{
	if (rule_is_fatal(difference->rule) || steps->len < 2 || steps->len > MAX_STEPS_TO_INSPECT)
		return NULL;

	GArray *witness = has_simpler_forms(difference->rule) ?
				  find_simpler_form(runner, steps, difference, cause) :
				  NULL;

	if (!witness)
		witness = inspect(runner, steps, 0, difference, cause);
	/* Reads may hide a bug, so the last try has them only at the end. */
	return witness ?: inspect(runner, steps, steps->len - 2, difference, cause);
}
