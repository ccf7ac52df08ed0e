/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/run_options.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "arch/boards.h"
#include "arch/x86/board.h"
#include "arch/x86/options.h"
#include "tools/pmuvm/commands.h"
#include "tools/pmuvm/option_entries.h"
#include "tools/pmuvm/run_files.h"
#include "tools/pmuvm/trace_files.h"
#include "vmm/migration/address.h"

#define DEFAULT_MEMORY	    "512M"
#define NESTED_PMU	    "amd"
#define MAX_SKID	    1000000
#define MIN_MEMORY	    (2 * MIB)
#define MAX_TIMEOUT_SECONDS (40 * 24 * 3600)

static const char *const on_or_off[] = { "on", "off", NULL };

void run_options_add(GOptionContext *context, struct run_options *options)
{
	/* Taken as file names, arguments keep their bytes in any locale. */
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionEntry entries[] = {
		{ "kernel", 0, 0, text, &options->kernel, "The kernel; it may be compressed",
		  "FILE" },
		{ "initrd", 0, 0, text, &options->initrd, "An initial RAM disk", "FILE" },
		{ "append", 0, 0, text, &options->append, "The kernel's command line", "TEXT" },
		{ "memory", 0, 0, text, &options->memory, "RAM (default " DEFAULT_MEMORY ")",
		  "SIZE" },
		{ "cpus", 0, 0, text, &options->cpus, "vCPUs (default 1)", "N" },
		{ "cpu", 0, 0, text, &options->cpu,
		  "The soft engine's x86 CPU: x86-64-v2, x86-64-v3 (default) or x86-64-v4",
		  "NAME" },
		{ "arch", 0, 0, text, &options->arch,
		  "The guest's architecture, if its kernel does not say", "NAME" },
		{ "engine", 0, 0, text, &options->engine, "What runs the guest: auto, kvm or soft",
		  "NAME" },
		{ "pmu", 0, 0, text, &options->pmu,
		  "The PMU that the guest sees, or host, kvm or off", "MODEL[,KEY=VALUE...]" },
		{ "source", 0, 0, text, &options->source,
		  "Where events come from: auto, perf, clock or exact", "NAME" },
		{ "rdpmc", 0, 0, text, &options->rdpmc,
		  "How KVM catches RDPMC: auto, patch or breakpoint", "NAME" },
		{ "nested", 0, 0, G_OPTION_ARG_NONE, &options->nested,
		  "Let the guest run KVM guests of its own, on the soft engine's AMD SVM", NULL },
		{ "skid", 0, 0, text, &options->skid,
		  "Delay the soft engine's PMIs by half to all of this (default 0)", "CYCLES" },
		{ "timing", 0, 0, text, &options->timing,
		  "The soft engine's x86 cycles: model (default) or flat", "NAME" },
		{ "threads", 0, 0, text, &options->threads,
		  "The most host threads for a soft x86 guest that need not repeat", "N" },
		{ "repeatable", 0, 0, text, &options->repeatable,
		  "Whether each run gets the same date and random numbers, or the host's",
		  "on|off" },
		{ "timeout", 0, 0, text, &options->timeout, "Stop after this long, and exit 124",
		  "SECONDS" },
		{ "qmp", 0, 0, text, &options->qmp, "Listen for QMP on this UNIX socket",
		  "SOCKET" },
		{ "snapshot-dir", 0, 0, text, &options->snapshot_dir,
		  "Where QMP may write snapshots (default .)", "FOLDER" },
		{ "restore", 0, 0, text, &options->restore, "Resume this snapshot", "FILE" },
		{ "incoming", 0, 0, text, &options->incoming,
		  "Wait for a guest that migrates here: tcp:HOST:PORT, unix:PATH or defer", "URI" },
		{ "trace", 0, 0, text, &options->trace,
		  "Record the PMU's traffic for `pmuvm replay`, up to 1 GiB", "FILE" },
		{ "sandbox", 0, 0, text, &options->sandbox,
		  "Confine pmuvm while the guest runs: on or off", "on|off" },
		{ 0 },
	};

	option_entries_add(context, entries, options->refused);
	firmware_options_add(context, &options->firmware, options->refused);
	device_options_add(context, &options->devices, options->refused);
}

