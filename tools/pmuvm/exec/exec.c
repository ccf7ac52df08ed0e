/* SPDX-License-Identifier: MIT */
/* pmuvm exec: runs one of the host's commands inside a VM that has a PMU. */
#include "tools/pmuvm/exec/exec.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/x86/options.h"
#include "devices/virtio/fs/share.h"
#include "tools/pmuvm/commands.h"
#include "tools/pmuvm/exec/booted.h"
#include "tools/pmuvm/exec/discards.h"
#include "tools/pmuvm/exec/jit_files.h"
#include "tools/pmuvm/exec/kernel.h"
#include "tools/pmuvm/exec/relay.h"
#include "tools/pmuvm/host.h"
#include "tools/pmuvm/launch.h"
#include "vmm/attach.h"

/* Room for a guest of the default size beside the command. */
#define NESTED_MEMORY "2G"

/* After that many, the cache cannot be written or keeps nothing whole, and the guest boots. */
#define MAX_DAMAGED_SNAPSHOTS 2

/* A job, and what is known from the attempts to start it. */
struct execution {
	const struct exec_options *options;
	struct job job;
	struct jit_copier jit_copier;
	bool may_repair_kernel;
	uint32_t damaged_snapshots;

	/* Of the present attempt. */
	struct stat kernel; /* before it was read */
	struct booted booted;
	struct relay *relay;
	bool loaded, lost_writes;
	bool try_again; /* the guest has not run, and the cache was at fault */
};

static void explain_troubles(uint8_t troubles)
{
	if (troubles & TROUBLE_OUT_OF_MEMORY)
		g_message(
			"the guest ran out of memory and killed a program; give it more with --memory");
}

static int exit_status(const struct relay_report *report, struct machine_stop stop,
		       bool lost_writes)
{
	if (report->ended)
		discards_report(&report->outcome.discards);
	if (report->output_errno) {
		g_message("some of the command's output is lost: %s",
			  g_strerror(report->output_errno));
		return VMM_ERROR_FAILED;
	}
	if (report->ended) {
		explain_troubles(report->outcome.troubles);
		return report->outcome.status ?: lost_writes ? VMM_ERROR_FAILED : 0;
	}
	if (stop.reason == STOP_TIMEOUT || stop.reason == STOP_SIGNAL)
		return launch_exit_status(stop);
	g_message("the guest stopped before the command had ended; %s%s",
		  *report->log ? "its log ends:\n" : "try --verbose", report->log);
	return VMM_ERROR_FAILED;
}

/* A program reads inode numbers in /proc/self/maps, and they differ between checkouts. */
static void hide_inode_numbers(const GPtrArray *attachments)
{
	for (guint i = 0; i < attachments->len; i++) {
		const struct attachment *attachment = attachments->pdata[i];

		if (attachment->kind == ATTACH_SHARE)
			share_device_number_in_order(attachment->device);
	}
}

static bool note_loaded(void *opaque, struct machine *machine, struct monitor *monitor,
			GError **error)
{
	struct execution *execution = opaque;
	struct exec_measurer *measurer = execution->options->measurer;

	execution->loaded = true;
	relay_set_machine(execution->relay, machine);
	if (!measurer)
		return true;
	hide_inode_numbers(machine->config.attachments);
	measurement_attach(machine, &measurer->measurement);
	return !measurer->hooks.before ||
	       measurer->hooks.before(measurer->hooks.opaque, machine, monitor, error);
}

static void start_relay(void *opaque)
{
	const struct execution *execution = opaque;
	const struct exec_measurer *measurer = execution->options->measurer;

	relay_start(execution->relay);
	if (measurer && measurer->hooks.confined)
		measurer->hooks.confined(measurer->hooks.opaque);
}

static bool note_lost_writes(void *opaque, struct machine *machine, GError **error)
{
	struct execution *execution = opaque;
	const struct exec_measurer *measurer = execution->options->measurer;

	relay_set_machine(execution->relay, NULL);
	execution->lost_writes = attachments_lost_writes(machine);
	return !measurer || !measurer->hooks.after ||
	       measurer->hooks.after(measurer->hooks.opaque, machine, error);
}

/* Whether the kernel that was read has been replaced since, by this run or another. */
static bool repair_kernel(struct execution *execution)
{
	const char *path = execution->options->run.kernel;
	struct stat now;

	if (!execution->may_repair_kernel)
		return false;
	execution->may_repair_kernel = false;
	kernel_repair(path);
	execution->try_again =
		stat(path, &now) == 0 &&
		memcmp(&now.st_ctim, &execution->kernel.st_ctim, sizeof(now.st_ctim)) != 0;
	return execution->try_again;
}

