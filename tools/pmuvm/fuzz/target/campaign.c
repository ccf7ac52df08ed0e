/* SPDX-License-Identifier: MIT */
/* Discovers a target's PMU, runs batches of cases on it, and turns differences into findings. */
#include "tools/pmuvm/fuzz/target/campaign.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "tools/pmuvm/fuzz/target/describe.h"
#include "tools/pmuvm/fuzz/target/known.h"
#include "tools/pmuvm/fuzz/target/report.h"
#include "tools/pmuvm/fuzz/target/shrink.h"
#include "vmm/files.h"

#define CASES_IN_A_BATCH      32
#define SECOND_CPU_PERIOD     4 /* of batches, since a CPU that waits slows the other */
#define SECOND_CPU_CASES      8
#define DISCOVERY_ATTEMPTS    5
#define SHORT_ENOUGH	      6 /* steps; otherwise other sightings are shrunk too */
#define SIGHTINGS_TO_SHRINK   4
#define SECONDS_TO_DO_BETTER  5
#define MAX_STEPS_TO_SHARE    500 /* a guest with other candidates */
#define FATAL_STEPS_OF_A_KIND 3	  /* after which all of that kind are avoided */
#define PROGRESS_SECONDS      5

struct campaign {
	const struct fuzz_options *options;
	struct runner runner;
	struct report report;
	GTimer *timer;
	GArray *fatal_steps; /* that later cases leave out, so that they get further */
};

/* Findings */

static struct finding *finding_for(struct campaign *campaign, const struct difference *difference)
{
	GPtrArray *findings = campaign->report.findings;
	struct finding *finding;

	for (unsigned int i = 0; i < findings->len; i++) {
		finding = findings->pdata[i];
		if (!strcmp(finding->difference.id, difference->id))
			return finding;
	}
	finding = g_new0(struct finding, 1);
	finding->difference = *difference;
	if (known_findings_include(campaign->report.known_ids, difference->id))
		finding->status = FINDING_KNOWN;
	g_ptr_array_add(findings, finding);
	return finding;
}

/*
 * The shortest steps that new guests confirm, or NULL. Candidates share a guest if they can, but
 * what one leaves behind in the target may be all that makes the next differ.
 */
static GArray *minimize(struct runner *runner, const GArray *steps, struct difference *difference)
{
	/* Confirming a hang takes as long as shrinking it. */
	const bool is_hang = difference->rule == RULE_HANG;
	g_autoptr(GArray) confirmed =
		is_hang ? NULL : confirm_difference(runner, steps, difference);

	if (!confirmed && !is_hang)
		return NULL;

	const bool can_share = !rule_is_fatal(difference->rule) && steps->len <= MAX_STEPS_TO_SHARE;

	for (enum shrink_method method = can_share ? SHRINK_TOGETHER : SHRINK_ALONE;
	     method <= SHRINK_ALONE; method++) {
		if (method == SHRINK_PATIENTLY && !rules[difference->rule].may_be_late)
			continue;

		g_autoptr(GArray) shrunk = shrink_steps(runner, steps, difference, method);
		GArray *result = confirm_difference(runner, shrunk, difference);

		if (result)
			return result;
	}
	return g_steal_pointer(&confirmed);
}

static void publish(struct campaign *campaign, struct finding *finding, GArray *steps)
{
	finding->status = FINDING_NEW;
	finding->steps = steps;
	finding->found_after = g_timer_elapsed(campaign->timer, NULL);
	if (rule_is_fatal(finding->difference.rule))
		finding->end = g_strdup(campaign->runner.last_end);
	if (!campaign->runner.error)
		report_finding(&campaign->report, finding, &campaign->runner.error);
}

/* Follows the finding to its first cause, and publishes that if it is new. It takes the steps over.
 */
static void publish_cause(struct campaign *campaign, struct finding *finding, GArray *steps)
{
	for (;;) {
		struct difference difference;
		g_autoptr(GArray) witness =
			find_cause(&campaign->runner, steps, &finding->difference, &difference);
		struct finding *cause = witness ? finding_for(campaign, &difference) : finding;
		GArray *shrunk = NULL;

		if (first_cause(cause) == finding)
			break;
		cause->times_seen += !cause->times_seen;
		if (cause->status == FINDING_UNCONFIRMED) {
			shrunk = minimize(&campaign->runner, witness, &cause->difference);
			if (!shrunk)
				break;
		}
		finding->status = FINDING_CONSEQUENCE;
		finding->cause = cause;
		g_array_unref(steps);
		if (!shrunk)
			return;
		finding = cause;
		steps = shrunk;
	}
	publish(campaign, finding, steps);
}

