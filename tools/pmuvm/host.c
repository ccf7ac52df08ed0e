/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/host.h"

#include <string.h>

#include "arch/x86/board.h"
#include "arch/x86/cpuid.h"
#include "arch/x86/options.h"
#include "tools/pmuvm/selftest_cache.h"
#include "vmm/soft/engine.h"

#define DEFAULT_LEVEL X86_LEVEL_V3

#define REAL_AMD   "amd,cpu=milan"
#define REAL_INTEL "intel,cpu=sapphirerapids"
/* It lacks the architectural LBR, but is the newest that Debian 12's perf, rr and PAPI all know. */
#define INTEL_FOR_HOST_TOOLS "intel,cpu=icelake"

const char *const engine_choice_names[] = { "auto", "kvm", "soft", NULL };
const char *const source_choice_names[] = { "auto", "perf", "clock", "exact", NULL };
const char *const rdpmc_method_names[] = { "auto", "patch", "breakpoint", NULL };

struct source_report host_try_source(enum vpmu_source_kind kind)
{
	const struct vpmu_source_config config = { .size = sizeof(config), .kind = kind };
	struct vpmu_error cause;
	struct vpmu_source *source = vpmu_source_open(&config, &cause);
	struct source_report report = { .events = source ? vpmu_source_events(source) : 0 };

	g_strlcpy(report.text, source ? vpmu_source_describe(source) : cause.message,
		  sizeof(report.text));
	if (source)
		vpmu_source_close(source);
	return report;
}

const char *host_pmu_model(GError **error)
{
	char vendor[X86_VENDOR_SIZE];

	x86_host_vendor(vendor);

	const char *model = x86_pmu_model_of_vendor(vendor);

	if (!model)
		(void)fail(
			error,
			"no PMU model is like this host's CPU (%s); use --pmu intel or --pmu amd",
			*vendor ? vendor : "not an x86");
	return model;
}

static bool check_soft_engine(const struct board *board, GError **error)
{
	if (board == &x86_board)
		return (board->soft && x86_host_level() != X86_LEVELS) ||
		       fail(error,
			    "the soft engine runs x86_64 guests only on an x86-64 host with SSE4.2 and POPCNT; use such a host");
	return board->soft ||
	       fail(error,
		    "this pmuvm was built without Unicorn, which %s guests need; run tools/quickstart build --with-unicorn",
		    board->name);
}

/* A model's bare name means a real CPU here. With keys it means what it does in the library. */
static void choose_real_cpu(const struct host_options *requested, struct machine_config *config)
{
	const char *intel = requested->runs_host_tools ? INTEL_FOR_HOST_TOOLS : REAL_INTEL;
	const char *const real_cpus[][2] = { { "intel", intel }, { "amd", REAL_AMD } };

	for (size_t i = 0; config->pmu && i < G_N_ELEMENTS(real_cpus); i++)
		if (g_ascii_strcasecmp(config->pmu, real_cpus[i][0]) == 0) {
			config->pmu = real_cpus[i][1];
			config->replaceable_pmu = config->replaceable_pmu ?: real_cpus[i][0];
		}
}

bool host_use_soft_engine(struct machine_config *config, GError **error)
{
	if (!check_soft_engine(config->board, error))
		return false;
	if (config->board == &x86_board)
		x86_edit_options(config)->level = (uint8_t)MIN(DEFAULT_LEVEL, x86_host_level());
	config->engine = &soft_engine;
	config->source.kind = VPMU_SOURCE_EXACT;
	if (!config->timing_was_chosen)
		config->models_timing = soft_engine_can_model_timing(config->board);
	config->source.events = soft_engine_events(config);
	config->source.branch_features = VPMU_BRANCHES_ALL;
	return true;
}

G_GNUC_PRINTF(2, 3) static void add_remark(char **remark, const char *format, ...)
{
	g_autofree char *earlier = *remark;
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	*remark = earlier ? g_strconcat(earlier, "; also, ", text, NULL) : g_strdup(text);
}

static bool use_soft_engine(const struct host_options *requested, struct machine_config *config,
			    char **remark, GError **error)
{
	if (!host_use_soft_engine(config, error))
		return false;
	if (config->board != &x86_board)
		return true;

	const enum x86_level highest = x86_host_level();

	choose_real_cpu(requested, config);
	if (!requested->has_level) {
		if (highest < DEFAULT_LEVEL)
			add_remark(remark, "the guest's CPU is %s, since this host's has no more",
				   x86_level_names[highest]);
		return true;
	}
	if (requested->level > highest)
		return requested->restoring ?
			       fail(error,
				    "the snapshot's CPU is %s, and this host's is only %s; restore it on a host like the one that saved it",
				    x86_level_names[requested->level], x86_level_names[highest]) :
			       fail(error,
				    "this host's CPU lacks instructions of %s; use --cpu %s, or another host",
				    x86_level_names[requested->level], x86_level_names[highest]);
	x86_edit_options(config)->level = (uint8_t)requested->level;
	x86_edit_options(config)->level_was_chosen = true;
	return true;
}

static enum vpmu_source_kind choose_kvm_source(enum source_choice choice, char **remark)
{
	if (choice != SOURCE_AUTO)
		return choice == SOURCE_PERF ? VPMU_SOURCE_PERF : VPMU_SOURCE_CLOCK;