static void drop_snapshot(struct execution *execution)
{
	booted_drop(&execution->booted);
	execution->damaged_snapshots++;
	execution->try_again = true;
}

static bool read_boot_files(const struct run_options *options, struct run_plan *plan,
			    GError **error)
{
	struct boot_files *files = &plan->files;

	files->kernel = files->kernel ?: image_read_kernel(options->kernel, error);
	if (files->kernel && !files->initrd)
		files->initrd = initramfs_make(files->kernel, &plan->config, error);
	return files->initrd;
}

/* Gives the plan a snapshot, or else files to boot. False with no error if it has to be made anew.
 */
static bool use_cache(struct execution *execution, struct run_plan *plan, GError **error)
{
	const struct exec_options *options = execution->options;
	struct booted *booted = &execution->booted;
	const bool boots = options->boot || options->verbose ||
			   execution->damaged_snapshots == MAX_DAMAGED_SNAPSHOTS;

	if (boots || !booted_find(booted, plan, options->run.kernel)) {
		/* The check is short beside an emulated boot, and long beside one on KVM. */
		if ((plan->config.engine->emulates && repair_kernel(execution)) ||
		    !read_boot_files(&options->run, plan, error))
			return false;
		if (booted->path)
			booted_make(booted, plan,
				    options->measurer ? BOOTED_MEASURED :
							relay_messages(execution->relay));
	}
	if (booted->file < 0 || booted_read(booted, plan))
		return true;
	drop_snapshot(execution);
	return false;
}

static int run_job(struct execution *execution, struct run_plan *plan, GError **error)
{
	const struct launch_hooks hooks = { .before = note_loaded,
					    .confined = start_relay,
					    .after = note_lost_writes,
					    .opaque = execution };
	struct exec_measurer *measurer = execution->options->measurer;
	struct machine_stop stop = { .reason = STOP_ERROR };
	bool ran = false;

	execution->relay = relay_new(&execution->job, &plan->config, execution->jit_copier.messages,
				     execution->options->verbose, error);
	if (!execution->relay)
		return VMM_ERROR_FAILED;
	if (measurer) {
		measurer->measurement.messages = relay_guests_end(execution->relay);
		measurer->measurement.input = STDIN_FILENO;
		relay_announce_output(execution->relay, measurer->before_output,
				      measurer->hooks.opaque);
	}
	if (use_cache(execution, plan, error)) {
		const bool resumes = plan->snapshot;

		relay_prepare(execution->relay, resumes || measurer);
		ran = launch(plan, &hooks, &stop, error);
		/* launch() takes the snapshot only once it has a machine to load it into. */
		if (resumes && !plan->snapshot && !execution->loaded)
			drop_snapshot(execution);
	}

	const bool cut_short = stop.reason == STOP_TIMEOUT || stop.reason == STOP_SIGNAL;
	const struct relay_report report = relay_finish(execution->relay, !cut_short);
	const int status =
		ran ? exit_status(&report, stop, execution->lost_writes) : VMM_ERROR_FAILED;

	if (measurer) {
		measurer->ended =
			ran && report.ended && !report.output_errno && !execution->lost_writes;
		measurer->outcome = report.outcome;
	}
	g_free(report.log);
	return status;
}

static bool complete_options(struct exec_options *options, GError **error)
{
	struct run_options *run = &options->run;
	g_autofree char *given = run->append;
	g_autofree char *append = options->measurer ?
					  g_strjoin(" ", EXEC_MEASURED_VARIABLE "=1", given, NULL) :
					  g_strdup(given);
	const char *name = options->measurer ? "measure" : "exec";

	run->append = kernel_command_line(append, options->verbose);
	if (run->initrd || run->restore || run->incoming)
		return fail_usage(error, "%s makes its own guest; leave out --%s", name,
				  run->initrd  ? "initrd" :
				  run->restore ? "restore" :
						 "incoming");
	if (run->firmware.name || run->firmware.variables)
		return fail_usage(error, "%s boots its kernel directly; leave out --firmware%s",
				  name, run->firmware.name ? "" : "-vars");
	if (run->firmware.reboot)
		return fail_usage(error, "%s runs its command once; leave out --reboot", name);
	/* On KVM without the host's counters, the guest could count nothing but time. */
	if (options->measurer || !host_try_source(VPMU_SOURCE_PERF).events)
		run_options_prefer(run, ENGINE_SOFT);
	/* A remark would be noise among the command's own output, and the exact source is no loss.
	 */
	run->expects_soft = run->runs_host_tools = true;
	if (run->nested && !run->memory)
		run->memory = g_strdup(NESTED_MEMORY);
	/* Reading the cache's kernel would take longer than resuming its snapshot. */
	run->defers_kernel = !run->kernel;
	if (run->defers_kernel && !run->arch)
		run->arch = g_strdup(native_board_name);
	run->kernel = run->kernel	  ?:
			      run->nested ? kernel_for_nesting(error) :
					    kernel_default(error);
	return run->kernel;
}

