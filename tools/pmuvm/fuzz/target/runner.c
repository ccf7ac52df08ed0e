/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/fuzz/target/runner.h"

#include <sys/wait.h>

#include "tools/pmuvm/fuzz/guest/link.h"
#include "tools/pmuvm/fuzz/target/describe.h"

#define START_ATTEMPTS 3

struct trial *trial_new(GArray *steps)
{
	struct trial *trial = g_new0(struct trial, 1);

	trial->steps = steps;
	trial->differences = g_array_new(false, false, sizeof(struct difference));
	return trial;
}

void trial_free(struct trial *trial)
{
	g_array_unref(trial->steps);
	g_array_unref(trial->differences);
	g_free(trial);
}

static void free_trial(gpointer trial)
{
	trial_free(trial);
}

GPtrArray *trials_new(void)
{
	return g_ptr_array_new_with_free_func(free_trial);
}

const struct difference *trial_find(const struct trial *trial, const char *id, bool at_end)
{
	for (unsigned int i = 0; i < trial->differences->len; i++) {
		const struct difference *found =
			&g_array_index(trial->differences, struct difference, i);

		if (!strcmp(found->id, id) && (!at_end || found->step + 1 == trial->steps->len))
			return found;
	}
	return NULL;
}

bool runner_has_stopped(const struct runner *runner)
{
	return runner->error || target_stop_signal();
}

GBytes *link_kernel(const struct target_model *model, const GArray *steps,
		    const struct difference *difference, const char *text)
{
	const size_t steps_size = steps->len * sizeof(struct target_step);
	g_autofree struct target_program *program = g_malloc0(sizeof(*program) + steps_size);

	program->length = steps->len;
	program->cpus = steps_cpus(steps);
	if (steps_size)
		memcpy(program->steps, steps->data, steps_size);
	if (difference) {
		g_strlcpy(program->name, difference->id, sizeof(program->name));
		if (g_strlcpy(program->text, text, sizeof(program->text)) >= sizeof(program->text))
			program->text[sizeof(program->text) - 2] = '\n';
		program->expected = difference->expected;
	}
	return guest_link(model->guest, model->guest_end, sizeof(*program), program,
			  sizeof(*program) + steps_size);
}

/* Records */

struct transcript {
	struct target_result *results;
	uint64_t length, next; /* the number of the record that is due */
	bool has_restarted;
};

static bool parse_record(const char *text, uint64_t *number, struct target_result *result)
{
	uint64_t fields[5] = { 0 };

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
		for (text++; g_ascii_isxdigit(*text); text++)
			fields[i] = fields[i] << 4 | (uint64_t)g_ascii_xdigit_value(*text);
		if (*text != (i + 1 < G_N_ELEMENTS(fields) ? ',' : ']'))
			return false;
	}
	*number = fields[0];
	*result = (struct target_result){ fields[1], fields[2], fields[3] };
	return result->outcome < OUTCOME_LOST && fields[4] == record_checksum(*number, result);
}

static enum line_kind take_line(const char *line, void *context)
{
	struct transcript *transcript = context;
	struct target_result result;
	enum line_kind kind = LINE_NOISE;
	uint64_t number;

	for (const char *at = strchr(line, '['); at; at = strchr(at + 1, '[')) {
		if (!parse_record(at, &number, &result) || number > transcript->length + 1)
			continue;
		transcript->has_restarted = number == 0 && transcript->next > 0;
		if (transcript->has_restarted)
			return LINE_LAST;
		if (number < transcript->next)
			continue;
		transcript->next = number + 1;
		if (number > transcript->length)
			return LINE_LAST;
		if (number)
			transcript->results[number - 1] = result;
		kind = LINE_PROGRESS;
	}
	return kind;
}

/* Booting */

static char *describe_end(const struct runner *runner, const struct process_end *end,
			  bool restarted)
{
	GString *text = g_string_new("the target ");

	if (restarted)
		g_string_append(text, "reset its guest");
	else if (end->reason == END_BY_TIMEOUT)
		g_string_append_printf(text, "made no progress for %.3g s", runner->timeout);
	else if (WIFSIGNALED(end->wait_status))
		g_string_append_printf(text, "died of signal %d (%s)", WTERMSIG(end->wait_status),
				       g_strsignal(WTERMSIG(end->wait_status)));
	else
		g_string_append_printf(text, "exited with status %d",
				       WEXITSTATUS(end->wait_status));
	if (*end->last_words)
		g_string_append_printf(text, ", and had last printed: %s", end->last_words);
	g_string_replace(text, "\n", " | ", 0);
	return g_string_free(text, false);
}

/* Says whether the target hung or died. */
static bool boot_once(struct runner *runner, GBytes *kernel, struct transcript *transcript,
		      enum rule *rule)
{
	struct process_end end;

	runner->boots++;
	if (!target_command_run(&runner->command, kernel, runner->timeout, take_line, transcript,
				&end, &runner->error))
		return false;

	const bool is_fatal = transcript->has_restarted || end.reason == END_BY_ITSELF ||
			      end.reason == END_BY_TIMEOUT;

	runner->longest_gap = MAX(runner->longest_gap, end.longest_gap);
	if (is_fatal) {
		g_free(runner->last_end);
		runner->last_end = describe_end(runner, &end, transcript->has_restarted);
		*rule = end.reason == END_BY_TIMEOUT ? RULE_HANG : RULE_DEATH;
	}
	g_free(end.last_words);
	return is_fatal;
}

