/* SPDX-License-Identifier: MIT */
/* QEMU's options, and what those that describe the machine as a whole mean to pmuvm. */
#include <string.h>

#include "tools/pmuvm/libvirt/parser.h"
#include "tools/pmuvm/libvirt/refusals.h"

static const struct target targets[] = {
	{ "x86_64", "x86_64", "pc pc-i440fx-* q35 pc-q35-*",
	  (const char *const[]){ "qemu64", "kvm64", "max", "host", NULL }, "-x86_64-cpu" },
	{ "aarch64", "arm64", "virt virt-*",
	  (const char *const[]){ "cortex-a57", "cortex-a53", "cortex-a72", "max", NULL },
	  "-arm-cpu" },
};

const struct target *target_of_program(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
		g_autofree char *suffix = g_strconcat("-system-", targets[i].name, NULL);

		if (g_str_has_suffix(name, suffix))
			return &targets[i];
	}
	return NULL;
}

const struct target *target_of_board(const struct board *board)
{
	for (size_t i = 0; i < G_N_ELEMENTS(targets); i++)
		if (g_str_equal(board->name, targets[i].board))
			return &targets[i];
	return NULL;
}

bool target_is_x86(const struct target *target)
{
	return g_str_equal(target->name, "x86_64");
}

char *keep(const struct parser *parser, const char *text)
{
	return g_string_chunk_insert_const(parser->request->strings, text);
}

void leave_out(struct parser *parser, const char *what)
{
	char *kept = keep(parser, what);

	if (!g_ptr_array_find(parser->request->left_out, kept, NULL))
		g_ptr_array_add(parser->request->left_out, kept);
}

bool rule_apply(const struct rule *rule, struct parser *parser, const char *name,
		GHashTable *settings, GError **error)
{
	if (rule->left_out)
		leave_out(parser, rule->left_out);
	return (!rule->take || rule->take(parser, settings, error)) &&
	       settings_finish(settings, name, rule->harmless, error);
}

static bool take_accelerator(struct parser *parser, GHashTable *settings, GError **error)
{
	const char *name = settings_take(settings, "accel") ?: "";

	parser->request->options.engine = keep(parser, g_str_equal(name, "kvm") ? "kvm" : "soft");
	return matches_any("kvm tcg", name) ||
	       fail_usage(error, "there is no accelerator '%s'; use a domain of type kvm or qemu",
			  name);
}

static bool take_machine(struct parser *parser, GHashTable *settings, GError **error)
{
	struct request *request = parser->request;
	const char *type = settings_take(settings, "type") ?: "";

	request->probes = g_str_equal(type, "none");
	if (request->probes) {
		settings_take(settings, "accel");
		return true;
	}
	request->dumps_memory = g_strcmp0(settings_take(settings, "dump-guest-core"), "off") != 0;
	if (!matches_any(request->target->machines, type))
		return fail_usage(error, "there is no machine '%s'; use one of: %s", type,
				  request->target->machines);
	if (g_strcmp0(settings_take(settings, "acpi"), "off") == 0 &&
	    target_is_x86(request->target))
		leave_out(parser, "turning ACPI off");
	if (!take_flash(parser, settings, error))
		return false;
	return !g_hash_table_contains(settings, "accel") ||
	       take_accelerator(parser, settings, error);
}

static bool take_memory(struct parser *parser, GHashTable *settings, GError **error)
{
	parser->request->options.memory = settings_take(settings, "size");
	return !g_hash_table_contains(settings, "maxmem") || check_not_lacking("pc-dimm", error);
}

/* virtiofsd is given copies of the guest's requests, so nothing needs RAM to be shared. */
static bool take_object(struct parser *parser, GHashTable *settings, GError **error)
{
	const char *type = settings_take(settings, "qom-type") ?: "";

	if (!g_str_has_prefix(type, "memory-backend-"))
		return matches_any("secret rng-random rng-builtin", type) ||
		       (check_not_lacking(type, error) &&
			fail_usage(
				error,
				"the object '%s' is not supported; remove what asks for it from the domain",
				type));
	if (settings_take_flag(settings, "hugetlb") || settings_take_flag(settings, "prealloc"))
		return fail_usage(
			error,
			"RAM and huge pages cannot be reserved; remove <hugepages> and <allocation> from <memoryBacking>");
	if (settings_take(settings, "host-nodes"))
		leave_out(parser, "a NUMA policy for RAM, beyond libvirt's for the process");
	if (!g_str_equal(type, "memory-backend-ram"))
		leave_out(parser, "a file behind RAM (virtiofs needs none)");
	return true;
}

static bool take_numa(struct parser *parser, GHashTable *settings, GError **error)
{
	return g_strcmp0(settings_take(settings, "nodeid"), "0") == 0 ||
	       fail_usage(error, "a guest has one NUMA node; remove <numa> from <cpu>");
}