void run_options_clear(struct run_options *options)
{
	char *all[] = { options->kernel, options->initrd,	options->append,  options->memory,
			options->cpus,	 options->arch,		options->engine,  options->pmu,
			options->source, options->rdpmc,	options->timeout, options->sandbox,
			options->qmp,	 options->snapshot_dir, options->restore, options->trace,
			options->skid,	 options->repeatable,	options->cpu,	  options->incoming,
			options->timing, options->threads };

	for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
		g_free(all[i]);
	firmware_options_clear(&options->firmware);
	device_options_clear(&options->devices);
}

/* A decimal number, and where it ends. Not a number if the text starts with none. */
static double parse_decimal(const char *text, const char **rest)
{
	g_autofree char *digits = g_strndup(text, strspn(text, "0123456789."));
	char *end;
	const double number = g_ascii_strtod(digits, &end);

	*rest = text + (end - digits);
	return end == digits ? NAN : number;
}

static bool parse_memory(const char *text, struct machine_config *config, GError **error)
{
	static const char units[] = "KMGT";
	const char *rest;
	const double number = parse_decimal(text, &rest);

	rest += strspn(rest, " ");

	/* As in QEMU, a bare number is mebibytes. */
	const char *unit = strchr(units, *rest ? g_ascii_toupper(*rest++) : 'M');
	const double bytes = unit ? number * (double)(KIB << 10 * (unit - units)) : NAN;

	if (isnan(bytes) ||
	    (*rest && g_ascii_strcasecmp(rest, "B") != 0 && g_ascii_strcasecmp(rest, "iB") != 0))
		return fail_usage(error, "--memory '%s' is not a size; write it like 512M or 2G",
				  text);
	if (bytes < MIN_MEMORY || bytes > (double)config->board->max_memory)
		return fail_usage(error,
				  "--memory %s is out of range; give %" PRIu64 "M to %" PRIu64 "G",
				  text, MIN_MEMORY / MIB, config->board->max_memory / GIB);
	config->memory_size = align_up((uint64_t)bytes, GUEST_PAGE_SIZE);
	return true;
}

static bool parse_timeout(const char *text, uint32_t *milliseconds, GError **error)
{
	const char *rest;
	const double seconds = parse_decimal(text, &rest);

	if (isnan(seconds) || seconds > MAX_TIMEOUT_SECONDS || (*rest && strcmp(rest, "s") != 0))
		return fail_usage(error,
				  "--timeout '%s' is not a time; give seconds, from 0 (none) to %d",
				  text, MAX_TIMEOUT_SECONDS);
	*milliseconds = seconds > 0 ? (uint32_t)MAX(seconds * 1000, 1) : 0;
	return true;
}

static bool parse_cpus(const char *text, struct machine_config *config, GError **error)
{
	guint64 cpus;

	if (!g_ascii_string_to_unsigned(text, 10, 1, config->board->max_cpus, &cpus, NULL))
		return fail_usage(error, "--cpus '%s' is out of range; give a number from 1 to %u",
				  text, config->board->max_cpus);
	config->cpus = (uint32_t)cpus;
	return true;
}

static bool is_automatic(const char *choice)
{
	return !choice || g_ascii_strcasecmp(choice, "auto") == 0;
}

/* Whether a value of --pmu has this name before its keys. */
static bool names_pmu(const char *text, const char *name)
{
	g_autofree char *model = text ? g_ascii_strdown(text, (gssize)strcspn(text, ",")) : NULL;

	return model && strcmp(g_strstrip(model), name) == 0;
}

const char *run_options_soft_only(const struct run_options *options)
{
	if (options->repeatable && g_ascii_strcasecmp(options->repeatable, "on") == 0)
		return "--repeatable on";
	if (options->nested)
		return "--nested";
	if (options->cpu)
		return "--cpu";
	if (options->timing)
		return "--timing";
	if (options->threads)
		return "--threads";
	return options->skid && g_ascii_strtoull(options->skid, NULL, 10) ? "--skid" : NULL;
}

