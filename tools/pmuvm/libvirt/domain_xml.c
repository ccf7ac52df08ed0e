/* SPDX-License-Identifier: MIT */
/* Writes `run`'s options as a libvirt domain. */
#include <inttypes.h>
#include <string.h>

#include "arch/x86/options.h"
#include "devices/disk/chain.h"
#include "tools/pmuvm/host.h"
#include "tools/pmuvm/libvirt/cpu.h"
#include "tools/pmuvm/libvirt/domain.h"
#include "tools/pmuvm/libvirt/request.h"
#include "vmm/kvm/kvm.h"

#define LETTERS 26

struct domain {
	const struct run_options *options;
	const struct target *target;
	struct machine_config config;
	bool on_kvm;
	const char *model; /* of the CPU, or NULL for the engine's */
	GString *xml;
};

/* Escapes the arguments. */
static G_GNUC_PRINTF(2, 3) void add_line(struct domain *domain, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *line = g_markup_vprintf_escaped(format, arguments);

	va_end(arguments);
	g_string_append_printf(domain->xml, "%s\n", line);
}

static char *absolute(const char *path)
{
	g_autofree char *here = g_get_current_dir();

	return g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(here, path, NULL);
}

/* XML has no way to write some characters, and turns others into spaces. */
static bool check_text(const char *text, GError **error)
{
	bool plain = !text || g_utf8_validate(text, -1, NULL);

	for (const char *c = text; c && *c; c++)
		plain &= !g_ascii_iscntrl(*c);
	if (plain)
		return true;

	g_autofree char *shown = g_strescape(text, NULL);

	return fail_usage(error, "libvirt cannot keep '%s'; use UTF-8 with no control characters",
			  shown);
}

static bool is_qcow2(const struct attachment *disk)
{
	return disk_named_format(disk->path, disk->format) == DISK_FORMAT_QCOW2;
}

static bool check_attachment(const struct attachment *attachment, GError **error)
{
	if (attachment->forwards && *attachment->forwards)
		return fail_usage(
			error,
			"a domain's user network has no hostfwd; use --net tap, or `pmuvm run`");
	return check_text(attachment->path, error) && check_text(attachment->name, error) &&
	       check_text(attachment->mac, error);
}

/* libvirt follows every header, so the rule for backing files applies here. */
static bool check_backing(struct attachment *attachment, GError **error)
{
	if (attachment->kind != ATTACH_DISK || !is_qcow2(attachment))
		return true;
	attachment->format = DISK_FORMAT_QCOW2;
	return attachment_find_backing(attachment, error);
}

static bool has_attachment(const struct run_options *options, enum attachment_kind kind)
{
	const GPtrArray *attachments = options->devices.attachments;

	for (guint i = 0; i < attachments->len; i++)
		if (((const struct attachment *)attachments->pdata[i])->kind == kind)
			return true;
	return false;
}

static bool check_boot(const struct run_options *options, GError **error)
{
	const struct firmware_options *firmware = &options->firmware;

	if (options->kernel && (firmware->name || firmware->variables))
		return fail_usage(
			error,
			"a --kernel boots without firmware; leave out that, or --firmware and --firmware-vars");
	if (!options->kernel &&
	    (options->initrd || options->append || !has_attachment(options, ATTACH_DISK)))
		return fail_usage(
			error,
			"there is no kernel to boot; name one with --kernel FILE, or give only a --disk that has one");
	return g_strcmp0(firmware->variables, "off") != 0 ||
	       fail_usage(error,
			  "libvirt keeps a domain's variables; leave out --firmware-vars off");
}

static bool check_options(const char *name, const struct run_options *options, GError **error)
{
	const char *const texts[] = { name,
				      options->kernel,
				      options->initrd,
				      options->append,
				      options->pmu,
				      options->firmware.name,
				      options->firmware.variables };
	const GPtrArray *attachments = options->devices.attachments;
	struct run_options without_cpu = *options;

	if (options->trace || options->timeout || options->qmp || options->snapshot_dir ||
	    options->restore || options->incoming)
		return fail_usage(
			error,
			"a domain takes no --trace, --timeout, --qmp, --snapshot-dir, --restore or --incoming; virsh stops, saves, restores and migrates it");
	/* A domain has a word for the CPU, and none for the soft engine's other options. */
	without_cpu.cpu = NULL;
	if (run_options_soft_only(&without_cpu))
		return fail_usage(error, "a domain takes no %s; use pmuvm run",
				  run_options_soft_only(&without_cpu));
	if (!*name || strchr(name, '/'))
		return fail_usage(error, "a domain's name cannot be empty or have a slash in it");
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		if (!check_text(texts[i], error))
			return false;
	if (!device_options_parse(&options->devices, error))
		return false;
	for (guint i = 0; i < attachments->len; i++)
		if (!check_attachment(attachments->pdata[i], error) ||
		    !check_backing(attachments->pdata[i], error))
			return false;
	return check_boot(options, error);
}

