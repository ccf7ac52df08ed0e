/* SPDX-License-Identifier: MIT */
/* Checks case after case in child processes, so that a crash or a hang is a finding too. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tools/pmuvm/fuzz/command.h"
#include "tools/pmuvm/fuzz/oracles.h"

#define CASES_PER_CHILD	  256
#define HANG_CPU_SECONDS  1
#define SHRINK_TRIES	  20000
#define SHRINK_TRIES_HANG 30
#define PROGRESS_SECONDS  5

/* In memory that the children share. */
struct campaign {
	const struct fuzz_options *options;
	struct fuzz_recipe recipe;
	uint64_t cases; /* finished */
	struct fuzz_case test;
	struct fuzz_finding finding;
	enum fuzz_oracle hunted; /* while shrinking */
	struct fuzz_tally tally;
	int fork_error;
};

static double wall_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double children_cpu_seconds(void)
{
	struct rusage usage;
	struct timeval sum;

	getrusage(RUSAGE_CHILDREN, &usage);
	timeradd(&usage.ru_utime, &usage.ru_stime, &sum);
	return (double)sum.tv_sec + (double)sum.tv_usec / 1e6;
}

static void arm_hang_timer(void)
{
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_sec = HANG_CPU_SECONDS }, NULL);
}

static bool has_cases_left(const struct campaign *c)
{
	return !c->options->cases || c->cases < c->options->cases;
}

static void check_new_cases(struct campaign *c)
{
	for (int i = 0; i < CASES_PER_CHILD && has_cases_left(c); i++, c->cases++) {
		arm_hang_timer();
		fuzz_generate(&c->test, &c->recipe, fuzz_case_seed(c->options->seed, c->cases),
			      NULL);
		if (fuzz_check(&c->test, &c->finding, &c->tally))
			break;
	}
}

/* A sanitizer has made its report once already. */
static void check_again(struct campaign *c)
{
	dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
	arm_hang_timer();
	fuzz_check(&c->test, &c->finding, &(struct fuzz_tally){ 0 });
}

static enum fuzz_oracle in_child(struct campaign *c, void (*work)(struct campaign *c))
{
	const pid_t child = fork();
	int status = 0;

	if (!child) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
		work(c);
		exit(0);
	}
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) {
		c->fork_error = errno;
		return ORACLE_NONE;
	}
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGVTALRM)
		return ORACLE_HANG;
	return status ? ORACLE_CRASH : c->finding.oracle;
}

static bool shows_same_finding(struct fuzz_case *test, void *context)
{
	struct campaign *c = context;

	c->test = *test;
	if (in_child(c, check_again) != c->hunted)
		return false;
	*test = c->test;
	test->length = vpmu_min(test->length, c->finding.index + 1);
	return true;
}

static bool write_finding(const struct campaign *c, const struct fuzz_case *test, FILE *out)
{
	fprintf(out, "# pmuvm fuzz, seed %" PRIu64 ", case %" PRIu64 ": %s.\n", c->options->seed,
		c->cases + 1, fuzz_oracle_complaint(c->hunted));
	if (!fuzz_oracle_replays(c->hunted))
		fputs("# A trace has no check for that, so a replay does not show it; use the seed.\n",
		      out);
	fuzz_write_trace(test, out);
	return !fflush(out) && !ferror(out);
}

static void report_finding(struct campaign *c)
{
	const char *path = c->options->output;
	struct fuzz_case test = c->test;
	FILE *out;

	fprintf(stderr, "pmuvm: case %" PRIu64 ": %s\n", c->cases + 1,
		fuzz_oracle_complaint(c->hunted));
	test.length = vpmu_min(test.length, c->finding.index + 1);
	fuzz_shrink(&test, shows_same_finding, c,
		    c->hunted == ORACLE_HANG ? SHRINK_TRIES_HANG : SHRINK_TRIES);
	out = fopen(path, "w");
	if (out && write_finding(c, &test, out)) {
		fprintf(stderr, "pmuvm: shrunk to %zu operations; see `pmuvm replay %s`\n",
			test.length, path);
	} else {
		fprintf(stderr, "pmuvm: cannot write %s (%s); the trace is on standard output\n",
			path, strerror(errno));
		write_finding(c, &test, stdout);
	}
	if (out)
		fclose(out);
}

static unsigned int registers_in(const uint32_t *families)
{
	unsigned int count = 0;

	for (int i = 0; i < FUZZ_MAX_FAMILIES; i++)
		count += __builtin_popcount(families[i]);
	return count;
}

static void show_progress(const struct campaign *c, double seconds)
{
	const double cpu = children_cpu_seconds();

	fprintf(stderr,
		"pmuvm: %.0f s (%.1f of CPU): %" PRIu64 " cases, %" PRIu64
		" operations, %.0f a CPU second; %u registers, %u with a fault, %" PRIu64
		" interrupts\n",
		seconds, cpu, c->cases, c->tally.operations,
		cpu > 0 ? (double)c->tally.operations / cpu : 0, registers_in(c->tally.accessed),
		registers_in(c->tally.faulted), c->tally.interrupts);
}

static enum fuzz_result run(struct campaign *c)
{
	const struct fuzz_options *options = c->options;
	const double start = wall_seconds();
	double shown = 0;
	struct vpmu_error error;

	if (!fuzz_generate(&c->test, &c->recipe, 0, &error)) {
		fprintf(stderr, "pmuvm: %s\n", error.message);
		return FUZZ_BAD_SPEC;
	}
	fprintf(stderr, "pmuvm: fuzzing %s with --seed %" PRIu64 "\n", options->spec,
		options->seed);
	for (bool done = false; !done;) {
		double seconds;

		c->hunted = in_child(c, check_new_cases);
		seconds = wall_seconds() - start;
		done = c->hunted || c->fork_error || !has_cases_left(c) ||
		       (options->seconds > 0 && seconds >= options->seconds);
		if (done || seconds - shown >= PROGRESS_SECONDS) {
			show_progress(c, seconds);
			shown = seconds;
		}
	}
	if (c->fork_error) {
		fprintf(stderr, "pmuvm: cannot run a child process: %s\n", strerror(c->fork_error));
		return FUZZ_FAILED;
	}
	if (!c->hunted) {
		fputs("pmuvm: nothing found\n", stderr);
		return FUZZ_CLEAN;
	}
	report_finding(c);
	return FUZZ_FOUND;
}

enum fuzz_result fuzz_campaign(const struct fuzz_options *options)
{
	struct campaign *c =
		mmap(NULL, sizeof(*c), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	enum fuzz_result result;

	if (c == MAP_FAILED) {
		fputs("pmuvm: out of memory\n", stderr);
		return FUZZ_FAILED;
	}
	c->options = options;
	c->recipe = (struct fuzz_recipe){ options->spec, true, FUZZ_ALL_KINDS };
	signal(SIGCHLD, SIG_DFL);
	result = run(c);
	munmap(c, sizeof(*c));
	return result;
}