void run_options_prefer(struct run_options *options, enum engine_choice engine)
{
	if (options->restore || run_options_soft_only(options) || !is_automatic(options->engine) ||
	    !is_automatic(options->source) || names_pmu(options->pmu, KVM_PMU_NAME) ||
	    (engine == ENGINE_SOFT && !boards[0]->soft))
		return;
	g_free(options->engine);
	options->engine = g_strdup(engine_choice_names[engine]);
}

static bool parse_host_options(const struct run_options *options, struct host_options *requested,
			       GError **error)
{
	uint32_t engine;
	uint32_t source;
	uint32_t rdpmc;
	uint32_t level;

	if (!parse_choice("engine", options->engine, engine_choice_names, &engine, error) ||
	    !parse_choice("source", options->source, source_choice_names, &source, error) ||
	    !parse_choice("rdpmc", options->rdpmc, rdpmc_method_names, &rdpmc, error) ||
	    !parse_choice("cpu", options->cpu, x86_level_names, &level, error))
		return false;
	*requested = (struct host_options){ .engine = engine,
					    .source = source,
					    .rdpmc = rdpmc,
					    .has_level = options->cpu,
					    .level = level,
					    .expects_soft = options->expects_soft,
					    .runs_host_tools = options->runs_host_tools,
					    .restoring = options->restore };
	return true;
}

const struct board *find_board(const char *arch, const struct image *kernel, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	uint32_t choice;

	if (!arch && !kernel)
		return &x86_board;
	for (size_t i = 0; boards[i]; i++) {
		if (!arch && boards[i]->recognizes(kernel))
			return boards[i];
		g_ptr_array_add(names, (gpointer)boards[i]->name);
	}
	g_ptr_array_add(names, NULL);
	if (arch)
		return parse_choice("arch", arch, (const char **)names->pdata, &choice, error) ?
			       boards[choice] :
			       NULL;
	(void)fail(
		error,
		"%s is truncated or is not a kernel; give a whole bzImage, Image, ELF or multiboot image, or name a raw image's --arch",
		kernel->name);
	return NULL;
}

static bool parse_kvm_pmu(const struct run_options *options, struct machine_config *config,
			  struct host_options *requested, GError **error)
{
	if (strchr(options->pmu, ','))
		return fail_usage(
			error,
			"--pmu kvm takes no keys, since KVM shapes that PMU; leave them out, or use --pmu host");
	if (requested->engine == ENGINE_SOFT || requested->source == SOURCE_EXACT)
		return fail_usage(
			error,
			"--pmu kvm is KVM's own PMU, and cannot go with %s; leave that out, or use --pmu host",
			requested->engine == ENGINE_SOFT ? "the soft engine" : "--source exact");
	if (options->trace)
		return fail_usage(
			error,
			"with --pmu kvm the PMU's traffic stays inside KVM; leave out --trace, or use --pmu host");
	requested->engine = ENGINE_KVM;
	x86_edit_options(config)->kvm_pmu = true;
	return true;
}

static bool parse_host_pmu(const char *text, struct machine_config *config, GError **error)
{
	const char *model = host_pmu_model(error);

	if (!model)
		return false;

	g_autofree char *spec = g_strconcat(model, strchr(text, ','), NULL);

	config->pmu = g_intern_string(spec);
	return true;
}

static bool parse_pmu(const struct run_options *options, struct machine_config *config,
		      struct host_options *requested, GError **error)
{
	const char *const *models = config->board->pmu_models;
	const bool is_x86 = config->board == &x86_board;
	const char *text = options->pmu;

	if (text && g_ascii_strcasecmp(text, "off") == 0)
		return true;
	if (x86_options(config)->nested && text && !names_pmu(text, NESTED_PMU))
		return fail_usage(
			error, "--nested makes an AMD CPU; use --pmu amd or off, not '%s'", text);
	if (is_x86 && names_pmu(text, KVM_PMU_NAME))
		return parse_kvm_pmu(options, config, requested, error);
	if (is_x86 && names_pmu(text, "host"))
		return parse_host_pmu(text, config, error);
	config->pmu = text ?: x86_options(config)->nested ? NESTED_PMU : models[0];
	config->replaceable_pmu = text ? NULL : "";