/* Against a source that has everything, since the domain's own may be on another host. */
static bool check_pmu(const char *spec, GError **error)
{
	const struct vpmu_source_config config = { .size = sizeof(config),
						   .events = VPMU_EVENT_BIT(VPMU_EVENT_COUNT) - 1,
						   .branch_features = VPMU_BRANCHES_ALL };
	struct vpmu_error cause;
	struct vpmu_source *source = vpmu_source_open(&config, &cause);
	struct vpmu *pmu = source ? vpmu_create(spec, source, &cause) : NULL;
	const bool valid = pmu;

	g_clear_pointer(&pmu, vpmu_destroy);
	g_clear_pointer(&source, vpmu_source_close);
	return valid || fail_usage(error, "%s", cause.message);
}

/* This host's kernel file and KVM are asked only what --arch and --engine leave open. */
static bool plan(struct domain *domain, GError **error)
{
	const struct run_options *options = domain->options;
	struct machine_config *config = &domain->config;
	const bool asks_kernel = options->kernel && !options->arch;
	struct image *kernel = asks_kernel ? image_read_kernel(options->kernel, error) : NULL;
	g_autofree char *remark = NULL;
	struct host_options requested;
	const bool parsed = (kernel || !asks_kernel) &&
			    run_options_parse_machine(options, kernel, config, &requested, error) &&
			    firmware_options_parse(&options->firmware, config, error);

	g_clear_pointer(&kernel, image_free);
	if (!parsed || (config->pmu && !check_pmu(config->pmu, error)))
		return false;
	domain->target = target_of_board(config->board);
	if (!domain->target)
		return fail_usage(error, "%s guests cannot be domains; use `pmuvm run`",
				  config->board->name);
	if (requested.engine == ENGINE_AUTO && !host_choose(&requested, config, &remark, error))
		return false;
	if (remark)
		g_message("%s", remark);
	domain->model = requested.has_level ? cpu_model_for_level(requested.level) : NULL;
	domain->on_kvm = requested.engine == ENGINE_KVM || config->engine == &kvm_engine;
	return true;
}

static bool has_pmu(const struct domain *domain)
{
	return domain->config.pmu || x86_options(&domain->config)->kvm_pmu;
}

static void add_own_options(struct domain *domain)
{
	const struct run_options *options = domain->options;
	const char *const entries[][2] = { { "pmu", has_pmu(domain) ? options->pmu : NULL },
					   { "source", options->source },
					   { "rdpmc", options->rdpmc },
					   { "sandbox", options->sandbox } };
	bool begun = false;

	for (size_t i = 0; i < G_N_ELEMENTS(entries); i++) {
		if (!entries[i][1])
			continue;
		if (!begun)
			add_line(domain, "  <sysinfo type='fwcfg'>");
		begun = true;
		add_line(domain, "    <entry name='" DOMAIN_OPTION_PREFIX "%s'>%s</entry>",
			 entries[i][0], entries[i][1]);
	}
	if (begun)
		add_line(domain, "  </sysinfo>");
}

static void add_kernel(struct domain *domain)
{
	const struct run_options *options = domain->options;
	g_autofree char *kernel = absolute(options->kernel);
	g_autofree char *initrd = options->initrd ? absolute(options->initrd) : NULL;

	add_line(domain, "    <kernel>%s</kernel>", kernel);
	if (initrd)
		add_line(domain, "    <initrd>%s</initrd>", initrd);
	if (options->append)
		add_line(domain, "    <cmdline>%s</cmdline>", options->append);
}

static const char *firmware_name(const struct domain *domain)
{
	if (domain->options->kernel)
		return "";
	return domain->options->firmware.name ?: target_is_x86(domain->target) ? "bios" : "uefi";
}

static void add_firmware(struct domain *domain)
{
	const char *name = firmware_name(domain);
	const char *variables = domain->options->firmware.variables;
	g_autofree char *code = absolute(name);
	g_autofree char *nvram = variables ? absolute(variables) : NULL;

	if (g_str_equal(name, "bios"))
		return;
	if (g_str_equal(name, "uefi"))
		add_line(domain,
			 "    <firmware>\n      <feature enabled='no' name='secure-boot'/>\n"
			 "    </firmware>");
	else
		add_line(domain, "    <loader readonly='yes' type='%s'>%s</loader>",
			 nvram ? "pflash" : "rom", code);
	if (nvram)
		add_line(domain, "    <nvram>%s</nvram>", nvram);
}

static void add_os(struct domain *domain)
{
	const bool x86 = target_is_x86(domain->target);

	if (g_str_equal(firmware_name(domain), "uefi"))
		add_line(domain, "  <os firmware='efi'>");
	else
		add_line(domain, "  <os>");
	add_line(domain, "    <type arch='%s' machine='%s'>hvm</type>", domain->target->name,
		 x86 ? "pc" : "virt");
	(domain->options->kernel ? add_kernel : add_firmware)(domain);
	add_line(domain, "  </os>\n  <features>");
	if (x86)
		add_line(domain, "    <acpi/>");
	add_line(domain, "    <pmu state='%s'/>\n  </features>", has_pmu(domain) ? "on" : "off");
	if (domain->model)
		add_line(domain, "  <cpu check='none'>\n    <model>%s</model>\n  </cpu>",
			 domain->model);
	else
		add_line(domain, "  <cpu mode='%s'/>",
			 domain->on_kvm ? "host-passthrough" : "maximum");
}