/* A hang or death that no step brings about again is a finding all the same. */
static void publish_intermittent(struct campaign *campaign, struct finding *finding,
				 const GArray *steps)
{
	const struct difference difference =
		difference_new(steps->len - 1, finding->difference.rule, "intermittent");
	struct finding *cause = finding_for(campaign, &difference);

	cause->times_seen++;
	if (cause->status == FINDING_UNCONFIRMED)
		publish(campaign, cause, steps_prefix(steps, steps->len));
}

/* Where a difference was seen. */
struct sighting {
	const GPtrArray *trials;
	unsigned int trial, step;
};

static GArray *steps_of(const struct sighting *sighting)
{
	const struct trial *trial = sighting->trials->pdata[sighting->trial];

	return steps_prefix(trial->steps, sighting->step + 1);
}

/* All that the same guest had run by then. */
static GArray *history_of(const struct sighting *sighting)
{
	const struct trial *last = sighting->trials->pdata[sighting->trial];
	GArray *steps = steps_new();

	for (unsigned int i = last->first_in_boot; i <= sighting->trial; i++) {
		const struct trial *trial = sighting->trials->pdata[i];

		g_array_append_vals(steps, trial->steps->data,
				    trial == last ? sighting->step + 1 : trial->steps->len);
	}
	return steps;
}

static GArray *minimize_sightings(struct runner *runner, struct finding *finding,
				  const GArray *sightings)
{
	g_autoptr(GTimer) timer = g_timer_new();
	GArray *best = NULL;

	for (unsigned int i = 0; i < MIN(sightings->len, SIGHTINGS_TO_SHRINK); i++) {
		g_autoptr(GArray) steps = steps_of(&g_array_index(sightings, struct sighting, i));
		struct difference difference = finding->difference;
		g_autoptr(GArray) shrunk = minimize(runner, steps, &difference);

		if (shrunk && (!best || shrunk->len < best->len)) {
			g_clear_pointer(&best, g_array_unref);
			best = g_steal_pointer(&shrunk);
			finding->difference = difference;
		}
		if ((best && best->len <= SHORT_ENOUGH) ||
		    g_timer_elapsed(timer, NULL) > SECONDS_TO_DO_BETTER)
			break;
	}
	return best;
}

static void investigate(struct campaign *campaign, struct finding *finding, const GArray *sightings)
{
	struct runner *runner = &campaign->runner;
	const struct sighting *first = &g_array_index(sightings, struct sighting, 0);
	g_autoptr(GArray) history = history_of(first);
	GArray *shrunk = minimize_sightings(runner, finding, sightings);

	finding->next_attempt = 2 * finding->times_seen;
	if (!shrunk && history->len > first->step + 1 &&
	    !rules[finding->difference.rule].may_be_late)
		shrunk = minimize(runner, history, &finding->difference);
	if (shrunk)
		publish_cause(campaign, finding, shrunk);
	else if (rule_is_fatal(finding->difference.rule) && !runner_has_stopped(runner))
		publish_intermittent(campaign, finding, history);
}

/* Batches */

static bool are_alike(const struct target_model *model, const struct target_step *a,
		      const struct target_step *b)
{
	return a->action == b->action && a->user == b->user &&
	       step_subject(model, a) == step_subject(model, b);
}

/* At first only the very step is avoided, since its register or call may be needed for much else.
 */
static bool is_likely_fatal(const struct campaign *campaign, const struct target_step *step)
{
	unsigned int alike = 0;

	for (unsigned int i = 0; i < campaign->fatal_steps->len; i++) {
		const struct target_step *fatal = step_at(campaign->fatal_steps, i);

		if (!are_alike(campaign->runner.pmu.model, step, fatal))
			continue;
		if (++alike == FATAL_STEPS_OF_A_KIND ||
		    (step->reg == fatal->reg && step->operands[0] == fatal->operands[0]))
			return true;
	}
	return false;
}

static void leave_out_fatal_steps(const struct campaign *campaign, GArray *steps)
{
	for (unsigned int i = steps->len; i-- > 0 && steps->len > 1;)
		if (is_likely_fatal(campaign, step_at(steps, i)))
			g_array_remove_index(steps, i);
}

static int by_step(gconstpointer a, gconstpointer b)
{
	return (int)((const struct sighting *)a)->step - (int)((const struct sighting *)b)->step;
}