static struct transcript transcript_new(unsigned int length)
{
	const struct transcript transcript = { g_new(struct target_result, length),
					       .length = length };

	for (unsigned int i = 0; i < length; i++)
		transcript.results[i] = (struct target_result){ .outcome = OUTCOME_LOST };
	return transcript;
}

static bool prefix_is_fatal(struct runner *runner, const GArray *steps, unsigned int length)
{
	g_autoptr(GArray) prefix = steps_prefix(steps, length);
	g_autoptr(GBytes) kernel = link_kernel(runner->pmu.model, prefix, NULL, NULL);
	struct transcript transcript = transcript_new(length);
	enum rule rule;
	const bool is_fatal =
		!runner_has_stopped(runner) && boot_once(runner, kernel, &transcript, &rule);

	g_free(transcript.results);
	return is_fatal;
}

/* A target that dies may take its last output with it, so the step after the last record is only a
 * guess. */
static unsigned int find_deadly_step(struct runner *runner, const GArray *steps, unsigned int guess)
{
	unsigned int first = guess, last = steps->len - 1;

	for (unsigned int tried = guess; first < last; tried = (first + last) / 2) {
		if (prefix_is_fatal(runner, steps, tried + 1))
			last = tried;
		else
			first = tried + 1;
	}
	return last;
}

struct target_result *runner_boot(struct runner *runner, const GArray *steps, GArray *differences)
{
	g_autoptr(GBytes) kernel = link_kernel(runner->pmu.model, steps, NULL, NULL);
	struct transcript transcript = transcript_new(steps->len);
	/* A target that has never started a guest is not given a second chance. */
	unsigned int attempts = runner->boots ? START_ATTEMPTS : 1;
	enum rule rule = RULE_DEATH;
	bool is_fatal = false;

	while (!transcript.next && attempts-- && !runner_has_stopped(runner))
		is_fatal = boot_once(runner, kernel, &transcript, &rule);
	if (runner_has_stopped(runner))
		return transcript.results;
	if (!transcript.next && (rule == RULE_HANG || prefix_is_fatal(runner, steps, 0))) {
		(void)fail(
			&runner->error,
			"the guest did not start: %s; the target must boot {} as its %s kernel, and copy its serial port to stdout, within --timeout",
			runner->last_end, runner->pmu.model->name);
		return transcript.results;
	}

	const unsigned int taken =
		transcript.next ? (unsigned int)MIN(transcript.next - 1, steps->len) : 0;

	runner->steps += taken;
	for (unsigned int i = 0; i < taken; i++)
		runner->lost_records += transcript.results[i].outcome == OUTCOME_LOST;
	if (is_fatal) {
		const unsigned int guess = MIN(taken, steps->len - 1);
		const unsigned int culprit =
			rule == RULE_DEATH ? find_deadly_step(runner, steps, guess) : guess;
		const struct difference difference = difference_new(
			culprit, rule, step_subject(runner->pmu.model, step_at(steps, culprit)));

		g_array_append_val(differences, difference);
	}
	return transcript.results;
}

unsigned int runner_run_one_guest(struct runner *runner, GPtrArray *trials, unsigned int first,
				  bool scrub)
{
	g_autoptr(GArray) steps = steps_new();
	g_autoptr(GArray) fatal = g_array_new(false, false, sizeof(struct difference));
	g_autofree unsigned int *starts = g_new(unsigned int, trials->len);
	unsigned int end = first;

	for (; end < trials->len; end++) {
		const struct trial *trial = trials->pdata[end];
		g_autoptr(GArray) setup =
			generate_setup(&runner->pmu, scrub ? steps_cpus(trial->steps) : 0);

		if (end > first && steps->len + setup->len + trial->steps->len > TARGET_MAX_STEPS)
			break;
		g_array_append_vals(steps, setup->data, setup->len);
		starts[end] = steps->len;
		g_array_append_vals(steps, trial->steps->data, trial->steps->len);
	}

	g_autofree struct target_result *results = runner_boot(runner, steps, fatal);
	struct difference *death = fatal->len ? &g_array_index(fatal, struct difference, 0) : NULL;

	for (unsigned int i = first; i < end; i++) {
		struct trial *trial = trials->pdata[i];

		trial->first_in_boot = first;
		if (runner->is_discovered)
			judge_steps(&runner->pmu, trial->steps, results + starts[i],
				    trial->differences);
		if (!death || death->step >= starts[i] + trial->steps->len)
			continue;
		if (death->step >= starts[i]) {
			death->step -= starts[i];
			g_array_append_vals(trial->differences, death, 1);
		}
		return i + 1;
	}
	return end;
}

void runner_run(struct runner *runner, GPtrArray *trials, bool scrub)
{
	for (unsigned int next = 0; next < trials->len && !runner_has_stopped(runner);)
		next = runner_run_one_guest(runner, trials, next, scrub);
}

struct trial *runner_run_alone(struct runner *runner, GArray *steps)
{
	g_autoptr(GPtrArray) trials = trials_new();

	g_ptr_array_add(trials, trial_new(steps));
	runner_run(runner, trials, false);
	return g_ptr_array_steal_index(trials, 0);
}
