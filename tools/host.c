/* SPDX-License-Identifier: MIT */
#include "tools/host.h"

#include "config.h"
#include "tools/verdicts.h"
#include "vmm/soft/engine.h"

const char *const engine_wish_names[] = { "auto", "kvm", "soft", NULL };
const char *const source_wish_names[] = { "auto", "perf", "clock", "exact", NULL };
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

bool host_use_soft_engine(struct machine_config *config, GError **error)
{
#ifdef HAVE_UNICORN
	config->engine = &soft_engine;
	config->source.kind = VPMU_SOURCE_EXACT;
	config->source.events = soft_engine_events(config->board);
	config->source.branch_features = VPMU_BRANCHES_ALL;
	return true;
#else
	return fail(
		error,
		"this pmuvm was built without Unicorn, so it has no soft engine; build it with tools/quickstart");
#endif
}

static enum vpmu_source_kind choose_kvm_source(enum source_wish wish, char **remark)
{
	if (wish != SOURCE_AUTO)
		return wish == SOURCE_PERF ? VPMU_SOURCE_PERF : VPMU_SOURCE_CLOCK;
	if (host_try_source(VPMU_SOURCE_PERF).events)
		return VPMU_SOURCE_PERF;
	*remark = g_strdup(
		"no hardware events on this host, so on KVM only cycles are counted, from CPU time; see `pmuvm probe`");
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
	    verdict_on_branches(config->board->kvm, &why_not))
		return true;
	config->source.branch_features = 0;
	if (!try_branch_features(config->pmu, 0, &taken))
		return fail(error, "%s, so there is no LBR on it; use lbr=off or --engine soft",
			    why_not->message);
	*remark = g_strdup_printf("the guest has no LBR: %s", why_not->message);
	return true;
}

static bool choose_kvm_pmu(enum source_wish wish, struct machine_config *config, char **remark,
			   GError **error)
{
	g_autofree char *on_branches = NULL;
	g_autofree char *on_source = NULL;

	if (!choose_kvm_branches(config, &on_branches, error))
		return false;
	config->source.kind = choose_kvm_source(wish, &on_source);
	*remark = on_source && on_branches ? g_strconcat(on_source, "; also, ", on_branches, NULL) :
					     g_strdup(on_source ?: on_branches);
	return true;
}

/* Fails unless KVM can run this guest with its PMU, and at native speed if that is asked for. */
static bool use_kvm(const struct host_wishes *wishes, bool only_if_fast,
		    struct machine_config *config, char **remark, GError **error)
{
	struct kvm_abilities abilities = { .rdpmc = RDPMC_AUTO };
	const bool needs_verdict = only_if_fast || config->pmu || config->profiled;

	if (!config->board->kvm)
		return fail(error,
			    "KVM cannot trap the PMU of %s guests on this host; use --engine soft",
			    config->board->name);
	if (needs_verdict && !verdict_on_kvm(config->board->kvm, wishes->rdpmc, &abilities, error))
		return false;
	if (only_if_fast && !abilities.runs_linux)
		return fail(error, "this host's KVM emulates guest kernels, too slowly for Linux");
	if (config->pmu && abilities.rdpmc == RDPMC_AUTO)
		return fail(
			error,
			"this host's KVM gives no way to catch RDPMC with --rdpmc %s, so counts would be wrong; use a newer host kernel or --engine soft",
			rdpmc_method_names[wishes->rdpmc]);
	config->engine = &kvm_engine;
	config->rdpmc = abilities.rdpmc;
	config->source.clock_hz = abilities.clock_hz;
	if (config->profiled && !config->pmu)
		config->source.kind = choose_kvm_source(wishes->source, remark);
	return !config->pmu || choose_kvm_pmu(wishes->source, config, remark, error);
}

bool host_choose(const struct host_wishes *wishes, struct machine_config *config, char **remark,
		 GError **error)
{
	const bool wants_kvm = wishes->engine == ENGINE_KVM || wishes->source == SOURCE_PERF ||
			       wishes->source == SOURCE_CLOCK;
	const bool wants_soft = wishes->engine == ENGINE_SOFT || wishes->source == SOURCE_EXACT;
	g_autoptr(GError) why_not_kvm = NULL;

	if (wants_kvm && wants_soft)
		return fail_usage(
			error,
			"--engine %s cannot count from --source %s; exact goes with soft, and perf and clock with kvm",
			engine_wish_names[wishes->engine], source_wish_names[wishes->source]);
	if (wants_soft || (!wants_kvm && !config->board->kvm))
		return host_use_soft_engine(config, error);
	if (wants_kvm || !config->board->soft)
		return use_kvm(wishes, false, config, remark, error);
	if (use_kvm(wishes, true, config, remark, &why_not_kvm))
		return true;
	*remark = g_strconcat("using the soft engine: ", why_not_kvm->message, NULL);
	return host_use_soft_engine(config, error);
}