/* Those that took the fewest steps come first. */
static GArray *sightings_of(const struct finding *finding, const GPtrArray *trials)
{
	GArray *sightings = g_array_new(false, false, sizeof(struct sighting));

	for (unsigned int i = 0; i < trials->len; i++) {
		const struct difference *seen =
			trial_find(trials->pdata[i], finding->difference.id, false);

		if (seen)
			g_array_append_vals(sightings, &(struct sighting){ trials, i, seen->step },
					    1);
	}
	g_array_sort(sightings, by_step);
	return sightings;
}

static void examine(struct campaign *campaign, const GPtrArray *trials)
{
	const GPtrArray *findings = campaign->report.findings;

	for (unsigned int i = 0; i < trials->len; i++) {
		const GArray *seen = ((const struct trial *)trials->pdata[i])->differences;

		for (unsigned int j = 0; j < seen->len; j++)
			finding_for(campaign, &g_array_index(seen, struct difference, j))
				->times_seen++;
	}
	for (unsigned int i = 0; i < findings->len && !runner_has_stopped(&campaign->runner); i++) {
		struct finding *finding = findings->pdata[i];
		g_autoptr(GArray) sightings = sightings_of(finding, trials);

		if (!sightings->len)
			continue;
		if (finding->status == FINDING_UNCONFIRMED &&
		    finding->times_seen >= finding->next_attempt)
			investigate(campaign, finding, sightings);
		if (rule_is_fatal(finding->difference.rule) &&
		    finding->status != FINDING_UNCONFIRMED) {
			g_autoptr(GArray) steps =
				steps_of(&g_array_index(sightings, struct sighting, 0));

			g_array_append_vals(campaign->fatal_steps, step_at(steps, steps->len - 1),
					    1);
		}
	}
}

static void run_batch(struct campaign *campaign)
{
	const struct fuzz_options *options = campaign->options;
	g_autoptr(GPtrArray) trials = trials_new();
	uint64_t number = campaign->report.cases;

	do {
		const bool uses_second_cpu = number / CASES_IN_A_BATCH % SECOND_CPU_PERIOD == 1 &&
					     number % CASES_IN_A_BATCH < SECOND_CPU_CASES;
		GArray *steps =
			generate_case(&campaign->runner.pmu, fuzz_case_seed(options->seed, number),
				      uses_second_cpu);

		leave_out_fatal_steps(campaign, steps);
		g_ptr_array_add(trials, trial_new(steps));
	} while (++number % CASES_IN_A_BATCH && number != options->cases);

	/* The cases after a hang or death come again in the next batch. */
	const unsigned int taken = runner_run_one_guest(&campaign->runner, trials, 0, false);

	if (!runner_has_stopped(&campaign->runner))
		campaign->report.cases += taken;
	examine(campaign, trials);
}

static void run_batches(struct campaign *campaign)
{
	const struct fuzz_options *options = campaign->options;
	double seconds, shown_at = 0;

	do {
		run_batch(campaign);
		seconds = g_timer_elapsed(campaign->timer, NULL);
		if (seconds - shown_at >= PROGRESS_SECONDS)
			fprintf(stderr,
				"%.0f s: %" PRIu64 " cases, %" PRIu64 " steps, %u new findings\n",
				shown_at = seconds, campaign->report.cases, campaign->runner.steps,
				report_count(&campaign->report, FINDING_NEW));
	} while (!runner_has_stopped(&campaign->runner) &&
		 campaign->report.cases != options->cases &&
		 (options->seconds <= 0 || seconds < options->seconds));
}

/* Discovery */

/* NULL if a result is missing. A hang or death is a finding. */
static struct target_result *ask_target(struct campaign *campaign, GArray *steps)
{
	struct runner *runner = &campaign->runner;

	for (unsigned int attempt = 0; attempt < DISCOVERY_ATTEMPTS; attempt++) {
		g_autoptr(GPtrArray) trials = trials_new();
		struct trial *trial = trial_new(g_array_ref(steps));
		const uint64_t lost_before = runner->lost_records;
		g_autofree struct target_result *results =
			runner_boot(runner, steps, trial->differences);

		g_ptr_array_add(trials, trial);
		examine(campaign, trials);
		if (runner_has_stopped(runner) || campaign->fatal_steps->len)
			return NULL;
		if (!trial->differences->len && runner->lost_records == lost_before)
			return g_steal_pointer(&results);
	}
	if (!campaign->report.findings->len)
		(void)fail(
			&runner->error,
			"other output keeps breaking into the guest's lines; have the target print it on stderr");
	return NULL;
}

