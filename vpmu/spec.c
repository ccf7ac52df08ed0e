/* SPDX-License-Identifier: MIT */
/* Reads and writes "MODEL[,key=value...]". */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "vpmu/error.h"
#include "vpmu/model.h"
#include "vpmu/source.h"

/* Text that is built up piece by piece, and cut short if it does not fit. */
struct text {
	char chars[VPMU_MAX_SPEC];
};

static void append(struct text *text, const char *separator, const char *word)
{
	size_t used = strlen(text->chars);

	(void)snprintf(text->chars + used, sizeof(text->chars) - used, "%s%s",
		       used ? separator : "", word);
}

static struct text event_list(uint64_t events)
{
	struct text list = { "" };

	if (!events)
		append(&list, "", "none");
	while (events)
		append(&list, "+", vpmu_event_name(vpmu_take_bit(&events)));
	return list;
}

const char *vpmu_model_name(size_t index)
{
	for (size_t i = 0; vpmu_models[i]; i++)
		if (i == index)
			return vpmu_models[i]->name;
	return NULL;
}

static bool set_model(struct vpmu *pmu, const char *name, struct vpmu_error *error)
{
	struct text known = { "" };

	for (size_t i = 0; vpmu_models[i]; i++) {
		if (!strcasecmp(vpmu_models[i]->name, name)) {
			pmu->model = vpmu_models[i];
			return true;
		}
		append(&known, ", ", vpmu_models[i]->name);
	}
	return vpmu_fail(error, EINVAL, "unknown PMU model '%.40s'; use one of: %s", name,
			 known.chars);
}

static uint64_t available_events(const struct vpmu *pmu)
{
	return pmu->model->events() & pmu->bank.source->events;
}

static void set_defaults(struct vpmu *pmu)
{
	const struct vpmu_model *model = pmu->model;
	uint32_t host_counters = pmu->bank.source->counters;

	pmu->shape.version = model->versions[model->version_count - 1].number;
	pmu->shape.events = available_events(pmu);
	pmu->shape.counters = model->max_counters;
	if (host_counters && host_counters < model->max_counters)
		pmu->shape.counters = (uint32_t)vpmu_max(host_counters, model->min_counters);
	pmu->raw_events = true;
}

static bool set_version(struct vpmu *pmu, const char *value, struct vpmu_error *error)
{
	const struct vpmu_model *model = pmu->model;
	struct text known = { "" };

	for (size_t i = 0; i < model->version_count; i++) {
		if (!strcasecmp(model->versions[i].name, value)) {
			pmu->shape.version = model->versions[i].number;
			return true;
		}
		append(&known, ", ", model->versions[i].name);
	}
	return vpmu_fail(error, EINVAL, "%s has no version '%.40s'; use one of: %s", model->name,
			 value, known.chars);
}

static bool set_counters(struct vpmu *pmu, const char *value, struct vpmu_error *error)
{
	const struct vpmu_model *model = pmu->model;
	unsigned long counters = strtoul(value, NULL, 10);

	if (!*value || value[strspn(value, "0123456789")] || counters < model->min_counters ||
	    counters > model->max_counters)
		return vpmu_fail(error, EINVAL, "%s cannot have '%.40s' counters; use %u to %u",
				 model->name, value, model->min_counters, model->max_counters);
	pmu->shape.counters = (uint32_t)counters;
	return true;
}

static bool set_events(struct vpmu *pmu, char *value, struct vpmu_error *error)
{
	uint64_t available = available_events(pmu);

	pmu->shape.events = 0;
	pmu->raw_events = false;
	if (!strcasecmp(value, "none"))
		return true;
	while (value) {
		const char *name = strsep(&value, "+");
		uint64_t event = VPMU_EVENT_BIT(vpmu_event_by_name(name, strlen(name)));

		if (!(event & available))
			return vpmu_fail(error, EINVAL, "event '%.24s' is not on offer; use %s",
					 name, event_list(available).chars);
		pmu->shape.events |= event;
	}
	return true;
}

static bool set_key(struct vpmu *pmu, const char *key, char *value, struct vpmu_error *error)
{
	if (!value)
		return vpmu_fail(error, EINVAL, "PMU option '%.40s' has no value; write key=value",
				 key);
	if (!strcasecmp(key, "version"))
		return set_version(pmu, value, error);
	if (!strcasecmp(key, "counters"))
		return set_counters(pmu, value, error);
	if (!strcasecmp(key, "events"))
		return set_events(pmu, value, error);
	if (!strcasecmp(key, "lbr") && pmu->model->has_lbr_key)
		return !strcasecmp(value, "off") ||
		       vpmu_fail(error, ENOTSUP, "branch records are not available; use lbr=off");
	return vpmu_fail(error, EINVAL, "%s has no key '%.40s'; use version, counters%s or events",
			 pmu->model->name, key, pmu->model->has_lbr_key ? ", lbr" : "");
}

static void write_spec(struct vpmu *pmu)
{
	const struct vpmu_model *model = pmu->model;
	const struct vpmu_version *version = model->versions;

	while (version->number != pmu->shape.version)
		version++;
	(void)snprintf(pmu->spec, sizeof(pmu->spec), "%s,version=%s,counters=%u%s,events=%.400s",
		       model->name, version->name, pmu->shape.counters,
		       model->has_lbr_key ? ",lbr=off" : "", event_list(pmu->shape.events).chars);
}

bool vpmu_apply_spec(struct vpmu *pmu, const char *spec, struct vpmu_error *error)
{
	struct text copy = { "" };
	char *rest = copy.chars;
	bool counters_chosen = false;

	if (strlen(spec) >= sizeof(copy.chars))
		return vpmu_fail(error, E2BIG, "a PMU specification has at most %d characters",
				 VPMU_MAX_SPEC - 1);
	append(&copy, "", spec);
	if (!set_model(pmu, strsep(&rest, ","), error))
		return false;
	set_defaults(pmu);
	while (rest) {
		char *value = strsep(&rest, ",");
		const char *key = strsep(&value, "=");

		if (!set_key(pmu, key, value, error))
			return false;
		counters_chosen |= !strcasecmp(key, "counters");
	}
	if (!pmu->model->init(pmu, counters_chosen, error))
		return false;
	write_spec(pmu);
	return true;
}
