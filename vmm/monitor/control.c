/* SPDX-License-Identifier: MIT */
/* The QMP commands and events that start, stop and reset a machine. */
#include "vmm/attach.h"
#include "vmm/monitor/internal.h"

static const char *status_of(const struct monitor *monitor)
{
	const struct machine *machine = monitor->machine;

	if (machine_should_run(machine))
		return "running";
	if (machine->awaits_snapshot)
		return "inmigrate";
	if (machine->powered_off)
		return "shutdown";
	if (monitor->migration.live && migration_holds_guest(monitor->migration.live))
		return "finish-migrate";
	return monitor->has_left ? "postmigrate" : monitor->has_run ? "paused" : "prelaunch";
}

static json_t *query_status(const struct qmp_call *call, GError **error)
{
	return json_pack("{sb sb ss}", "running", machine_should_run(call->machine), "singlestep",
			 false, "status", status_of(call->monitor));
}

bool qmp_stop_guest(struct monitor *monitor)
{
	const bool was_running = machine_pause(monitor->machine);

	if (was_running)
		monitor_emit(monitor, "STOP", NULL);
	return was_running;
}

bool qmp_start_guest(struct monitor *monitor, GError **error)
{
	if (machine_should_run(monitor->machine))
		return true;
	if (!attachments_acquire_disks(monitor->machine, error))
		return false;
	if (monitor->migration.status)
		attachments_announce(monitor->machine);
	monitor->has_run = true;
	monitor->has_left = false;
	monitor_emit(monitor, "RESUME", NULL);
	machine_resume(monitor->machine);
	return true;
}

static json_t *stop(const struct qmp_call *call, GError **error)
{
	/* As in QEMU, a guest that is yet to come then stays paused. */
	call->machine->config.starts_paused |= call->machine->awaits_snapshot;
	qmp_stop_guest(call->monitor);
	return NULL;
}

static json_t *cont(const struct qmp_call *call, GError **error)
{
	if (!qmp_check_guest_is_free(call->monitor, error))
		return NULL;
	if (call->machine->powered_off || call->machine->awaits_snapshot)
		(void)fail(error, "the VM's status is %s; send %s first", status_of(call->monitor),
			   call->machine->powered_off ? "system_reset" : "migrate-incoming");
	else
		qmp_start_guest(call->monitor, error);
	return NULL;
}

static json_t *cause(bool by_guest, const char *reason)
{
	return json_pack("{sb ss}", "guest", by_guest, "reason", reason);
}

static json_t *system_reset(const struct qmp_call *call, GError **error)
{
	struct machine *machine = call->machine;

	if (!qmp_check_guest_is_free(call->monitor, error))
		return NULL;
	if (machine->awaits_snapshot) {
		(void)fail(error, "this VM has no guest to reset yet; wait until one has come");
		return NULL;
	}
	if (!machine->boot_files) {
		(void)fail(error,
			   "there is no kernel to boot again; give --kernel beside --restore");
		return NULL;
	}

	const bool was_running = machine_pause(machine);

	if (!machine_boot(machine, machine->boot_files, error))
		return NULL;
	monitor_emit(call->monitor, "RESET", cause(false, "host-qmp-system-reset"));
	if (was_running)
		machine_resume(machine);
	return NULL;
}

static json_t *system_powerdown(const struct qmp_call *call, GError **error)
{
	if (machine_press_power_button(call->machine))
		monitor_emit(call->monitor, "POWERDOWN", NULL);
	else
		(void)fail(
			error,
			"this board has no power button; power off inside the guest, or send quit");
	return NULL;
}

static json_t *quit(const struct qmp_call *call, GError **error)
{
	machine_stop(call->machine, STOP_QUIT, 0);
	return NULL;
}

static void announce_stop(void *opaque, enum stop_reason reason)
{
	static const char *const reasons[] = {
		[STOP_POWER_OFF] = "guest-shutdown", [STOP_RESET] = "guest-reset",
		[STOP_TIMEOUT] = "host-error",	     [STOP_SIGNAL] = "host-signal",
		[STOP_QUIT] = "host-qmp-quit",	     [STOP_ERROR] = "host-error",
	};
	struct monitor *monitor = opaque;
	const bool goes_on = monitor->machine->state != RUN_STATE_STOPPED;

	monitor_emit(monitor, goes_on && reason == STOP_RESET ? "RESET" : "SHUTDOWN",
		     cause(reason == STOP_POWER_OFF || reason == STOP_RESET, reasons[reason]));
	if (goes_on && reason == STOP_POWER_OFF)
		monitor_emit(monitor, "STOP", NULL);
}

void qmp_add_control_commands(struct monitor *monitor)
{
	static const struct qmp_command commands[] = {
		{ "query-status", query_status },
		{ "stop", stop },
		{ "cont", cont },
		{ "system_reset", system_reset },
		{ "system_powerdown", system_powerdown },
		{ "quit", quit },
		{ 0 },
	};

	monitor_add_machine_commands(monitor, commands, NULL);
	if (!monitor->machine)
		return;
	monitor->has_run = !monitor->machine->config.starts_paused;
	monitor->machine->observer = (struct machine_observer){ announce_stop, monitor };
}