	g_autofree char *model = g_ascii_strdown(config->pmu, (gssize)strcspn(config->pmu, ","));
	g_autofree char *list = g_strjoinv(", ", (char **)models);

	return g_strv_contains(models, g_strstrip(model)) ||
	       fail_usage(error, "unknown PMU model '%s' for %s guests; choose one of: %s, %s",
			  model, config->board->name, list, is_x86 ? "host, kvm, off" : "off");
}

static bool parse_timing(const char *text, struct machine_config *config, GError **error)
{
	static const char *const choices[] = { "model", "flat", NULL };
	uint32_t is_flat;

	if (!parse_choice("timing", text, choices, &is_flat, error))
		return false;
	config->timing_was_chosen = text;
	config->models_timing = text && !is_flat;
	return !config->models_timing || config->board == &x86_board ||
	       fail_usage(error, "%s guests have no timing model; leave out --timing",
			  config->board->name);
}

static bool parse_threads(const char *text, struct machine_config *config, GError **error)
{
	guint64 threads = 0;

	if (text && !g_ascii_string_to_unsigned(text, 10, 1, SOFT_MAX_THREADS, &threads, NULL))
		return fail_usage(error, "--threads '%s' is out of range; give 1 to %d", text,
				  SOFT_MAX_THREADS);
	config->threads = (uint32_t)threads;
	if (threads <= 1)
		return true;
	if (config->board != &x86_board)
		return fail_usage(error, "%s guests run on one thread; leave out --threads",
				  config->board->name);
	if (config->skid)
		return fail_usage(error, "--skid needs one thread; leave out --threads");
	return !config->repeatable ||
	       fail_usage(error, "a repeatable guest runs on one thread; add --repeatable off");
}

static bool parse_soft_options(const struct run_options *options, struct machine_config *config,
			       struct host_options *requested, GError **error)
{
	const char *soft_only = run_options_soft_only(options);
	guint64 skid = 0;
	uint32_t off;

	if (!parse_choice("repeatable", options->repeatable, on_or_off, &off, error) ||
	    !parse_timing(options->timing, config, error))
		return false;
	/* A guest that talks to others, or asks for entropy, is likely to make secrets. */
	config->repeatable =
		options->repeatable ? !off : !options->devices.rng && !options->devices.nets;
	if (options->skid &&
	    !g_ascii_string_to_unsigned(options->skid, 10, 0, MAX_SKID, &skid, NULL))
		return fail_usage(error, "--skid '%s' is out of range; give cycles, from 0 to %d",
				  options->skid, MAX_SKID);
	config->skid = (uint32_t)skid;
	if (!parse_threads(options->threads, config, error))
		return false;
	if (options->nested && config->board != &x86_board)
		return fail_usage(error, "%s guests cannot be nested; use an x86_64 one",
				  config->board->name);
	if (options->cpu && config->board != &x86_board)
		return fail_usage(error, "%s guests have only one kind of CPU; leave out --cpu",
				  config->board->name);
	if (options->nested)
		x86_edit_options(config)->nested = true;
	if (!soft_only)
		return true;
	if (requested->engine == ENGINE_KVM || requested->source == SOURCE_PERF ||
	    requested->source == SOURCE_CLOCK)
		return fail_usage(error,
				  "%s needs the soft engine; leave out --engine and --source",
				  soft_only);
	requested->engine = ENGINE_SOFT;
	return true;
}

static bool has_disk(const GPtrArray *attachments)
{
	for (guint i = 0; i < attachments->len; i++)
		if (((const struct attachment *)attachments->pdata[i])->kind == ATTACH_DISK)
			return true;
	return false;
}

static bool check_without_kernel(const struct run_options *options, GError **error)
{
	if (options->restore || options->incoming)
		return true;
	if (options->initrd || options->append)
		return fail_usage(error,
				  "there is no kernel to boot with %s; name one with --kernel FILE",
				  options->initrd ? "--initrd" : "--append");
	return options->firmware.name || has_disk(options->devices.attachments) ||
	       fail_usage(
		       error,
		       "there is no kernel to boot; name one with --kernel FILE, or a disk that has one with --disk FILE");
}

