/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/fuzz/guest/campaign.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/pmuvm/fuzz/guest/compile.h"
#include "tools/pmuvm/host.h"

#define CASE_TIMEOUT_MS	 60000
#define SHRINK_TRIES	 2000
#define SHRINK_SECONDS	 30
#define PROGRESS_SECONDS 5
#define PASSED		 "ok 1 - " /* what a guest starts with only if no step differed */

struct campaign {
	struct machine_config config;
	bool by_nmi; /* in the present case */
	uint64_t cases, steps, faults, pmis;
	gint64 stop_shrinking_at;
	char *report; /* what the last guest that failed printed */
	GError *error;
};

/* Most cases select an event that is not on offer, of which each VM would tell. */
static void ignore_notice(const char *domain, GLogLevelFlags level, const char *text,
			  gpointer unused)
{
}

static bool is_exact(const struct campaign *campaign)
{
	return campaign->config.source.kind == VPMU_SOURCE_EXACT;
}

/* NULL if the specification is bad, or there is no guest for it. */
static const struct board *board_for(const char *spec, GError **error)
{
	struct fuzz_player player;
	struct fuzz_shape shape;
	struct vpmu_error cause;

	if (!fuzz_player_open(&player, spec, &cause)) {
		(void)fail_usage(error, "%s", cause.message);
		return NULL;
	}

	fuzz_read_shape(&shape, vpmu_spec(player.pmu));
	fuzz_player_close(&player);

	const struct guest_isa *isa = guest_isa_of(&shape);

	if (guest_file_size(isa))
		return isa->board;
	(void)fail(
		error,
		"this pmuvm has no %s fuzz guest; install its compiler (Debian: %s) and build pmuvm again",
		isa->board->name, isa->compiler_package);
	return NULL;
}

/* The user's specification, with the events and the LBR held to what the source gives. */
static char *spec_on_host(const char *spec, struct vpmu_source_config config, GError **error)
{
	struct vpmu_error cause;

	config.size = sizeof(config);

	struct vpmu_source *source = vpmu_source_open(&config, &cause);
	struct vpmu *pmu = source ? vpmu_create(spec, source, &cause) : NULL;
	const char *whole = pmu ? vpmu_spec(pmu) : "";
	const char *limits = strstr(whole, ",lbr-features=") ?:
				     strstr(whole, ",lbr=")  ?:
							       strstr(whole, ",events=");
	char *narrowed = limits ? g_strconcat(spec, limits, NULL) : NULL;

	if (!pmu)
		(void)fail_usage(error, "%s", cause.message);
	vpmu_destroy(pmu);
	vpmu_source_close(source);
	return narrowed;
}

/* KVM gets the clock source on every host, so that a seed means the same on each. */
static char *choose_host(struct campaign *campaign, const char *spec, const char *engine,
			 GError **error)
{
	const bool kvm = engine && g_ascii_strcasecmp(engine, "kvm") == 0;
	const struct host_options requested = { .engine = kvm ? ENGINE_KVM : ENGINE_SOFT,
						.source = kvm ? SOURCE_CLOCK : SOURCE_EXACT };
	g_autofree char *remark = NULL;

	/* The timing is flat, since the expected counts have a cycle for each instruction. */
	campaign->config = (struct machine_config){ .memory_size = 4 * MIB,
						    .cpus = 1,
						    .pmu = spec,
						    .console_in = -1,
						    .timing_was_chosen = true };
	if (engine && !kvm && g_ascii_strcasecmp(engine, "soft") != 0) {
		(void)fail_usage(error, "unknown --engine '%s'; choose soft or kvm", engine);
		return NULL;
	}
	campaign->config.board = board_for(spec, error);
	if (!campaign->config.board || !host_choose(&requested, &campaign->config, &remark, error))
		return NULL;
	return kvm ? spec_on_host(spec, campaign->config.source, error) : g_strdup(spec);
}

/* What the guest printed, and any error that it brought about. */
static char *run_guest(struct campaign *campaign, const char *spec, struct image *kernel,
		       bool *passed)
{
	struct machine_config config = campaign->config;

	config.pmu = spec;
	config.console_out = memfd_create("console", MFD_CLOEXEC);

	g_autoptr(GError) error = NULL;
	const guint handler = g_log_set_handler(NULL, G_LOG_LEVEL_MESSAGE, ignore_notice, NULL);
	struct machine *machine = machine_new(&config, &campaign->error);
	struct machine_stop stop = { STOP_ERROR, 0 };
	char text[4096] = "";

	if (machine) {
		if (machine_boot(machine, &(struct boot_files){ .kernel = kernel }, &error))
			machine_run(machine, CASE_TIMEOUT_MS, &stop, &error);
		machine_free(machine);
	}
	g_log_remove_handler(NULL, handler);
	*passed = pread(config.console_out, text, sizeof(text) - 1, 0) > 0 &&
		  g_str_has_prefix(text, PASSED) && stop.reason == STOP_POWER_OFF && !stop.status;
	close(config.console_out);
	return g_strconcat(text,
			   error			 ? error->message :
			   stop.reason == STOP_POWER_OFF ? "" :
							   "the guest hung or reset itself",
			   NULL);
}

static bool differs(struct campaign *campaign, const struct fuzz_case *test)
{
	struct compiler compiler;
	bool passed;

	compiler_open(&compiler, test->spec, is_exact(campaign));
	compile_case(&compiler, test, campaign->by_nmi);

	struct image *kernel = compiler_link(&compiler);
	g_autofree char *report = run_guest(campaign, test->spec, kernel, &passed);

	campaign->steps += compiler.steps->len;
	campaign->faults += compiler.faults;
	campaign->pmis += compiler.pmis;
	image_free(kernel);
	compiler_close(&compiler);
	if (passed || campaign->error)
		return false;
	g_free(campaign->report);
	campaign->report = g_steal_pointer(&report);
	return true;
}