static bool take_audio(struct parser *parser, GHashTable *settings, GError **error)
{
	return g_strcmp0(settings_take(settings, "driver"), "none") == 0 ||
	       fail_usage(error, "a domain can have no sound; remove <audio> and <sound>");
}

/* Without a <topology>, libvirt asks for a socket for each vCPU. */
static bool take_cpus(struct parser *parser, GHashTable *settings, GError **error)
{
	char *cpus = settings_take(settings, "cpus");
	const char *most = settings_take(settings, "maxcpus");
	const bool sockets = !g_str_equal(settings_take(settings, "sockets") ?: "1", "1");
	const bool cores = !g_str_equal(settings_take(settings, "cores") ?: "1", "1");

	parser->request->options.cpus = cpus;
	if (most && g_strcmp0(most, cpus) != 0)
		return fail_usage(error,
				  "vCPUs cannot be added later; remove 'current' from <vcpu>");
	if (sockets && cores)
		return fail_usage(error, "all vCPUs are cores of one socket; remove <topology>");
	if (sockets)
		leave_out(parser, "a socket for each vCPU (they are cores of one)");
	return true;
}

/* The value is all the rest, since libvirt may or may not have doubled the commas in it. */
static bool take_own_option(struct parser *parser, const char *argument, GError **error)
{
	struct run_options *options = &parser->request->options;
	const struct {
		const char *name;
		char **value;
	} known[] = { { "pmu", &options->pmu },
		      { "source", &options->source },
		      { "rdpmc", &options->rdpmc },
		      { "sandbox", &options->sandbox } };

	for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
		g_autofree char *start =
			g_strconcat("name=" DOMAIN_OPTION_PREFIX, known[i].name, ",string=", NULL);

		if (!g_str_has_prefix(argument, start))
			continue;

		g_autoptr(GString) value = g_string_new(argument + strlen(start));

		g_string_replace(value, ",,", ",", 0);
		*known[i].value = keep(parser, value->str);
		return true;
	}
	return fail_usage(
		error,
		"the fwcfg entry '%.200s' is not supported; there are " DOMAIN_OPTION_PREFIX
		"pmu, source, rdpmc and sandbox",
		argument);
}

static bool take_incoming(struct parser *parser, GHashTable *settings, GError **error)
{
	parser->request->awaits_snapshot = true;
	return true;
}

static const struct rule rules[] = {
	{ "-machine -M", take_machine,
	  "usb=off vmport=off hpet=off mem-merge=off graphics=off gic-version=2 memory-backend=*",
	  NULL, "type" },
	{ "-accel", take_accelerator, "", NULL, "accel" },
	{ "-cpu", take_cpu, "migratable=*", NULL, "model" },
	{ "-m", take_memory, "", NULL, "size" },
	{ "-smp", take_cpus, "dies=1 clusters=1 threads=1", NULL, "cpus" },
	{ "-incoming", take_incoming, "defer=on", NULL, NULL },
	{ "-add-fd", take_fd_set, "opaque=*", NULL, NULL },
	{ "-chardev", take_chardev, "wait=off telnet=off", NULL, "backend" },
	{ "-mon", take_monitor, "id=* mode=control", NULL, "chardev" },
	{ "-qmp", take_qmp, "server=on wait=off nowait=on", NULL, "address" },
	{ "-serial", take_serial, "", NULL, "chardev" },
	{ "-blockdev", take_blockdev,
	  "auto-read-only=* cache.no-flush=* cache-size=* discard-no-unref=*", NULL, "driver" },
	{ "-netdev", take_netdev, "id=*", NULL, "type" },
	{ "-device", take_device, "*", NULL, "driver" },
	{ "-object", take_object,
	  "id=* format=* file=* filename=/dev/urandom filename=/dev/random size=* share=* "
	  "mem-path=* discard-data=* policy=* x-use-canonical-path-for-ramblock-id=*",
	  NULL, "qom-type" },
	{ "-numa", take_numa, "type=node cpus=* mem=* memdev=*", NULL, "type" },
	{ "-global", NULL,
	  "kvm-pit.lost_tick_policy=* *.disable_s3=1 *.disable_s4=1 ICH9-LPC.noreboot=*", NULL,
	  NULL },
	{ "-rtc", NULL, "base=utc driftfix=* clock=*",
	  "the HPET, and the settings of the RTC and PIT", NULL },
	{ "-smbios", take_smbios, "uuid=*", NULL, NULL },
	{ "-watchdog-action", NULL, "*", "the chipset's watchdog", NULL },
	{ "-audiodev", take_audio, "id=*", NULL, "driver" },
	{ "-display", NULL, "type=none", NULL, "type" },
	{ "-overcommit", NULL, "mem-lock=off", NULL, NULL },
	/* Disks have their places in the boot order, and pmuvm has a sandbox of its own. */
	{ "-name -msg -boot -sandbox", NULL, "*", NULL, NULL },
};