static bool complete_plan(const struct run_options *options, struct run_plan *plan, struct job *job,
			  GError **error)
{
	const char *board = plan->config.board->name;

	if (strcmp(board, native_board_name) != 0)
		return fail_usage(
			error, "this host's programs cannot run on an %s kernel; give one for %s",
			board, native_board_name);
	job->settings.has_kvm = x86_options(&plan->config)->nested;
	return job_attach(job, plan->config.attachments, error) &&
	       (options->defers_kernel || read_boot_files(options, plan, error));
}

static bool tell_measurer(const struct execution *execution, const struct run_plan *plan,
			  GError **error)
{
	const struct exec_measurer *measurer = execution->options->measurer;

	return !measurer || !measurer->planned ||
	       measurer->planned(measurer->hooks.opaque, &plan->config, &execution->job, error);
}

static int attempt(struct execution *execution, GError **error)
{
	const struct run_options *options = &execution->options->run;
	struct run_plan plan = { 0 };
	int status = VMM_ERROR_FAILED;
	sigset_t blocked;

	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	execution->try_again = false;
	execution->booted = BOOTED_NONE;
	stat(options->kernel, &execution->kernel);
	if (run_plan_make(options, &plan, error) &&
	    complete_plan(options, &plan, &execution->job, error) &&
	    tell_measurer(execution, &plan, error))
		status = run_job(execution, &plan, error);
	booted_clear(&execution->booted);
	run_plan_clear(&plan);
	g_ptr_array_set_size(options->devices.attachments, 0);
	if (!execution->loaded)
		pthread_sigmask(SIG_SETMASK, &blocked, NULL);
	if (*error && !execution->loaded && !execution->try_again)
		repair_kernel(execution);
	return status;
}

int exec_command(struct exec_options *options, char *const *arguments, GError **error)
{
	struct execution execution = { .options = options,
				       .may_repair_kernel = !options->run.kernel };
	int status = VMM_ERROR_FAILED;

	job_init(&execution.job, arguments);
	if (options->measurer)
		job_fix(&execution.job, options->measurer->variables);
	if (complete_options(options, error) && jit_copier_start(&execution.jit_copier, error)) {
		do {
			g_clear_error(error);
			status = attempt(&execution, error);
		} while (execution.try_again);
		jit_copier_finish(&execution.jit_copier);
	}
	job_clear(&execution.job);
	return status;
}

char **exec_parse(GOptionContext *context, int argc, char **argv, const char *example,
		  struct exec_options *options, GError **error)
{
	const GOptionEntry entries[] = {
		{ "verbose", 0, 0, G_OPTION_ARG_NONE, &options->verbose,
		  "Boot, and show the guest kernel's log on stderr", NULL },
		{ "boot", 0, 0, G_OPTION_ARG_NONE, &options->boot,
		  "Neither use nor keep a snapshot of the booted guest", NULL },
		{ 0 },
	};

	g_option_context_set_strict_posix(context, TRUE);
	run_options_add(context, &options->run);
	g_option_context_add_main_entries(context, entries, NULL);
	if (!g_option_context_parse(context, &argc, &argv, error))
		return NULL;

	const int first = argc > 1 && strcmp(argv[1], "--") == 0 ? 2 : 1;

	argv[argc] = NULL;
	if (first < argc)
		return argv + first;
	(void)fail_usage(error, "there is no command to run; try `%s`", example);
	return NULL;
}

int command_exec(int argc, char **argv)
{
	g_autoptr(GOptionContext) context = g_option_context_new("-- COMMAND [ARGUMENT...]");
	static const char *const refused[] = { EXEC_REFUSED_OPTIONS, NULL };
	struct exec_options options = EXEC_OPTIONS_INIT;
	GError *error = NULL;

	options.run.refused = refused;
	g_option_context_set_summary(
		context,
		"Runs one of this host's commands inside a VM that has a PMU. It sees your files,\nbut only what it writes in the current folder lasts.");

	char **command =
		exec_parse(context, argc, argv, "pmuvm exec -- perf stat true", &options, &error);
	const int status = command ? exec_command(&options, command, &error) : VMM_ERROR_USAGE;

	run_options_clear(&options.run);
	return error ? report_error(error) : status;
}