	const struct source_report perf = host_try_source(VPMU_SOURCE_PERF);

	if (perf.events)
		return VPMU_SOURCE_PERF;
	add_remark(
		remark,
		"on KVM only cycles are counted, from CPU time, because the perf source failed: %s",
		perf.text);
	return VPMU_SOURCE_CLOCK;
}

/* Whether the PMU can be made from a source with these VPMU_BRANCHES_ bits, and which it takes. */
static bool try_branch_features(const char *spec, uint64_t offered, uint64_t *taken)
{
	const struct vpmu_source_config config = { .size = sizeof(config),
						   .branch_features = offered };
	struct vpmu_source *source = vpmu_source_open(&config, NULL);
	struct vpmu *pmu = source ? vpmu_create(spec, source, NULL) : NULL;
	const bool made = pmu;

	*taken = made ? vpmu_branches_features(pmu) : 0;
	g_clear_pointer(&pmu, vpmu_destroy);
	g_clear_pointer(&source, vpmu_source_close);
	return made;
}

/* A PMU that has an LBR only by default does without it on a host that fails the self-test. */
static bool choose_kvm_branches(struct machine_config *config, char **remark, GError **error)
{
	g_autoptr(GError) why_not = NULL;
	uint64_t taken;

	config->source.branch_features = KVM_BRANCH_FEATURES;
	if (!try_branch_features(config->pmu, KVM_BRANCH_FEATURES, &taken) || !taken ||
	    selftest_branches(config->board->kvm, &why_not))
		return true;
	config->source.branch_features = 0;
	if (!try_branch_features(config->pmu, 0, &taken) || taken)
		return fail(error, "%s, so there is no LBR on it; use lbr=off or --engine soft",
			    why_not->message);
	add_remark(remark, "the guest has no LBR: %s", why_not->message);
	return true;
}

static void remark_on_vendor(const char *spec, char **remark)
{
	g_autofree char *model = g_ascii_strdown(spec, (gssize)strcspn(spec, ","));
	const char *hosts = host_pmu_model(NULL);

	if (hosts && strcmp(g_strstrip(model), hosts) != 0)
		add_remark(
			remark,
			"with --pmu %s the guest sees another vendor's CPU than the host's, and picks its speculative-execution mitigations for the wrong one; --pmu host gives it the host's vendor",
			model);
}

/* Fails unless KVM can run this guest with its PMU, and at native speed if that is asked for. */
static bool use_kvm(const struct host_options *requested, bool only_if_fast,
		    struct machine_config *config, char **remark, GError **error)
{
	struct kvm_abilities abilities = { .rdpmc = RDPMC_AUTO };
	const bool needs_self_test = only_if_fast || config->pmu || config->profiled;

	if (!config->board->kvm)
		return fail(error,
			    "KVM cannot trap the PMU of %s guests on this host; use --engine soft",
			    config->board->name);
	if (needs_self_test &&
	    !selftest_kvm(config->board->kvm, requested->rdpmc, &abilities, error))
		return false;
	if (only_if_fast && !abilities.runs_linux)
		return fail(error, "this host's KVM emulates guest kernels, too slowly for Linux");
	if (config->pmu && abilities.rdpmc == RDPMC_AUTO)
		return fail(
			error,
			"this host's KVM gives no way to catch RDPMC with --rdpmc %s, so counts would be wrong; use --engine soft, or " X86_KVM_OLDEST_HOST,
			rdpmc_method_names[requested->rdpmc]);
	config->engine = &kvm_engine;
	config->replaceable_pmu = NULL;
	config->repeatable = false;
	x86_edit_options(config)->rdpmc = abilities.rdpmc;
	config->source.clock_hz = abilities.clock_hz;
	if (config->pmu || config->profiled)
		config->source.kind = choose_kvm_source(requested->source, remark);
	if (config->pmu && !requested->restoring)
		remark_on_vendor(config->pmu, remark);
	return !config->pmu || choose_kvm_branches(config, remark, error);
}

bool host_choose(const struct host_options *requested, struct machine_config *config, char **remark,
		 GError **error)
{
	const bool wants_kvm = requested->engine == ENGINE_KVM ||
			       requested->source == SOURCE_PERF ||
			       requested->source == SOURCE_CLOCK;
	const bool wants_soft =
		requested->engine == ENGINE_SOFT || requested->source == SOURCE_EXACT;
	g_autoptr(GError) why_not_kvm = NULL;

	if (wants_kvm && wants_soft)
		return fail_usage(
			error,
			"--engine %s cannot count from --source %s; exact goes with soft, and perf and clock with kvm",
			engine_choice_names[requested->engine],
			source_choice_names[requested->source]);
	if (wants_soft || (!wants_kvm && !config->board->kvm))
		return use_soft_engine(requested, config, remark, error);
	if (wants_kvm || !config->board->soft)
		return use_kvm(requested, false, config, remark, error);

	struct machine_config on_kvm = *config;

	if (use_kvm(requested, true, &on_kvm, remark, &why_not_kvm)) {
		*config = on_kvm;
		return true;
	}
	g_clear_pointer(remark, g_free);
	if (!requested->expects_soft)
		add_remark(remark, "using the soft engine: %s", why_not_kvm->message);
	return use_soft_engine(requested, config, remark, error);
}
