/* SPDX-License-Identifier: MIT */
/* Reads and writes "MODEL[,key=value...]". */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "vpmu/fail.h"
#include "vpmu/model.h"
#include "vpmu/source/source.h"

#define GENERIC_CPU "generic"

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

/* By bit of VPMU_BRANCHES_. The first has no name: `lbr=` stands for it. */
static const char *const branch_feature_names[] = {
	"", "privilege-filter", "kind-filter", "call-stack", "mispredict", "timed", "type",
};

static struct text branch_feature_list(uint64_t features)
{
	struct text list = { "" };

	features &= ~VPMU_BRANCHES_RECORDS;
	if (!features)
		append(&list, "", "none");
	while (features)
		append(&list, "+", branch_feature_names[vpmu_take_bit(&features)]);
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

static bool set_cpu(struct vpmu *pmu, const char *name, struct vpmu_error *error)
{
	const struct vpmu_model *model = pmu->model;
	struct text known = { GENERIC_CPU };

	pmu->shape.cpu = NULL;
	if (!strcasecmp(name, GENERIC_CPU))
		return true;
	for (size_t i = 0; i < model->cpu_count; i++) {
		if (!strcasecmp(model->cpus[i].name, name))
			pmu->shape.cpu = &model->cpus[i];
		append(&known, ", ", model->cpus[i].name);
	}
	if (!pmu->shape.cpu)
		return vpmu_fail(error, EINVAL, "%s has no cpu '%.40s'; use one of: %s",
				 model->name, name, known.chars);
	return pmu->bank.source->config.kind == VPMU_SOURCE_EXACT ||
	       vpmu_fail(error, ENOTSUP,
			 "cpu=%s needs exact counts; use cpu=" GENERIC_CPU ", or the soft engine",
			 pmu->shape.cpu->name);
}

static bool is_cpu_key(const struct vpmu_model *model, const char *key)
{
	return model->cpu_count && !strcasecmp(key, "cpu");
}

/* It comes before the other keys, whose defaults and limits depend on it. */
static bool find_cpu(struct vpmu *pmu, struct text spec, struct vpmu_error *error)
{
	for (char *rest = spec.chars; rest;) {
		char *value = strsep(&rest, ",");

		if (is_cpu_key(pmu->model, strsep(&value, "=")) && value &&
		    !set_cpu(pmu, value, error))
			return false;
	}
	return true;
}

static uint64_t events_with_codes(const struct vpmu_model *model, const struct vpmu_shape *shape)
{
	return model->events() | (shape->cpu ? shape->cpu->events(shape->cpu) : 0);
}

static uint64_t available_events(const struct vpmu *pmu)
{
	return events_with_codes(pmu->model, &pmu->shape) & pmu->bank.source->events;
}

static bool has_lbr_keys(const struct vpmu_model *model)
{
	return model->branches_wanted;
}

static uint64_t available_branch_features(const struct vpmu *pmu)
{
	return has_lbr_keys(pmu->model) ? pmu->bank.source->config.branch_features : 0;
}

/*
 * An exact source has whatever its caller reports. If it was opened with no word on branches, a
 * specification that spells out its LBR, as vpmu_spec()'s does, says what that is.
 */
static bool takes_any_lbr(const struct vpmu *pmu, const char *spec)
{
	const struct vpmu_source_config *config = &pmu->bank.source->config;

	return config->kind == VPMU_SOURCE_EXACT && !config->branch_features &&
	       strcasestr(spec, ",lbr=") && strcasestr(spec, ",lbr-features=");
}

static void set_defaults(struct vpmu *pmu)
{
	const struct vpmu_model *model = pmu->model;
	const struct vpmu_source *source = pmu->bank.source;
	const uint32_t host_counters =
		model->has_fixed_counters ? source->counters_beside_fixed : source->counters;

	pmu->shape.version = model->versions[model->version_count - 1].number;
	pmu->shape.events = available_events(pmu);
	pmu->shape.counters = model->max_counters;
	if (host_counters && host_counters < model->max_counters)
		pmu->shape.counters = (uint32_t)vpmu_max(host_counters, model->min_counters);
	pmu->shape.branch_features = available_branch_features(pmu);
	pmu->shape.branch_depth = pmu->shape.branch_features ? VPMU_RING_SLOTS : 0;
	pmu->raw_events = true;
	pmu->state_words = model->state_words;
	pmu->range_count = model->range_count - (pmu->shape.cpu ? 0 : model->cpu_range_count);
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

static bool is_decimal(const char *text)
{
	return *text && !text[strspn(text, "0123456789")];
}

static bool set_counters(struct vpmu *pmu, const char *value, struct vpmu_error *error)
{
	const struct vpmu_model *model = pmu->model;
	unsigned long counters = strtoul(value, NULL, 10);

	if (!is_decimal(value) || counters < model->min_counters || counters > model->max_counters)
		return vpmu_fail(error, EINVAL, "%s cannot have '%.40s' counters; use %u to %u",
				 model->name, value, model->min_counters, model->max_counters);
	pmu->shape.counters = (uint32_t)counters;
	return true;
}

static bool set_event_mask(struct vpmu *pmu, const char *value, struct vpmu_error *error)
{
	char *end;

	pmu->shape.events = strtoull(value, &end, 16);
	if (*end || pmu->shape.events & ~available_events(pmu))
		return vpmu_fail(error, EINVAL, "the events '%.24s' are not all on offer; use %s",
				 value, event_list(available_events(pmu)).chars);
	return true;
}

static bool set_events(struct vpmu *pmu, char *value, struct vpmu_error *error)
{
	uint64_t available = available_events(pmu);

	pmu->shape.events = 0;
	pmu->raw_events = false;
	if (!strcasecmp(value, "none"))
		return true;
	if (!strncasecmp(value, "0x", 2))
		return set_event_mask(pmu, value, error);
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

static bool set_branch_depth(struct vpmu *pmu, const char *value, uint64_t available,
			     struct vpmu_error *error)
{
	unsigned long depth = strtoul(value, NULL, 10);

	pmu->shape.branch_depth = 0;
	if (!strcasecmp(value, "off"))
		return true;
	if (!is_decimal(value) || !vpmu_ring_depth_is_valid(depth, VPMU_RING_SLOTS))
		return vpmu_fail(error, EINVAL, "lbr cannot be '%.40s'; use off, 8, 16, 24 or 32",
				 value);
	if (!available)
		return vpmu_fail(error, ENOTSUP,
				 "nothing reports this guest's branches, so it cannot have branch "
				 "records; use lbr=off, or an engine that reports them");
	pmu->shape.branch_depth = (uint32_t)depth;
	return true;
}

static uint64_t branch_feature_by_name(const char *name)
{
	for (unsigned int bit = 1; bit < VPMU_ARRAY_SIZE(branch_feature_names); bit++)
		if (!strcasecmp(branch_feature_names[bit], name))
			return VPMU_BIT(bit);
	return 0;
}

static bool set_branch_features(struct vpmu *pmu, char *value, uint64_t available,
				struct vpmu_error *error)
{
	pmu->shape.branch_features = available & VPMU_BRANCHES_RECORDS;
	if (!strcasecmp(value, "none"))
		return true;
	while (value) {
		const char *name = strsep(&value, "+");
		uint64_t feature = branch_feature_by_name(name);

		if (!(feature & available))
			return vpmu_fail(error, EINVAL,
					 "LBR feature '%.24s' is not on offer; use %s", name,
					 branch_feature_list(available).chars);
		pmu->shape.branch_features |= feature;
	}
	return true;
}

static bool set_key(struct vpmu *pmu, const char *key, char *value, uint64_t branch_features,
		    struct vpmu_error *error)
{
	if (!value)
		return vpmu_fail(error, EINVAL, "PMU option '%.40s' has no value; write key=value",
				 key);
	if (is_cpu_key(pmu->model, key))
		return true;
	if (!strcasecmp(key, "version"))
		return set_version(pmu, value, error);
	if (!strcasecmp(key, "counters"))
		return set_counters(pmu, value, error);
	if (!strcasecmp(key, "events"))
		return set_events(pmu, value, error);
	if (!strcasecmp(key, "lbr") && has_lbr_keys(pmu->model))
		return set_branch_depth(pmu, value, branch_features, error);
	if (!strcasecmp(key, "lbr-features") && has_lbr_keys(pmu->model))
		return set_branch_features(pmu, value, branch_features, error);
	return vpmu_fail(error, EINVAL,
			 "%s has no key '%.40s'; use %sversion, counters%s or events",
			 pmu->model->name, key, pmu->model->cpu_count ? "cpu, " : "",
			 has_lbr_keys(pmu->model) ? ", lbr, lbr-features" : "");
}

static struct text lbr_keys(const struct vpmu_model *model, const struct vpmu_shape *shape)
{
	struct text keys = { "" };

	if (shape->branch_depth)
		(void)snprintf(keys.chars, sizeof(keys.chars), ",lbr=%u,lbr-features=%.100s",
			       shape->branch_depth,
			       branch_feature_list(shape->branch_features).chars);
	else if (has_lbr_keys(model))
		append(&keys, "", ",lbr=off");
	return keys;
}

static const char *version_name(const struct vpmu_model *model, uint32_t number)
{
	for (size_t i = 0; i < model->version_count; i++)
		if (model->versions[i].number == number)
			return model->versions[i].name;
	return NULL;
}

bool vpmu_write_spec(const struct vpmu_model *model, const struct vpmu_shape *shape, char *spec,
		     size_t size)
{
	const char *version = version_name(model, shape->version);

	if (!version || shape->events & ~events_with_codes(model, shape) ||
	    shape->branch_features & ~VPMU_BRANCHES_ALL)
		return false;

	const size_t used =
		(size_t)snprintf(spec, size, "%s%s%s,version=%s,counters=%u%s,events=", model->name,
				 shape->cpu ? ",cpu=" : "", shape->cpu ? shape->cpu->name : "",
				 version, shape->counters, lbr_keys(model, shape).chars);

	if (used >= size)
		return false;

	const size_t room = size - used;

	return (size_t)snprintf(spec + used, room, "%s", event_list(shape->events).chars) < room ||
	       (size_t)snprintf(spec + used, room, "0x%" PRIx64, shape->events) < room;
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

	const struct text whole = copy;

	if (!set_model(pmu, strsep(&rest, ","), error) || !find_cpu(pmu, whole, error))
		return false;
	set_defaults(pmu);

	const uint64_t branch_features =
		takes_any_lbr(pmu, spec) ? VPMU_BRANCHES_ALL : available_branch_features(pmu);

	while (rest) {
		char *value = strsep(&rest, ",");
		const char *key = strsep(&value, "=");

		if (!set_key(pmu, key, value, branch_features, error))
			return false;
		counters_chosen |= !strcasecmp(key, "counters");
	}
	if (!pmu->shape.branch_depth)
		pmu->shape.branch_features = 0;
	if (!pmu->model->init(pmu, counters_chosen, error))
		return false;
	return vpmu_write_spec(pmu->model, &pmu->shape, pmu->spec, sizeof(pmu->spec));
}
