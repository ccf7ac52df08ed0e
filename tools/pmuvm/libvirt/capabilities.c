/* SPDX-License-Identifier: MIT */
/* libvirt's questions about the emulator. See refusals.h for why it is told of so much. */
#include <unistd.h>

#include "arch/boards.h"
#include "config.h"
#include "tools/pmuvm/libvirt/cpu.h"
#include "tools/pmuvm/libvirt/queries.h"
#include "tools/pmuvm/libvirt/refusals.h"
#include "vmm/kvm/kvm.h"

/* A domain that QEMU has run names a version of its machine. All are the same board here. */
#define OLDEST_MACHINE	2
#define NEWEST_MACHINE	11
#define DEFAULT_MACHINE G_STRINGIFY(QEMU_MAJOR) "." G_STRINGIFY(QEMU_MINOR)
/* For QEMU's q35, libvirt prefers firmware that needs SMM. 20-pmuvm-ovmf.json goes by this name. */
#define OWN_Q35_MACHINE "pc-q35-pmuvm"

static const struct target *target_of(const struct qmp_call *call)
{
	return ((const struct emulator *)call->opaque)->request.target;
}

static const struct board *board_of(const struct target *target)
{
	const struct board *const *board = boards;

	while (!g_str_equal((*board)->name, target->board))
		board++;
	return *board;
}

static bool is_x86(const struct qmp_call *call)
{
	return target_is_x86(target_of(call));
}

json_t *answer_empty_list(const struct qmp_call *call, GError **error)
{
	return json_array();
}

static void add_names(json_t *list, const char *words)
{
	g_auto(GStrv) names = g_strsplit(words, " ", 0);

	for (char **name = names; *name; name++)
		json_array_append_new(list, json_pack("{ss ss}", "name", *name, "type", "str"));
}

static json_t *query_target(const struct qmp_call *call, GError **error)
{
	return json_pack("{ss}", "arch", target_of(call)->name);
}

static bool can_open_kvm(const struct qmp_call *call)
{
	return board_of(target_of(call))->kvm && access(kvm_device_path(), R_OK | W_OK) == 0;
}

static json_t *query_kvm(const struct qmp_call *call, GError **error)
{
	return json_pack("{sb sb}", "present", board_of(target_of(call))->kvm != NULL, "enabled",
			 can_open_kvm(call));
}

static void add_machine(json_t *list, const struct target *target, const char *name,
			const char *alias)
{
	json_array_append_new(
		list, json_pack("{ss ss* sb si sb sb sb ss ss+}", "name", name, "alias", alias,
				"is-default", alias && !g_str_equal(alias, "q35"), "cpu-max",
				board_of(target)->max_cpus, "hotpluggable-cpus", false,
				"deprecated", false, "acpi", true, "default-ram-id", "ram",
				"default-cpu-type", target->cpus[0], target->cpu_type_suffix));
}

static void add_machines(json_t *list, const struct target *target, const char *family,
			 const char *alias)
{
	for (uint32_t major = OLDEST_MACHINE; major <= NEWEST_MACHINE; major++) {
		for (uint32_t minor = 0; minor <= (major == 2 ? 12 : 2); minor++) {
			g_autofree char *name = g_strdup_printf("%s-%u.%u", family, major, minor);

			add_machine(list, target, name,
				    g_str_has_suffix(name, "-" DEFAULT_MACHINE) ? alias : NULL);
		}
	}
}

static json_t *query_machines(const struct qmp_call *call, GError **error)
{
	json_t *list = json_array();

	if (is_x86(call)) {
		add_machines(list, target_of(call), "pc-i440fx", "pc");
		add_machines(list, target_of(call), "pc-q35", NULL);
		add_machine(list, target_of(call), OWN_Q35_MACHINE, "q35");
	} else {
		add_machines(list, target_of(call), "virt", "virt");
	}
	return list;
}

static void add_cpu_models(json_t *list, const struct target *target, const char *const *names)
{
	for (; *names; names++)
		json_array_append_new(list, json_pack("{ss ss+ sb s[]}", "name", *names, "typename",
						      *names, target->cpu_type_suffix, "static",
						      false, "unavailable-features"));
}

static json_t *query_cpu_definitions(const struct qmp_call *call, GError **error)
{
	const struct target *target = target_of(call);
	json_t *list = json_array();

	add_cpu_models(list, target, target->cpus);
	for (enum x86_level level = 0; is_x86(call) && level < X86_LEVELS; level++) {
		g_auto(GStrv) names = g_strsplit(cpu_models_of_level(level), " ", 0);

		add_cpu_models(list, target, (const char *const *)names);
	}
	return list;
}

static void set_features(json_t *properties, const char *words, bool value)
{
	g_auto(GStrv) names = g_strsplit(words, " ", 0);

	for (char **name = names; *name; name++)
		json_object_set_new(properties, *name, json_boolean(value));
}