static void add_disk(struct domain *domain, const struct attachment *disk, uint32_t index)
{
	g_autofree char *path = absolute(disk->path);

	add_line(domain, "    <disk type='file' device='disk'>");
	add_line(domain, "      <driver type='%s' discard='%s'/>", is_qcow2(disk) ? "qcow2" : "raw",
		 disk->discard && !disk->read_only ? "unmap" : "ignore");
	add_line(domain, "      <source file='%s'/>", path);
	add_line(domain, "      <target dev='vd%s%c' bus='virtio'/>", index < LETTERS ? "" : "a",
		 'a' + index % LETTERS);
	if (!domain->options->kernel)
		add_line(domain, "      <boot order='%u'/>", index + 1);
	if (disk->name)
		add_line(domain, "      <serial>%s</serial>", disk->name);
	if (disk->read_only)
		add_line(domain, "      <readonly/>");
	add_line(domain, "    </disk>");
}

static void add_filesystem(struct domain *domain, const struct attachment *share)
{
	g_autofree char *path = absolute(share->path);

	add_line(domain, "    <filesystem>\n      <driver type='virtiofs'/>");
	add_line(domain, "      <source dir='%s'/>\n      <target dir='%s'/>", path, share->name);
	if (share->read_only)
		add_line(domain, "      <readonly/>");
	add_line(domain, "    </filesystem>");
}

static void add_interface(struct domain *domain, const struct attachment *card)
{
	const bool is_tap = card->kind == ATTACH_NET_TAP;

	add_line(domain, "    <interface type='%s'>\n      <model type='virtio'/>",
		 is_tap ? "ethernet" : "user");
	if (is_tap)
		add_line(domain, "      <target dev='%s' managed='no'/>", card->name);
	if (card->mac)
		add_line(domain, "      <mac address='%s'/>", card->mac);
	add_line(domain, "    </interface>");
}

static void add_devices(struct domain *domain, const char *emulator)
{
	const GPtrArray *attachments = domain->options->devices.attachments;
	uint32_t disks = 0;

	add_line(domain, "  <devices>\n    <emulator>%s</emulator>", emulator);
	for (guint i = 0; i < attachments->len; i++) {
		const struct attachment *attachment = attachments->pdata[i];

		if (attachment->kind == ATTACH_DISK) {
			add_disk(domain, attachment, disks++);
		} else if (attachment->kind == ATTACH_BALLOON) {
			add_line(
				domain,
				"    <memballoon model='virtio' autodeflate='on' freePageReporting='on'/>");
		} else if (attachment->kind == ATTACH_SHARE) {
			add_filesystem(domain, attachment);
		} else if (attachment->kind == ATTACH_RNG) {
			add_line(domain, "    <rng model='virtio'>\n"
					 "      <backend model='builtin'/>\n    </rng>");
		} else {
			add_interface(domain, attachment);
		}
	}
	add_line(domain, "    <serial type='pty'/>\n    <controller type='usb' model='none'/>");
	if (!domain->options->devices.balloon)
		add_line(domain, "    <memballoon model='none'/>");
	add_line(domain, "  </devices>");
}

static char *emulator_beside_pmuvm(const struct target *target, GError **error)
{
	g_autofree char *pmuvm = g_file_read_link("/proc/self/exe", error);

	return pmuvm ? g_strconcat(pmuvm, "-system-", target->name, NULL) : NULL;
}

char *domain_xml(const char *name, const struct run_options *options, const char *emulator,
		 GError **error)
{
	struct domain domain = { .options = options };

	if (!check_options(name, options, error) || !check_text(emulator, error) ||
	    !plan(&domain, error))
		return NULL;

	g_autofree char *path =
		emulator ? absolute(emulator) : emulator_beside_pmuvm(domain.target, error);

	if (!path)
		return NULL;
	domain.xml = g_string_new(NULL);
	add_line(&domain, "<domain type='%s'>\n  <name>%s</name>", domain.on_kvm ? "kvm" : "qemu",
		 name);
	if (options->firmware.uuid)
		add_line(&domain, "  <uuid>%s</uuid>", options->firmware.uuid);
	add_line(&domain, "  <memory unit='KiB'>%" PRIu64 "</memory>\n  <vcpu>%u</vcpu>",
		 domain.config.memory_size / KIB, domain.config.cpus);
	if (has_attachment(options, ATTACH_SHARE))
		add_line(&domain, "  <memoryBacking>\n    <source type='memfd'/>\n"
				  "    <access mode='shared'/>\n  </memoryBacking>");
	add_own_options(&domain);
	add_os(&domain);
	add_devices(&domain, path);
	add_line(&domain, "</domain>");
	return g_string_free(domain.xml, FALSE);
}