static bool read_files(const struct run_options *options, struct boot_files *files, GError **error)
{
	files->command_line = options->append;
	if (!options->kernel)
		return check_without_kernel(options, error);
	if (options->firmware.name || options->firmware.variables)
		return fail_usage(
			error,
			"a --kernel boots without firmware; leave out that, or --firmware and --firmware-vars");
	if (options->defers_kernel)
		return true;
	files->kernel = image_read_kernel(options->kernel, error);
	if (files->kernel && options->initrd)
		files->initrd = image_read_initrd(options->initrd, error);
	return files->kernel && (files->initrd || !options->initrd);
}

bool run_options_parse_machine(const struct run_options *options, const struct image *kernel,
			       struct machine_config *config, struct host_options *requested,
			       GError **error)
{
	if (!parse_host_options(options, requested, error))
		return false;
	config->board = find_board(options->arch, kernel, error);
	return config->board && parse_memory(options->memory ?: DEFAULT_MEMORY, config, error) &&
	       parse_cpus(options->cpus ?: "1", config, error) &&
	       parse_soft_options(options, config, requested, error) &&
	       parse_pmu(options, config, requested, error);
}

static bool plan_machine(const struct run_options *options, struct run_plan *plan, GError **error)
{
	struct host_options requested;

	return run_options_parse_machine(options, plan->files.kernel, &plan->config, &requested,
					 error) &&
	       host_choose(&requested, &plan->config, &plan->remark, error);
}

static bool take_saved_level(struct run_options *options, const struct snapshot_shape *shape,
			     const struct x86_options *saved, GError **error)
{
	const bool has_level = g_str_equal(shape->board, x86_board.name) &&
			       g_str_equal(shape->engine, engine_choice_names[ENGINE_SOFT]) &&
			       saved->level < X86_LEVELS;
	const char *name = has_level ? x86_level_names[saved->level] : NULL;

	if (options->cpu && (!name || g_ascii_strcasecmp(options->cpu, name) != 0))
		return fail(error, "the snapshot %s was saved with %s; leave out --cpu",
			    options->restore, name ?: "another CPU");
	/* For another engine or board, snapshot_load() has the better refusal. */
	if (g_ascii_strcasecmp(options->engine, engine_choice_names[ENGINE_KVM]) != 0 &&
	    g_ascii_strcasecmp(options->arch, shape->board) == 0)
		options->cpu = (char *)name;
	return true;
}

/* The snapshot stands in for each option that was not given. */
static bool plan_restored_machine(const struct run_options *given, struct run_plan *plan,
				  GError **error)
{
	static const char *const sources[] = { [VPMU_SOURCE_EXACT] = "auto",
					       [VPMU_SOURCE_PERF] = "perf",
					       [VPMU_SOURCE_CLOCK] = "clock" };

	plan->snapshot = snapshot_open_file(given->restore, error);
	if (!plan->snapshot)
		return false;

	const struct snapshot_shape *shape = snapshot_shape(plan->snapshot);
	g_autofree char *memory = g_strdup_printf("%" PRIu64 "K", shape->memory_size / KIB);
	g_autofree char *cpus = g_strdup_printf("%u", shape->cpus);
	g_autofree char *skid = g_strdup_printf("%u", shape->skid);
	struct run_options options = *given;
	struct state_stream saved_options = snapshot_options(plan->snapshot);
	struct x86_options x86 = { 0 };

	/* If this fails, so does snapshot_load(), which says why. */
	if (g_str_equal(shape->board, x86_board.name))
		x86_options_transfer(&x86, &saved_options);
	if (given->nested && !x86.nested)
		return fail(error, "the snapshot %s was saved without --nested; leave that out",
			    given->restore);
	plan->saved_pmu = g_strdup(x86.kvm_pmu ? KVM_PMU_NAME : shape->pmu ?: "off");
	options.arch = given->arch ?: shape->board;
	options.engine = given->engine ?: shape->engine;
	options.source =
		given->source ?: (char *)sources[shape->source_kind % G_N_ELEMENTS(sources)];
	options.memory = given->memory ?: memory;
	options.cpus = given->cpus ?: cpus;
	options.nested = x86.nested;
	options.repeatable = given->repeatable ?: shape->repeatable;
	options.skid = given->skid ?: skid;
	options.pmu = given->pmu ?: plan->saved_pmu;
	return take_saved_level(&options, shape, &x86, error) &&
	       plan_machine(&options, plan, error);
}

