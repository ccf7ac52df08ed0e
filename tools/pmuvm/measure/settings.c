/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/measure/settings.h"

#include <stdlib.h>
#include <string.h>

#include "arch/x86/options.h"
#include "vmm/soft/measurement.h"
#include "vmm/soft/timing/parameters.h"

/* The version stands for the rest of the model. */
static const struct {
	const char *name;
	int value;
} model_parameters[] = {
	{ "version", TIMING_MODEL_VERSION },
	{ "issue_width", ISSUE_WIDTH },
	{ "window_uops", WINDOW_UOPS },
	{ "mispredict_penalty", MISPREDICT_PENALTY },
	{ "l1_sets", L1_SETS },
	{ "l1_ways", L1_WAYS },
	{ "l1_latency", L1_LATENCY },
	{ "l2_sets", L2_SETS },
	{ "l2_ways", L2_WAYS },
	{ "l2_latency", L2_LATENCY },
	{ "l3_sets", L3_SETS },
	{ "l3_ways", L3_WAYS },
	{ "l3_latency", L3_LATENCY },
	{ "dram_latency", DRAM_LATENCY },
	{ "tlb_sets", TLB_SETS },
	{ "tlb_ways", TLB_WAYS },
	{ "stlb_sets", STLB_SETS },
	{ "stlb_ways", STLB_WAYS },
};

/* Each is named for the option that sets it. */
static const char *const options[] = { "cpu", "cpus", "pmu", "timing", "region" };

static json_t *describe_model(void)
{
	json_t *model = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(model_parameters); i++)
		json_object_set_new(model, model_parameters[i].name,
				    json_integer(model_parameters[i].value));
	return model;
}

json_t *settings_describe(const struct machine_config *config, const char *region, uint64_t events)
{
	/* The PMU's model is the CPU's vendor too, by which libraries choose their code. */
	const char *spec = config->pmu ?: "off";
	g_autofree char *pmu = g_ascii_strdown(spec, (gssize)strcspn(spec, ","));

	return json_pack("{ss si ss ss ss? so?}", "cpu",
			 x86_level_names[x86_options(config)->level], "cpus", (int)config->cpus,
			 "pmu", g_strstrip(pmu), "timing", config->models_timing ? "model" : "flat",
			 "region", region, "model",
			 events & measurement_modelled_events() ? describe_model() : NULL);
}

/* As JSON, so that a file's text cannot drive the terminal. */
static char *show(const json_t *value)
{
	return value && !json_is_null(value) ? json_dumps(value, JSON_ENCODE_ANY) : strdup("none");
}

static bool models_match(const json_t *old, const char *old_name, const json_t *new,
			 const char *new_name, GError **error)
{
	/* Exact counts do not depend on the model. */
	if (!json_is_object(old) || !json_is_object(new) || json_equal(old, new))
		return true;
	for (size_t i = 0; i < G_N_ELEMENTS(model_parameters); i++) {
		const char *name = model_parameters[i].name;
		g_autofree char *was = show(json_object_get(old, name));
		g_autofree char *is = show(json_object_get(new, name));

		if (strcmp(was, is) != 0)
			return fail(
				error,
				"the timing model's %s is %s in %s and %s in %s; measure both with one pmuvm, or count only exact events, such as -e instructions",
				name, was, old_name, is, new_name);
	}
	return fail(error, "%s and %s have different timing models; measure both with one pmuvm",
		    old_name, new_name);
}

bool settings_match(const json_t *old, const char *old_name, const json_t *new,
		    const char *new_name, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
		g_autofree char *was = show(json_object_get(old, options[i]));
		g_autofree char *is = show(json_object_get(new, options[i]));

		if (strcmp(was, is) != 0)
			return fail(
				error,
				"--%s is %s in %s and %s in %s, so their counts cannot be compared; measure both with the same",
				options[i], was, old_name, is, new_name);
	}
	return models_match(json_object_get(old, "model"), old_name, json_object_get(new, "model"),
			    new_name, error);
}