static bool discover(struct campaign *campaign)
{
	struct runner *runner = &campaign->runner;
	struct target_pmu *pmu = &runner->pmu;

	for (unsigned int round = 0; round < DISCOVERY_ROUNDS; round++) {
		g_autoptr(GArray) steps = steps_new();
		struct builder builder = { .pmu = pmu, .steps = steps };

		pmu->model->discover(&builder, round);
		if (!steps->len)
			continue;
		add_step(&builder, ACTION_FIND_SECOND_CPU, 0, 0);

		g_autofree struct target_result *results = ask_target(campaign, steps);

		if (!results || !pmu->model->learn(pmu, round, results, &runner->error))
			return false;
		pmu->cpus = results[steps->len - 1].value ? TARGET_MAX_CPUS : 1;
	}
	runner->is_discovered = true;

	g_autofree char *description = describe_pmu(pmu);

	fprintf(campaign->report.text, "Target: %s.\n", description);
	fflush(campaign->report.text);
	return true;
}

/* The command */

static const struct target_model *find_model(const char *spec, GError **error)
{
	static const struct target_model *const models[] = { &intel_target_model, &amd_target_model,
							     &armv8_target_model,
							     &riscv_target_model };

	for (size_t i = 0; i < G_N_ELEMENTS(models); i++) {
		if (g_ascii_strcasecmp(spec, models[i]->name) != 0)
			continue;
		if (models[i]->guest != models[i]->guest_end)
			return models[i];
		(void)fail(
			error,
			"this pmuvm has no %s fuzz guest; install its compiler (Debian: %s) and build pmuvm again",
			spec, models[i]->compiler_package);
		return NULL;
	}
	(void)fail_usage(
		error,
		"with --target, --pmu is intel, amd, armv8 or riscv, with no keys, since the guest discovers them; not '%s'",
		spec);
	return NULL;
}

/* The folder is made only for a finding, but a bad one should not waste a run. */
static bool check_folder(const char *folder, GError **error)
{
	g_autofree char *existing = g_canonicalize_filename(folder, NULL);

	while (!g_file_test(existing, G_FILE_TEST_EXISTS)) {
		g_autofree char *child = existing;

		existing = g_path_get_dirname(child);
	}
	return (*folder && g_file_test(existing, G_FILE_TEST_IS_DIR) &&
		!access(existing, W_OK | X_OK)) ||
	       fail_usage(error,
			  "cannot write findings into '%s'; give -o a folder that you can write to",
			  folder);
}

static bool prepare(struct campaign *campaign, const struct target_options *target, GError **error)
{
	campaign->runner.pmu.model = find_model(campaign->options->spec, error);
	if (!campaign->runner.pmu.model || !check_folder(campaign->report.folder, error))
		return false;
	for (char **path = target->known_files; path && *path; path++)
		if (!files_claim(*path, FILE_INPUT, "the known findings", error) ||
		    !known_findings_read(campaign->report.known_ids, *path, error))
			return false;
	return target_command_open(&campaign->runner.command, target->command, error);
}

static void conclude(struct campaign *campaign, bool json)
{
	campaign->report.seconds = g_timer_elapsed(campaign->timer, NULL);
	report_summary(&campaign->report);
	if (json)
		report_json(&campaign->report, stdout);
	if (fflush(stdout) || ferror(stdout))
		(void)fail(&campaign->runner.error, "cannot write the report (%s)",
			   g_strerror(errno));
}

bool fuzz_target(const struct fuzz_options *options, const struct target_options *target,
		 bool *found_new, GError **error)
{
	g_autoptr(GTimer) timer = g_timer_new();
	g_autoptr(GArray) fatal_steps = steps_new();
	g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func(finding_free);
	g_autoptr(GPtrArray) known_ids = g_ptr_array_new_with_free_func(g_free);
	struct campaign campaign = {
		.options = options,
		.runner = { .timeout = target->timeout },
		.report = { .runner = &campaign.runner,
			    .command = target->command,
			    .folder = options->output,
			    .seed = options->seed,
			    .findings = findings,
			    .known_ids = known_ids,
			    .text = target->json ? stderr : stdout },
		.timer = timer,
		.fatal_steps = fatal_steps,
	};
	struct runner *runner = &campaign.runner;

	if (prepare(&campaign, target, &runner->error) && discover(&campaign))
		run_batches(&campaign);
	target_command_close(&runner->command);
	if (!runner->error)
		conclude(&campaign, target->json);
	g_free(runner->last_end);
	if (target_stop_signal()) {
		signal(target_stop_signal(), SIG_DFL);
		raise(target_stop_signal());
	}
	*found_new = report_count(&campaign.report, FINDING_NEW);
	if (runner->error)
		g_propagate_error(error, runner->error);
	return !runner->error;
}
