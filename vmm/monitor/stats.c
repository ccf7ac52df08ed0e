/* SPDX-License-Identifier: MIT */
/* The QMP commands that show the vCPUs and their PMUs. */
#include <inttypes.h>
#include <unistd.h>

#include "vmm/monitor/internal.h"

/* A PMU belongs to its vCPU's thread, so the vCPUs pause for a moment, without telling anyone.
 */
static json_t *ask_vcpus(struct machine *machine, void (*describe)(struct vcpu *vcpu, void *list))
{
	const bool was_running = machine_pause_vcpus(machine);
	json_t *list = json_array();

	machine_on_vcpus(machine, describe, list);
	if (was_running)
		machine_resume(machine);
	return list;
}

static json_t *qom_path(const struct vcpu *vcpu)
{
	return json_sprintf("/machine/unattached/device[%u]", vcpu->index);
}

static void describe_cpu(struct vcpu *vcpu, void *list)
{
	json_array_append_new(list, json_pack("{si so si ss}", "cpu-index", vcpu->index, "qom-path",
					      qom_path(vcpu), "thread-id", gettid(), "target",
					      vcpu->machine->config.board->name));
}

json_t *qmp_query_cpus(const struct qmp_call *call, GError **error)
{
	return ask_vcpus(call->machine, describe_cpu);
}

static json_t *totals_of(const struct vpmu *pmu)
{
	json_t *totals = json_pack("{sI sI}", "interrupts", (json_int_t)vpmu_interrupts_raised(pmu),
				   "accesses", (json_int_t)vpmu_accesses(pmu));

	for (enum vpmu_event event = 0; event < VPMU_EVENT_COUNT; event++)
		if (vpmu_events(pmu) & VPMU_EVENT_BIT(event))
			json_object_set_new(
				totals, vpmu_event_name(event),
				json_integer((json_int_t)MIN(vpmu_total(pmu, event), INT64_MAX)));
	return totals;
}

/* As text, since a JSON number cannot be trusted with 64 bits. */
static void add_register(void *registers, const char *name, uint32_t number, uint64_t value)
{
	json_object_set_new(registers, name, json_sprintf("0x%" PRIx64, value));
}

static void describe_pmu(struct vcpu *vcpu, void *list)
{
	if (!vcpu->pmu)
		return;

	json_t *registers = json_object();

	vpmu_list_registers(vcpu->pmu, add_register, registers);
	json_array_append_new(list, json_pack("{si ss ss so so}", "cpu-index", vcpu->index, "model",
					      vpmu_spec(vcpu->pmu), "source",
					      vpmu_source_describe(vcpu->source), "totals",
					      totals_of(vcpu->pmu), "registers", registers));
}

static json_t *query_pmu(const struct qmp_call *call, GError **error)
{
	const struct board *board = call->machine->config.board;

	if (!board->has_engine_pmu || !board->has_engine_pmu(call->machine))
		return ask_vcpus(call->machine, describe_pmu);
	(void)fail(
		error,
		"with --pmu kvm the PMU is inside KVM, which keeps no totals; read the counters in the guest, or use --pmu host");
	return NULL;
}

/* QEMU's statistics have a fixed list of providers, so these come under "kvm" on any engine. */
static void describe_stats(struct vcpu *vcpu, void *list)
{
	if (!vcpu->pmu)
		return;
	vpmu_source_poll(vcpu->source);

	json_auto_t *totals = totals_of(vcpu->pmu);
	json_t *stats = json_array();
	const char *name;
	json_t *value;

	json_object_foreach(totals, name, value)
		json_array_append_new(stats,
				      json_pack("{ss+ sO}", "name", "pmu_", name, "value", value));
	json_array_append_new(list, json_pack("{ss so so}", "provider", "kvm", "qom-path",
					      qom_path(vcpu), "stats", stats));
}

static json_t *query_stats(const struct qmp_call *call, GError **error)
{
	const char *target;

	if (!qmp_unpack(call, error, "{ss}", "target", &target))
		return NULL;
	return g_str_equal(target, "vcpu") ? ask_vcpus(call->machine, describe_stats) :
					     json_array();
}

static json_t *query_stats_schemas(const struct qmp_call *call, GError **error)
{
	json_auto_t *vcpus = ask_vcpus(call->machine, describe_stats);
	json_t *schema = json_array();
	json_t *stat;
	size_t i;

	json_array_foreach(json_object_get(json_array_get(vcpus, 0), "stats"), i, stat)
		json_array_append_new(schema,
				      json_pack("{sO ss si}", "name", json_object_get(stat, "name"),
						"type", "cumulative", "exponent", 0));
	return json_pack("[{ss ss so}]", "provider", "kvm", "target", "vcpu", "stats", schema);
}

const struct qmp_command qmp_stats_commands[] = {
	{ "query-cpus-fast", qmp_query_cpus },
	{ "query-pmu", query_pmu },
	{ "query-stats", query_stats },
	{ "query-stats-schemas", query_stats_schemas },
	{ 0 },
};