static bool plan_firmware(const struct run_options *options, struct run_plan *plan, GError **error)
{
	/* A guest that migrates here without a disk needs nothing to boot from. */
	const bool may_boot_disk = !options->incoming || options->firmware.name ||
				   has_disk(options->devices.attachments);
	struct firmware_options firmware = options->firmware;

	firmware.shares_variables |= options->incoming != NULL;
	if (!firmware_options_parse(&firmware, &plan->config, error) ||
	    (!options->kernel && may_boot_disk &&
	     !firmware_options_open(&firmware, &plan->config, plan->snapshot, &plan->firmware,
				    error)))
		return false;
	plan->config.firmware = plan->firmware;
	return !options->firmware.reboot || options->kernel || plan->firmware ||
	       fail_usage(error,
			  "--reboot needs a kernel to boot again; give --kernel beside --restore");
}

static bool plan_incoming(const struct run_options *options, struct run_plan *plan, GError **error)
{
	if (!options->incoming)
		return true;
	if (options->restore || options->trace)
		return fail_usage(error, "--incoming cannot go with %s; leave one out",
				  options->restore ? "--restore" : "--trace");
	plan->awaits_snapshot = plan->has_monitor = true;
	if (g_str_equal(options->incoming, "defer"))
		return options->qmp ||
		       fail_usage(error, "--incoming defer waits for QMP; add --qmp SOCKET");
	plan->incoming_uri = options->incoming;
	return address_check(options->incoming, error);
}

bool run_plan_make(const struct run_options *options, struct run_plan *plan, GError **error)
{
	uint32_t sandbox_off;

	*plan = (struct run_plan){
		.config = { .console_in = STDIN_FILENO,
			    .console_out = STDOUT_FILENO,
			    .profiled = options->profiled,
			    .attachments = options->devices.attachments },
		.has_monitor = options->qmp,
		.trace_path = options->trace,
		.qmp_path = options->qmp,
		.snapshot_folder = options->snapshot_dir ?:
					   options->qmp	 ? "." :
							   NULL,
	};
	if (!parse_timeout(options->timeout ?: "0", &plan->timeout_ms, error) ||
	    !parse_choice("sandbox", options->sandbox, on_or_off, &sandbox_off, error) ||
	    !plan_incoming(options, plan, error) ||
	    !device_options_parse(&options->devices, error) ||
	    !run_files_claim(options, plan->timeout_ms, error) ||
	    !read_files(options, &plan->files, error))
		return false;
	if (options->trace && options->restore)
		return fail_usage(
			error, "a trace starts at the PMU's reset; leave out --restore or --trace");
	if (options->trace && options->pmu && g_ascii_strcasecmp(options->pmu, "off") == 0)
		return fail_usage(error,
				  "there is no PMU to trace; leave out --pmu off or --trace");
	plan->sandbox = !sandbox_off;
	return (options->restore ? plan_restored_machine : plan_machine)(options, plan, error) &&
	       plan_firmware(options, plan, error) &&
	       (!options->trace || trace_files_claim(options->trace, plan->config.cpus, error));
}

void run_plan_clear(struct run_plan *plan)
{
	run_plan_drop_files(plan);
	g_clear_pointer(&plan->snapshot, snapshot_close);
	g_clear_pointer(&plan->firmware, firmware_free);
	g_free(plan->remark);
	g_free(plan->saved_pmu);
}

void run_plan_drop_files(struct run_plan *plan)
{
	g_clear_pointer(&plan->files.kernel, image_free);
	g_clear_pointer(&plan->files.initrd, image_free);
}
