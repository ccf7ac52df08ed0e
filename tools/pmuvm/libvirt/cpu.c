/* SPDX-License-Identifier: MIT */
/*
 * libvirt asks a new domain which features it has, and demands just those when it restores it. So
 * what a model is said to have must never change, even if the CPU has more.
 */
#include "tools/pmuvm/libvirt/cpu.h"

#include "tools/pmuvm/libvirt/parser.h"

#define BASE_FEATURES                                                                              \
	"apic clflush cmov cx16 cx8 de fpu fxsr hypervisor lahf_lm lm mmx msr nx pae pat pge pni " \
	"popcnt pse sep sse sse2 sse4.1 sse4.2 ssse3 syscall tsc"
#define KVM_ONLY_FEATURES "mca mce mtrr pse36"
#define KVM_FEATURES	  BASE_FEATURES " " KVM_ONLY_FEATURES
#define ABSENT_FEATURES	  "svm vmx"
/* Both engines have KVM's signature and clock, which libvirt does not count as features. */
#define UNREPORTED_FEATURES "kvm kvmclock"

#define V2_FEATURES BASE_FEATURES " arat rdrand rdtscp tsc-deadline x2apic"
#define V3_FEATURES                                                                  \
	V2_FEATURES " abm aes avx avx2 bmi1 bmi2 erms f16c fma fsgsbase movbe pcid " \
		    "pclmulqdq smap smep xsave"
#define V4_FEATURES V3_FEATURES " avx512bw avx512cd avx512dq avx512f avx512vl"

/* What the models below have and no level promises. */
#define FEATURES_BEYOND_LEVELS                                                                   \
	"3dnowprefetch adx amd-ssbd amd-stibp avx512-vpopcntdq avx512bitalg avx512vbmi "         \
	"avx512vbmi2 avx512vnni clflushopt clwb clzero cr8legacy fsrm fxsr_opt gfni hle ibpb "   \
	"ibrs intel-pt invpcid la57 misalignsse mmxext monitor mpx npt nrip-save osvw pdpe1gb "  \
	"perfctr_core pku rdpid rdseed rtm sha-ni spec-ctrl ssbd sse4a svme-addr-chk umip vaes " \
	"vme vpclmulqdq wbnoinvd xgetbv1 xsavec xsaveerptr xsaveopt xsaves"

/* A model gets the lowest level that has its vector and AES instructions. */
static const struct {
	const char *usual_model, *models, *features;
} levels[X86_LEVELS] = {
	[X86_LEVEL_V2] = { "Nehalem", "Nehalem Nehalem-IBRS", V2_FEATURES },
	[X86_LEVEL_V3] = { "Haswell-noTSX",
			   "Westmere Westmere-IBRS SandyBridge SandyBridge-IBRS IvyBridge "
			   "IvyBridge-IBRS Haswell Haswell-IBRS Haswell-noTSX Haswell-noTSX-IBRS "
			   "Broadwell Broadwell-IBRS Broadwell-noTSX Broadwell-noTSX-IBRS "
			   "Skylake-Client Skylake-Client-IBRS Skylake-Client-noTSX-IBRS EPYC "
			   "EPYC-IBPB EPYC-Rome EPYC-Milan",
			   V3_FEATURES },
	[X86_LEVEL_V4] = { "Skylake-Server",
			   "Skylake-Server Skylake-Server-IBRS Skylake-Server-noTSX-IBRS "
			   "Cascadelake-Server Cascadelake-Server-noTSX Icelake-Server "
			   "Icelake-Server-noTSX",
			   V4_FEATURES },
};

const char *cpu_models_of_level(enum x86_level level)
{
	return levels[level].models;
}

const char *cpu_model_for_level(enum x86_level level)
{
	return levels[level].usual_model;
}

char *host_model_features(bool on_kvm)
{
	return g_strdup(on_kvm ? KVM_FEATURES :
				 levels[MIN(x86_host_level(), X86_LEVEL_V3)].features);
}

