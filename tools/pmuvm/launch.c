/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/launch.h"

#include <glib-unix.h>
#include <malloc.h>

#include "arch/x86/options.h"
#include "tools/pmuvm/run_files.h"
#include "tools/pmuvm/trace_files.h"
#include "vmm/kvm/kvm.h"
#include "vmm/migration/broker.h"
#include "vmm/sandbox.h"
#include "vmm/startup_pages.h"

#define EXIT_SIGNAL_BASE 128

struct signal_watch {
	int number;
	guint id;
	struct machine *machine;
};

static gboolean on_signal(gpointer opaque)
{
	const struct signal_watch *watch = opaque;

	machine_stop(watch->machine, STOP_SIGNAL, watch->number);
	return G_SOURCE_CONTINUE;
}

static bool run_until_signal(struct machine *machine, uint32_t timeout_ms,
			     struct machine_stop *stop, GError **error)
{
	struct signal_watch watches[] = { { .number = SIGINT }, { .number = SIGTERM } };

	for (size_t i = 0; i < G_N_ELEMENTS(watches); i++) {
		watches[i].machine = machine;
		watches[i].id = g_unix_signal_add(watches[i].number, on_signal, &watches[i]);
	}

	const bool ran = machine_run(machine, timeout_ms, stop, error);

	for (size_t i = 0; i < G_N_ELEMENTS(watches); i++)
		g_source_remove(watches[i].id);
	return ran;
}

/* As --pmu would name it. */
static const char *pmu_name(const struct machine *machine)
{
	const struct board *board = machine->config.board;

	if (machine->config.pmu)
		return vpmu_spec(machine->vcpus[0].pmu);
	return board->has_engine_pmu && board->has_engine_pmu(machine) ? KVM_PMU_NAME : "off";
}

static bool restore(const struct run_plan *plan, struct machine *machine, GError **error)
{
	if (plan->ram && !ram_image_map(plan->ram, &machine->memory, error))
		return false;
	machine_adopt_pmu(machine, plan->saved_pmu);
	if (!plan->saved_pmu || g_str_equal(plan->saved_pmu, pmu_name(machine)))
		return snapshot_load(plan->snapshot, machine, error);

	g_autofree char *printable = g_strescape(plan->saved_pmu, NULL);

	return fail(error,
		    "the snapshot was saved with another PMU; leave out --pmu, or give --pmu %s",
		    printable);
}

static bool load_guest(struct run_plan *plan, struct machine *machine, GError **error)
{
	/* Unless the guest or a monitor can reboot the machine, the files need not stay in memory.
	 */
	if ((plan->files.kernel || plan->firmware) && (plan->has_monitor || plan->config.reboots))
		machine->boot_files = &plan->files;

	const bool loaded = plan->snapshot ? (!machine->boot_files ||
					      machine->config.engine->reset(machine, error)) &&
						     restore(plan, machine, error) :
			    plan->awaits_snapshot ? machine->config.engine->reset(machine, error) :
						    machine_boot(machine, &plan->files, error);

	machine->awaits_snapshot = plan->awaits_snapshot;
	if (!machine->boot_files)
		run_plan_drop_files(plan);
	g_clear_pointer(&plan->snapshot, snapshot_close);
	malloc_trim(0);
	return loaded;
}

static bool confine(const struct run_plan *plan, const struct launch_hooks *hooks,
		    struct machine *machine, GError **error)
{
	if (plan->sandbox && !sandbox_enter(machine, plan->snapshot_folder, error))
		return false;
	if (hooks->confined)
		hooks->confined(hooks->opaque);
	return true;
}

static void warn_of_lasting_secrets(const struct machine_config *config)
{
	for (guint i = 0; config->repeatable && config->attachments && i < config->attachments->len;
	     i++) {
		const struct attachment *attachment = config->attachments->pdata[i];

		if (attachment->kind == ATTACH_DISK && !attachment->read_only) {
			g_message(
				"this guest's random numbers are the same in every run, so keys that it writes to its disk are no secret; use --repeatable off");
			return;
		}
	}
}

static bool run_machine(struct run_plan *plan, const struct launch_hooks *hooks,
			struct machine *machine, struct monitor *monitor, struct machine_stop *stop,
			GError **error)
{
	if (!load_guest(plan, machine, error) ||
	    (plan->qmp_path && !monitor_listen(monitor, plan->qmp_path, error)) ||
	    (hooks->before && !hooks->before(hooks->opaque, machine, monitor, error)))
		return false;
	run_files_opened();
	if (plan->remark)
		g_message("%s", plan->remark);
	warn_of_lasting_secrets(&plan->config);

	/* Beside the soft engine's translated code, they are too few to matter. */
	struct startup_pages *startup_pages =
		plan->config.engine == &kvm_engine ? startup_pages_release_soon() : NULL;
	const bool ran = confine(plan, hooks, machine, error) &&
			 (!plan->incoming_uri ||
			  monitor_migrate_incoming(monitor, plan->incoming_uri, error)) &&
			 run_until_signal(machine, plan->timeout_ms, stop, error) &&
			 attachments_finish_disks(machine, error);

	g_clear_pointer(&startup_pages, startup_pages_free);
	return (!hooks->after || hooks->after(hooks->opaque, machine, ran ? error : NULL)) && ran;
}

static bool launch_machine(struct run_plan *plan, const struct launch_hooks *hooks,
			   struct broker *broker, struct machine_stop *stop, GError **error)
{
	plan->config.disks_start_released = plan->awaits_snapshot;

	struct machine *machine = machine_new(&plan->config, error);

	if (!machine)
		return false;

	struct trace_files *traces =
		plan->trace_path ? trace_files_open(machine, plan->trace_path, error) : NULL;

	if (plan->trace_path && !traces) {
		machine_free(machine);
		return false;
	}

	struct monitor *monitor = plan->has_monitor ? monitor_new(machine) : NULL;

	if (broker)
		monitor_use_broker(monitor, broker);
	/*
	 * A reader that goes away, or a full quota, must fail one write and not end the VM. With
	 * only a console, pmuvm ends as any filter does.
	 */
	if (monitor || (plan->config.attachments && plan->config.attachments->len))
		signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	const bool ran = run_machine(plan, hooks ?: &(struct launch_hooks){ 0 }, machine, monitor,
				     stop, error);
	const bool traced = !traces || trace_files_close(traces, ran ? error : NULL);

	g_clear_pointer(&monitor, monitor_free);
	machine_free(machine);
	return ran && traced;
}

bool launch(struct run_plan *plan, const struct launch_hooks *hooks, struct machine_stop *stop,
	    GError **error)
{
	/* libvirt connects to a destination itself, and passes the socket on. */
	const bool needs_broker = plan->qmp_path || plan->awaits_snapshot;
	struct broker *broker =
		needs_broker ? broker_start(plan->qmp_path, plan->awaits_snapshot, error) : NULL;
	const bool ran =
		(broker || !needs_broker) && launch_machine(plan, hooks, broker, stop, error);

	g_clear_pointer(&broker, broker_end);
	return ran;
}

int launch_exit_status(struct machine_stop stop)
{
	switch (stop.reason) {
	case STOP_TIMEOUT:
		g_message("the guest was still running at --timeout");
		return EXIT_TIMEOUT;
	case STOP_SIGNAL:
		return EXIT_SIGNAL_BASE + stop.status;
	default:
		return stop.status;
	}
}
