/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/fuzz/target/report.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>

#include "tools/pmuvm/fuzz/target/describe.h"
#include "vmm/files.h"

#define MAX_STEPS_SHOWN 40

void finding_free(gpointer opaque)
{
	struct finding *finding = opaque;

	g_clear_pointer(&finding->steps, g_array_unref);
	g_free(finding->end);
	g_free(finding->kernel);
	g_free(finding);
}

static const struct finding *finding_at(const struct report *report, unsigned int index)
{
	return report->findings->pdata[index];
}

unsigned int report_count(const struct report *report, enum finding_status status)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < report->findings->len; i++)
		count += finding_at(report, i)->status == status;
	return count;
}

static bool was_seen(const struct report *report, const char *id)
{
	for (unsigned int i = 0; i < report->findings->len; i++)
		if (!g_ascii_strcasecmp(finding_at(report, i)->difference.id, id))
			return true;
	return false;
}

/* A finding's parts */

static char *step_text(const struct report *report, const struct finding *finding,
		       unsigned int index)
{
	return describe_step(report->runner->pmu.model, step_at(finding->steps, index),
			     steps_cpus(finding->steps) > 1);
}

static char *expected_text(const struct report *report, const struct finding *finding)
{
	return describe_expected(report->runner->pmu.model,
				 step_at(finding->steps, finding->steps->len - 1),
				 &finding->difference);
}

static char *result_text(const struct report *report, const struct finding *finding)
{
	if (finding->end)
		return g_strdup(finding->end);
	return describe_result(report->runner->pmu.model,
			       step_at(finding->steps, finding->steps->len - 1),
			       &finding->difference);
}

/* Text */

static char *finding_text(const struct report *report, const struct finding *finding,
			  const char *margin)
{
	const unsigned int length = finding->steps->len;
	const unsigned int first = length > MAX_STEPS_SHOWN ? length - MAX_STEPS_SHOWN : 0;
	g_autofree char *expected = expected_text(report, finding);
	g_autofree char *result = result_text(report, finding);
	GString *text = g_string_new(NULL);

	g_string_append_printf(text, "%s%s\n%s  Rule: %s\n", margin, finding->difference.id, margin,
			       rules[finding->difference.rule].text);
	if (first)
		g_string_append_printf(text, "%s  (%u steps come first)\n", margin, first);
	for (unsigned int i = first; i < length; i++) {
		g_autofree char *step = step_text(report, finding, i);

		g_string_append_printf(text, "%s  %u. %s\n", margin, i + 1, step);
	}
	g_string_append_printf(text, "%s  Expected: %s\n%s  Got: %s\n", margin, expected, margin,
			       result);
	return g_string_free(text, false);
}

static bool write_output(const char *path, const void *data, size_t size, GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (!files_check_replacement(path, "a finding", error))
		return false;
	return g_file_set_contents(path, data, (gssize)size, &cause) ||
	       fail(error, "%s; choose another folder with -o", cause->message);
}

bool report_finding(const struct report *report, struct finding *finding, GError **error)
{
	g_autofree char *text = finding_text(report, finding, "");
	g_autofree char *comment = finding_text(report, finding, "# ");
	g_autofree char *stem = g_build_filename(report->folder, finding->difference.id, NULL);
	g_autofree char *text_path = g_strconcat(stem, ".txt", NULL);
	g_autoptr(GBytes) kernel = link_kernel(report->runner->pmu.model, finding->steps,
					       &finding->difference, comment);

	finding->kernel = g_strconcat(stem, ".kernel", NULL);
	fprintf(report->text, "\n%s  Kernel: %s\n", text, finding->kernel);
	fflush(report->text);
	if (g_mkdir_with_parents(report->folder, 0777))
		return fail(error, "cannot make the folder %s (%s); choose another with -o",
			    report->folder, g_strerror(errno));
	return write_output(text_path, text, strlen(text), error) &&
	       write_output(finding->kernel, g_bytes_get_data(kernel, NULL),
			    g_bytes_get_size(kernel), error);
}

static void print_findings(const struct report *report, enum finding_status status,
			   const char *label)
{
	for (unsigned int i = 0; i < report->findings->len; i++) {
		const struct finding *finding = finding_at(report, i);

		if (finding->status != status)
			continue;
		fprintf(report->text, "  %-12s %s, seen %" PRIu64 " time%s", label,
			finding->difference.id, finding->times_seen,
			finding->times_seen == 1 ? "" : "s");
		if (finding->cause)
			fprintf(report->text, ", follows from %s",
				first_cause(finding)->difference.id);
		fputc('\n', report->text);
	}
}