const char *host_model_absent_features(bool on_kvm)
{
	return on_kvm ? ABSENT_FEATURES :
			ABSENT_FEATURES " " KVM_ONLY_FEATURES " " FEATURES_BEYOND_LEVELS;
}

/* X86_LEVELS for a model that stands for the engine's own CPU. */
static enum x86_level level_of_model(const char *model)
{
	enum x86_level level = 0;

	while (level < X86_LEVELS && !matches_any(levels[level].models, model))
		level++;
	return level;
}

static bool lists_feature(const char *features, const char *name)
{
	return matches_any(features, g_str_equal(name, "lahf-lm") ? "lahf_lm" : name);
}

struct cpu {
	bool on_kvm;
	const char *features; /* all that a domain may require */
	GString *reported;
};

/* Whether the CPU already is as a feature's setting wants it. */
static gboolean feature_holds(gpointer name, gpointer value, gpointer opaque)
{
	const struct cpu *cpu = opaque;
	const bool has = lists_feature(cpu->features, name);

	if (matches_any(UNREPORTED_FEATURES, name))
		return g_str_equal(value, "on");
	if (g_str_equal(value, "off"))
		return cpu->on_kvm ? matches_any(ABSENT_FEATURES " vmx-*", name) : !has;
	if (!g_str_equal(value, "on") || !has)
		return false;
	if (!lists_feature(cpu->reported->str, name))
		g_string_append_printf(cpu->reported, " %s", (const char *)name);
	return true;
}

static bool take_x86_model(struct parser *parser, const char *model, GHashTable *settings,
			   GError **error)
{
	struct request *request = parser->request;
	const enum x86_level level = level_of_model(model);
	const bool on_kvm = g_strcmp0(request->options.engine, "kvm") == 0;
	g_autofree char *own_features = host_model_features(on_kvm);
	g_autoptr(GString) reported = g_string_new(on_kvm ? KVM_FEATURES : BASE_FEATURES);
	struct cpu cpu = { on_kvm, own_features, reported };

	/* KVM's host-model is a Nehalem. */
	if (on_kvm && level != X86_LEVELS && level != X86_LEVEL_V2)
		return fail_usage(
			error,
			"on KVM a guest has the host's CPU, and cannot have a %s; use <cpu mode='host-passthrough'/>",
			model);
	if (!on_kvm && level != X86_LEVELS) {
		if (level > x86_host_level())
			return fail_usage(
				error,
				"this host's CPU lacks instructions of a %s; use an older model, or <cpu mode='maximum'/>",
				model);
		request->options.cpu = keep(parser, x86_level_names[level]);
		cpu.features = levels[level].features;
		g_string_assign(reported, cpu.features);
	}
	g_hash_table_foreach_remove(settings, feature_holds, &cpu);
	request->cpu_features = keep(parser, reported->str);
	return true;
}

bool take_cpu(struct parser *parser, GHashTable *settings, GError **error)
{
	const struct target *target = parser->request->target;
	const char *model = settings_take(settings, "model") ?: "";
	const bool is_x86 = target_is_x86(target);
	g_autofree char *models = g_strjoinv(", ", (char **)target->cpus);

	if (!g_strv_contains(target->cpus, model) &&
	    (!is_x86 || level_of_model(model) == X86_LEVELS))
		return fail_usage(error, "the CPU model '%s' is not supported; use one of: %s",
				  model, models);
	parser->pmu_off = g_strcmp0(settings_take(settings, "pmu"), "off") == 0;
	if (is_x86 && !take_x86_model(parser, model, settings, error))
		return false;
	if (!matches_any("host max", model)) {
		g_autofree char *what =
			g_strdup_printf("the CPU model (the guest gets %s)",
					parser->request->options.cpu ?: "the engine's CPU");

		leave_out(parser, what);
	}
	return true;
}
