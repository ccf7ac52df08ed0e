/* SPDX-License-Identifier: MIT */
#include "tools/host.h"

#include "vmm/kvm/kvm.h"

const char *const engine_wish_names[] = { "auto", "kvm", NULL };
const char *const source_wish_names[] = { "auto", "perf", "clock", NULL };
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

static enum vpmu_source_kind choose_kvm_source(enum source_wish wish, char **remark)
{
	if (wish != SOURCE_AUTO)
		return wish == SOURCE_PERF ? VPMU_SOURCE_PERF : VPMU_SOURCE_CLOCK;
	if (host_try_source(VPMU_SOURCE_PERF).events)
		return VPMU_SOURCE_PERF;
	*remark = g_strdup(
		"no hardware events on this host, so the guest's PMU counts only cycles, from CPU time; see `pmuvm probe`");
	return VPMU_SOURCE_CLOCK;
}

bool host_choose(const struct host_wishes *wishes, struct machine_config *config, char **remark,
		 GError **error)
{
	struct kvm_abilities abilities;

	config->engine = &kvm_engine;
	if (!config->pmu)
		return true;
	if (!config->board->kvm->self_test(wishes->rdpmc, &abilities, error))
		return false;
	if (abilities.rdpmc == RDPMC_AUTO)
		return fail(
			error,
			"this host's KVM gives no way to catch RDPMC with --rdpmc %s, so counts would be wrong; use a newer host kernel or another method",
			rdpmc_method_names[wishes->rdpmc]);
	config->rdpmc = abilities.rdpmc;
	config->source.kind = choose_kvm_source(wishes->source, remark);
	config->source.clock_hz = abilities.clock_hz;
	return true;
}