void report_summary(const struct report *report)
{
	const struct runner *runner = report->runner;

	fprintf(report->text,
		"\nFindings: %u new, %u known. Seed %" PRIu64 ": %" PRIu64 " cases and %" PRIu64
		" steps in %" PRIu64 " guests, %.1f s.\n",
		report_count(report, FINDING_NEW), report_count(report, FINDING_KNOWN),
		report->seed, report->cases, runner->steps, runner->boots, report->seconds);
	print_findings(report, FINDING_NEW, "new");
	print_findings(report, FINDING_KNOWN, "known");
	print_findings(report, FINDING_CONSEQUENCE, "consequence");
	print_findings(report, FINDING_UNCONFIRMED, "unconfirmed");
	for (unsigned int i = 0; i < report->known_ids->len; i++)
		if (!was_seen(report, report->known_ids->pdata[i]))
			fprintf(report->text, "  %-12s %s\n", "not seen",
				(char *)report->known_ids->pdata[i]);
	if (runner->lost_records)
		fprintf(report->text,
			"Other output garbled %" PRIu64
			" of the guest's lines, and the rest of their cases was not judged.\n",
			runner->lost_records);
}

/* JSON */

/* It frees the text, which may be a path in any encoding. */
static json_t *take_string(char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	g_free(text);
	return json_string(valid);
}

static json_t *finding_json(const struct report *report, const struct finding *finding)
{
	const struct rule_description *rule = &rules[finding->difference.rule];
	json_t *consequences = json_array();
	json_t *object = json_pack("{ss ss ss ss sI so}", "id", finding->difference.id, "status",
				   finding->status == FINDING_NEW ? "new" : "known", "rule",
				   rule->name, "rule_text", rule->text, "times_seen",
				   (json_int_t)finding->times_seen, "consequences", consequences);

	for (unsigned int i = 0; i < report->findings->len; i++)
		if (finding_at(report, i)->cause && first_cause(finding_at(report, i)) == finding)
			json_array_append_new(consequences,
					      json_string(finding_at(report, i)->difference.id));
	if (finding->status != FINDING_NEW)
		return object;

	json_t *steps = json_array();

	for (unsigned int i = 0; i < finding->steps->len; i++)
		json_array_append_new(steps, take_string(step_text(report, finding, i)));
	json_object_update_new(object, json_pack("{so so so so sf}", "steps", steps, "expected",
						 take_string(expected_text(report, finding)), "got",
						 take_string(result_text(report, finding)),
						 "kernel", take_string(g_strdup(finding->kernel)),
						 "found_after_seconds", finding->found_after));
	return object;
}

static json_t *pmu_json(const struct target_pmu *pmu)
{
	json_t *counters = json_array(), *events = json_array();

	for (uint64_t left = pmu->counters; left;) {
		const unsigned int i = vpmu_take_bit(&left);

		json_array_append_new(counters,
				      json_pack("{si si}", "index", i, "width", pmu->widths[i]));
	}
	for (enum event_class event = CLASS_CYCLES; event < CLASS_COUNT; event++)
		if (has_bit(pmu->events, event))
			json_array_append_new(events, json_string(event_class_names[event]));
	return json_pack("{ss ss so so si}", "model", pmu->model->name, "version",
			 pmu->version_name, "counters", counters, "events", events, "cpus",
			 pmu->cpus);
}

void report_json(const struct report *report, FILE *out)
{
	const struct runner *runner = report->runner;
	json_t *findings = json_array(), *unconfirmed = json_array(), *not_seen = json_array();

	for (unsigned int i = 0; i < report->findings->len; i++) {
		const struct finding *finding = finding_at(report, i);

		if (finding->status == FINDING_UNCONFIRMED)
			json_array_append_new(unconfirmed, json_string(finding->difference.id));
		else if (finding->status != FINDING_CONSEQUENCE)
			json_array_append_new(findings, finding_json(report, finding));
	}
	for (unsigned int i = 0; i < report->known_ids->len; i++)
		if (!was_seen(report, report->known_ids->pdata[i]))
			json_array_append_new(not_seen, json_string(report->known_ids->pdata[i]));

	json_t *root = json_pack(
		"{ss si so so so sI sI sI sI sf si si so so so}", "format", "pmuvm-fuzz-report",
		"version", TARGET_REPORT_VERSION, "target", take_string(g_strdup(report->command)),
		"seed", take_string(g_strdup_printf("%" PRIu64, report->seed)), "pmu",
		pmu_json(&runner->pmu), "cases", (json_int_t)report->cases, "steps",
		(json_int_t)runner->steps, "guests", (json_int_t)runner->boots, "garbled_lines",
		(json_int_t)runner->lost_records, "seconds", report->seconds, "new",
		report_count(report, FINDING_NEW), "known", report_count(report, FINDING_KNOWN),
		"findings", findings, "unconfirmed", unconfirmed, "known_not_seen", not_seen);

	json_dumpf(root, out, JSON_INDENT(2) | JSON_REAL_PRECISION(5));
	fputc('\n', out);
	json_decref(root);
}