static bool still_differs(struct fuzz_case *test, void *opaque)
{
	struct campaign *campaign = opaque;

	return !campaign->error && g_get_monotonic_time() < campaign->stop_shrinking_at &&
	       differs(campaign, test);
}

static bool write_file(const char *path, const void *data, size_t size, GError **error)
{
	FILE *file = fopen(path, "we");
	const bool written = file && fwrite(data, size, 1, file) == 1;

	return (file && fclose(file) == 0 && written) ||
	       fail(error, "cannot write %s (%s); choose another place", path, g_strerror(errno));
}

static bool write_image(const struct compiler *compiler, const char *path, GError **error)
{
	struct image *image = compiler_link(compiler);
	const bool written = image ? write_file(path, image->data, image->size, error) :
				     fail_usage(error, "a guest holds %d steps; lower --cases",
						PROGRAM_MAX_STEPS);

	image_free(image);
	return written;
}

static void keep_line(void *trace, const char *line, size_t length)
{
	g_string_append_len(trace, line, (gssize)length);
}

static bool report_finding(struct campaign *campaign, struct fuzz_case *test, const char *path,
			   GError **error)
{
	g_autofree char *image_path = g_strconcat(path, FINDING_KERNEL_SUFFIX, NULL);
	g_autoptr(GString) trace = g_string_new(NULL);
	struct compiler compiler;

	campaign->stop_shrinking_at = g_get_monotonic_time() + SHRINK_SECONDS * G_TIME_SPAN_SECOND;
	fuzz_shrink(test, still_differs, campaign, SHRINK_TRIES);
	compiler_open(&compiler, test->spec, is_exact(campaign));
	vpmu_trace_start(compiler.model.pmu, keep_line, trace, NULL);
	compile_case(&compiler, test, campaign->by_nmi);
	vpmu_trace_stop(compiler.model.pmu);
	fprintf(stderr, "%s\n", g_strchomp(campaign->report));

	const bool written = write_file(path, trace->str, trace->len, error) &&
			     write_image(&compiler, image_path, error);

	if (written)
		fprintf(stderr,
			"What the model does is in %s. To see the guest differ:\n  pmuvm run --engine %s --pmu %s --kernel %s\n",
			path,
			campaign->config.engine->emulates ? "soft --timing flat" :
							    "kvm --source clock",
			test->spec, image_path);
	compiler_close(&compiler);
	return written;
}

static void show_progress(const struct campaign *campaign, double seconds)
{
	fprintf(stderr,
		"%.0f s: %" PRIu64 " guests, %" PRIu64 " steps (%.0f a second), %" PRIu64
		" faults, %" PRIu64 " interrupts\n",
		seconds, campaign->cases, campaign->steps, (double)campaign->steps / seconds,
		campaign->faults, campaign->pmis);
}

bool fuzz_in_guests(const struct fuzz_options *options, const char *engine, bool *found,
		    GError **error)
{
	struct campaign campaign = { 0 };
	g_autofree char *spec = choose_host(&campaign, options->spec, engine, error);
	const struct fuzz_recipe recipe = { spec, true, GUEST_KINDS };
	g_autofree struct fuzz_case *test = g_new(struct fuzz_case, 1);
	g_autoptr(GTimer) timer = g_timer_new();
	double seconds = 0, shown_at = 0;
	struct vpmu_error cause;

	if (!spec)
		return false;
	do {
		const uint64_t seed = fuzz_case_seed(options->seed, campaign.cases++);

		if (!fuzz_generate(test, &recipe, seed, &cause))
			return fail_usage(error, "%s", cause.message);
		campaign.by_nmi = seed % 2;
		*found = differs(&campaign, test);
		seconds = g_timer_elapsed(timer, NULL);
		if (seconds - shown_at >= PROGRESS_SECONDS)
			show_progress(&campaign, shown_at = seconds);
	} while (!*found && !campaign.error && campaign.cases != options->cases &&
		 (options->seconds <= 0 || seconds < options->seconds));

	if (seconds > shown_at)
		show_progress(&campaign, seconds);
	if (*found)
		fprintf(stderr, "With --seed %" PRIu64 ", the last guest and the model differ.\n",
			options->seed);

	const bool reported = !*found || report_finding(&campaign, test, options->output, error);

	g_free(campaign.report);
	if (reported && campaign.error)
		g_propagate_error(error, campaign.error);
	return reported && !campaign.error;
}

bool fuzz_write_guest(const struct fuzz_options *options, const char *path, GError **error)
{
	const struct fuzz_recipe recipe = { options->spec, false, GUEST_KINDS };
	g_autofree struct fuzz_case *test = g_new(struct fuzz_case, 1);
	struct compiler compiler;
	struct vpmu_error cause;

	if (!board_for(options->spec, error))
		return false;
	if (!fuzz_generate(test, &recipe, options->seed, &cause))
		return fail_usage(error, "%s", cause.message);
	compiler_open(&compiler, test->spec, false);
	for (uint64_t i = 0; i < (options->cases ?: compiler.isa->cases_in_an_image) &&
			     compiler.steps->len <= PROGRAM_MAX_STEPS;
	     i++) {
		fuzz_generate(test, &recipe, fuzz_case_seed(options->seed, i), NULL);
		compile_case(&compiler, test, i % 2);
	}

	const bool written = write_image(&compiler, path, error);

	if (written)
		fprintf(stderr,
			"%s: %u steps, %" PRIu64 " faults, %" PRIu64 " interrupts, for %s\n", path,
			compiler.steps->len, compiler.faults, compiler.pmis, test->spec);
	compiler_close(&compiler);
	return written;
}