/*
 * libvirt makes a host-model CPU of this. It asks for "host" on KVM, and otherwise for "max". But
 * version 9.0 also asks for "host" where there is no KVM.
 */
static json_t *expand_cpu_model(const struct qmp_call *call, GError **error)
{
	const char *name;

	if (!qmp_unpack(call, error, "{s{ss}}", "model", "name", &name))
		return NULL;

	const bool on_kvm = g_str_equal(name, "host") && can_open_kvm(call);
	json_t *properties = json_object();

	/* libvirt forgets that a model's feature is disabled unless it is named here. */
	if (is_x86(call)) {
		g_autofree char *features = host_model_features(on_kvm);

		set_features(properties, features, true);
		set_features(properties, host_model_absent_features(on_kvm), false);
	}
	return json_pack("{s{ss so}}", "model", "name", name, "props", properties);
}

static json_t *list_types(const struct qmp_call *call, GError **error)
{
	json_t *list = json_array();

	add_names(list,
		  "virtio-blk-pci virtio-net-pci virtio-rng-pci rng-random rng-builtin "
		  "virtio-balloon-pci virtio-serial-pci pcie-root-port ioh3420 pci-bridge "
		  "pcie-pci-bridge i82801b11-bridge piix3-usb-uhci ich9-usb-ehci1 qemu-xhci "
		  "nec-usb-xhci piix4-usb-uhci usb-ehci pci-ohci x3130-upstream xio3130-downstream "
		  "virtio-scsi-pci lsi53c895a megasas mptsas1068 pvscsi vhost-user-fs-device "
		  "memory-backend-file memory-backend-memfd virtio-blk-pci-transitional");
	add_names(list, refused_types);
	add_names(
		list,
		is_x86(call) ?
			"kvm-accel max-x86_64-cpu isa-serial ich9-ahci kvm-pit PIIX4_PM ICH9-LPC vmport" :
			"pl011 gpex-pcihost");
	if (board_of(target_of(call))->soft)
		add_names(list, "tcg-accel");
	return list;
}

static json_t *list_device_properties(const struct qmp_call *call, GError **error)
{
	const char *type;

	if (!qmp_unpack(call, error, "{ss}", "typename", &type))
		return NULL;

	json_t *list = json_array();

	/* From the first, libvirt learns that virtio devices can go behind PCIe root ports. */
	if (g_str_has_prefix(type, "virtio-"))
		add_names(
			list,
			"disable-legacy deflate-on-oom free-page-reporting queue-size acpi-index");
	else if (g_str_equal(type, "kvm-pit"))
		add_names(list, "lost_tick_policy");
	else if (g_str_equal(type, "PIIX4_PM") || g_str_equal(type, "ICH9-LPC"))
		add_names(list, "disable_s3 disable_s4");
	return list;
}

/* From this libvirt learns that it can ask a domain which CPU features it has. */
static json_t *list_object_properties(const struct qmp_call *call, GError **error)
{
	const char *type;

	if (!qmp_unpack(call, error, "{ss}", "typename", &type))
		return NULL;

	json_t *list = json_array();

	if (g_str_equal(type, "max-x86_64-cpu"))
		add_names(list, "unavailable-features migratable");
	else if (g_str_equal(type, "memory-backend-memfd"))
		add_names(list, "hugetlb");
	return list;
}

static json_t *query_gic(const struct qmp_call *call, GError **error)
{
	return is_x86(call) ?
		       json_array() :
		       json_pack("[{si sb sb}]", "version", 2, "emulated", true, "kernel", false);
}

static json_t *query_options(const struct qmp_call *call, GError **error)
{
	return json_pack("[{ss s[]}]", "option", "spice", "parameters");
}

static json_t *query_vnc(const struct qmp_call *call, GError **error)
{
	return json_pack("{sb}", "enabled", false);
}

static json_t *query_tpm_models(const struct qmp_call *call, GError **error)
{
	return json_pack("[ss]", "tpm-tis", "tpm-crb");
}

static json_t *query_tpm_types(const struct qmp_call *call, GError **error)
{
	return json_pack("[ss]", "passthrough", "emulator");
}

const struct qmp_command capability_queries[] = {
	{ "query-target", query_target },
	{ "query-kvm", query_kvm },
	{ "query-machines", query_machines },
	{ "query-cpu-definitions", query_cpu_definitions },
	{ "query-cpu-model-expansion", expand_cpu_model },
	{ "query-gic-capabilities", query_gic },
	{ "qom-list-types", list_types },
	{ "device-list-properties", list_device_properties },
	{ "qom-list-properties", list_object_properties },
	{ "query-qmp-schema", query_schema },
	{ "query-command-line-options", query_options },
	{ "query-vnc", query_vnc },
	{ "query-tpm-models", query_tpm_models },
	{ "query-tpm-types", query_tpm_types },
	{ 0 },
};