static bool take_flag(struct parser *parser, const char *option)
{
	struct request *request = parser->request;

	if (g_str_equal(option, "-S"))
		request->starts_paused = true;
	else if (g_str_equal(option, "-no-reboot"))
		request->reboots = false;
	else if (g_str_equal(option, "-no-shutdown"))
		request->outlives_guest = true;
	else if (g_str_equal(option, "-daemonize"))
		request->daemonizes = true;
	else if (g_str_equal(option, "-no-acpi") && target_is_x86(request->target))
		leave_out(parser, "turning ACPI off");
	else
		return matches_any("-no-user-config -nodefaults -nographic -no-hpet -no-acpi",
				   option);
	return true;
}

/* The options whose argument is one piece of text, commas and all. */
static const char **text_option(struct request *request, const char *option)
{
	if (g_str_equal(option, "-kernel"))
		return (const char **)&request->options.kernel;
	if (g_str_equal(option, "-initrd"))
		return (const char **)&request->options.initrd;
	if (g_str_equal(option, "-bios"))
		return (const char **)&request->options.firmware.name;
	if (g_str_equal(option, "-uuid"))
		return (const char **)&request->options.firmware.uuid;
	if (g_str_equal(option, "-append"))
		return (const char **)&request->options.append;
	return g_str_equal(option, "-pidfile") ? &request->pid_file : NULL;
}

static bool take_option(struct parser *parser, const char *option, const char *argument,
			GError **error)
{
	const char **text = text_option(parser->request, option);

	if (argument && text) {
		*text = keep(parser, argument);
		return true;
	}
	if (argument && g_str_equal(option, "-smbios") && take_oem_strings(parser, argument))
		return true;
	if (argument && g_str_equal(option, "-fw_cfg"))
		return take_own_option(parser, argument, error);
	for (size_t i = 0; argument && i < G_N_ELEMENTS(rules); i++) {
		if (!matches_any(rules[i].names, option))
			continue;

		g_autoptr(GHashTable) settings = settings_parse(argument, rules[i].first_key,
								parser->request->strings, error);

		return settings && rule_apply(&rules[i], parser, option, settings, error);
	}
	return check_not_lacking(option, error) &&
	       fail_usage(error,
			  "'%s %.200s' is not supported; remove what asks for it from the domain",
			  option, argument && *argument != '-' ? argument : "");
}

/* Graphics come before any other error, since they bring a tablet, sound and more with them. */
static bool check_no_graphics(const char *const *arguments, GError **error)
{
	for (; *arguments; arguments++)
		if (is_graphics_option(arguments[0], arguments[1]))
			return check_not_lacking(arguments[0], error);
	return true;
}

/* Goes on after the first error, to find the monitor. */
static bool take_options(struct parser *parser, const char *const *arguments, GError **error)
{
	bool valid = check_no_graphics(arguments, error);

	while (*arguments) {
		const char *option = *arguments++;

		if (take_flag(parser, option))
			continue;
		if (take_option(parser, option, *arguments, valid ? error : NULL))
			arguments++;
		else
			valid = false;
	}
	return valid;
}

static bool take_all(struct parser *parser, const char *const *arguments, GError **error)
{
	struct request *request = parser->request;

	if (!take_options(parser, arguments, error))
		return false;
	request->options.repeatable = keep(parser, "off");
	if (parser->pmu_off)
		request->options.pmu = keep(parser, "off");
	if (!request->monitor)
		return fail_usage(
			error,
			"this program is for libvirt to start, as a domain's <emulator>; by hand, use `pmuvm run`");
	if (request->daemonizes && !request->probes)
		return fail_usage(error, "-daemonize needs -machine none; leave it out");
	return request->probes || finish_firmware(parser, error);
}

bool request_parse(struct request *request, const struct target *target,
		   const char *const *arguments, GError **error)
{
	g_autoptr(GHashTable) fd_sets = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) block_nodes =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	g_autoptr(GHashTable) taps = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct parser parser = { .request = request,
				 .fd_sets = fd_sets,
				 .block_nodes = block_nodes,
				 .taps = taps,
				 .addresses = addresses };

	*request = (struct request){
		.target = target,
		.options.devices.attachments = attachments_new(),
		.reboots = true,
		.cpu_features = "",
		.unused_fds = g_array_new(FALSE, FALSE, sizeof(int)),
		.chardevs = g_ptr_array_new_with_free_func(g_free),
		.oem_strings = g_ptr_array_new(),
		.left_out = g_ptr_array_new(),
		.strings = g_string_chunk_new(4 * KIB),
	};
	request->options.arch = keep(&parser, target->board);
	return take_all(&parser, arguments, error);
}

void request_clear(struct request *request)
{
	device_options_clear(&request->options.devices);
	g_array_unref(request->unused_fds);
	g_ptr_array_unref(request->chardevs);
	g_ptr_array_unref(request->oem_strings);
	g_ptr_array_unref(request->left_out);
	g_string_chunk_free(request->strings);
}
